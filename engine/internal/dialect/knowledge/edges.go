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
	Source     id        `json:"source,omitempty" jsonschema:"A node's id, a note's number or an indexed file's path. So is target."`
	Target     id        `json:"target,omitempty"`
	Type       string    `json:"type,omitempty" jsonschema:"contains, depends_on, relates_to, implements, calls, imports, assigned_to, parent_of, blocks, references, or any other."`
	Properties op.Object `json:"properties,omitzero"`
}

func (n newEdge) add(e memory.Editor) (store.Link, error) {
	if err := requireArguments("source", n.Source, "target", n.Target); err != nil {
		return store.Link{}, err
	}
	properties, err := objectArgument("properties", n.Properties)
	if err != nil {
		return store.Link{}, err
	}

	source, err := e.Graph().Node(string(n.Source), "")
	if err != nil {
		return store.Link{}, err
	}
	target, err := e.Graph().Node(string(n.Target), "")
	if err != nil {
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

func (in edgeArguments) operationName() string { return in.Operation }

var edgeOperations = map[string]func(call, edgeArguments) (reply, error){
	"add":       call.addEdge,
	"delete":    call.deleteEdge,
	"get":       call.getEdges,
	"neighbors": call.neighbours,
	"subgraph":  call.subgraph,
}

type edgesReply struct {
	envelope
	Count int    `json:"count"`
	Edges []edge `json:"edges"`
}

// showEdges returns the reply that shows the edges that effect names, in the same order.
func (c call) showEdges(effect memory.Effect) (*edgesReply, error) {
	links, err := c.Links(effect.Links...) // sorted by id
	if err != nil {
		return nil, err
	}
	compareID := func(l store.Link, id int64) int { return cmp.Compare(l.ID, id) }
	var inOrder []store.Link
	for _, id := range effect.Links {
		if i, found := slices.BinarySearchFunc(links, id, compareID); found {
			inOrder = append(inOrder, links[i])
		}
	}
	edges, err := c.edges(inOrder)
	return &edgesReply{Count: len(edges), Edges: edges}, err
}

func (c call) addEdge(in edgeArguments) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		link, err := in.add(e)
		return memory.Effect{Links: []int64{link.ID}}, err
	})
	if err != nil {
		return nil, err
	}
	added, err := c.showEdges(effect)
	if err != nil {
		return nil, err
	}
	if added.Count == 0 {
		return nil, op.Errorf(api.CodeRecordNotFound, "one of the edge's nodes was erased during this call")
	}
	return &edgeReply{Edge: added.Edges[0]}, nil
}

type edgeReply struct {
	envelope
	Edge edge `json:"edge"`
}

func (c call) deleteEdge(in edgeArguments) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		link, found, err := linkOf(e.Graph(), in.EdgeID)
		if !found {
			return memory.Effect{}, cmp.Or(requireArguments("edge_id", in.EdgeID), err)
		}
		return memory.Effect{Done: true}, e.Unlink(link)
	})
	return &deleteReply{Deleted: effect.Done}, err
}

// startNode returns the id of the node that node_id names, or no ids if there is no such node.
func (c call) startNode(in edgeArguments) ([]int64, error) {
	r, err := c.Node(string(in.NodeID), "")
	if op.HasCode(err, api.CodeRecordNotFound) {
		return nil, requireArguments("node_id", in.NodeID)
	}
	return []int64{r.ID}, err
}

func (c call) getEdges(in edgeArguments) (reply, error) {
	start, err := c.startNode(in)
	if err != nil {
		return nil, err
	}
	direction, err := oneOf("direction", in.Direction, "both", "in", "out", "both")
	if err != nil {
		return nil, err
	}

	// One link more than the limit shows whether any are left out.
	filter := store.LinkFilter{
		Type:   in.EdgeType,
		NotIn:  direction == "out",
		NotOut: direction == "in",
		Limit:  memory.MostLinks + 1,
	}
	links, err := c.LinksOf(filter, start...)
	if err != nil {
		return nil, err
	}

	edges, err := c.edges(links[:min(len(links), memory.MostLinks)])
	status := truncatedIf(len(links) > len(edges), "Only the first %d are shown; name an edge_type or a direction.",
		len(edges))
	return &edgesReply{envelope: status, Count: len(edges), Edges: edges}, err
}

// walkFrom returns the node that node_id names, followed by the nodes within the given depth of it.
func (c call) walkFrom(in edgeArguments, defaultDepth int) ([]node, envelope, error) {
	start, err := c.startNode(in)
	if err != nil {
		return nil, envelope{}, err
	}
	walk, err := c.Walk(start, in.EdgeType, cmp.Or(max(in.Depth, 0), defaultDepth))
	if err != nil {
		return nil, envelope{}, err
	}
	nodes, tooLarge, err := c.loadNodes(walk.Nodes)
	status := truncatedIf(walk.Cut || tooLarge, "A walk stops at %d hops, %d nodes or 4 MiB.",
		memory.MostHops, memory.MostWalked)
	return nodes, status, err
}

func (c call) neighbours(in edgeArguments) (reply, error) {
	nodes, status, err := c.walkFrom(in, 1)
	nodes = nodes[min(1, len(nodes)):]
	return &struct {
		envelope
		Count      int    `json:"count"`
		Neighbours []node `json:"neighbors"`
	}{envelope: status, Count: len(nodes), Neighbours: nodes}, err
}

type subgraph struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

func (c call) subgraphAround(in edgeArguments) (subgraph, envelope, error) {
	nodes, status, err := c.walkFrom(in, 2)
	if err != nil {
		return subgraph{}, status, err
	}
	ids := dialect.ListOf(nodes, func(n node) int64 { return n.Observation })
	// With NotIn and NotOut both set, only links with both ends among the nodes match.
	filter := store.LinkFilter{Type: in.EdgeType, NotIn: true, NotOut: true, Limit: memory.MostLinks + 1}
	links, err := c.LinksOf(filter, ids...)
	if err != nil {
		return subgraph{}, status, err
	}
	if len(links) > memory.MostLinks {
		links = links[:memory.MostLinks]
		status = truncatedIf(true, "Only the first %d edges are shown.", memory.MostLinks)
	}
	edges, err := c.edges(links)
	return subgraph{Nodes: nodes, Edges: edges}, status, err
}

func (c call) subgraph(in edgeArguments) (reply, error) {
	g, status, err := c.subgraphAround(in)
	return &struct {
		envelope
		Subgraph subgraph `json:"subgraph"`
	}{envelope: status, Subgraph: g}, err
}
