package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/worker"
)

// rest keeps a worker that has just failed from asking for more. It would always be the idle one, and so get most of the calls.
type rest struct {
	mu    sync.Mutex
	pause time.Duration
	until time.Time
}

func (r *rest) after(failed bool) {
	const shortest, longest = 500 * time.Millisecond, 8 * time.Second
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pause = min(max(2*r.pause, shortest), longest); !failed {
		r.pause = 0
	}
	r.until = time.Now().Add(r.pause)
}

// resting hands out places only once the rest is over.
type resting struct {
	worker.SlotSupplier
	*rest
}

func (r resting) ReserveSlot(ctx context.Context, info worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	permit, err := r.SlotSupplier.ReserveSlot(ctx, info)
	r.mu.Lock()
	left := time.Until(r.until)
	r.mu.Unlock()
	select {
	case <-time.After(left):
	case <-ctx.Done():
	}
	return permit, err
}

func (r *rest) tuner(places int) (worker.WorkerTuner, error) {
	const plenty = 1000
	calls, badCalls := worker.NewFixedSizeSlotSupplier(places)
	options := worker.CompositeTunerOptions{ActivitySlotSupplier: resting{calls, r}}
	err := badCalls
	for _, supplier := range []*worker.SlotSupplier{
		&options.WorkflowSlotSupplier, &options.LocalActivitySlotSupplier, &options.NexusSlotSupplier, &options.SessionActivitySlotSupplier,
	} {
		fixed, bad := worker.NewFixedSizeSlotSupplier(plenty)
		*supplier, err = fixed, errors.Join(err, bad)
	}
	if err != nil {
		return nil, err
	}
	return worker.NewCompositeTuner(options)
}
