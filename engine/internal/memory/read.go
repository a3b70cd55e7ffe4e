package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/store"
)

const (
	usualHits = 10
	// browsePage is how many records are read at a time, where a search cannot use the index.
	browsePage = 2000
)

// Search ranks records against a question. With a blank one it lists the latest.
func (m *Memory) Search(ctx context.Context, in api.Search) (found api.Found, err error) {
	in.Query, in.Type, in.Limit = Clean(in.Query), Clean(in.Type), cmp.Or(max(in.Limit, 0), usualHits)
	if in.Project, err = canonical(ctx, m.store.View, in.Project); err != nil {
		return found, err
	}
	if in.Scope != "" {
		in.Scope = scopeOf(in.Scope)
	}
	if in.Deleted || in.Query == "" || in.Session+in.Run != "" {
		found.Hits, err = m.browse(ctx, in)
	} else {
		found, err = m.rank(ctx, in)
	}
	if in.Brief {
		for i := range found.Hits {
			if found.Hits[i].Content = ""; found.Hits[i].Properties != "" {
				found.Hits[i].Title = api.Label(found.Hits[i].Record)
			}
		}
	}
	return found, err
}

func (m *Memory) browse(ctx context.Context, in api.Search) ([]api.Hit, error) {
	filter := store.RecordFilter{Kind: store.KindNote, Project: in.Project, Scope: in.Scope, Type: in.Type, Deleted: in.Deleted, Limit: in.Limit}
	if filter.Session, filter.Run = in.Session, in.Run; in.Query != "" {
		filter.Limit = browsePage
	}
	switch {
	case in.Deleted:
		filter.Kind, filter.Limit = "", browsePage
	case in.Prompts:
		filter.Kind = store.KindPrompt
	case in.Files:
		filter = store.RecordFilter{Kind: store.KindFile, Limit: in.Limit}
	}
	hits := []api.Hit{}
	for ; len(hits) < in.Limit; filter.Offset += filter.Limit {
		records, err := m.store.Records(ctx, filter)
		if err != nil {
			return nil, err
		}
		hits = append(hits, search.Among(records, in.Query)...)
		if len(records) < filter.Limit {
			break
		}
	}
	return hits[:min(len(hits), in.Limit)], nil
}

// Ask ranks records by their words and, where it can, by their meaning.
func (m *Memory) Ask(ctx context.Context, q search.Question) (found api.Found, err error) {
	var caveat string
	if q.Text = Clean(q.Text); !q.Exact() && !slices.Contains(q.Shelves, store.PromptsShelf) {
		if q.Meaning, caveat, err = m.meaning(ctx, q); err != nil {
			return found, err
		}
	}
	err = m.store.Snapshot(ctx, func(view store.View) (err error) {
		found, err = search.Find(ctx, view, q)
		return err
	})
	found.Hybrid, found.Caveat = q.Meaning.Vector != nil, caveat
	found.FellBack = !found.Hybrid && caveat != "" && m.embedder.Model != ""
	if len(q.Text) > search.MaxQueryBytes {
		found.Caveat = strings.TrimSpace(caveat + " Only the first and last 32 KiB of the query were searched for.")
	}
	return found, err
}

func (m *Memory) meaning(ctx context.Context, q search.Question) (meaning search.Meaning, caveat string, err error) {
	gist, subjects := q.Text, []string(nil)
	if m.embedder.Model != "" {
		if gist, subjects, err = q.Gist(ctx, m.store.View); err != nil {
			return meaning, "", err
		}
	}
	meaning, caveat = m.embedder.Meaning(ctx, gist)
	meaning.Least, meaning.Subjects = q.Meaning.Least, subjects
	return meaning, caveat, nil
}

func (m *Memory) rank(ctx context.Context, in api.Search) (api.Found, error) {
	q := search.Question{
		Text: in.Query, Shelves: []store.Shelf{store.NotesShelf}, Limit: in.Limit, Meaning: search.Meaning{Least: search.UsualLeast},
		Filter: search.Filter{Project: in.Project, Type: in.Type, Scope: in.Scope, EveryWord: in.EveryWord},
	}
	if in.Prompts {
		q.Shelves[0] = store.PromptsShelf
	} else if in.Files {
		q.Shelves[0], q.Filter = store.FilesShelf, search.Filter{EveryWord: in.EveryWord}
	}
	found, err := m.Ask(ctx, q)
	if err != nil || len(found.Hits) > 0 || q.Project == "" {
		return found, err
	}
	q.Project, q.Limit = "", 2*usualHits
	others, err := m.Ask(ctx, q)
	for _, hit := range others.Hits {
		if hit.Project != "" && !slices.Contains(found.Elsewhere, hit.Project) {
			found.Elsewhere = append(found.Elsewhere, hit.Project)
		}
	}
	return found, err
}

// Get returns a live record.
func (m *Memory) Get(ctx context.Context, id int64) (api.Record, error) {
	return live(ctx, m.store.View, id)
}

// Detail returns a record, live or deleted, with its revisions and so many neighbours on each side.
func (m *Memory) Detail(ctx context.Context, id int64, before, after int) (detail api.RecordDetail, err error) {
	if detail.Record, err = stored(ctx, m.store.View, id); err != nil {
		return detail, err
	}
	if detail.Revisions, err = m.store.Revisions(ctx, id); err != nil {
		return detail, err
	}
	if detail.Kind != store.KindFile {
		detail.Before, detail.After, err = m.store.Neighbours(ctx, detail.Record, before, after)
	}
	return detail, cmp.Or(err, m.surround(ctx, &detail))
}
