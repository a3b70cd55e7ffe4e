// Package hooks has the hook format that Claude Code defined, and that Codex and Gemini CLI share: the entries in a
// settings file, and the JSON that a hook reads and writes.
package hooks

import (
	"regexp"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/textual"
)

// Event is one of a host's hooks that Mimir answers.
type Event struct {
	Name string
	Kind api.EventKind
	Mode Mode
	// Timeout, unless it is zero, replaces the host's own limit, in the host's own unit.
	Timeout int
}

// Mode says whether a host waits for a hook.
type Mode int

// The modes of a hook.
const (
	// Awaited is for a hook whose reply matters, or that has to come before whatever the host does next.
	Awaited Mode = iota
	// Async has the host run the hook in the background.
	Async
	// Detached is for a host that cannot do that. The hook's shell takes the input, and returns at once.
	Detached
)

// A detached hook's command line is the usual one between these.
const (
	detachStart = `event=$(cat); (printf %s "$event" | `
	detachEnd   = `) >/dev/null 2>&1 &`
)

// In a settings file, an event has a list of groups, and a group has a list of handlers.
type (
	group struct {
		Hooks []handler `json:"hooks"`
	}
	handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Async   bool   `json:"async,omitempty"`
		Timeout int    `json:"timeout,omitempty"`
	}
)

const shellWord = `(?:[\w./~-]|'[^']*'|\\')+`

// plainHookCommand matches a command line as set-up writes it.
var plainHookCommand = regexp.MustCompile(`^` + shellWord + ` hook [\w-]+(?: --data-dir ` + shellWord + `)?$`)

func withoutDetaching(command string) string {
	if rest, isDetached := strings.CutPrefix(command, detachStart); isDetached {
		return strings.TrimSuffix(rest, detachEnd)
	}
	return command
}

// CallsMimir reports whether a handler's command line runs Mimir's hook for a host.
func CallsMimir(command, hostName, binary string) bool {
	namesMimir := strings.Contains(command, "mimir") || strings.Contains(command, binary)
	return namesMimir && strings.Contains(withoutDetaching(command)+" ", " hook "+hostName+" ")
}

// Set adds, updates or removes Mimir's handler for each of the protocol's events in a settings file.
func (p Protocol) Set(root edit.Node, setup host.Setup) {
	e := editor{setup: setup, hostName: p.HostName}
	for _, event := range p.Events {
		if setup.Remove {
			root.DropIn([]string{"hooks", event.Name}, e.dropOwnHandlers)
		} else {
			e.addOrUpdate(root.Object("hooks").Array(event.Name), event)
		}
	}
}

// editor edits the handlers of one host.
type editor struct {
	setup    host.Setup
	hostName string
}

func commandOf(handler edit.Entry) string {
	command, _ := handler.Find("command").Value().(string)
	return command
}

func (e editor) callsMimir(handler edit.Entry) bool {
	return CallsMimir(commandOf(handler), e.hostName, e.setup.Binary)
}

// isOwn reports whether set-up wrote a handler. A command line that wraps the call in anything else is the user's.
func (e editor) isOwn(handler edit.Entry) bool {
	return e.callsMimir(handler) && plainHookCommand.MatchString(withoutDetaching(commandOf(handler)))
}

func (e editor) dropOwnHandlers(group edit.Entry) (emptied bool) {
	return group.Find("hooks").Drop(e.isOwn)
}

// addOrUpdate updates Mimir's own handlers among an event's groups, and adds a group if no handler calls Mimir.
// It keeps a timeout that the user has set.
func (e editor) addOrUpdate(groups edit.Node, event Event) {
	command := textual.CommandLine(e.setup.Arguments(e.setup.Binary, "hook", e.hostName))
	if event.Mode == Detached {
		command = detachStart + command + detachEnd
	}
	found := false
	for _, group := range groups.Entries() {
		for _, handler := range group.Find("hooks").Entries() {
			found = found || e.callsMimir(handler)
			if !e.isOwn(handler) {
				continue
			}
			handler.Set("command", command)
			if event.Timeout != 0 && handler.Find("timeout").Equals(nil) {
				handler.Set("timeout", event.Timeout)
			}
		}
	}
	if !found {
		added := handler{Type: "command", Command: command, Async: event.Mode == Async, Timeout: event.Timeout}
		groups.Append(group{Hooks: []handler{added}})
	}
}
