package memory

import (
	"context"

	"mimir/store"
)

// Archive is memory outside a store, whatever file it came from.
type Archive struct {
	Sessions []store.Session
	Records  []Archived
	Links    []store.NamedLink
	// Source is the file, if there is one.
	Source string
	// Relations counts what the file has and Mimir does not keep.
	Relations int
}

// Archived is a record with what it said before, newest first. Its ID is the one that it had.
type Archived struct {
	store.Record
	Revisions []store.Revision

	cleaned bool
}

// ForExport returns the project that a name stands for, and the view to read it from.
func (m *Memory) ForExport(ctx context.Context, name string) (project string, _ store.View, err error) {
	project, err = canonical(ctx, m.store.View, name)
	return project, m.store.View, err
}
