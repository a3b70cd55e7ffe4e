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
		Store: s, Notary: receipt.New(s, keys), Feed: feed, Log: slog.New(slog.DiscardHandler), Filter: filter, Plan: catalog.New(s, feed, filter).Plan, MaxRuns: maxRuns,
		Kinds: map[graph.NodeType]Kind{graph.TypeLLM: {Run: do, Limited: true}},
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
				known[id], spec.Nodes = true, append(spec.Nodes, graph.Node{ID: id, Type: graph.TypeLLM})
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
	started, err := m.Start(t.Context(), Order{Plan: plan})
	if err != nil {
		t.Fatal(err)
	}
	return started.ID
}

func settled(t *testing.T, m *Manager, id string, want api.RunStatus) Report {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	report, err := m.Wait(ctx, id, true, nil)
	if err != nil || report.Status != want {
		t.Fatalf("the run is %s, want %s (%v, %v)", report.Status, want, report.Error, err)
	}
	return report
}

// watchUntil returns the first view of a run that passes.
func watchUntil(t *testing.T, m *Manager, id string, passes func(api.RunDetail) bool) api.RunDetail {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for detail := (api.RunDetail{}); ; {
		var err error
		if detail, err = m.Watch(ctx, api.Watch{ID: id, Seen: detail.Revision}); err != nil || ctx.Err() != nil {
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
		t.Errorf("the join says %q", note)
	}
	close(release)
	if report := settled(t, m, id, api.RunCompleted); report.Spent.Nodes != 6 {
		t.Errorf("%d steps ran", report.Spent.Nodes)
	}
}

func TestMaxParallelismQueuesBranches(t *testing.T) {
	m, _ := openManager(t, t.TempDir(), 0, blockAt(nil, "bcd"))
	watchUntil(t, m, start(t, m, chains(t, 2, "a>b", "a>c", "a>d")), shows("a:completed b:running c:running d:queued"))
}

func TestAPanicFailsThatNodeOnly(t *testing.T) {
	m, _ := openManager(t, t.TempDir(), 0, func(_ context.Context, s *Step) error {
		if s.Node().ID == "bug" {
			panic("oops")
		}
		return nil
	})
	if report := settled(t, m, start(t, m, chains(t, 8, "a>bug")), api.RunFailed); !strings.Contains(report.Error.Message, `node "bug"`) {
		t.Error(report.Error)
	}
	settled(t, m, start(t, m, chains(t, 8, "a>b")), api.RunCompleted)
}

func TestRunsBeyondCapacityQueueAndAPausedOneHoldsNoPlace(t *testing.T) {
	release := make(chan struct{})
	m, _ := openManager(t, t.TempDir(), 1, blockAt(release, "a"))
	first, second := start(t, m, chains(t, 8, "a>b")), start(t, m, chains(t, 8, "c"))
	if r, _ := m.Summary(t.Context(), second); r.Status != api.RunQueued {
		t.Errorf("the second run is %s", r.Status)
	}
	if _, err := m.Pause(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	close(release)
	settled(t, m, second, api.RunCompleted)
	if report := settled(t, m, first, api.RunPaused); report.NodesDone != 1 {
		t.Errorf("%d nodes ran while it was paused", report.NodesDone)
	}
	if _, err := m.Resume(t.Context(), first, nil); err != nil {
		t.Fatal(err)
	}
	settled(t, m, first, api.RunCompleted)
}

func execute(t *testing.T, dir, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(dir, "mimir.db"))
	if err == nil {
		defer db.Close()
		_, err = db.ExecContext(t.Context(), statement)
	}
	if err != nil {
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
	for hold, c := range map[store.Hold]struct {
		restarts   int
		staleAfter time.Duration
	}{store.HoldStale: {1, 0}, store.HoldCrashing: {3, time.Hour}} {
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
		if report := settled(t, m, id, api.RunPaused); report.Hold != hold || report.Spent.Nodes != 2 {
			t.Errorf("hold %q with %d nodes spent, want %q with 2", report.Hold, report.Spent.Nodes, hold)
		}
	}
}

func TestNoModelIsCalledWhileTheLogCannotBeWritten(t *testing.T) {
	dir, called := t.TempDir(), make(chan struct{}, 1)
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
	settled(t, m, id, api.RunCompleted)
}

func TestARecordedResultIsNotWorkedOutAgainAfterARestart(t *testing.T) {
	dir, reached := t.TempDir(), make(chan struct{})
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
	<-reached
	stop()
	m, _ = openManager(t, dir, 0, remember("second", blockAt(nil, "")))
	if report := settled(t, m, id, api.RunCompleted); report.Result != "first" {
		t.Errorf("got %v", report.Result)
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
