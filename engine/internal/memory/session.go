package memory

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// idleLimit is how long a session stays live with no word from its agent.
	idleLimit = 30 * time.Minute
	// looseSession collects, for each project, the saves that name no session.
	looseSession = "manual-save"
	// sessionRecords is how many of a session's latest records are shown.
	sessionRecords = 1000
)

// StartSession registers a session, or takes it up again. Engram's clients name
// no Agent, and call the project after their folder. Such a name yields to the
// project of the repository there, unless notes were kept under it before.
func (m *Memory) StartSession(ctx context.Context, from op.Origin, s store.Session) (_ store.Session, err error) {
	if s, err = cleanedSession(s); err != nil {
		return s, err
	}
	s.Label, s.Directory = s.Project, cmp.Or(s.Directory, Clean(from.Folder))
	if from.Folder = s.Directory; s.Agent == "" && filepath.IsAbs(s.Directory) && s.Project == filepath.Base(s.Directory) {
		if keeps, err := m.keepsItsName(ctx, s.Directory); err != nil {
			return s, err
		} else if !keeps {
			s.Project = ""
		}
	}
	if s.Agent == "" && piSession.MatchString(s.ID) {
		s.Agent = "pi"
	}
	if s.Project, err = m.Project(ctx, from, s.Project); err != nil {
		return s, err
	}
	err = m.write(ctx, from, func(w writer) error {
		old, _, err := optional(w.Session(ctx, s.ID))
		if err == nil {
			s.Project, err = w.register(cmp.Or(old.Project, s.Project))
		}
		if err != nil {
			return err
		}
		s.Label, s.Directory = cmp.Or(old.Label, s.Label, s.Project), cmp.Or(old.Directory, s.Directory)
		s.Agent, s.AgentRef = cmp.Or(s.Agent, old.Agent, w.author), cmp.Or(s.AgentRef, old.AgentRef)
		s.StartedAt, s.SeenAt = cmp.Or(old.StartedAt, w.now), w.now
		return w.PutSession(s)
	})
	return s, err
}

func cleanedSession(s store.Session) (store.Session, error) {
	for _, field := range []*string{&s.ID, &s.Project, &s.Directory, &s.Agent, &s.AgentRef} {
		*field = Clean(*field)
	}
	if s.ID == "" {
		return s, op.Errorf(op.CodeInvalidParams, "a session needs an id, which may not be blank")
	}
	return s, checkNames(s.ID, s.Project, s.Directory, s.Agent, s.AgentRef)
}

// attend notes that a record is being written in its session, which it makes if
// need be. A prompt shows that a session which had ended is going again.
func (w writer) attend(r *store.Record, folder string) (err error) {
	if r.Project, err = w.register(r.Project); err != nil {
		return err
	}
	s, found, err := optional(w.Session(w.ctx, r.Session))
	if err != nil {
		return err
	}
	if !found {
		s = store.Session{ID: r.Session, Directory: Clean(folder), Agent: w.author, StartedAt: w.now}
	}
	if s.Project, s.SeenAt = cmp.Or(s.Project, r.Project), w.now; r.Kind == store.KindPrompt {
		s.EndedAt = time.Time{}
	}
	return w.PutSession(s)
}

// usualSession is where a save goes that names no session.
func (m *Memory) usualSession(ctx context.Context, from op.Origin, project string) string {
	return cmp.Or(m.SessionOf(ctx, from, project), strings.TrimSuffix(looseSession+"-"+store.AsStored(project), "-"))
}

// SessionOf returns the session that a client has going in a project, if it has just one.
func (m *Memory) SessionOf(ctx context.Context, from op.Origin, project string) string {
	return m.SessionAt(ctx, from, project, time.Now())
}

// SessionAt is SessionOf for a time. A client goes by its agent's name, or by one that starts so.
func (m *Memory) SessionAt(ctx context.Context, from op.Origin, project string, at time.Time) string {
	going, _ := m.store.SessionsAround(ctx, project, at, at.Add(-idleLimit)) // it is only a guess, and whatever follows meets the same fault
	going = slices.DeleteFunc(going, func(s store.Session) bool {
		died := s.EndedAt.IsZero() && hasDied(s) && at.Sub(s.SeenAt) > 0
		return s.Agent != from.Client && !strings.HasPrefix(from.Client, s.Agent+"-") || isLoose(s) || died
	})
	if len(going) > 1 {
		going = slices.DeleteFunc(going, func(s store.Session) bool { return !s.EndedAt.IsZero() || s.Directory != from.Folder })
	}
	if len(going) != 1 || going[0].EndedAt.Equal(at.Truncate(time.Millisecond)) {
		return ""
	}
	return going[0].ID
}

func hasDied(s store.Session) bool {
	return s.PID > 0 && errors.Is(syscall.Kill(s.PID, 0), syscall.ESRCH)
}

func isLoose(s store.Session) bool { return strings.HasPrefix(s.ID, looseSession) }

// farewell is what pi-engram sends in place of a summary when Pi exits.
var farewell = regexp.MustCompile(`^shutdown reason=\S* target=\S*$`)

// IsSummary reports whether a text that came with the end of a session says anything.
func IsSummary(text string) bool { return text != "" && !farewell.MatchString(text) }

func summaryTitle(project string) string {
	return strings.TrimSuffix("Session summary: "+project, ": ")
}

// Summarise adds a summary to a session's earlier ones, and with end it ends the
// session. An unknown session is made for a summary, and is otherwise an error.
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
		s.SeenAt, s.EndedAt = w.now, w.now
		return saved, w.PutSession(s)
	})
}

func (w writer) summarise(summary store.Record, folder string) (api.Saved, error) {
	if err := w.attend(&summary, folder); err != nil {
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
	s, _ := m.store.Session(ctx, Clean(id)) // it only labels a write, which reports the same fault
	return s.Agent
}

// FindSession returns the session with an id or a part of one, with its records.
// With no id it is the latest of the caller's project, or else of any.
func (m *Memory) FindSession(ctx context.Context, from op.Origin, id string) (detail api.SessionDetail, err error) {
	if id, err = m.wholeID(ctx, from, Clean(id)); err != nil {
		return detail, err
	}
	if detail.Session, err = m.Session(ctx, id); err != nil {
		return detail, err
	}
	detail.Records, err = m.store.SessionRecords(ctx, id, sessionRecords)
	return detail, err
}

func (m *Memory) wholeID(ctx context.Context, from op.Origin, part string) (string, error) {
	if part == "" {
		return m.latestSession(ctx, from)
	}
	if _, exact, err := optional(m.store.Session(ctx, part)); exact || err != nil {
		return part, err
	}
	s, _, err := optional(m.store.SessionLike(ctx, part))
	if errors.Is(err, store.ErrAmbiguous) {
		err = op.Errorf(api.CodeSessionNotFound, "several sessions have %q in their id; give more of it", part)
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
		if len(recent) > 0 {
			return recent[max(0, slices.IndexFunc(recent, func(s store.Session) bool { return !isLoose(s) }))].ID, nil
		}
	}
	return "", op.Errorf(api.CodeSessionNotFound, "no agent has had a session yet")
}

// Sessions lists sessions, the last active first, with each summary cut to so many bytes.
func (m *Memory) Sessions(ctx context.Context, filter api.SessionFilter, summaryBytes int) ([]api.Session, error) {
	project, err := canonical(ctx, m.store.View, filter.Project)
	if err != nil {
		return nil, err
	}
	rows, err := m.store.Sessions(ctx, project, filter.Limit)
	sessions := make([]api.Session, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		if sessions[i], err = m.describe(ctx, rows[i]); len(sessions[i].Summary) > summaryBytes {
			sessions[i].Summary = search.Line(sessions[i].Summary, summaryBytes)
		}
	}
	return sessions, err
}

func (m *Memory) describe(ctx context.Context, row store.Session) (api.Session, error) {
	s := api.Session{Session: row, State: stateOf(row), Loose: isLoose(row), Reopen: reopening(row)}
	last, _, err := optional(m.store.LastSummary(ctx, row.ID))
	if s.Summary = last.Content; err == nil {
		s.Notes, err = m.store.CountInSession(ctx, row.ID, store.KindNote)
	}
	if err == nil {
		s.Prompts, err = m.store.CountInSession(ctx, row.ID, store.KindPrompt)
	}
	return s, err
}

func stateOf(s store.Session) api.SessionState {
	switch {
	case !s.EndedAt.IsZero() || isLoose(s): // nobody ends a loose one
		return api.SessionEnded
	case time.Since(s.SeenAt) > idleLimit || hasDied(s):
		return api.SessionAbandoned
	}
	return api.SessionLive
}

// piSession is the name that Pi gives a session's file: a time, and then its id.
var piSession = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\dZ-]+_([0-9a-f][0-9a-f-]{7,})$`)

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// reopening returns the command that takes a session up again. An agent wrote
// its parts, so none may be the program, or pass for a flag.
func reopening(s store.Session) []string {
	if s.Agent == "pi" && filepath.IsAbs(s.AgentRef) {
		return []string{"pi", "--session", s.AgentRef}
	}
	if resume := map[string][]string{"claude-code": {"claude", "--resume"}, "codex": {"codex", "resume"}}[s.Agent]; resume != nil && uuid.MatchString(s.ID) {
		return append(resume, s.ID)
	}
	if parts := piSession.FindStringSubmatch(s.ID); parts != nil {
		return []string{"pi", "--session", parts[1]}
	}
	return nil
}
