package run

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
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
		node := graph.Node{ID: name(i), Type: graph.TypePassthrough}
		onward := slices.Concat(children[i], some(i+1, size, 1), []any{graph.End})
		if random.IntN(3) > 0 {
			for _, to := range onward {
				spec.Edges = append(spec.Edges, graph.Edge{From: node.ID, To: fmt.Sprint(to)})
			}
		} else {
			rule := func(targets []any) any { return map[string]any{"path": "x", "op": "exists", "targets": targets} }
			anywhere := rule(append(some(0, size, 2), name(random.IntN(i+1))))
			forwards := rule(some(i+1, size, 2))
			node.Type = graph.TypeRouter
			node.Config = map[string]any{
				"rules":   []any{anywhere, forwards},
				"default": onward,
			}
		}
		spec.Nodes = append(spec.Nodes, node)
	}
	spec.Reducers = map[string]graph.Reducer{"list": graph.ReduceAppend, "last": graph.ReduceLast}
	plan, err := graph.Compile(jsonval.Encode(spec))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// outcomeOf is what a step does: a function of all that it can see, so that any
// leak of timing changes the rest of the run.
func outcomeOf(s *step) entry {
	seen, _ := s.flow.state.snapshot(upTo(s))
	digest := int(crc32.ChecksumIEEE(append(jsonval.Encode(seen), s.path...)))
	value := func(v any) jsonval.Value { return jsonval.Value{Any: v} }
	heavy := map[string]any{s.vertex.ID: strings.Repeat("x", heavyBytes+digest%9)}
	setKey := []string{"list", "last", graph.InputKey}[digest%3]
	writes := []write{
		{Verb: verbAdd, Key: "steps", Value: value(jsonval.Int(1))},
		{Verb: graph.VerbIncrement, Key: s.vertex.ID, Value: value(jsonval.Int(1))},
		{Verb: graph.VerbMerge, Key: "heavy", Value: value(heavy)},
		{Verb: graph.VerbAppend, Key: "trail", Value: value(s.path)},
		{Verb: graph.VerbSet, Key: setKey, Value: value(jsonval.Int(digest))},
	}
	routes := s.vertex.Next
	if router, ok := s.vertex.Config.(*graph.Router); ok {
		targets := [][]string{router.Rules[1].Targets, router.Default}[digest/3%2]
		if visits, _ := jsonval.Number(seen[s.vertex.ID]); visits < 2 && digest/6%3 > 0 {
			targets = router.Rules[0].Targets
		}
		routes = s.flow.plan.Follow(s.vertex, targets)
	}
	return entry{kind: entryFinish, step: s.path, facts: facts{Routes: ids(routes)}, text: &text{Writes: writes}}
}

// play finishes the ready steps in a random order until none is left.
func play(t *testing.T, plan *graph.Plan, random *rand.Rand) (*history, []entry) {
	t.Helper()
	h := newHistory(plan, "input", time.Time{}, nil)
	var log []entry
	for !h.root.over {
		open := slices.DeleteFunc(slices.Clone(h.ready), func(s *step) bool { return !s.isOpen() })
		if len(open) == 0 {
			t.Fatalf("deadlock in %s", plan.JSON)
		}
		e := outcomeOf(open[random.IntN(len(open))])
		e.text.measure()
		log = append(log, e)
		if err := h.apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return h, log
}

func finalState(t *testing.T, h *history) string {
	t.Helper()
	values, err := h.root.state.snapshot(everything)
	if err != nil {
		t.Fatal(err)
	}
	steps := len(h.finished)
	if trail, _ := values["trail"].([]any); len(trail) != steps {
		t.Fatalf("the trail has %d items, want %d", len(trail), steps)
	}
	if !jsonval.Equal(values["steps"], jsonval.Int(steps)) {
		t.Fatalf("the count of steps is %v, want %d", values["steps"], steps)
	}
	return string(jsonval.Encode(values))
}

// replayed keeps nothing that it can drop, so every old value is worked out again from the stored log.
func replayed(t *testing.T, plan *graph.Plan, log []entry) *history {
	t.Helper()
	payload := func(seq int) string { return log[seq].encode(seq, &secret.Filter{}).Payload.Body }
	read := func(location logLocation) (string, error) { return payload(location.seq), nil }
	again := newHistory(plan, "input", time.Time{}, read)
	again.cache.budget = 0
	for seq, logged := range log {
		e, err := decodeEntry(logged.encode(seq, &secret.Filter{}))
		if err == nil {
			err = again.apply(e)
		}
		if err != nil {
			t.Fatal(err)
		}
		again.cache.stored(e.text, locationOf(1, seq, payload(seq)))
	}
	return again
}

// statesSoFar returns the state after each step, in the order of finishing.
func statesSoFar(h *history) []string {
	var states []string
	for point := range len(h.finished) + 1 {
		values, _ := h.root.state.snapshot(until(point))
		states = append(states, string(jsonval.Encode(values)))
		h.cache.trim()
	}
	return states
}

func TestRandomGraphsEndInOneStateWhateverTheOrder(t *testing.T) {
	var nested, reordered int
	repeatsInnerCycle := func(s *step) bool { return s.unit.turn.nesting > 1 && s.unit.turn.number > 0 }
	for seed := range uint64(400) {
		plan := randomPlan(t, rand.New(rand.NewPCG(seed, 0)))
		first, log := play(t, plan, rand.New(rand.NewPCG(seed, 1)))
		want := finalState(t, first)
		for order := range uint64(4) {
			h, _ := play(t, plan, rand.New(rand.NewPCG(seed, 2+order)))
			if got := finalState(t, h); got != want {
				t.Fatalf("seed %d, order %d:\n got %s\nwant %s\n%s", seed, order, got, want, plan.JSON)
			}
			if !slices.EqualFunc(h.finished, first.finished, func(a, b *step) bool { return a.path == b.path }) {
				reordered++
			}
		}
		again := replayed(t, plan, log)
		if seed%8 == 0 && !slices.Equal(statesSoFar(again), statesSoFar(first)) {
			t.Fatalf("seed %d: the earlier states differ once they were dropped", seed)
		}
		if got := finalState(t, again); got != want {
			t.Fatalf("seed %d: the replay differs:\n got %s\nwant %s", seed, got, want)
		}
		if slices.ContainsFunc(first.finished, repeatsInnerCycle) {
			nested++
		}
	}
	if nested < 20 {
		t.Errorf("%d graphs repeated an inner cycle, want at least 20", nested)
	}
	if reordered < 800 {
		t.Errorf("%d plays differed in order, want at least 800", reordered)
	}
}
