package all_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/jsonval"
)

func adapterOf(t *testing.T, name string) host.Adapter {
	t.Helper()
	driven, isDriven := all.Named[host.Driven](name)
	if !isDriven {
		t.Fatalf("got no adapter for %s, want one", name)
	}
	return driven.Adapter()
}

func TestEachHostsCallsAreNamedSoThatRulesKnowThem(t *testing.T) {
	run := func(input api.ToolInput) host.ToolCall {
		return host.ToolCall{Kind: "execute", Title: "ls", Input: input}
	}
	edit := func(paths ...string) host.ToolCall {
		return host.ToolCall{Kind: "edit", Edits: []host.FileEdit{{Path: paths[0], After: "x\n"}}, Paths: paths}
	}
	piRequest := api.ToolInput{"message": `{"tool":"write","input":{"path":"a"}}`}
	for _, c := range []struct {
		host    string
		call    host.ToolCall
		action  api.Action
		summary string
	}{
		{"claude-code", host.ToolCall{Name: "Bash", Input: api.ToolInput{"command": "ls"}}, api.ActionRun, "ls"},
		{"codex", run(api.ToolInput{"command": "ls", "cwd": "/w"}), api.ActionRun, "ls"},
		{"codex", run(api.ToolInput{"server": "s", "tool": "t", "arguments": nil}), api.ActionCall, ""},
		{"codex", edit("/w/new", "/w/old"), api.ActionEdit, "new, old"},
		{"codex", edit("/w/a\n/../../etc/b"), api.ActionCall, ""},
		{"gemini", run(nil), api.ActionRun, "ls"},
		{"opencode", run(nil), api.ActionCall, "ls"},
		{"pi", host.ToolCall{ID: "pi-ui-1", Title: "mimir-step", Input: piRequest}, api.ActionEdit, "a"},
		{"pi", host.ToolCall{ID: "pi-ui-1", Title: "bash", FirstTitle: "bash"}, api.ActionCall, ""},
	} {
		tool, input := adapterOf(t, c.host).Describe(c.call)
		if got := all.ActionOfTool(tool); got != c.action {
			t.Errorf("%s, %+v: got the action %s, want %s", c.host, c.call, got, c.action)
		}
		if got := input.Summary("/w"); got != c.summary {
			t.Errorf("%s, %+v: got the summary %q, want %q", c.host, c.call, got, c.summary)
		}
	}
}

// prepare returns the variables that a host gets in a home with one file of settings.
func prepare(t *testing.T, name, file, text string) string {
	t.Helper()
	home := t.TempDir()
	path := filepath.Join(home, file)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	launch := host.Launch{Folder: "/code/shop.worktrees/a", Checkout: "/code/shop", Environment: []string{"HOME=" + home}}
	variables, err := adapterOf(t, name).Prepare(launch)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(variables, " ")
}

func TestOpenCodeAsksAndStillDeniesWhatItsUserDenies(t *testing.T) {
	const settings = `{"permission": {"bash": {"rm *": "deny", "ls": "allow"}, "webfetch": "deny"}} // mine`
	got := prepare(t, "opencode", ".config/opencode/opencode.jsonc", settings)
	const want = `OPENCODE_PERMISSION={"bash":{"*":"ask","rm **":"deny"},"edit":{"*":"ask"},"webfetch":"deny"}`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGeminiTrustsAWorktreeOnlyIfItTrustsTheCheckout(t *testing.T) {
	for _, c := range []struct {
		levels    map[string]string
		isTrusted bool
	}{
		{map[string]string{"/code/shop": "TRUST_FOLDER"}, true},
		{map[string]string{"/code/other": "TRUST_PARENT"}, true},
		{map[string]string{"/code/other": "TRUST_FOLDER"}, false},
		{map[string]string{"/code": "TRUST_FOLDER", "/code/shop": "DO_NOT_TRUST"}, false},
	} {
		got := prepare(t, "gemini", ".gemini/trustedFolders.json", string(jsonval.Encode(c.levels)))
		if isTrusted := got != ""; isTrusted != c.isTrusted {
			t.Errorf("%v: got %q, want trust: %t", c.levels, got, c.isTrusted)
		}
	}
}
