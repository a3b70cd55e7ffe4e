package store

import (
	"context"
	"time"
)

// Folder is a folder whose files are indexed.
type Folder struct {
	ID   int64  `json:"id"`
	Path string `json:"path"`
	FolderOptions
	ChangedAt time.Time `json:"changed_at,omitzero"`
	RemovedAt time.Time `json:"removed_at,omitzero"`
}

// FolderOptions says which of a folder's files are indexed, and how.
type FolderOptions struct {
	// Shallow leaves out subfolders.
	Shallow bool `json:"shallow,omitempty"`
	// WordsOnly keeps the files from being embedded.
	WordsOnly bool `json:"words_only,omitempty"`
	// DebounceMS is how long the folder must go without changes before they are read.
	DebounceMS int      `json:"debounce_ms,omitempty"`
	Include    []string `json:"include,omitempty"`
	Ignore     []string `json:"ignore,omitempty"`
	// Fixed says that the operator chose these options, so no agent can change them.
	Fixed bool `json:"fixed,omitempty"`
}

// Folders lists the folders, removed or not, by path.
func (v View) Folders(ctx context.Context) ([]Folder, error) {
	columns := func(f *Folder) []any {
		return []any{&f.ID, &f.Path, jsonColumn{&f.FolderOptions}, (*millis)(&f.ChangedAt), (*millis)(&f.RemovedAt)}
	}
	return queryAll(ctx, v, columns, `SELECT id, path, options, changed_at, removed_at FROM folders ORDER BY path`)
}

// PutFolder stores a folder, replacing any at its path, and sets f.ID.
func (t *Tx) PutFolder(f *Folder) error {
	// When WordsOnly changes, clear the files' stamps. They are then read again, which adds them to the embedding
	// queue or takes them out.
	_, err := t.exec(`
		UPDATE files SET modified = 0 WHERE record IS NOT NULL
		AND folder = (SELECT id FROM folders WHERE path = ? AND coalesce(options ->> 'words_only', 0) != ?)`,
		f.Path, f.WordsOnly)
	if err != nil {
		return err
	}
	return t.scan(`
		INSERT INTO folders (path, options, removed_at) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET options = excluded.options, removed_at = excluded.removed_at RETURNING id`,
		[]any{f.Path, jsonText(f.FolderOptions), millis(f.RemovedAt)}, &f.ID)
}

// TouchFolder records that a folder's indexed content has just changed.
func (t *Tx) TouchFolder(id int64) error {
	_, err := t.exec(`UPDATE folders SET changed_at = ? WHERE id = ?`, millis(time.Now()), id)
	return err
}

// DeleteFolder deletes a folder's row.
func (t *Tx) DeleteFolder(id int64) error {
	_, err := t.exec(`DELETE FROM folders WHERE id = ?`, id)
	return err
}

// File is an entry of a directory, as a scan saw it.
type File struct {
	Folder int64
	// Directory is relative to the folder; the folder itself is ".".
	Directory, Name string
	IsDir           bool
	Stamp
	Record  int64  // zero unless the file is indexed
	Skipped string // why the file is not indexed
}

// Stamp changes whenever a file does.
type Stamp struct{ Size, Modified, Inode int64 }

const (
	fileFields  = `folder, directory, name, is_dir, size, modified, inode`
	selectFiles = `SELECT ` + fileFields + `, coalesce(record, 0), skipped FROM files WHERE folder = ?1 `
)

func fileColumns(f *File) []any {
	return []any{&f.Folder, &f.Directory, &f.Name, &f.IsDir, &f.Size, &f.Modified, &f.Inode, &f.Record, &f.Skipped}
}

// FilesIn returns the entries of one directory.
func (v View) FilesIn(ctx context.Context, folder int64, directory string) ([]File, error) {
	return queryAll(ctx, v, fileColumns, selectFiles+`AND directory = ?2`, folder, directory)
}

// FilesUnder returns the entries of a directory and of all its subdirectories.
func (v View) FilesUnder(ctx context.Context, folder int64, directory string) ([]File, error) {
	return queryAll(ctx, v, fileColumns, selectFiles+`
		AND (?2 = '.' OR directory = ?2 OR directory >= ?2 || '/' AND directory < ?2 || '0')`, folder, directory)
}

// File returns one entry.
func (v View) File(ctx context.Context, folder int64, directory, name string) (File, error) {
	return queryOne(ctx, v, fileColumns, selectFiles+`AND directory = ?2 AND name = ?3`, folder, directory, name)
}

const isUnindexed = `record IS NULL AND (NOT is_dir OR skipped != '')`

// Skipped returns the first entries that are not indexed. Ignored and binary files, which surprise nobody, come last.
func (v View) Skipped(ctx context.Context, folder int64, limit int) ([]File, error) {
	return queryAll(ctx, v, fileColumns, selectFiles+`AND `+isUnindexed+`
		ORDER BY skipped GLOB 'ignored*' OR skipped GLOB 'matches none*' OR skipped = 'binary', directory, name LIMIT ?2`,
		folder, limit)
}

// CountFiles counts a folder's entries that are indexed, and those that are not.
func (v View) CountFiles(ctx context.Context, folder int64) (indexed, skipped int, _ error) {
	columns := func(n *[2]int) []any { return []any{&n[0], &n[1]} }
	counts, err := queryOne(ctx, v, columns,
		`SELECT count(record), count(*) FILTER (WHERE `+isUnindexed+`) FROM files WHERE folder = ?`, folder)
	return counts[0], counts[1], err
}

// PutFile stores an entry.
func (t *Tx) PutFile(f File) error {
	_, err := t.exec(`
		INSERT OR REPLACE INTO files (`+fileFields+`, record, skipped) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)`,
		fileColumns(&f)...)
	return err
}

// DeleteFile deletes an entry.
func (t *Tx) DeleteFile(f File) error {
	_, err := t.exec(`DELETE FROM files WHERE folder = ? AND directory = ? AND name = ?`, f.Folder, f.Directory, f.Name)
	return err
}

// DropFileRecord removes a file's record from memory, and returns how many parts it had. If the record has links,
// an empty, deleted record stays, so that the links come back if the file does.
func (t *Tx) DropFileRecord(id int64) (parts int, err error) {
	parts, err = t.unindex(id)
	if err != nil {
		return 0, err
	}
	err = t.execEach([]string{
		`DELETE FROM records WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM links WHERE source = ?1 OR target = ?1)`,
		`UPDATE records SET deleted_at = unixepoch() * 1000, content = '', digest = x'' WHERE id = ?1`,
		`DELETE FROM vectors WHERE record = ?1`,
		`DELETE FROM file_pieces WHERE record = ?1`,
	}, id)
	if err != nil {
		return 0, err
	}
	return parts, nil
}
