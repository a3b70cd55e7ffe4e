package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// InRoot goes through the root, so that a link which was swapped in just now cannot lead out.
func (l Location) InRoot(use func(*os.Root) error) error {
	root, err := os.OpenRoot(l.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

// RequireRegular refuses a folder, and a pipe, which would never be read to its end.
func (l Location) RequireRegular() error {
	info, err := os.Lstat(l.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return MissingFileError{Path: l.Path()}
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", l.Path())
	}
	return err
}

// MissingFileError says that there is no file at a path.
type MissingFileError struct{ Path string }

func (m MissingFileError) Error() string { return "there is no file " + m.Path }
func (MissingFileError) Unwrap() error   { return fs.ErrNotExist }

// RequireRegularOrAbsent is RequireRegular for a file that need not exist yet.
func (l Location) RequireRegularOrAbsent() error {
	if err := l.RequireRegular(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Open opens a regular file for reading. It follows no link out of the root.
func (l Location) Open() (*os.File, error) {
	if err := l.RequireRegular(); err != nil {
		return nil, err
	}
	return os.OpenInRoot(l.Root, l.Inside)
}

// Contents returns the bytes of a file. Of a file over the limit, it returns one byte more than the limit.
func (l Location) Contents() ([]byte, error) {
	file, err := l.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, jsonval.MaxBytes+1))
}

// ErrTooLarge refuses to write a file that could not be read again.
var ErrTooLarge = errors.New("the file would pass the limit of 4 MiB")

// Replace replaces the file whole, so that a crash leaves no half and a hard link leads nowhere else.
// Its draft lies beside it, where renameio would make one in the root, which may be another mount.
// The check comes after the slow work of writing the draft, just before the rename.
func (l Location) Replace(text string, check func() error) error {
	if len(text) > jsonval.MaxBytes {
		return ErrTooLarge
	}
	return l.InRoot(func(root *os.Root) error {
		draft := filepath.Join(filepath.Dir(l.Inside), ".mimir-"+rand.Text())
		if err := root.MkdirAll(filepath.Dir(l.Inside), 0o777); err != nil {
			return err
		}
		file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if old, statErr := root.Stat(l.Inside); statErr == nil {
			err = file.Chmod(old.Mode().Perm())
		}
		_, writeErr := file.WriteString(text)
		err = errors.Join(err, writeErr, file.Sync(), file.Close())
		if err == nil {
			err = check()
		}
		if err == nil {
			err = root.Rename(draft, l.Inside)
		}
		if err != nil {
			return errors.Join(err, root.Remove(draft))
		}
		return nil
	})
}

// IsLink reports whether the path itself is a symbolic link.
func (l Location) IsLink() bool {
	info, err := os.Lstat(l.Path())
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// PublicText returns the text of a file, unless the file may hold secrets.
func (l Location) PublicText(secrets Secrets) (string, error) {
	contents, err := l.Contents()
	if why := secrets.Reason(l.Path(), contents); why != "" {
		return "", fmt.Errorf("%.200s is kept from models: it %s", l.Inside, why)
	}
	if err != nil {
		return "", err
	}
	return api.ReadText(l.Inside, bytes.NewReader(contents))
}
