package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/proc"
	"mimir/store"
)

const (
	// IdleLimit is how long a session stays live with no word from its agent, if its process cannot be watched.
	IdleLimit = 30 * time.Minute
	// LineBytes is the length of a session's title, and of the line about its last action.
	LineBytes = 200
)

// Session returns the session with exactly that id.
func (m *Memory) Session(ctx context.Context, id string) (api.Session, error) {
	s, err := sessionNamed(ctx, m.store.View, id)
	if err != nil {
		return api.Session{}, err
	}
	described, err := m.Describe(ctx, []store.Session{s})
	if err != nil {
		return api.Session{}, err
	}
	return described[0], nil
}

// Sessions lists sessions, the last active first, with each summary cut to summaryBytes.
func (m *Memory) Sessions(ctx context.Context, filter api.SessionFilter, summaryBytes int) ([]api.Session, error) {
	project, err := canonicalProject(ctx, m.store.View, filter.Project)
	if err != nil {
		return nil, err
	}
	rows, err := m.store.Sessions(ctx, project, filter.Limit)
	if err != nil {
		return nil, err
	}
	if filter.AllLive && len(rows) == filter.Limit {
		if rows, err = m.withAllLive(ctx, rows, project); err != nil {
			return nil, err
		}
	}

	sessions, err := m.Describe(ctx, rows)
	for i := range sessions {
		if len(sessions[i].Summary) > summaryBytes {
			sessions[i].Summary = search.Line(sessions[i].Summary, summaryBytes)
		}
	}
	return sessions, err
}

// withAllLive appends the live sessions of a project that a list of its latest ones lacks.
func (m *Memory) withAllLive(ctx context.Context, latest []store.Session, project string) ([]store.Session, error) {
	live, err := m.store.WatchedSessions(ctx)
	for _, s := range live {
		isListed := slices.ContainsFunc(latest, func(listed store.Session) bool { return listed.ID == s.ID })
		if !isListed && (project == "" || store.AsStored(s.Project) == store.AsStored(project)) {
			latest = append(latest, s)
		}
	}
	return latest, err
}

// Describe adds to some sessions what their records and events say.
func (m *Memory) Describe(ctx context.Context, rows []store.Session) ([]api.Session, error) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	overviews, err := m.store.SessionOverviews(ctx, ids)
	if err != nil {
		return nil, err
	}
	sessions := make([]api.Session, len(rows))
	for i, row := range rows {
		sessions[i] = describe(row, overviews[i])
	}
	return sessions, nil
}

func describe(row store.Session, overview store.SessionOverview) api.Session {
	s := api.Session{
		Session:     row,
		State:       stateOf(row),
		Title:       cmp.Or(row.Name, titleOf(overview.FirstPrompt)),
		Last:        search.Line(describeLast(overview.Last), LineBytes),
		Prompts:     overview.Prompts,
		Notes:       overview.Notes,
		Loose:       isLoose(row),
		Summary:     overview.Summary,
		ContinuedIn: overview.ContinuedIn,
		Reopen:      all.ResumeCommand(row.Agent, row.ID, row.AgentRef),
	}
	if s.State != api.SessionLive {
		s.Activity = api.ActivityEnded
	} else if row.Activity == "" {
		s.Activity = api.ActivityWorking
		s.Unwatched = true
	}
	return s
}

// titleOf returns the first paragraph of a prompt, on one line.
func titleOf(prompt string) string {
	paragraph, _, _ := strings.Cut(TypedText(prompt), "\n\n")
	return search.Line(paragraph, LineBytes)
}

func describeLast(event store.SessionEvent) string {
	switch {
	case event.Kind == api.EventInterrupt:
		return "interrupted"
	case event.Kind != api.EventCall:
		return event.Text
	}
	switch action := all.ActionOfTool(event.Tool); {
	case action == api.ActionCall || event.Text == "":
		return strings.TrimSpace(event.Tool + " " + event.Text)
	case action == api.ActionRun:
		return event.Text
	default:
		return string(action) + " " + event.Text
	}
}

func stateOf(s store.Session) api.SessionState {
	switch {
	case !s.EndedAt.IsZero() || isLoose(s): // nobody would ever end a loose session
		return api.SessionEnded
	case s.Activity == api.ActivityEnded || IsAbandoned(s):
		return api.SessionAbandoned
	}
	return api.SessionLive
}

// IsAbandoned reports whether the agent of a session that has not ended is gone.
func IsAbandoned(s store.Session) bool {
	if s.ProcessStart != "" {
		return !proc.IsRunning(s.PID, s.ProcessStart)
	}
	return time.Since(s.SeenAt) > IdleLimit || s.Activity == "" && proc.HasEnded(s.PID)
}
