package graph

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Mermaid draws the plan as a flowchart. It lists the aliases, the declared edges in order, the routes that only a
// node's config names (dotted), and last the nodes that none of these mention.
func (p *Plan) Mermaid() string {
	var out strings.Builder
	out.WriteString("graph TD\n")
	drawn := map[Edge]bool{}
	mentioned := map[string]bool{}
	aliases := p.mermaidAliases()
	name := func(id string) string {
		mentioned[id] = true
		return cmp.Or(aliases[id], id)
	}
	draw := func(edge Edge, arrow string) {
		drawn[edge] = true
		fmt.Fprintf(&out, "  %s %s %s\n", name(edge.From), arrow, name(edge.To))
	}

	for _, v := range p.Vertices {
		if aliases[v.ID] != "" {
			fmt.Fprintf(&out, "  %s[\"%s\"]\n", name(v.ID), strings.ReplaceAll(v.ID, `"`, "#quot;"))
		}
	}
	for _, edge := range p.Edges {
		draw(edge, "-->")
	}
	for _, v := range p.Vertices {
		for _, choice := range v.choices {
			for _, target := range choice {
				if edge := (Edge{From: v.ID, To: target}); !drawn[edge] {
					draw(edge, "-.->")
				}
			}
		}
	}
	for _, v := range p.Vertices {
		if !mentioned[v.ID] {
			fmt.Fprintf(&out, "  %s\n", v.ID)
		}
	}
	return out.String()
}

var (
	// mermaidName is words joined by single dots or hyphens, since two in a row start an arrow.
	mermaidName = regexp.MustCompile(`^(\d+|[A-Za-z_]\w*([.-]\w+)*)$`)
	// mermaidKeyword is what Mermaid reads as a keyword. "direction" takes the next line's first word with it.
	mermaidKeyword = regexp.MustCompile(`^(end|graph|subgraph|flowchart|swimlane|class|classDef|style|linkStyle|` +
		`default|interpolate|click|call|href|_self|_blank|_parent|_top|accTitle|accDescr)\b|direction$`)
)

// mermaidAliases returns a name that no node has for each id that Mermaid would misread.
func (p *Plan) mermaidAliases() map[string]string {
	taken := map[string]bool{}
	for _, v := range p.Vertices {
		taken[v.ID] = true
	}
	aliases := map[string]string{}
	number := 0
	for _, v := range p.Vertices {
		if mermaidName.MatchString(v.ID) && !mermaidKeyword.MatchString(v.ID) {
			continue
		}
		for aliases[v.ID] == "" || taken[aliases[v.ID]] {
			number++
			aliases[v.ID] = fmt.Sprint("n", number)
		}
	}
	return aliases
}
