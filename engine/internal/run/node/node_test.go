package node

import (
	"maps"
	"slices"
	"testing"

	"mimir/engine/graph"
)

func TestEveryDeclaredTypeHasAnImplementation(t *testing.T) {
	got := slices.Sorted(maps.Keys(Kinds(Services{})))
	if want := graph.NodeTypes(); !slices.Equal(got, want) {
		t.Errorf("got implementations of %v, want %v", got, want)
	}
}

func TestSchedulingFollowsTheTraits(t *testing.T) {
	type scheduling struct{ limited, waits bool }
	kinds := Kinds(Services{})
	for nodeType, want := range map[graph.NodeType]scheduling{
		graph.TypeLLM:       {limited: true},
		graph.TypeCall:      {limited: true},
		graph.TypeGate:      {waits: true},
		graph.TypeMap:       {waits: true},
		graph.TypeTransform: {},
	} {
		got := scheduling{limited: kinds[nodeType].Limited, waits: kinds[nodeType].Waits}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", nodeType, got, want)
		}
	}
}
