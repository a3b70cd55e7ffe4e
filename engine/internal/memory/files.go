package memory

import (
	"context"
	"maps"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// File is the text of a file as a record, analysed and ready to store.
type File struct {
	record store.Record
	index  store.Index
}

// NewFile does the slow part of storing a file, outside any transaction. The title is the path within its folder.
func NewFile(path, title, text string, properties map[string]any, wordsOnly bool) File {
	r := store.Record{
		Kind: store.KindFile, Class: api.ClassFile, Type: api.ClassFile, Scope: store.ScopeGlobal, Name: path, Title: title,
	}
	r.Content = secret.CleanFile(text)
	if wordsOnly {
		r.Tool = search.WordsOnly
	}
	index := search.Index(r)
	properties = maps.Clone(properties)
	properties["has_chunks"] = len(index.Parts) > 1
	properties["total_chunks"] = len(index.Parts)
	r.Properties = store.Properties(jsonval.Encode(properties))
	return File{record: r, index: index}
}

// Size estimates the cost of storing the file, in bytes.
func (f File) Size() int { return len(f.record.Content) + 512 }

// Files is one atomic change to the indexed files.
type Files struct {
	*store.Tx
	w writer
}

// WriteFiles makes one atomic change to the indexed files.
func (m *Memory) WriteFiles(ctx context.Context, change func(Files) error) error {
	return m.write(ctx, op.Origin{Client: "index"}, func(w writer) error { return change(Files{Tx: w.Tx, w: w}) })
}

// Put stores a file and returns its record's id. It replaces the record oldID, which may have another path, or else
// the record at the file's path. A file keeps no revisions.
func (f Files) Put(file File, oldID int64) (int64, error) {
	old, found, err := optional(f.Record(f.w.ctx, oldID))
	if !found && err == nil {
		old, found, err = optional(f.RecordNamed(f.w.ctx, file.record.Name))
	}
	if err != nil {
		return 0, err
	}
	r := f.w.asNewRecord(file.record)
	if !found || old.Kind != store.KindFile {
		err = f.w.AddRecord(&r, file.index)
		return r.ID, err
	}
	r.ID = old.ID
	r.UID = old.UID
	r.CreatedAt = old.CreatedAt
	return r.ID, f.w.ReplaceRecord(r, file.index)
}
