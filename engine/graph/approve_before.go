package graph

import (
	"cmp"
	"fmt"
	"slices"

	"mimir/engine/jsonval"
)

// ApproveBefore returns a plan in which everything that led to the node leads
// to a new gate in front of it. The gate shows the value that the node reads.
func (p *Plan) ApproveBefore(id string) (*Plan, error) {
	ids := p.NodeIDs()
	position := slices.Index(ids, id)
	if position < 0 {
		message := fmt.Sprintf("%s has no node %q; its nodes are %v", p.Name, id, ids)
		return nil, invalid(Problem{Field: "approve_before", Message: message})
	}

	gate := Node{
		ID:     GateBefore(id),
		Type:   TypeGate,
		Prompt: new(fmt.Sprintf("Go on to %s with this?", id)),
		Config: map[string]any{"value_key": p.SubjectOf(p.byID[id])},
	}
	redirect := redirection{from: id, to: gate.ID}

	spec := p.Spec
	spec.Entry = redirect.target(p.Entry)
	spec.MaxIterations = min(2*p.MaxIterations, maxIterations) // in a cycle, the gate runs at every turn

	spec.Nodes = nil
	for _, node := range p.Nodes {
		spec.Nodes = append(spec.Nodes, redirect.node(node))
	}
	spec.Nodes = slices.Insert(spec.Nodes, position, gate)

	spec.Edges = nil
	for _, edge := range p.Edges {
		spec.Edges = append(spec.Edges, Edge{From: edge.From, To: redirect.target(edge.To)})
	}
	spec.Edges = append(spec.Edges, Edge{From: gate.ID, To: id})

	gated, err := Load(jsonval.Encode(spec))
	if err != nil {
		return nil, err
	}
	gated.Shape = p.Shape
	return gated, nil
}

// SubjectOf returns the key that a node is chiefly about: its input key. If an llm node's prompt does not use the
// input, the subject is the first key in the prompt that some node writes.
func (p *Plan) SubjectOf(v *Vertex) string {
	llm, ok := v.Config.(*LLM)
	if !ok {
		return v.inputKey()
	}
	subject := ""
	for piece := range Pieces(llm.Prompt) {
		if KeyOf(piece.Name, llm.InputKey) == llm.InputKey {
			return llm.InputKey
		}
		if p.Writes(piece.Name) {
			subject = cmp.Or(subject, piece.Name)
		}
	}
	return cmp.Or(subject, llm.InputKey)
}

// targetFields are the members of a node's settings that name nodes, and
// targetLists those that hold more such members.
var (
	targetFields = []string{"targets", "default", "entry", "exit", "join", "on_reject"}
	targetLists  = []string{"rules", "branches"}
)

// redirection makes every route to one node lead to another node.
type redirection struct{ from, to string }

func (r redirection) target(id string) string {
	if id == r.from {
		return r.to
	}
	return id
}

// node returns a copy of a node with its targets redirected.
func (r redirection) node(node Node) Node {
	node.Config = r.config(node.Config)
	if routes := node.Routes; routes != nil {
		node.Routes = map[string]string{}
		for pattern, target := range routes {
			node.Routes[pattern] = r.target(target)
		}
	}
	return node
}

// config returns a copy of a node's config, or of a part of the config, with its targets redirected.
func (r redirection) config(value any) any {
	switch value := value.(type) {
	case string:
		return r.target(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = r.config(item)
		}
		return items
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			if slices.Contains(targetFields, name) || slices.Contains(targetLists, name) {
				member = r.config(member)
			}
			members[name] = member
		}
		return members
	}
	return value
}

// GateBefore returns the id of the gate that ApproveBefore puts before a node.
func GateBefore(id string) string {
	gateID := "approve_" + id
	return gateID[:min(len(gateID), maxIDLength)]
}

// GuardedNode returns the node before which ApproveBefore has put a gate, or nothing.
func (p *Plan) GuardedNode() string {
	if asWritten, err := Load([]byte(p.JSON)); err != nil || asWritten.Shape == p.Shape {
		return ""
	}
	for _, v := range slices.Backward(p.Vertices) {
		if gate := p.Vertex(GateBefore(v.ID)); gate != nil && gate.Type == TypeGate {
			return v.ID
		}
	}
	return ""
}
