package memory

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// The limits of a walk from a node.
const (
	MostHops   = 10
	MostWalked = 1000
	MostLinks  = 5000
)

// Graph reads the records as nodes, with the links between them. It has every project's.
type Graph struct {
	ctx  context.Context
	view store.View
}

// Graph returns one that reads for as long as ctx lasts.
func (m *Memory) Graph(ctx context.Context) Graph { return Graph{ctx, m.store.View} }

// Find returns the live node that has an id. The path of an indexed file and the number of a note do too.
func (g Graph) Find(id string) (r store.Record, found bool, err error) {
	if id = Clean(id); id == "" {
		return r, false, nil
	}
	lookups := []func() (store.Record, error){
		func() (store.Record, error) { return g.view.RecordNamed(g.ctx, id) },
		func() (store.Record, error) { return g.view.RecordByUID(g.ctx, id) },
	}
	if filepath.IsAbs(id) {
		lookups = append(lookups, func() (store.Record, error) {
			path, _ := filepath.EvalSymlinks(id) // one that is not there names no file
			return g.view.RecordNamed(g.ctx, path)
		})
	}
	if number, err := strconv.ParseInt(strings.TrimPrefix(id, "#"), 10, 64); err == nil && id[0] == '#' {
		lookups = append(lookups, func() (store.Record, error) { return g.view.Record(g.ctx, number) })
	}
	for rest, more := id, true; more && len(lookups) < 12; { // a class may have dashes, and so may a uid
		if _, rest, more = strings.Cut(rest, "-"); more {
			unique := "obs-" + rest
			lookups = append(lookups, func() (store.Record, error) { return g.view.RecordByUID(g.ctx, unique) })
		}
	}
	for _, lookUp := range lookups {
		if r, found, err = optional(lookUp()); err != nil || found && r.Live() && r.Class != "" {
			return r, found, err
		}
	}
	return store.Record{}, false, nil
}

// Node is Find for one that must exist, and be of the class if one is named. A bare number is a note's too.
func (g Graph) Node(id, class string) (store.Record, error) {
	r, found, err := g.Find(id)
	if _, wasName, _ := optional(g.view.RecordNamed(g.ctx, Clean(id))); !found && !wasName && err == nil {
		r, found, err = g.Find("#" + id)
	}
	switch {
	case err != nil:
	case !found:
		err = op.Errorf(api.CodeRecordNotFound, "no node has the id %.100q; a search or a query gives the ids", Clean(id))
	case class != "" && r.Class != class:
		err = op.Errorf(op.CodeInvalidParams, "%s is a %s, and not a %s", api.NodeID(r), r.Class, class)
	}
	return r, err
}

// Nodes returns records in the order given, with no text of a file that has several parts.
func (g Graph) Nodes(ids ...int64) ([]store.Record, error) { return g.view.Nodes(g.ctx, ids) }

// Every yields the live nodes of a class, or with none named all, oldest first.
func (g Graph) Every(class string) iter.Seq2[store.Record, error] {
	return g.view.EveryNode(g.ctx, class)
}

// Notes lists the live nodes of a class that are neither files nor summaries.
func (g Graph) Notes(class string) ([]store.Classed, error) { return g.view.NotesOfClass(g.ctx, class) }

// Links returns those of the links that exist, deleted or not.
func (g Graph) Links(ids ...int64) ([]store.Link, error) { return g.view.LinksByID(g.ctx, ids) }

// LinksOf returns the links that have an end among some nodes.
func (g Graph) LinksOf(filter store.LinkFilter, nodes ...int64) ([]store.Link, error) {
	return g.view.LinksOf(g.ctx, nodes, filter)
}

// CountLinks counts the links that would be hidden with some nodes.
func (g Graph) CountLinks(nodes ...int64) (int, error) { return g.view.CountLinks(g.ctx, nodes) }

// Locks returns by node the locks that some have had.
func (g Graph) Locks(nodes ...int64) (map[int64]store.Lock, error) {
	return byNode(g.view.Locks(g.ctx, nodes...))
}

// EveryLock returns by node all the locks that there have been.
func (g Graph) EveryLock() (map[int64]store.Lock, error) { return byNode(g.view.EveryLock(g.ctx)) }

func byNode(locks []store.Lock, err error) (map[int64]store.Lock, error) {
	found := map[int64]store.Lock{}
	for _, lock := range locks {
		found[lock.Record] = lock
	}
	return found, err
}

// Lock returns a node's, which is zero if it never had one.
func (g Graph) Lock(node int64) (store.Lock, error) {
	locks, err := g.Locks(node)
	return locks[node], err
}

// Tally counts the todos of a list.
func (g Graph) Tally(list int64) (store.Tally, error) {
	tallies, err := g.view.Tallies(g.ctx, []int64{list})
	return append(tallies, store.Tally{})[0], err
}

// Embedded counts by class what has vectors.
func (g Graph) Embedded() ([]store.Embedded, error) { return g.view.Embedded(g.ctx) }

// Walked is the nodes within reach, nearest first and the starts foremost. Cut says that a limit was met.
type Walked struct {
	Nodes []int64
	Cut   bool
}

// Walk follows links of a type, or of any, both ways for so many hops.
func (g Graph) Walk(starts []int64, kind string, hops int) (w Walked, _ error) {
	w.Nodes = slices.Clone(starts)
	met := map[int64]bool{}
	for _, id := range starts {
		met[id] = true
	}
	for frontier, hop := starts, 0; hop < hops && len(frontier) > 0 && !w.Cut; hop++ {
		if w.Cut = hop == MostHops; w.Cut {
			break
		}
		links, err := g.LinksOf(store.LinkFilter{Type: kind, Limit: 4 * MostLinks}, frontier...)
		if err != nil {
			return w, err
		}
		frontier, w.Cut = nil, len(links) == 4*MostLinks
		for _, link := range links {
			for _, end := range []int64{link.Source, link.Target} {
				if !met[end] {
					met[end], frontier = true, append(frontier, end)
				}
			}
		}
		if w.Nodes = append(w.Nodes, frontier...); len(w.Nodes) > MostWalked {
			w.Nodes, w.Cut = w.Nodes[:MostWalked], true
		}
	}
	return w, nil
}
