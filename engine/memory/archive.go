package memory

import (
	"cmp"
	"context"
	"slices"

	"mimir/store"
)

// Archive is memory outside a store, whatever file it came from.
type Archive struct {
	Sessions []store.Session
	Records  []Archived
	Links    []ArchivedLink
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

// Export returns the live records of a project, or with none named of all.
func (m *Memory) Export(ctx context.Context, name string) (archive Archive, err error) {
	project, err := canonical(ctx, m.store.View, name)
	if err != nil {
		return archive, err
	}
	left := func(of string) bool { return project != "" && of != store.AsStored(project) }
	used, ends := map[string]bool{}, map[int64]string{}
	for r, err := range m.store.EveryRecord(ctx) {
		if err != nil {
			return archive, err
		}
		if r.Live() && r.Kind == store.KindFile {
			ends[r.ID] = r.Name
		}
		if !r.Live() || r.Kind == store.KindFile || left(r.Project) {
			continue
		}
		ends[r.ID] = r.UID
		archived := Archived{Record: r}
		if r.Revision > 1 {
			if archived.Revisions, err = m.store.Revisions(ctx, r.ID); err != nil {
				return archive, err
			}
		}
		archive.Records, used[r.Session] = append(archive.Records, archived), true
	}
	if archive.Links, err = m.exportLinks(ctx, ends); err != nil {
		return archive, err
	}
	sessions, err := m.store.Sessions(ctx, "", -1)
	archive.Sessions = slices.DeleteFunc(sessions, func(s store.Session) bool { return left(s.Project) && !used[s.ID] })
	slices.SortFunc(archive.Sessions, func(a, b store.Session) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID)) })
	return archive, err
}
