package approval

import (
	"context"
	"errors"
	"time"

	"mimir/store"
)

// recheck bounds a wait, since timers stand still while a machine sleeps and a write may fail.
const recheck = 15 * time.Second

// Expire settles each approval when its time runs out, until ctx is done.
func (q *Queue) Expire(ctx context.Context, report func(error)) {
	for ctx.Err() == nil {
		seen := q.deadlines.Revision()
		wait, err := q.expireDue(ctx)
		if err != nil && ctx.Err() == nil {
			report(err)
		}
		timed, cancel := context.WithTimeout(ctx, wait)
		q.deadlines.Wait(timed, seen)
		cancel()
	}
}

// expireDue returns how long it is until the next approval is due.
func (q *Queue) expireDue(ctx context.Context) (time.Duration, error) {
	for {
		next, err := q.store.NextToExpire(ctx)
		switch left := time.Until(next.ExpiresAt); {
		case errors.Is(err, store.ErrNotFound):
			return time.Hour, nil
		case err != nil:
			return recheck, err
		case left > 0:
			return min(left, recheck), nil
		}
		if _, err := q.settle(ctx, next.ID, outcome{status: store.ApprovalExpired}); err != nil {
			return recheck, err
		}
	}
}
