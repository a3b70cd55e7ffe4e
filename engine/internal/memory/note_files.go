package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/internal/memory/likeness"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// UIDOfPath returns the uid of the note in a file that names no uid. If the file was imported under an earlier name of
// its project, the note has the uid that it got then.
func (m *Memory) UIDOfPath(ctx context.Context, project, path string) (string, error) {
	project, err := canonicalProject(ctx, m.store.View, project)
	if err != nil {
		return "", err
	}
	aliases, err := m.store.ProjectKeys(ctx, project)
	if err != nil {
		return "", err
	}
	ownUID := DerivedUID(store.AsStored(nameKey(project)), path)
	uids := []string{ownUID}
	for _, alias := range aliases {
		uids = append(uids, DerivedUID(alias, path))
	}
	for _, candidate := range slices.Compact(uids) {
		if used, err := m.WasUIDUsed(ctx, candidate); used || err != nil {
			return candidate, err
		}
	}
	return ownUID, nil
}

// UIDOfFile returns the uid of the note in a file at a place, given the uid that its path gives it. That uid may be of
// a file with the same name in another folder. The file is then a note of its own, unless its text shows it to be that
// note, as in a clone.
func (m *Memory) UIDOfFile(ctx context.Context, file store.Record, place string) (string, error) {
	ownUID := DerivedUID(file.UID, place)
	if wasUsed, err := m.WasUIDUsed(ctx, ownUID); wasUsed || err != nil {
		return ownUID, err
	}
	known, exists, err := optional(m.store.RecordByUID(ctx, file.UID))
	if !exists {
		return file.UID, err
	}
	seen, err := m.store.NoteFiles(ctx, file.UID)
	isThisFile := func(other store.NoteFile) bool { return other.Place == placeDigest(place) }
	if err != nil || slices.ContainsFunc(seen, isThisFile) {
		return file.UID, err
	}

	revisions, err := m.store.Revisions(ctx, known.ID)
	// A title is most often the name that the two files share, so only the contents are compared.
	terms := search.TermsToCompare(store.Record{Content: file.Content})
	isLikeFile := func(version store.Revision) bool {
		return strings.TrimSpace(version.Content) == strings.TrimSpace(file.Content) ||
			likeness.Similarity(terms, search.TermsToCompare(store.Record{Content: version.Content})) > 0
	}
	if slices.ContainsFunc(append(revisions, versionOf(known)), isLikeFile) {
		return file.UID, err
	}
	return ownUID, err
}

// DerivedUID returns a note's uid that depends only on a name, such as a project's, and a path.
func DerivedUID(name, path string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", name, path))
	return uid(store.KindNote, sum[:8])
}

// WasUIDUsed reports whether a record has a uid, or had it and was purged.
func (m *Memory) WasUIDUsed(ctx context.Context, uid string) (bool, error) {
	if _, found, err := optional(m.store.RecordByUID(ctx, uid)); found || err != nil {
		return found, err
	}
	return m.store.WasPurged(ctx, uid)
}

// HasUnimportedEdit reports whether the import of a file would change its note, or add one of the file's links.
func (m *Memory) HasUnimportedEdit(
	ctx context.Context, local store.Record, file ArchivedRecord, links []store.NamedLink,
) (bool, error) {
	if err := cleanArchived(&file); err != nil {
		return false, err
	}
	if err := cleanLinks(links); err != nil {
		return false, err
	}
	change, err := m.compareFile(ctx, m.store.View, local, file)
	if err != nil {
		return false, err
	}
	if change.changes(local) {
		return true, nil
	}
	if !local.Live() { // an import adds no link to a deleted note
		return false, nil
	}
	return m.lacksAnyLink(ctx, local, links)
}

func (m *Memory) lacksAnyLink(ctx context.Context, source store.Record, links []store.NamedLink) (bool, error) {
	g := m.Graph(ctx)
	for _, archived := range links {
		target, found, err := g.Find(archived.To)
		if err != nil {
			return false, err
		}
		if !found {
			continue
		}
		link := linkBetween(source, target, archived.Link)
		link.Type = m.filter.WithoutRedacted(link.Type)
		twins, err := g.twinsOf(link)
		if err != nil {
			return false, err
		}
		if len(twins) == 0 {
			return true, nil
		}
	}
	return false, nil
}

// RememberExport stores what an export wrote into each note's file, so that an import can tell what changed there.
func (m *Memory) RememberExport(ctx context.Context, from op.Origin, notes []ArchivedRecord) error {
	return m.inBatches(ctx, from, len(notes), func(w writer, i int) error {
		note := notes[i]
		return w.PutNoteFile(note.UID, noteFile(note.File.Place, note.UpdatedAt, settingsOf(note.Record)))
	})
}
