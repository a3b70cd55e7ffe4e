package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/engram"
	"mimir/engine/op"
)

const (
	// shownNeighbours is how many records are shown on each side of one.
	shownNeighbours = 3
)

func (e *Engine) registerMemoryOperations() {
	r := e.Registry
	m := e.memory
	op.Handle(r, api.SearchMemory, forAnyone(func(ctx context.Context, in api.Search) (api.Found, error) {
		in.Limit = bounded(in.Limit)
		caveat := e.reindexForCommand(ctx)
		found, err := m.Search(ctx, in)
		found.Caveat = strings.TrimSpace(found.Caveat + " " + caveat)
		return found, err
	}))
	op.Handle(r, api.GetRecord, forAnyone(func(ctx context.Context, in api.RecordRef) (api.RecordDetail, error) {
		detail, err := m.Detail(ctx, in.ID, shownNeighbours, shownNeighbours)
		if err == nil {
			err = m.AddReaders(ctx, &detail)
		}
		return detail, err
	}))
	op.Handle(r, api.SaveNote, m.Save)
	op.Handle(r, api.EditRecord, m.Edit)
	op.Handle(r, api.ChangeRecords, func(ctx context.Context, from op.Origin, in api.RecordChange) (api.Changed, error) {
		_, count, err := m.Change(ctx, from, in)
		return api.Changed{Count: count}, err
	})
	op.Handle(r, api.SupersedeNotes, m.Supersede)
	op.Handle(r, api.ReviewMemory, forAnyone(m.Review))
	op.Handle(r, api.ResolveReviewItem, m.ResolveReviewItem)
	op.Handle(r, api.UndoResolution, m.UndoResolution)
	op.Handle(r, api.ListAuthors, forAnyone(m.Authors))
	op.Handle(r, api.SetOpeningRecall, m.SetOpeningRecall)
	op.Handle(r, api.ListProjects, e.listProjects)
	op.Handle(r, api.MergeProjects, m.Merge)
	op.Handle(r, api.SetCapture, m.SetCapture)
	op.Handle(r, api.ImportMemory, e.importMemory)
	op.Handle(r, api.ExportMemory, forAnyone(func(ctx context.Context, in api.Export) (api.Exported, error) {
		return engram.ExportPiece(ctx, m, in)
	}))
	op.Handle(r, api.ExportMarkdown, e.exportMarkdown)

	op.Handle(r, api.Redact, e.redact)
	op.Handle(r, api.ScanForSecrets, e.redactor.Scan)
	op.Handle(r, api.ListRedactions, forAnyone(func(ctx context.Context, in api.Limit) (api.Audit, error) {
		entries, err := e.store.Redactions(ctx, bounded(in.Limit))
		return api.Audit{Redactions: entries}, err
	}))

	engram.Register(r, engram.Services{
		Memory: m, Recover: e.recoverSession, RequestErasure: e.approvals.RequestErasure,
		Version: func() string { return e.config.Host.Owner().Version }, InstanceID: InstanceID(e.config.DataDir),
	})
}

// reindexForCommand spends a moment on the indexing that an upgrade left, where only a command has the store open and
// nothing runs in the background. It returns a caveat if some is still left.
func (e *Engine) reindexForCommand(ctx context.Context) (caveat string) {
	if !e.config.Passive {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if e.memory.Reindex(ctx) != nil {
		return "Some notes are not yet found by all their word forms; `mimir-tui restart` finishes their indexing."
	}
	return ""
}

func (e *Engine) listProjects(ctx context.Context, from op.Origin, _ op.None) (list api.Projects, err error) {
	if list.Projects, err = e.memory.Projects(ctx); err != nil {
		return list, err
	}
	// A folder with broken settings has no project, and must not hide the other projects.
	list.Current, _ = e.memory.Project(ctx, from, "")
	if e.config.EngramDir == "" {
		return list, nil
	}
	path := filepath.Join(e.config.EngramDir, engram.DatabaseName)
	imported, err := e.store.WasImported(ctx, e.filter.WithoutRedacted(path))
	_, statErr := os.Stat(path)
	if statErr == nil && !imported {
		list.Engram = path
	}
	return list, err
}

func (e *Engine) importMemory(ctx context.Context, from op.Origin, in api.Import) (api.Imported, error) {
	refuse := func(cause error) (api.Imported, error) {
		code := op.AsError(cause, op.CodeInvalidParams).Code
		return api.Imported{}, op.Errorf(code, "nothing was imported from %s: %v", in.Path, cause)
	}
	if e.store.Owns(in.Path) {
		return refuse(errors.New("it is this Mimir's own store"))
	}
	archive, err := e.readArchive(ctx, from, in)
	if err != nil {
		return refuse(err)
	}
	report, err := e.memory.Import(ctx, from, archive, in.DryRun)
	if err != nil {
		return api.Imported{}, fmt.Errorf("%s: %w", in.Path, err)
	}
	return report, nil
}

// redact drops the held replies once more at its end, since a read that overlapped the erasing saw the old text.
func (e *Engine) redact(ctx context.Context, from op.Origin, in api.Redaction) (api.Copies, error) {
	if in.Confirm {
		defer e.Registry.Pages.Forget()
	}
	return e.redactor.Redact(ctx, from, in)
}
