// Package hostfile finds a text in the files that coding agents keep, and overwrites it there.
//
// A text is overwritten by as many bytes as it had, since Codex stores the offsets of its transcripts' lines. Files of
// any size are read in bounded memory.
package hostfile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"mimir/engine/internal/redact/secret"
)

// ErrBusy says that a file was being changed by its agent, so that it has to be rewritten later.
var ErrBusy = errors.New("its agent is writing to it")

// Target is what to overwrite.
type Target struct {
	Find func(text string) []secret.Span
	// Longest is the length of the longest text that Find looks for.
	Longest int
}

// Finding is what a file holds of a target.
type Finding struct {
	// CanBeErased says that it holds a copy that Rewrite would overwrite.
	CanBeErased bool
	// IsInStructure says that it holds a copy that the agent needs, as in the name of a session's folder.
	IsInStructure bool
}

// Search looks for a target in a file, and changes nothing.
func Search(ctx context.Context, path string, target Target) (Finding, error) {
	if IsDatabase(path) {
		return searchDatabase(ctx, path, target)
	}
	file, err := os.Open(path)
	if err != nil {
		return Finding{}, err
	}
	defer file.Close()
	planned, err := planFile(ctx, file, target)
	return planned.finding(), err
}

// Rewrite overwrites a target in a file, all at once or not at all.
func Rewrite(ctx context.Context, path string, target Target) error {
	if IsDatabase(path) {
		return rewriteDatabase(ctx, path, target)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	planned, err := planFile(ctx, file, target)
	if err != nil || len(planned.edits) == 0 {
		return err
	}
	return replace(file, before, planned.edits)
}

// replace puts an edited copy in the place of a file, unless the file has changed meanwhile. The copy keeps the file's
// time, by which agents sort their sessions.
func replace(file *os.File, before os.FileInfo, edits []edit) error {
	path := file.Name()
	edited, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(before.Mode().Perm()))
	if err != nil {
		return err
	}
	defer edited.Cleanup() //nolint:errcheck // it only removes a copy that was not used
	if err := copyEdited(edited, file, edits); err != nil {
		return err
	}
	if err := os.Chtimes(edited.Name(), before.ModTime(), before.ModTime()); err != nil {
		return err
	}
	if err := edited.Sync(); err != nil { // now, so that little time passes between the check and the rename
		return err
	}

	now, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !os.SameFile(now, before) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
		return ErrBusy
	}
	return edited.CloseAtomicallyReplace()
}

func planFile(ctx context.Context, file *os.File, target Target) (plan, error) {
	if order := utf16OrderOf(file); order != nil {
		// If that finds nothing, the file may only begin as UTF-16 does.
		if planned, err := planUTF16(ctx, file, order, target); err != nil || len(planned.edits) > 0 {
			return planned, err
		}
	}
	spans, err := spansIn(ctx, file, target)
	if err != nil || len(spans) == 0 {
		return plan{}, err
	}
	if slices.Contains([]string{".jsonl", ".json", ".record"}, filepath.Ext(file.Name())) {
		return planJSON(from(file, 0), spans)
	}
	return planPlain(spans), nil
}

// from reads a file from an offset on, whatever else reads it.
func from(source io.ReaderAt, offset int64) io.Reader {
	const farthest = 1 << 62
	return io.NewSectionReader(source, offset, farthest)
}

// Texts calls visit with all that a file holds, in pieces that overlap by a few KiB.
func Texts(ctx context.Context, path string, visit func(text string)) error {
	if IsDatabase(path) {
		return visitDatabase(ctx, path, visit)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	order := utf16OrderOf(file)
	return visitWindows(ctx, file, leastOverlap, func(w window) {
		visit(w.wholeWords())
		if order != nil {
			decoded, _ := w.decodeUTF16(order)
			w.text = decoded.text
			visit(w.wholeWords())
		}
	})
}

// IsDatabase reports whether a file is one of SQLite, by its name.
func IsDatabase(path string) bool {
	return strings.HasSuffix(path, ".db") || strings.HasSuffix(path, ".sqlite")
}
