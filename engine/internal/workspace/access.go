package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/internal/workspace/repository"
	"mimir/engine/textual"
)

// Access is the operator's settings on which files agents may reach.
type Access struct {
	// Configured is the folders that are open to every caller.
	Configured []string
	// Private is Mimir's own folders, which are never read for anybody. Their paths hold no links.
	Private []string
	Secrets Secrets
}

// NewAccess takes the configured roots, Mimir's own folders, and the operator's patterns of sensitive files.
func NewAccess(roots, private, sensitive []string) Access {
	access := Access{Configured: roots, Secrets: NewSecrets(sensitive)}
	for _, folder := range private {
		access.Private = append(access.Private, FollowLinks(folder))
	}
	return access
}

// RootsFor returns the roots of a caller who works in a folder: that folder, unless it is too wide, and then the
// configured ones.
func (a Access) RootsFor(folder string) Roots {
	roots := Roots{Private: a.Private}
	if repository.IsWorkFolder(folder) {
		roots.Open = append(roots.Open, FollowLinks(folder))
	}
	for _, root := range a.Configured {
		roots.Open = append(roots.Open, FollowLinks(root))
	}
	return roots
}

// ReadFile returns the text of a file for a node of a run that was started in a folder. It refuses a file that may
// hold secrets, since a node cannot ask the operator as an agent can.
func (a Access) ReadFile(folder, name string) (string, error) {
	location, err := a.RootsFor(folder).Locate(name)
	if err != nil {
		return "", err
	}
	return location.PublicText(a.Secrets)
}

// Absolute reads a path as a caller in a folder would: from the home folder after a ~, and otherwise from their own
// folder, or else from the first root.
func (a Access) Absolute(folder, path string) string {
	path = textual.Path(path)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	for _, base := range append([]string{folder}, a.Configured...) {
		if filepath.IsAbs(base) {
			return filepath.Join(base, path)
		}
	}
	return filepath.Join("/", path)
}

// FollowLinks follows the links in as much of an absolute path as exists. It leaves any other path as it is.
func FollowLinks(path string) string {
	if filepath.IsAbs(path) {
		path, _ = Resolve(path)
	}
	return path
}

// WithinAny reports whether a path is one of some folders, or lies under one.
func WithinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Within(folder, path) })
}

// AsOnDisk gives a path one spelling, on a disk that takes a name in any case.
func AsOnDisk(path string) string {
	parent := filepath.Dir(path)
	if _, err := os.Lstat(path); err != nil || parent == path {
		return path
	}
	typed := filepath.Base(path)
	entries, _ := os.ReadDir(parent) // a folder that cannot be listed leaves the name as typed
	at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == typed })
	if at < 0 {
		at = slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), typed) })
	}
	if at < 0 {
		return filepath.Join(AsOnDisk(parent), typed)
	}
	return filepath.Join(AsOnDisk(parent), entries[at].Name())
}
