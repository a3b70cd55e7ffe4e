// Package markdown reads notes from a folder of Markdown files, and writes them to one. A file's front matter is YAML,
// as Claude Code, Obsidian or an export wrote it.
package markdown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/textual"
)

const (
	// maxExportedBytes bounds a file that an export wrote. It has room for a title, a content and properties that are
	// each at their limit, and for YAML's escapes.
	maxExportedBytes = 16 << 20
	// maxFolderBytes bounds the files of one import, which are all read before any is stored.
	maxFolderBytes = 512 << 20
)

// IsFileName reports whether a file is named as Markdown.
func IsFileName(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".md" || extension == ".markdown"
}

// listing is the Markdown files of a folder.
type listing struct {
	paths []string
	// irregular counts the symbolic links and the like, which are never opened.
	irregular int
}

// list finds the Markdown files under a root, in order, except in hidden folders and node_modules.
func list(ctx context.Context, root *os.Root) (found listing, _ error) {
	err := fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s cannot be read (%w); make it readable, or move it away", path, causeOf(err))
		}
		isSkipped := path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		switch {
		case isSkipped && entry.IsDir():
			return fs.SkipDir
		case isSkipped || entry.IsDir() || !IsFileName(path):
		case entry.Type().IsRegular():
			found.paths = append(found.paths, path)
		default:
			found.irregular++
		}
		return context.Cause(ctx)
	})
	return found, err
}

// causeOf leaves the system call and the path out of an error.
func causeOf(err error) error {
	if pathError, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		return pathError.Err
	}
	return err
}

// readText returns the text of a file, with its lines ending in line feeds.
func readText(root *os.Root, path string) (string, error) {
	unreadable := func(err error) error {
		return fmt.Errorf("it cannot be read (%w); make it readable, or move it away", causeOf(err))
	}
	file, err := root.Open(path)
	if err != nil {
		return "", unreadable(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", unreadable(err)
	}
	if info.Size() > api.MaxNoteBytes && (info.Size() > maxExportedBytes || !startsLikeExport(file)) {
		return "", fmt.Errorf("it has %d bytes, and the limit is 1 MiB; split it into several notes", info.Size())
	}

	raw, err := io.ReadAll(io.LimitReader(file, maxExportedBytes))
	if err != nil {
		return "", unreadable(err)
	}
	decoded, err := textual.Decode(raw)
	if err != nil {
		return "", err
	}
	text := textual.PlainLines(string(decoded))
	if before, _, hasZero := strings.Cut(text, "\x00"); hasZero && !anyChecksumLine.MatchString(text) {
		return "", faultAt(1+strings.Count(before, "\n"), "this is not text; save the file as UTF-8")
	}
	return text, nil
}

func startsLikeExport(file *os.File) bool {
	start := make([]byte, 32)
	length, _ := file.ReadAt(start, 0) // what cannot be read is not an export
	return strings.Contains(string(start[:length]), "\n"+keyUID+": obs-")
}

// fileFaults is the errors of several files, so that all can be fixed at once.
type fileFaults []error

func (f *fileFaults) add(path string, err error) { *f = append(*f, fmt.Errorf("%s: %w", path, err)) }

// err returns the first few faults as one error, or nil.
func (f fileFaults) err() error {
	const mostShown = 10
	if len(f) <= mostShown {
		return errors.Join(f...)
	}
	return fmt.Errorf("%w\nand %d more", errors.Join(f[:mostShown]...), len(f)-mostShown)
}
