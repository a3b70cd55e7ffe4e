package catalog

import (
	"fmt"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkCode(t *testing.T, what string, err error, want string) {
	t.Helper()
	got := ""
	if err != nil {
		got = op.AsError(err, op.CodeInternal).Code
	}
	if got != want {
		t.Errorf("%s: the error code is %q (%v), want %q", what, got, err, want)
	}
}

func newCatalog(t *testing.T) *Catalog {
	t.Helper()
	s, err := store.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return New(s, &op.Feed{}, &secret.Filter{})
}

// planOf returns a graph of one node. Plans with different nodes have different versions and shapes.
func planOf(t *testing.T, name, node string) *graph.Plan {
	t.Helper()
	const spec = `{"name":%q,"entry":%q,"nodes":[{"id":%[2]q,"type":"passthrough"}]}`
	plan, err := graph.Compile(fmt.Appendf(nil, spec, name, node))
	must(t, err)
	return plan
}

func put(t *testing.T, c *Catalog, plan *graph.Plan) {
	t.Helper()
	must(t, c.Put(t.Context(), plan, PutOptions{MaxGraphs: DefaultMaxGraphs}))
}

// pastRun is how a run ended, and how it was rated.
type pastRun struct {
	status store.RunStatus
	rating store.Rating
}

func addRuns(t *testing.T, c *Catalog, plan *graph.Plan, runs ...pastRun) {
	t.Helper()
	add := func(tx *store.Tx, id string, past pastRun) error {
		record := store.Run{ID: id, Graph: plan.Name, CreatedAt: time.Now(), Tag: store.Tag("tag")}
		record.Status = store.RunRunning
		number, err := tx.CreateRun(record, specOf(plan), store.NewText("{}"))
		if err != nil {
			return err
		}
		if err := tx.AppendEntries(number, nil, store.Progress{Status: past.status, EndedAt: time.Now()}); err != nil {
			return err
		}
		return tx.RateRun(number, past.rating)
	}
	for i, past := range runs {
		id := fmt.Sprint(store.RunPrefix, plan.Name, i)
		must(t, c.store.Write(t.Context(), func(tx *store.Tx) error { return add(tx, id, past) }))
	}
}

// The cases share one catalog, and each builds on those before it.
func TestPut(t *testing.T) {
	c := newCatalog(t)
	used := planOf(t, "used", "a")
	put(t, c, used)
	addRuns(t, c, used, pastRun{status: store.RunCompleted})

	cases := []struct {
		name      string
		plan      *graph.Plan
		overwrite bool
		wantCode  string
	}{
		{name: "a new graph", plan: planOf(t, "unused", "a")},
		{name: "a graph past the limit", plan: planOf(t, "third", "a"), wantCode: api.CodeGraphCapacity},
		{name: "a change to a graph that has not run", plan: planOf(t, "unused", "b")},
		{name: "the same version of a graph that has run", plan: used},
		{name: "a change to a graph that has run", plan: planOf(t, "used", "b"), wantCode: api.CodeVersionConflict},
		{name: "that change with overwrite", plan: planOf(t, "used", "b"), overwrite: true},
	}
	for _, test := range cases {
		err := c.Put(t.Context(), test.plan, PutOptions{Overwrite: test.overwrite, MaxGraphs: 2})
		checkCode(t, test.name, err, test.wantCode)

		current, err := c.Find(t.Context(), test.plan.Name)
		got := err == nil && current.Version == test.plan.Version
		if want := test.wantCode == ""; got != want {
			t.Errorf("%s: it is the current version: %t, want %t", test.name, got, want)
		}
	}
}

// The cases share one catalog, and each builds on those before it.
func TestDelete(t *testing.T) {
	c := newCatalog(t)
	outer, err := graph.Compile([]byte(
		`{"name":"outer","entry":"a","nodes":[{"id":"a","type":"subgraph","config":{"graph_name":"inner"}}]}`))
	must(t, err)
	put(t, c, planOf(t, "inner", "a"))
	put(t, c, outer)

	cases := []struct {
		name     string
		removal  api.Removal
		wantCode string
	}{
		{name: "a graph that another runs", removal: api.Removal{Name: "inner"}, wantCode: api.CodeGraphInUse},
		{name: "that graph with force", removal: api.Removal{Name: "inner", Force: true}},
		{name: "a graph that is gone", removal: api.Removal{Name: "inner"}, wantCode: api.CodeGraphNotFound},
		{name: "a graph that no other runs", removal: api.Removal{Name: "outer"}},
	}
	for _, test := range cases {
		checkCode(t, test.name, c.Delete(t.Context(), test.removal), test.wantCode)
	}
}

func TestOnlyAGraphWithAGoodRecordIsPromoted(t *testing.T) {
	c := newCatalog(t)
	good := pastRun{status: store.RunCompleted, rating: store.RatedGood}
	cases := []struct {
		name     string
		runs     []pastRun
		want     api.TrackRecord
		wantCode string
	}{
		{
			name: "enough",
			runs: []pastRun{good, good, good},
			want: api.TrackRecord{State: api.Candidate, Runs: 3, Good: 3},
		},
		{
			name:     "unrated",
			runs:     []pastRun{good, good, {status: store.RunCompleted}},
			want:     api.TrackRecord{State: api.Candidate, Runs: 3, Good: 2},
			wantCode: api.CodeNotEligible,
		},
		{
			name:     "failed",
			runs:     []pastRun{good, good, good, {status: store.RunFailed}},
			want:     api.TrackRecord{State: api.Quarantined, Runs: 4, Good: 3, Bad: 1},
			wantCode: api.CodeNotEligible,
		},
		{
			name:     "bad",
			runs:     []pastRun{{status: store.RunCompleted, rating: store.RatedBad}},
			want:     api.TrackRecord{State: api.Quarantined, Runs: 1, Bad: 1},
			wantCode: api.CodeNotEligible,
		},
	}
	for _, test := range cases {
		plan := planOf(t, test.name, test.name)
		put(t, c, plan)
		addRuns(t, c, plan, test.runs...)

		got, err := c.Record(t.Context(), plan)
		must(t, err)
		if got != test.want {
			t.Errorf("%s: the record is %+v, want %+v", test.name, got, test.want)
		}
		checkCode(t, test.name, c.Promote(t.Context(), api.Promotion{Name: test.name}), test.wantCode)
	}
}

func TestAPromotedTemplateOutlastsItsGraphUntilItIsDemoted(t *testing.T) {
	c := newCatalog(t)
	put(t, c, planOf(t, "g", "a"))
	must(t, c.Promote(t.Context(), api.Promotion{Name: "g", Force: true}))
	must(t, c.Delete(t.Context(), api.Removal{Name: "g"}))
	_, err := c.Find(t.Context(), "g")
	checkCode(t, "while it is promoted", err, "")

	must(t, c.Demote(t.Context(), "g"))
	_, err = c.Find(t.Context(), "g")
	checkCode(t, "once it is demoted", err, api.CodeGraphNotFound)
}
