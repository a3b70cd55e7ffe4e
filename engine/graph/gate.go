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
	at := slices.Index(ids, id)
	if at < 0 {
		return nil, &Invalid{[]Problem{{Field: "approve_before", Message: fmt.Sprintf("%s has no node %q; its nodes are %v", p.Name, id, ids)}}}
	}
	gate := Node{ID: "approve_" + id, Type: TypeGate, Prompt: new(fmt.Sprintf("Go on to %s with this?", id))}
	gate.ID = gate.ID[:min(len(gate.ID), 64)]
	gate.Config = map[string]any{"value_key": p.SubjectOf(p.byID[id])}
	redirect := func(target string) string {
		if target == id {
			return gate.ID
		}
		return target
	}
	spec := p.Spec
	spec.Entry, spec.Nodes, spec.Edges = redirect(p.Entry), nil, nil
	spec.MaxIterations = min(2*p.MaxIterations, maxIterations) // in a cycle, the gate runs at every turn
	for _, node := range p.Nodes {
		spec.Nodes = append(spec.Nodes, redirected(node, redirect))
	}
	for _, edge := range p.Edges {
		spec.Edges = append(spec.Edges, Edge{edge.From, redirect(edge.To)})
	}
	spec.Nodes = slices.Insert(spec.Nodes, at, gate)
	spec.Edges = append(spec.Edges, Edge{gate.ID, id})
	gated, err := Load(jsonval.Encode(spec))
	if err == nil {
		gated.Shape = p.Shape
	}
	return gated, err
}

// SubjectOf returns the key that a node is chiefly about: its input, or if its
// prompt leaves that out, the first key in it that a node writes.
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

func redirected(node Node, redirect func(string) string) Node {
	var rewrite func(any) any
	rewrite = func(value any) any {
		switch value := value.(type) {
		case string:
			return redirect(value)
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = rewrite(item)
			}
			return items
		case map[string]any:
			members := map[string]any{}
			for name, member := range value {
				if members[name] = member; slices.Contains(targetFields, name) || slices.Contains(targetLists, name) {
					members[name] = rewrite(member)
				}
			}
			return members
		}
		return value
	}
	node.Config = rewrite(node.Config)
	if routes := node.Routes; routes != nil {
		node.Routes = map[string]string{}
		for pattern, target := range routes {
			node.Routes[pattern] = redirect(target)
		}
	}
	return node
}
