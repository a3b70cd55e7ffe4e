package index

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/ignore"
	"mimir/engine/op"
	"mimir/store"
)

// usuallyIgnored can be lifted by a pattern that starts with !.
var usuallyIgnored = ignore.Expand(`.git .hg/ .svn/ node_modules/ __pycache__/ .venv/ /build/ /dist/ .DS_Store
	package-lock.json pnpm-lock.yaml *.{lock,log,svg,pdf,map,min.js,min.css}`)

// filter decides from its path whether a file is indexed.
type filter struct {
	store.Folder
	secrets workspace.Secrets
	ignored *ignore.Tree
	// elsewhere has why each of some directories is left out whole.
	elsewhere map[string]string
}

func newFilter(folder store.Folder, secrets workspace.Secrets, elsewhere map[string]string) filter {
	ignored := ignore.NewTree(folder.Path)
	ignored.Defaults = ignore.Patterns(usuallyIgnored, folder.Path, "ignored by default, as")
	ignored.Overrides = ignore.Patterns(folder.Ignore, folder.Path, "ignored by the pattern")
	return filter{folder, secrets, ignored, elsewhere}
}

func asBase(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// reason returns why an entry is not indexed, or nothing.
func (f filter) reason(scope ignore.Scope, name string, kind fs.FileMode) string {
	file, isDir := filepath.Join(f.Path, name), kind.IsDir()
	if why := f.secrets.ByName(file, isDir); why != "" {
		return why
	}
	isIncluded := func(pattern string) bool { return includes(pattern, name) }
	switch why := scope.Reason(file, isDir); {
	case why != "":
		return why
	case kind&fs.ModeSymlink != 0:
		return "a link, which is not followed"
	case isDir && f.Shallow:
		return "a subfolder, and those are left out"
	case isDir:
		return f.elsewhere[file]
	case !kind.IsRegular():
		return "not a regular file"
	case len(f.Include) > 0 && !slices.ContainsFunc(f.Include, isIncluded):
		return "matches none of the file patterns"
	}
	return ""
}

// includes takes a pattern with no wildcard for a part of a name.
func includes(pattern, name string) bool {
	switch {
	case strings.Contains(pattern, "/"):
		pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	case strings.ContainsAny(pattern, "*?[{"):
		return doublestar.MatchUnvalidated(pattern, path.Base(name))
	}
	return strings.Contains(path.Base(name), pattern)
}

// CheckPatterns refuses what is no glob, or too many.
func CheckPatterns(patterns []string) error {
	const mostPatterns, longest = 200, 500
	if len(patterns) > mostPatterns {
		return op.Errorf(op.CodeTooLarge, "there are over %d patterns; put them in a file named .mimirignore", mostPatterns)
	}
	for _, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" || len(pattern) > longest || strings.Count(pattern, "{") > 4 || !doublestar.ValidatePattern(pattern) {
			return op.Errorf(op.CodeInvalidParams, "%.60q is not a pattern such as *.go, docs/** or *.{ts,tsx}", pattern)
		}
	}
	return nil
}
