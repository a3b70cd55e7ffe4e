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

// NewFile does the slow part of storing a file, which needs no write. The title is its path within its folder.
func NewFile(path, title, text string, properties map[string]any, wordsOnly bool) File {
	r := store.Record{Kind: store.KindFile, Class: api.ClassFile, Type: api.ClassFile, Scope: store.ScopeGlobal, Name: path, Title: title}
	r.Content = secret.CleanFile(text)
	if wordsOnly {
		r.Tool = search.WordsOnly
	}
	index := search.Index(r)
	properties = maps.Clone(properties)
	properties["has_chunks"], properties["total_chunks"] = len(index.Parts) > 1, len(index.Parts)
	r.Properties = store.Properties(jsonval.Encode(properties))
	return File{r, index}
}

// Size is about what storing it costs, in bytes.
func (f File) Size() int { return len(f.record.Content) + 512 }

// Files is one atomic change to the indexed files.
type Files struct {
	*store.Tx
	w writer
}

// WriteFiles makes such a change.
func (m *Memory) WriteFiles(ctx context.Context, change func(Files) error) error {
	return m.write(ctx, op.Origin{Client: "index"}, func(w writer) error { return change(Files{w.Tx, w}) })
}

// Put stores a file in place of the record that it had, under this path or another, and returns the id. A file keeps no revisions.
func (f Files) Put(file File, had int64) (int64, error) {
	old, found, err := optional(f.Record(f.w.ctx, had))
	if !found && err == nil {
		old, found, err = optional(f.RecordNamed(f.w.ctx, file.record.Name))
	}
	if err != nil {
		return 0, err
	}
	r := f.w.fresh(file.record)
	if !found || old.Kind != store.KindFile {
		err = f.w.AddRecord(&r, file.index)
		return r.ID, err
	}
	r.ID, r.UID, r.CreatedAt = old.ID, old.UID, old.CreatedAt
	return r.ID, f.w.ReplaceRecord(r, file.index)
}
