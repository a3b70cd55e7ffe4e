package knowledge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

const (
	mostInBatch = 1000
	// named is how many ids a preview lists, and how many faults a refusal.
	named = 10
)

type batchArguments struct {
	Operation string    `json:"operation" jsonschema:"add_nodes, update_nodes, delete_nodes, add_edges or delete_edges."`
	Nodes     []newNode `json:"nodes,omitempty"`
	Updates   []update  `json:"updates,omitempty"`
	Edges     []newEdge `json:"edges,omitempty"`
	IDs       []id      `json:"ids,omitempty"`
	confirmation
}

func (in batchArguments) named() string { return in.Operation }

var batchOperations = map[string]func(call, batchArguments) (reply, error){
	"add_nodes": func(c call, in batchArguments) (reply, error) {
		return c.written(c.apply(func(e memory.Editor) (memory.Effect, error) {
			added, err := each("nodes", in.Nodes, func(n newNode) (store.Record, error) { return n.add(e) })
			return memory.Effect{Nodes: idsOf(added)}, err
		}))
	},
	"update_nodes": func(c call, in batchArguments) (reply, error) {
		return c.written(c.apply(func(e memory.Editor) (memory.Effect, error) {
			updated, err := each("updates", in.Updates, func(u update) (store.Record, error) { return u.merge(e) })
			return memory.Effect{Nodes: idsOf(updated)}, err
		}))
	},
	"add_edges": func(c call, in batchArguments) (reply, error) {
		return c.linked(c.apply(func(e memory.Editor) (memory.Effect, error) {
			added, err := each("edges", in.Edges, func(n newEdge) (store.Link, error) { return n.add(e) })
			return memory.Effect{Links: dialect.ListOf(added, func(l store.Link) int64 { return l.ID })}, err
		}))
	},
	"delete_nodes": call.deleteNodes, "delete_edges": call.deleteEdges,
}

// each does something with every item of an argument, and names those that are at fault.
func each[Item, Out any](argument string, items []Item, do func(Item) (Out, error)) (done []Out, _ error) {
	if items == nil {
		return nil, invalid("this operation needs the argument %s", argument)
	} else if len(items) > mostInBatch {
		return nil, op.Errorf(op.CodeTooLarge, "%s has %d items and the limit is %d; send several batches", argument, len(items), mostInBatch)
	}
	var faults, codes []string
	for i, item := range items {
		out, err := do(item)
		if err != nil && op.AsError(err, "").Code == "" { // the store's, and no fault of the item
			return nil, err
		} else if err != nil {
			faults, codes = append(faults, fmt.Sprintf("%s[%d]: %v", argument, i, err)), append(codes, op.AsError(err, "").Code)
		}
		done = append(done, out)
	}
	if faults != nil {
		return nil, op.Errorf(codes[0], "nothing was changed, because of %d of the items. %s", len(faults), strings.Join(faults[:min(len(faults), named)], ". "))
	}
	return done, nil
}

type deletedMany struct {
	envelope
	Confirmed bool `json:"confirmed"`
	Result    struct {
		Deleted int `json:"deleted"`
		// Errors is always empty, since a batch with a fault is refused.
		Errors [0]struct{} `json:"errors"`
	} `json:"result"`
}

// confirmed makes a change for which a token is given.
func (c call) confirmed(in batchArguments, action string, change func(memory.Editor) (int, error)) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (effect memory.Effect, err error) {
		if err = c.tokens.spend(in.confirmation, action, in.IDs); err == nil {
			effect.NodeCount, err = change(e)
		}
		return effect, err
	})
	out := &deletedMany{Confirmed: true}
	out.Result.Deleted = effect.NodeCount
	return out, err
}

func (in batchArguments) nodes(g memory.Graph) ([]int64, error) {
	ids, err := each("ids", in.IDs, func(given id) (int64, error) {
		r, err := deletable(g, given, "")
		return r.ID, err
	})
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

func (c call) deleteNodes(in batchArguments) (reply, error) {
	if in.given() {
		return c.confirmed(in, "delete_nodes", func(e memory.Editor) (int, error) {
			ids, err := in.nodes(e.Graph())
			for i := 0; i < len(ids) && err == nil; i++ {
				err = e.Delete(ids[i])
			}
			return len(ids), err
		})
	}
	ids, err := in.nodes(c.Graph)
	edges, failed := c.CountLinks(ids...)
	if err := cmp.Or(err, failed); err != nil {
		return nil, err
	}
	return previewOf(c.tokens, struct {
		Count int  `json:"nodeCount"`
		IDs   []id `json:"nodeIds"`
		More  int  `json:"more"`
		Edges int  `json:"cascadeDeletedEdges"`
	}{len(ids), in.IDs[:min(len(in.IDs), named)], max(len(ids)-named, 0), edges}, "delete_nodes", in.IDs)
}

func (in batchArguments) links(g memory.Graph) ([]store.Link, error) {
	links, err := each("ids", in.IDs, func(given id) (store.Link, error) {
		link, found, err := linkOf(g, given)
		if !found && err == nil {
			err = op.Errorf(api.CodeRecordNotFound, "no edge has the id %.100q", given)
		}
		return link, err
	})
	slices.SortFunc(links, func(a, b store.Link) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(links), err
}

func (c call) deleteEdges(in batchArguments) (reply, error) {
	if in.given() {
		return c.confirmed(in, "delete_edges", func(e memory.Editor) (int, error) {
			links, err := in.links(e.Graph())
			return len(links), cmp.Or(err, e.Unlink(links...))
		})
	}
	links, err := in.links(c.Graph)
	if err != nil {
		return nil, err
	}
	return previewOf(c.tokens, struct {
		Count int  `json:"edgeCount"`
		IDs   []id `json:"edgeIds"`
		More  int  `json:"more"`
	}{len(links), in.IDs[:min(len(in.IDs), named)], max(len(links)-named, 0)}, "delete_edges", in.IDs)
}
