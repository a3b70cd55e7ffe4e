package engram

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// The routes that read. With no project they cover all.

// mostRecent bounds a list of recent records, whatever limit is asked for.
const mostRecent = 10_000

func (s Services) covered(ctx context.Context, from op.Origin, in reach) (string, error) {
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
	reach
}

type listedSession struct {
	session
	Observations int `json:"observation_count"`
	Prompts      int `json:"prompt_count"`
}

func (s Services) recentSessions(ctx context.Context, from op.Origin, in listQuery) ([]listedSession, error) {
	project, err := s.covered(ctx, from, in.reach)
	if err != nil {
		return nil, err
	}
	sessions, err := s.Memory.Sessions(ctx, api.SessionFilter{Project: project, Limit: dialect.PageSize(in.Limit, 5, mostRecent)}, api.MaxNoteBytes)
	return dialect.ListOf(sessions, func(s api.Session) listedSession {
		return listedSession{sessionOf(s.Session, s.Summary), s.Notes, s.Prompts}
	}), err
}

func (s Services) recent(ctx context.Context, from op.Origin, in listQuery, prompts bool) ([]api.Hit, error) {
	project, err := s.covered(ctx, from, in.reach)
	if err != nil {
		return nil, err
	}
	latest, err := s.Memory.Search(ctx, api.Search{Project: project, Scope: in.Scope, Prompts: prompts, Limit: dialect.PageSize(in.Limit, 20, mostRecent)})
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

func (s Services) getObservation(ctx context.Context, _ op.Origin, in api.RecordRef) (observation, error) {
	r, err := s.Memory.Get(ctx, in.ID)
	if err == nil && r.Kind == api.KindPrompt {
		err = op.Errorf(api.CodeRecordNotFound, "observation #%d was not found: that is the id of a prompt", in.ID)
	}
	return observationOf(r), err
}

type searchQuery struct {
	Query     string `json:"q"`
	Type      string `json:"type,omitempty"`
	Limit     int    `json:"limit,omitempty"`
	MatchMode string `json:"match_mode,omitempty"`
	reach
}

func (s Services) ranked(ctx context.Context, from op.Origin, in searchQuery, prompts bool) ([]api.Hit, error) {
	project, err := s.covered(ctx, from, in.reach)
	if err != nil {
		return nil, err
	}
	answer, err := s.find(ctx, searchArguments(in), project, prompts)
	return answer.Hits, err
}

type rankedObservation struct {
	observation
	Rank    float64 `json:"rank"` // the lowest is the best
	Snippet string  `json:"snippet"`
}

func (s Services) getSearch(ctx context.Context, from op.Origin, in searchQuery) ([]rankedObservation, error) {
	hits, err := s.ranked(ctx, from, in, false)
	return dialect.ListOf(hits, func(h api.Hit) rankedObservation {
		return rankedObservation{observationOf(h.Record), -h.Score, h.Snippet}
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
	detail, session, err := s.around(ctx, from, in)
	beside := func(r api.Record) neighbour { return neighbour{observation: observationOf(r)} }
	return timeline{
		observationOf(detail.Record), dialect.ListOf(detail.Before, beside), dialect.ListOf(detail.After, beside), sessionOf(session.Session, session.Summary), session.Notes,
	}, err
}

type contextQuery struct {
	amounts
	// For each of these, zero is the usual number and less is none.
	Observations int `json:"observations,omitempty"`
	Prompts      int `json:"prompts,omitempty"`
	Sessions     int `json:"sessions,omitempty"`
	Pinned       int `json:"pinned,omitempty"`
}

type contextReply struct {
	Context string `json:"context"`
}

func (s Services) getContext(ctx context.Context, from op.Origin, in contextQuery) (contextReply, error) {
	project, err := s.covered(ctx, from, in.reach)
	if err != nil {
		return contextReply{}, err
	}
	recall := in.recall(project)
	for count, asked := range map[*int]int{&recall.Notes: in.Observations, &recall.Prompts: in.Prompts, &recall.Sessions: in.Sessions, &recall.Pinned: in.Pinned} {
		if *count = dialect.PageSize(asked, *count, mostListed); asked < 0 {
			*count = 0
		}
	}
	text, err := s.Memory.Context(ctx, recall)
	return contextReply{text}, err
}

type briefQuery struct {
	SessionID string `json:"session_id"`
}

func (s Services) getBrief(ctx context.Context, from op.Origin, in briefQuery) (contextReply, error) {
	brief, err := s.Recover(ctx, from, memory.Clean(in.SessionID), 0)
	return contextReply{brief.Text}, err
}

func (s Services) getStats(ctx context.Context, from op.Origin, in reach) (totals, error) {
	project, err := s.covered(ctx, from, in)
	if err != nil {
		return totals{}, err
	}
	return s.totals(ctx, project)
}
