package knowledge

import (
	"slices"

	"mimir/engine/internal/memory"
)

type clearArguments struct {
	Type string `json:"type" jsonschema:"A type of node, or ALL."`
	confirmation
}

type cleared struct {
	Nodes int `json:"deletedNodes"`
	Edges int `json:"deletedEdges"`
}

type clearPreview struct {
	cleared
	Types map[string]int `json:"types"`
}

// doomed returns what a clear would delete. Indexed files, prompts and summaries are not among it.
func (in clearArguments) doomed(g memory.Graph) (ids []int64, shown clearPreview, _ error) {
	class := in.Type
	if class == "ALL" {
		class = ""
	}
	notes, err := g.Notes(class)
	shown.Nodes, shown.Types = len(notes), map[string]int{}
	for _, note := range notes {
		ids, shown.Types[note.Class] = append(ids, note.ID), shown.Types[note.Class]+1
	}
	if err == nil {
		shown.Edges, err = g.CountLinks(ids...)
	}
	return ids, shown, err
}

var schemaTypes = []string{"ALL", "todo", "todoList", "memory", "file", "function", "class", "module", "concept", "person", "project", "custom"}

func (c call) clear(in clearArguments) (any, error) {
	if err := needs("type", in.Type); err != nil {
		return nil, err
	}
	if !in.given() {
		_, shown, err := in.doomed(c.Graph)
		if err == nil && shown.Nodes == 0 && !slices.Contains(schemaTypes, in.Type) {
			err = invalid("no node has the type %.40q; name one that some have, or ALL", in.Type)
		}
		if err != nil {
			return nil, err
		}
		return previewOf(c.tokens, shown, "clear", in.Type)
	}
	ids, shown, err := in.doomed(c.Graph)
	if err != nil {
		return nil, err
	}
	effect, err := c.Memory.Clear(c.ctx, c.from, ids, func() (memory.Effect, error) {
		effect := memory.Effect{NodeCount: shown.Nodes, LinkCount: shown.Edges}
		return effect, c.tokens.spend(in.confirmation, "clear", in.Type)
	})
	return struct {
		envelope
		Confirmed bool `json:"confirmed"`
		cleared
	}{said("Deleted. The operator can restore them. Indexed files stay until remove_folder."), true, cleared{effect.NodeCount, effect.LinkCount}}, err
}
