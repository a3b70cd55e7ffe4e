// Package hooks has the hook format that Claude Code defined and Codex shares: the entries in a settings file, and the
// JSON that a hook reads and writes.
package hooks

import (
	"regexp"
	"strings"

	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/textual"
)

// The events that Mimir answers.
const (
	SessionStart      = "SessionStart"
	UserPromptSubmit  = "UserPromptSubmit"
	PermissionRequest = "PermissionRequest"
	PostCompact       = "PostCompact"
	SessionEnd        = "SessionEnd"
)

// In a settings file, an event has a list of groups, and a group has a list of handlers.
type (
	group struct {
		Hooks []handler `json:"hooks"`
	}
	handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
	}
)

const shellWord = `(?:[\w./~-]|'[^']*'|\\')+`

// plainHookCommand matches a command line as set-up writes it.
var plainHookCommand = regexp.MustCompile(`^` + shellWord + ` hook [\w-]+(?: --data-dir ` + shellWord + `)?$`)

// CallsMimir reports whether a handler's command line runs Mimir's hook for a host.
func CallsMimir(command, hostName, binary string) bool {
	namesMimir := strings.Contains(command, "mimir") || strings.Contains(command, binary)
	return namesMimir && strings.Contains(command+" ", " hook "+hostName+" ")
}

// Set adds, updates or removes Mimir's handler for each event in a settings file.
func Set(root edit.Node, setup host.Setup, hostName string, events []string) {
	e := editor{setup: setup, hostName: hostName}
	for _, event := range events {
		if setup.Remove {
			root.DropIn([]string{"hooks", event}, e.dropOwnHandlers)
		} else {
			e.addOrUpdate(root.Object("hooks").Array(event))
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
	return e.callsMimir(handler) && plainHookCommand.MatchString(commandOf(handler))
}

func (e editor) dropOwnHandlers(group edit.Entry) (emptied bool) {
	return group.Find("hooks").Drop(e.isOwn)
}

// addOrUpdate updates Mimir's own handlers among an event's groups, and adds a group if no handler calls Mimir.
func (e editor) addOrUpdate(groups edit.Node) {
	command := textual.CommandLine(e.setup.Arguments(e.setup.Binary, "hook", e.hostName))
	found := false
	for _, group := range groups.Entries() {
		for _, handler := range group.Find("hooks").Entries() {
			if e.callsMimir(handler) {
				found = true
			}
			if e.isOwn(handler) {
				handler.Set("command", command)
			}
		}
	}
	if !found {
		groups.Append(group{Hooks: []handler{{Type: "command", Command: command}}})
	}
}
