package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/host/edit"
	"mimir/engine/op"
	"mimir/ui/format"
)

func (c *checkup) checkAgents(s settings.Settings) {
	for _, agent := range all.Hosts[host.Installer]() {
		if agent.Found() {
			c.checkAgent(agent, setupOf(s))
		}
	}
	c.checkHosts(s.Agents)
}

// checkHosts says which agents can run as steps, and what the others lack.
func (c *checkup) checkHosts(agents engine.AgentConfig) {
	const check = "Steps"
	wanted := []string{agents.WorkerHost, agents.ReviewerHost, agents.PlannerHost}
	names := agents.HostNames()
	for i, name := range wanted {
		wanted[i] = engine.CanonicalHost(name)
		if name != "" && wanted[i] != graph.OwnHost && !slices.Contains(names, wanted[i]) {
			names = append(names, wanted[i])
		}
	}

	var ready []string
	for _, name := range names {
		found, err := agents.FindHost(name, os.Environ())
		_, isConfigured := agents.Hosts[name]
		switch {
		case err == nil:
			ready = append(ready, name)
		case isConfigured || slices.Contains(wanted, name):
			c.note(check, fault, "%v", err)
		case found.LacksAdapter:
			c.note(check, advice, "%v", err)
		}
	}
	if len(ready) > 0 {
		c.note(check, passed, "%s can run as steps", strings.Join(ready, ", "))
	}
}

func (c *checkup) checkAgent(agent host.Installer, setup host.Setup) {
	title := agent.Title()
	fix := "run `mimir-tui setup " + agent.Name() + "`"
	binary := agent.Binary()
	obstacles := agent.Obstacles()
	changes, err := agent.Plan(setup)
	fileErr, isFileErr := errors.AsType[*edit.FileError](err)

	switch {
	case isFileErr:
		c.note(title, fault, "%s: %v. Fix that, and run this again", fileErr.Path, fileErr.Err)
	case err != nil:
		c.note(title, fault, "%v", err)
	case binary == "":
		c.note(title, advice, "is not connected; %s", fix)
	case !isProgram(binary):
		c.note(title, fault, "is set up to run %s, which is not there; %s", binary, fix)
	case len(obstacles) > 0:
		for _, obstacle := range obstacles {
			c.note(title, fault, "%s", obstacle)
		}
	case len(changes) > 0:
		c.note(title, advice, "has an outdated or edited set-up; %s to see the difference", fix)
	default:
		c.note(title, passed, "is set up")
	}

	conflict, _ := agent.Conflict() // set-up reports settings that cannot be read
	if binary != "" && conflict != nil {
		c.note(title, fault, "also has %s, whose tools have the same names; %s", conflict.Name, fix)
	}
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

func (c *checkup) checkHistory(ctx context.Context, caller op.Caller) {
	const check = "Transcripts"
	history, err := api.GetHistory.Call(ctx, caller, op.None{})
	unfollowed := format.Unfollowed(history)
	switch {
	case err != nil:
		c.note(check, fault, "%v", err)
	case len(unfollowed) > 0:
		c.note(check, advice, "%s are not imported; run `mimir-tui sessions import`", format.TranscriptsOf(unfollowed))
	case len(history.Agents) > 0:
		c.note(check, passed, "%s are followed", format.TranscriptsOf(history.Agents))
	}
	for _, agent := range history.Agents {
		if agent.Followed && agent.FormatHasChanged {
			c.note(check, fault, "Mimir understood little of %s's latest, so their format seems to have changed; "+
				"update Mimir, and run `mimir-tui sessions import --again`", agent.Title)
		}
	}
	for _, path := range history.Unredacted {
		c.note(check, advice, "%s still holds a redacted text; quit its agent while Mimir runs, and it is rewritten", path)
	}
}
