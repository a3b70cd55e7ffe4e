package memory

import (
	"context"

	"mimir/store"
)

// Archive is memory that was read from a file of any format, and is not yet in a store.
type Archive struct {
	Sessions []store.Session
	Records  []ArchivedRecord
	Links    []store.NamedLink
	// Source is the path of the file, if there is one.
	Source string
	// Relations counts the relations in the file, which Mimir does not keep.
	Relations int
	// SkippedFiles counts the Markdown files of a folder that are not notes.
	SkippedFiles int
}

// ArchivedRecord is a record with its earlier revisions, newest first. Its ID is the id that it had in the file.
type ArchivedRecord struct {
	store.Record
	Revisions []store.Revision
	// File is set for a note that has a file of its own, which people may edit.
	File *SourceFile

	// wasCleaned says that cleaning changed the title or the content.
	wasCleaned bool
	// hasAmbiguousUID says that an unrelated record of another file can have the same uid.
	hasAmbiguousUID bool
}

// SourceFile is the file of one note.
type SourceFile struct {
	// Path names the file in messages.
	Path string
	// Place tells this file from the note's other files, such as the one in another clone.
	Place  string
	Writer FileWriter
}

// FileWriter says who wrote a note's file.
type FileWriter int

// The writers of a file.
const (
	ByHand         FileWriter = iota // a person or another program wrote all of it
	ByExport                         // it is as an export wrote it
	ByExportEdited                   // an export wrote it, and it was edited since
)

// ForExport returns the project that a name stands for, and the view to read it from.
func (m *Memory) ForExport(ctx context.Context, name string) (project string, _ store.View, err error) {
	project, err = canonicalProject(ctx, m.store.View, name)
	return project, m.store.View, err
}
