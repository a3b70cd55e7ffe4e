package run

import (
	"slices"
	"sync"
	"time"
)

// capacity hands out the places for running runs, first come first served. Its
// lock is taken after a run's, never before.
type capacity struct {
	mu    sync.Mutex
	free  int
	queue []*run
}

// take reports whether r has a place now. If not, r is granted one later.
func (c *capacity) take(r *run) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.free == 0 {
		c.queue = append(c.queue, r)
		return false
	}
	c.free--
	return true
}

func (c *capacity) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		c.free++
		return
	}
	next := c.queue[0]
	c.queue = slices.Delete(c.queue, 0, 1)
	next.manager.goroutines.Go(next.grant)
}

func (c *capacity) withdraw(r *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = slices.DeleteFunc(c.queue, func(other *run) bool { return other == r })
}

func (c *capacity) waiting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}

// enter reports whether the run has a place, and queues for one if not.
func (r *run) enter() bool {
	if !r.admitted && !r.queued {
		if r.queued = !r.nested() && !r.manager.capacity.take(r); !r.queued {
			r.admitted, r.clock.since = true, time.Now()
		}
	}
	return r.admitted
}

func (r *run) grant() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.queued { // it left while the place was on its way
		r.manager.capacity.release()
		return
	}
	r.queued, r.admitted, r.clock.since = false, true, time.Now()
	r.settle()
}

// leave gives up the run's place, or its place in the queue, and stops its clock.
func (r *run) leave() {
	switch {
	case r.admitted && !r.nested():
		r.manager.capacity.release()
	case r.queued:
		r.manager.capacity.withdraw(r)
	}
	r.admitted, r.queued, r.clock = false, false, clock{before: r.clock.now()}
}
