package cli

import (
	"strings"
	"testing"
)

func TestTheTablesOfCommandsNameOnlyCommandsThatExist(t *testing.T) {
	var paths []string
	for path := range settingsInHelp {
		paths = append(paths, path)
	}
	for path := range suggesters {
		paths = append(paths, path)
	}
	root := rootCommand()
	for _, path := range paths {
		command, _, _ := root.Find(strings.Fields(path)) // for an unknown name it returns a parent
		if got := pathOf(command); got != path {
			t.Errorf("got the command %q, want %q", got, path)
		}
	}
}

func TestHelpShowsOnlyTheSettingsThatBearOnACommand(t *testing.T) {
	var help strings.Builder
	root := rootCommand()
	root.SetOut(&help)
	root.SetArgs([]string{"run", "--help"})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"--max-time duration": true,
		"--model string":      true,
		"--data-dir path":     true,
		"help settings":       true,
		"--temporal":          false,
	} {
		if got := strings.Contains(help.String(), text); got != want {
			t.Errorf("help has %q: got %v, want %v", text, got, want)
		}
	}
}
