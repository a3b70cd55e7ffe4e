package store

import (
	"context"
	"encoding/json"
	"time"
)

// NoteFile is what a file said of a note when Mimir last imported or exported it. It holds no text.
type NoteFile struct {
	// Place tells the files of one note apart. It is a digest.
	Place string `json:"place"`
	// WrittenAt is the time of the version of the note whose text the file had.
	WrittenAt time.Time    `json:"written_at"`
	Settings  NoteSettings `json:"settings"`
}

// NoteSettings is what a file says of a note, and a revision does not keep. Topic and Project are digests.
type NoteSettings struct {
	Pinned  bool   `json:"pinned"`
	Scope   string `json:"scope"`
	Topic   string `json:"topic"`
	Project string `json:"project"`
}

// A NoteFile is a row of imported_files: the note's uid, a space and JSON. No path starts with a uid.
const noteFilesOfUID = `path > ?1 || ' ' AND path < ?1 || '!'`

// NoteFiles returns what is known of the files of a note.
func (v View) NoteFiles(ctx context.Context, uid string) ([]NoteFile, error) {
	rows, err := queryAll(ctx, v, oneColumn[string],
		`SELECT substr(path, length(?1) + 2) FROM imported_files WHERE `+noteFilesOfUID+` ORDER BY path`, uid)
	var files []NoteFile
	for _, row := range rows {
		var file NoteFile
		if json.Unmarshal([]byte(row), &file) == nil { // the redaction of a short text can break a row
			files = append(files, file)
		}
	}
	return files, err
}

// PutNoteFile stores what a file says of a note, and forgets what the file in that place said before.
func (t *Tx) PutNoteFile(uid string, file NoteFile) error {
	encoded, err := json.Marshal(file)
	if err != nil {
		return err
	}
	row := uid + " " + string(encoded)
	_, err = t.exec(`DELETE FROM imported_files WHERE `+noteFilesOfUID+` AND instr(path, ?2) AND path != ?3`,
		uid, file.Place, row)
	if err != nil {
		return err
	}
	return t.MarkImported(row)
}

// ProjectKeys returns the normalised names and aliases that stand for a project.
func (v View) ProjectKeys(ctx context.Context, project string) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `SELECT key FROM project_names WHERE project = ? ORDER BY key`, project)
}
