// Package settings works out Mimir's settings from flags, then MIMIR_*
// variables, then config.toml.
package settings

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"
	"github.com/ollama/ollama/envconfig"
	"github.com/spf13/pflag"

	"mimir/engine"
	"mimir/engine/textual"
)

// The names of the settings, as flags and in config.toml.
const (
	DataDir        = "data-dir"
	BaseURL        = "base-url"
	Provider       = "provider"
	Model          = "model"
	EmbedModel     = "embed-model"
	APIKey         = "api-key"
	Socket         = "socket"
	Roots          = "roots"
	Tools          = "tools"
	MaxGraphs      = "max-graphs"
	IntegrityKey   = "integrity-key"
	Port           = "port"
	EngramPort     = "engram-port"
	Theme          = "theme"
	workerModel    = "worker-model"
	reviewerModel  = "qc-model"
	plannerModel   = "pm-model"
	agentAllow     = "agent-allow"
	codeMode       = "code-mode"
	pctxURL        = "pctx-url"
	scriptTime     = "script-time"
	temporal       = "temporal"
	temporalKey    = "temporal-key"
	temporalAPIKey = "temporal-api-key"
	temporalTLS    = "temporal-tls"
	sensitive      = "sensitive-files"
	notify         = "notify"
	patience       = "hook-wait"
	readOnly       = "read-only"
	noMouse        = "no-mouse"
	noAuth         = "no-auth"
	requireKey     = "require-integrity-key"
)

// Values of a port.
const (
	defaultPort       = 9042
	defaultEngramPort = 7437
	NoPort            = -1
)

// switches are the settings that a bare flag turns on.
var switches = []string{noAuth, requireKey, readOnly, noMouse, temporalTLS}

// peerVariables are the replaced tools' names for settings, which yield to Mimir's own.
var peerVariables = map[string]string{
	APIKey: "AGENT_GRAPH_API_KEY", IntegrityKey: "AGENT_GRAPH_INTEGRITY_KEY_PATH", EngramPort: "ENGRAM_PORT",
	codeMode: "PCTX_ENABLED", pctxURL: "PCTX_URL", Model: "MIMIR_DEFAULT_MODEL",
}

// Settings is the outcome of every source.
type Settings struct {
	DataDir    string
	Socket     string
	Roots      []string
	Sensitive  []string
	Endpoint   engine.EndpointConfig
	Endpoints  []engine.EndpointConfig
	Temporal   engine.TemporalConfig
	EmbedModel string
	Code       engine.CodeConfig
	Agents     engine.AgentConfig
	MaxRuns    int
	MaxGraphs  int
	Toolsets   []string
	Port       int
	EngramPort int
	NoAuth     bool
	// Notify is a shell command, and Patience how long a hook waits for a key in the console.
	Notify            string
	Patience          time.Duration
	ReadOnly, NoMouse bool
	Theme             string
	LogLevel          slog.Level

	IntegrityKey string
	requireKey   bool
	keyVariables []string

	// Overrides is what flags and variables gave, with each path made absolute.
	Overrides Values
	effective Values
}

// Values is settings as text, by name.
type Values map[string]string

// Declare adds a flag for each setting.
func Declare(flags *pflag.FlagSet) {
	for _, s := range all {
		if slices.Contains(switches, s.name) {
			flags.Bool(s.name, false, s.usage)
		} else {
			flags.String(s.name, "", s.usage)
		}
	}
}

// EngramFolder returns where Engram keeps its database.
func EngramFolder() string {
	folder := cmp.Or(os.Getenv("ENGRAM_DATA_DIR"), filepath.Join(xdg.Home, ".engram"))
	absolute, _ := filepath.Abs(folder) // with no working folder, it stays as it is
	return cmp.Or(absolute, folder)
}

func keyVariables(pool []engine.EndpointConfig) []string {
	names := []string{variableOf(APIKey), peerVariables[APIKey], variableOf(temporalKey), variableOf(temporalAPIKey)}
	for _, endpoint := range pool {
		names = append(names, endpoint.KeyVariable)
	}
	return names
}

// KeyVariables names the variables that may hold a key.
func (s Settings) KeyVariables() []string {
	names := slices.DeleteFunc(slices.Clone(s.keyVariables), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}

// SettingVariables names the other variables that a Mimir started by an agent should get: those that are set now,
// and always those that choose the model server, so that no key is sent to another server than it is meant for.
func SettingVariables() []string {
	names := []string{variableOf(BaseURL), variableOf(Provider), variableOf(Model), "OLLAMA_HOST", "XDG_CONFIG_HOME"}
	for _, s := range all {
		for _, name := range []string{variableOf(s.name), peerVariables[s.name]} {
			if os.Getenv(name) != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Keyless returns this process's environment without any of Mimir's keys.
func (s Settings) Keyless() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(s.keyVariables, name)
	})
}

// variableOf returns the environment variable of a setting.
func variableOf(name string) string {
	return "MIMIR_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// Load reads every source, and reports all that is wrong with them.
func Load(flags *pflag.FlagSet) (Settings, error) {
	overrides := Values{}
	var faults error
	for _, s := range all {
		source, text := "--"+s.name, ""
		if flags.Changed(s.name) {
			text = flags.Lookup(s.name).Value.String()
		}
		for _, variable := range []string{variableOf(s.name), peerVariables[s.name]} {
			if text == "" {
				source, text = variable, os.Getenv(variable)
			}
		}
		faults = errors.Join(faults, s.accept(overrides, source, text, ""))
	}
	settings, err := Resolve(overrides)
	return settings, errors.Join(faults, err)
}

// accept checks a value and adds it to values. A path is relative to folder.
func (s setting) accept(values Values, source, text, folder string) (err error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	if s.isPath {
		text, err = s.absolute(text, folder)
	}
	if err = cmp.Or(err, s.set(&Settings{}, text)); err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	values[s.name] = text
	return nil
}

func (s setting) absolute(text, folder string) (_ string, err error) {
	paths := []string{text}
	if s.name == Roots {
		paths = slices.DeleteFunc(strings.Split(text, ","), func(path string) bool { return strings.TrimSpace(path) == "" })
	}
	for i, path := range paths {
		if path = textual.Path(path); !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if paths[i], err = filepath.Abs(path); err != nil {
			return "", err
		}
	}
	return strings.Join(paths, ","), nil
}

// Resolve lays overrides over config.toml and the defaults.
func Resolve(overrides Values) (Settings, error) {
	values, pool, err := readFile(File())
	maps.Copy(values, overrides)
	settings := Settings{DataDir: filepath.Join(xdg.DataHome, "mimir"), Port: defaultPort, EngramPort: defaultEngramPort, Overrides: overrides, effective: values}
	if settings.keyVariables = keyVariables(pool); overrides[BaseURL] == "" { // or else that one server is meant
		settings.Endpoints = pool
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
		err = errors.Join(err, fmt.Errorf("--%s is set and no key is named; give its file with --%s", requireKey, IntegrityKey))
	}
	return settings, err
}

// IsSet reports whether a flag, a variable or config.toml gives a setting.
func (s Settings) IsSet(name string) bool { return s.effective[name] != "" }

// notWished names the settings that each client has for itself, or that the handshake judges. A running engine can take no other from a client.
var notWished = []string{DataDir, BaseURL, Provider, Model, Socket, Tools, MaxGraphs, Theme, readOnly, noMouse, requireKey, "log-level"}

func fingerprint(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

// Wishes returns a fingerprint of each override that only a starting engine can honour.
func (s Settings) Wishes() map[string]string {
	wishes := map[string]string{}
	for name, value := range s.Overrides.Without(notWished...) {
		wishes[name] = fingerprint(value)
	}
	return wishes
}

// Unmet names the wishes of a client that these settings differ from.
func (s Settings) Unmet(wishes map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(wishes)), func(name string) bool { return wishes[name] == fingerprint(s.effective[name]) })
}

// Without returns the values less the named ones.
func (v Values) Without(names ...string) Values {
	rest := maps.Clone(v)
	maps.DeleteFunc(rest, func(name, _ string) bool { return slices.Contains(names, name) })
	return rest
}

// Over returns these values laid over older ones. A new address takes nothing
// that belonged to the old, least of all its key.
func (v Values) Over(older Values) Values {
	merged := Values{}
	if maps.Copy(merged, older); v[BaseURL] != "" && v[BaseURL] != older[BaseURL] {
		merged = merged.Without(temporal, APIKey, Provider, Model, EmbedModel, workerModel, reviewerModel, plannerModel)
	}
	maps.Copy(merged, v)
	return merged
}

// Environment returns this process's environment with exactly these settings in it.
func (v Values) Environment() []string {
	environment := os.Environ()
	for _, s := range all {
		environment = append(environment, variableOf(s.name)+"="+v[s.name]) // the last of a name wins
	}
	for _, variable := range peerVariables {
		environment = append(environment, variable+"=")
	}
	return environment
}
