// Package all lists the hosts that Mimir knows.
package all

import (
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
	for _, h := range hosts {
		if h.Name() == name {
			return h.ResumeCommand(sessionID, transcript)
		}
	}
	return nil
}
