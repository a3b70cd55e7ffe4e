package run

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"mimir/engine/graph"
	"mimir/engine/secret"
)

// randomPlan makes a graph whose routers lead anywhere, backwards too, so that
// it has forks, dead routes and cycles inside cycles.
func randomPlan(t *testing.T, random *rand.Rand) *graph.Plan {
	t.Helper()
	size := 3 + random.IntN(12)
	name := func(i int) string { return fmt.Sprint("n", i) }
	some := func(from, to, most int) []any {
		targets := []any{}
		for range random.IntN(most + 1) {
			if from < to {
				targets = append(targets, name(from+random.IntN(to-from)))
			}
		}
		return targets
	}
	spec := graph.Spec{Name: "random", Entry: "n0", MaxIterations: 10_000, MaxParallelism: 8, Edges: []graph.Edge{}}
	children := make([][]any, size)
	for i := 1; i < size; i++ {
		parent := random.IntN(i)
		children[parent] = append(children[parent], name(i))
	}
	for i := range size {
		node, onward := graph.Node{ID: name(i), Type: graph.TypePassthrough}, slices.Concat(children[i], some(i+1, size, 1), []any{graph.End})
		if random.IntN(3) > 0 {
			for _, to := range onward {
				spec.Edges = append(spec.Edges, graph.Edge{From: node.ID, To: fmt.Sprint(to)})
			}
		} else {
			rule := func(targets []any) any { return map[string]any{"path": "x", "op": "exists", "targets": targets} }
			node.Type, node.Config = graph.TypeRouter, map[string]any{
				"rules": []any{rule(append(some(0, size, 2), name(random.IntN(i+1)))), rule(some(i+1, size, 2))}, "default": onward,
			}
		}
		spec.Nodes = append(spec.Nodes, node)
	}
	spec.Reducers = map[string]graph.Reducer{"list": graph.ReduceAppend, "last": graph.ReduceLast}
	plan, err := graph.Compile(graph.Encode(spec))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// outcomeOf is what a step does: a function of all that it can see, so that any
// leak of timing changes the rest of the run.
func outcomeOf(s *step) entry {
	seen, _ := s.flow.state.snapshot(upTo(s))
	digest := int(crc32.ChecksumIEEE(append(graph.Encode(seen), s.path...)))
	value := func(v any) graph.Value { return graph.Value{Any: v} }
	writes := []write{
		{Verb: graph.VerbIncrement, Key: "steps", Value: value(graph.Int(1))},
		{Verb: graph.VerbIncrement, Key: s.vertex.ID, Value: value(graph.Int(1))},
		{Verb: graph.VerbAppend, Key: "trail", Value: value(s.path)},
		{Verb: graph.VerbSet, Key: []string{"list", "last", graph.InputKey}[digest%3], Value: value(graph.Int(digest))},
	}
	routes := s.vertex.Next
	if router, ok := s.vertex.Config.(*graph.Router); ok {
		targets := [][]string{router.Rules[1].Targets, router.Default}[digest/3%2]
		if visits, _ := graph.Number(seen[s.vertex.ID]); visits < 2 && digest/6%3 > 0 {
			targets = router.Rules[0].Targets
		}
		routes = s.flow.plan.Follow(s.vertex, targets)
	}
	return entry{kind: entryFinish, step: s.path, facts: facts{Routes: ids(routes)}, text: &text{Writes: writes}}
}

// play finishes the ready steps in a random order until none is left.
func play(t *testing.T, plan *graph.Plan, order *rand.Rand) *history {
	t.Helper()
	h := newHistory(plan, "input", time.Time{})
	for !h.root.over {
		open := slices.DeleteFunc(slices.Clone(h.ready), func(s *step) bool { return !s.open() })
		if len(open) == 0 {
			t.Fatalf("deadlock in %s", plan.JSON)
		}
		if err := h.apply(outcomeOf(open[order.IntN(len(open))])); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func finalState(t *testing.T, h *history) string {
	t.Helper()
	values, err := h.root.state.snapshot(everything)
	if trail, _ := values["trail"].([]any); err != nil || len(trail) != len(h.finished) || !graph.Equal(values["steps"], graph.Int(len(trail))) {
		t.Fatalf("%d steps left %v as their count and %d in their trail (%v)", len(h.finished), values["steps"], len(trail), err)
	}
	return string(graph.Encode(values))
}

func replayed(t *testing.T, h *history) *history {
	t.Helper()
	again := newHistory(h.root.plan, "input", time.Time{})
	for seq, logged := range h.entries {
		e, err := decodeEntry(logged.encode(seq, &secret.Filter{}))
		if err == nil {
			err = again.apply(e)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return again
}

func TestRandomGraphsEndInOneStateWhateverTheOrder(t *testing.T) {
	nested, reordered := 0, 0
	for seed := range uint64(400) {
		plan := randomPlan(t, rand.New(rand.NewPCG(seed, 0)))
		first := play(t, plan, rand.New(rand.NewPCG(seed, 1)))
		want := finalState(t, first)
		for order := range uint64(4) {
			h := play(t, plan, rand.New(rand.NewPCG(seed, 2+order)))
			if got := finalState(t, h); got != want {
				t.Fatalf("seed %d, order %d:\n got %s\nwant %s\n%s", seed, order, got, want, plan.JSON)
			}
			if !slices.EqualFunc(h.finished, first.finished, func(a, b *step) bool { return a.path == b.path }) {
				reordered++
			}
		}
		if got := finalState(t, replayed(t, first)); got != want {
			t.Fatalf("seed %d: the replay differs:\n got %s\nwant %s", seed, got, want)
		}
		if slices.ContainsFunc(first.finished, func(s *step) bool { return s.unit.turn.nesting > 1 && s.unit.turn.number > 0 }) {
			nested++
		}
	}
	if nested < 20 || reordered < 800 {
		t.Errorf("the sample is too tame: %d graphs repeated an inner cycle, and %d plays differed in order", nested, reordered)
	}
}
