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
	maxBatchItems = 1000
	// maxNamedItems is how many ids a preview lists, and how many problems an error lists.
	maxNamedItems = 10
)

type batchArguments struct {
	Operation string    `json:"operation" jsonschema:"add_nodes, update_nodes, delete_nodes, add_edges or delete_edges."`
	Nodes     []newNode `json:"nodes,omitempty"`
	Updates   []update  `json:"updates,omitempty"`
	Edges     []newEdge `json:"edges,omitempty"`
	IDs       []id      `json:"ids,omitempty"`
	confirmation
}

func (in batchArguments) operationName() string { return in.Operation }

var batchOperations = map[string]func(call, batchArguments) (reply, error){
	"add_nodes":    call.addNodes,
	"update_nodes": call.updateNodes,
	"add_edges":    call.addEdges,
	"delete_nodes": call.deleteNodes,
	"delete_edges": call.deleteEdges,
}

// forEachItem calls do for every item of a batch argument.
// It carries on past an invalid item, so that one error can name several. An error from the store ends it at once.
func forEachItem[Item, Out any](argument string, items []Item, do func(Item) (Out, error)) ([]Out, error) {
	if items == nil {
		return nil, invalid("this operation needs the argument %s", argument)
	}
	if len(items) > maxBatchItems {
		return nil, op.Errorf(op.CodeTooLarge, "%s has %d items and the limit is %d; send several batches",
			argument, len(items), maxBatchItems)
	}

	var (
		done      []Out
		problems  []string
		firstCode string
	)
	for i, item := range items {
		out, err := do(item)
		if err == nil {
			done = append(done, out)
			continue
		}
		code := op.AsError(err, "").Code
		if code == "" { // the store failed, and the item is not to blame
			return nil, err
		}
		firstCode = cmp.Or(firstCode, code)
		problems = append(problems, fmt.Sprintf("%s[%d]: %v", argument, i, err))
	}

	if len(problems) > 0 {
		listed := strings.Join(problems[:min(len(problems), maxNamedItems)], ". ")
		return nil, op.Errorf(firstCode, "nothing was changed, because of %d of the items. %s", len(problems), listed)
	}
	return done, nil
}

// writeNodes adds or updates a node for each item, in one transaction.
func writeNodes[Item any](
	c call, argument string, items []Item, write func(Item, memory.Editor) (store.Record, error),
) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		records, err := forEachItem(argument, items, func(item Item) (store.Record, error) { return write(item, e) })
		return memory.Effect{Nodes: idsOf(records)}, err
	})
	if err != nil {
		return nil, err
	}
	return c.showNodes(effect)
}

func (c call) addNodes(in batchArguments) (reply, error) {
	return writeNodes(c, "nodes", in.Nodes, newNode.add)
}

func (c call) updateNodes(in batchArguments) (reply, error) {
	return writeNodes(c, "updates", in.Updates, update.merge)
}

func (c call) addEdges(in batchArguments) (reply, error) {
	effect, err := c.apply(in.linkAll)
	if err != nil {
		return nil, err
	}
	return c.showEdges(effect)
}

func (in batchArguments) linkAll(e memory.Editor) (memory.Effect, error) {
	added, err := forEachItem("edges", in.Edges, func(n newEdge) (store.Link, error) { return n.add(e) })
	return memory.Effect{Links: dialect.ListOf(added, func(l store.Link) int64 { return l.ID })}, err
}

type batchDeleteReply struct {
	envelope
	Confirmed bool `json:"confirmed"`
	Result    struct {
		Deleted int `json:"deleted"`
		// Errors is always empty, since a batch with an invalid item is refused as a whole.
		Errors [0]struct{} `json:"errors"`
	} `json:"result"`
}

// deleteConfirmed uses up the token of a batch delete and then runs deleteAll, which returns how many items it deleted.
func (c call) deleteConfirmed(
	in batchArguments, action string, deleteAll func(memory.Editor) (int, error),
) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		if err := c.tokens.redeem(in.confirmation, action, in.IDs); err != nil {
			return memory.Effect{}, err
		}
		count, err := deleteAll(e)
		return memory.Effect{NodeCount: count}, err
	})
	out := &batchDeleteReply{Confirmed: true}
	out.Result.Deleted = effect.NodeCount
	return out, err
}

// nodes returns the ids of the nodes to delete, sorted and without duplicates.
func (in batchArguments) nodes(g memory.Graph) ([]int64, error) {
	ids, err := forEachItem("ids", in.IDs, func(given id) (int64, error) {
		r, err := deletable(g, given, "")
		return r.ID, err
	})
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

func (c call) deleteNodes(in batchArguments) (reply, error) {
	if in.isConfirmed() {
		return c.deleteConfirmed(in, "delete_nodes", in.deleteAllNodes)
	}
	ids, err := in.nodes(c.Graph)
	if err != nil {
		return nil, err
	}

	edges, err := c.CountLinks(ids...)
	if err != nil {
		return nil, err
	}
	details := nodesPreview{
		Count: len(ids),
		IDs:   in.IDs[:min(len(in.IDs), maxNamedItems)],
		More:  max(len(ids)-maxNamedItems, 0),
		Edges: edges,
	}
	return previewOf(c.tokens, details, "delete_nodes", in.IDs)
}

type nodesPreview struct {
	Count int  `json:"nodeCount"`
	IDs   []id `json:"nodeIds"`
	More  int  `json:"more"`
	Edges int  `json:"cascadeDeletedEdges"`
}

func (in batchArguments) deleteAllNodes(e memory.Editor) (int, error) {
	ids, err := in.nodes(e.Graph())
	if err != nil {
		return 0, err
	}
	for _, nodeID := range ids {
		if err := e.Delete(nodeID); err != nil {
			return 0, err
		}
	}
	return len(ids), nil
}

// links returns the links to delete, sorted and without duplicates.
func (in batchArguments) links(g memory.Graph) ([]store.Link, error) {
	links, err := forEachItem("ids", in.IDs, func(given id) (store.Link, error) {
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
	if in.isConfirmed() {
		return c.deleteConfirmed(in, "delete_edges", in.deleteAllEdges)
	}
	links, err := in.links(c.Graph)
	if err != nil {
		return nil, err
	}
	details := edgesPreview{
		Count: len(links),
		IDs:   in.IDs[:min(len(in.IDs), maxNamedItems)],
		More:  max(len(links)-maxNamedItems, 0),
	}
	return previewOf(c.tokens, details, "delete_edges", in.IDs)
}

type edgesPreview struct {
	Count int  `json:"edgeCount"`
	IDs   []id `json:"edgeIds"`
	More  int  `json:"more"`
}

func (in batchArguments) deleteAllEdges(e memory.Editor) (int, error) {
	links, err := in.links(e.Graph())
	if err != nil {
		return 0, err
	}
	return len(links), e.Unlink(links...)
}
