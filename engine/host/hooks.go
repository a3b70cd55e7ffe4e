package host

import (
	"regexp"
	"strings"
)

type hookGroup struct {
	Hooks []hook `json:"hooks"`
}

type hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
}

const shellWord = `(?:[\w./~-]|'[^']*'|\\')+`

var bareHook = regexp.MustCompile(`^` + shellWord + ` hook [\w-]+(?: --data-dir ` + shellWord + `)?$`)

// callsMimir reports whether a hook's command line runs Mimir's hook for an agent.
func callsMimir(command, agent, binary string) bool {
	namesMimir := strings.Contains(command, "mimir") || strings.Contains(command, binary)
	return namesMimir && strings.Contains(command+" ", " hook "+agent+" ")
}

// setHooks serves Codex too, which keeps its hooks in the same form.
func setHooks(root node, s Setup, agent string, events ...string) {
	commandOf := func(hooks node, e entry) string {
		command, _ := hooks.at(e).find("command").plain().(string)
		return command
	}
	callsUs := func(command string) bool { return callsMimir(command, agent, s.Binary) }
	// A line in which the user has wrapped the call is theirs.
	isOurs := func(hooks node, e entry) bool {
		return callsUs(commandOf(hooks, e)) && bareHook.MatchString(commandOf(hooks, e))
	}
	for _, event := range events {
		if s.Remove {
			root.dropIn([]string{"hooks", event}, func(groups node, group entry) bool {
				hooks := groups.at(group).find("hooks")
				return hooks.drop(func(e entry) bool { return isOurs(hooks, e) })
			})
			continue
		}
		groups, found := root.object("hooks").array(event), false
		all, _ := groups.entries()
		for _, group := range all {
			hooks := groups.at(group).find("hooks")
			listed, _ := hooks.entries()
			for _, e := range listed {
				if found = found || callsUs(commandOf(hooks, e)); isOurs(hooks, e) {
					hooks.at(e).set("command", s.hook(agent))
				}
			}
		}
		if !found {
			groups.set("", hookGroup{[]hook{{"command", s.hook(agent)}}})
		}
	}
}
