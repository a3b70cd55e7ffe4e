package graph

import (
	"cmp"
	"slices"
)

// chooseResult decides which key holds the result: the declared key, or else the output key of the only node with
// an edge to END, or else InputKey.
func (c *compiler) chooseResult(declared field, edges map[string][]string) {
	p := c.plan
	if p.OutputKey != nil {
		p.ResultKey = *p.OutputKey
		if !p.written[p.ResultKey] && p.ResultKey != InputKey {
			declared.warn("no node writes %q, so the run fails unless its input holds it", p.ResultKey)
		}
		return
	}

	var keys []string // of the nodes that have an edge to END
	for _, v := range p.Vertices {
		if slices.Contains(edges[v.ID], End) {
			key, _ := v.at.get("config").get("output_key").value.(string)
			if join, ok := v.Config.(*Join); ok {
				key = join.Output
			}
			keys = append(keys, cmp.Or(key, InputKey))
		}
	}

	p.ResultKey = InputKey
	switch {
	case len(keys) == 1:
		p.ResultKey = keys[0]
	case slices.ContainsFunc(keys, func(key string) bool { return key != InputKey }):
		declared.warn("several nodes lead to %s, so the result is %s; set output_key to choose another",
			End, InputKey)
	case p.dropsEveryReply():
		declared.warn("no node leads to %s, so the result is the run's own input; "+
			"set output_key to the key that holds the answer", End)
	}
}

// dropsEveryReply reports whether some node produces a result, yet no node ever replaces the input.
func (p *Plan) dropsEveryReply() bool {
	hasResult := false
	for _, v := range p.Vertices {
		if !v.Type.Traits().PassesResultOn {
			continue
		}
		hasResult = true
		if !v.at.get("config").get("output_key").given() {
			return false
		}
	}
	return hasResult && !p.written[InputKey]
}
