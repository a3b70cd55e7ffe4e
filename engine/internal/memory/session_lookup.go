package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/op"
	"mimir/store"
)

// sessionRecords is how many of a session's latest records are shown.
const sessionRecords = 1000

// SessionOf returns the session in which a client makes a call, if that can be told. Whatever belongs to a session
// stores the result.
func (m *Memory) SessionOf(ctx context.Context, from op.Origin, project string) string {
	// If the store fails here, the caller's next query reports it.
	if s, err := m.store.Session(ctx, from.Thread); from.Thread != "" && err == nil {
		return s.ID
	}
	if id := m.sessionOfProcess(ctx, from); id != "" {
		return id
	}
	return m.onlySessionOf(ctx, from, project)
}

// sessionOfProcess returns the live session whose agent started the client. If that agent has had several, it is the
// one that was heard from last.
func (m *Memory) sessionOfProcess(ctx context.Context, from op.Origin) string {
	const wrappers = 2 // such as a shell and a launcher between the agent and its MCP server
	if from.Role != op.Agent || len(from.PIDs) == 0 {
		return ""
	}
	live, _ := m.store.WatchedSessions(ctx)
	for _, ancestor := range proc.Lineage(from.PIDs[0], 2+wrappers) {
		for _, s := range live {
			if s.PID == ancestor.PID && s.ProcessStart == ancestor.Start {
				return s.ID
			}
		}
	}
	return ""
}

// onlySessionOf returns the session that a client has running in a project, if it has exactly one. A client's name is
// its agent's name, or that name and a dash and more.
func (m *Memory) onlySessionOf(ctx context.Context, from op.Origin, project string) string {
	at := time.Now()
	candidates, _ := m.store.SessionsAround(ctx, project, at, at.Add(-IdleLimit))
	candidates = slices.DeleteFunc(candidates, func(s store.Session) bool {
		sameAgent := s.Agent == from.Client || strings.HasPrefix(from.Client, s.Agent+"-")
		return !sameAgent || isLoose(s) || stateOf(s) == api.SessionAbandoned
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

// AgentOf names the agent of a session, if that is known.
func (m *Memory) AgentOf(ctx context.Context, id string) string {
	s, _ := m.store.Session(ctx, Clean(id)) // the name only labels a write, which reports a failing store
	return s.Agent
}

// FindSession returns the session that has an id, or a part of that id, with its records. With no id it returns the
// latest session of the caller's project, or else of any project.
func (m *Memory) FindSession(ctx context.Context, from op.Origin, id string) (detail api.SessionDetail, err error) {
	if id, err = m.ResolveSession(ctx, from, id); err != nil {
		return detail, err
	}
	if detail.Session, err = m.Session(ctx, id); err != nil {
		return detail, err
	}
	detail.Records, err = m.store.SessionRecords(ctx, id, sessionRecords)
	return detail, err
}

// ResolveSession returns the whole id of the session that FindSession finds.
func (m *Memory) ResolveSession(ctx context.Context, from op.Origin, part string) (string, error) {
	part = Clean(part)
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
