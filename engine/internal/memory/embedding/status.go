package embedding

import (
	"context"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// A backlog of a million takes a tenth of a second to count, and every search and status asks for it. So a long
// backlog is counted only now and again.
const (
	longBacklogSize = 5000
	recountInterval = 2 * time.Second
)

// longBacklog caches the length of a long backlog.
type longBacklog struct {
	mu        sync.Mutex
	length    int
	countedAt time.Time
}

// Status returns the model, its backlog and its last problem.
func (e *Embedder) Status(ctx context.Context) (status api.Embedding, _ error) {
	if e.Model == "" {
		return status, nil
	}
	e.mu.Lock()
	if e.problem != nil {
		status.Problem = e.problem.Error()
	}
	e.mu.Unlock()
	status.Model = e.Model
	status.Refused = int(max(e.refused.Load(), e.refusedBefore.Load()))

	state, err := e.Store.Embedding(ctx)
	if err != nil {
		return status, err
	}
	if state.Model != e.identity() { // so everything is still to be embedded
		state = store.Embedding{}
	}
	status.Backlog, err = e.backlog(ctx, state)
	return status, err
}

func (e *Embedder) backlog(ctx context.Context, state store.Embedding) (int, error) {
	length, err := e.Store.Backlog(ctx, state, longBacklogSize)
	if err != nil || length < longBacklogSize {
		return length, err
	}
	e.long.mu.Lock()
	defer e.long.mu.Unlock()
	if time.Since(e.long.countedAt) > recountInterval {
		if length, err = e.Store.Backlog(ctx, state, -1); err != nil {
			return 0, err
		}
		e.long.length = length
		e.long.countedAt = time.Now()
	}
	return e.long.length, nil
}
