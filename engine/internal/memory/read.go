package memory

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/store"
)

const (
	defaultHits = 10
	// browsePage is how many records are read at a time, where a search cannot use the index.
	browsePage = 2000
)

// Search ranks records against a query. With a blank query it lists the latest records.
func (m *Memory) Search(ctx context.Context, in api.Search) (found api.Found, err error) {
	in.Query = Clean(in.Query)
	in.Type = Clean(in.Type)
	if in.Limit <= 0 {
		in.Limit = defaultHits
	}
	if in.Project, err = canonicalProject(ctx, m.store.View, in.Project); err != nil {
		return found, err
	}
	if in.Scope != "" {
		in.Scope = normalScope(in.Scope)
	}

	if in.Deleted || in.Query == "" || in.Session != "" || in.Run != "" {
		found.Hits, err = m.browse(ctx, in)
	} else {
		found, err = m.rank(ctx, in)
	}

	if in.Brief {
		for i := range found.Hits {
			hit := &found.Hits[i]
			hit.Content = ""
			if hit.Properties != "" {
				hit.Title = api.Label(hit.Record)
			}
		}
	}
	return found, err
}

// browse answers a search that the index cannot, by reading records in pages, the latest first.
func (m *Memory) browse(ctx context.Context, in api.Search) ([]api.Hit, error) {
	filter := store.RecordFilter{
		Kind: store.KindNote, Project: in.Project, Scope: in.Scope, Type: in.Type,
		Session: in.Session, Run: in.Run, Deleted: in.Deleted, Limit: in.Limit,
	}
	if in.Query != "" {
		filter.Limit = browsePage
	}
	switch {
	case in.Deleted:
		filter.Kind = ""
		filter.Limit = browsePage
	case in.Prompts:
		filter.Kind = store.KindPrompt
	case in.Files:
		filter = store.RecordFilter{Kind: store.KindFile, Limit: in.Limit}
	}

	hits := []api.Hit{}
	for len(hits) < in.Limit {
		records, err := m.store.Records(ctx, filter)
		if err != nil {
			return nil, err
		}
		hits = append(hits, search.MatchAnyWord(records, in.Query)...)
		if len(records) < filter.Limit {
			break
		}
		filter.Offset += filter.Limit
	}
	return hits[:min(len(hits), in.Limit)], nil
}

// Ask ranks records by their words and, where it can, by their meaning.
func (m *Memory) Ask(ctx context.Context, q search.Question) (found api.Found, err error) {
	q.Text = Clean(q.Text)
	var caveat string
	if !q.Exact() && !slices.Contains(q.Shelves, store.PromptsShelf) { // prompts are not embedded
		if q.Embedding, caveat, err = m.embed(ctx, q); err != nil {
			return found, err
		}
	}

	err = m.store.Snapshot(ctx, func(view store.View) (err error) {
		found, err = search.Find(ctx, view, q)
		return err
	})
	found.Hybrid = q.Embedding.Vector != nil
	found.Caveat = caveat
	found.FellBack = !found.Hybrid && caveat != "" && m.embedder.Model != ""
	if len(q.Text) > search.MaxQueryBytes {
		found.Caveat = strings.TrimSpace(caveat + " Only the first and last 32 KiB of the query were searched for.")
	}
	return found, err
}

// embed returns a question's vector. The caveat says why there is none, or what the stored vectors do not cover.
func (m *Memory) embed(ctx context.Context, q search.Question) (_ search.QuestionVector, caveat string, err error) {
	text := q.Text
	var subjects []string
	if m.embedder.Model != "" {
		if text, subjects, err = q.TextToEmbed(ctx, m.store.View); err != nil {
			return search.QuestionVector{}, "", err
		}
	}
	vector, caveat := m.embedder.EmbedQuestion(ctx, text)
	vector.MinCosine = q.Embedding.MinCosine
	vector.Subjects = subjects
	return vector, caveat, nil
}

// rank answers a search from the index. If the project has no hits, it names the other projects that have some.
func (m *Memory) rank(ctx context.Context, in api.Search) (api.Found, error) {
	q := search.Question{
		Text:      in.Query,
		Shelves:   []store.Shelf{store.NotesShelf},
		Limit:     in.Limit,
		Embedding: search.QuestionVector{MinCosine: search.DefaultMinCosine},
		Filter:    search.Filter{Project: in.Project, Type: in.Type, Scope: in.Scope, EveryWord: in.EveryWord},
	}
	if in.Prompts {
		q.Shelves[0] = store.PromptsShelf
	} else if in.Files {
		q.Shelves[0] = store.FilesShelf
		q.Filter = search.Filter{EveryWord: in.EveryWord}
	}
	found, err := m.Ask(ctx, q)
	if err != nil || len(found.Hits) > 0 || q.Project == "" {
		return found, err
	}

	q.Project = ""
	q.Limit = 2 * defaultHits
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
	return findLiveRecord(ctx, m.store.View, id)
}

// Detail returns a record, live or deleted, with its revisions and up to before and after neighbouring records.
func (m *Memory) Detail(ctx context.Context, id int64, before, after int) (detail api.RecordDetail, err error) {
	if detail.Record, err = findRecord(ctx, m.store.View, id); err != nil {
		return detail, err
	}
	if detail.Revisions, err = m.store.Revisions(ctx, id); err != nil {
		return detail, err
	}
	if detail.Kind != store.KindFile {
		if detail.Before, detail.After, err = m.store.Neighbours(ctx, detail.Record, before, after); err != nil {
			return detail, err
		}
	}
	err = m.addRelated(ctx, &detail)
	return detail, err
}
