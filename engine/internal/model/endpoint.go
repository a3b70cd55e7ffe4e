// Package model calls language models: Ollama through its own API, and any
// OpenAI-compatible server. A reply that is not a whole answer is an error.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// The providers.
const (
	Ollama = "ollama"
	OpenAI = "openai"
)

// Defaults of a Config.
const (
	DefaultURL         = "http://127.0.0.1:11434"
	defaultConcurrency = 16
	// defaultContext bounds Ollama's context window, whose memory grows with it.
	defaultContext = 32768
)

// probeTimeout bounds the questions that a healthy server answers at once.
const probeTimeout = 10 * time.Second

// Config describes an endpoint. Every field may be left out.
type Config struct {
	Name string
	// Models limits the endpoint to these models. When it is nil, the endpoint serves whatever it lists.
	Models []string
	Prices Prices
	// KeyVariable is where APIKey came from, for messages.
	KeyVariable string
	URL         string
	Provider    string // found out from the server when empty
	Model       string // when empty, the smallest on Ollama, or the only one elsewhere
	Effort      string // the reasoning effort of a request that names none
	APIKey      string
	Concurrency int
	Context     int
}

// Members returns the endpoints of a pool. Each named endpoint takes its defaults from the main endpoint,
// which is itself a member if it has an address or there are no named endpoints.
func Members(main Config, named []Config) (members []Config) {
	if named == nil {
		return []Config{main}
	}
	if main.URL != "" {
		main.Name = "default"
		members = []Config{main}
	}
	for _, config := range named {
		config.Model = main.Model
		config.Effort = main.Effort
		config.Concurrency = cmp.Or(config.Concurrency, main.Concurrency)
		config.Context = cmp.Or(config.Context, main.Context)
		members = append(members, config)
	}
	return members
}

// provider is one wire protocol.
type provider interface {
	chat(ctx context.Context, request wireRequest, emit func(chunk) error) error
	embed(ctx context.Context, model string, texts []string) ([][]float32, error)
	// models lists the chat models, the best default first.
	models(ctx context.Context) ([]api.Model, error)
}

// Endpoint is one model server. It is safe for concurrent use.
type Endpoint struct {
	displayURL string // its URL with no credentials
	transport  *transport
	ollama     *ollamaProvider
	openAI     *openAIProvider
	// urlAdvice tells the user how to correct the address, and keySetting names where the key is set.
	urlAdvice  string
	keySetting string
	timeouts   timeouts
	onChange   func()

	background context.Context
	stop       context.CancelFunc
	pulls      sync.WaitGroup

	// mu guards the fields below it, and the clock of every call in flight. onChange is called with mu released.
	mu              sync.Mutex
	status          api.Endpoint
	isDefaultChosen bool // the user chose the default model, so it is not guessed
	serial          serialDetector
	quirks          map[string]quirks // by model
	inFlight        map[*call]bool
	lastChunkAt     time.Time // when any call last got a chunk
}

// newEndpoint returns an endpoint without contacting it. onChange is called whenever
// its Status may differ.
func newEndpoint(config Config, onChange func()) (*Endpoint, error) {
	base, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		displayURL:      ShowURL(base),
		transport:       newTransport(base, config.APIKey),
		urlAdvice:       "set --base-url",
		keySetting:      "MIMIR_API_KEY",
		timeouts:        defaultTimeouts,
		onChange:        onChange,
		isDefaultChosen: config.Model != "",
		quirks:          map[string]quirks{},
		inFlight:        map[*call]bool{},
	}
	if config.Name != "" && config.Name != "default" {
		e.urlAdvice = "fix its url in config.toml"
		e.keySetting = cmp.Or(config.KeyVariable, "its key-variable in config.toml")
	}
	e.ollama = newOllama(base, e.transport, config.Context)
	e.openAI = newOpenAI(base, e.transport)
	e.status = api.Endpoint{URL: e.displayURL, Provider: config.Provider, Model: config.Model}
	if e.openAI.deployment != "" {
		e.status.Provider = OpenAI
	}
	e.background, e.stop = context.WithCancel(context.Background())
	return e, nil
}

// ParseURL reads a server's address, with or without the path of its API.
func ParseURL(address string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(cmp.Or(address, DefaultURL)))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("must be an http or https address, such as %s", DefaultURL)
	}
	base.Path = strings.TrimRight(base.Path, "/")
	for _, suffix := range []string{"/chat/completions", "/responses", "/v1/chat", "/v1", "/api/chat", "/api/generate"} {
		base.Path = strings.TrimSuffix(base.Path, suffix)
	}
	// Some hosts serve OpenAI's API at /api/v1, so /api goes only where it was the end.
	if strings.HasSuffix(strings.TrimRight(address, "/ "), "/api") {
		base.Path = strings.TrimSuffix(base.Path, "/api")
	}
	return base, nil
}

// ShowURL returns an address without its credentials or query.
func ShowURL(base *url.URL) string {
	return (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String()
}

// Close stops a download in progress.
func (e *Endpoint) Close() {
	e.stop()
	e.pulls.Wait()
	e.transport.CloseIdleConnections()
}

// Status returns what is known of the server, without contacting it.
func (e *Endpoint) Status() api.Endpoint {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.status
}

// update runs change under the lock, and calls onChange if the status then differs. Copies of the status share
// its Problem and Pull, so change must replace those values and never modify them.
func (e *Endpoint) update(change func(*api.Endpoint)) {
	e.mu.Lock()
	before := e.status
	change(&e.status)
	if before.Problem != nil && e.status.Problem != nil && *before.Problem == *e.status.Problem {
		e.status.Problem = before.Problem
	}
	changed := e.status != before
	e.mu.Unlock()
	if changed {
		e.onChange()
	}
}

// Choose makes a model the default.
func (e *Endpoint) Choose(name string) {
	e.update(func(s *api.Endpoint) {
		s.Model = name
		s.Problem = nil
		e.isDefaultChosen = true
	})
}

// provider returns the server's protocol, asking the server if it is not known.
func (e *Endpoint) provider(ctx context.Context) (provider, error) {
	name := e.Status().Provider
	if name == "" {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		var err error
		if name, err = e.ollama.identify(ctx); err != nil {
			return nil, err
		}
		e.update(func(s *api.Endpoint) { s.Provider = name })
	}
	if name == Ollama {
		return e.ollama, nil
	}
	return e.openAI, nil
}

// Models asks the server for its chat models, and brings Status up to date.
func (e *Endpoint) Models(ctx context.Context) ([]api.Model, error) {
	models, err := e.list(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	e.update(func(s *api.Endpoint) {
		s.Checked = true
		s.Problem = nil
		switch {
		case err != nil:
			s.Problem = op.AsError(err, api.CodeProvider)
		case e.isDefaultChosen && s.Provider == Ollama && !HasModel(models, s.Model) && !isCloudModel(s.Model):
			s.Problem = e.errMissingModel(s.Provider, s.Model)
		case e.isDefaultChosen: // the user's choice stands
		case len(models) == 0:
			s.Model = ""
			s.Problem = e.errMissingModel(s.Provider, "")
		case len(models) > 1 && s.Provider != Ollama:
			s.Model = ""
			s.Problem = errNoDefault(e.displayURL, models)
		default:
			s.Model = models[0].Name
		}
	})
	return models, err
}

func (e *Endpoint) list(ctx context.Context) ([]api.Model, error) {
	p, err := e.provider(ctx)
	if err != nil {
		return nil, e.explain(err, "")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	models, err := p.models(ctx)
	refusal, refused := errors.AsType[*statusError](err)
	if refused && p == e.openAI && refusal.withholdsList() && e.hasChosenDefault() {
		return nil, nil // calls may work all the same
	}
	if err != nil {
		return nil, e.explain(err, "")
	}
	return models, nil
}

func (e *Endpoint) hasChosenDefault() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.isDefaultChosen
}

// DefaultModel returns the model for a node that names none.
func (e *Endpoint) DefaultModel(ctx context.Context) (string, error) {
	e.mu.Lock()
	status := e.status
	isChosen := e.isDefaultChosen
	e.mu.Unlock()
	if isChosen || (status.Model != "" && status.Problem == nil) {
		return status.Model, nil
	}
	if _, err := e.Models(ctx); err != nil {
		return "", err
	}
	status = e.Status()
	if status.Problem != nil {
		return "", status.Problem
	}
	return status.Model, nil
}

// Resolve returns name, or the default model if name is empty.
// It also returns an error if the server lacks that model.
func (e *Endpoint) Resolve(ctx context.Context, name string) (string, error) {
	models, err := e.Models(ctx)
	status := e.Status()
	name = cmp.Or(name, status.Model)
	switch {
	case err != nil:
		return name, err
	case name == "" && status.Problem != nil:
		return name, status.Problem
	case name != "" && (HasModel(models, name) || mayServeUnlisted(status.Provider, models, name)):
		return name, nil
	case status.Provider == OpenAI && name == status.Model: // the operator may have named a deployment or an alias
		return name, nil
	}
	return name, e.errMissingModel(status.Provider, name)
}

// mayServeUnlisted is true of Ollama's cloud models, and of an OpenAI-compatible server that lists nothing.
func mayServeUnlisted(provider string, listed []api.Model, name string) bool {
	if provider == Ollama {
		return isCloudModel(name)
	}
	return provider == OpenAI && len(listed) == 0
}

// reportsCost is true of a server that says what each call cost.
func (e *Endpoint) reportsCost() bool { return e.openAI.listsPrices.Load() }
