// Package scratch makes temporary folders for copies of the user's data, and removes those that a killed process left.
// A folder is locked while it is in use, and the system releases the lock when its process ends.
package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// Folder is a temporary folder that this process holds.
type Folder struct {
	Path string
	lock *flock.Flock
}

// New sweeps parent, and then makes a folder in it whose name starts with prefix.
func New(parent, prefix string) (*Folder, error) {
	_ = Sweep(parent, prefix) // a folder that cannot be removed, such as another user's, is no reason to stop
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		folder := &Folder{Path: path, lock: lockOf(path)}
		_ = folder.lock.Lock() // on a file system without locks, the folder is used unlocked
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return folder, nil
		}
		_ = folder.lock.Close() // another process swept the folder before it was locked, so make another
	}
}

// Close removes the folder, unless it has been renamed.
func (f *Folder) Close() error { return errors.Join(os.RemoveAll(f.Path), f.lock.Close()) }

// ErrInUse says that a sweep left a folder that a live process holds.
var ErrInUse = errors.New("a temporary folder is in use")

// Sweep removes each folder in parent that New made with this prefix and that no process holds.
func Sweep(parent, prefix string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && isMadeWith(prefix, entry.Name()) {
			err = errors.Join(err, removeUnlessHeld(filepath.Join(parent, entry.Name())))
		}
	}
	return err
}

// isMadeWith reports whether a name is the prefix and the random number that os.MkdirTemp adds.
func isMadeWith(prefix, name string) bool {
	number, hasPrefix := strings.CutPrefix(name, prefix)
	if !hasPrefix {
		return false
	}
	_, err := strconv.ParseUint(number, 10, 64)
	return err == nil
}

func removeUnlessHeld(path string) error {
	lock := lockOf(path)
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		return ErrInUse
	}
	return os.RemoveAll(path)
}

func lockOf(folder string) *flock.Flock { return flock.New(folder, flock.SetFlag(os.O_RDONLY)) }
