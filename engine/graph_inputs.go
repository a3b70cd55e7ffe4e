package engine

import (
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// usualTests has the command that tests a project, by a file that such a project has.
var usualTests = []struct{ file, command string }{
	{"go.mod", "go test ./..."},
	{"package.json", "npm test"},
	{"Cargo.toml", "cargo test"},
	{"pyproject.toml", "pytest"},
	{"Makefile", "make test"},
}

// inputsOf returns the members of a template's input, each with a value that suits the caller's machine and folder.
func (e *Engine) inputsOf(template graph.Template, from op.Origin) (inputs []api.GraphInput) {
	for _, name := range template.Inputs {
		input := api.GraphInput{Name: name}
		switch name {
		case graph.TaskInput:
			input.Label = "Task"
			input.IsLong = true
		case graph.TestInput:
			input.Label = "Command that tests the work"
			input.Suggested = usualTestIn(from.Folder)
		case graph.AgentInput:
			ready := append(e.readyHosts(from), graph.OwnHost)
			input.Label = "Agent: one of " + strings.Join(ready, ", ")
			input.Suggested = ready[0]
		case graph.AgentsInput:
			input.Label = "Agents, comma-separated"
			input.IsList = true
			input.Suggested = strings.Join(e.readyHosts(from), ", ")
			if input.Suggested == "" {
				input.Label += "; none is ready, and `mimir-tui doctor` says why"
			}
		}
		inputs = append(inputs, input)
	}
	return inputs
}

func usualTestIn(folder string) string {
	for _, usual := range usualTests {
		if _, err := os.Stat(filepath.Join(folder, usual.file)); err == nil && folder != "" {
			return usual.command
		}
	}
	return ""
}

// readyHosts names the hosts that a run of the caller's could start.
func (e *Engine) readyHosts(from op.Origin) (ready []string) {
	environment := e.agents.HostEnvironment(from.Environment)
	for _, name := range e.agents.HostNames() {
		if _, err := e.agents.FindHost(name, environment); err == nil {
			ready = append(ready, name)
		}
	}
	return ready
}
