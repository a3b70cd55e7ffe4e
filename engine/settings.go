package engine

import (
	"net/url"

	"mimir/engine/internal/agent"
	"mimir/engine/internal/memory/index"
	"mimir/engine/internal/model"
	"mimir/engine/internal/model/remote"
	"mimir/engine/internal/script"
)

// The parts of Config. Each is declared in the package that it configures.
type (
	// EndpointConfig describes one model server.
	EndpointConfig = model.Config
	// Price is what a model costs for a million tokens.
	Price = model.Price
	// Prices has the price of each model.
	Prices = model.Prices
	// TemporalConfig describes the Temporal server through which workers get model calls.
	TemporalConfig = remote.Config
	// CodeConfig has the settings of code mode.
	CodeConfig = script.Config
	// AgentConfig has the settings of the agents in runs.
	AgentConfig = agent.Config
	// HostCommand is how to start a coding agent as a step.
	HostCommand = agent.HostCommand
)

// CanonicalHost returns the one name of a coding agent that has several.
func CanonicalHost(name string) string { return agent.CanonicalHost(name) }

// The providers of an endpoint, and the address of the default endpoint.
const (
	ProviderOllama = model.Ollama
	ProviderOpenAI = model.OpenAI
	DefaultBaseURL = model.DefaultURL
)

// ParseBaseURL reads the address of a model server as people type it.
func ParseBaseURL(address string) (*url.URL, error) { return model.ParseURL(address) }

// ShowBaseURL returns the address of a model server without its credentials.
func ShowBaseURL(address *url.URL) string { return model.ShowURL(address) }

// ParseTemporalAddress reads the address of a Temporal server as people type it.
func ParseTemporalAddress(address string) (string, error) { return remote.ParseAddress(address) }

// CheckFilePatterns refuses a list of file patterns that is too long, or that holds something other than a glob.
func CheckFilePatterns(patterns []string) error { return index.CheckPatterns(patterns) }
