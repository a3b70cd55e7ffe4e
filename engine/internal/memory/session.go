package memory

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/proc"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// idleLimit is how long a session stays live with no word from its agent.
	idleLimit = 30 * time.Minute
	// looseSession starts the id of each project's loose session, which collects the saves that name no session.
	looseSession = "manual-save"
	// sessionRecords is how many of a session's latest records are shown.
	sessionRecords = 1000
)

// StartSession registers a session, or resumes it. Engram's clients name no Agent, and call the project after their
// folder. The project of the repository there replaces such a name, unless notes were kept under the name before.
func (m *Memory) StartSession(ctx context.Context, from op.Origin, s store.Session) (_ store.Session, err error) {
	if s, err = cleanSession(s); err != nil {
		return s, err
	}
	s.Label = s.Project
	s.Directory = cmp.Or(s.Directory, Clean(from.Folder))
	from.Folder = s.Directory

	namedAfterFolder := s.Agent == "" && filepath.IsAbs(s.Directory) && s.Project == filepath.Base(s.Directory)
	if namedAfterFolder {
		keepName, err := m.hasNotesUnderFolderName(ctx, s.Directory)
		if err != nil {
			return s, err
		}
		if !keepName {
			s.Project = ""
		}
	}
	if s.Agent == "" {
		s.Agent = all.AgentOfSessionID(s.ID)
	}
	if s.Project, err = m.Project(ctx, from, s.Project); err != nil {
		return s, err
	}

	err = m.write(ctx, from, func(w writer) error { return w.startSession(&s) })
	return s, err
}

// startSession stores a session. A resumed session keeps its project, its label, its folder and its start time.
func (w writer) startSession(s *store.Session) error {
	old, _, err := optional(w.Session(w.ctx, s.ID))
	if err != nil {
		return err
	}
	if s.Project, err = w.registerProject(cmp.Or(old.Project, s.Project)); err != nil {
		return err
	}
	s.Label = cmp.Or(old.Label, s.Label, s.Project)
	s.Directory = cmp.Or(old.Directory, s.Directory)
	s.Agent = cmp.Or(s.Agent, old.Agent, w.author)
	s.AgentRef = cmp.Or(s.AgentRef, old.AgentRef)
	s.StartedAt = cmp.Or(old.StartedAt, w.now)
	s.SeenAt = w.now
	return w.PutSession(*s)
}

func cleanSession(s store.Session) (store.Session, error) {
	for _, field := range []*string{&s.ID, &s.Project, &s.Directory, &s.Agent, &s.AgentRef} {
		*field = Clean(*field)
	}
	if s.ID == "" {
		return s, op.Errorf(op.CodeInvalidParams, "a session needs an id, which may not be blank")
	}
	return s, checkNames(s.ID, s.Project, s.Directory, s.Agent, s.AgentRef)
}

// touchSession registers a record's project and marks its session as active, creating the session if need be.
// A prompt shows that a session which had ended is running again.
func (w writer) touchSession(r *store.Record, folder string) (err error) {
	if r.Project, err = w.registerProject(r.Project); err != nil {
		return err
	}
	s, found, err := optional(w.Session(w.ctx, r.Session))
	if err != nil {
		return err
	}
	if !found {
		s = store.Session{ID: r.Session, Directory: Clean(folder), Agent: w.author, StartedAt: w.now}
	}
	s.Project = cmp.Or(s.Project, r.Project)
	s.SeenAt = w.now
	if r.Kind == store.KindPrompt {
		s.EndedAt = time.Time{}
	}
	return w.PutSession(s)
}

// defaultSession returns the session for a save that names none: the client's own, or else the project's
// loose session.
func (m *Memory) defaultSession(ctx context.Context, from op.Origin, project string) string {
	if id := m.SessionOf(ctx, from, project); id != "" {
		return id
	}
	return strings.TrimSuffix(looseSession+"-"+store.AsStored(project), "-")
}

// SessionOf returns the session that a client has running in a project, if it has exactly one. A client's name is
// its agent's name, or that name and a dash and more. Whatever belongs to a session stores the result.
func (m *Memory) SessionOf(ctx context.Context, from op.Origin, project string) string {
	at := time.Now()
	// If the store fails, the caller's next query reports it.
	candidates, _ := m.store.SessionsAround(ctx, project, at, at.Add(-idleLimit))
	candidates = slices.DeleteFunc(candidates, func(s store.Session) bool {
		sameAgent := s.Agent == from.Client || strings.HasPrefix(from.Client, s.Agent+"-")
		died := s.EndedAt.IsZero() && proc.HasEnded(s.PID) && at.After(s.SeenAt)
		return !sameAgent || isLoose(s) || died
	})
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(s store.Session) bool {
			return !s.EndedAt.IsZero() || s.Directory != from.Folder
		})
	}
	if len(candidates) != 1 || candidates[0].EndedAt.Equal(at.Truncate(time.Millisecond)) {
		return ""
	}
	return candidates[0].ID
}

func isLoose(s store.Session) bool { return strings.HasPrefix(s.ID, looseSession) }

// piShutdownNotice is what pi-engram sends in place of a summary when Pi exits.
var piShutdownNotice = regexp.MustCompile(`^shutdown reason=\S* target=\S*$`)

// IsSummary reports whether the text that came with the end of a session is a real summary.
func IsSummary(text string) bool { return text != "" && !piShutdownNotice.MatchString(text) }

func summaryTitle(project string) string {
	return strings.TrimSuffix("Session summary: "+project, ": ")
}

// Summarise adds a summary to a session, and ends the session if end is set. An unknown session is created if the
// text is a real summary, and is otherwise an error.
func (m *Memory) Summarise(ctx context.Context, from op.Origin, id, text string, end bool) (api.Saved, error) {
	summary, err := m.prepare(ctx, from, store.KindSummary, api.Draft{Session: id, Content: text, Type: store.SummaryType})
	if err != nil {
		return api.Saved{}, err
	}
	summary.Title = summaryTitle(summary.Project)
	return m.writeDraft(ctx, from, api.Draft{Content: text}, func(w writer) (saved api.Saved, err error) {
		if IsSummary(summary.Content) {
			if saved, err = w.summarise(summary, from.Folder); err != nil {
				return saved, err
			}
		}
		s, err := sessionNamed(ctx, w.View, summary.Session)
		if err != nil || !end {
			return saved, err
		}
		s.SeenAt = w.now
		s.EndedAt = w.now
		return saved, w.PutSession(s)
	})
}

func (w writer) summarise(summary store.Record, folder string) (api.Saved, error) {
	if err := w.touchSession(&summary, folder); err != nil {
		return api.Saved{}, err
	}
	if last, _, err := optional(w.LastSummary(w.ctx, summary.Session)); err != nil || last.Content == summary.Content {
		return api.Saved{Record: last, Outcome: api.Duplicate}, err
	}
	return w.add(summary)
}

func sessionNamed(ctx context.Context, view store.View, id string) (store.Session, error) {
	s, err := view.Session(ctx, Clean(id))
	if errors.Is(err, store.ErrNotFound) {
		err = op.Errorf(api.CodeSessionNotFound, "session %q was not found", Clean(id))
	}
	return s, err
}

// Session returns the session with exactly that id.
func (m *Memory) Session(ctx context.Context, id string) (api.Session, error) {
	s, err := sessionNamed(ctx, m.store.View, id)
	if err != nil {
		return api.Session{}, err
	}
	return m.describe(ctx, s)
}

// AgentOf names the agent of a session, if that is known.
func (m *Memory) AgentOf(ctx context.Context, id string) string {
	s, _ := m.store.Session(ctx, Clean(id)) // the name only labels a write, which reports a failing store
	return s.Agent
}

// FindSession returns the session that has an id, or a part of that id, with its records. With no id it returns the
// latest session of the caller's project, or else of any project.
func (m *Memory) FindSession(ctx context.Context, from op.Origin, id string) (detail api.SessionDetail, err error) {
	if id, err = m.resolveSessionID(ctx, from, Clean(id)); err != nil {
		return detail, err
	}
	if detail.Session, err = m.Session(ctx, id); err != nil {
		return detail, err
	}
	detail.Records, err = m.store.SessionRecords(ctx, id, sessionRecords)
	return detail, err
}

func (m *Memory) resolveSessionID(ctx context.Context, from op.Origin, part string) (string, error) {
	if part == "" {
		return m.latestSession(ctx, from)
	}
	if _, exact, err := optional(m.store.Session(ctx, part)); exact || err != nil {
		return part, err
	}
	s, _, err := optional(m.store.SessionLike(ctx, part))
	if errors.Is(err, store.ErrAmbiguous) {
		err = op.Errorf(api.CodeSessionNotFound, "several sessions have %q in their id; give more of the id", part)
	}
	return cmp.Or(s.ID, part), err
}

func (m *Memory) latestSession(ctx context.Context, from op.Origin) (string, error) {
	own, err := m.Project(ctx, from, "")
	if err != nil {
		return "", err
	}
	for _, project := range []string{own, ""} {
		recent, err := m.store.Sessions(ctx, project, 20)
		if err != nil {
			return "", err
		}
		if len(recent) == 0 {
			continue
		}
		for _, s := range recent {
			if !isLoose(s) {
				return s.ID, nil
			}
		}
		return recent[0].ID, nil
	}
	return "", op.Errorf(api.CodeSessionNotFound, "no agent has had a session yet")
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
	sessions := make([]api.Session, len(rows))
	for i, row := range rows {
		if sessions[i], err = m.describe(ctx, row); err != nil {
			return nil, err
		}
		if len(sessions[i].Summary) > summaryBytes {
			sessions[i].Summary = search.Line(sessions[i].Summary, summaryBytes)
		}
	}
	return sessions, nil
}

// describe adds a session's state, its last summary and its counts to its stored row.
func (m *Memory) describe(ctx context.Context, row store.Session) (api.Session, error) {
	s := api.Session{Session: row, State: stateOf(row), Loose: isLoose(row)}
	s.Reopen = all.ResumeCommand(row.Agent, row.ID, row.AgentRef)
	summary, _, err := optional(m.store.LastSummary(ctx, row.ID))
	if err != nil {
		return s, err
	}
	s.Summary = summary.Content
	if s.Notes, err = m.store.CountInSession(ctx, row.ID, store.KindNote); err != nil {
		return s, err
	}
	s.Prompts, err = m.store.CountInSession(ctx, row.ID, store.KindPrompt)
	return s, err
}

func stateOf(s store.Session) api.SessionState {
	switch {
	case !s.EndedAt.IsZero() || isLoose(s): // nobody would ever end a loose session
		return api.SessionEnded
	case time.Since(s.SeenAt) > idleLimit || proc.HasEnded(s.PID):
		return api.SessionAbandoned
	}
	return api.SessionLive
}
