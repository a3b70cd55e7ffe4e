package approval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// DefaultPatience is how long an agent with a prompt of its own waits for a key in the console.
	DefaultPatience = 15 * time.Second
	// longestHold is short of the ten minutes after which agents give up on a hook.
	longestHold = 9 * time.Minute
	// gap covers the moment between two waits of one caller, and a restart.
	gap = 2 * time.Second
	// unheard is how long a question stands whose asker has no process to watch, and does not wait for it.
	unheard = 10 * time.Minute
	sweep   = 100 * time.Millisecond
)

// Why an outside agent's request was withdrawn.
const (
	askerGone = "its agent has gone, or no longer waits"
	leftThere = "left to the agent's own prompt"
)

// desk knows whether the operator is there, and whether those who asked still are.
type desk struct {
	mu       sync.Mutex
	consoles int
	// presentUntil covers the gap between two calls of a console.
	presentUntil, lastKey time.Time
	askers                map[string]*asker
	arrivals              op.Signal
}

type asker struct {
	store.Ask
	subject         [sha256.Size]byte // of the call that it asks about
	since, lastWait time.Time
	waits           int
}

// Attend counts a console as open, until ctx is done or a long poll is over.
func (q *Queue) Attend(ctx context.Context) {
	d := &q.desk
	d.mu.Lock()
	d.consoles, d.presentUntil = d.consoles+1, time.Time{}
	d.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-time.After(api.LongPoll):
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.consoles--; ctx.Err() == nil {
		d.presentUntil = time.Now().Add(gap)
	}
}

// Consoles counts those that are open.
func (q *Queue) Consoles() int {
	q.desk.mu.Lock()
	defer q.desk.mu.Unlock()
	return q.desk.consoles
}

// Touch notes that a key was pressed in a console.
func (q *Queue) Touch() {
	q.desk.mu.Lock()
	defer q.desk.mu.Unlock()
	q.desk.lastKey = time.Now()
}

func (d *desk) attended() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.consoles > 0 || time.Now().Before(d.presentUntil)
}

func (d *desk) expect(id string, request store.Request) {
	ask := *request.Ask
	if ask.Erasure != nil { // it stands whatever becomes of its agent
		return
	}
	subject := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", ask.Agent, ask.Folder, ask.Tool, request.Value))
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.askers[id] == nil {
		d.askers[id] = &asker{Ask: ask, subject: subject, since: time.Now(), lastWait: time.Now()}
	}
	d.arrivals.Notify()
}

func (d *desk) forget(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.askers, id)
}

// waitFor notes that an asker waits, until done is called.
func (d *desk) waitFor(id string) (done func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.askers[id]
	if a == nil {
		return func() {}
	}
	a.waits++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		a.waits, a.lastWait = a.waits-1, time.Now()
	}
}

// Gone reports whether a process has ended.
func Gone(pid int) bool { return proc.HasEnded(pid) }

func (a *asker) gone() bool {
	switch idle := time.Since(a.lastWait); {
	case slices.ContainsFunc(a.PIDs, Gone):
		return true
	case a.waits > 0:
		return false
	case a.Kind == store.AskPermission:
		return idle > gap
	default:
		return len(a.PIDs) == 0 && idle > unheard
	}
}

// due returns why each request that is to be withdrawn is, and whether any is open.
func (d *desk) due(patience time.Duration) (reasons map[string]string, open bool) {
	attended := d.attended()
	d.mu.Lock()
	defer d.mu.Unlock()
	reasons = map[string]string{}
	// Claude Code asks its hook and its prompt tool at once, and one question is enough.
	prompted := map[[sha256.Size]byte]bool{}
	for _, a := range d.askers {
		prompted[a.subject] = prompted[a.subject] || !a.OwnPrompt
	}
	for id, a := range d.askers {
		ignored := min(time.Since(a.since), time.Since(d.lastKey)) > patience
		if a.gone() {
			reasons[id] = askerGone
		} else if a.OwnPrompt && (!attended || ignored || prompted[a.subject] || time.Since(a.since) > longestHold) {
			reasons[id] = leftThere
		}
	}
	return reasons, len(d.askers) > 0
}

// TakeUp watches again for the askers of an earlier owner. Call it before any call is served.
func (q *Queue) TakeUp(ctx context.Context) error {
	filter := store.ApprovalFilter{Status: store.ApprovalPending, Outside: true, Limit: -1}
	for a, err := range q.store.WholeApprovals(ctx, filter) {
		if err != nil {
			return err
		}
		if a.Ask != nil {
			q.desk.expect(a.ID, a.Request)
		}
	}
	return nil
}

// Watch withdraws what nobody waits for, and what a forgotten console would hold up, until ctx is done.
func (q *Queue) Watch(ctx context.Context, patience time.Duration, report func(error)) {
	for ctx.Err() == nil {
		seen := q.desk.arrivals.Revision()
		reasons, open := q.desk.due(patience)
		pause := sweep
		if err := q.withdraw(ctx, reasons); err != nil && ctx.Err() == nil {
			pause = recheck
			report(err)
		}
		if !open {
			pause = time.Hour
		}
		timed, cancel := context.WithTimeout(ctx, pause)
		q.desk.arrivals.Wait(timed, seen)
		cancel()
	}
}

// WithdrawUnwanted takes back a question that nobody waits for any more.
func (q *Queue) WithdrawUnwanted(ctx context.Context, id string) error {
	return q.withdraw(ctx, map[string]string{id: askerGone})
}

// WithdrawAskedBy takes back the questions that the steps of a run put by way of a tool.
func (q *Queue) WithdrawAskedBy(ctx context.Context, runID string) error {
	reasons := map[string]string{}
	q.desk.mu.Lock()
	for id, a := range q.desk.askers {
		if a.Run == runID {
			reasons[id] = askerGone
		}
	}
	q.desk.mu.Unlock()
	return q.withdraw(ctx, reasons)
}

// withdraw settles them side by side, so that they share commits. One at a time
// would fall behind many askers, whose questions do share them.
func (q *Queue) withdraw(ctx context.Context, reasons map[string]string) error {
	var all errgroup.Group
	for id, reason := range reasons {
		all.Go(func() error {
			_, err := q.settle(ctx, id, outcome{status: store.ApprovalWithdrawn, answer: store.Answer{Note: reason}})
			return err
		})
	}
	return all.Wait()
}
