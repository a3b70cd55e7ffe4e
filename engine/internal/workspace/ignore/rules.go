// Package ignore decides which files are ignored, as `git check-ignore` does,
// with Mimir's own ignore files and patterns on top.
package ignore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/textual"
)

// maxFileBytes is the largest ignore file that is read.
const maxFileBytes = 16 << 20

// rule is one pattern in git's syntax.
type rule struct {
	// base is the folder, with a final slash, from which the glob starts. If it is empty, the glob matches a name
	// in any folder.
	base string
	glob *regexp.Regexp
	// literalSuffix is the plain text at the end of the glob. Comparing it first rejects most paths cheaply.
	literalSuffix string
	negated       bool
	dirsOnly      bool
	// fromGit says that the rule is git's, and so does not apply to tracked files.
	fromGit bool
	reason  string
}

// Rules is a list of patterns, in which the last that matches a path decides.
type Rules []rule

func parseRule(pattern, dir string, options globOptions) rule {
	var r rule
	pattern, r.negated = strings.CutPrefix(pattern, "!")
	pattern, r.dirsOnly = strings.CutSuffix(pattern, "/")
	if strings.Contains(pattern, "/") {
		r.base = withSlash(dir)
	}
	pattern = strings.TrimPrefix(pattern, "/")
	r.glob = compileGlob(pattern, options)
	if !options.ignoreCase {
		r.literalSuffix = pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
	}
	return r
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

func (r rule) matches(path string, isDir bool) bool {
	if r.dirsOnly && !isDir {
		return false
	}
	if r.glob == nil || !strings.HasSuffix(path, r.literalSuffix) {
		return false
	}
	if r.base == "" {
		return r.glob.MatchString(asRunes(filepath.Base(path)))
	}
	within, isWithin := strings.CutPrefix(path, r.base)
	return isWithin && r.glob.MatchString(asRunes(within))
}

// Patterns reads patterns that apply under dir. They may have choices in braces.
// Each rule's reason is the given reason, followed by its pattern.
func Patterns(patterns []string, dir, reason string) Rules {
	rules := make(Rules, len(patterns))
	for i, pattern := range patterns {
		rules[i] = parseRule(pattern, dir, globOptions{braces: true})
		rules[i].reason = reason + " " + pattern
	}
	return rules
}

// Match returns the reason of the last rule that matches an absolute path. A negated rule gives no reason.
func (rules Rules) Match(path string, isDir bool) (reason string, matched bool) {
	return rules.match(path, isDir, true)
}

func (rules Rules) match(path string, isDir, withGit bool) (reason string, matched bool) {
	for i := range slices.Backward(rules) {
		r := &rules[i]
		applies := withGit || !r.fromGit
		if !applies || !r.matches(path, isDir) {
			continue
		}
		if r.negated {
			return "", true
		}
		return r.reason, true
	}
	return "", false
}

// Expand gives a pattern for each choice in braces, so that a reason can name just the one that matched.
// The patterns are separated by white space, and their braces are not nested.
func Expand(patterns string) (all []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		before, rest, hasChoices := strings.Cut(pattern, "{")
		if !hasChoices {
			all = append(all, pattern)
			continue
		}
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			all = append(all, Expand(before+choice+after)...)
		}
	}
	return all
}

// ignoreFile is a file of rules that apply under dir.
type ignoreFile struct {
	path, dir string
	// shownAs is its name in a reason.
	shownAs    string
	ignoreCase bool
}

// rules parses the file. A file that cannot be read has no rules.
func (f ignoreFile) rules() (rules Rules) {
	info, err := os.Stat(f.path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil
	}
	contents, _ := os.ReadFile(f.path) // git too goes on without a file that it cannot read
	if text, err := textual.Decode(contents); err == nil {
		contents = text
	}
	for i, line := range strings.Split(string(contents), "\n") {
		pattern := trimSpaces(strings.TrimSuffix(line, "\r"))
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		r := parseRule(pattern, f.dir, globOptions{ignoreCase: f.ignoreCase})
		r.fromGit = filepath.Base(f.path) != ownFile
		r.reason = fmt.Sprintf("ignored by line %d of %s", i+1, f.shownAs)
		rules = append(rules, r)
	}
	return rules
}

// trimSpaces drops the spaces at the end of a line, except one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}
