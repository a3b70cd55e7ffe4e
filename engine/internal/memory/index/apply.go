package index

import (
	"cmp"
	"context"
	"path"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/store"
)

// A write holds up every other, so each has about this much text, or this many entries with none.
const batchBytes, batchEntries = 1 << 20, 200

// change is what becomes of one entry.
type change struct {
	entry store.File
	text  memory.File
	// was is the entry that it had under another name.
	was store.File
}

// apply stores what a survey found. One core reads and analyses while another writes.
func (s *survey) apply(ctx context.Context) error {
	changes, err := s.matchMoves(ctx)
	if err != nil {
		return err
	}
	if _, err := s.index.drop(ctx, s.gone); err != nil {
		return err
	}
	for entries := range slices.Chunk(s.noted, batchEntries) {
		batch := make([]change, len(entries))
		for i, entry := range entries {
			batch[i].entry = entry
		}
		if err := s.write(ctx, batch); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan []change, 1)
	done := 0
	go s.readAll(ctx, changes, batches)
	for batch := range batches {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = s.write(ctx, batch)
		}
		if err != nil {
			cancel()
			continue
		}
		last := batch[len(batch)-1].entry
		done += len(batch)
		s.report(func(f *api.Folder) {
			f.Progress, f.Current = api.Progress{Done: done, Total: len(changes)}, path.Join(last.Directory, last.Name)
		})
	}
	return cmp.Or(err, ctx.Err())
}

func (s *survey) readAll(ctx context.Context, changes []change, batches chan<- []change) {
	defer close(batches)
	var batch []change
	for i, size := 0, 0; i < len(changes) && ctx.Err() == nil; i++ {
		c := changes[i]
		c.text = s.read(s.root, &c.entry)
		if batch, size = append(batch, c), size+c.text.Size(); size >= batchBytes || i == len(changes)-1 {
			batches <- batch
			batch, size = nil, 0
		}
	}
}

func (s *survey) write(ctx context.Context, batch []change) error {
	return s.index.Memory.WriteFiles(ctx, func(files memory.Files) error {
		for _, c := range batch {
			var err error
			if c.entry.Skipped == "" && !c.entry.IsDir {
				c.entry.Record, err = files.Put(c.text, c.entry.Record)
			} else if c.entry.Record != 0 {
				_, err = files.DropFileRecord(c.entry.Record)
				c.entry.Record = 0
			}
			if err == nil && c.was.Record != 0 {
				err = files.DeleteFile(c.was)
			}
			if err == nil {
				err = files.PutFile(c.entry)
			}
			if err != nil {
				return err
			}
		}
		return files.TouchFolder(s.ID)
	})
}

// drop forgets entries, and takes their files out of memory.
func (ix *Index) drop(ctx context.Context, entries []store.File) (removed api.Removed, _ error) {
	for batch := range slices.Chunk(entries, batchEntries) {
		err := ix.Memory.WriteFiles(ctx, func(files memory.Files) error {
			for _, entry := range batch {
				parts, err := 0, files.DeleteFile(entry)
				if err == nil && entry.Record != 0 {
					parts, err = files.DropFileRecord(entry.Record)
					removed.Files++
				}
				if removed.Chunks += parts; err != nil {
					return err
				}
			}
			return files.TouchFolder(batch[0].Folder)
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return removed, err
		}
	}
	return removed, nil
}
