package embedding

import (
	"context"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// A backlog of a million takes a tenth of a second to count, and every search and status asks. So one this long is counted only now and again.
const (
	longFrom = 5000
	recount  = 2 * time.Second
)

type longBacklog struct {
	mu        sync.Mutex
	length    int
	countedAt time.Time
}

// Status says how far it has come.
func (e *Embedder) Status(ctx context.Context) (status api.Embedding, _ error) {
	if e.Model == "" {
		return status, nil
	}
	e.mu.Lock()
	if e.problem != nil {
		status.Problem = e.problem.Error()
	}
	e.mu.Unlock()
	status.Model, status.Refused = e.Model, int(max(e.refused.Load(), e.refusedBefore.Load()))
	state, err := e.Store.Embedding(ctx)
	if state.Model != e.identity() {
		state = store.Embedding{}
	}
	if err == nil {
		status.Backlog, err = e.backlog(ctx, state)
	}
	return status, err
}

func (e *Embedder) backlog(ctx context.Context, state store.Embedding) (int, error) {
	length, err := e.Store.Backlog(ctx, state, longFrom)
	if err != nil || length < longFrom {
		return length, err
	}
	e.long.mu.Lock()
	defer e.long.mu.Unlock()
	if time.Since(e.long.countedAt) > recount {
		if length, err = e.Store.Backlog(ctx, state, -1); err != nil {
			return 0, err
		}
		e.long.length, e.long.countedAt = length, time.Now()
	}
	return e.long.length, nil
}
