package approval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// longestHold is short of the ten minutes after which agents give up on a hook.
	longestHold = 9 * time.Minute
	// unwatchedLifetime is how long a question stands if its asker does not wait, and has no process to watch.
	unwatchedLifetime = 10 * time.Minute
	// checkInterval is how often the askers are looked at while any of them is held.
	checkInterval = 100 * time.Millisecond
	// confirmationTime is how long a request outlives its hook, unless its agent is seen to be still blocked.
	confirmationTime = 1500 * time.Millisecond
)

// Why an outside agent's request was withdrawn.
const (
	askerGone       = "its agent has gone, or no longer waits"
	leftToOwnPrompt = "left to the agent's own prompt"
	answeredThere   = api.AnsweredThere
)

// asker is an outside agent whose request is pending. It is in one of two states.
//
// Held: it waits for Mimir's answer, so the operator can decide. Every asker starts so, unless it is released at once.
//
// Released: it has stopped waiting for Mimir, and shows its own prompt. Nothing can be decided, and the request stays
// until the session's events show that the agent has moved on. Only an asker with a PromptShown is ever released. The
// request of any other is withdrawn instead, since nothing would tell when it is over.
type asker struct {
	store.Ask
	// request is a digest of all that it asks, and call one of what the events of that call would have too.
	request, call     [sha256.Size]byte
	askedAt, waitedAt time.Time
	// openWaits counts the calls in which it waits for the answer now.
	openWaits int
	// deciders counts the decisions that are being stored. Meanwhile it is not released.
	deciders int

	releasedAt time.Time // zero while it is held
	// leftByItself says that it stopped waiting without being told to, perhaps because it was answered.
	leftByItself bool
	// wasSeenBlocked says that a probe has found its agent showing a prompt.
	wasSeenBlocked bool
}

func (a *asker) isReleased() bool { return !a.releasedAt.IsZero() }

// addAsker starts to watch the agent behind a request. It returns the earlier requests that this one shows to be over.
func (p *presence) addAsker(id string, request store.Request, askedAt time.Time) (superseded map[string]string) {
	if request.Ask.Erasure != nil { // that request stands whatever becomes of its agent
		return nil
	}
	added := newAsker(request, askedAt)
	p.mu.Lock()
	defer p.mu.Unlock()
	if added.PromptShown != "" && !p.mayHold(added) {
		added.releasedAt = time.Now()
	}

	superseded = map[string]string{}
	for earlierID, earlier := range p.askers {
		areBothUnanswerable := earlier.PromptShown == store.PromptInstead && added.PromptShown == store.PromptInstead
		if earlier.Session == added.Session && earlier.isReleased() && (earlier.call == added.call || areBothUnanswerable) {
			superseded[earlierID] = answeredThere
		}
	}
	p.askers[id] = added
	p.arrivals.Notify()
	return superseded
}

func newAsker(request store.Request, askedAt time.Time) *asker {
	ask := *request.Ask
	return &asker{
		Ask:      ask,
		request:  sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", ask.Agent, ask.Folder, ask.Tool, request.Value)),
		call:     CallDigest(ask.Tool, api.InputOf(request.Value)),
		askedAt:  askedAt,
		waitedAt: time.Now(),
	}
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
	p.waits.Notify()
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

// mayHold reports whether an asker with a prompt of its own may be kept waiting. It is called with mu held.
func (p *presence) mayHold(a *asker) bool {
	waited := time.Since(a.askedAt)
	switch a.PromptShown {
	case store.PromptInstead:
		return false
	case store.PromptMeanwhile:
		return p.hasConsole()
	case store.PromptAfterwards:
		return p.isOperatorThere() && waited < longestHold
	}
	return (p.isOperatorThere() || p.hasConsole() && waited <= p.patience) && waited < longestHold
}

// review is what a look at the askers found.
type review struct {
	// stale has the requests to withdraw, each with a reason.
	stale map[string]string
	// hasReleased says that an asker was released, and needsAnother that another look may find more.
	hasReleased, needsAnother bool
}

// review releases the askers that may no longer be held, and finds the requests that nobody waits for.
func (p *presence) review() review {
	p.mu.Lock()
	defer p.mu.Unlock()

	// Claude Code asks its hook and its prompt tool at once, and one question is enough.
	askedByPromptTool := map[[sha256.Size]byte]bool{}
	for _, a := range p.askers {
		if !a.OwnPrompt {
			askedByPromptTool[a.request] = true
		}
	}

	found := review{stale: map[string]string{}}
	for id, a := range p.askers {
		isUnconfirmed := a.leftByItself && !a.wasSeenBlocked
		found.needsAnother = found.needsAnother || !a.isReleased() || isUnconfirmed
		switch {
		case a.deciders > 0:
		case a.OwnPrompt && askedByPromptTool[a.request]:
			found.stale[id] = leftToOwnPrompt
		case a.isReleased():
			if isUnconfirmed && time.Since(a.releasedAt) > confirmationTime {
				found.stale[id] = askerGone
			}
		case a.PromptShown != "" && (a.isGone() || !p.mayHold(a)):
			a.leftByItself = a.isGone()
			a.releasedAt = time.Now()
			found.hasReleased = true
		case a.isGone():
			found.stale[id] = askerGone
		case a.OwnPrompt && !p.mayHold(a):
			found.stale[id] = leftToOwnPrompt
		}
	}
	return found
}

// Recover watches again for the askers of an earlier owner. Call it before any call is served.
func (q *Queue) Recover(ctx context.Context) error {
	filter := store.ApprovalFilter{Status: store.ApprovalPending, Outside: true, Limit: -1}
	for pending, err := range q.store.WholeApprovals(ctx, filter) {
		if err != nil {
			return err
		}
		if pending.Kind().IsOutsideRuns() {
			// No console is open yet, so an asker with a PromptShown is released. It left when that owner stopped.
			q.presence.addAsker(pending.ID, pending.Request, pending.CreatedAt)
		}
	}
	return nil
}

// Watch withdraws the requests that nobody waits for, and releases the agents that a forgotten console would hold up,
// until ctx is done.
func (q *Queue) Watch(ctx context.Context, report func(error)) {
	for ctx.Err() == nil {
		seen := q.presence.arrivals.Revision()
		found := q.presence.review()
		if found.hasReleased {
			q.announceReleased()
		}
		pause := checkInterval
		if err := q.withdraw(ctx, found.stale); err != nil && ctx.Err() == nil {
			pause = recheckInterval
			report(err)
		}
		if !found.needsAnother {
			pause = time.Hour
		}
		timed, cancel := context.WithTimeout(ctx, pause)
		q.presence.arrivals.Wait(timed, seen)
		cancel()
	}
}

func (q *Queue) announceReleased() {
	q.resolutions.Notify()
	q.feed.Publish(op.TopicApprovals)
}

// WithdrawUnwanted takes back a question that nobody waits for any more.
func (q *Queue) WithdrawUnwanted(ctx context.Context, id string) error {
	return q.withdraw(ctx, map[string]string{id: askerGone})
}

// WithdrawAskedBy takes back the questions that the steps of a run put by way of a tool.
func (q *Queue) WithdrawAskedBy(ctx context.Context, runID string) error {
	return q.withdrawWhere(ctx, askerGone, func(a *asker) bool { return a.Run == runID })
}

// withdrawWhere withdraws the requests of the askers for which isOver, which runs with the presence's lock, is true.
func (q *Queue) withdrawWhere(ctx context.Context, reason string, isOver func(*asker) bool) error {
	reasons := map[string]string{}
	q.presence.mu.Lock()
	for id, a := range q.presence.askers {
		if isOver(a) {
			reasons[id] = reason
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
