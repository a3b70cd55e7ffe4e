package memory

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// looseSession starts the id of each project's loose session, which collects the saves that name no session.
	looseSession = "manual-save"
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
	s.Standing = old.Standing
	if old.Activity != "" { // its events say whether it has ended, and which process it has
		s.PID = old.PID
		s.EndedAt = old.EndedAt
	}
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
	if r.Kind == store.KindPrompt && s.Activity == "" { // otherwise the prompt's event does that, unless it is late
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
