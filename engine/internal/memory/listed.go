package memory

import (
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/store"
)

const (
	shownLinks   = 200
	shownEntries = 500
)

// surround adds a record's links, its lock and its todos.
func (m *Memory) surround(ctx context.Context, detail *api.RecordDetail) error {
	g := m.Graph(ctx)
	links, err := g.LinksOf(store.LinkFilter{WithDeleted: true, Limit: shownLinks + 1}, detail.ID)
	if err != nil {
		return err
	}
	detail.Links, detail.MoreLinks = []api.Linked{}, len(links) > shownLinks
	for _, link := range links[:min(len(links), shownLinks)] {
		others, err := g.Nodes(link.Other(detail.ID))
		if err != nil {
			return err
		}
		for _, other := range others {
			detail.Links = append(detail.Links, api.Linked{Link: link, To: brief(other)})
		}
	}
	if detail.Lock, err = g.Lock(detail.ID); err == nil && detail.Class == api.ClassTodoList {
		detail.Todos, err = g.Tally(detail.ID)
	}
	return err
}

func brief(r store.Record) store.Record {
	r.Title, r.Content = api.Label(r), ""
	return r
}

// TodoLists returns the lists with their progress, the last changed first, and then the open todos that are in none.
func (m *Memory) TodoLists(ctx context.Context) (listed api.Listed, _ error) {
	lists, err := m.store.Records(ctx, store.RecordFilter{Class: api.ClassTodoList, Limit: shownEntries + 1})
	listed = api.Listed{Entries: []api.Entry{}, Cut: len(lists) > shownEntries}
	for i := 0; i < min(len(lists), shownEntries) && err == nil; i++ {
		entry := api.Entry{Record: brief(lists[i])}
		entry.Todos, err = m.Graph(ctx).Tally(entry.ID)
		listed.Entries = append(listed.Entries, entry)
	}
	if err != nil {
		return listed, err
	}
	loose, err := m.store.LooseTodos(ctx, shownEntries+1)
	for _, todo := range loose[:min(len(loose), shownEntries)] {
		listed.Entries = append(listed.Entries, api.Entry{Record: brief(todo)})
	}
	listed.Cut = listed.Cut || len(loose) > shownEntries
	return listed, err
}

// Locked returns the records whose locks have not been released, the last to expire first.
func (m *Memory) Locked(ctx context.Context) (listed api.Listed, _ error) {
	locks, err := m.store.Unreleased(ctx)
	if err != nil {
		return listed, err
	}
	listed = api.Listed{Entries: []api.Entry{}, Cut: len(locks) > shownEntries}
	var ids []int64
	for _, lock := range locks[:min(len(locks), shownEntries)] {
		ids = append(ids, lock.Record)
	}
	records, err := m.store.Nodes(ctx, ids)
	for _, r := range records {
		listed.Entries = append(listed.Entries, api.Entry{Record: brief(r), Lock: locks[slices.Index(ids, r.ID)]})
	}
	return listed, err
}
