package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace"
)

// includeFile names, in the form of .gitignore, the files that each worktree needs and git does not have, such as .env.
const includeFile = ".worktreeinclude"

func (w Worktree) copyIncluded(ctx context.Context) (copied []string, _ error) {
	r := w.repository
	patterns, err := api.ReadFile(filepath.Join(r.Root, includeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	arguments := []string{"ls-files", "-z", "--others", "--ignored", "--exclude="}
	for line := range strings.Lines(patterns) {
		if pattern := strings.TrimSpace(line); pattern != "" && !strings.HasPrefix(pattern, "#") {
			arguments = append(arguments, "--exclude="+pattern)
		}
	}
	names, err := r.git().list(ctx, arguments...)
	for _, name := range names {
		source := filepath.Join(r.Root, name)
		target := filepath.Join(w.Path, name)
		if isFileIn(r.Root, name) && !exists(target) && !workspace.WithinAny(r.Access.Private, source) {
			err = errors.Join(err, copyFile(source, target))
			copied = append(copied, name)
		}
	}
	return copied, err
}

// copyFile copies a link as a link, and a file with its mode and its time.
func copyFile(source, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
		return err
	}
	if link, err := os.Readlink(source); err == nil {
		return os.Symlink(link, target)
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
