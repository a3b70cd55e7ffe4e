package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/op"
)

// briefed is how many approvals, and how many runs, a recovery brief names.
const briefed = 10

func (e *Engine) registerSessionOperations() {
	r := e.Registry
	op.Handle(r, api.ListSessions, forAnyone(e.listSessions))
	op.Handle(r, api.GetSession, func(ctx context.Context, from op.Origin, ref api.Ref) (api.SessionDetail, error) {
		return e.memory.FindSession(ctx, from, ref.ID)
	})
	op.Handle(r, api.RecoverSession, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Brief, error) {
		return e.recoverSession(ctx, from, ref.ID, 0)
	})
	op.Handle(r, api.SessionOfRun, byID(e.sessionOfRun))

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
