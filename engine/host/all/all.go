// Package all lists the hosts that Mimir knows.
package all

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/claude"
	"mimir/engine/host/claudedesktop"
	"mimir/engine/host/codex"
	"mimir/engine/host/cursor"
	"mimir/engine/host/gemini"
	"mimir/engine/host/hermes"
	"mimir/engine/host/opencode"
	"mimir/engine/host/pi"
)

var hosts = []host.Host{
	claude.Host{},
	codex.Host{},
	pi.Host{},
	gemini.Host{},
	opencode.Host{},
	cursor.Host{},
	claudedesktop.Host{},
	hermes.Host{},
}

// Hosts returns the hosts that implement an interface, such as host.Installer. With host.Host it returns them all.
func Hosts[Kind host.Host]() []Kind {
	var matching []Kind
	for _, h := range hosts {
		if kind, matches := h.(Kind); matches {
			matching = append(matching, kind)
		}
	}
	return matching
}

// AgentOfSessionID returns the name of the host that an id's form points to. It is empty if the form says nothing.
func AgentOfSessionID(id string) string {
	for _, h := range hosts {
		if h.RecognisesSessionID(id) {
			return h.Name()
		}
	}
	return ""
}

// ResumeCommand returns the command that continues a session, or nil if there is none.
// If the named agent has no command for it, the host that recognises the id is asked.
func ResumeCommand(agent, sessionID, transcript string) []string {
	if command := resumeWith(agent, sessionID, transcript); command != nil {
		return command
	}
	// The transcript is left out, because it may be in another host's format.
	return resumeWith(AgentOfSessionID(sessionID), sessionID, "")
}

func resumeWith(name, sessionID, transcript string) []string {
	if h, isFound := Named[host.Host](name); isFound {
		return h.ResumeCommand(sessionID, transcript)
	}
	return nil
}

// Named returns the host of that name, if it implements an interface.
func Named[Kind host.Host](name string) (named Kind, isFound bool) {
	for _, h := range Hosts[Kind]() {
		if h.Name() == name {
			return h, true
		}
	}
	return named, false
}

// CalledBy returns the interactive host that has a name, or whose program has it, such as claude.
func CalledBy(name string) (_ host.Interactive, isFound bool) {
	for _, agent := range Hosts[host.Interactive]() {
		if strings.EqualFold(name, agent.Name()) || strings.EqualFold(name, agent.StartCommand("")[0]) {
			return agent, true
		}
	}
	return nil, false
}

// InteractiveNames lists the names of the interactive hosts.
func InteractiveNames() (names []string) {
	for _, agent := range Hosts[host.Interactive]() {
		names = append(names, agent.Name())
	}
	return names
}

var actions = sync.OnceValue(func() map[string]api.Action {
	byTool := map[string]api.Action{}
	for _, h := range Hosts[host.Interactive]() {
		maps.Copy(byTool, h.Tools())
	}
	return byTool
})

// ActionOfTool returns what a tool does. Hosts that have a tool of the same name agree on that.
func ActionOfTool(tool string) api.Action { return cmp.Or(actions()[tool], api.ActionCall) }

// IsSettingsName reports whether some host takes commands to run from a file or a folder of this name.
func IsSettingsName(name string) bool {
	return slices.ContainsFunc(Hosts[host.Interactive](), func(h host.Interactive) bool {
		return slices.Contains(h.SettingsNames(), name)
	})
}
