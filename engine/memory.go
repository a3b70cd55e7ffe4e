package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/dialect/engram"
	"mimir/engine/op"
)

const (
	// shownNeighbours is how many records are shown on each side of one.
	shownNeighbours = 3
	// briefed is how many approvals, and how many runs, a recovery brief names.
	briefed = 10
)

func (e *Engine) registerMemoryOperations() {
	r, m := e.Registry, e.memory
	op.Handle(r, api.SearchMemory, forAnyone(func(ctx context.Context, in api.Search) (api.Found, error) {
		in.Limit = bounded(in.Limit)
		return m.Search(ctx, in)
	}))
	op.Handle(r, api.GetRecord, forAnyone(func(ctx context.Context, in api.RecordRef) (api.RecordDetail, error) {
		return m.Detail(ctx, in.ID, shownNeighbours, shownNeighbours)
	}))
	op.Handle(r, api.SaveNote, m.Save)
	op.Handle(r, api.EditRecord, m.Edit)
	op.Handle(r, api.ChangeRecords, func(ctx context.Context, from op.Origin, in api.RecordChange) (api.Changed, error) {
		_, count, err := m.Change(ctx, from, in)
		return api.Changed{Count: count}, err
	})
	op.Handle(r, api.ListProjects, e.listProjects)
	op.Handle(r, api.MergeProjects, m.Merge)
	op.Handle(r, api.SetCapture, m.SetCapture)
	op.Handle(r, api.ImportMemory, e.importMemory)
	op.Handle(r, api.ExportMemory, forAnyone(func(ctx context.Context, in api.Export) (api.Exported, error) {
		return engram.ExportPiece(ctx, m, in)
	}))

	op.Handle(r, api.ListSessions, forAnyone(e.listSessions))
	op.Handle(r, api.GetSession, func(ctx context.Context, from op.Origin, ref api.Ref) (api.SessionDetail, error) {
		return m.FindSession(ctx, from, ref.ID)
	})
	op.Handle(r, api.RecoverSession, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Brief, error) {
		return e.recoverSession(ctx, from, ref.ID, 0)
	})
	op.Handle(r, api.SessionOfRun, byID(e.sessionOfRun))

	op.Handle(r, api.Redact, e.redact)
	op.Handle(r, api.ScanForSecrets, forAnyone(func(ctx context.Context, _ op.None) (api.Suspects, error) { return e.redactor.Scan(ctx) }))
	op.Handle(r, api.ListRedactions, forAnyone(func(ctx context.Context, in api.Limit) (api.Audit, error) {
		entries, err := e.store.Redactions(ctx, bounded(in.Limit))
		return api.Audit{Redactions: entries}, err
	}))

	e.approvals.Eraser = e.redactor
	m.AfterRestore = func(ctx context.Context) {
		if err := e.approvals.WithdrawStaleErasures(ctx); err != nil {
			e.config.Log.Error("requests to erase restored records could not be withdrawn", "error", err)
		}
	}
	engram.Register(r, engram.Services{
		Memory: m, Recover: e.recoverSession, RequestErasure: e.approvals.RequestErasure,
		Version: func() string { return e.config.Host.Owner().Version },
	})
}

func (e *Engine) listProjects(ctx context.Context, from op.Origin, _ op.None) (list api.Projects, err error) {
	if list.Projects, err = e.memory.Projects(ctx); err != nil {
		return list, err
	}
	list.Current, _ = e.memory.Project(ctx, from, "") // a folder with broken settings has none, and must not hide the rest
	if e.config.EngramDir == "" {
		return list, nil
	}
	path := filepath.Join(e.config.EngramDir, engram.DatabaseName)
	imported, err := e.store.WasImported(ctx, e.filter.WithoutRedacted(path))
	if _, missing := os.Stat(path); missing == nil && !imported {
		list.Engram = path
	}
	return list, err
}

func (e *Engine) importMemory(ctx context.Context, from op.Origin, in api.Import) (api.Imported, error) {
	refuse := func(cause error) (api.Imported, error) {
		return api.Imported{}, op.Errorf(op.AsError(cause, op.CodeInvalidParams).Code, "nothing was imported from %s: %v", in.Path, cause)
	}
	if e.store.Owns(in.Path) {
		return refuse(errors.New("it is this Mimir's own store"))
	}
	archive, err := engram.ReadFile(ctx, in.Path)
	if err != nil {
		return refuse(err)
	}
	report, err := e.memory.Import(ctx, from, archive, in.DryRun)
	if err != nil {
		return api.Imported{}, fmt.Errorf("%s: %w", in.Path, err)
	}
	return report, nil
}

func (e *Engine) listSessions(ctx context.Context, in api.SessionFilter) (list api.Sessions, err error) {
	const summaryBytes, interruptedRuns = 200, 50
	in.Limit = bounded(cmp.Or(in.Limit, 100))
	if list.Sessions, err = e.memory.Sessions(ctx, in, summaryBytes); err != nil {
		return list, err
	}
	list.Interrupted, err = e.runs.Interrupted(ctx, interruptedRuns)
	return list, err
}

// recoverSession names the open work of the session's project, since a run does not say which session asked for it.
func (e *Engine) recoverSession(ctx context.Context, from op.Origin, id string, maxBytes int) (api.Brief, error) {
	session, err := e.memory.FindSession(ctx, from, id)
	if err != nil {
		return api.Brief{}, err
	}
	waiting, err := e.approvals.List(ctx, 0)
	if err != nil {
		return api.Brief{}, err
	}
	going, err := e.runs.List(ctx, 0)
	if err != nil {
		return api.Brief{}, err
	}
	elsewhere := map[string]bool{}
	for _, r := range going.Runs {
		elsewhere[r.ID] = e.isOfAnotherProject(ctx, r.ID, session.Project)
	}
	going.Runs = slices.DeleteFunc(going.Runs, func(r api.Run) bool { return elsewhere[r.ID] })
	waiting.Pending = slices.DeleteFunc(waiting.Pending, func(a api.Approval) bool { return elsewhere[a.RunID] })
	var approvals, runs []string
	for _, a := range slices.Backward(waiting.Pending) {
		if a.RunID != "" {
			approvals = append(approvals, fmt.Sprintf("%.17s in %s (%s › %s) waits for the operator: %s", a.ID, a.RunID, a.Graph, a.Step, a.Question))
		} else if a.Ask.Session == session.ID {
			approvals = append(approvals, fmt.Sprintf("%s, which this session asked, waits for the operator: %s", a.ID, a.Question))
		}
	}
	for _, r := range going.Runs {
		runs = append(runs, fmt.Sprintf("%s (%s), started by %s, is %s with %d of %d nodes done", r.ID, r.Graph, r.Client, r.Status, r.NodesDone, r.NodesTotal))
	}
	return e.memory.Brief(ctx, session, newest(approvals), newest(runs), maxBytes)
}

// isOfAnotherProject reports whether a run was started in the folder of another project, or that cannot be ruled out.
func (e *Engine) isOfAnotherProject(ctx context.Context, runID, project string) bool {
	report, err := e.runs.Report(ctx, runID)
	if err != nil {
		return true
	}
	own, err := e.memory.Project(ctx, op.Origin{Folder: report.Request.Folder}, "")
	return err != nil || own != "" && own != project
}

func (e *Engine) sessionOfRun(ctx context.Context, id string) (api.Ref, error) {
	report, err := e.runs.Report(ctx, id)
	if err != nil {
		return api.Ref{}, err
	}
	starter := op.Origin{Client: report.Client, Folder: report.Request.Folder}
	project, err := e.memory.Project(ctx, starter, "")
	session := e.memory.SessionAt(ctx, starter, project, report.CreatedAt)
	if err == nil && session == "" {
		err = op.Errorf(api.CodeSessionNotFound, "%s started it, and no one session of that can be told to have", report.Client)
	}
	return api.Ref{ID: session}, err
}

func newest(lines []string) []string {
	if len(lines) <= briefed {
		return lines
	}
	return append(lines[:briefed], fmt.Sprintf("and %d older ones", len(lines)-briefed))
}

// redact drops the held replies once more at its end, since a read that overlapped the erasing saw the old text.
func (e *Engine) redact(ctx context.Context, from op.Origin, in api.Redaction) (api.Copies, error) {
	if in.Confirm {
		defer e.Registry.Pages.Forget()
	}
	return e.redactor.Redact(ctx, from, in)
}
