// Package workspace says where agents may work: the roots, and which files may hold secrets.
package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Roots is where files may be read and written. Its paths hold no links.
type Roots struct {
	// Open is the folders, of which the first is where a relative path starts.
	Open []string
	// Private is those that are out of bounds even within one.
	Private []string
}

// Location is a path within a root.
type Location struct{ Root, Inside string }

// Path returns it whole.
func (l Location) Path() string { return filepath.Join(l.Root, l.Inside) }

// Locate follows the links in a path, which need not exist. What lies outside gets one answer, whether or not it does.
func (r Roots) Locate(name string) (Location, error) {
	if len(r.Open) == 0 {
		return Location{}, fmt.Errorf("no folder is open to agents, so %.200s is out of reach; "+
			"start from a project's folder, or restart Mimir with one in --roots", name)
	}
	path := filepath.Clean(name)
	if !filepath.IsAbs(name) {
		path = filepath.Join(r.Open[0], name)
	}
	path, followed := Resolve(path)
	i := slices.IndexFunc(r.Open, func(root string) bool { return Within(root, path) })
	if i < 0 || !followed || r.IsPrivate(path) {
		return Location{}, fmt.Errorf("%.200s is outside the folders that are open to agents; "+
			"give a path within the working folder, or have Mimir restarted with that folder in --roots", name)
	}
	inside, err := filepath.Rel(r.Open[i], path)
	return Location{r.Open[i], inside}, err
}

// IsPrivate also compares the folders themselves, since a disk may take a name in any case.
func (r Roots) IsPrivate(path string) bool {
	return slices.ContainsFunc(r.Private, func(folder string) bool {
		private, err := os.Stat(folder)
		for above := path; err == nil && above != filepath.Dir(above); above = filepath.Dir(above) {
			if info, err := os.Stat(above); err == nil && os.SameFile(info, private) {
				return true
			}
		}
		return Within(folder, path)
	})
}

// Resolve follows the links in as much of an absolute path as exists. It reports false for a link that leads nowhere.
func Resolve(path string) (_ string, followed bool) {
	if target, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return target, err == nil
	}
	above, followed := Resolve(filepath.Dir(path))
	_, err := os.Lstat(path)
	return filepath.Join(above, filepath.Base(path)), followed && err != nil
}

// Within reports whether path is folder or lies under it.
func Within(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}
