package all_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
)

// This file is the suite that every host must pass. It names no host.

const binary = "/opt/mimir/mimir-tui"

// usersEntries is, by file extension, what a user might already have in a file that set-up edits.
var usersEntries = map[string]string{
	".json": "{\n\t// my comment\n\t\"mine\": [1, 2], // and another\n" +
		"\t\"mcpServers\": {\"docs\": {\"command\": \"d\"}}\n}\n",
	".toml": "# my comment\nmine = 1 # and another\n\n[mcp_servers.docs]\ncommand = \"d\"\n",
	".md":   "# my comment\n\nand another\n",
}

// forEachInstaller runs a test for each host, in an empty home folder and an environment that names no other folder.
func forEachInstaller(t *testing.T, test func(t *testing.T, agent host.Installer, home string)) {
	for _, agent := range all.Hosts[host.Installer]() {
		t.Run(agent.Name(), func(t *testing.T) {
			home := t.TempDir()
			for _, entry := range os.Environ() {
				if name, _, _ := strings.Cut(entry, "="); name != "" {
					t.Setenv(name, "")
				}
			}
			t.Setenv("HOME", home)
			test(t, agent, home)
		})
	}
}

func setupWithAllOptions(agent host.Installer) host.Setup {
	setup := host.Setup{Binary: binary, DataDir: "/my data", KeyVariables: []string{"KEY"}, Options: map[string]bool{}}
	for _, option := range agent.Options() {
		setup.Options[option.Name] = true
	}
	return setup
}

func apply(t *testing.T, agent host.Installer, setup host.Setup) {
	t.Helper()
	changes, err := agent.Plan(setup)
	if err != nil {
		t.Fatal(err)
	}
	if err := changes.Apply(); err != nil {
		t.Fatal(err)
	}
}

// readFiles returns the text of every file in a folder, by its path.
func readFiles(t *testing.T, folder string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path) //nolint:gosec // the folder is the test's own
		texts[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

// writeUsersEntries fills each file that set-up would edit, except those that are Mimir's own.
func writeUsersEntries(t *testing.T, agent host.Installer, home string) map[string]string {
	t.Helper()
	changes, err := agent.Plan(setupWithAllOptions(agent))
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		if strings.Contains(strings.TrimPrefix(change.Path, home), "/mimir/") || filepath.Ext(change.Path) == ".ts" {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(change.Path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(change.Path, []byte(usersEntries[filepath.Ext(change.Path)]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	written := readFiles(t, home)
	if len(written) == 0 {
		t.Fatal("set-up edits no file of the user's, want at least one")
	}
	return written
}

func TestEachHostHasItsOwnNameAndOneWayToBeSetUp(t *testing.T) {
	var names []string
	for _, agent := range all.Hosts[host.Host]() {
		_, isInstaller := agent.(host.Installer)
		_, isManual := agent.(host.Manual)
		if isInstaller == isManual {
			t.Errorf("%s: Installer is %v and Manual is %v, want exactly one", agent.Name(), isInstaller, isManual)
		}
		if slices.Contains(names, agent.Name()) {
			t.Errorf("two hosts are named %s", agent.Name())
		}
		names = append(names, agent.Name())
	}
}

func TestPlanningWritesNothing(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		if _, err := agent.Plan(setupWithAllOptions(agent)); err != nil {
			t.Fatal(err)
		}
		if got := readFiles(t, home); len(got) > 0 {
			t.Errorf("got files %v, want none", slices.Sorted(maps.Keys(got)))
		}
		if agent.Found() {
			t.Error("the host is found in an empty home folder")
		}
	})
}

func TestASecondSetupChangesNothing(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, _ string) {
		setup := setupWithAllOptions(agent)
		apply(t, agent, setup)
		if got := agent.Binary(); got != binary {
			t.Errorf("Binary() = %q, want %q", got, binary)
		}

		// Options that are left out stay as they were chosen.
		for _, options := range []map[string]bool{setup.Options, nil} {
			setup.Options = options
			changes, err := agent.Plan(setup)
			if err != nil {
				t.Fatal(err)
			}
			if len(changes) > 0 {
				t.Errorf("with options %v: got changes, want none:\n%s", options, changes.Diff())
			}
		}
	})
}

func TestASetupForAMovedBinaryLeavesNoTraceOfTheOldPath(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		apply(t, agent, host.Setup{Binary: "/old/mimir-tui"})
		apply(t, agent, host.Setup{Binary: binary})
		for path, text := range readFiles(t, home) {
			if strings.Contains(text, "/old/") {
				t.Errorf("%s still has the old path:\n%s", path, text)
			}
		}
	})
}

func TestSetupKeepsTheUsersEntries(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		before := writeUsersEntries(t, agent, home)
		apply(t, agent, setupWithAllOptions(agent))
		after := readFiles(t, home)
		for path, original := range before {
			for _, kept := range []string{"my comment", "and another", "mine", "docs"} {
				if strings.Contains(original, kept) && !strings.Contains(after[path], kept) {
					t.Errorf("%s lost %q:\n%s", path, kept, after[path])
				}
			}
			if _, err := hujson.Parse([]byte(after[path])); err != nil && filepath.Ext(path) == ".json" {
				t.Errorf("%s is no longer JSON: %v", path, err)
			}
		}
	})
}

func TestRemoveRestoresTheUsersFiles(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		want := writeUsersEntries(t, agent, home)
		apply(t, agent, setupWithAllOptions(agent))
		apply(t, agent, host.Setup{Binary: binary, Remove: true})
		if got := readFiles(t, home); !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRemoveDeletesTheFilesThatSetupCreated(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		apply(t, agent, setupWithAllOptions(agent))
		apply(t, agent, host.Setup{Binary: binary, Remove: true})
		if got := readFiles(t, home); len(got) > 0 {
			t.Errorf("got %q, want no files", got)
		}
	})
}

func TestASnippetNamesTheBinaryAndTheDataFolder(t *testing.T) {
	for _, agent := range all.Hosts[host.Manual]() {
		text, _ := agent.Snippet(host.Setup{Binary: binary, DataDir: "/my data"})
		for _, want := range []string{`"` + binary + `"`, `"mcp"`, `"--data-dir"`, `"/my data"`} {
			if !strings.Contains(text, want) {
				t.Errorf("%s: got %s, want %s in it", agent.Name(), text, want)
			}
		}
	}
}

func TestAResumeCommandTakesNoPartOfAnIDAsAFlag(t *testing.T) {
	const flag = "--oops"
	texts := []string{"", flag, uuid, flag + uuid, uuid + " " + flag, uuid + "\n" + flag, piTime + "_" + flag, piID}
	for _, agent := range all.Hosts[host.Host]() {
		for _, id := range texts {
			for _, transcript := range texts {
				command := agent.ResumeCommand(id, transcript)
				if strings.Contains(strings.Join(command, " "), flag) {
					t.Errorf("%s with %q and %q: got %q, want no %s in it", agent.Name(), id, transcript, command, flag)
				}
			}
		}
	}
}

func TestAFirstPromptIsOneArgumentThatIsNoFlagOrSubcommand(t *testing.T) {
	for _, agent := range all.Hosts[host.Interactive]() {
		for _, prompt := range []string{"--yolo", "logout", "@.env", "two\nlines"} {
			command := agent.StartCommand(prompt)
			last := command[len(command)-1]
			if strings.TrimSpace(last) != prompt || last == prompt {
				t.Errorf("%s with %q: got %q, want the prompt last, after a space", agent.Name(), prompt, command)
			}
		}
	}
}

func TestHostsAgreeOnWhatAToolOfOneNameDoes(t *testing.T) {
	for _, agent := range all.Hosts[host.Interactive]() {
		for tool, want := range agent.Tools() {
			if got := all.ActionOfTool(tool); got != want {
				t.Errorf("%s's %s: got the action %s, want %s", agent.Name(), tool, got, want)
			}
		}
		if !slices.Contains(slices.Collect(maps.Values(agent.Tools())), api.ActionRun) {
			t.Errorf("%s has no tool that runs commands, so no rule for a command serves it", agent.Name())
		}
	}
}

func TestAnOlderSetupLacksSomethingThatASecondSetupAdds(t *testing.T) {
	forEachInstaller(t, func(t *testing.T, agent host.Installer, home string) {
		setup := host.Setup{Binary: binary}
		apply(t, agent, setup)
		for path, text := range readFiles(t, home) {
			older := strings.NewReplacer(`"Stop"`, `"X"`, `"AfterAgent"`, `"X"`, `"turn_end"`, `"x"`).Replace(text)
			if err := os.WriteFile(path, []byte(older), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if changes, err := agent.Plan(setup); len(changes) == 0 {
			t.Errorf("got no changes and the error %v, want the end of a turn to be reported again", err)
		}
	})
}
