package remote

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/worker"
)

const (
	minCooldown = 500 * time.Millisecond
	maxCooldown = 8 * time.Second
)

// cooldown keeps a worker that has just failed from asking for more calls.
// A worker that fails at once would always be the idle one, and so would get most of the calls.
type cooldown struct {
	mu     sync.Mutex
	length time.Duration
	until  time.Time
}

// record doubles the cooldown after a failure, and ends it after a success.
func (c *cooldown) record(failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if failed {
		c.length = min(max(2*c.length, minCooldown), maxCooldown)
	} else {
		c.length = 0
	}
	c.until = time.Now().Add(c.length)
}

func (c *cooldown) remaining() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(c.until)
}

// cooldownSupplier hands out a slot only once the cooldown is over.
type cooldownSupplier struct {
	worker.SlotSupplier
	cooldown *cooldown
}

func (s cooldownSupplier) ReserveSlot(
	ctx context.Context, info worker.SlotReservationInfo,
) (*worker.SlotPermit, error) {
	permit, err := s.SlotSupplier.ReserveSlot(ctx, info)
	select {
	case <-time.After(s.cooldown.remaining()):
	case <-ctx.Done():
	}
	return permit, err
}

// newTuner limits a worker to callSlots model calls at once. Its other kinds of task are as good as unlimited.
func newTuner(callSlots int, cooldown *cooldown) (worker.WorkerTuner, error) {
	const otherSlots = 1000
	calls, err := worker.NewFixedSizeSlotSupplier(callSlots)
	if err != nil {
		return nil, err
	}
	options := worker.CompositeTunerOptions{
		ActivitySlotSupplier: cooldownSupplier{SlotSupplier: calls, cooldown: cooldown},
	}
	otherSuppliers := []*worker.SlotSupplier{
		&options.WorkflowSlotSupplier,
		&options.LocalActivitySlotSupplier,
		&options.NexusSlotSupplier,
		&options.SessionActivitySlotSupplier,
	}
	for _, supplier := range otherSuppliers {
		*supplier, err = worker.NewFixedSizeSlotSupplier(otherSlots)
		if err != nil {
			return nil, err
		}
	}
	return worker.NewCompositeTuner(options)
}
