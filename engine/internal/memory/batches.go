package memory

import (
	"context"
	"time"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

// One transaction of a long job ends after batchTime or batchSteps, so that other writes get their turn.
const (
	batchTime  = 100 * time.Millisecond
	batchSteps = 2000
)

// inBatches calls step for each number below count, in as many short transactions as that takes. Each step is
// atomic and the whole is not, so a job must be safe to run again. It stops between transactions when ctx is done.
func (m *Memory) inBatches(ctx context.Context, from op.Origin, count int, step func(w writer, i int) error) error {
	m.longJobs.Add(1)
	err := m.writeBatches(ctx, from, count, step)
	m.longJobs.Add(-1)
	if err != nil || count == 0 {
		return err
	}
	// An empty write indexes the last records, which a long job leaves until there are many.
	return m.write(ctx, from, func(writer) error { return nil })
}

func (m *Memory) writeBatches(ctx context.Context, from op.Origin, count int, step func(w writer, i int) error) error {
	for next := 0; next < count; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := m.write(ctx, from, func(w writer) error {
			deadline := time.Now().Add(batchTime)
			end := min(count, next+batchSteps)
			for next < end {
				if err := step(w, next); err != nil {
					return err
				}
				next++
				if time.Now().After(deadline) {
					break
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeBulkSegments follows a long job that may have added many notes. Each merge is a transaction of its own.
func (m *Memory) mergeBulkSegments(ctx context.Context, from op.Origin) error {
	for hasMerged := true; hasMerged; {
		err := m.write(ctx, from, func(w writer) (err error) {
			hasMerged, err = search.MergeBulkSegments(ctx, w.Tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
