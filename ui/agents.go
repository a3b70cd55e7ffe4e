package ui

import (
	"fmt"
	"os/exec"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// Agent is a coding agent that was found on this machine.
type Agent struct {
	Name      string
	Connected bool
	// Setup is the command that connects the agent. It shows what it would change, and asks first.
	Setup *exec.Cmd
	// Next is what the user has to do after Setup.
	Next string
}

// findAgents looks for the coding agents on this machine, and then calls then.
func (c *console) findAgents(then func()) tea.Cmd {
	return widget.Background(c.options.Agents, func(found []Agent) tea.Cmd {
		c.agents = found
		c.shell.Unconnected = nil
		for _, agent := range found {
			if !agent.Connected {
				c.shell.Unconnected = append(c.shell.Unconnected, agent.Name)
			}
		}
		then()
		return nil
	})
}

func (c *console) pickAgent() {
	var choices []widget.Choice
	for _, agent := range c.agents {
		choices = append(choices, widget.Choice{
			Name:   agent.Name,
			Aside:  format.If(agent.Connected, "connected"),
			Detail: "You see the change to its settings before it is made.",
			Choose: func() tea.Cmd { return c.connect(agent) },
		})
	}
	c.shell.Pick("Connect an agent")(choices)
}

func (c *console) connect(agent Agent) tea.Cmd {
	return widget.Exec(agent.Setup, func(err error) tea.Cmd {
		return tea.Batch(c.findAgents(func() { c.reportSetup(agent, err) }), c.findTranscripts(func(api.History) {}))
	})
}

// reportSetup says how a set-up ended. It says nothing if the user declined the change.
func (c *console) reportSetup(agent Agent, err error) {
	switch {
	case err != nil:
		args := agent.Setup.Args
		c.shell.Report("", fmt.Errorf("the set-up failed; `mimir-tui %s %s` says why", args[1], args[2]))
	case !slices.Contains(c.shell.Unconnected, agent.Name):
		c.shell.Ask(agent.Name+" is connected", agent.Next)
	}
}
