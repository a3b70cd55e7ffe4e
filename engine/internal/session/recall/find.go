package recall

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/store"
)

const (
	// The texts of eventsRead events of each of the best sessions are read, to see how the words stand in them. Those are
	// extraSessions more sessions than were asked for.
	eventsRead    = 2
	extraSessions = 8
	// phraseDepth multiplies both for a question with a quoted phrase, which few of the candidates may have.
	phraseDepth = 5
	// closenessWeight and sentenceWeight are what it counts for that the words stand side by side, and in one sentence.
	closenessWeight = 1.5
	sentenceWeight  = 0.2
	// maxFileEvents is how many of the latest calls on files of one name are looked at.
	maxFileEvents = 5000
)

// Question is what a search is asked. Its project and its agent are as they are stored.
type Question struct {
	api.HistoryQuery
	// The events of the session Own since OwnSince are left out, so that an agent does not find what it was just asked.
	Own      string
	OwnSince time.Time
}

// Find returns a hit for each of the sessions that best answer a question, best first. A hit has only the session's id.
func (x *Index) Find(ctx context.Context, asked Question) (hits []api.HistoryHit, _ error) {
	err := x.Store.Snapshot(ctx, func(view store.View) error {
		s, err := x.snapshot(ctx, view)
		if err != nil {
			return err
		}
		hits, err = s.find(ctx, asked)
		return err
	})
	return hits, err
}

func (s snapshot) find(ctx context.Context, asked Question) ([]api.HistoryHit, error) {
	allows, err := s.sessionsOf(ctx, asked.Project, asked.Agent)
	if err != nil {
		return nil, err
	}
	r := newRanking(s, allows, s.hider(asked))
	query := search.ParseQuery(withoutFraming(asked.Question))
	if asked.File != "" {
		latest, err := r.keepSessionsOnFile(ctx, asked.File)
		if err != nil {
			return nil, err
		}
		if len(query.Words) == 0 {
			return r.hits(ctx, query, latest[:min(len(latest), asked.Limit)], asked)
		}
	}

	for i, word := range query.Words {
		if query.Words[i], err = r.addWord(ctx, word); err != nil {
			return nil, err
		}
	}
	depth := 1
	if query.HasPhrase() {
		depth = phraseDepth
	}
	candidates := r.candidates(datesIn(asked.Question), depth*(asked.Limit+extraSessions), depth*eventsRead)
	return r.hits(ctx, query, candidates, asked)
}

// sessionsOf says, by its place, whether each session is of a project and an agent.
func (s snapshot) sessionsOf(ctx context.Context, project, agent string) ([]bool, error) {
	if project == "" && agent == "" {
		return slices.Repeat([]bool{true}, len(s.sessions)), nil
	}
	ids, err := s.view.SessionIDs(ctx, project, agent)
	allows := make([]bool, len(s.sessions))
	for _, id := range ids {
		if place, isIndexed := s.places[sessionDigest(id)]; isIndexed {
			allows[place] = true
		}
	}
	return allows, err
}

// hider returns the test for the events that a question leaves out.
func (s snapshot) hider(asked Question) func(indexedEvent) bool {
	own, hasOwn := s.places[sessionDigest(asked.Own)]
	since := asked.Since.Unix() / 60
	ownSince := asked.OwnSince.Unix() / 60
	return func(event indexedEvent) bool {
		minutes := int64(event.minutes)
		return minutes < since || hasOwn && int(event.session) == own && minutes >= ownSince
	}
}

// keepSessionsOnFile leaves out the sessions that have no call on a file. It returns the latest such call of each of
// the others, the latest first.
func (r *ranking) keepSessionsOnFile(ctx context.Context, file string) (latest []candidate, _ error) {
	lists, err := r.lists(ctx, fileTerm(file), fileTerm(file))
	if err != nil {
		return nil, err
	}
	var calls []candidate
	for place := range postings(lists, r.corpus) {
		if event := r.events[place]; r.allows[event.session] && !r.isHidden(event) {
			calls = append(calls, candidate{place: place, score: float64(event.minutes)})
		}
	}
	slices.SortFunc(calls, byScore)
	calls = calls[:min(len(calls), maxFileEvents)]
	events, err := r.read(ctx, calls)
	if err != nil {
		return nil, err
	}
	folders, err := r.foldersOf(ctx, events)

	clear(r.allows)
	for _, call := range calls {
		indexed := r.events[call.place]
		event := events[indexed.id]
		if !r.allows[indexed.session] && isOnFile(event, folders[event.Session], file) {
			r.allows[indexed.session] = true
			latest = append(latest, call)
		}
	}
	return latest, err
}

func (r *ranking) foldersOf(ctx context.Context, events map[int64]store.SessionEvent) (map[string]string, error) {
	var ids []string
	for _, event := range events {
		ids = append(ids, event.Session)
	}
	slices.Sort(ids)
	sessions, err := r.view.SessionsByID(ctx, slices.Compact(ids))
	folders := map[string]string{}
	for _, s := range sessions {
		folders[s.ID] = s.Directory
	}
	return folders, err
}

// isOnFile reports whether a call in a folder names a file, which is given by its whole path or by the end of that.
func isOnFile(call store.SessionEvent, folder, file string) bool {
	return slices.ContainsFunc(pathsIn(call), func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join("/", folder, path)
		}
		return path == file || !filepath.IsAbs(file) && strings.HasSuffix(path, "/"+file)
	})
}

// read returns the events of some candidates by their ids. One that has been deleted meanwhile is missing.
func (r *ranking) read(ctx context.Context, candidates []candidate) (map[int64]store.SessionEvent, error) {
	ids := make([]int64, len(candidates))
	for i, c := range candidates {
		ids[i] = r.events[c.place].id
	}
	events, err := r.view.EventsByID(ctx, ids)
	byID := make(map[int64]store.SessionEvent, len(events))
	for _, event := range events {
		byID[event.ID] = event
	}
	return byID, err
}

// hits reads the candidates' texts, adds what the order of their words is worth, and keeps the best of each session.
func (r *ranking) hits(
	ctx context.Context, query search.Query, candidates []candidate, asked Question,
) ([]api.HistoryHit, error) {
	events, err := r.read(ctx, candidates)
	bonusFor := answerBonus(asked.Question)
	var matching []candidate
	for _, c := range candidates {
		text := events[r.events[c.place].id].Text
		if closeness, matches := query.Closeness(text); matches && text != "" {
			c.score += closenessWeight*closeness + sentenceWeight*query.BestSentence(text) + bonusFor(text)
			matching = append(matching, c)
		}
	}
	slices.SortFunc(matching, byScore)

	hits := []api.HistoryHit{}
	isListed := map[string]bool{}
	for _, c := range matching {
		event := events[r.events[c.place].id]
		if isListed[event.Session] || len(hits) == asked.Limit {
			continue
		}
		isListed[event.Session] = true
		hit := api.HistoryHit{Session: event.Session, Event: event.ID, Kind: event.Kind, At: event.At}
		hit.Snippet, hit.Matched = query.Excerpt(event.Text)
		if len(query.Words) > 0 {
			hit.Score = c.score
		}
		hits = append(hits, hit)
	}
	return hits, err
}
