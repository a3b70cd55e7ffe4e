package knowledge

import (
	"cmp"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

type nodeArguments struct {
	Operation  string    `json:"operation" jsonschema:"add, get, update, delete, query or search."`
	ID         id        `json:"id,omitempty" jsonschema:"For get, update and delete."`
	Type       string    `json:"type,omitempty" jsonschema:"memory (the default for add), todo, todoList, file, function, class, module, concept, person, project, custom, or any other."`
	Properties op.Object `json:"properties,omitzero" jsonschema:"Such as title and content. An update merges them, and null removes one."`
	titleAndContent
	Filters op.Object `json:"filters,omitzero" jsonschema:"For query: the values that properties must have."`
	Query   string    `json:"query,omitempty" jsonschema:"For search."`
	Options struct {
		page
		Types         []string `json:"types,omitempty"`
		MinSimilarity *float64 `json:"minSimilarity,omitempty"`
	} `json:"options,omitzero"`
	page
	confirmation
}

func (in nodeArguments) operationName() string { return in.Operation }

var nodeOperations = map[string]func(call, nodeArguments) (reply, error){
	"add":    call.addNode,
	"get":    call.getNode,
	"update": call.updateNode,
	"delete": call.deleteNode,
	"query":  call.queryNodes,
	"search": call.searchNodes,
}

type nodeReply struct {
	envelope
	Node *node `json:"node"`
}

type nodesReply struct {
	envelope
	Count int    `json:"count"`
	Nodes []node `json:"nodes"`
}

// showNodes returns the reply that shows the nodes that effect names.
func (c call) showNodes(effect memory.Effect) (*nodesReply, error) {
	nodes, truncated, err := c.loadNodes(effect.Nodes)
	status := truncatedIf(truncated, "All nodes were written, but this reply has room for only some of them.")
	return &nodesReply{envelope: status, Count: len(effect.Nodes), Nodes: nodes}, err
}

// showNode returns the reply that shows the one node that effect names.
func (c call) showNode(effect memory.Effect) (*nodeReply, error) {
	all, err := c.showNodes(effect)
	if err != nil {
		return nil, err
	}
	if len(all.Nodes) == 0 {
		return nil, op.Errorf(api.CodeRecordNotFound, "the node was erased during this call")
	}
	return &nodeReply{Node: &all.Nodes[0]}, nil
}

// effectOn returns an effect that names one node.
func effectOn(record store.Record) memory.Effect {
	return memory.Effect{Nodes: []int64{record.ID}}
}

// applyToNode is apply for a change that writes one node.
func (c call) applyToNode(change func(memory.Editor) (store.Record, error)) (memory.Effect, error) {
	return c.apply(func(e memory.Editor) (memory.Effect, error) {
		record, err := change(e)
		return effectOn(record), err
	})
}

// changeNode applies a change to one node, and returns the reply that shows the node.
func (c call) changeNode(change func(memory.Editor) (store.Record, error)) (reply, error) {
	effect, err := c.applyToNode(change)
	if err != nil {
		return nil, err
	}
	return c.showNode(effect)
}

// requiredNode returns the node that a required argument names. An empty class matches any node.
func requiredNode(g memory.Graph, argument, given id, class string) (store.Record, error) {
	if err := requireArguments(argument, given); err != nil {
		return store.Record{}, err
	}
	return g.Node(string(given), class)
}

// titleAndContent holds a title and a content, which models often pass as arguments instead of inside properties.
type titleAndContent struct {
	Title   string `json:"title,omitempty"`
	Content string `json:"content,omitempty"`
}

// mergeInto returns the given properties, adding the title and the content where the properties lack them.
func (f titleAndContent) mergeInto(given op.Object) (map[string]any, error) {
	properties, err := objectArgument("properties", given)
	if err != nil {
		return nil, err
	}
	if _, has := properties["title"]; !has && f.Title != "" {
		properties["title"] = f.Title
	}
	if _, has := properties["content"]; !has && f.Content != "" {
		properties["content"] = f.Content
	}
	return properties, nil
}

type newNode struct {
	Type       string    `json:"type,omitempty"`
	Properties op.Object `json:"properties,omitzero"`
	titleAndContent
}

func (n newNode) add(e memory.Editor) (store.Record, error) {
	properties, err := n.mergeInto(n.Properties)
	if err != nil {
		return store.Record{}, err
	}
	return e.Add(n.Type, properties)
}

type update struct {
	ID         id        `json:"id"`
	Properties op.Object `json:"properties"`
	titleAndContent
}

func (u update) merge(e memory.Editor) (store.Record, error) {
	// A title or a content counts as properties.
	allChanges := string(u.Properties.RawMessage) + u.Title + u.Content
	if err := requireArguments("id", string(u.ID), "properties", allChanges); err != nil {
		return store.Record{}, err
	}

	properties, err := u.mergeInto(u.Properties)
	if err != nil {
		return store.Record{}, err
	}
	old, err := e.Graph().Node(string(u.ID), "")
	if err != nil {
		return old, err
	}
	if old.Class == api.ClassTodo {
		addStatusTimes(properties, old, e.Now())
	}
	return e.Update(old, properties)
}

func (c call) addNode(in nodeArguments) (reply, error) {
	return c.changeNode(newNode{Type: in.Type, Properties: in.Properties, titleAndContent: in.titleAndContent}.add)
}

func (c call) updateNode(in nodeArguments) (reply, error) {
	return c.changeNode(update{ID: in.ID, Properties: in.Properties, titleAndContent: in.titleAndContent}.merge)
}

// getNode replies with a null node if there is no such node, as M.I.M.I.R does.
func (c call) getNode(in nodeArguments) (reply, error) {
	record, err := c.Node(string(in.ID), "")
	if op.HasCode(err, api.CodeRecordNotFound) {
		return &nodeReply{}, requireArguments("id", in.ID)
	}
	if err != nil {
		return nil, err
	}
	return c.showNode(effectOn(record))
}

type deleteReply struct {
	envelope
	Confirmed bool `json:"confirmed,omitempty"`
	Deleted   bool `json:"deleted"`
}

type nodePreview struct {
	Node struct {
		ID   string `json:"id"`
		Type string `json:"type"`
	} `json:"node"`
	Edges int `json:"cascadeDeletedEdges"`
}

// deletable returns a node, or an error if an agent may not delete it.
func deletable(g memory.Graph, given id, class string) (store.Record, error) {
	record, err := g.Node(string(given), class)
	if err != nil {
		return record, err
	}
	return record, memory.RequireEditable(record)
}

func (c call) deleteNode(in nodeArguments) (reply, error) {
	if err := requireArguments("id", in.ID); err != nil {
		return nil, err
	}
	if in.isConfirmed() {
		_, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
			if err := c.tokens.redeem(in.confirmation, "delete", in.ID); err != nil {
				return memory.Effect{}, err
			}
			return remove(e, in.ID, "")
		})
		return &deleteReply{Confirmed: true, Deleted: true}, err
	}

	record, err := deletable(c.Graph, in.ID, "")
	if err != nil {
		return nil, err
	}
	var details nodePreview
	details.Node.ID = api.NodeID(record)
	details.Node.Type = record.Class
	if details.Edges, err = c.CountLinks(record.ID); err != nil {
		return nil, err
	}
	return previewOf(c.tokens, details, "delete", in.ID)
}

func remove(e memory.Editor, given id, class string) (memory.Effect, error) {
	r, err := deletable(e.Graph(), given, class)
	if err != nil {
		return memory.Effect{}, err
	}
	return memory.Effect{}, e.Delete(r.ID)
}

func (c call) queryNodes(in nodeArguments) (reply, error) {
	nodes, status, err := c.query(in.Type, in.Filters, cmp.Or(in.page, in.Options.page), nil)
	return &nodesReply{envelope: status, Count: len(nodes), Nodes: nodes}, err
}

func (c call) searchNodes(in nodeArguments) (reply, error) {
	if err := requireArguments("query", in.Query); err != nil {
		return nil, err
	}
	types := in.Options.Types
	if in.Type != "" && types == nil {
		types = []string{in.Type}
	}

	q, err := question(in.Query, types, in.Options.MinSimilarity)
	if err != nil {
		return nil, err
	}
	paging := cmp.Or(in.Options.page, in.page)
	if err := paging.checkOffset(); err != nil {
		return nil, err
	}

	q.Offset = max(paging.Offset, 0)
	q.Limit = dialect.PageSize(paging.Limit, 100, maxListLimit)
	found, err := c.Memory.Ask(c.ctx, q)
	if err != nil {
		return nil, err
	}

	nodes, truncated, err := c.nodesOfHits(found.Hits)
	nextOffset := q.Offset + len(nodes)
	hasMore := truncated || found.Candidates > nextOffset
	status := truncatedIf(hasMore, "There are more; go on with offset %d. %s", nextOffset, found.Caveat)
	status.Message = cmp.Or(status.Message, found.Caveat)
	return &nodesReply{envelope: status, Count: len(nodes), Nodes: nodes}, err
}
