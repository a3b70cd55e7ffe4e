package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/workspace"
	"mimir/store"
)

// permissionOnFiles allows a call if a rule covers each file that it reaches.
func (s Set) permissionOnFiles(c call) (verdict Verdict) {
	if len(c.Paths) == 0 {
		return asks("rules cannot tell which files this reaches")
	}
	allowing := s.with(api.EffectAllow, c.Action)
	for _, path := range c.Paths {
		isNamedBy := func(rule store.Rule) bool { return c.pathOf(rule.Pattern) == path }
		isUnder := func(rule store.Rule) bool { return c.isUnder(rule.Pattern, path) }
		i := slices.IndexFunc(allowing, isNamedBy)
		if why := s.whyProtected(c, path); i < 0 && why != "" {
			return asks("only a rule for that very file allows %s, which %s", path, why)
		}
		if i < 0 {
			i = slices.IndexFunc(allowing, isUnder)
		}
		if i < 0 {
			return asks("no rule allows %s %s", c.Action, path)
		}
		verdict.add(allowing[i], path)
	}
	return verdict
}

// whyProtected says why a rule for a folder leaves a file out. It is empty for most files.
func (s Set) whyProtected(c call, path string) string {
	if workspace.WithinAny(s.Access.Private, path) {
		return "is one of Mimir's own"
	}
	if why := s.Access.Secrets.ByPath(path, false); why != "" {
		return why
	}
	if c.ReadsSecrets {
		return "may hold secrets"
	}
	// Claude Code keeps its worktrees under .claude, so only the path inside the work tree counts.
	inside := strings.ToLower(strings.TrimPrefix(path, c.Root+"/"))
	isSettings := func(name string) bool { return name == ".git" || all.IsSettingsName(name) }
	if c.Action == api.ActionEdit && slices.ContainsFunc(strings.Split(inside, "/"), isSettings) {
		return "can make git or an agent run commands"
	}
	return ""
}

// pathOf returns the absolute path that a rule's pattern stands for. It is empty if the call has no work tree for it.
func (c call) pathOf(pattern string) string {
	if !filepath.IsAbs(pattern) && c.Root == "" {
		return ""
	}
	return filepath.Clean(absolute(c.Root, pattern))
}

func (c call) isUnder(pattern, path string) bool {
	folder := c.pathOf(pattern)
	return folder != "" && workspace.Within(folder, path)
}

// patternOf is the reverse of pathOf. A pattern inside the work tree is relative, so that it serves every worktree.
func patternOf(root, path string) string {
	if root == "" || !workspace.Within(root, path) {
		return path
	}
	relative, _ := filepath.Rel(root, path) // both are absolute
	return relative
}

// asFolder marks a pattern as a folder's, for those who read it.
func asFolder(pattern string) string {
	if pattern == "." || strings.HasSuffix(pattern, "/") {
		return pattern
	}
	return pattern + "/"
}

// namedPaths returns the call's files with no link followed.
func (c call) namedPaths() (paths []string) {
	for _, file := range c.input.Files() {
		paths = append(paths, filepath.Clean(absolute(followLinks(c.Folder), file)))
	}
	return paths
}
