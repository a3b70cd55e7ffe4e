package graph

import "mimir/engine/jsonval"

// Layout returns the layout of the plan's JSON. Its structure is what the compiler reads as such: the names
// of fields, and the values that are ids of nodes, keywords or numbers.
func (p *Plan) Layout() *jsonval.Layout {
	c := newCompiler()
	c.isNormal = true
	root, _ := c.read([]byte(p.JSON)) // it has compiled before
	root.layout = &jsonval.Layout{}
	c.readSpec(root)
	root.get("spec_version").declareFixed()
	return root.layout
}
