package model

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Each member of a pool has Concurrency slots, and a call holds one slot while it runs. Calls wait in a queue for each
// run. A free slot goes to the run that holds the fewest slots, and among those to the run that was served longest
// ago, so that a run with a thousand calls cannot starve another.
//
// The pool's lock guards all of this. A waiter is in its queue until assignLocked removes it and sends it exactly one
// value, so under the lock a waiter is either still queued or has that value ready.

// runQueue has the calls of one run. It exists while the run has a call that waits or holds a slot.
type runQueue struct {
	waiters    []*waiter
	slotsHeld  int
	lastTicket int // the pool's lastTicket when this run last got a slot
}

// goesBefore reports whether q has the better claim to the next free slot.
func (q *runQueue) goesBefore(other *runQueue) bool {
	if q.slotsHeld != other.slotsHeld {
		return q.slotsHeld < other.slotsHeld
	}
	return q.lastTicket < other.lastTicket
}

// waiter is a call that needs a slot.
type waiter struct {
	model string
	run   string
	tried []*member
	// assigned receives the member whose slot the call now holds, or nil if no member is left to try.
	assigned chan *member
}

// acquire waits for a slot and returns its member, or nil if no member could take the call.
// The caller frees the slot with finishCall.
func (p *Pool) acquire(ctx context.Context, w *waiter) (*member, error) {
	queue := p.enqueue(w)
	select {
	case m := <-w.assigned:
		return m, nil
	case <-ctx.Done():
		p.withdraw(queue, w)
		return nil, context.Cause(ctx)
	}
}

func (p *Pool) enqueue(w *waiter) *runQueue {
	w.assigned = make(chan *member, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := p.queues[w.run]
	if queue == nil {
		queue = &runQueue{}
		p.queues[w.run] = queue
	}
	queue.waiters = append(queue.waiters, w)
	if len(p.candidatesLocked(w)) == 0 {
		p.assignLocked(queue, w, nil)
	}
	p.dispatchLocked()
	return queue
}

// withdraw removes a cancelled call from its queue, or frees the slot that it was given meanwhile.
func (p *Pool) withdraw(queue *runQueue, w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(queue.waiters, w) {
		p.assignLocked(queue, w, nil)
		return
	}
	if m := <-w.assigned; m != nil {
		p.releaseLocked(w, m)
	}
}

// candidatesLocked returns the untried members that have the call's model: the healthy ones, if there are any.
func (p *Pool) candidatesLocked(w *waiter) []*member {
	_, isSole := p.soleServer()
	untried := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool {
		return slices.Contains(w.tried, m) || (!isSole && !m.hasModel(w.model))
	})
	healthy := slices.DeleteFunc(slices.Clone(untried), func(m *member) bool { return m.problem != nil })
	if len(healthy) > 0 {
		return healthy
	}
	return untried
}

func (m *member) hasFreeSlot() bool { return m.load < m.Concurrency }

// dispatchLocked hands out slots for as long as any call can use one.
func (p *Pool) dispatchLocked() {
	for slices.ContainsFunc(p.members, (*member).hasFreeSlot) {
		var (
			bestQueue  *runQueue
			bestWaiter *waiter
			bestMember *member
		)
		for _, queue := range p.queues {
			if bestQueue != nil && !queue.goesBefore(bestQueue) {
				continue
			}
			if w, m := p.firstAssignableLocked(queue); w != nil {
				bestQueue = queue
				bestWaiter = w
				bestMember = m
			}
		}
		if bestQueue == nil {
			return
		}
		p.assignLocked(bestQueue, bestWaiter, bestMember)
	}
}

// firstAssignableLocked returns the first call of a queue that need wait no longer, with the least loaded member
// that can take it. The member is nil for a call that has no candidate left.
func (p *Pool) firstAssignableLocked(queue *runQueue) (*waiter, *member) {
	for i, w := range queue.waiters {
		if i > 0 && w.hasSameCandidatesAs(queue.waiters[i-1]) {
			continue // that call could not be assigned either
		}
		candidates := p.candidatesLocked(w)
		if len(candidates) == 0 {
			return w, nil
		}
		if leastLoaded := slices.MinFunc(candidates, compareLoad); leastLoaded.hasFreeSlot() {
			return w, leastLoaded
		}
	}
	return nil, nil
}

func (w *waiter) hasSameCandidatesAs(other *waiter) bool {
	return w.model == other.model && w.tried == nil && other.tried == nil
}

// compareLoad orders members by the fraction of their slots in use, and then by the calls that they have had.
func compareLoad(a, b *member) int {
	return cmp.Or(a.load*b.Concurrency-b.load*a.Concurrency, a.traffic.Calls-b.traffic.Calls)
}

// assignLocked takes a call out of its queue, and gives it a slot of m unless m is nil.
func (p *Pool) assignLocked(queue *runQueue, w *waiter, m *member) {
	i := slices.Index(queue.waiters, w)
	queue.waiters = slices.Delete(queue.waiters, i, i+1)
	if m != nil {
		m.load++
		queue.slotsHeld++
		p.lastTicket++
		queue.lastTicket = p.lastTicket
	}
	w.assigned <- m
	p.dropIdleQueueLocked(w.run)
}

func (p *Pool) dropIdleQueueLocked(run string) {
	if queue := p.queues[run]; queue.slotsHeld == 0 && len(queue.waiters) == 0 {
		delete(p.queues, run)
	}
}

func (p *Pool) releaseLocked(w *waiter, m *member) {
	m.load--
	p.queues[w.run].slotsHeld--
	p.dropIdleQueueLocked(w.run)
	p.dispatchLocked()
}

// finishCall records how a call ended, and frees its slot. A member at fault is unhealthy until its cooldown
// is over and it answers a probe, or until a call to it succeeds.
func (p *Pool) finishCall(w *waiter, m *member, reply Reply, err error, isServerFault bool) {
	p.mu.Lock()
	wasHealthy := m.problem == nil
	m.recordCall(reply, isServerFault)
	w.tried = append(w.tried, m)
	switch {
	case err == nil:
		m.problem = nil
	case isServerFault && op.HasCode(err, api.CodeNoModel):
		m.probedAt = time.Time{} // its list of models is out of date
	case isServerFault:
		throttle, _ := errors.AsType[throttled](err)
		cooldown := max(min(throttle.after, maxCooldown), p.probeIntervals.unhealthy)
		m.problem = op.AsError(err, api.CodeProvider)
		m.cooldownUntil = time.Now().Add(cooldown)
	}
	isHealthy := m.problem == nil
	p.releaseLocked(w, m)
	p.mu.Unlock()

	if isHealthy != wasHealthy {
		p.onChange()
	}
}
