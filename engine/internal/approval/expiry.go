package approval

import (
	"context"
	"errors"
	"time"

	"mimir/store"
)

// recheckInterval bounds a wait, since timers stand still while a machine sleeps and a write may fail.
const recheckInterval = 15 * time.Second

// Expire resolves each approval when its time runs out, until ctx is done.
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
		left := time.Until(next.ExpiresAt)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return time.Hour, nil
		case err != nil:
			return recheckInterval, err
		case left > 0:
			return min(left, recheckInterval), nil
		}
		if _, err := q.resolve(ctx, next.ID, outcome{status: store.ApprovalExpired}); err != nil {
			return recheckInterval, err
		}
	}
}
