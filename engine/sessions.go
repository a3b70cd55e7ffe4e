package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/session"
	"mimir/engine/op"
)

// maxBriefed is how many approvals, and how many runs, a recovery brief names.
const maxBriefed = 10

func (e *Engine) registerSessionOperations() {
	r := e.Registry
	op.Handle(r, api.ListSessions, forAnyone(e.listSessions))
	op.Handle(r, api.GetSession, e.getSession)
	op.Handle(r, api.GetConversation, forAnyone(e.getConversation))
	op.Handle(r, api.GetFolderDiff, e.board.Diff)
	op.Handle(r, api.RecoverSession, func(ctx context.Context, from op.Origin, ref api.Ref) (api.Brief, error) {
		if err := e.history.CatchUp(ctx); err != nil {
			return api.Brief{}, err
		}
		return e.recoverSession(ctx, from, ref.ID, 0)
	})
	op.Handle(r, api.SessionOfRun, byID(e.sessionOfRun))
	op.Handle(r, api.NameSession, e.board.Name)

	op.Handle(r, api.GoToSession, e.board.GoTo)
	op.Handle(r, api.MessageSession, e.board.Send)
	op.Handle(r, api.InterruptSession, e.board.Interrupt)
	op.Handle(r, api.ReopenSession, e.board.Reopen)
	op.Handle(r, api.StartAgent, session.Start)
	op.Handle(r, api.ContinueSession, e.continueSession)
	op.Handle(r, api.ListStartable, func(_ context.Context, from op.Origin, _ op.None) (api.Startable, error) {
		return session.Startable(from), nil
	})
	op.Handle(r, api.ListCutOff, withNoInput(func(ctx context.Context) (list api.Sessions, err error) {
		list.Sessions, err = e.board.CutOff(ctx)
		return list, err
	}))
}

func (e *Engine) listSessions(ctx context.Context, filter api.SessionFilter) (list api.Sessions, err error) {
	const (
		defaultLimit    = 100
		interruptedRuns = 50
	)
	filter.Limit = bounded(cmp.Or(filter.Limit, defaultLimit))
	if list.Sessions, err = e.board.List(ctx, filter); err != nil {
		return list, err
	}
	list.Interrupted, err = e.runs.Interrupted(ctx, interruptedRuns)
	return list, err
}

func (e *Engine) getSession(ctx context.Context, from op.Origin, ref api.Ref) (api.SessionDetail, error) {
	detail, err := e.board.Detail(ctx, from, ref.ID)
	if err == nil {
		detail.Usage, err = e.usage.OfSession(ctx, detail.ID)
	}
	return detail, err
}

func (e *Engine) getConversation(ctx context.Context, query api.ConversationQuery) (api.Conversation, error) {
	conversation, err := e.board.Conversation(ctx, query)
	if err == nil {
		conversation.Usage, err = e.usage.OfSession(ctx, query.ID)
	}
	return conversation, err
}

func (e *Engine) continueSession(ctx context.Context, from op.Origin, in api.Handover) (api.Done, error) {
	if err := e.history.CatchUp(ctx); err != nil {
		return api.Done{}, err
	}
	s, err := e.board.Find(ctx, from, in.ID)
	if err != nil {
		return api.Done{}, err
	}
	return session.HandOver(ctx, from, s, in.Agent)
}

// sessionOfCaller returns the session that a caller works in now, or nothing. A run stores it when it starts.
func (e *Engine) sessionOfCaller(ctx context.Context, from op.Origin) string {
	if from.Session != "" || from.Run != "" {
		return from.Session
	}
	project, _ := e.memory.Project(ctx, from, "") // a run needs no project, and no session
	return e.memory.SessionOf(ctx, from, project)
}

func (e *Engine) sessionOfRun(ctx context.Context, runID string) (api.Ref, error) {
	report, err := e.runs.Report(ctx, runID)
	if err != nil {
		return api.Ref{}, err
	}
	if report.Request.Session == "" {
		return api.Ref{}, op.Errorf(api.CodeSessionNotFound,
			"cannot tell which of %s's sessions started this run", report.Client)
	}
	return api.Ref{ID: report.Request.Session}, nil
}

// recoverSession returns a session's recovery brief. The brief names the open work of the session's whole project,
// since the agent may have started some of it in an earlier session.
func (e *Engine) recoverSession(ctx context.Context, from op.Origin, id string, maxBytes int) (api.Brief, error) {
	detail, err := e.memory.FindSession(ctx, from, id)
	if err != nil {
		return api.Brief{}, err
	}
	approvals, err := e.approvals.List(ctx, 0)
	if err != nil {
		return api.Brief{}, err
	}
	unfinished, err := e.runs.List(ctx, api.RunQuery{})
	if err != nil {
		return api.Brief{}, err
	}

	var runLines []string
	otherProjectsRuns := map[string]bool{}
	for _, r := range unfinished.Runs {
		if e.mayBeOfAnotherProject(ctx, r.ID, detail.Project) {
			otherProjectsRuns[r.ID] = true
			continue
		}
		runLines = append(runLines, fmt.Sprintf("%s (%s), started by %s, is %s with %d of %d nodes done",
			r.ID, r.Graph, r.Client, r.Status, r.NodesDone, r.NodesTotal))
	}
	pending := slices.DeleteFunc(approvals.Pending, func(a api.Approval) bool { return otherProjectsRuns[a.RunID] })

	work, err := e.board.Work(ctx, detail.Session)
	if err != nil {
		return api.Brief{}, err
	}
	work.Approvals = newest(describePending(pending, detail.ID))
	work.Runs = newest(runLines)
	return e.memory.Brief(ctx, from, detail, work, maxBytes)
}

// describePending has a line for each approval of a run, and for each that the session asked, newest first.
func describePending(pending []api.Approval, sessionID string) (lines []string) {
	for _, a := range slices.Backward(pending) {
		if !a.Kind().IsOutsideRuns() {
			lines = append(lines, fmt.Sprintf("%.17s in %s (%s › %s) waits for the operator: %s",
				a.ID, a.RunID, a.Graph, a.Step, a.Question))
		} else if a.Ask.Session == sessionID {
			lines = append(lines, fmt.Sprintf("%s, which this session asked, waits for the operator: %s",
				a.ID, a.Question))
		}
	}
	return lines
}

// mayBeOfAnotherProject is true of a run that was started in the folder of another project, and where that cannot be
// ruled out.
func (e *Engine) mayBeOfAnotherProject(ctx context.Context, runID, project string) bool {
	report, err := e.runs.Report(ctx, runID)
	if err != nil {
		return true
	}
	runsProject, err := e.memory.Project(ctx, op.Origin{Folder: report.Request.Folder}, "")
	return err != nil || runsProject != "" && runsProject != project
}

// newest keeps the first lines of a list that starts with the newest, and counts the rest.
func newest(lines []string) []string {
	if len(lines) <= maxBriefed {
		return lines
	}
	return append(lines[:maxBriefed], fmt.Sprintf("and %d older ones", len(lines)-maxBriefed))
}
