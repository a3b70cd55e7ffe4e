package table

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// CheckOutput refuses a path to which the rows could not be written, before any of them is paid for.
func CheckOutput(path string) error {
	if _, err := FormatOf(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return invalid("the output %s is not a plain file", path)
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".mimir-")
	if err != nil {
		return invalid("the output cannot be written in %s: %v", filepath.Dir(path), errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// Save replaces the file at a path with the rows, all at once, and returns where they are. If there is a file that
// mayReplace refuses, it stays, and the rows go beside it under a name that has the tag.
func (t Table) Save(
	path string, outcomes Outcomes, mayReplace func(modified time.Time) bool, tag string,
) (savedAt string, _ error) {
	format, err := FormatOf(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !mayReplace(info.ModTime()) {
		if t.IsSavedAt(path, outcomes) { // an earlier try got this far
			return path, nil
		}
		extension := filepath.Ext(path)
		path = strings.TrimSuffix(path, extension) + "." + tag + extension
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}

	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return "", err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing once the file is in place
	if err := t.Write(file, format, outcomes); err != nil {
		return "", err
	}
	return path, file.CloseAtomicallyReplace()
}

// IsSavedAt reports whether a file has just what Save would write.
func (t Table) IsSavedAt(path string, outcomes Outcomes) bool {
	format, err := FormatOf(path)
	if err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	has := sha256.New()
	wanted := sha256.New()
	_, err = io.Copy(has, file)
	return err == nil && t.Write(wanted, format, outcomes) == nil && slices.Equal(has.Sum(nil), wanted.Sum(nil))
}
