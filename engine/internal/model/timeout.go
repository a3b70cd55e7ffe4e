package model

import (
	"cmp"
	"context"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// patience is how long a server may say nothing.
type patience struct{ firstToken, betweenTokens, ollamaToolCall time.Duration }

// The first token may wait for a large model to load and read a long prompt on a CPU.
// Ollama says nothing while a model writes a tool call, which may hold a whole file.
var defaultPatience = patience{firstToken: 10 * time.Minute, betweenTokens: 2 * time.Minute, ollamaToolCall: time.Hour}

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
	nextLook := func(left time.Duration) time.Duration { return min(left, e.patience.betweenTokens) }
	timer = time.AfterFunc(nextLook(cmp.Or(c.request.Timeout, e.patience.firstToken)), func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if watched.Err() != nil {
			return
		}
		if left, allowed := c.timeLeft(); left > 0 {
			timer.Reset(nextLook(left))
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
		e.turns.end(c)
	}
}

// timeLeft needs the endpoint's lock.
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
		allowed = e.patience.ollamaToolCall
	case hasBegun:
		allowed = e.patience.betweenTokens
	default:
		allowed = e.patience.firstToken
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

// earliestStart leaves out the time in Ollama's queue: while another call is heard, this one may not have had its turn.
func (c *call) earliestStart() time.Time {
	e := c.endpoint
	if e.status.Provider == Ollama && e.lastWord.After(c.sent) {
		return e.lastWord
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

func (e *Endpoint) heard(c *call) {
	e.update(func(s *api.Endpoint) {
		c.last = time.Now()
		if c.first.IsZero() {
			c.first = c.last
			c.started = c.earliestStart()
		}
		e.lastWord = c.last
		e.turns.hear(c)
		s.InTurn = s.Provider == Ollama && e.turns.inTurn
	})
}
