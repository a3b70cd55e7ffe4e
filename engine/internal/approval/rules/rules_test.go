package rules

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/store"
)

// shop is a repository with a few files and links, and the rules that its operator has typed.
type shop struct {
	*testing.T
	root string
	set  Set
}

func newShop(t *testing.T) *shop {
	t.Helper()
	outside, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &shop{T: t, root: outside + "/shop", set: Set{Access: workspace.NewAccess(nil, nil, nil)}}
	for file := range strings.FieldsSeq(".git/config main.go web/app.ts docs/a.md .env web/tls.pem ../other/x") {
		path := filepath.Join(s.root, file)
		s.must(os.MkdirAll(filepath.Dir(path), 0o700))
		s.must(os.WriteFile(path, nil, 0o600))
	}
	s.must(os.Symlink("../../other", s.root+"/docs/out"))
	s.must(os.Symlink(".env", s.root+"/settings"))
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) ask(folder string) store.Ask {
	return store.Ask{Kind: store.AskPermission, Folder: filepath.Join(s.root, folder), Home: s.root, Session: "s1"}
}

// add adds rules that are written as an effect, an action and a pattern.
func (s *shop) add(lines ...string) {
	s.Helper()
	for _, line := range lines {
		words := strings.SplitN(line, " ", 3)
		typed := api.NewRule{Effect: api.Effect(words[0]), Action: api.Action(words[1]), Pattern: words[2]}
		rule, err := FromTyped(typed, BindFolder(s.Context(), s.ask("")))
		s.must(err)
		s.store(rule)
	}
}

func (s *shop) store(rules ...store.Rule) {
	for _, rule := range rules {
		rule.ID = int64(len(s.set.Rules) + 1)
		s.set.Rules = append(s.set.Rules, rule)
	}
}

// request returns a call in a subfolder. In its input, ROOT stands for the repository.
func (s *shop) request(folder, tool, input string) store.Request {
	ask := s.ask(folder)
	ask.Tool = tool
	return Bind(s.Context(), store.Request{Ask: &ask, Value: json.RawMessage(strings.ReplaceAll(input, "ROOT", s.root))})
}

func commandInput(line string) string { return string(jsonval.Encode(api.ToolInput{"command": line})) }

func (s *shop) want(want api.Effect, request store.Request) {
	s.Helper()
	if got := s.set.Decide(request); got.Effect != want {
		s.Errorf("%s %s: got %s because %q, want %s", request.Ask.Tool, request.Value, got.Effect, got.Reasons, want)
	}
}

func (s *shop) wantLines(want api.Effect, lines ...string) {
	s.Helper()
	for _, line := range lines {
		s.want(want, s.request("", "Bash", commandInput(line)))
	}
}

func TestALineIsAllowedOnlyIfEachOfItsCommandsIs(t *testing.T) {
	s := newShop(t)
	s.add("allow run make test *", "allow run go vet ./...", "allow run tail *", "allow run find *", "allow run git *")
	s.wantLines(api.EffectAllow,
		"make test", "make test T=auth", "make  'test'", `ma\ke te"st"`, "make test 2>&1", "make test >/dev/null 2>&1",
		"make test 2>&1 | tail -5", "go vet ./... && make test", "(make test; go vet ./...)", "make test\ngo vet ./...\n",
		"make test 'a; rm x'", "make test \\\n -j2", "cd ROOT && make test", "tail web/*.ts", "find . -name '*.go'",
		"git commit -m 'Run $(it)'", "git switch -c topic", "git show HEAD~1", "git stash show stash@{0}")
	s.wantLines(api.EffectAsk,
		"make", "make tests", "make deploy test", "go vet ./... extra", "./make test", "make test; rm x", "make test | sh",
		"make test & rm x", "make test\nrm x", "make test $(rm x)", "make test `rm x`", `make test "$(rm x)"`,
		"make test <(rm x)", "make test $X", "X=1 make test", "make test > out", "make test >> ~/.profile",
		"make test < in", "make test &> /dev/null", "make test >&out", "eval make test", "sh -c 'make test'",
		"make te*", "make {test,deploy}", "make test # ; rm x", "make test 'open", "make test\r", "", "  ",
		"for i in 1; do make test; done", "f() { rm x; }; make test", "cd web && make test", "cd .. && make test",
		"make test SHELL=./x", "find . -exec rm {} +", "find *", "git -c core.pager=x log", "git rebase -x 'rm x'",
		"git fetch --upload-p=x", "make test <<E\nx\nE", "make test "+strings.Repeat("x", maxLineBytes))
}

func TestDenyWinsAndThenAsk(t *testing.T) {
	s := newShop(t)
	s.add("allow run git *", "allow run rm *", "ask run git push *", "deny run git push --force *", "deny run rm -rf *")
	s.wantLines(api.EffectAllow, "git status", "rm x")
	s.wantLines(api.EffectAsk, "git push", "git -C . push", "git pus?", "rm x -rf", "git $X")
	s.wantLines(api.EffectDeny,
		"git push --force", "git status && rm -rf x", "/bin/rm -rf x", "echo $(rm -rf x)", "X=1 rm -rf x > out",
		"sudo -u me rm -rf x", `bash -c "cd x && sh -c 'rm -rf y'"`, "find . -exec rm -rf {} +", "if true; then rm -rf x; fi")
}

func TestAnotherSpellingOfADeniedCommandAsks(t *testing.T) {
	s := newShop(t)
	s.add("allow run git *", "allow run rm *", "allow run make *")
	s.add("deny run rm -rf *", "deny run git reset --hard", "deny run git push -f", "deny run make")
	s.wantLines(api.EffectAsk,
		"rm -fr x", "rm -r -f x", "rm -rfv x", "git reset --hard HEAD~1", "git reset -q --hard", "git push -uf origin main")
	s.wantLines(api.EffectAllow, "rm -f x", "rm -r x", "git reset --soft HEAD~1", "git push --follow-tags", "make test")
	s.wantLines(api.EffectAsk, "git res?t --hard", "git *", "rm *", "git [r]eset --hard")
	s.wantLines(api.EffectAllow, "git add web/*.ts", "rm build/*.o")
}

func TestARuleDoesNotCoverWhatALauncherOrAnInterpreterIsToldToRun(t *testing.T) {
	s := newShop(t)
	s.add("allow run uv *", "allow run uv run python *", "allow run npx tsc *", "allow run python3 *")
	s.add("allow run poetry run sh *", "deny run rm *")
	s.wantLines(api.EffectAllow,
		"uv sync", "uv run python app.py -c x", "npx tsc -p .", "python3 app.py -c x", "python3 -m pytest -c x")
	s.wantLines(api.EffectAsk,
		"uv run curl x", "uv run python -c pass", "python3 -c pass", "python3 -u -c pass", "poetry run sh -c x")
	s.wantLines(api.EffectDeny, "uv run rm x")

	typed := api.NewRule{Effect: api.EffectAllow, Action: api.ActionRun, Pattern: "uv run *"}
	if _, err := FromTyped(typed, s.ask("")); err == nil || !strings.Contains(err.Error(), "'uv run PROGRAM *'") {
		t.Errorf("adding 'uv run *': got %v, want advice to name the program", err)
	}
}

func TestOneRuleServesEveryAgentsShell(t *testing.T) {
	s := newShop(t)
	s.add("allow run make test")
	s.store(store.Rule{Effect: api.EffectAllow, Home: s.root, Tool: "Bash", Subject: commandInput("make > log")})
	for _, tool := range []string{"Bash", "bash", "run_shell_command", "run_terminal_cmd"} {
		s.want(api.EffectAllow, s.request("web", tool, `{"command":"make test","description":"d","timeout":5}`))
		s.want(api.EffectAllow, s.request("", tool, commandInput("make > log")))
		s.want(api.EffectAsk, s.request("", tool, commandInput("make > log 2>&1")))
		s.want(api.EffectAsk, s.request("", tool, `{"command":"make test","dangerouslyDisableSandbox":true}`))
		s.want(api.EffectAsk, s.request("", tool, `{"command":"make test","workdir":"../other"}`))
		s.want(api.EffectAsk, s.request("", tool, `{"command":["make","test"]}`))
	}
	for _, tool := range []string{"PowerShell", "mcp__ssh__run"} {
		s.want(api.EffectAsk, s.request("", tool, commandInput("make test")))
	}
}

func TestARuleHoldsOnlyInItsScope(t *testing.T) {
	s := newShop(t)
	s.add("allow run make", "deny run rm *")
	elsewhere := store.Ask{Kind: store.AskPermission, Tool: "Bash", Home: "/x", Folder: "/x"}
	for name, c := range map[string]struct {
		change func(*store.Ask)
		line   string
		want   api.Effect
	}{
		"another project":            {func(a *store.Ask) { *a = elsewhere }, "make", api.EffectAsk},
		"a repository in its place":  {func(a *store.Ask) { a.Repository = "other" }, "make", api.EffectAsk},
		"a denial in its place":      {func(a *store.Ask) { a.Repository = "other" }, "rm x", api.EffectDeny},
		"a call that was cut off":    {func(a *store.Ask) { a.Again = true }, "make", api.EffectAsk},
		"a denial after being cut":   {func(a *store.Ask) { a.Again = true }, "rm x", api.EffectDeny},
		"another session, same rule": {func(a *store.Ask) { a.Session = "s2" }, "make", api.EffectAllow},
	} {
		request := s.request("", "Bash", commandInput(c.line))
		c.change(request.Ask)
		if got := s.set.Decide(request).Effect; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestARuleForAFolderLeavesOutLinksSecretsAndSettings(t *testing.T) {
	s := newShop(t)
	s.add("allow edit .", "allow edit .env.example", "ask edit web/", "deny read .env")
	patch := func(lines string) string { return commandInput("*** Begin Patch\n" + lines + "\n*** End Patch") }
	for _, c := range []struct {
		tool, input string
		want        api.Effect
	}{
		{"Write", `{"file_path":"ROOT/docs/new/b.md"}`, api.EffectAllow},
		{"edit", `{"path":"main.go"}`, api.EffectAllow},
		{"edit", `{"filePath":".env.example"}`, api.EffectAllow},
		{"apply_patch", patch("*** Update File: main.go\n*** Add File: docs/b.md"), api.EffectAllow},
		{"apply_patch", patch("*** Update File: main.go\n*** Move to: ../other/x"), api.EffectAsk},
		{"apply_patch", patch(""), api.EffectAsk},
		{"Write", `{"file_path":"web/app.ts"}`, api.EffectAsk},
		{"Write", `{"file_path":"docs/out/x"}`, api.EffectAsk},
		{"Write", `{"file_path":"docs/out/../y"}`, api.EffectAsk},
		{"Write", `{"file_path":"ROOT-2/x"}`, api.EffectAsk},
		{"Write", `{"file_path":"main.go","path":"/etc/x"}`, api.EffectAsk},
		{"write", `{"path":"~/.profile"}`, api.EffectAsk},
		{"write", `{"path":"@/etc/x"}`, api.EffectAsk},
		{"Write", `{"file_path":".git/hooks/pre-commit"}`, api.EffectAsk},
		{"Write", `{"file_path":".Claude/settings.json"}`, api.EffectAsk},
		{"Write", `{"file_path":".env"}`, api.EffectAsk},
		{"Read", `{"file_path":"main.go"}`, api.EffectAsk},
		{"Read", `{"file_path":"settings"}`, api.EffectDeny},
	} {
		s.want(c.want, s.request("", c.tool, c.input))
	}
}

func TestRulesForHostsAndTools(t *testing.T) {
	s := newShop(t)
	s.add("allow fetch https://Go.dev/", "allow fetch *.github.com", "allow call mcp__git__*", "deny call mcp__git__push")
	for address, want := range map[string]api.Effect{
		"https://go.dev/doc": api.EffectAllow, "http://api.github.com": api.EffectAllow,
		"https://go.dev.example": api.EffectAsk, "https://go.dev@example.com": api.EffectAsk,
		"https://notgithub.com": api.EffectAsk, "file://go.dev/etc/passwd": api.EffectAsk,
	} {
		s.want(want, s.request("", "WebFetch", `{"url":"`+address+`"}`))
	}
	s.want(api.EffectAllow, s.request("", "mcp__git__log", `{}`))
	s.want(api.EffectDeny, s.request("", "mcp__git__push", `{}`))
	s.want(api.EffectAsk, s.request("", "mcp__github__log", `{}`))
}

func TestTheStarterSetOnlyReadsTheProject(t *testing.T) {
	s := newShop(t)
	for _, pattern := range StarterPatterns {
		s.store(store.Rule{Effect: api.EffectAllow, Action: api.ActionRun, Pattern: pattern, Guarded: true})
	}
	s.wantLines(api.EffectAllow,
		"pwd", "ls -la", "cat main.go | head -3", "cd web && wc -l *.ts", "git log --oneline main..topic", "git diff HEAD~1",
		"grep -n 'a.*b' ROOT/main.go", "rg -n TODO", "find . -name '*.go'", "git branch",
		"grep -n /api/users main.go")
	s.wantLines(api.EffectAsk,
		"cat /etc/passwd", "cat ../other/x", "cat ~/.ssh/id_rsa", "cat docs/out/x", "cat .env", "cat settings", "cat .e*",
		"cat web/*", "cd web && cat tls.pem", "cd docs/out && ls", "cd && ls", "cd - && ls", "cat .git/config",
		"grep -f/etc/passwd main.go", "grep --file=/etc/passwd main.go", "grep -rn KEY .", "rg -uu KEY", "rg --pre x y",
		"git show HEAD:.env", "git diff --output=main.go", "git log --outp=x", "git branch -D main", "find . -delete")
}

func TestATypedRuleIsRefusedWithItsCause(t *testing.T) {
	s := newShop(t)
	for line, want := range map[string]string{
		"allow run  ":                "blank",
		"allow run *":                "every command",
		"allow run make && make x":   "several commands",
		"allow run make > out":       "redirection",
		"allow run make test*":       "only the last word",
		"allow run npm run test:*":   "'npm run test *'",
		"allow run Bash(npm test:*)": "'npm test *'",
		"allow run docs/":            "--edit or --read",
		"allow run sudo make *":      "sudo can run",
		"allow run make 'x":          "syntax error",
		"allow edit src/*.go":        "no wildcards",
		"allow fetch https://a.b/c":  "give only a.b",
		"allow call Bash":            "rules for run",
		"allow delete x":             "its action is",
		"permit run make":            "effect is allow",
		"allow fetch not a host":     "not a host name",
		"deny call mcp__*__anything": "not a tool's name",
	} {
		words := strings.SplitN(line, " ", 3)
		typed := api.NewRule{Effect: api.Effect(words[0]), Action: api.Action(words[1]), Pattern: words[2]}
		if _, err := FromTyped(typed, s.ask("")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q in it", line, err, want)
		}
	}
}

func TestAHostCanBeTestedAsItsRuleNamesIt(t *testing.T) {
	s := newShop(t)
	s.add("allow fetch go.dev")
	for _, subject := range []string{"go.dev", "go.dev/doc", "https://go.dev/doc"} {
		request, err := RequestFor(api.RuleTest{Action: api.ActionFetch, Subject: subject}, s.ask(""))
		s.must(err)
		s.want(api.EffectAllow, Bind(s.Context(), request))
	}
}

func TestABlankTestIsRefused(t *testing.T) {
	_, err := RequestFor(api.RuleTest{Action: api.ActionRun, Subject: " "}, store.Ask{})
	if err == nil || !strings.Contains(err.Error(), "nothing to test") {
		t.Errorf("got the error %v, want one that says that there is nothing to test", err)
	}
}
