package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mimir/engine/graph"
)

// Roots is where files may be read and written. Its paths hold no links.
type Roots struct {
	// Open is the folders, of which the first is where a relative path starts.
	Open []string
	// Private is those that are out of bounds even within one.
	Private []string
}

// Place is a path within a root.
type Place struct{ Root, Inside string }

// Path returns it whole.
func (p Place) Path() string { return filepath.Join(p.Root, p.Inside) }

// Locate follows the links in a path, which need not exist. What lies outside gets one answer, whether or not it does.
func (r Roots) Locate(name string) (Place, error) {
	if len(r.Open) == 0 {
		return Place{}, fmt.Errorf("no folder is open to agents, so %.200s is out of reach; start from a project's folder, or restart Mimir with one in --roots", name)
	}
	path := filepath.Clean(name)
	if !filepath.IsAbs(name) {
		path = filepath.Join(r.Open[0], name)
	}
	path, followed := Resolve(path)
	i := slices.IndexFunc(r.Open, func(root string) bool { return Within(root, path) })
	if i < 0 || !followed || r.isPrivate(path) {
		return Place{}, fmt.Errorf("%.200s is outside the folders that are open to agents; give a path within the working folder, or have Mimir restarted with that folder in --roots", name)
	}
	inside, err := filepath.Rel(r.Open[i], path)
	return Place{r.Open[i], inside}, err
}

// isPrivate also compares the folders themselves, since a disk may take a name in any case.
func (r Roots) isPrivate(path string) bool {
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

// in goes through the root, so that a link which was swapped in just now cannot lead out.
func (p Place) in(use func(*os.Root) error) error {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

// regular refuses a folder, and a pipe, which would never be read to its end.
func (p Place) regular() error {
	info, err := os.Lstat(p.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return missing{p.Path()}
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", p.Path())
	}
	return err
}

type missing struct{ path string }

func (m missing) Error() string { return "there is no file " + m.path }
func (missing) Unwrap() error   { return fs.ErrNotExist }

func (p Place) regularOrAbsent() error {
	if err := p.regular(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p Place) open() (*os.File, error) {
	if err := p.regular(); err != nil {
		return nil, err
	}
	return os.OpenInRoot(p.Root, p.Inside)
}

// contents returns the bytes of a file. Of a file over the limit, it returns one byte more than the limit.
func (p Place) contents() ([]byte, error) {
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, graph.MaxBytes+1))
}
