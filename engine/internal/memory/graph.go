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

// maxLookups bounds the queries that Find makes for one id.
const maxLookups = 12

// Graph reads the records of every project as nodes, with the links between them.
type Graph struct {
	ctx  context.Context
	view store.View
}

// Graph returns a reader that works for as long as ctx lasts.
func (m *Memory) Graph(ctx context.Context) Graph { return Graph{ctx: ctx, view: m.store.View} }

// graph returns a reader that sees the writer's changes so far.
func (w writer) graph() Graph { return Graph{ctx: w.ctx, view: w.View} }

// Find returns the live node that has an id. The id may also be the path of an indexed file, or "#" and a note's
// number.
func (g Graph) Find(id string) (r store.Record, found bool, err error) {
	id = Clean(id)
	if id == "" {
		return r, false, nil
	}
	for _, lookUp := range g.lookups(id) {
		r, found, err = optional(lookUp())
		isNode := found && r.Live() && r.Class != ""
		if err != nil || isNode {
			return r, found, err
		}
	}
	return store.Record{}, false, nil
}

// lookups returns a query for each way to read an id, in the order in which to try them.
func (g Graph) lookups(id string) []func() (store.Record, error) {
	lookups := []func() (store.Record, error){
		func() (store.Record, error) { return g.view.RecordNamed(g.ctx, id) },
		func() (store.Record, error) { return g.view.RecordByUID(g.ctx, id) },
	}
	if filepath.IsAbs(id) {
		lookups = append(lookups, func() (store.Record, error) {
			path, _ := filepath.EvalSymlinks(id) // a path that does not exist becomes "", which names no record
			return g.view.RecordNamed(g.ctx, path)
		})
	}
	if number, err := strconv.ParseInt(strings.TrimPrefix(id, "#"), 10, 64); err == nil && id[0] == '#' {
		lookups = append(lookups, func() (store.Record, error) { return g.view.Record(g.ctx, number) })
	}

	// A generated id is a class, a dash and the end of a uid. Both may hold dashes, so each dash is tried.
	rest := id
	for len(lookups) < maxLookups {
		_, after, hasDash := strings.Cut(rest, "-")
		if !hasDash {
			break
		}
		lookups = append(lookups, func() (store.Record, error) { return g.view.RecordByUID(g.ctx, "obs-"+after) })
		rest = after
	}
	return lookups
}

// Node is Find for a node that must exist, and must be of the class if one is given. It also accepts a note's number
// without the "#", unless a record has had that number as its name.
func (g Graph) Node(id, class string) (store.Record, error) {
	r, found, err := g.Find(id)
	if !found && err == nil {
		if _, wasName, _ := optional(g.view.RecordNamed(g.ctx, Clean(id))); !wasName {
			r, found, err = g.Find("#" + id)
		}
	}
	switch {
	case err != nil:
		return r, err
	case !found:
		return r, op.Errorf(api.CodeRecordNotFound, "no node has the id %.100q; search or query to find ids", Clean(id))
	case class != "" && r.Class != class:
		return r, op.Errorf(op.CodeInvalidParams, "%s is a %s, not a %s", api.NodeID(r), r.Class, class)
	}
	return r, nil
}

// Nodes returns records in the order given. A file that has several parts comes without its text.
func (g Graph) Nodes(ids ...int64) ([]store.Record, error) { return g.view.Nodes(g.ctx, ids) }

// Every yields the live nodes of a class, oldest first. An empty class means every class.
func (g Graph) Every(class string) iter.Seq2[store.Record, error] {
	return g.view.EveryNode(g.ctx, class)
}

// Notes lists the live nodes of a class that are neither files nor summaries.
func (g Graph) Notes(class string) ([]store.RecordClass, error) {
	return g.view.NotesOfClass(g.ctx, class)
}

// Links returns the links that have these ids, deleted or not.
func (g Graph) Links(ids ...int64) ([]store.Link, error) { return g.view.LinksByID(g.ctx, ids) }

// LinksOf returns the links that start or end at any of the nodes.
func (g Graph) LinksOf(filter store.LinkFilter, nodes ...int64) ([]store.Link, error) {
	return g.view.LinksOf(g.ctx, nodes, filter)
}

// CountLinks counts the links that deleting the nodes would hide.
func (g Graph) CountLinks(nodes ...int64) (int, error) { return g.view.CountLinks(g.ctx, nodes) }

// Locks returns the locks of these nodes, held or released, by node.
func (g Graph) Locks(nodes ...int64) (map[int64]store.Lock, error) {
	return byNode(g.view.Locks(g.ctx, nodes...))
}

// EveryLock returns all locks, held or released, by node.
func (g Graph) EveryLock() (map[int64]store.Lock, error) { return byNode(g.view.EveryLock(g.ctx)) }

func byNode(locks []store.Lock, err error) (map[int64]store.Lock, error) {
	found := map[int64]store.Lock{}
	for _, lock := range locks {
		found[lock.Record] = lock
	}
	return found, err
}

// Lock returns a node's lock, which is the zero value if the node was never locked.
func (g Graph) Lock(node int64) (store.Lock, error) {
	locks, err := g.Locks(node)
	return locks[node], err
}

// Tally counts the todos of a list.
func (g Graph) Tally(list int64) (store.Tally, error) {
	tallies, err := g.view.Tallies(g.ctx, []int64{list})
	if len(tallies) == 0 {
		return store.Tally{}, err
	}
	return tallies[0], err
}

// Embedded counts the records that have vectors, by class.
func (g Graph) Embedded() ([]store.Embedded, error) { return g.view.Embedded(g.ctx) }

// WalkResult is the result of a walk.
type WalkResult struct {
	// Nodes has the starting nodes, and then the nodes that were reached, nearest first.
	Nodes []int64
	// Cut says that a limit stopped the walk early.
	Cut bool
}

// Walk follows links in both directions for a number of hops. An empty kind means links of any type.
func (g Graph) Walk(starts []int64, kind string, hops int) (WalkResult, error) {
	const linksPerHop = 4 * MostLinks
	result := WalkResult{Nodes: slices.Clone(starts)}
	seen := map[int64]bool{}
	for _, id := range starts {
		seen[id] = true
	}

	frontier := starts
	for hop := 0; hop < hops && len(frontier) > 0 && !result.Cut; hop++ {
		if hop == MostHops {
			result.Cut = true
			break
		}
		links, err := g.LinksOf(store.LinkFilter{Type: kind, Limit: linksPerHop}, frontier...)
		if err != nil {
			return result, err
		}
		result.Cut = len(links) == linksPerHop

		frontier = nil
		for _, link := range links {
			for _, end := range []int64{link.Source, link.Target} {
				if !seen[end] {
					seen[end] = true
					frontier = append(frontier, end)
				}
			}
		}
		result.Nodes = append(result.Nodes, frontier...)
		if len(result.Nodes) > MostWalked {
			result.Nodes = result.Nodes[:MostWalked]
			result.Cut = true
		}
	}
	return result, nil
}
