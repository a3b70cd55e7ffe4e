package model

import (
	"cmp"
	"context"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// timeouts is how long a server may send nothing.
type timeouts struct{ firstToken, betweenTokens, ollamaToolCall time.Duration }

// The first token may wait for a large model to load and read a long prompt on a CPU.
// Ollama says nothing while a model writes a tool call, which may hold a whole file.
var defaultTimeouts = timeouts{
	firstToken:     10 * time.Minute,
	betweenTokens:  2 * time.Minute,
	ollamaToolCall: time.Hour,
}

// clock times one call. Its fields are guarded by the endpoint's lock.
type clock struct {
	// sent is when the request left, and first and last when its first and latest chunks came.
	sent, first, last time.Time
	// started is when the server is taken to have begun on the call. It is set at the first chunk.
	started time.Time
}

// watch returns a context that ends when the call has taken too long.
func (c *call) watch(ctx context.Context) (watched context.Context, stop func()) {
	e := c.endpoint
	watched, cancel := context.WithCancelCause(ctx)
	var timer *time.Timer
	e.mu.Lock()
	defer e.mu.Unlock()
	// A chunk can bring the deadline forward, but never to less than betweenTokens from then.
	nextCheck := func(left time.Duration) time.Duration { return min(left, e.timeouts.betweenTokens) }
	timer = time.AfterFunc(nextCheck(cmp.Or(c.request.Timeout, e.timeouts.firstToken)), func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if watched.Err() != nil {
			return
		}
		if left, allowed := c.timeLeft(); left > 0 {
			timer.Reset(nextCheck(left))
		} else {
			cancel(c.errTimeout(allowed))
		}
	})
	e.inFlight[c] = true
	return watched, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		cancel(nil)
		timer.Stop()
		delete(e.inFlight, c)
		e.serial.recordEnd(c)
	}
}

// timeLeft returns how much is left of the limit that now applies, and that limit. It needs the endpoint's lock.
func (c *call) timeLeft() (left, allowed time.Duration) {
	e := c.endpoint
	hasBegun := !c.first.IsZero()
	since := c.started
	if !hasBegun {
		since = c.earliestStart()
	}
	switch {
	case c.request.Timeout > 0:
		allowed = c.request.Timeout
	case c.mayBeSilent():
		allowed = e.timeouts.ollamaToolCall
	case hasBegun:
		allowed = e.timeouts.betweenTokens
	default:
		allowed = e.timeouts.firstToken
	}
	if hasBegun && c.request.Timeout == 0 {
		since = c.last
	}
	left = allowed - time.Since(since)
	if left <= 0 && !hasBegun && c.isBehindSilentCall() {
		return min(allowed, time.Second), allowed // that call has its own limit
	}
	return left, allowed
}

// earliestStart leaves out the time in Ollama's queue.
// While another call is getting chunks, this call may not have had its turn.
func (c *call) earliestStart() time.Time {
	e := c.endpoint
	if e.status.Provider == Ollama && e.lastChunkAt.After(c.sent) {
		return e.lastChunkAt
	}
	return c.sent
}

func (c *call) mayBeSilent() bool {
	return c.endpoint.status.Provider == Ollama && c.request.hasTools()
}

func (c *call) isBehindSilentCall() bool {
	for other := range c.endpoint.inFlight {
		if other.sent.Before(c.sent) && other.mayBeSilent() {
			return true
		}
	}
	return false
}

func (c *call) errTimeout(allowed time.Duration) error {
	if c.request.Timeout > 0 {
		return op.Transientf(api.CodeTimeout, "the model did not finish within %s; raise timeout_ms", allowed)
	}
	return op.Transientf(api.CodeTimeout,
		"the model said nothing for %s; check that its server is healthy, or set a longer timeout_ms", allowed)
}

// recordChunk updates the clocks when a call gets a chunk.
func (e *Endpoint) recordChunk(c *call) {
	e.update(func(s *api.Endpoint) {
		c.last = time.Now()
		if c.first.IsZero() {
			c.first = c.last
			c.started = c.earliestStart()
		}
		e.lastChunkAt = c.last
		e.serial.recordChunk(c)
		s.InTurn = s.Provider == Ollama && e.serial.isSerial
	})
}
