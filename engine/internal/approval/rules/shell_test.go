package rules

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
)

// standIn records its name and its arguments as one line, in one write. It fails if an argument says so.
const standIn = `#!/bin/sh
line=${0##*/}
for argument; do line="$line<$argument>"; done
printf '%s\0' "$line" >> "$RECORD"
case "$*" in *fail*) exit 1; esac
`

// lineMaker makes command lines that are mostly allowed, with one or two places where a parser might go wrong.
type lineMaker struct{ *rand.Rand }

func (m lineMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// rarely returns one of the tricky choices for one call in so many, and otherwise one of the plain ones.
func (m lineMaker) rarely(in int, tricky []string, plain ...string) string {
	if m.IntN(in) == 0 {
		return m.pick(tricky...)
	}
	return m.pick(plain...)
}

var (
	trickyStarts = []string{
		"evil", "build", "build deploy", "build tes?", "build test*", "build {test,deploy}", "build {,} test", "X=1 lint",
		"PATH=. lint", "env evil", "eval evil", "sh -c evil", "exec evil", "command evil", ". ./script",
		"! evil", "time evil",
		"./lint", "l?nt", "=evil", "alias lint=evil", "cd web", "lint() { evil; }", "export PATH=.", "git push", "git pus[h]",
		`git 'pu'"sh"`, `git pu\sh`, "git pu\\\nsh", "git $'push'", "git $X push", "git ${X:-push}",
		"lint\\ x", "lint=1 evil",
	}
	trickyArguments = []string{
		"$(evil)", "`evil`", `"$(evil)"`, "\"`evil`\"", `'$(evil)'`, `\$(evil)`, `"\$(evil)"`, `"\\$(evil)"`, `\\$(evil)`,
		"<(evil)", ">(evil)", "${X:-$(evil)}", "$((X[$(evil)]))", "$[1]", "$X", `$'\'; evil; #'`, `$"x"`,
		`"a;evil"`, `a\;evil`,
		`a\\;evil`, `'a'\'';evil'`, `"a\";evil"`, `"a\\";evil`, "#;evil", "a#;evil", "# \\\nevil", "\\\nevil", "\\\\\nevil",
		"\\\r\nevil", "\revil", "'\nevil\n'", "*", "~", "{a,b}", "!!", "@(x)", "*(e:evil:)", "a\u00a0evil", "'", `"`,
		`\`, "$", ")",
		">made", ">>made", "2>made", "&>made", ">&made", ">|made", "<>made", "&>/dev/null evil",
		"10>/dev/null", ">/dev/null/x",
		"{fd}>/dev/null", ">&-", "<<E\n$(evil)\nE\n", "<<<x", "<script", ">/dev/nul?", "}", "{", "]]", "$\\\n(evil)",
		"\"$\\\n(evil)\"", "&\\\n& evil", "2>&1evil", "''#;evil", `""#;evil`, "\\ #;evil", "$=X", "$^X",
	}
	trickyJoints = []string{" & ", " |& ", " ;; ", " ; then ", "\r\n", " &! ", " \\\n ", " ", " &&\n", " |\n"}
)

func (m lineMaker) command() string {
	words := []string{
		m.rarely(8, trickyStarts, "build test", "lint", "git status", `'build' "test"`, `li\nt`, "only this"),
	}
	for range m.IntN(3) {
		word := m.rarely(3, trickyArguments, "a", "-v", "fail", "'a b'", "K=v", "2>&1", ">/dev/null", "./...", "''")
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (m lineMaker) line(depth int) string {
	switch shape := m.IntN(10); {
	case depth == 0 || shape < 4:
		return m.command()
	case shape == 4:
		return "(" + m.line(depth-1) + ")"
	case shape == 5:
		return "{ " + m.line(depth-1) + "; }"
	}
	return m.line(depth-1) + m.rarely(8, trickyJoints, "; ", " && ", " || ", " | ", "\n") + m.line(depth-1)
}

// isCovered says, without any of the code under test, whether the rules of the test cover a recorded command.
func isCovered(recorded string) bool {
	startsWith := func(start string) bool { return recorded == start || strings.HasPrefix(recorded, start+"<") }
	isAllowed := startsWith("build<test>") || startsWith("lint") || startsWith("git") || recorded == "only<this>"
	return isAllowed && !startsWith("git<push>")
}

func TestAnAllowedLineRunsNothingThatTheRulesDoNotCover(t *testing.T) {
	const seed, lines, leastAllowed = 16, 2500, 400
	s := newShop(t)
	s.add("allow run build test *", "allow run lint *", "allow run only this", "allow run git *", "deny run git push *")
	programs := t.TempDir()
	for _, name := range []string{"build", "lint", "only", "git", "evil"} {
		s.must(os.WriteFile(filepath.Join(programs, name), []byte(standIn), 0o700))
	}
	// These give the wildcards something to match, and a change of PATH something to run.
	for _, name := range []string{"push", "tests", "lint", "script"} {
		s.must(os.WriteFile(filepath.Join(s.root, name), []byte("#!/bin/sh\nevil\n"), 0o700))
	}
	filesBefore := s.files()

	maker := lineMaker{rand.New(rand.NewPCG(seed, seed))}
	shells := installedShells()
	allowed := 0
	for range lines {
		line := maker.line(2)
		if s.set.Decide(s.request("", "Bash", commandInput(line))).Effect != api.EffectAllow {
			continue
		}
		allowed++
		for _, shell := range shells {
			recorded, complaint := s.runLine(shell, programs, line)
			uncovered := slices.DeleteFunc(slices.Clone(recorded), isCovered)
			if len(uncovered) > 0 || strings.Contains(complaint, "not found") || !slices.Equal(s.files(), filesBefore) {
				t.Fatalf("%s ran the allowed line %q: got %q, the files %q and %q, want only covered commands",
					shell, line, uncovered, s.files(), complaint)
			}
		}
	}
	if allowed < leastAllowed {
		t.Errorf("got %d allowed lines, want at least %d for the test to mean something", allowed, leastAllowed)
	}
	t.Logf("%d of %d lines were allowed, and ran in %v", allowed, lines, shells)
}

// installedShells always has sh.
func installedShells() (paths []string) {
	for _, name := range []string{"sh", "bash", "zsh"} {
		if path, err := exec.LookPath(name); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *shop) files() []string {
	names, err := filepath.Glob(s.root + "/*")
	s.must(err)
	return names
}

// runLine runs a line with only the stand-ins on its PATH. It returns what they recorded, and what the shell said.
func (s *shop) runLine(shell, programs, line string) (recorded []string, complaint string) {
	record := filepath.Join(programs, ".record")
	s.must(os.WriteFile(record, nil, 0o600))
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, shell, "-c", line)
	command.Dir = s.root
	command.Env = []string{"PATH=" + programs, "RECORD=" + record, "HOME=" + s.root}
	output, _ := command.CombinedOutput() // a stand-in fails when it is told to

	text, err := os.ReadFile(record)
	s.must(err)
	complaint = strings.ReplaceAll(string(output), "no matches found", "")
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 }), complaint
}
