package settings

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Values holds settings as text, by name.
type Values map[string]string

// Without returns a copy of the values that lacks the named settings.
func (v Values) Without(names ...string) Values {
	rest := maps.Clone(v)
	maps.DeleteFunc(rest, func(name, _ string) bool { return slices.Contains(names, name) })
	return rest
}

// Over returns older values with these applied to them. If these name another model server, the settings that belonged
// to the old server are dropped, above all its key.
func (v Values) Over(older Values) Values {
	merged := Values{}
	maps.Copy(merged, older)
	if v[BaseURL] != "" && v[BaseURL] != older[BaseURL] {
		merged = merged.Without(Temporal, APIKey, Provider, Model, EmbedModel, workerModel, reviewerModel, plannerModel)
	}
	maps.Copy(merged, v)
	return merged
}

// perClient names the settings that each client has for itself, or that the handshake checks separately.
// A running engine cannot take any other setting from a client.
var perClient = []string{
	DataDir, BaseURL, Provider, Model, Socket, Tools, MaxGraphs, Theme, ReadOnly, NoMouse, requireKey, LogLevel,
}

// fingerprint stands for a value that may be a key, and so must not be sent.
func fingerprint(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

// EngineOverrides returns, by name, a fingerprint of each override that an engine can take only when it starts.
func (s Settings) EngineOverrides() map[string]string {
	fingerprints := map[string]string{}
	for name, value := range s.Overrides.Without(perClient...) {
		fingerprints[name] = fingerprint(value)
	}
	return fingerprints
}

// Differences returns the sorted names of a client's EngineOverrides that these settings do not match.
func (s Settings) Differences(fingerprints map[string]string) []string {
	var names []string
	for name, wanted := range fingerprints {
		if wanted != fingerprint(s.effective[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
