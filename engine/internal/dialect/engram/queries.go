package engram

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// This file holds the HTTP routes that read. If a request names no project, it covers all projects.

// maxRecent bounds a list of recent records, whatever limit is asked for.
const maxRecent = 10_000

// projectToRead returns the project that a route reads, or an empty name for all projects.
func (s Services) projectToRead(ctx context.Context, from op.Origin, in projectScope) (string, error) {
	if in.AllProjects {
		return "", nil
	}
	if from.Folder != "" { // Mimir's own clients know their project's real name
		return s.Memory.Project(ctx, op.Origin{}, in.Project)
	}
	return s.Memory.Labelled(ctx, from, in.Project)
}

type listQuery struct {
	Limit int `json:"limit,omitempty"`
	projectScope
}

type listedSession struct {
	session
	Observations int `json:"observation_count"`
	Prompts      int `json:"prompt_count"`
}

func (s Services) recentSessions(ctx context.Context, from op.Origin, in listQuery) ([]listedSession, error) {
	project, err := s.projectToRead(ctx, from, in.projectScope)
	if err != nil {
		return nil, err
	}
	sessions, err := s.Memory.Sessions(ctx, api.SessionFilter{
		Project: project,
		Limit:   dialect.PageSize(in.Limit, 5, maxRecent),
	}, api.MaxNoteBytes)
	return dialect.ListOf(sessions, func(s api.Session) listedSession {
		return listedSession{session: sessionOf(s.Session, s.Summary), Observations: s.Notes, Prompts: s.Prompts}
	}), err
}

func (s Services) getSession(ctx context.Context, _ op.Origin, in api.Ref) (session, error) {
	found, err := s.Memory.Session(ctx, in.ID)
	return sessionOf(found.Session, found.Summary), err
}

func (s Services) recent(ctx context.Context, from op.Origin, in listQuery, prompts bool) ([]api.Hit, error) {
	project, err := s.projectToRead(ctx, from, in.projectScope)
	if err != nil {
		return nil, err
	}
	latest, err := s.searchFor(ctx, from, api.Search{
		Current: true,
		Project: project,
		Scope:   in.Scope,
		Prompts: prompts,
		Limit:   dialect.PageSize(in.Limit, 20, maxRecent),
	})
	return latest.Hits, err
}

func (s Services) recentObservations(ctx context.Context, from op.Origin, in listQuery) ([]observation, error) {
	hits, err := s.recent(ctx, from, in, false)
	return dialect.ListOf(hits, func(h api.Hit) observation { return observationOf(h.Record) }), err
}

func (s Services) recentPrompts(ctx context.Context, from op.Origin, in listQuery) ([]prompt, error) {
	hits, err := s.recent(ctx, from, in, true)
	return dialect.ListOf(hits, func(h api.Hit) prompt { return promptOf(h.Record) }), err
}

func (s Services) getObservation(ctx context.Context, from op.Origin, in api.RecordRef) (observation, error) {
	r, err := s.Memory.Get(ctx, in.ID)
	if err == nil && r.Kind == api.KindPrompt {
		err = op.Errorf(api.CodeRecordNotFound, "observation #%d was not found: that is the id of a prompt", in.ID)
	}
	s.Memory.RecordReads(ctx, from, r)
	return observationOf(r), err
}

type searchQuery struct {
	Query     string `json:"q"`
	Type      string `json:"type,omitempty"`
	Limit     int    `json:"limit,omitempty"`
	MatchMode string `json:"match_mode,omitempty"`
	projectScope
}

func (s Services) ranked(ctx context.Context, from op.Origin, in searchQuery, prompts bool) ([]api.Hit, error) {
	project, err := s.projectToRead(ctx, from, in.projectScope)
	if err != nil {
		return nil, err
	}
	answer, err := s.find(ctx, from, searchArguments(in), project, prompts)
	return answer.Hits, err
}

type rankedObservation struct {
	observation
	Rank    float64 `json:"rank"` // lower is better
	Snippet string  `json:"snippet"`
	// OlderThan is a later note that answers the question as well.
	OlderThan int64 `json:"older_than,omitempty"`
}

func (s Services) getSearch(ctx context.Context, from op.Origin, in searchQuery) ([]rankedObservation, error) {
	hits, err := s.ranked(ctx, from, in, false)
	return dialect.ListOf(hits, func(h api.Hit) rankedObservation {
		return rankedObservation{
			observation: observationOf(h.Record), Rank: -h.Score, Snippet: h.Snippet, OlderThan: standingOf(h).OlderThan,
		}
	}), err
}

func (s Services) searchPrompts(ctx context.Context, from op.Origin, in searchQuery) ([]prompt, error) {
	hits, err := s.ranked(ctx, from, in, true)
	return dialect.ListOf(hits, func(h api.Hit) prompt { return promptOf(h.Record) }), err
}

type timeline struct {
	Focus   observation `json:"focus"`
	Before  []neighbour `json:"before"`
	After   []neighbour `json:"after"`
	Session session     `json:"session_info"`
	Total   int         `json:"total_in_range"`
}

type neighbour struct {
	observation
	IsFocus bool `json:"is_focus"`
}

func (s Services) getTimeline(ctx context.Context, from op.Origin, in timelineArguments) (timeline, error) {
	detail, session, err := s.loadTimeline(ctx, from, in)
	neighbourOf := func(r api.Record) neighbour { return neighbour{observation: observationOf(r)} }
	return timeline{
		Focus:   observationOf(detail.Record),
		Before:  dialect.ListOf(detail.Before, neighbourOf),
		After:   dialect.ListOf(detail.After, neighbourOf),
		Session: sessionOf(session.Session, session.Summary),
		Total:   session.Notes,
	}, err
}

type contextQuery struct {
	contextArguments
	// For each of these counts, zero means the default and a negative number means none.
	Observations int `json:"observations,omitempty"`
	Prompts      int `json:"prompts,omitempty"`
	Sessions     int `json:"sessions,omitempty"`
	Pinned       int `json:"pinned,omitempty"`
}

type contextReply struct {
	Context string `json:"context"`
}

func (s Services) getContext(ctx context.Context, from op.Origin, in contextQuery) (contextReply, error) {
	project, err := s.projectToRead(ctx, from, in.projectScope)
	if err != nil {
		return contextReply{}, err
	}
	recall := in.recall(project)
	recall.Notes = countOr(in.Observations, recall.Notes)
	recall.Prompts = countOr(in.Prompts, recall.Prompts)
	recall.Sessions = countOr(in.Sessions, recall.Sessions)
	recall.Pinned = countOr(in.Pinned, recall.Pinned)
	text, err := s.Memory.Context(ctx, from, recall)
	return contextReply{Context: text}, err
}

// countOr returns how many items of one kind to recall: fallback if asked is zero, and none if it is negative.
func countOr(asked, fallback int) int {
	if asked < 0 {
		return 0
	}
	return dialect.PageSize(asked, fallback, maxListed)
}

type briefQuery struct {
	SessionID string `json:"session_id"`
}

func (s Services) getBrief(ctx context.Context, from op.Origin, in briefQuery) (contextReply, error) {
	brief, err := s.Recover(ctx, from, memory.Clean(in.SessionID), 0)
	return contextReply{Context: brief.Text}, err
}

func (s Services) getStats(ctx context.Context, from op.Origin, in projectScope) (totals, error) {
	project, err := s.projectToRead(ctx, from, in)
	if err != nil {
		return totals{}, err
	}
	return s.totals(ctx, project)
}
