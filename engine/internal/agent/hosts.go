package agent

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/proc"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// The three functions below return the name of the host that does some work, or nothing for Mimir's own agent.

// HostOfWorker is for an agent node or a task. The setting does not replace a node that names a model or has no file
// tools, since a host would have all of its own.
func (c Config) HostOfWorker(named, model string, access graph.ToolAccess) string {
	isFileTool := func(name string) bool { return slices.Contains(graph.WorkspaceTools, name) }
	if model == "" && slices.ContainsFunc(access.Tools, isFileTool) {
		named = cmp.Or(named, c.WorkerHost)
	}
	return unlessOwn(named)
}

// HostOfReviewer is for the reviewer of a task.
func (c Config) HostOfReviewer(task *graph.Task) string {
	named := cmp.Or(task.ReviewerHost, c.ReviewerHost)
	if named == "" && c.ReviewerModel == "" {
		return c.HostOfWorker(task.Host, "", task.ToolAccess)
	}
	return unlessOwn(named)
}

// HostOfPlanner is for a planner node.
func (c Config) HostOfPlanner(named, model string) string {
	if model == "" {
		named = cmp.Or(named, c.PlannerHost)
	}
	if model == "" && c.PlannerModel == "" {
		named = cmp.Or(named, c.WorkerHost)
	}
	return unlessOwn(named)
}

func unlessOwn(name string) string {
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, graph.OwnHost) {
		return ""
	}
	return name
}

// CanonicalHost returns the name under which a host's sessions and usage are stored.
func CanonicalHost(name string) string {
	if known, isKnown := all.CalledBy(name); isKnown {
		return known.Name()
	}
	return strings.ToLower(name)
}

// HostCommand is how the settings say to start a host, with some variables added to its environment.
type HostCommand struct{ Command, Variables []string }

// Host is a coding agent that can be started here.
type Host struct {
	Name, Title string
	host.Adapter
	// LacksAdapter says that the host is installed, and the program that speaks the protocol for it is not.
	LacksAdapter bool
	// program is the path of the host's own program, if Mimir knows the host.
	program string
	// isSetUp says that the host's own settings give it Mimir's tools.
	isSetUp bool
}

// HostNames lists the hosts that Mimir knows, and then those that only the settings name.
func (c Config) HostNames() (names []string) {
	for _, known := range all.Hosts[host.Driven]() {
		names = append(names, known.Name())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// FindHost returns the host of a name, with the programs that an environment has. Its error says what to install.
func (c Config) FindHost(name string, environment []string) (found Host, err error) {
	found = Host{Name: CanonicalHost(name), Title: name}
	known, isKnown := all.CalledBy(name)
	if driven, canBeDriven := known.(host.Driven); isKnown && canBeDriven {
		found = Host{Name: driven.Name(), Title: driven.Title(), Adapter: driven.Adapter()}
		installer, isInstaller := known.(host.Installer)
		found.isSetUp = isInstaller && installer.Binary() != ""
		program := driven.StartCommand("")[0]
		found.program, _ = proc.FindProgram(program, environment)
		if _, isConfigured := c.Hosts[found.Name]; found.program == "" && !isConfigured {
			return found, errHost("%s is not installed: the PATH has no program %s", found.Title, program)
		}
	}

	if configured, isConfigured := c.Hosts[found.Name]; isConfigured {
		found.Command = configured.Command
		found.Package = ""
	}
	if found.Command == nil {
		names := c.HostNames()
		advice := "; use one of " + strings.Join(names, ", ") + ", or add an [agents.NAME] with a command to config.toml"
		return found, errHost("there is no host %.60q%s", name, cmp.Or(textual.Suggest(name, names), advice))
	}
	err = found.checkAdapter(environment)
	found.LacksAdapter = err != nil
	return found, err
}

func (h Host) checkAdapter(environment []string) error {
	program := h.Command[0]
	_, isFound := proc.FindProgram(program, environment)
	if filepath.IsAbs(program) {
		_, err := exec.LookPath(program)
		isFound = err == nil
	}
	switch {
	case isFound:
		return nil
	case h.Package != "":
		return errHost("%s needs an adapter to run as a step; install it with `npm install -g %s`", h.Title, h.Package)
	}
	return errHost("the program %s, which config.toml gives for %s, cannot be found", program, h.Title)
}

func errHost(format string, args ...any) error { return op.Errorf(api.CodeHostFailed, format, args...) }

// HostEnvironment returns that of the hosts of a run, given that of whoever started or resumed it. If that is nil,
// Mimir's own stands in, since a host may need more than a minimal one to reach its model.
func (c Config) HostEnvironment(starters []string) []string {
	if starters == nil {
		starters = os.Environ()
	}
	environment := proc.Without(c.environment(starters), "TMUX", "TMUX_PANE")
	return append(environment, host.StepVariable+"=1")
}
