package markdown

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/internal/memory"
)

// folder is an open folder of notes.
type folder struct {
	root   *os.Root
	memory *memory.Memory
	// location is the folder's absolute path, with no symbolic link in it.
	location string
}

func openFolder(m *memory.Memory, location string) (folder, error) {
	location, err := filepath.EvalSymlinks(location)
	if err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(location)
	return folder{root: root, memory: m, location: location}, err
}

// Read reads a folder of Markdown files, or one file. The project is that of the notes that name none.
func Read(ctx context.Context, m *memory.Memory, source, project string) (archive memory.Archive, _ error) {
	f, files, err := openSource(ctx, m, source)
	if err != nil {
		return archive, err
	}
	defer f.root.Close()

	notes, err := f.readNotes(ctx, files.paths)
	if err != nil {
		return archive, err
	}
	archive.SkippedFiles = files.irregular + len(files.paths) - len(notes)
	if err := f.separateCopies(ctx, notes); err != nil {
		return archive, err
	}
	for _, n := range notes {
		n.Project = cmp.Or(strings.TrimSpace(n.Project), project)
		if n.UID == "" {
			n.hasDerivedUID = true
			if n.UID, err = m.UIDOfPath(ctx, n.Project, norm.NFC.String(n.path)); err != nil {
				return archive, err
			}
			if n.UID, err = m.UIDOfFile(ctx, n.Record, filepath.Join(f.location, n.path)); err != nil {
				return archive, err
			}
		}
		archive.Records = append(archive.Records, f.archived(n))
		for _, link := range n.links {
			link.From = n.UID
			archive.Links = append(archive.Links, link)
		}
	}
	return archive, nil
}

// openSource opens a folder and lists its files, or opens the folder of one file and lists only that file.
func openSource(ctx context.Context, m *memory.Memory, source string) (f folder, files listing, _ error) {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return f, files, err
	}
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return f, files, err
	case info.Mode().IsRegular():
		f, err = openFolder(m, filepath.Dir(source))
		return f, listing{paths: []string{filepath.Base(source)}}, err
	case !info.IsDir():
		return f, files, errors.New("it is not a plain file; save it as one")
	}

	if f, err = openFolder(m, source); err != nil {
		return f, files, err
	}
	files, err = list(ctx, f.root)
	if err == nil && len(files.paths) == 0 {
		err = errors.New("it is a folder with no Markdown files and no engram.db; name another folder, or a file")
	}
	if err != nil {
		_ = f.root.Close()
	}
	return f, files, err
}

// readNotes parses files, and leaves out those that are not notes.
func (f folder) readNotes(ctx context.Context, paths []string) ([]note, error) {
	var notes []note
	var faults fileFaults
	totalBytes := 0
	for _, filePath := range paths {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		n, err := f.readNote(filePath)
		if err != nil {
			faults.add(filePath, err)
			continue
		}
		totalBytes += len(n.text)
		if totalBytes > maxFolderBytes {
			return nil, errors.New("its notes are over the limit of 512 MiB; import one folder in it at a time")
		}
		if n.isNote() {
			notes = append(notes, n)
		}
	}
	return notes, faults.err()
}

func (f folder) readNote(filePath string) (note, error) {
	text, err := readText(f.root, filePath)
	if err != nil {
		return note{}, err
	}
	n, err := parseNote(filePath, text)
	if err != nil || !n.CreatedAt.IsZero() || !n.UpdatedAt.IsZero() {
		return n, err
	}
	info, err := f.root.Stat(filePath)
	if err != nil {
		return n, err
	}
	n.CreatedAt = inStoreForm(info.ModTime())
	return n, nil
}

func (f folder) archived(n note) memory.ArchivedRecord {
	// A file that names its uid is still the same file when it is renamed.
	place := filepath.Join(f.location, n.path)
	if !n.hasDerivedUID {
		place = filepath.Dir(place)
	}
	return memory.ArchivedRecord{Record: n.Record, File: &memory.SourceFile{Path: n.path, Place: place, Writer: n.writer}}
}

// separateCopies leaves each uid with one file. Any other file that names it is a copy, and becomes a note of its own.
func (f folder) separateCopies(ctx context.Context, notes []note) error {
	byUID := map[string][]*note{}
	for i := range notes {
		n := &notes[i]
		if n.UID == "" {
			continue
		}
		isCopy, err := f.isKnownCopy(ctx, *n)
		if err != nil {
			return err
		}
		if isCopy {
			n.becomeCopy()
		} else {
			byUID[n.UID] = append(byUID[n.UID], n)
		}
	}
	for _, sharing := range byUID {
		slices.SortStableFunc(sharing, f.originalFirst)
		for _, n := range sharing[1:] {
			n.becomeCopy()
		}
	}
	return nil
}

// isKnownCopy reports whether a file was imported as a copy before, or lies beside the file that it was copied from.
// Such a file is a copy even if the original is not among the files that are read.
func (f folder) isKnownCopy(ctx context.Context, n note) (bool, error) {
	if n.path == n.exportedAs {
		return false, nil
	}
	if original := path.Join(path.Dir(n.path), path.Base(n.exportedAs)); !strings.EqualFold(original, n.path) {
		if beside, err := f.readNote(original); err == nil && beside.UID == n.UID {
			return true, nil
		}
	}
	return f.memory.WasUIDUsed(ctx, n.uidAsCopy())
}

func (n note) uidAsCopy() string { return memory.DerivedUID(n.UID, norm.NFC.String(n.path)) }

// becomeCopy gives a note a uid of its own, and leaves the keys that must be unique to the original.
func (n *note) becomeCopy() {
	n.UID = n.uidAsCopy()
	n.hasDerivedUID = true
	n.Topic = ""
	n.Name = ""
}

// originalFirst orders the files that name one uid by how likely each is to be the original.
func (f folder) originalFirst(a, b *note) int {
	return cmp.Or(
		cmp.Compare(f.distanceFromExport(*a), f.distanceFromExport(*b)),
		b.UpdatedAt.Compare(a.UpdatedAt),
		cmp.Compare(len(a.path), len(b.path)), // "note copy.md" is longer than "note.md"
	)
}

// distanceFromExport is 0 for a file that is where an export wrote it, and grows with the difference.
func (f folder) distanceFromExport(n note) int {
	switch {
	case n.path == n.exportedAs:
		return 0
	case strings.HasSuffix(path.Join(f.location, n.path), "/"+n.exportedAs): // the export's folder is another
		return 1
	case path.Base(n.path) == path.Base(n.exportedAs):
		return 2
	}
	return 3
}
