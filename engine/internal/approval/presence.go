package approval

import (
	"context"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

const (
	// DefaultPatience is how long after a keypress the operator counts as being at the console.
	DefaultPatience = 15 * time.Second
	// pollGap covers the moment between two long polls of one caller, and a restart.
	pollGap = 2 * time.Second
)

// presence knows whether the operator is at a console, and whether the outside agents that asked still wait.
// It is kept in memory only. mu guards consoles, openUntil, lastKeypress, askers and every asker. No other lock is
// taken under it, except those inside the signals.
type presence struct {
	patience time.Duration
	// arrivals changes when an asker is added, and waits when an asker begins to wait.
	arrivals, waits op.Signal

	mu       sync.Mutex
	consoles int
	// openUntil counts a console as open between two of its long polls.
	openUntil    time.Time
	lastKeypress time.Time
	askers       map[string]*asker // by the id of their approval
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

// NoteLeaving notes that the operator has turned from the console to another window.
func (q *Queue) NoteLeaving() {
	q.presence.mu.Lock()
	defer q.presence.mu.Unlock()
	q.presence.lastKeypress = time.Time{}
}

func (p *presence) isConsoleOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasConsole()
}

// hasConsole and isOperatorThere are called with mu held.
func (p *presence) hasConsole() bool { return p.consoles > 0 || time.Now().Before(p.openUntil) }

func (p *presence) isOperatorThere() bool {
	return p.hasConsole() && time.Since(p.lastKeypress) <= p.patience
}
