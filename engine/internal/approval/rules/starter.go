package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
	"mimir/store"
)

// StarterPatterns are the commands of the starter set. Its rules are guarded.
var StarterPatterns = []string{
	"pwd", "cd *", "ls *", "cat *", "head *", "tail *", "wc *", "grep *", "rg *", "find *",
	"git status *", "git diff *", "git log *", "git show *", "git blame *", "git branch", "git branch --show-current",
}

func isStarterProgram(program string) bool { return slices.Contains(StarterPatterns, program+" *") }

// maxGlobMatches is how many files of one wildcard the guard looks at.
const maxGlobMatches = 1000

// objectionOfGuard says why a command may do more than read the work tree's ordinary files. It takes every argument
// for a path, which is harmless for one that is not.
func (s Set) objectionOfGuard(c call, simple command, folders []string) string {
	if !repository.IsWorkFolder(c.Root) {
		return "the agent is not in a project"
	}
	literals := slices.DeleteFunc(slices.Clone(simple[1:]), func(w word) bool { return w.expands })
	if option, found := findOption(literals, unguardedOptions[simple.baseName()]); found {
		return "with " + option + " it may write, or read hidden files"
	}
	for _, argument := range simple[1:] {
		for _, folder := range folders {
			paths, areKnown := pathsIn(argument, folder)
			if !areKnown {
				return "what " + argument.text + " stands for cannot be told"
			}
			if simple.baseName() == "grep" || simple.baseName() == "rg" { // their patterns often look like paths
				paths = slices.DeleteFunc(paths, isAbsent)
			}
			if objection := s.objectionToReading(c, paths); objection != "" {
				return argument.text + " " + objection
			}
		}
	}
	return ""
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (s Set) objectionToReading(c call, paths []string) string {
	for _, path := range paths {
		target := followLinks(path)
		switch {
		case !workspace.Within(c.Root, target) || workspace.WithinAny(s.Access.Private, target):
			return "is outside the project"
		case s.isSensitive(path) || s.isSensitive(target):
			return "may hold secrets"
		}
	}
	return ""
}

func (s Set) isSensitive(path string) bool {
	return s.Access.Secrets.ByPath(path, false) != "" || s.Access.Secrets.ByName(path, true) != ""
}

// pathsIn returns the absolute paths that an argument may name: itself or the files that it matches, the value of an
// option, and what follows a revision's colon.
func pathsIn(argument word, folder string) (paths []string, areKnown bool) {
	if argument.expands {
		return matchesOf(argument.text, folder)
	}
	texts := []string{argument.text}
	for _, separator := range []string{"=", ":"} {
		if _, rest, found := strings.Cut(argument.text, separator); found {
			texts = append(texts, rest)
		}
	}
	const longestBundle = 32
	if isShortOption := strings.HasPrefix(argument.text, "-") && !strings.HasPrefix(argument.text, "--"); isShortOption {
		for start := len("-f"); start < min(len(argument.text), longestBundle); start++ {
			texts = append(texts, argument.text[start:])
		}
	}
	for _, text := range texts {
		paths = append(paths, absolute(folder, text))
	}
	return paths, true
}

// matchesOf expands the simple wildcards, on which all shells agree.
func matchesOf(pattern, folder string) (paths []string, areKnown bool) {
	mayReachParent := strings.Contains(pattern, "..") || strings.Contains("/"+pattern, "/.")
	if !isSimpleWildcard(pattern) || mayReachParent || filepath.IsAbs(pattern) || strings.ContainsAny(folder, `*?[\`) {
		return nil, false
	}
	matches, err := filepath.Glob(absolute(folder, pattern))
	isHidden := func(path string) bool { return strings.Contains(strings.TrimPrefix(path, folder), "/.") }
	paths = slices.DeleteFunc(matches, isHidden)     // a shell's wildcard skips them
	paths = append(paths, absolute(folder, pattern)) // a shell passes on a pattern that matches nothing
	looksLikeOption := func(path string) bool { return strings.HasPrefix(path, folder+"/-") }
	return paths, err == nil && len(paths) <= maxGlobMatches && !slices.ContainsFunc(paths, looksLikeOption)
}

// IsOfStarterSet tells a rule of the starter set from a guarded prefix that an approval offered. It looks for one
// pattern that is never offered.
func IsOfStarterSet(rule store.Rule) bool { return rule.Guarded && rule.Pattern == "pwd" }
