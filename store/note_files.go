package store

import (
	"context"
	"time"
)

// NoteFile is what a file said of a note when Mimir last imported or exported it. It holds no text.
type NoteFile struct {
	// Place tells the files of one note apart. It is a digest.
	Place string
	// WrittenAt is the time of the version of the note whose text the file had.
	WrittenAt time.Time
	Settings  NoteSettings
}

// NoteSettings is what a file says of a note, and a revision does not keep. Topic and Project are digests.
type NoteSettings struct {
	Pinned  bool
	Scope   string
	Topic   string
	Project string
}

func noteFileColumns(f *NoteFile) []any {
	s := &f.Settings
	return []any{&f.Place, (*millis)(&f.WrittenAt), &s.Pinned, &s.Scope, &s.Topic, &s.Project}
}

// NoteFiles returns what is known of the files of a note.
func (v View) NoteFiles(ctx context.Context, uid string) ([]NoteFile, error) {
	return queryAll(ctx, v, noteFileColumns, `
		SELECT place, written_at, pinned, scope, topic, project FROM note_files
		WHERE record = (SELECT id FROM records WHERE uid = ?) ORDER BY place`, uid)
}

// PutNoteFile stores what a file says of a note, and forgets what the file in that place said before.
func (t *Tx) PutNoteFile(uid string, file NoteFile) error {
	_, err := t.exec(`
		INSERT OR REPLACE INTO note_files (record, place, written_at, pinned, scope, topic, project)
		SELECT id, ?, ?, ?, ?, ?, ? FROM records WHERE uid = ?`, append(noteFileColumns(&file), uid)...)
	return err
}

// ProjectKeys returns the normalised names and aliases that stand for a project.
func (v View) ProjectKeys(ctx context.Context, project string) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `SELECT key FROM project_names WHERE project = ? ORDER BY key`, project)
}
