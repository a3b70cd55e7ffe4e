// Package edit plans changes to configuration files that a person maintains, shows them as a diff, and applies them.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/textual"
)

// Plan collects changes without making them. After the first error it collects no more.
type Plan struct {
	changes Changes
	err     error
}

// FileError says why a file cannot be edited.
type FileError struct {
	Path string
	Err  error
}

func (e *FileError) Error() string {
	return fmt.Sprintf("nothing was changed, because of %s: %v. Fix that, and run this again", e.Path, e.Err)
}

func (e *FileError) Unwrap() error { return e.Err }

// Result returns the changes, and the first *FileError if there was any.
func (p *Plan) Result() (Changes, error) { return p.changes, p.err }

// Edit plans to replace a file's text with what rewrite returns. A missing file has an empty text, and an empty result
// removes the file. The text that rewrite sees has \n line ends, and the result gets the line ends that the file had.
func (p *Plan) Edit(path string, rewrite func(text string) (string, error)) {
	if p.err != nil {
		return
	}
	original, err := readIfExists(path)
	if err != nil {
		p.err = &FileError{Path: path, Err: err}
		return
	}

	before := strings.ReplaceAll(string(original), "\r\n", "\n")
	after, err := rewrite(before)
	if err != nil {
		p.err = &FileError{Path: path, Err: err}
		return
	}
	if after == before {
		return
	}

	if bytes.Contains(original, []byte("\r\n")) {
		after = strings.ReplaceAll(after, "\n", "\r\n")
	}
	p.changes = append(p.changes, Change{Path: path, Before: string(original), After: after})
}

// Replace plans the whole text of a file that only Mimir writes. An empty text removes the file.
func (p *Plan) Replace(path, text string) {
	p.Edit(path, func(string) (string, error) { return text, nil })
}

// Bundle plans the texts of files that Mimir ships, by their paths inside a folder.
// A diff shows one line for the folder, in place of the texts.
func (p *Plan) Bundle(folder string, texts map[string]string) {
	first := len(p.changes)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		p.Replace(filepath.Join(folder, name), texts[name])
	}
	for i := first; i < len(p.changes); i++ {
		p.changes[i].bundleFolder = folder
	}
}

func readIfExists(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return textual.Decode(content)
}

// ReadText returns a file's text, which is empty if the file cannot be read.
func ReadText(path string) string {
	text, _ := readIfExists(path)
	return string(text)
}
