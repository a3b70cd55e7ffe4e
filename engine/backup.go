package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mimir/engine/api"
	"mimir/engine/internal/proc/scratch"
	"mimir/engine/op"
)

const (
	// draftPrefix starts the name of a backup that is being written, beside its destination.
	draftPrefix = ".unfinished-backup-"
	// markerPrefix starts the name of a file in the data folder that says which folder has such a draft.
	markerPrefix = "backup-in-progress-"
)

// backUp makes a data folder that is whole or is not there.
func (e *Engine) backUp(ctx context.Context, in api.FolderPath) error {
	inside, err := os.ReadDir(in.Path)
	if len(inside) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) || !filepath.IsAbs(in.Path) {
		return op.Errorf(op.CodeInvalidParams,
			"%s cannot take a backup; name a folder that is empty or not there yet", in.Path)
	}
	if err := e.writeBackup(ctx, in.Path); err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	return nil
}

func (e *Engine) writeBackup(ctx context.Context, destination string) (err error) {
	parent := filepath.Dir(destination)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	marker := filepath.Join(e.config.DataDir, markerPrefix+rand.Text())
	if err := os.WriteFile(marker, []byte(parent), 0o600); err != nil {
		// A full disk is a good reason for a backup, so it goes on. The next one into that folder sweeps it.
		e.config.Log.Warn("a backup could not be noted in the data folder", "error", err)
	}
	defer os.Remove(marker)
	draft, err := scratch.New(parent, draftPrefix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, draft.Close()) }()
	if err := errors.Join(e.store.Backup(ctx, draft.Path), e.notary.SaveOwnKey(draft.Path)); err != nil {
		return err
	}
	return syscall.Rename(draft.Path, destination) // unlike os.Rename, it takes the place of an empty folder
}

// removeUnfinishedBackups deletes the drafts that a killed owner left, which no redaction would reach.
// A marker stays until its folder has been swept, since that may be on a disk that is not mounted now.
func (e *Engine) removeUnfinishedBackups() {
	entries, _ := os.ReadDir(e.config.DataDir) // opening the store has reported any fault
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), markerPrefix) {
			continue
		}
		if err := sweepMarked(filepath.Join(e.config.DataDir, entry.Name())); err != nil {
			e.config.Log.Debug("an unfinished backup could not be removed", "error", err)
		}
	}
}

func sweepMarked(marker string) error {
	parent, err := os.ReadFile(marker)
	if err != nil {
		return err
	}
	if len(parent) > 0 { // an empty marker was cut off before there was a draft
		if err := scratch.Sweep(string(parent), draftPrefix); err != nil {
			return err
		}
	}
	return os.Remove(marker)
}
