package run

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

type work = func(context.Context, *Step) error

// openManager runs every llm node through do. stop is safe to call twice.
func openManager(t *testing.T, dir string, maxRuns int, do work) (m *Manager, stop func()) {
	t.Helper()
	s, err := store.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := receipt.OpenKeys(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	feed := &op.Feed{}
	filter := &secret.Filter{}
	m = NewManager(Options{
		Store:   s,
		Notary:  receipt.New(s, keys),
		Feed:    feed,
		Log:     slog.New(slog.DiscardHandler),
		Filter:  filter,
		Plan:    catalog.New(s, feed, filter).Plan,
		MaxRuns: maxRuns,
		Kinds:   map[graph.NodeType]Kind{graph.TypeLLM: {Run: do, Limited: true}},
	})
	stop = sync.OnceFunc(func() {
		m.Close()
		_ = s.Close()
	})
	t.Cleanup(stop)
	return m, stop
}

// chains compiles paths such as "a>b>c" into a graph of llm nodes.
func chains(t *testing.T, parallelism int, paths ...string) *graph.Plan {
	t.Helper()
	spec := graph.Spec{Name: "g", MaxIterations: 10_000, MaxParallelism: parallelism, Edges: []graph.Edge{}}
	known := map[string]bool{}
	for _, path := range paths {
		nodes := strings.Split(path, ">")
		for i, id := range nodes {
			if !known[id] {
				known[id] = true
				spec.Nodes = append(spec.Nodes, graph.Node{ID: id, Type: graph.TypeLLM})
			}
			if i > 0 {
				spec.Edges = append(spec.Edges, graph.Edge{From: nodes[i-1], To: id})
			}
		}
	}
	spec.Entry = spec.Nodes[0].ID
	plan, err := graph.Compile(jsonval.Encode(spec))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func start(t *testing.T, m *Manager, plan *graph.Plan) string {
	t.Helper()
	started, err := m.Start(t.Context(), StartRequest{Plan: plan})
	if err != nil {
		t.Fatal(err)
	}
	return started.ID
}

func waitForStatus(t *testing.T, m *Manager, id string, want api.RunStatus) Report {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	report, err := m.Wait(ctx, id, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	if report.Status != want {
		t.Fatalf("the run is %s (%v), want %s", report.Status, report.Error, want)
	}
	return report
}

// watchUntil returns the first view of a run that passes.
func watchUntil(t *testing.T, m *Manager, id string, passes func(api.RunDetail) bool) api.RunDetail {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var detail api.RunDetail
	for {
		var err error
		detail, err = m.Watch(ctx, api.Watch{ID: id, Seen: detail.Revision})
		if err != nil || ctx.Err() != nil {
			t.Fatalf("%v; last seen %+v", err, detail)
		}
		if passes(detail) {
			return detail
		}
	}
}

func statuses(d api.RunDetail) string {
	var words []string
	for _, step := range d.Steps {
		words = append(words, step.Path+":"+string(step.Status))
	}
	return strings.Join(words, " ")
}

func shows(want string) func(api.RunDetail) bool {
	return func(d api.RunDetail) bool { return statuses(d) == want }
}

// blockAt holds the named nodes until release is closed.
func blockAt(release <-chan struct{}, nodes string) work {
	return func(ctx context.Context, s *Step) error {
		if !strings.Contains(nodes, s.Node().ID) {
			return nil
		}
		select {
		case <-release:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func TestASlowBranchHoldsUpOnlyItsOwnDescendants(t *testing.T) {
	release := make(chan struct{})
	m, _ := openManager(t, t.TempDir(), 0, blockAt(release, "b"))
	id := start(t, m, chains(t, 8, "a>b>z", "a>c>d>e>z"))
	detail := watchUntil(t, m, id, shows("a:completed b:running c:completed d:completed e:completed z:pending"))
	if note := detail.Steps[5].Note; note != "waits for 1 of 2" {
		t.Errorf("the join says %q, want that it waits for 1 of 2", note)
	}
	close(release)
	if report := waitForStatus(t, m, id, api.RunCompleted); report.Spent.Nodes != 6 {
		t.Errorf("%d steps ran, want 6", report.Spent.Nodes)
	}
}

func TestMaxParallelismQueuesBranches(t *testing.T) {
	m, _ := openManager(t, t.TempDir(), 0, blockAt(nil, "bcd"))
	id := start(t, m, chains(t, 2, "a>b", "a>c", "a>d"))
	watchUntil(t, m, id, shows("a:completed b:running c:running d:queued"))
}

func TestAPanicFailsThatNodeOnly(t *testing.T) {
	m, _ := openManager(t, t.TempDir(), 0, func(_ context.Context, s *Step) error {
		if s.Node().ID == "bug" {
			panic("oops")
		}
		return nil
	})
	report := waitForStatus(t, m, start(t, m, chains(t, 8, "a>bug")), api.RunFailed)
	if !strings.Contains(report.Error.Message, `node "bug"`) {
		t.Errorf("the error is %q, want one that names the node", report.Error.Message)
	}
	waitForStatus(t, m, start(t, m, chains(t, 8, "a>b")), api.RunCompleted)
}

func TestRunsBeyondCapacityQueueAndAPausedOneHoldsNoPermit(t *testing.T) {
	release := make(chan struct{})
	m, _ := openManager(t, t.TempDir(), 1, blockAt(release, "a"))
	first := start(t, m, chains(t, 8, "a>b"))
	second := start(t, m, chains(t, 8, "c"))
	if r, _ := m.Summary(t.Context(), second); r.Status != api.RunQueued {
		t.Errorf("the second run is %s, want queued", r.Status)
	}
	if _, err := m.Pause(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	close(release)
	waitForStatus(t, m, second, api.RunCompleted)
	if report := waitForStatus(t, m, first, api.RunPaused); report.NodesDone != 1 {
		t.Errorf("%d nodes ran before the pause took effect, want 1", report.NodesDone)
	}
	if _, err := m.Resume(t.Context(), first, nil); err != nil {
		t.Fatal(err)
	}
	waitForStatus(t, m, first, api.RunCompleted)
}

func execute(t *testing.T, dir, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(dir, "mimir.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

// crash lets go of every run and leaves no mark in its log, as a kill does.
func crash(m *Manager) {
	for _, r := range m.liveRuns() {
		r.mu.Lock()
		r.driven = false
		for _, s := range r.ready {
			if s.live != nil {
				s.live.cancel(errSuspended)
			}
		}
		r.mu.Unlock()
	}
}

func TestARunThatIsStaleOrKeepsCrashingWaitsForTheOperator(t *testing.T) {
	cases := []struct {
		hold       store.Hold
		restarts   int
		staleAfter time.Duration
	}{
		{hold: store.HoldStale, restarts: 1},
		{hold: store.HoldCrashing, restarts: 3, staleAfter: time.Hour},
	}
	for _, c := range cases {
		dir := t.TempDir()
		m, stop := openManager(t, dir, 0, blockAt(nil, "b"))
		id := start(t, m, chains(t, 8, "a>b"))
		for range c.restarts {
			watchUntil(t, m, id, shows("a:completed b:running"))
			_, _ = m.Report(t.Context(), id) // which waits for the disk
			crash(m)
			stop()
			m, stop = openManager(t, dir, 0, blockAt(nil, "b"))
			m.staleAfter = c.staleAfter
		}
		report := waitForStatus(t, m, id, api.RunPaused)
		if report.Hold != c.hold {
			t.Errorf("the hold is %q, want %q", report.Hold, c.hold)
		}
		if report.Spent.Nodes != 2 {
			t.Errorf("%d nodes were spent, want 2", report.Spent.Nodes)
		}
	}
}

func TestNoModelIsCalledWhileTheLogCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	called := make(chan struct{}, 1)
	m, _ := openManager(t, dir, 0, func(ctx context.Context, s *Step) error {
		err := s.Call(ctx, "m", "", "p")
		called <- struct{}{}
		return err
	})
	execute(t, dir, "CREATE TRIGGER broken BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'no room'); END")
	id := start(t, m, chains(t, 8, "a"))
	watchUntil(t, m, id, func(d api.RunDetail) bool {
		return strings.Contains(d.StorageError, "no room") && d.Spent.LLMCalls == 1
	})
	if len(called) > 0 {
		t.Error("the call went ahead")
	}
	execute(t, dir, "DROP TRIGGER broken")
	waitForStatus(t, m, id, api.RunCompleted)
}

func TestARecordedResultIsNotWorkedOutAgainAfterARestart(t *testing.T) {
	dir := t.TempDir()
	reached := make(chan struct{})
	remember := func(value string, then work) work {
		return func(ctx context.Context, s *Step) error {
			kept, _ := s.Do(ctx, "key", func() (any, error) { return value, nil })
			s.Set(graph.InputKey, kept)
			return then(ctx, s)
		}
	}
	m, stop := openManager(t, dir, 0, remember("first", func(ctx context.Context, s *Step) error {
		close(reached)
		return blockAt(nil, "a")(ctx, s)
	}))
	id := start(t, m, chains(t, 8, "a"))
	select {
	case <-reached:
	case <-time.After(time.Minute):
		t.Fatal("the step did not start")
	}
	stop()
	m, _ = openManager(t, dir, 0, remember("second", blockAt(nil, "")))
	if report := waitForStatus(t, m, id, api.RunCompleted); report.Result != "first" {
		t.Errorf("the result is %v, want first", report.Result)
	}
}

// A step that takes the process down must not be begun again at every start.
func TestAHeldRunBeginsNoStepAgainAfterARestart(t *testing.T) {
	dir := t.TempDir()
	var launches atomic.Int32
	reopen := func() (*Manager, func()) {
		m, stop := openManager(t, dir, 0, nil)
		m.Kinds[graph.TypeLLM] = Kind{Run: func(ctx context.Context, _ *Step) error { // as a transform is: not limited
			launches.Add(1)
			<-ctx.Done()
			return context.Cause(ctx)
		}}
		return m, stop
	}
	m, stop := reopen()
	id := start(t, m, chains(t, 8, "a"))
	if _, err := m.Pause(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	stop()
	m, stop = reopen()
	if err := m.Recover(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Report(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	stop()
	if got := launches.Load(); got != 1 {
		t.Errorf("the step was begun %d times, want once", got)
	}
}
