package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/textual"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"
)

// Change gives one file another text. With none, the file is removed.
type Change struct {
	Path          string
	before, after string
	// shipped is the folder of Mimir's own files that it is in, whose text is not shown.
	shipped string
}

// Changes is what one set-up does.
type Changes []Change

// plan gathers changes, and keeps the first fault.
type plan struct {
	changes Changes
	fault   error
}

// edit hands over a file's text with plain line ends, and gives the result the ends that the file had.
func (p *plan) edit(path string, edit func(text string) (string, error)) {
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	decoded, undecodable := textual.Decode(file)
	if undecodable != nil {
		err = undecodable
	}
	before, after := strings.ReplaceAll(string(decoded), "\r\n", "\n"), ""
	if err == nil {
		after, err = edit(before)
	}
	switch {
	case p.fault != nil:
	case err != nil:
		p.fault = fmt.Errorf("nothing was changed, because of %s: %w. Mend that, and run this again", path, err)
	case after != before:
		if bytes.Contains(decoded, []byte("\r\n")) {
			after = strings.ReplaceAll(after, "\n", "\r\n")
		}
		p.changes = append(p.changes, Change{Path: path, before: string(decoded), after: after})
	}
}

// own sets the text of a file that is wholly Mimir's.
func (p *plan) own(path, text string, remove bool) {
	p.edit(path, func(string) (string, error) {
		if remove {
			return "", nil
		}
		return text, nil
	})
}

// Diff shows the changes.
func (c Changes) Diff() string {
	var shown, shipped strings.Builder
	for _, change := range c {
		if change.shipped == "" {
			edits := udiff.Lines(change.before, change.after)
			diff, _ := udiff.ToUnified(change.Path, change.Path, change.before, edits, 2) // the edits are of this very text
			shown.WriteString(diff)
			continue
		}
		line := "Mimir's own files in " + change.shipped + "\n"
		if !strings.Contains(shipped.String(), line) {
			sign := "+ "
			if change.after == "" {
				sign = "- "
			}
			shipped.WriteString(sign + line)
		}
	}
	return strings.ReplaceAll(shipped.String()+shown.String(), "\r\n", "\n")
}

// Apply writes each file whole, and keeps its mode and any link that leads to it.
func (c Changes) Apply() error {
	for _, change := range c {
		path, err := filepath.EvalSymlinks(change.Path)
		if err != nil {
			path = destination(change.Path)
		}
		if info, _ := os.Lstat(change.Path); change.after == "" && info != nil && info.Mode().IsRegular() {
			err = os.Remove(path)
			for dir := filepath.Dir(path); change.shipped != "" && strings.HasPrefix(dir, change.shipped); dir = filepath.Dir(dir) {
				_ = os.Remove(dir) // only one that is empty goes
			}
		} else if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = renameio.WriteFile(path, []byte(change.after), 0o600, renameio.WithTempDir(filepath.Dir(path)))
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", change.Path, err)
		}
	}
	return nil
}

// destination returns where a file is to be made, which a link may already lead to.
func destination(path string) string {
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return path
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(filepath.Dir(path), target)
}

// readText gives nothing for a file that cannot be read.
func readText(path string) []byte {
	file, _ := os.ReadFile(path)
	text, _ := textual.Decode(file)
	return text
}
