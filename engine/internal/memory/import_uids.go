package memory

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"mimir/store"
)

// giveUIDByPosition derives a record's uid from its id, its session and its time, and never from its text, which could
// then be guessed after a redaction. seen counts the file's earlier records at each position.
func giveUIDByPosition(r *ArchivedRecord, seen map[string]int) {
	position := fmt.Sprintf("%s %d %q %d", r.Kind, r.ID, r.Session, r.CreatedAt.Unix())
	sum := sha256.Sum256(fmt.Append(nil, position, seen[position]))
	r.UID = uid(r.Kind, sum[:8])
	seen[position]++

	// Engram gives every note and prompt an id and a time, and a summary is known by its session. A file that a person
	// or a script made may have neither, and its first note then has the position of every such file's first note.
	r.hasAmbiguousUID = r.Kind != store.KindSummary && (r.ID == 0 || r.CreatedAt.IsZero())
}

// resolveUID returns the uid under which a record is imported. An ambiguous uid starts a fixed series of uids, and the
// record takes the first that is free or that belongs to a record with one of its versions. So a second import finds
// the record again, and no record replaces an unrelated one.
func (im *importer) resolveUID(r ArchivedRecord) (string, error) {
	if !r.hasAmbiguousUID {
		return r.UID, nil
	}
	for candidate := r.UID; ; candidate = nextUID(r.Kind, candidate) {
		holder, taken, err := optional(im.RecordByUID(im.ctx, candidate))
		if !taken || err != nil {
			return candidate, err
		}
		if isSame, err := im.sharesVersion(holder, r); isSame || err != nil {
			return candidate, err
		}
	}
}

func nextUID(kind store.RecordKind, previous string) string {
	sum := sha256.Sum256([]byte(previous))
	return uid(kind, sum[:8])
}

// sharesVersion reports whether a stored record has, or once had, any version of a file's record.
func (im *importer) sharesVersion(local store.Record, file ArchivedRecord) (bool, error) {
	localVersions, err := im.versionsOf(local)
	if err != nil {
		return false, err
	}
	isLocal := func(version store.Revision) bool { return indexOfVersion(localVersions, version) >= 0 }
	return isLocal(versionOf(file.Record)) || slices.ContainsFunc(file.Revisions, isLocal), nil
}
