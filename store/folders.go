package store

import (
	"context"
	"time"
)

// Folder is one whose files are indexed.
type Folder struct {
	ID   int64  `json:"id"`
	Path string `json:"path"`
	FolderOptions
	ChangedAt time.Time `json:"changed_at,omitzero"`
	RemovedAt time.Time `json:"removed_at,omitzero"`
}

// FolderOptions says which of a folder's files are indexed, and how.
type FolderOptions struct {
	// Shallow leaves out its subfolders, and WordsOnly keeps its files from being embedded.
	Shallow   bool `json:"shallow,omitempty"`
	WordsOnly bool `json:"words_only,omitempty"`
	// DebounceMS is how long it must be quiet before a change is read.
	DebounceMS int      `json:"debounce_ms,omitempty"`
	Include    []string `json:"include,omitempty"`
	Ignore     []string `json:"ignore,omitempty"`
	// Fixed says that the operator chose these, so that no agent can change them.
	Fixed bool `json:"fixed,omitempty"`
}

// Folders lists the folders, removed or not, by path.
func (v View) Folders(ctx context.Context) ([]Folder, error) {
	columns := func(f *Folder) []any {
		return []any{&f.ID, &f.Path, jsonColumn{&f.FolderOptions}, (*millis)(&f.ChangedAt), (*millis)(&f.RemovedAt)}
	}
	return all(ctx, v, columns, `SELECT id, path, options, changed_at, removed_at FROM folders ORDER BY path`)
}

// PutFolder stores a folder in place of any at its path, and gives it its id.
func (t *Tx) PutFolder(f *Folder) error {
	// A file without its stamp is read again, which is what puts it in a queue or takes it out.
	if _, err := t.exec(`
		UPDATE files SET modified = 0 WHERE record IS NOT NULL
		AND folder = (SELECT id FROM folders WHERE path = ? AND coalesce(options ->> 'words_only', 0) != ?)`, f.Path, f.WordsOnly); err != nil {
		return err
	}
	return t.scan(`
		INSERT INTO folders (path, options, removed_at) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET options = excluded.options, removed_at = excluded.removed_at RETURNING id`,
		[]any{f.Path, jsonText(f.FolderOptions), millis(f.RemovedAt)}, &f.ID)
}

// TouchFolder notes that what is indexed of a folder has changed.
func (t *Tx) TouchFolder(id int64) error {
	_, err := t.exec(`UPDATE folders SET changed_at = ? WHERE id = ?`, millis(time.Now()), id)
	return err
}

// DeleteFolder forgets a folder.
func (t *Tx) DeleteFolder(id int64) error {
	_, err := t.exec(`DELETE FROM folders WHERE id = ?`, id)
	return err
}

// File is an entry of a directory, as a scan saw it.
type File struct {
	Folder int64
	// Directory is within the folder, whose own is ".".
	Directory, Name string
	IsDir           bool
	Stamp
	Record  int64  // zero unless it is indexed
	Skipped string // why it is not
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
	return all(ctx, v, fileColumns, selectFiles+`AND directory = ?2`, folder, directory)
}

// FilesUnder returns the entries of a directory and of all within it.
func (v View) FilesUnder(ctx context.Context, folder int64, directory string) ([]File, error) {
	return all(ctx, v, fileColumns, selectFiles+`AND (?2 = '.' OR directory = ?2 OR directory >= ?2 || '/' AND directory < ?2 || '0')`, folder, directory)
}

// File returns one entry.
func (v View) File(ctx context.Context, folder int64, directory, name string) (File, error) {
	return one(ctx, v, fileColumns, selectFiles+`AND directory = ?2 AND name = ?3`, folder, directory, name)
}

const unindexed = `record IS NULL AND (NOT is_dir OR skipped != '')`

// Skipped returns the first entries that are not indexed. Those that nobody would expect to be come last.
func (v View) Skipped(ctx context.Context, folder int64, limit int) ([]File, error) {
	return all(ctx, v, fileColumns, selectFiles+`AND `+unindexed+`
		ORDER BY skipped GLOB 'ignored*' OR skipped GLOB 'matches none*' OR skipped = 'binary', directory, name LIMIT ?2`, folder, limit)
}

// CountFiles counts a folder's entries that are indexed, and those that are not.
func (v View) CountFiles(ctx context.Context, folder int64) (indexed, skipped int, _ error) {
	counts, err := one(ctx, v, func(n *[2]int) []any { return []any{&n[0], &n[1]} },
		`SELECT count(record), count(*) FILTER (WHERE `+unindexed+`) FROM files WHERE folder = ?`, folder)
	return counts[0], counts[1], err
}

// PutFile stores an entry.
func (t *Tx) PutFile(f File) error {
	_, err := t.exec(`INSERT OR REPLACE INTO files (`+fileFields+`, record, skipped) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)`, fileColumns(&f)...)
	return err
}

// DeleteFile forgets an entry.
func (t *Tx) DeleteFile(f File) error {
	_, err := t.exec(`DELETE FROM files WHERE folder = ? AND directory = ? AND name = ?`, f.Folder, f.Directory, f.Name)
	return err
}

// DropFileRecord takes a file out of memory, and counts its parts. Of one that
// has links an empty, deleted record stays, so that they come back if it does.
func (t *Tx) DropFileRecord(id int64) (parts int, err error) {
	if parts, err = t.unindex(id); err != nil {
		return 0, err
	}
	for _, statement := range []string{
		`DELETE FROM records WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM links WHERE source = ?1 OR target = ?1)`,
		`UPDATE records SET deleted_at = unixepoch() * 1000, content = '', digest = x'' WHERE id = ?1`, `DELETE FROM vectors WHERE record = ?1`,
		`DELETE FROM file_pieces WHERE record = ?1`,
	} {
		if _, err := t.exec(statement, id); err != nil {
			return 0, err
		}
	}
	return parts, nil
}
