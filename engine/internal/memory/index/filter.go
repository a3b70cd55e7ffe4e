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

// defaultIgnores lists what is never indexed, unless a pattern that starts with ! brings it back.
var defaultIgnores = ignore.Expand(`.git .hg/ .svn/ node_modules/ __pycache__/ .venv/ /build/ /dist/ .DS_Store
	package-lock.json pnpm-lock.yaml *.{lock,log,svg,pdf,map,min.js,min.css}`)

// filter decides from its path whether a file is indexed.
type filter struct {
	store.Folder
	secrets workspace.Secrets
	ignored *ignore.Tree
	// excludedDirs maps each directory that is left out whole to the reason.
	excludedDirs map[string]string
}

func newFilter(folder store.Folder, secrets workspace.Secrets, excludedDirs map[string]string) filter {
	ignored := ignore.NewTree(folder.Path)
	ignored.Defaults = ignore.Patterns(defaultIgnores, folder.Path, "ignored by default, as")
	ignored.Overrides = ignore.Patterns(folder.Ignore, folder.Path, "ignored by the pattern")
	return filter{Folder: folder, secrets: secrets, ignored: ignored, excludedDirs: excludedDirs}
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// skipReason returns why an entry is not indexed, or "" if it is indexed.
func (f filter) skipReason(scope ignore.Scope, name string, kind fs.FileMode) string {
	file := filepath.Join(f.Path, name)
	isDir := kind.IsDir()
	if reason := f.secrets.ByName(file, isDir); reason != "" {
		return reason
	}
	if reason := scope.Reason(file, isDir); reason != "" {
		return reason
	}
	isIncluded := func(pattern string) bool { return includes(pattern, name) }
	switch {
	case kind&fs.ModeSymlink != 0:
		return "a link, which is not followed"
	case isDir && f.Shallow:
		return "a subfolder, and subfolders are not indexed"
	case isDir:
		return f.excludedDirs[file]
	case !kind.IsRegular():
		return "not a regular file"
	case len(f.Include) > 0 && !slices.ContainsFunc(f.Include, isIncluded):
		return "matches none of the file patterns"
	}
	return ""
}

// includes reports whether an include pattern matches a path. A pattern with no wildcard matches any part of the
// file's name.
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

// CheckPatterns returns an error if a pattern is not a valid glob, or if there are too many patterns.
func CheckPatterns(patterns []string) error {
	const (
		maxPatterns     = 200
		maxPatternBytes = 500
		maxBraces       = 4
	)
	if len(patterns) > maxPatterns {
		return op.Errorf(op.CodeTooLarge, "there are over %d patterns; put them in a file named .mimirignore", maxPatterns)
	}
	for _, pattern := range patterns {
		tooComplex := len(pattern) > maxPatternBytes || strings.Count(pattern, "{") > maxBraces
		if strings.TrimSpace(pattern) == "" || tooComplex || !doublestar.ValidatePattern(pattern) {
			return op.Errorf(op.CodeInvalidParams, "%.60q is not a pattern such as *.go, docs/** or *.{ts,tsx}", pattern)
		}
	}
	return nil
}
