package confine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Guard remembers the files of some repositories from which git takes commands to run. It serves where there are no
// namespaces, since Landlock cannot close one part of a folder that is open.
type Guard struct {
	repositories []string
	before       map[string]guardedFile
}

// guardedFile is a file's content, or a link's target.
type guardedFile struct {
	mode    fs.FileMode
	content string
}

var (
	// commandFiles are those in which a repository names commands, or names another place for such files.
	commandFiles = []string{"config", "config.worktree", "commondir"}
	// dataFolders have only a repository's history, and may be large.
	dataFolders = []string{"objects", "refs", "logs", "lfs"}
)

// NewGuard reads the .git files and folders as they are now.
func NewGuard(repositories []string) Guard {
	return Guard{repositories: repositories, before: readGuarded(repositories)}
}

func readGuarded(repositories []string) map[string]guardedFile {
	files := map[string]guardedFile{}
	for _, top := range repositories {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && filepath.Dir(path) == top && slices.Contains(dataFolders, entry.Name()):
				return fs.SkipDir
			case !entry.IsDir() && (path == top || filepath.Base(top) != ".git" || isGuarded(path, entry)):
				files[path] = readGuardedFile(path)
			}
			return nil //nolint:nilerr // a folder that the walk cannot read, git cannot read either
		})
	}
	return files
}

func isGuarded(path string, entry fs.DirEntry) bool {
	isHook := filepath.Base(filepath.Dir(path)) == "hooks"
	return isHook || entry.Type() == fs.ModeSymlink || slices.Contains(commandFiles, entry.Name())
}

func readGuardedFile(path string) (file guardedFile) {
	const maxBytes = 32 << 20
	info, err := os.Lstat(path)
	if err != nil {
		return file
	}
	file.mode = info.Mode()
	if file.mode.IsRegular() && info.Size() <= maxBytes {
		content, _ := os.ReadFile(path) // one that cannot be read is compared by its mode
		file.content = string(content)
	} else {
		file.content, _ = os.Readlink(path) // what is no link has no target
	}
	return file
}

// Restore puts back the files that have changed, and returns their paths. The user may have made such a change
// meanwhile, so what it takes away is kept beside them, under a name that git does not read.
func (g Guard) Restore() (changed []string, err error) {
	after := readGuarded(g.repositories)
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if after[path] != g.before[path] {
			changed = append(changed, path)
			err = errors.Join(err, setAside(path))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(g.before)) {
		_, isThere := after[path]
		if !isThere {
			changed = append(changed, path)
		}
		if after[path] != g.before[path] {
			err = errors.Join(err, g.before[path].writeTo(path))
		}
	}
	return changed, err
}

func setAside(path string) error { return os.Rename(path, path+".undone-"+rand.Text()[:6]) }

func (f guardedFile) writeTo(path string) error {
	if _, err := os.Lstat(path); err == nil { // a folder has taken its place
		if err := setAside(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if f.mode.Type() == fs.ModeSymlink {
		return os.Symlink(f.content, path)
	}
	return os.WriteFile(path, []byte(f.content), f.mode.Perm())
}
