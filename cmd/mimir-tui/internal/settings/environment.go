package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"

	"mimir/engine"
)

const peerAPIKeyVariable = "AGENT_GRAPH_API_KEY"

// EngramFolder returns where Engram keeps its database.
func EngramFolder() string {
	folder := os.Getenv("ENGRAM_DATA_DIR")
	if folder == "" {
		folder = filepath.Join(xdg.Home, ".engram")
	}
	if absolute, err := filepath.Abs(folder); err == nil {
		return absolute
	}
	return folder
}

func keyVariables(endpoints []engine.EndpointConfig) []string {
	names := []string{variableOf(APIKey), peerAPIKeyVariable, variableOf(TemporalKey), variableOf(temporalAPIKey)}
	for _, endpoint := range endpoints {
		if endpoint.KeyVariable != "" {
			names = append(names, endpoint.KeyVariable)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// KeyVariables names the variables that may hold a key.
func (s Settings) KeyVariables() []string { return slices.Clone(s.keyVariables) }

// SettingVariables names the other variables that Mimir needs when an agent starts it. These are the variables that are
// set now, and always the variables that choose the model server, so that no key is sent to the wrong server.
func SettingVariables() []string {
	names := []string{variableOf(BaseURL), variableOf(Provider), variableOf(Model), "OLLAMA_HOST", "XDG_CONFIG_HOME"}
	for _, s := range all {
		for _, name := range s.variables() {
			if os.Getenv(name) != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// EnvironmentWithoutKeys returns this process's environment without any of Mimir's keys.
func (s Settings) EnvironmentWithoutKeys() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(s.keyVariables, name)
	})
}

// Environment returns this process's environment with exactly these settings in it.
func (v Values) Environment() []string {
	environment := os.Environ()
	for _, s := range all {
		environment = append(environment, variableOf(s.name)+"="+v[s.name]) // the last entry of a name wins
		if s.peerVariable != "" {
			environment = append(environment, s.peerVariable+"=")
		}
	}
	return environment
}
