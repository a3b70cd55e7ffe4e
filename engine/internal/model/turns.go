package model

import "time"

// turnMargin is how long two calls must wait for, or overlap, each other before
// that says anything about the server and not about the network.
const turnMargin = 300 * time.Millisecond

// turns tells from the timing of calls whether a server answers one at a time.
type turns struct {
	// latest is the stream that was heard last, and together when two were last heard side by side.
	latest   stretch
	together time.Time
	inTurn   bool
}

type stretch struct {
	model       string
	first, last time.Time
	ended       bool
}

// hear takes in that a chunk of c has come.
func (t *turns) hear(c *call) {
	other := t.latest
	t.latest = stretch{model: c.request.Model, first: c.first, last: c.last}
	if other.model != c.request.Model || other.first.Equal(c.first) || other.last.Sub(other.first) < turnMargin {
		return
	}
	switch {
	case other.last.Sub(c.first) >= turnMargin:
		t.together, t.inTurn = c.last, false
	case other.ended && c.last.Equal(c.first) && other.last.Sub(c.sent) >= turnMargin && t.together.Before(c.sent): // it sat through the other, which was alone
		t.inTurn = true
	}
}

func (t *turns) end(c *call) { t.latest.ended = t.latest.ended || t.latest.first.Equal(c.first) }
