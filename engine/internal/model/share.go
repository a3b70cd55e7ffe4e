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

// line is the calls of one run. The next free place goes to the run that holds the fewest.
type line struct {
	waiters []*waiter
	held    int
	served  int // the ticket of its latest call
}

// waiter is a call that needs a place.
type waiter struct {
	model, run string
	tried      []*member
	// placed gets its member, or nil if none is left to try.
	placed chan *member
}

// take returns a member with a place held for the call, or nil if none could take it.
func (p *Pool) take(ctx context.Context, w *waiter) (*member, error) {
	w.placed = make(chan *member, 1)
	p.mu.Lock()
	l := cmp.Or(p.lines[w.run], &line{})
	if p.lines[w.run], l.waiters = l, append(l.waiters, w); len(p.candidates(w)) == 0 {
		p.place(l, w, nil)
	}
	p.dispatch()
	p.mu.Unlock()
	select {
	case m := <-w.placed:
		return m, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(l.waiters, w) {
		p.place(l, w, nil)
	} else if m := <-w.placed; m != nil {
		p.release(w, m)
	}
	return nil, context.Cause(ctx)
}

// candidates returns the healthy members that could take a call, or with none, the others.
func (p *Pool) candidates(w *waiter) []*member {
	_, alone := p.alone()
	able := slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return slices.Contains(w.tried, m) || !alone && !m.has(w.model) })
	if healthy := slices.DeleteFunc(slices.Clone(able), func(m *member) bool { return m.problem != nil }); len(healthy) > 0 {
		return healthy
	}
	return able
}

func (m *member) full() bool { return m.load >= m.Concurrency }

// dispatch hands out places for as long as any call can use one.
func (p *Pool) dispatch() {
	for slices.ContainsFunc(p.members, func(m *member) bool { return !m.full() }) {
		var (
			next  *line
			first *waiter
			at    *member
		)
		for _, l := range p.lines {
			if next != nil && cmp.Or(l.held-next.held, l.served-next.served) >= 0 {
				continue
			}
			if w, m := p.firstPlaceable(l); w != nil {
				next, first, at = l, w, m
			}
		}
		if next == nil {
			return
		}
		p.place(next, first, at)
	}
}

// firstPlaceable also returns a call that has no candidate left, with no member.
func (p *Pool) firstPlaceable(l *line) (*waiter, *member) {
	for i, w := range l.waiters {
		if i > 0 && w.model == l.waiters[i-1].model && w.tried == nil && l.waiters[i-1].tried == nil {
			continue // it would fare no better
		}
		candidates := p.candidates(w)
		if len(candidates) == 0 {
			return w, nil
		}
		least := slices.MinFunc(candidates, func(a, b *member) int {
			return cmp.Or(a.load*b.Concurrency-b.load*a.Concurrency, a.tally.Calls-b.tally.Calls)
		})
		if !least.full() {
			return w, least
		}
	}
	return nil, nil
}

func (p *Pool) place(l *line, w *waiter, m *member) {
	i := slices.Index(l.waiters, w)
	if l.waiters = slices.Delete(l.waiters, i, i+1); m != nil {
		p.tickets++
		m.load, l.held, l.served = m.load+1, l.held+1, p.tickets
	}
	w.placed <- m
	p.dropIdle(w.run)
}

func (p *Pool) dropIdle(run string) {
	if l := p.lines[run]; l.held == 0 && len(l.waiters) == 0 {
		delete(p.lines, run)
	}
}

func (p *Pool) release(w *waiter, m *member) {
	m.load--
	p.lines[w.run].held--
	p.dropIdle(w.run)
	p.dispatch()
}

// giveBack frees a call's place. A member that is to blame gets no more until it has rested and answers again.
func (p *Pool) giveBack(w *waiter, m *member, reply Reply, err error, blamed bool) {
	p.mu.Lock()
	before := m.problem
	m.tally.count(reply, blamed)
	if reply.Where != m.Name && reply.Where != "" {
		m.workers[reply.Where] = cmp.Or(m.workers[reply.Where], &tally{})
		m.workers[reply.Where].count(reply, blamed)
	}
	switch w.tried = append(w.tried, m); {
	case err == nil:
		m.problem = nil
	case blamed && op.HasCode(err, api.CodeNoModel):
		m.probedAt = time.Time{} // its list is out of date
	case blamed:
		asked, _ := errors.AsType[throttled](err)
		m.problem, m.restUntil = op.AsError(err, api.CodeProvider), time.Now().Add(max(min(asked.after, longestRest), p.pace.down))
	}
	changed := (before == nil) != (m.problem == nil)
	p.release(w, m)
	p.mu.Unlock()
	if changed {
		p.onChange()
	}
}
