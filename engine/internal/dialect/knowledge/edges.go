package knowledge

import (
	"cmp"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

type newEdge struct {
	Source     id        `json:"source,omitempty" jsonschema:"A node's id, a note's number or an indexed file's path, as is target."`
	Target     id        `json:"target,omitempty"`
	Type       string    `json:"type,omitempty" jsonschema:"contains, depends_on, relates_to, implements, calls, imports, assigned_to, parent_of, blocks, references, or any other."`
	Properties op.Object `json:"properties,omitzero"`
}

func (n newEdge) add(e memory.Editor) (store.Link, error) {
	properties, err := members("properties", n.Properties)
	source, noSource := e.Graph().Node(string(n.Source), "")
	target, noTarget := e.Graph().Node(string(n.Target), "")
	if err := cmp.Or(needs("source", n.Source, "target", n.Target), err, noSource, noTarget); err != nil {
		return store.Link{}, err
	}
	return e.Link(source, target, n.Type, properties)
}

type edgeArguments struct {
	Operation string `json:"operation" jsonschema:"add, delete, get, neighbors or subgraph."`
	newEdge
	EdgeID    id     `json:"edge_id,omitempty" jsonschema:"For delete."`
	NodeID    id     `json:"node_id,omitempty" jsonschema:"For get, neighbors and subgraph."`
	Direction string `json:"direction,omitempty" jsonschema:"For get: in, out or both (the default)."`
	EdgeType  string `json:"edge_type,omitempty" jsonschema:"Follow only these."`
	Depth     int    `json:"depth,omitempty" jsonschema:"1 for neighbors and 2 for subgraph by default, and at most 10."`
}

func (in edgeArguments) named() string { return in.Operation }

var edgeOperations = map[string]func(call, edgeArguments) (reply, error){
	"add": call.addEdge, "delete": call.deleteEdge, "get": call.getEdges, "neighbors": call.neighbours, "subgraph": call.subgraph,
}

type someEdges struct {
	envelope
	Count int    `json:"count"`
	Edges []edge `json:"edges"`
}

func (c call) linked(effect memory.Effect, err error) (*someEdges, error) {
	if err != nil {
		return nil, err
	}
	links, err := c.Links(effect.Links...)
	var inOrder []store.Link
	for _, id := range effect.Links {
		if i, found := slices.BinarySearchFunc(links, id, func(l store.Link, id int64) int { return cmp.Compare(l.ID, id) }); found {
			inOrder = append(inOrder, links[i])
		}
	}
	edges, failed := c.edges(inOrder)
	return &someEdges{Count: len(edges), Edges: edges}, cmp.Or(err, failed)
}

func (c call) addEdge(in edgeArguments) (reply, error) {
	added, err := c.linked(c.apply(func(e memory.Editor) (memory.Effect, error) {
		link, err := in.add(e)
		return memory.Effect{Links: []int64{link.ID}}, err
	}))
	if err != nil || added.Count == 0 {
		return nil, cmp.Or(err, error(op.Errorf(api.CodeRecordNotFound, "one of its nodes was erased meanwhile")))
	}
	return &struct {
		envelope
		Edge edge `json:"edge"`
	}{Edge: added.Edges[0]}, nil
}

func (c call) deleteEdge(in edgeArguments) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		link, found, err := linkOf(e.Graph(), in.EdgeID)
		if !found {
			return memory.Effect{}, cmp.Or(needs("edge_id", in.EdgeID), err)
		}
		return memory.Effect{Done: true}, e.Unlink(link)
	})
	return &deleted{Deleted: effect.Done}, err
}

// start returns the node that is asked about, or none if it is not there.
func (c call) start(in edgeArguments) ([]int64, error) {
	r, err := c.Node(string(in.NodeID), "")
	if op.HasCode(err, api.CodeRecordNotFound) {
		return nil, needs("node_id", in.NodeID)
	}
	return []int64{r.ID}, err
}

func (c call) getEdges(in edgeArguments) (reply, error) {
	start, err := c.start(in)
	direction, wrong := oneOf("direction", in.Direction, "both", "in", "out", "both")
	if err := cmp.Or(err, wrong); err != nil {
		return nil, err
	}
	links, err := c.LinksOf(store.LinkFilter{Type: in.EdgeType, NotIn: direction == "out", NotOut: direction == "in", Limit: memory.MostLinks + 1}, start...)
	edges, failed := c.edges(links[:min(len(links), memory.MostLinks)])
	return &someEdges{cutIf(len(links) > len(edges), "Only the first %d are shown; name an edge_type or a direction.", len(edges)), len(edges), edges}, cmp.Or(err, failed)
}

// around returns the nodes within reach, after the one asked about.
func (c call) around(in edgeArguments, usualDepth int) (nodes []node, cut envelope, _ error) {
	start, err := c.start(in)
	if err != nil {
		return nil, cut, err
	}
	walked, err := c.Walk(start, in.EdgeType, cmp.Or(max(in.Depth, 0), usualDepth))
	nodes, tooLarge, failed := c.load(walked.Nodes)
	return nodes, cutIf(walked.Cut || tooLarge, "A walk stops at %d hops, %d nodes or 4 MiB.", memory.MostHops, memory.MostWalked), cmp.Or(err, failed)
}

func (c call) neighbours(in edgeArguments) (reply, error) {
	nodes, cut, err := c.around(in, 1)
	nodes = nodes[min(1, len(nodes)):]
	return &struct {
		envelope
		Count      int    `json:"count"`
		Neighbours []node `json:"neighbors"`
	}{cut, len(nodes), nodes}, err
}

type subgraph struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

func (c call) subgraphAround(in edgeArguments) (g subgraph, cut envelope, err error) {
	if g.Nodes, cut, err = c.around(in, 2); err != nil {
		return g, cut, err
	}
	ids := dialect.ListOf(g.Nodes, func(n node) int64 { return n.Observation })
	links, err := c.LinksOf(store.LinkFilter{Type: in.EdgeType, NotIn: true, NotOut: true, Limit: memory.MostLinks + 1}, ids...)
	if len(links) > memory.MostLinks {
		links, cut = links[:memory.MostLinks], cutIf(true, "Only the first %d edges are shown.", memory.MostLinks)
	}
	if err == nil {
		g.Edges, err = c.edges(links)
	}
	return g, cut, err
}

func (c call) subgraph(in edgeArguments) (reply, error) {
	g, cut, err := c.subgraphAround(in)
	return &struct {
		envelope
		Subgraph subgraph `json:"subgraph"`
	}{cut, g}, err
}
