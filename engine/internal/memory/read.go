package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	defaultHits = 10
	// browsePage is how many records are read at a time, where a search cannot use the index.
	browsePage = 2000
	// filteredHits is how many hits are ranked for a filter that the index does not know.
	filteredHits = 1000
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

	if in.Order != "" && !slices.Contains(api.RecordOrders(), in.Order) {
		return found, op.Errorf(op.CodeInvalidParams, "the order must be one of %v, not %q", api.RecordOrders(), in.Order)
	}

	switch {
	case in.Deleted || in.Superseded || in.Query == "" || in.Session != "" || in.Run != "":
		found, err = m.browse(ctx, in)
	case in.Author != "" || in.OlderThan != 0 || in.NewerThan != 0:
		found, err = m.rankAndFilter(ctx, in)
	default:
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

// filterOf returns the filter for the records that a search covers, whatever its query.
func filterOf(in api.Search) store.RecordFilter {
	filter := store.RecordFilter{
		Kind: store.KindNote, Project: in.Project, Scope: in.Scope, Type: in.Type, Session: in.Session, Run: in.Run,
		Author: Clean(in.Author), Deleted: in.Deleted, Superseded: in.Superseded, Current: in.Current,
	}
	switch {
	case in.Deleted:
		filter.Kind = ""
	case in.Prompts:
		filter.Kind = store.KindPrompt
	case in.Files:
		filter = store.RecordFilter{Kind: store.KindFile}
	}
	if in.OlderThan != 0 {
		filter.ChangedBefore = time.Now().Add(-in.OlderThan)
	}
	if in.NewerThan != 0 {
		filter.ChangedAfter = time.Now().Add(-in.NewerThan)
	}
	filter.Order = in.Order
	return filter
}

// browse lists records. It also answers a search that the index cannot, by reading the list in pages.
func (m *Memory) browse(ctx context.Context, in api.Search) (found api.Found, err error) {
	filter := filterOf(in)
	filter.Limit = browsePage
	if in.Query == "" {
		filter.Limit = in.Limit
		filter.Offset = max(in.Offset, 0)
	}
	if in.Query == "" && in.Brief {
		if found.Total, err = m.store.CountRecords(ctx, filter); err != nil {
			return found, err
		}
	}

	hits := []api.Hit{}
	for len(hits) < in.Limit {
		records, err := m.store.Records(ctx, filter)
		if err != nil {
			return found, err
		}
		hits = append(hits, search.MatchAnyWord(records, in.Query)...)
		if len(records) < filter.Limit {
			break
		}
		filter.Offset += filter.Limit
	}
	found.Hits = hits[:min(len(hits), in.Limit)]
	return found, nil
}

// rankAndFilter answers a search by author or by age, which the index does not know, from the best hits of any.
func (m *Memory) rankAndFilter(ctx context.Context, in api.Search) (api.Found, error) {
	wanted := in.Limit
	in.Limit = filteredHits
	found, err := m.rank(ctx, in)
	filter := filterOf(in)
	if len(found.Hits) == filteredHits {
		caveat := fmt.Sprintf("Only the best %d hits were filtered; add a word to reach others.", filteredHits)
		found.Caveat = strings.TrimSpace(found.Caveat + " " + caveat)
	}
	found.Hits = slices.DeleteFunc(found.Hits, func(hit api.Hit) bool {
		isByOther := filter.Author != "" && !strings.EqualFold(hit.Author, filter.Author)
		isTooNew := in.OlderThan != 0 && !hit.UpdatedAt.Before(filter.ChangedBefore)
		return isByOther || isTooNew || hit.UpdatedAt.Before(filter.ChangedAfter)
	})
	found.Hits = found.Hits[:min(len(found.Hits), wanted)]
	return found, err
}

// Authors lists who wrote the most notes of a project, or of all.
func (m *Memory) Authors(ctx context.Context, in api.ReviewQuery) (list api.Authors, _ error) {
	const listed = 100
	project, err := canonicalProject(ctx, m.store.View, in.Project)
	if err == nil {
		list.Authors, err = m.store.Authors(ctx, project, listed)
	}
	return list, err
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
