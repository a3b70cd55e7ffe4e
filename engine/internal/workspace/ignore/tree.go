package ignore

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// The ignore files of each folder. Mimir's own comes later, so it wins.
const (
	gitFile = ".gitignore"
	ownFile = ".mimirignore"
)

// AffectsRules reports whether a file of this name changes what is ignored in its folder.
func AffectsRules(name string) bool { return name == gitFile || name == ownFile || name == ".git" }

// Tree has the rules for everything under one folder. It is not safe for concurrent use.
// The folder itself was asked for, so it is never ignored.
type Tree struct {
	root string
	// Defaults come before every ignore file, and Overrides after.
	Defaults, Overrides Rules

	repositories map[string]*repository
	// outsideRules tracks the ignore files that are not in the root's folders.
	outsideRules stamps
	// gitFiles tracks git's settings and index files.
	gitFiles stamps
}

// NewTree returns the rules under an absolute path.
func NewTree(root string) *Tree {
	tree := &Tree{root: root}
	tree.Forget()
	return tree
}

// Forget makes the tree ask git again.
func (t *Tree) Forget() {
	t.repositories = map[string]*repository{}
	t.outsideRules = stamps{}
	t.gitFiles = stamps{}
}

// Changed reports whether the rules have changed in a way that watching the root's folders does not reveal.
func (t *Tree) Changed(ctx context.Context) bool {
	if t.outsideRules.refresh() {
		return true
	}
	if !t.gitFiles.refresh() {
		return false
	}
	for top, known := range t.repositories {
		if !known.equal(loadRepository(ctx, top)) {
			return true
		}
	}
	return false
}

// Scope has the rules for the entries of one folder.
type Scope struct {
	tree       *Tree
	repository *repository
	rules      Rules
	// folderReason is why the folder is ignored, if it was entered only for the tracked files in it.
	folderReason string
}

// Root returns the rules for the entries of the tree's root.
func (t *Tree) Root(ctx context.Context) Scope {
	top, above := findTop(t.root)
	scope := Scope{tree: t, rules: t.Defaults}.inRepository(ctx, top)
	for _, dir := range slices.Backward(above) {
		t.outsideRules.add(filepath.Join(dir, gitFile), filepath.Join(dir, ownFile))
		scope = scope.withFilesOf(dir)
	}
	return scope.withFilesOf(t.root)
}

// findTop returns the top of the repository that holds root, and the folders from root's parent up to that top.
// Outside any repository, root is its own top.
func findTop(root string) (top string, above []string) {
	top = root
	for !isRepository(top) {
		parent := filepath.Dir(top)
		if parent == top {
			return root, nil
		}
		top = parent
		above = append(above, parent)
	}
	return top, above
}

// Enter returns the rules for the entries of dir, which is one of the scope's own entries.
func (s Scope) Enter(ctx context.Context, dir string) Scope {
	if isRepository(dir) {
		return s.inRepository(ctx, dir).withFilesOf(dir)
	}
	s.folderReason = s.reason(dir, true, false)
	return s.withFilesOf(dir)
}

// inRepository replaces the git rules of the repository around top with those of top itself.
func (s Scope) inRepository(ctx context.Context, top string) Scope {
	tree := s.tree
	if tree.repositories[top] == nil {
		loaded := loadRepository(ctx, top)
		tree.repositories[top] = loaded
		tree.outsideRules.add(loaded.excludeFiles...)
		tree.gitFiles.add(loaded.sources...)
	}
	inner := Scope{tree: tree, repository: tree.repositories[top]}
	inner.rules = slices.DeleteFunc(slices.Clone(s.rules), func(r rule) bool { return r.fromGit })
	for _, path := range inner.repository.excludeFiles {
		inner = inner.withFile(path, top)
	}
	return inner
}

func (s Scope) withFilesOf(dir string) Scope {
	for _, name := range []string{gitFile, ownFile} {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() { // git follows no link here
			s = s.withFile(path, dir)
		}
	}
	return s
}

func (s Scope) withFile(path, dir string) Scope {
	file := ignoreFile{path: path, dir: dir, shownAs: path, ignoreCase: s.repository.ignoreCase}
	if relative, err := filepath.Rel(s.repository.top, path); err == nil && filepath.IsLocal(relative) {
		file.shownAs, _ = filepath.Rel(s.tree.root, path) // both are absolute
	}
	s.rules = slices.Concat(s.rules, file.rules())
	return s
}

// Reason returns why one of the scope's entries is ignored, or nothing. The path is absolute.
func (s Scope) Reason(path string, isDir bool) string {
	return s.reason(path, isDir, s.repository.tracks(path))
}

func (s Scope) reason(path string, isDir, tracked bool) string {
	if s.folderReason != "" && !tracked {
		return s.folderReason
	}
	if reason, matched := s.tree.Overrides.Match(path, isDir); matched {
		return reason
	}
	reason, _ := s.rules.match(path, isDir, !tracked)
	return reason
}

// stamps holds the last known state of some files, by path. A file that was missing has nil.
type stamps map[string]fs.FileInfo

func (s stamps) add(paths ...string) {
	for _, path := range paths {
		if _, known := s[path]; !known {
			s[path], _ = os.Stat(path) // it need not exist
		}
	}
}

// refresh looks at the files again, and reports whether any has changed.
func (s stamps) refresh() (changed bool) {
	for path, before := range s {
		now, _ := os.Stat(path) // it need not exist
		s[path] = now
		changed = changed || !sameStamp(before, now)
	}
	return changed
}

func sameStamp(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
