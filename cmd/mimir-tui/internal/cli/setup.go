package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/ui"
)

func setupCommand() *cobra.Command {
	command := group("setup", "Set a coding agent up to use Mimir")
	for _, agent := range host.Agents() {
		command.AddCommand(setupAgentCommand(agent))
	}
	for _, snippet := range host.Snippets() {
		command.AddCommand(&cobra.Command{
			Use: snippet.Name, Short: "Print what to add to the settings of " + snippet.Title, Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				folder, err := folderOf(command, "cli")
				if err != nil {
					return err
				}
				warn("add this to " + snippet.File + ", beside what is there:")
				fmt.Println(snippet.Text(setupOf(folder.Settings)))
				return nil
			},
		})
	}
	return command
}

// setupOf names the data folder where an agent, which passes on few variables, would find another.
func setupOf(s settings.Settings) host.Setup {
	setup := host.Setup{
		Binary: ownPath(), KeyVariables: s.KeyVariables(), SettingVariables: settings.SettingVariables(),
	}
	if s.Overrides[settings.DataDir] != "" || os.Getenv("XDG_DATA_HOME") != "" {
		setup.DataDir = s.DataDir
	}
	return setup
}

// ownPath prefers the name on the PATH, which may be a link that outlasts an upgrade.
func ownPath() string {
	self, _ := os.Executable() // the PATH's will do without it
	named, err := exec.LookPath("mimir-tui")
	if target, _ := filepath.EvalSymlinks(named); err == nil && (target == self || self == "") {
		return named
	}
	return self
}

var preAllowed = append([]string{"ask_operator", "ask_operator_wait"}, api.LeanMemory...)

func setupAgentCommand(agent host.Agent) *cobra.Command {
	command := &cobra.Command{
		Use: agent.Name, Short: "Add Mimir to " + agent.Title + ", or bring that up to date", Args: cobra.NoArgs,
		Long: "Add Mimir to what " + agent.Title + " has configured: memory, questions to you, permission prompts, and a\n" +
			"recovery brief after a compaction. It shows the change, and can be run again.",
	}
	flags := command.Flags()
	yes, dryRun := flags.BoolP("yes", "y", false, "ask nothing; for Pi, replace pi-engram"), flags.Bool("dry-run", false, "only show the change")
	remove := flags.Bool("remove", false, "take Mimir out again")
	var allow, gate bool
	if agent.Name == "pi" {
		flags.BoolVar(&gate, "gate", false, "have Pi ask before it runs a command or changes a file; --gate=false ends that")
	} else {
		flags.BoolVar(&allow, "allow-memory", false, "let it use memory and ask you questions with no permission prompt")
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		folder, err := folderOf(command, "cli")
		if err != nil {
			return err
		}
		setup := setupOf(folder.Settings)
		if setup.Remove = *remove; flags.Changed("gate") {
			setup.Gate = &gate
		}
		rivals, err := rivalsOf(agent, setup)
		if err != nil {
			return err
		}
		if allow || *remove || offerToAllow(agent, setup, !*yes && !*dryRun) {
			setup.Allowed = preAllowed
		}
		if err := showAndApply(agent, setup, rivals, *yes, *dryRun); err != nil {
			return err
		}
		for _, obstacle := range agent.Obstacles() {
			warn(agent.Title + " " + obstacle)
		}
		return nil
	}
	return command
}

func offerToAllow(agent host.Agent, setup host.Setup, mayAsk bool) bool {
	without, _ := agent.Plan(setup) // a fault is reported when the change is shown
	setup.Allowed = preAllowed
	if with, err := agent.Plan(setup); err != nil || with.Diff() == without.Diff() {
		return false
	}
	if mayAsk && interactive() {
		return agree("May " + agent.Title + " use memory and ask you questions with no permission prompt?")
	}
	warn("--allow-memory would let it use memory and ask you questions with no permission prompt.")
	return false
}

func showAndApply(agent host.Agent, setup host.Setup, rivals host.Rivals, yes, dryRun bool) error {
	changes, err := agent.Plan(setup)
	if err != nil || len(changes)+len(rivals.Sources) == 0 {
		return confirm(err, "There is nothing to change for %s.", agent.Title)
	}
	question := "Make this change?"
	if printText(changes.Diff()); len(rivals.Sources) > 0 {
		warn("Pi has pi-engram (" + strings.Join(rivals.Sources, ", ") + "), whose tools have the same names as Mimir's.")
		question = "Make this change, and take pi-engram out?"
	}
	switch {
	case !dryRun && !yes && !interactive():
		return errors.New("nothing was changed, since there is no terminal to ask on; --yes makes this change")
	case dryRun || !yes && !agree(question):
		return confirm(nil, "Nothing was changed.")
	case len(rivals.Sources) > 0:
		if err := confirm(rivals.Displace(), "Took out pi-engram; what it was is kept in %s. `mimir-tui memory import` brings its notes over.", rivals.Aside); err != nil {
			return err
		}
	}
	if setup.Remove {
		return confirm(apply(agent, setup), "Mimir is taken out of %s. Your memory stays.", agent.Title)
	}
	return confirm(apply(agent, setup), "%s is set up. %s", agent.Title, agent.Next)
}

// apply plans afresh, since a running agent may have written its settings while the user read.
func apply(agent host.Agent, setup host.Setup) error {
	changes, err := agent.Plan(setup)
	if err != nil {
		return err
	}
	return changes.Apply()
}

// rivalsOf sees to what only Pi needs: no second set of tools under the same names.
func rivalsOf(agent host.Agent, setup host.Setup) (none host.Rivals, _ error) {
	if agent.Name != "pi" || setup.Remove {
		return none, nil
	}
	return host.FindRivals()
}

func interactive() bool { return term.IsTerminal(os.Stdin.Fd()) }

var answers = bufio.NewReader(stdin{})

func agree(question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := answers.ReadString('\n') // no answer is a no
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y")
}

// foundAgents is what the console offers to connect, by running this same command.
func foundAgents(s settings.Settings) func() []ui.Agent {
	return func() (found []ui.Agent) {
		for _, agent := range host.Agents() {
			if agent.Found() {
				setup := exec.Command(ownPath(), "setup", agent.Name) //nolint:noctx,gosec // our own binary, which the user ends
				setup.Env = s.Overrides.Environment()
				found = append(found, ui.Agent{Name: agent.Title, Connected: agent.Binary() != "", Setup: setup, Next: agent.Next})
			}
		}
		return found
	}
}
