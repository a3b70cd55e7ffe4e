package run

import (
	"slices"
	"sync"
	"time"
)

// permitPool hands out the permits that runs need to work, first come first served. Its lock is taken after a
// run's, never before.
type permitPool struct {
	mu    sync.Mutex
	free  int
	queue []*run
}

// take reports whether r has a permit now. If not, r is queued, and is granted one later.
func (p *permitPool) take(r *run) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free == 0 {
		p.queue = append(p.queue, r)
		return false
	}
	p.free--
	return true
}

// release passes a permit to the first run in the queue. That is done in a new goroutine, since the caller holds
// the lock of its own run.
func (p *permitPool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		p.free++
		return
	}
	next := p.queue[0]
	p.queue = slices.Delete(p.queue, 0, 1)
	next.manager.goroutines.Go(next.grantPermit)
}

func (p *permitPool) withdraw(r *run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = slices.DeleteFunc(p.queue, func(other *run) bool { return other == r })
}

func (p *permitPool) waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue)
}

// acquirePermit reports whether the run has a permit, and queues for one if not.
func (r *run) acquirePermit() bool {
	if r.hasPermit || r.queued {
		return r.hasPermit
	}
	if r.nested() || r.manager.permits.take(r) {
		r.hasPermit = true
		r.clock.since = time.Now()
	} else {
		r.queued = true
	}
	return r.hasPermit
}

// grantPermit gives a queued run the permit that another has released. It takes the run's lock.
func (r *run) grantPermit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.queued { // the run left the queue while the permit was on its way
		r.manager.permits.release()
		return
	}
	r.queued = false
	r.hasPermit = true
	r.clock.since = time.Now()
	r.reconcile()
}

// releasePermit gives up the run's permit, or leaves the queue for one, and stops the run's clock.
func (r *run) releasePermit() {
	switch {
	case r.hasPermit && !r.nested():
		r.manager.permits.release()
	case r.queued:
		r.manager.permits.withdraw(r)
	}
	r.hasPermit = false
	r.queued = false
	r.clock = clock{before: r.clock.now()}
}
