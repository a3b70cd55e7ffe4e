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
	flat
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

func (in nodeArguments) named() string { return in.Operation }

var nodeOperations = map[string]func(call, nodeArguments) (reply, error){
	"add": call.addNode, "get": call.getNode, "update": call.updateNode, "delete": call.deleteNode, "query": call.queryNodes, "search": call.searchNodes,
}

type oneNode struct {
	envelope
	Node *node `json:"node"`
}

type someNodes struct {
	envelope
	Count int    `json:"count"`
	Nodes []node `json:"nodes"`
}

func (c call) written(effect memory.Effect, err error) (*someNodes, error) {
	if err != nil {
		return nil, err
	}
	nodes, cut, err := c.load(effect.Nodes)
	return &someNodes{cutIf(cut, "All were written, and only the first are shown."), len(effect.Nodes), nodes}, err
}

func (c call) writtenOne(effect memory.Effect, err error) (*oneNode, error) {
	all, err := c.written(effect, err)
	if err != nil {
		return nil, err
	}
	if len(all.Nodes) == 0 {
		return nil, op.Errorf(api.CodeRecordNotFound, "the node was erased meanwhile")
	}
	return &oneNode{Node: &all.Nodes[0]}, nil
}

func only(r store.Record, err error) (memory.Effect, error) {
	return memory.Effect{Nodes: []int64{r.ID}}, err
}

// flat is the properties that models often put beside the others.
type flat struct {
	Title   string `json:"title,omitempty"`
	Content string `json:"content,omitempty"`
}

func (f flat) with(given op.Object) (map[string]any, error) {
	properties, err := members("properties", given)
	for name, text := range map[string]string{"title": f.Title, "content": f.Content} {
		if _, taken := properties[name]; err == nil && text != "" && !taken {
			properties[name] = text
		}
	}
	return properties, err
}

type newNode struct {
	Type       string    `json:"type,omitempty"`
	Properties op.Object `json:"properties,omitzero"`
	flat
}

func (n newNode) add(e memory.Editor) (store.Record, error) {
	properties, err := n.with(n.Properties)
	if err != nil {
		return store.Record{}, err
	}
	return e.Add(n.Type, properties)
}

type update struct {
	ID         id        `json:"id"`
	Properties op.Object `json:"properties"`
	flat
}

func (u update) merge(e memory.Editor) (store.Record, error) {
	properties, err := u.with(u.Properties)
	if err := cmp.Or(needs("id", u.ID, "properties", id(string(u.Properties.RawMessage)+u.Title+u.Content)), err); err != nil {
		return store.Record{}, err
	}
	old, err := e.Graph().Node(string(u.ID), "")
	if err != nil {
		return old, err
	}
	if old.Class == api.ClassTodo {
		stamp(properties, old, e.Now())
	}
	return e.Update(old, properties)
}

func (c call) addNode(in nodeArguments) (reply, error) {
	return c.writtenOne(c.apply(func(e memory.Editor) (memory.Effect, error) {
		return only(newNode{in.Type, in.Properties, in.flat}.add(e))
	}))
}

func (c call) updateNode(in nodeArguments) (reply, error) {
	return c.writtenOne(c.apply(func(e memory.Editor) (memory.Effect, error) {
		return only(update{in.ID, in.Properties, in.flat}.merge(e))
	}))
}

func (c call) getNode(in nodeArguments) (reply, error) {
	r, err := c.Node(string(in.ID), "")
	if op.HasCode(err, api.CodeRecordNotFound) {
		return &oneNode{}, needs("id", in.ID)
	}
	return c.writtenOne(only(r, err))
}

type deleted struct {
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

// deletable returns a node that an agent may delete.
func deletable(g memory.Graph, given id, class string) (store.Record, error) {
	r, err := g.Node(string(given), class)
	return r, cmp.Or(err, memory.Changeable(r))
}

func (c call) deleteNode(in nodeArguments) (reply, error) {
	if err := needs("id", in.ID); err != nil {
		return nil, err
	}
	if in.given() {
		_, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
			if err := c.tokens.spend(in.confirmation, "delete", in.ID); err != nil {
				return memory.Effect{}, err
			}
			return remove(e, in.ID, "")
		})
		return &deleted{Confirmed: true, Deleted: true}, err
	}
	r, err := deletable(c.Graph, in.ID, "")
	var shown nodePreview
	if shown.Node.ID, shown.Node.Type = api.NodeID(r), r.Class; err == nil {
		shown.Edges, err = c.CountLinks(r.ID)
	}
	if err != nil {
		return nil, err
	}
	return previewOf(c.tokens, shown, "delete", in.ID)
}

func remove(e memory.Editor, given id, class string) (memory.Effect, error) {
	r, err := deletable(e.Graph(), given, class)
	if err != nil {
		return memory.Effect{}, err
	}
	return memory.Effect{}, e.Delete(r.ID)
}

func (c call) queryNodes(in nodeArguments) (reply, error) {
	nodes, cut, err := c.query(in.Type, in.Filters, cmp.Or(in.page, in.Options.page), nil)
	return &someNodes{cut, len(nodes), nodes}, err
}

func (c call) searchNodes(in nodeArguments) (reply, error) {
	types, p := in.Options.Types, cmp.Or(in.Options.page, in.page)
	if in.Type != "" && types == nil {
		types = []string{in.Type}
	}
	q, err := question(in.Query, types, in.Options.MinSimilarity)
	if err := cmp.Or(needs("query", in.Query), err, p.checkDepth()); err != nil {
		return nil, err
	}
	q.Offset, q.Limit = max(p.Offset, 0), dialect.PageSize(p.Limit, 100, mostListed)
	found, err := c.Memory.Ask(c.ctx, q)
	if err != nil {
		return nil, err
	}
	nodes, cut, err := c.shown(dialect.ListOf(found.Hits, func(h api.Hit) store.Record { return h.Record }))
	more := cutIf(cut || found.Candidates > q.Offset+len(nodes), "There are more; go on with offset %d. %s", q.Offset+len(nodes), found.Caveat)
	more.Message = cmp.Or(more.Message, found.Caveat)
	return &someNodes{more, len(nodes), nodes}, err
}
