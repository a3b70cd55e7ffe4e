// Package settings works out Mimir's settings. A flag wins over a MIMIR_* variable, which wins over config.toml.
package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/adrg/xdg"
	"github.com/ollama/ollama/envconfig"
	"github.com/spf13/pflag"

	"mimir/engine"
)

// NoPort is the value of a port that is off.
const NoPort = -1

const (
	defaultPort       = 9042
	defaultEngramPort = 7437
)

// Settings is the result of reading every source. The file table.go describes each value.
type Settings struct {
	DataDir      string
	Socket       string
	Roots        []string
	Sensitive    []string
	Endpoint     engine.EndpointConfig
	Endpoints    []engine.EndpointConfig
	Prices       engine.Prices
	Temporal     engine.TemporalConfig
	EmbedModel   string
	Code         engine.CodeConfig
	Agents       engine.AgentConfig
	Servers      map[string]engine.ServerConfig
	MaxRuns      int
	MaxGraphs    int
	Toolsets     []string
	Port         int
	EngramPort   int
	NoAuth       bool
	Notify       string
	HookWait     time.Duration
	ReadOnly     bool
	NoMouse      bool
	Theme        string
	LogLevel     slog.Level
	IntegrityKey string
	requireKey   bool
	// LostKeys has the ids of integrity keys to start without.
	LostKeys []string

	// Overrides holds what flags and variables gave, with each path made absolute.
	Overrides Values
	// effective holds the values of config.toml, with the overrides applied.
	effective Values
	// keyVariables names the variables that may hold a key, sorted.
	keyVariables []string
}

// Load reads every source, and reports all the errors in them.
func Load(flags *pflag.FlagSet) (Settings, error) {
	overrides := Values{}
	var errs []error
	for _, s := range all {
		source, text := s.override(flags)
		errs = append(errs, s.accept(overrides, source, text, ""))
	}
	settings, err := Resolve(overrides)
	return settings, errors.Join(append(errs, err)...)
}

// override returns the text that a flag or a variable gives the setting, and the name of that flag or variable.
func (s setting) override(flags *pflag.FlagSet) (source, text string) {
	if flags.Changed(s.name) {
		if text := flags.Lookup(s.name).Value.String(); text != "" {
			return "--" + s.name, text
		}
	}
	for _, variable := range s.variables() {
		if text := os.Getenv(variable); text != "" {
			return variable, text
		}
	}
	return "", ""
}

// Resolve applies overrides to config.toml and the defaults.
func Resolve(overrides Values) (Settings, error) {
	read, err := readFile(File())
	values := read.values
	maps.Copy(values, overrides)
	settings := Settings{
		DataDir:      filepath.Join(xdg.DataHome, "mimir"),
		Port:         defaultPort,
		EngramPort:   defaultEngramPort,
		Overrides:    overrides,
		effective:    values,
		keyVariables: keyVariables(read.endpoints),
		Prices:       read.prices,
		Agents:       engine.AgentConfig{Hosts: read.agents},
		Servers:      read.servers,
	}

	// An address in a flag or a variable means that one server, and not the endpoints of config.toml.
	if overrides[BaseURL] == "" {
		settings.Endpoints = read.endpoints
	}
	if os.Getenv("OLLAMA_HOST") != "" && settings.Endpoints == nil {
		settings.Endpoint.URL = envconfig.ConnectableHost().String()
	}

	for _, s := range all {
		if text := values[s.name]; text != "" {
			err = errors.Join(err, s.set(&settings, text))
		}
	}
	if settings.requireKey && settings.IntegrityKey == "" {
		missing := fmt.Errorf("--%s is set and no key is named; give its file with --%s", requireKey, IntegrityKey)
		err = errors.Join(err, missing)
	}
	return settings, err
}

// IsSet reports whether a flag, a variable or config.toml gives a setting.
func (s Settings) IsSet(name string) bool { return s.effective[name] != "" }
