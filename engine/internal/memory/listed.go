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

// addRelated adds a record's links, its lock and, for a todo list, its progress.
func (m *Memory) addRelated(ctx context.Context, detail *api.RecordDetail) error {
	g := m.Graph(ctx)
	links, err := g.LinksOf(store.LinkFilter{WithDeleted: true, Limit: shownLinks + 1}, detail.ID)
	if err != nil {
		return err
	}
	detail.Links = []api.Linked{}
	detail.MoreLinks = len(links) > shownLinks
	for _, link := range links[:min(len(links), shownLinks)] {
		others, err := g.Nodes(link.Other(detail.ID))
		if err != nil {
			return err
		}
		for _, other := range others {
			detail.Links = append(detail.Links, api.Linked{Link: link, To: withoutContent(other)})
		}
	}

	if detail.Lock, err = g.Lock(detail.ID); err != nil {
		return err
	}
	if detail.Class == api.ClassTodoList {
		detail.Todos, err = g.Tally(detail.ID)
	}
	return err
}

// withoutContent returns a record as a list shows it: with a label for a title, and no content.
func withoutContent(r store.Record) store.Record {
	r.Title = api.Label(r)
	r.Content = ""
	return r
}

// TodoLists returns the lists with their progress, the last changed first, and then the open todos that are in no list.
func (m *Memory) TodoLists(ctx context.Context) (api.Listed, error) {
	lists, err := m.store.Records(ctx, store.RecordFilter{Class: api.ClassTodoList, Limit: shownEntries + 1})
	listed := api.Listed{Entries: []api.Entry{}, Cut: len(lists) > shownEntries}
	if err != nil {
		return listed, err
	}
	for _, list := range lists[:min(len(lists), shownEntries)] {
		todos, err := m.Graph(ctx).Tally(list.ID)
		if err != nil {
			return listed, err
		}
		listed.Entries = append(listed.Entries, api.Entry{Record: withoutContent(list), Todos: todos})
	}

	unlisted, err := m.store.LooseTodos(ctx, shownEntries+1)
	for _, todo := range unlisted[:min(len(unlisted), shownEntries)] {
		listed.Entries = append(listed.Entries, api.Entry{Record: withoutContent(todo)})
	}
	listed.Cut = listed.Cut || len(unlisted) > shownEntries
	return listed, err
}

// Locked returns the records whose locks have not been released, the last to expire first.
func (m *Memory) Locked(ctx context.Context) (listed api.Listed, _ error) {
	locks, err := m.store.HeldLocks(ctx)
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
		listed.Entries = append(listed.Entries, api.Entry{Record: withoutContent(r), Lock: locks[slices.Index(ids, r.ID)]})
	}
	return listed, err
}
