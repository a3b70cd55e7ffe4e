package graph

import "slices"

// ScriptsGivenInput returns the sources of the code nodes that can get the run's own input, before any other node has
// replaced that with its result.
func (p *Plan) ScriptsGivenInput() (sources []string) {
	replacesInput := func(use keyUse) bool { return use.key == InputKey }
	reached := []*Vertex{p.Start}
	for i := 0; i < len(reached); i++ {
		vertex := reached[i]
		if code, isCode := vertex.Config.(*Code); isCode && code.InputKey == InputKey {
			sources = append(sources, code.Source)
		}
		if slices.ContainsFunc(vertex.writes, replacesInput) {
			continue
		}
		for _, next := range vertex.Routes {
			if next != nil && !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return sources
}
