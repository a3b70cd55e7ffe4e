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
	// DefaultPatience is how long an agent with a prompt of its own waits for a keypress in the console.
	DefaultPatience = 15 * time.Second
	// longestHold is short of the ten minutes after which agents give up on a hook.
	longestHold = 9 * time.Minute
	// pollGap covers the moment between two long polls of one caller, and a restart.
	pollGap = 2 * time.Second
	// unwatchedLifetime is how long a question stands if its asker does not wait, and has no process to watch.
	unwatchedLifetime = 10 * time.Minute
	// checkInterval is how often the askers are looked at while there are any.
	checkInterval = 100 * time.Millisecond
)

// Why an outside agent's request was withdrawn.
const (
	askerGone       = "its agent has gone, or no longer waits"
	leftToOwnPrompt = "left to the agent's own prompt"
)

// presence knows whether the operator is at a console, and whether the outside agents that asked still wait.
// It is kept in memory only. mu guards every field but arrivals, and no other lock is taken under it.
type presence struct {
	mu       sync.Mutex
	consoles int
	// openUntil counts a console as open between two of its long polls.
	openUntil    time.Time
	lastKeypress time.Time
	askers       map[string]*asker // by the id of their approval
	arrivals     op.Signal
}

// asker is an outside agent whose request is pending.
type asker struct {
	store.Ask
	// subject is a digest of the call that it asks about.
	subject           [sha256.Size]byte
	askedAt, waitedAt time.Time
	// openWaits counts the calls in which it waits for the answer now.
	openWaits int
}

// HoldConsoleOpen counts a console as open, until ctx is done or a long poll is over.
func (q *Queue) HoldConsoleOpen(ctx context.Context) {
	p := &q.presence
	p.mu.Lock()
	p.consoles++
	p.openUntil = time.Time{}
	p.mu.Unlock()

	select {
	case <-ctx.Done():
	case <-time.After(api.LongPoll):
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.consoles--
	if ctx.Err() == nil { // the console is about to poll again
		p.openUntil = time.Now().Add(pollGap)
	}
}

// CountConsoles counts the consoles that are open.
func (q *Queue) CountConsoles() int {
	q.presence.mu.Lock()
	defer q.presence.mu.Unlock()
	return q.presence.consoles
}

// NoteKeypress notes that a key was pressed in a console.
func (q *Queue) NoteKeypress() {
	q.presence.mu.Lock()
	defer q.presence.mu.Unlock()
	q.presence.lastKeypress = time.Now()
}

func (p *presence) isConsoleOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.consoles > 0 || time.Now().Before(p.openUntil)
}

// addAsker starts to watch the agent behind a request.
func (p *presence) addAsker(id string, request store.Request) {
	ask := *request.Ask
	if ask.Erasure != nil { // that request stands whatever becomes of its agent
		return
	}
	subject := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", ask.Agent, ask.Folder, ask.Tool, request.Value))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.askers[id] == nil {
		p.askers[id] = &asker{Ask: ask, subject: subject, askedAt: time.Now(), waitedAt: time.Now()}
	}
	p.arrivals.Notify()
}

func (p *presence) removeAsker(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.askers, id)
}

// noteWait notes that an asker waits for its answer, until done is called.
func (p *presence) noteWait(id string) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.askers[id]
	if waiting == nil {
		return func() {}
	}
	waiting.openWaits++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		waiting.openWaits--
		waiting.waitedAt = time.Now()
	}
}

func (a *asker) isGone() bool {
	idle := time.Since(a.waitedAt)
	switch {
	case slices.ContainsFunc(a.PIDs, proc.HasEnded):
		return true
	case a.openWaits > 0:
		return false
	case a.Kind == store.AskPermission:
		return idle > pollGap
	}
	return len(a.PIDs) == 0 && idle > unwatchedLifetime
}

// staleRequests returns the requests to withdraw, each with a reason, and whether any request is open at all.
func (p *presence) staleRequests(patience time.Duration) (reasons map[string]string, anyOpen bool) {
	isConsoleOpen := p.isConsoleOpen()
	p.mu.Lock()
	defer p.mu.Unlock()

	// Claude Code asks its hook and its prompt tool at once, and one question is enough.
	askedByPromptTool := map[[sha256.Size]byte]bool{}
	for _, a := range p.askers {
		if !a.OwnPrompt {
			askedByPromptTool[a.subject] = true
		}
	}

	reasons = map[string]string{}
	for id, a := range p.askers {
		waited := time.Since(a.askedAt)
		isIgnored := !isConsoleOpen || min(waited, time.Since(p.lastKeypress)) > patience
		if a.isGone() {
			reasons[id] = askerGone
		} else if a.OwnPrompt && (isIgnored || askedByPromptTool[a.subject] || waited > longestHold) {
			reasons[id] = leftToOwnPrompt
		}
	}
	return reasons, len(p.askers) > 0
}

// Recover watches again for the askers of an earlier owner. Call it before any call is served.
func (q *Queue) Recover(ctx context.Context) error {
	filter := store.ApprovalFilter{Status: store.ApprovalPending, Outside: true, Limit: -1}
	for pending, err := range q.store.WholeApprovals(ctx, filter) {
		if err != nil {
			return err
		}
		if pending.Kind().IsOutsideRuns() {
			q.presence.addAsker(pending.ID, pending.Request)
		}
	}
	return nil
}

// Watch withdraws the requests that nobody waits for, and those that a forgotten console would hold up, until ctx is
// done.
func (q *Queue) Watch(ctx context.Context, patience time.Duration, report func(error)) {
	for ctx.Err() == nil {
		seen := q.presence.arrivals.Revision()
		reasons, anyOpen := q.presence.staleRequests(patience)
		pause := checkInterval
		if err := q.withdraw(ctx, reasons); err != nil && ctx.Err() == nil {
			pause = recheckInterval
			report(err)
		}
		if !anyOpen {
			pause = time.Hour
		}
		timed, cancel := context.WithTimeout(ctx, pause)
		q.presence.arrivals.Wait(timed, seen)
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
	q.presence.mu.Lock()
	for id, a := range q.presence.askers {
		if a.Run == runID {
			reasons[id] = askerGone
		}
	}
	q.presence.mu.Unlock()
	return q.withdraw(ctx, reasons)
}

// withdraw resolves requests side by side, so that they share commits. One at a time would fall behind many askers,
// whose questions do share them.
func (q *Queue) withdraw(ctx context.Context, reasons map[string]string) error {
	var all errgroup.Group
	for id, reason := range reasons {
		withdrawal := outcome{status: store.ApprovalWithdrawn, answer: store.Answer{Note: reason}}
		all.Go(func() error {
			_, err := q.resolve(ctx, id, withdrawal)
			return err
		})
	}
	return all.Wait()
}
