package history

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/session/recall"
	"mimir/engine/op"
)

const (
	defaultHits      = 10
	maxHits          = 200
	maxQuestionBytes = 64 << 10
)

// Search returns the sessions that best answer a question.
func (h *History) Search(ctx context.Context, from op.Origin, query api.HistoryQuery) (api.HistoryFound, error) {
	return h.SearchFrom(ctx, from, query, "")
}

// SearchFrom is Search for the agent of a session, which is not shown its own current turn.
func (h *History) SearchFrom(
	ctx context.Context, from op.Origin, query api.HistoryQuery, ownSession string,
) (found api.HistoryFound, _ error) {
	if query.CatchUp {
		if err := h.CatchUp(ctx); err != nil {
			return found, err
		}
	}
	asked, err := h.questionOf(ctx, from, query)
	if err != nil {
		return found, err
	}
	if ownSession != "" {
		turn, err := h.Store.EventsOfLatestTurn(ctx, ownSession)
		if err != nil {
			return found, err
		}
		if len(turn) > 0 {
			asked.Own = ownSession
			asked.OwnSince = turn[0].At
		}
	}

	if found.Hits, err = h.Index.Find(ctx, asked); err != nil {
		return found, err
	}
	if found, err = h.withSessions(ctx, found.Hits); err != nil {
		return found, err
	}
	if !query.WithSessions {
		found.Sessions = nil
	}
	followed, err := h.Store.HistoryFolders(ctx)
	found.Followed = len(followed) > 0
	return found, err
}

// questionOf checks a query, and spells its project, its agent and its file as they are stored.
func (h *History) questionOf(ctx context.Context, from op.Origin, query api.HistoryQuery) (recall.Question, error) {
	switch {
	case len(query.Question)+len(query.File) > maxQuestionBytes:
		return recall.Question{}, op.Errorf(op.CodeTooLarge, "the question is over the limit of 64 KiB")
	case query.Limit < 0:
		return recall.Question{}, op.Errorf(op.CodeInvalidParams, "the limit must be 1 or more")
	case memory.Clean(query.Question) == "" && strings.TrimSpace(query.File) == "":
		return recall.Question{}, op.Errorf(op.CodeInvalidParams, "give a question, or a file")
	}
	query.Limit = min(cmp.Or(query.Limit, defaultHits), maxHits)
	query.File = fileOf(query.File, from.Folder)

	var err error
	query.Project, query.Agent, err = h.AsStored(ctx, from, query.Project, query.Agent)
	return recall.Question{HistoryQuery: query}, err
}

// fileOf makes a path absolute if it starts at the caller's folder. Any other stands for the end of a path.
func fileOf(typed, folder string) string {
	typed = strings.TrimSpace(typed)
	switch {
	case typed == "":
		return ""
	case strings.HasPrefix(typed, "./"), strings.HasPrefix(typed, "../"):
		return filepath.Join(folder, typed)
	}
	return filepath.Clean(typed)
}

// AsStored returns the stored names of a project and an agent that were typed as filters. Either may be empty. It
// refuses a name that no session can have, since a search would then find nothing without a word.
func (h *History) AsStored(ctx context.Context, from op.Origin, project, agent string) (_, _ string, err error) {
	if project != "" {
		if project, err = h.Memory.KnownProject(ctx, from, project); err != nil {
			return "", "", err
		}
	}
	if agent == "" {
		return project, "", nil
	}
	if named, isKnown := all.CalledBy(agent); isKnown {
		return project, named.Name(), nil
	}
	if agent == api.OwnAgent {
		return project, agent, nil
	}
	sessions, err := h.Store.SessionIDs(ctx, "", agent)
	if err == nil && len(sessions) == 0 {
		err = op.Errorf(op.CodeInvalidParams, "no session is of the agent %.60q; the agents are %s",
			agent, strings.Join(all.InteractiveNames(), ", "))
	}
	return project, agent, err
}

// withSessions gives each hit the agent, the project and the title of its session.
func (h *History) withSessions(ctx context.Context, hits []api.HistoryHit) (api.HistoryFound, error) {
	ids := make([]string, len(hits))
	for i, hit := range hits {
		ids[i] = hit.Session
	}
	sessions, err := h.Board.Describe(ctx, ids)
	found := api.HistoryFound{Hits: []api.HistoryHit{}}
	for _, hit := range hits {
		i := slices.IndexFunc(sessions, func(s api.Session) bool { return s.ID == hit.Session })
		if i < 0 { // it has just been pruned
			continue
		}
		hit.Agent = sessions[i].Agent
		hit.Project = sessions[i].Project
		hit.Title = sessions[i].Title
		found.Hits = append(found.Hits, hit)
		found.Sessions = append(found.Sessions, sessions[i])
	}
	return found, err
}
