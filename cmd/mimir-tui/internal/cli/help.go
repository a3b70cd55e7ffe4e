package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mimir/cmd/mimir-tui/internal/settings"
)

var (
	modelSettings  = []string{settings.BaseURL, settings.Provider, settings.Model}
	serverSettings = []string{
		settings.BaseURL, settings.Model, settings.Port, settings.EngramPort, settings.NoAuth, settings.Socket,
		settings.Roots, settings.LogLevel,
	}
)

// settingsInHelp names the settings that a command's help shows beside --data-dir, by the command's path.
// Every command accepts every setting.
var settingsInHelp = map[string][]string{
	"":              {settings.BaseURL, settings.Model, settings.Theme, settings.ReadOnly, settings.NoMouse},
	"run":           modelSettings,
	"runs fork":     {settings.Model},
	"runs verify":   {settings.IntegrityKey},
	"graphs check":  {settings.Model},
	"graphs create": {settings.MaxGraphs},
	"code run":      {settings.ScriptTime},
	"code replay":   {settings.ScriptTime},
	"folders add":   {settings.EmbedModel},
	"doctor":        modelSettings,
	"mcp":           {settings.Tools, settings.BaseURL, settings.Model, settings.Roots, settings.Socket},
	"serve":         serverSettings,
	"restart":       serverSettings,
	"worker":        {settings.Temporal, settings.TemporalKey, settings.BaseURL, settings.Concurrency},
}

// pathOf returns a command's path without the program's name, such as "runs fork".
func pathOf(command *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(command.CommandPath(), command.Root().Name()))
}

// shortenHelp makes each command's help show only the settings that bear on the command. The flags are hidden only
// while help is printed, so that shell completion and the man pages still have them all.
func shortenHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Global Flags:", "Settings:", 1))
	printHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		shown := settingsInHelp[pathOf(command)]
		root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
			flag.Hidden = flag.Name != settings.DataDir && !slices.Contains(shown, flag.Name)
		})
		printHelp(command, args)
		const pointer = "\nEvery command accepts every setting; `mimir-tui help settings` lists them all."
		_, _ = fmt.Fprintln(command.OutOrStdout(), pointer) // there is nowhere to report a broken stdout
	})
}

// settingsTopic is a help topic, which to cobra is a command that cannot be run.
func settingsTopic() *cobra.Command {
	topic := &cobra.Command{Use: "settings", Short: "Every setting, with its variable and its default"}
	topic.SetHelpFunc(func(*cobra.Command, []string) { printSettings() })
	return topic
}

func printSettings() {
	fmt.Printf("A setting can be given in three places. The first that has it wins:\n\n"+
		"  1. a flag, on any command:  --base-url URL\n"+
		"  2. a variable:              MIMIR_BASE_URL=URL\n"+
		"  3. a line in the file:      base-url = \"URL\"\n\n"+
		"The file is %s.\n"+
		"A duration is such as 90s or 2m, or a number of seconds. A list is comma-separated, or its flag is repeated.\n",
		settings.File())
	for _, s := range settings.List() {
		variables := s.Variable
		if s.PeerVariable != "" {
			variables += " or " + s.PeerVariable
		}
		fmt.Printf("\n--%s %s  (%s)\n    %s\n", s.Name, s.Type, variables, s.Description)
		if s.Default != "" {
			fmt.Printf("    default: %s\n", s.Default)
		}
	}
}
