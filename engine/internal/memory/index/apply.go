package index

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/store"
)

// A write blocks every other write, so each transaction takes a limited batch.
const (
	batchBytes   = 1 << 20 // of files with text
	batchEntries = 200     // of entries without text
)

// change is the new state of one entry of a directory.
type change struct {
	entry store.File
	text  memory.File
	// previous is the entry that the file had before it was moved, if it was moved.
	previous store.File
}

// apply stores what the scan found.
func (s *scanner) apply(ctx context.Context) error {
	changes, err := s.matchMoves(ctx)
	if err != nil {
		return err
	}
	if _, err := s.index.drop(ctx, s.gone); err != nil {
		return err
	}
	for entries := range slices.Chunk(s.toRecord, batchEntries) {
		batch := make([]change, len(entries))
		for i, entry := range entries {
			batch[i].entry = entry
		}
		if err := s.write(ctx, batch); err != nil {
			return err
		}
	}
	return s.readAndWrite(ctx, changes)
}

// readAndWrite indexes the changed files. One goroutine reads and analyses them while this one writes.
func (s *scanner) readAndWrite(ctx context.Context, changes []change) error {
	ctx, cancel := context.WithCancel(ctx)
	batches := make(chan []change, 1)
	go s.readAll(ctx, changes, batches)
	defer func() {
		cancel()
		for range batches { //nolint:revive // draining lets the reader end before the scan's root is closed
		}
	}()

	done := 0
	for batch := range batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.write(ctx, batch); err != nil {
			return err
		}
		last := batch[len(batch)-1].entry
		done += len(batch)
		s.updateStatus(func(f *api.Folder) {
			f.Progress = api.Progress{Done: done, Total: len(changes)}
			f.Current = pathOf(last)
		})
	}
	return ctx.Err()
}

// readAll reads the changed files, sends them in batches of about batchBytes, and closes the channel.
func (s *scanner) readAll(ctx context.Context, changes []change, batches chan<- []change) {
	defer close(batches)
	var batch []change
	size := 0
	for i, c := range changes {
		if ctx.Err() != nil {
			return
		}
		c.text = s.read(s.root, &c.entry)
		batch = append(batch, c)
		size += c.text.Size()
		if size >= batchBytes || i == len(changes)-1 {
			batches <- batch
			batch = nil
			size = 0
		}
	}
}

// write stores a batch of changes in one transaction.
func (s *scanner) write(ctx context.Context, batch []change) error {
	return s.index.Memory.WriteFiles(ctx, func(files memory.Files) error {
		for _, c := range batch {
			if err := writeChange(files, c); err != nil {
				return err
			}
		}
		return files.TouchFolder(s.ID)
	})
}

func writeChange(files memory.Files, c change) (err error) {
	hasText := c.entry.Skipped == "" && !c.entry.IsDir
	if hasText {
		c.entry.Record, err = files.Put(c.text, c.entry.Record)
	} else if c.entry.Record != 0 {
		_, err = files.DropFileRecord(c.entry.Record)
		c.entry.Record = 0
	}
	if err != nil {
		return err
	}
	if c.previous.Record != 0 {
		if err := files.DeleteFile(c.previous); err != nil {
			return err
		}
	}
	return files.PutFile(c.entry)
}

// drop deletes entries from the index, and their files' records from memory.
func (ix *Index) drop(ctx context.Context, entries []store.File) (counts api.Removed, _ error) {
	for batch := range slices.Chunk(entries, batchEntries) {
		err := ix.Memory.WriteFiles(ctx, func(files memory.Files) error { return dropBatch(files, batch, &counts) })
		if err != nil {
			return counts, err
		}
		if err := ctx.Err(); err != nil {
			return counts, err
		}
	}
	return counts, nil
}

func dropBatch(files memory.Files, batch []store.File, counts *api.Removed) error {
	for _, entry := range batch {
		if err := files.DeleteFile(entry); err != nil {
			return err
		}
		if entry.Record == 0 {
			continue
		}
		parts, err := files.DropFileRecord(entry.Record)
		if err != nil {
			return err
		}
		counts.Files++
		counts.Chunks += parts
	}
	return files.TouchFolder(batch[0].Folder)
}
