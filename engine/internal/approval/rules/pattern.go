package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// commandPattern is the pattern of a rule for commands.
type commandPattern struct {
	words command
	// isPrefix says that any further words may follow, or none.
	isPrefix bool
}

func (p commandPattern) String() string {
	if p.isPrefix {
		return strings.TrimSpace(p.words.String() + " *")
	}
	return p.words.String()
}

// parsePattern reads one simple command, which may end in a * of its own.
func parsePattern(text string) (commandPattern, error) {
	if strings.TrimSpace(text) == "*" {
		return commandPattern{isPrefix: true}, nil
	}
	line := parseLine(text)
	if line.obstacle != "" {
		return commandPattern{}, fmt.Errorf("it has %s; a pattern is a program with plain words, such as 'go test *'",
			line.obstacle)
	}
	if len(line.commands) > 1 {
		return commandPattern{}, errors.New("it has several commands; add a rule for each, and they work together")
	}

	words := line.commands[0]
	pattern := commandPattern{words: words}
	if last := words[len(words)-1]; last.expands && last.text == "*" {
		pattern = commandPattern{words: words[:len(words)-1], isPrefix: true}
	}
	if i := slices.IndexFunc(pattern.words, func(w word) bool { return w.expands }); i >= 0 {
		return commandPattern{}, fmt.Errorf("the shell would expand %s; only the last word can be a wildcard, "+
			"and only as a * after a space", pattern.words[i].text)
	}
	return pattern, nil
}

// matches reports whether a command has the pattern's words, and no others unless the pattern is a prefix.
func (p commandPattern) matches(c command) bool {
	if len(c) < len(p.words) || len(c) > len(p.words) && !p.isPrefix {
		return false
	}
	return slices.Equal(c[:len(p.words)], p.words)
}

// matchesAnyPath is matches for the rules that deny or ask, which take /bin/rm for rm.
func (p commandPattern) matchesAnyPath(c command) bool {
	return p.matches(c) || p.matches(slices.Concat(command{{text: c.baseName()}}, c[1:]))
}

// mayMatch reports whether a command could be one that the pattern means: it has the pattern's program, and among its
// arguments are the pattern's words, or words that may expand to them. So `git -C . push` may match `git push *`.
func (p commandPattern) mayMatch(c command) bool {
	if len(p.words) == 0 || p.words.baseName() != c.baseName() {
		return false
	}
	if !p.isPrefix && len(p.words) == 1 {
		return false // a rule for a bare `make` is not meant for `make test`
	}
	isMissing := func(w word) bool { return !c.hasArgument(w) }
	return !slices.ContainsFunc(p.words[1:], isMissing)
}

var shortOptions = regexp.MustCompile(`^-[a-zA-Z]+$`)

// hasArgument reports whether a command has an argument. Short options count in any order and grouping, so `rm -f -r`
// has -rf.
func (c command) hasArgument(wanted word) bool {
	if !shortOptions.MatchString(wanted.text) {
		return slices.ContainsFunc(c[1:], func(w word) bool { return w.mayBe(wanted.text) })
	}
	for _, letter := range wanted.text[1:] {
		if _, isGiven := findOption(c[1:], []string{"-" + string(letter)}); !isGiven {
			return false
		}
	}
	return true
}

// mayBe reports whether a word is a text, or may expand to it. Shells agree only on the simple wildcards.
func (w word) mayBe(text string) bool {
	if !w.expands {
		return w.text == text
	}
	matches, _ := filepath.Match(w.text, text) // a simple wildcard cannot be malformed
	return matches || !isSimpleWildcard(w.text)
}

func isSimpleWildcard(pattern string) bool {
	return !strings.ContainsAny(pattern, `~=[\`) && !strings.Contains(pattern, "**")
}

var subcommand = regexp.MustCompile(`^[a-z][a-z0-9:_-]*$`)

var (
	// dispatchers do anything at all, so a prefix has to reach the subcommand, the script or the module.
	dispatchers = strings.Fields(`git gh go cargo npm npx pnpm yarn bun bunx deno node python python3 ruby perl php java
		uv uvx pip pipx poetry bundle docker podman kubectl aws gcloud az terraform make just mvn gradle dotnet`)
	// groups are the subcommands that have subcommands or scripts of their own.
	groups = strings.Fields(`run exec x dlx tool mod compose pr issue repo release stash worktree remote`)
	// withoutSubcommands take the names of files, or other plain words, as the starter set's programs do.
	withoutSubcommands = strings.Fields(`touch mkdir echo sort uniq cut diff stat file du tree which pytest jest tsc`)
	// neverWidened destroy or send away whatever their arguments name, so no prefix of theirs is offered.
	neverWidened = strings.Fields(`rm rmdir mv cp dd ln tee chmod chown kill pkill killall shred truncate
		curl wget ssh scp rsync sed awk`)
)

// prefixOf returns the prefix to offer for a command: its program, and its subcommands if it has any.
func prefixOf(c command) (_ commandPattern, isOffered bool) {
	length := 1
	mayHaveSubcommand := !isStarterProgram(c.program()) && !slices.Contains(withoutSubcommands, c.baseName())
	if slices.Contains(dispatchers, c.baseName()) {
		length = lengthOfDispatch(c)
	} else if len(c) > 1 && subcommand.MatchString(c[1].text) && mayHaveSubcommand {
		length = 2
	}

	words := c[:length]
	expands := slices.ContainsFunc(words, func(w word) bool { return w.expands })
	if length == 0 || expands || slices.Contains(neverWidened, c.baseName()) {
		return commandPattern{}, false
	}
	return commandPattern{words: words, isPrefix: true}, true
}

// lengthOfDispatch counts the words up to the one that says what a dispatcher does. It is zero if no word does.
func lengthOfDispatch(c command) int {
	for i := 1; i < len(c); i++ {
		text := c[i].text
		switch {
		case text == "-m" || slices.Contains(groups, text):
		case strings.HasPrefix(text, "-"):
			return 0 // the next word may be this option's value
		default:
			return i + 1
		}
	}
	return 0
}
