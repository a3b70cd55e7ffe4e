package ignore_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/internal/workspace/ignore"
)

// home is an empty home folder, in which git has no settings but those that a test makes.
type home struct {
	*testing.T
	path string
}

func newHome(t *testing.T) home {
	path, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", path)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(path, ".config"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	h := home{t, path}
	h.git(".", "init", "repo")
	return h
}

func (h home) write(text string, names ...string) {
	h.Helper()
	for _, name := range names {
		path := filepath.Join(h.path, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			h.Fatal(err)
		}
	}
}

func (h home) command(dir string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(h.Context(), "git", arguments...)
	command.Dir = filepath.Join(h.path, dir)
	return command
}

func (h home) git(dir string, arguments ...string) {
	h.Helper()
	if output, err := h.command(dir, arguments...).CombinedOutput(); err != nil {
		h.Fatalf("git %v: %v: %s", arguments, err, output)
	}
}

// walk notes for each file under dir whether a walk from root leaves it out.
func (h home) walk(scope ignore.Scope, dir string, leftOut bool, isIgnored map[string]bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		ignored := leftOut || scope.Reason(path, entry.IsDir()) != ""
		switch {
		case entry.Name() == ".git":
		case entry.IsDir():
			h.walk(scope.Enter(h.Context(), path), path, ignored, isIgnored)
		default:
			isIgnored[path] = ignored
		}
	}
}

// wantSameAsGit checks that a walk from root ignores the same files in dir as git does.
func (h home) wantSameAsGit(root, dir string) {
	h.Helper()
	root = filepath.Join(h.path, root)
	isIgnored := map[string]bool{}
	h.walk(ignore.NewTree(root).Root(h.Context()), root, false, isIgnored)
	var paths []string
	for path := range isIgnored {
		if strings.HasPrefix(path, filepath.Join(h.path, dir)+"/") {
			paths = append(paths, path)
		}
	}
	check := h.command(dir, "check-ignore", "-z", "--stdin")
	check.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	output, err := check.Output()
	if check.ProcessState.ExitCode() > 1 {
		h.Fatal(err)
	}
	byGit := strings.Split(string(output), "\x00")
	for _, path := range paths {
		if got, want := isIgnored[path], slices.Contains(byGit, path); got != want {
			rules, _ := os.ReadFile(filepath.Join(root, ".gitignore"))
			h.Fatalf("under %q, %q is ignored: got %v, want %v", rules, path, got, want)
		}
	}
}

func newHomeWithFiles(t *testing.T) home {
	h := newHome(t)
	names := []string{
		"a1", "A1", "ab", "b", "1", "é", "a b", "a ", "a\t", "#a", "!a", "[", "]", "-", "{a,b}", `a\`, "a.b",
	}
	for _, dir := range []string{"repo", "repo/a", "repo/a/a", "repo/c/a", "repo/c/c/c"} {
		for _, name := range names {
			h.write("", dir+"/"+name)
		}
	}
	return h
}

func TestPatternsMeanWhatTheyDoToGit(t *testing.T) {
	h := newHomeWithFiles(t)
	for _, rules := range []string{
		"a[[:digit:]]", "[[:upper:][:digit:]]*", "[![:alpha:]]", "[[:nothing:]]*", "[[:digit:]", "[]]", "[a-]", "[^a]",
		"[b-a]", `[\]]`, "[", "?", "??", "a ", `a\ `, "a\t", `\#a`, "#a", `\!a`, "{a,b}", `a\`, `a\\`, "a/", "/a",
		"a/a", "a/**", "**/a",
		"c/**/b", "c/***/b", "c/*/b", "**", "*\n!*/\n!b", "a/\n!a/b", "a/*\n!a/b", "\ufeffb\r\n1\r\n",
		"a[/]b", "/", "!", "a//", "./b", "a**b", "**/", "c/**/",
	} {
		h.write(rules, "repo/.gitignore")
		h.wantSameAsGit("repo", "repo")
	}
}

func TestRandomPatternsMeanWhatTheyDoToGit(t *testing.T) {
	h := newHomeWithFiles(t)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields(`a a b c 1 / / * *? ? /**/ [ ] [a-c] [!a] [[:alnum:]] - ! \ .`)
	for range 150 {
		var rules strings.Builder
		for range 6 {
			for range 1 + random.IntN(4) {
				rules.WriteString(pieces[random.IntN(len(pieces))])
			}
			rules.WriteString("\n")
		}
		// Versions of git disagree on two stars that follow plain text.
		h.write(strings.NewReplacer("/**/", "/**/", "**", "*?").Replace(rules.String()), "repo/.gitignore")
		h.wantSameAsGit("repo", "repo")
	}
}

func TestRulesComeFromWhereGitTakesThem(t *testing.T) {
	h := newHomeWithFiles(t)
	h.write("a1\nab\n", "dotfiles/ignore")
	h.write("", ".config/git/config")
	_ = os.Symlink(h.path+"/dotfiles/ignore", h.path+"/.config/git/ignore")
	h.write("!ab\n1\n", "repo/.git/info/exclude")
	h.write("!1\n/b\n", "repo/c/a/.gitignore")
	h.write("c/c/\n-\n", "repo/.gitignore")
	h.wantSameAsGit("repo", "repo")
	h.wantSameAsGit("repo/c", "repo/c")

	h.write("[include]\npath = more\n", ".gitconfig")
	h.write("[core]\nexcludesFile = ~/other\nignoreCase = true\n", "more")
	h.write("A.B\n", "other")
	h.wantSameAsGit("repo", "repo")

	h.git("repo", "add", "--force", "c/c/c/b", "a.b")
	h.wantSameAsGit("repo", "repo")

	h.git("repo", "-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit", "--message", "Start")
	h.git("repo", "worktree", "add", "../linked")
	h.write("", "linked/1", "linked/b")
	h.wantSameAsGit("linked", "linked")

	h.git("repo/a", "init")
	h.wantSameAsGit("repo", "repo/a")
}
