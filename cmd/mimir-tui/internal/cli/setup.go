package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mimir/cmd/mimir-tui/internal/settings"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/ui"
)

func setupCommand() *cobra.Command {
	command := group("setup", "Set up a coding agent to use Mimir")
	for _, agent := range all.Hosts[host.Installer]() {
		command.AddCommand(installCommand(agent))
	}
	for _, agent := range all.Hosts[host.Manual]() {
		command.AddCommand(snippetCommand(agent))
	}
	return command
}

func snippetCommand(agent host.Manual) *cobra.Command {
	return &cobra.Command{
		Use:   agent.Name(),
		Short: "Print what to add to the settings of " + agent.Title(),
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, err := folderOf(command, "cli")
			if err != nil {
				return err
			}
			text, file := agent.Snippet(setupOf(folder.Settings))
			warn("add this to " + file + ", beside what is there:")
			fmt.Println(text)
			return nil
		},
	}
}

// setupOf returns how a host should run this Mimir. A host passes on few environment variables, so the data folder is
// named explicitly if a flag or a variable chose it.
func setupOf(s settings.Settings) host.Setup {
	setup := host.Setup{
		Binary:           ownPath(),
		KeyVariables:     s.KeyVariables(),
		SettingVariables: settings.SettingVariables(),
		Options:          map[string]bool{},
	}
	if s.Overrides[settings.DataDir] != "" || os.Getenv("XDG_DATA_HOME") != "" {
		setup.DataDir = s.DataDir
	}
	return setup
}

// ownPath returns this program's path. It prefers the name on the PATH, which may be a link that outlasts an upgrade.
func ownPath() string {
	self, _ := os.Executable() // if this fails, the name on the PATH will do
	onPath, err := exec.LookPath("mimir-tui")
	if err != nil {
		return self
	}
	if target, _ := filepath.EvalSymlinks(onPath); target == self || self == "" {
		return onPath
	}
	return self
}

// installation is one use of `setup NAME` for a host whose settings Mimir edits.
type installation struct {
	agent               host.Installer
	yes, dryRun, remove bool
}

func installCommand(agent host.Installer) *cobra.Command {
	in := &installation{agent: agent}
	command := &cobra.Command{
		Use:   agent.Name(),
		Short: "Add Mimir to " + agent.Title() + ", or update its set-up",
		Long: "Add Mimir to what " + agent.Title() + " has configured: memory, questions to you, permission prompts, " +
			"and a\nrecovery brief after a compaction. It shows the change, and can be run again.",
		Args: cobra.NoArgs,
		RunE: in.run,
	}
	flags := command.Flags()
	flags.BoolVarP(&in.yes, "yes", "y", false, "ask nothing, and disable any extension that conflicts with Mimir")
	flags.BoolVar(&in.dryRun, "dry-run", false, "only show the change")
	flags.BoolVar(&in.remove, "remove", false, "remove Mimir from "+agent.Title())
	for _, option := range agent.Options() {
		flags.Bool(option.Name, false, option.Usage)
	}
	return command
}

func (in *installation) run(command *cobra.Command, _ []string) error {
	folder, err := folderOf(command, "cli")
	if err != nil {
		return err
	}
	setup := setupOf(folder.Settings)
	setup.Remove = in.remove

	var conflict *host.Conflict
	if !in.remove {
		conflict, err = in.agent.Conflict()
		if err != nil {
			return err
		}
		in.chooseOptions(command, setup)
	}

	if err := in.showAndApply(setup, conflict); err != nil {
		return err
	}
	for _, obstacle := range in.agent.Obstacles() {
		warn(in.agent.Title() + " " + obstacle)
	}
	if in.remove || in.dryRun || in.agent.Binary() == "" {
		return nil
	}
	if found, err := folder.Settings.Agents.FindHost(in.agent.Name(), os.Environ()); found.LacksAdapter {
		printLine("%v.", err)
	}
	mayAsk := !in.yes && isInteractive()
	if _, isHooked := in.agent.(host.Hooked); isHooked {
		if err := offerRecall(command, mayAsk); err != nil {
			return err
		}
	}
	return offerImport(command, in.agent, mayAsk)
}

// chooseOptions fills in setup.Options, from the flags or else by asking.
func (in *installation) chooseOptions(command *cobra.Command, setup host.Setup) {
	for _, option := range in.agent.Options() {
		switch {
		case command.Flags().Changed(option.Name):
			setup.Options[option.Name], _ = command.Flags().GetBool(option.Name) // it was declared as a bool
		case option.Question == "" || !in.wouldChangeAnything(setup, option):
		case in.yes || in.dryRun || !isInteractive():
			warn(option.Hint)
		case askYesOrNo(option.Question):
			setup.Options[option.Name] = true
		}
	}
}

func (in *installation) wouldChangeAnything(setup host.Setup, option host.Option) bool {
	without, _ := in.agent.Plan(setup) // an error is reported when the change is shown
	setup.Options = maps.Clone(setup.Options)
	setup.Options[option.Name] = true
	with, err := in.agent.Plan(setup)
	return err == nil && with.Diff() != without.Diff()
}

// showAndApply prints the change, and makes it if the user agrees. The conflict may be nil.
func (in *installation) showAndApply(setup host.Setup, conflict *host.Conflict) error {
	title := in.agent.Title()
	changes, err := in.agent.Plan(setup)
	if err != nil {
		return err
	}
	if len(changes) == 0 && conflict == nil {
		printLine("There is nothing to change for %s.", title)
		return nil
	}

	printText(changes.Diff())
	question := "Make this change?"
	if conflict != nil {
		warn(fmt.Sprintf("%s has %s (%s), whose tools have the same names as Mimir's.",
			title, conflict.Name, strings.Join(conflict.Sources, ", ")))
		question = "Make this change, and take " + conflict.Name + " out?"
	}
	if !in.dryRun && !in.yes && !isInteractive() {
		return errors.New("nothing was changed, since there is no terminal to ask on; --yes makes this change")
	}
	if in.dryRun || !in.yes && !askYesOrNo(question) {
		printLine("Nothing was changed.")
		return nil
	}
	return in.apply(setup, conflict)
}

func (in *installation) apply(setup host.Setup, conflict *host.Conflict) error {
	if conflict != nil {
		if err := conflict.Disable(); err != nil {
			return err
		}
		printLine("Took out %s; a backup is in %s. %s", conflict.Name, conflict.Backup, conflict.Advice)
	}

	// Plan again, since a running host may have written its settings while the user read the diff.
	changes, err := in.agent.Plan(setup)
	if err != nil {
		return err
	}
	if err := changes.Apply(); err != nil {
		return err
	}

	if setup.Remove {
		printLine("Mimir is removed from %s. Your memory stays.", in.agent.Title())
	} else {
		printLine("%s is set up. %s", in.agent.Title(), in.agent.NextStep())
	}
	return nil
}

// installedAgents returns the hosts that the console offers to connect, which it does by running `setup NAME`.
func installedAgents(s settings.Settings) (agents []ui.Agent) {
	for _, agent := range all.Hosts[host.Installer]() {
		if !agent.Found() {
			continue
		}
		setup := exec.Command(ownPath(), "setup", agent.Name()) //nolint:noctx,gosec // our own binary, which the user ends
		setup.Env = s.Overrides.Environment()
		agents = append(agents, ui.Agent{
			Name:      agent.Title(),
			Connected: agent.Binary() != "",
			Setup:     setup,
			Next:      agent.NextStep(),
		})
	}
	return agents
}
