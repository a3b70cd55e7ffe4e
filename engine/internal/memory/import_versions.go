package memory

import (
	"cmp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/store"
)

// mergeVersions imports a record that the store has already. Each store numbers revisions on its own, so versions are
// compared by their text. Every version that the store lacks is kept, and the later edit becomes the current one.
func (im *importer) mergeVersions(local store.Record, file ArchivedRecord) error {
	localVersions, err := im.versionsOf(local)
	if err != nil {
		return err
	}
	current := localVersions[0]
	added, replaces := versionsToAdd(localVersions, file)
	if len(added) == 0 || file.Kind != local.Kind {
		im.report.Known++
		return nil
	}
	im.report.Updated++
	if im.report.DryRun {
		return nil
	}

	// The versions are oldest first, and the last becomes the current one.
	versions := append(slices.Clone(added), current)
	if replaces {
		versions = slices.Insert(added, 0, current)
	}
	number := local.Revision - 1
	for i := range versions {
		number = max(number+1, versions[i].Number)
		versions[i].Number = number
		versions[i].Record = local.ID
		versions[i].Author = cmp.Or(versions[i].Author, importAuthor)
		versions[i].WrittenAt = im.clampFuture(cmp.Or(versions[i].WrittenAt, local.CreatedAt))
	}
	for _, version := range versions[:len(versions)-1] {
		if err := im.PutRevision(version); err != nil {
			return err
		}
	}
	return im.replace(withVersion(local, versions[len(versions)-1]))
}

// versionsOf returns a stored record's versions, newest first.
func (im *importer) versionsOf(local store.Record) ([]store.Revision, error) {
	history, err := im.Revisions(im.ctx, local.ID)
	return slices.Insert(history, 0, versionOf(local)), err
}

// versionsToAdd takes the local versions, newest first. It returns the file's versions that they lack, oldest
// first, and whether the last of those replaces the current text.
func versionsToAdd(local []store.Revision, file ArchivedRecord) (added []store.Revision, replaces bool) {
	current := local[0]
	indexOf := func(theirs store.Revision) int { return indexOfVersion(local, theirs) }

	continuesCurrent := false
	for _, version := range slices.Backward(file.Revisions) {
		switch indexOf(version) {
		case -1:
			added = append(added, version)
		case 0:
			continuesCurrent = file.Revision > current.Number
		}
	}

	newest := versionOf(file.Record)
	// A file has its times in whole seconds.
	order := cmp.Or(cmp.Compare(newest.WrittenAt.Unix(), current.WrittenAt.Unix()), newest.Number-current.Number)
	i := indexOf(newest)
	switch {
	case i < 0:
		return append(added, newest), continuesCurrent || order >= 0
	case i > 0 && order > 0 && newest.Number > local[i].Number: // the file went back to an earlier text
		return append(added, newest), true
	}
	return added, false
}

// indexOfVersion returns where the local versions, newest first, have a version from a file, or -1.
func indexOfVersion(local []store.Revision, theirs store.Revision) int {
	couldBeLocal := theirs.Number <= local[0].Number
	return slices.IndexFunc(local, func(ours store.Revision) bool {
		return sameText(ours, theirs) || (couldBeLocal && sameButRedacted(ours, theirs))
	})
}
func withVersion(r store.Record, version store.Revision) store.Record {
	r.Revision = version.Number
	r.UpdatedAt = version.WrittenAt
	r.Author = version.Author
	r.Type = version.Type
	r.Title = version.Title
	r.Properties = version.Properties
	r.Content = version.Content
	return r
}

// sameButRedacted reports whether two versions differ only where one of them has a redaction mark.
// To import such a version would bring back what was taken out.
func sameButRedacted(a, b store.Revision) bool {
	alike := func(x, y string) bool { return isRedactionOf(x, y) || isRedactionOf(y, x) }
	return alike(a.Type, b.Type) && alike(a.Title, b.Title) && alike(a.Content, b.Content) &&
		alike(string(a.Properties), string(b.Properties))
}

// isRedactionOf reports whether a text is the original with none or some of its parts replaced by marks.
func isRedactionOf(text, original string) bool {
	kept := strings.Split(text, api.RedactedMark)
	if len(kept) == 1 {
		return text == original
	}
	rest, found := strings.CutPrefix(original, kept[0])
	for i := 1; i < len(kept)-1 && found; i++ {
		_, rest, found = strings.Cut(rest, kept[i])
	}
	return found && strings.HasSuffix(rest, kept[len(kept)-1])
}
