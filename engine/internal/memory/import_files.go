package memory

// A note's file has no revisions, and its times prove nothing, since git resets them. So its text is compared:
//
//   - A text that the note never had is an edit, and becomes current. The exception is an export that nobody edited,
//     whose date can be trusted: if it is older than the note, it is kept as an earlier revision.
//   - A text that the note once had changes nothing, unless the file had another text when Mimir last saw it. Then the
//     file was reverted, and so is the note.
//   - A setting, such as the pin, is taken from the file only if it changed in the file since Mimir last saw it.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/store"
)

// fileComparison holds a note and one of its files.
type fileComparison struct {
	local store.Record
	// versions are the note's, with the current one first.
	versions []store.Revision
	// file has been cleaned, and has no redacted text.
	file     ArchivedRecord
	settings store.NoteSettings
	// seen is what each of the note's files said when Mimir last saw it.
	seen []store.NoteFile
	now  time.Time
}

// fileChange is what the import of a file does to its note.
type fileChange struct {
	// next is the note afterwards.
	next store.Record
	// earlier is the file's text, if that is to be added as an earlier revision.
	earlier *store.Revision
	// writtenAt is the time of the version that has the file's text afterwards.
	writtenAt time.Time
}

func (c fileChange) changes(local store.Record) bool { return c.next != local || c.earlier != nil }

// compareFile works out what the import of a cleaned file would do. It writes nothing.
func (m *Memory) compareFile(
	ctx context.Context, view store.View, local store.Record, file ArchivedRecord,
) (fileChange, error) {
	history, err := view.Revisions(ctx, local.ID)
	if err != nil {
		return fileChange{}, err
	}
	seen, err := view.NoteFiles(ctx, local.UID)
	if err != nil {
		return fileChange{}, err
	}
	c := fileComparison{
		local:    local,
		versions: slices.Insert(history, 0, versionOf(local)),
		file:     file,
		settings: settingsOf(file.Record),
		seen:     seen,
		now:      time.Now().UTC().Truncate(time.Millisecond),
	}
	c.file.Record = filteredTx{filter: m.filter}.withoutRedacted(file.Record)
	project, err := canonicalProject(ctx, view, c.file.Project)
	c.file.Project = store.AsStored(project)

	change := c.textChange()
	change.next = c.withChangedSettings(change.next)
	return change, err
}

func (c fileComparison) textChange() fileChange {
	theirs := versionOf(c.file.Record)
	isDated := c.file.File.Writer == ByExport && !theirs.WrittenAt.After(c.now)
	isNewer := isDated && theirs.WrittenAt.After(c.local.UpdatedAt)
	match := slices.IndexFunc(c.versions, c.hasFilesText)
	switch {
	case match == 0 && isNewer: // so that two stores which share a folder export the same bytes
		next := c.local
		next.UpdatedAt = theirs.WrittenAt
		next.Author = cmp.Or(theirs.Author, importAuthor)
		return fileChange{next: next, writtenAt: next.UpdatedAt}
	case match == 0, match > 0 && !c.wasReverted():
		return fileChange{next: c.local, writtenAt: c.versions[match].WrittenAt}
	case match < 0 && isDated && theirs.WrittenAt.Before(c.local.UpdatedAt):
		return fileChange{next: c.local, earlier: &theirs, writtenAt: theirs.WrittenAt}
	}

	if !isNewer {
		theirs.WrittenAt = c.now
	}
	if !isNewer && c.file.File.Writer != ByHand { // the file names the author of the text before the edit
		theirs.Author = ""
	}
	theirs.Author = cmp.Or(theirs.Author, importAuthor)
	theirs.Number = c.local.Revision + 1
	return fileChange{next: withVersion(c.local, theirs), writtenAt: theirs.WrittenAt}
}

// hasFilesText reports whether a version of the note has the file's text, apart from what was masked or redacted.
func (c fileComparison) hasFilesText(version store.Revision) bool {
	ours := asInFile(version)
	theirs := asInFile(versionOf(c.file.Record))
	if sameText(ours, theirs) {
		return true
	}
	if countMarks(theirs) > countMarks(ours) { // the import may mask what the note was stored with
		masked := ArchivedRecord{Record: withVersion(c.local, ours)}
		return cleanArchived(&masked) == nil && sameText(asInFile(versionOf(masked.Record)), theirs)
	}
	// In an export, text that stands where the note has a mark may have been typed over the mark.
	mayHoldRedactedText := c.file.File.Writer != ByExportEdited && countMarks(theirs) < countMarks(ours)
	return mayHoldRedactedText && sameButRedacted(ours, theirs)
}

// asInFile returns a version without the differences that a file does not keep.
func asInFile(version store.Revision) store.Revision {
	version.Title = strings.TrimSpace(version.Title)
	version.Content = trimContent(textual.PlainLines(version.Content))
	version.Properties, _ = encodeProperties(api.PropertyMap(version.Properties)) // they were checked when stored
	return version
}

func countMarks(version store.Revision) int {
	return strings.Count(version.Type+version.Title+version.Content+string(version.Properties), api.RedactedMark)
}

// lastSeen returns what this file said when Mimir last saw it.
func (c fileComparison) lastSeen() (_ store.NoteFile, wasSeen bool) {
	place := placeDigest(c.file.File.Place)
	for _, seen := range c.seen {
		if seen.Place == place {
			return seen, true
		}
	}
	return store.NoteFile{}, false
}

// wasReverted reports whether the file is known to have had another text when Mimir last saw it.
func (c fileComparison) wasReverted() bool {
	seen, wasSeen := c.lastSeen()
	hadOtherText := false
	for _, version := range c.versions {
		if !wasSeen || !version.WrittenAt.Equal(seen.WrittenAt) {
			continue
		}
		if c.hasFilesText(version) {
			return false
		}
		hadOtherText = true
	}
	return hadOtherText
}

// withChangedSettings gives the note each setting that was changed in the file.
func (c fileComparison) withChangedSettings(next store.Record) store.Record {
	before := c.settingsBefore(next)
	if c.settings.Pinned != before.Pinned {
		next.Pinned = c.file.Pinned
	}
	if c.settings.Scope != before.Scope {
		next.Scope = c.file.Scope
	}
	if c.settings.Topic != before.Topic {
		next.Topic = c.file.Topic
	}
	if c.settings.Project != before.Project {
		next.Project = c.file.Project
	}
	return next
}

// settingsBefore returns the settings that the file had before. For a file in a new place, such as a fresh clone, they
// are inferred from the note's other files.
func (c fileComparison) settingsBefore(next store.Record) store.NoteSettings {
	if seen, wasSeen := c.lastSeen(); wasSeen {
		return seen.Settings
	}
	seenElsewhere := slices.ContainsFunc(c.seen, func(seen store.NoteFile) bool { return seen.Settings == c.settings })
	isOldExport := c.file.File.Writer == ByExport && next == c.local
	switch {
	case seenElsewhere || isOldExport:
		return c.settings
	case len(c.seen) > 0:
		return c.seen[0].Settings
	case c.file.File.Writer == ByHand: // it may leave out settings that were chosen in Mimir
		return settingsOf(store.Record{Scope: store.ScopeProject, Project: c.file.Project})
	}
	return settingsOf(c.local)
}

// mergeFile imports the file of a note that the store has already.
func (im *importer) mergeFile(local store.Record, file ArchivedRecord) error {
	if local.Kind != file.Kind {
		im.report.Known++
		return nil
	}
	change, err := im.memory.compareFile(im.ctx, im.View, local, file)
	if err != nil {
		return err
	}
	if change.changes(local) {
		im.report.Updated++
	} else {
		im.report.Known++
	}
	if im.report.DryRun {
		return nil
	}
	if err := im.applyFileChange(local, change); err != nil {
		return err
	}
	return im.PutNoteFile(local.UID, noteFile(file.File.Place, change.writtenAt, settingsOf(file.Record)))
}

func (im *importer) applyFileChange(local store.Record, change fileChange) (err error) {
	if !change.changes(local) {
		return nil
	}
	next := change.next
	if next.Project, err = im.project(next.Project); err != nil {
		return err
	}
	if earlier := change.earlier; earlier != nil {
		earlier.Record = local.ID
		earlier.Number = local.Revision
		next.Revision++
		if err := im.PutRevision(*earlier); err != nil {
			return err
		}
	}
	return im.storeRevision(local, next)
}

func noteFile(place string, writtenAt time.Time, settings store.NoteSettings) store.NoteFile {
	return store.NoteFile{Place: placeDigest(place), WrittenAt: writtenAt.UTC(), Settings: settings}
}

func placeDigest(place string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(place))) }

// settingsOf uses digests of two bytes: enough to notice a change, and too short to give away a redacted name.
func settingsOf(r store.Record) store.NoteSettings {
	digest := func(name string) string { return fmt.Sprintf("%.2x", sha256.Sum256([]byte(name))) }
	return store.NoteSettings{
		Pinned:  r.Pinned,
		Scope:   r.Scope,
		Topic:   digest(r.Topic),
		Project: digest(store.AsStored(nameKey(r.Project))),
	}
}
