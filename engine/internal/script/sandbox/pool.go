package sandbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A child takes longer to start than most scripts to run, so one that ended well is kept for a while.
	keptChildren = 2
	keptFor      = 30 * time.Second

	scriptsAtOnce   = 32
	compilersAtOnce = 4
)

// A queue is for the scripts that are nested in so many runs, or else for compiling.
//
// A script keeps its slot while it waits for a run that it started. If that run's
// scripts needed a slot in the same queue, enough such scripts would wait for ever.
type queue int

const compiling queue = -1

// pool keeps idle children, and the queues for running one. mu guards every field.
type pool struct {
	mu     sync.Mutex
	queues map[queue]*semaphore.Weighted
	idle   []*child
	closed bool
}

// enter waits for a slot in a queue, in the order of arrival.
func (p *pool) enter(ctx context.Context, q queue) (leave func(), err error) {
	slots := p.slotsOf(q)
	if slots.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { slots.Release(1) }, nil
}

func (p *pool) slotsOf(q queue) *semaphore.Weighted {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queues == nil {
		p.queues = map[queue]*semaphore.Weighted{compiling: semaphore.NewWeighted(compilersAtOnce)}
	}
	if p.queues[q] == nil {
		p.queues[q] = semaphore.NewWeighted(scriptsAtOnce)
	}
	return p.queues[q]
}

// take returns a child that may compute for so long. The caller holds a slot.
func (p *pool) take(allowed time.Duration) (c *child, err error) {
	c = p.takeIdle()
	if c == nil {
		c, err = startChild()
	}
	if err != nil {
		return nil, fmt.Errorf("the sandbox cannot be started: %w; "+
			"if Mimir was moved or removed, run `mimir-tui restart`", err)
	}
	c.allowed = allowed
	c.cpuBefore = c.cpu
	c.clean = false
	return c, nil
}

func (p *pool) takeIdle() *child {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	c.expiry.Stop()
	return c
}

func (p *pool) put(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.clean || p.closed || len(p.idle) == keptChildren {
		c.kill()
		return
	}
	p.idle = append(p.idle, c)
	c.expiry = time.AfterFunc(keptFor, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, c); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.kill()
		}
	})
}

func (p *pool) empty() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.expiry.Stop()
		c.kill()
	}
	p.idle = nil
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.empty()
}
