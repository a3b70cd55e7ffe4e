package knowledge

import (
	"slices"

	"mimir/engine/internal/memory"
)

type clearArguments struct {
	Type string `json:"type" jsonschema:"A type of node, or ALL."`
	confirmation
}

type clearCounts struct {
	Nodes int `json:"deletedNodes"`
	Edges int `json:"deletedEdges"`
}

type clearPreview struct {
	clearCounts
	Types map[string]int `json:"types"`
}

// nodesToClear returns the nodes that a clear would delete. Indexed files, prompts and summaries are never among them.
func (in clearArguments) nodesToClear(g memory.Graph) (ids []int64, counts clearPreview, _ error) {
	class := in.Type
	if class == "ALL" {
		class = ""
	}
	notes, err := g.Notes(class)
	if err != nil {
		return nil, counts, err
	}

	counts.Nodes = len(notes)
	counts.Types = map[string]int{}
	for _, note := range notes {
		ids = append(ids, note.ID)
		counts.Types[note.Class]++
	}
	counts.Edges, err = g.CountLinks(ids...)
	return ids, counts, err
}

// schemaTypes are the types that M.I.M.I.R lists. They can be cleared even if no node has them.
var schemaTypes = []string{
	"ALL",
	"todo",
	"todoList",
	"memory",
	"file",
	"function",
	"class",
	"module",
	"concept",
	"person",
	"project",
	"custom",
}

func (c call) clear(in clearArguments) (any, error) {
	if err := requireArguments("type", in.Type); err != nil {
		return nil, err
	}
	ids, counts, err := in.nodesToClear(c.Graph)
	if err != nil {
		return nil, err
	}

	if !in.isConfirmed() {
		if counts.Nodes == 0 && !slices.Contains(schemaTypes, in.Type) {
			return nil, invalid("no node has the type %.40q; give a type that is in use, or ALL", in.Type)
		}
		return previewOf(c.tokens, counts, "clear", in.Type)
	}

	effect, err := c.Memory.Clear(c.ctx, c.from, ids, func() (memory.Effect, error) {
		effect := memory.Effect{NodeCount: counts.Nodes, LinkCount: counts.Edges}
		return effect, c.tokens.redeem(in.confirmation, "clear", in.Type)
	})
	message := withMessage("Deleted. The operator can restore them. Indexed files stay until remove_folder.")
	return clearReply{
		envelope:    message,
		Confirmed:   true,
		clearCounts: clearCounts{Nodes: effect.NodeCount, Edges: effect.LinkCount},
	}, err
}

type clearReply struct {
	envelope
	Confirmed bool `json:"confirmed"`
	clearCounts
}
