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
}

// ArchivedRecord is a record with its earlier revisions, newest first. Its ID is the id that it had in the file.
type ArchivedRecord struct {
	store.Record
	Revisions []store.Revision

	// wasCleaned says that cleaning changed the title or the content.
	wasCleaned bool
}

// ForExport returns the project that a name stands for, and the view to read it from.
func (m *Memory) ForExport(ctx context.Context, name string) (project string, _ store.View, err error) {
	project, err = canonicalProject(ctx, m.store.View, name)
	return project, m.store.View, err
}
