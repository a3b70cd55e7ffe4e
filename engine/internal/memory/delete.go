package memory

import (
	"context"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Hide deletes a record unless it is deleted already, and returns it. The operator can restore it.
func (m *Memory) Hide(ctx context.Context, from op.Origin, id int64) (r store.Record, _ error) {
	err := m.write(ctx, from, func(w writer) (err error) {
		if r, err = findRecord(ctx, w.View, id); err != nil {
			return err
		}
		if !r.Live() {
			return RequireEditable(r)
		}
		_, err = w.applyAction(&r, api.Delete)
		return err
	})
	return r, err
}

// Clear deletes many notes, all with the same deletion time, so that the operator can restore them together. It first
// calls begin, which may refuse, and it returns begin's effect. A repeated call finishes what the first call began.
func (m *Memory) Clear(ctx context.Context, from op.Origin, ids []int64, begin func() (Effect, error)) (Effect, error) {
	// clearing is stored as JSON for a repeated call.
	type clearing struct {
		Effect
		At     time.Time
		LastID int64
	}
	first, err := writeIdempotent(ctx, m, from, func(w writer) (clearing, error) {
		effect, err := begin()
		return clearing{Effect: effect, At: w.now, LastID: slices.Max(append([]int64{0}, ids...))}, err
	})
	if err != nil {
		return Effect{}, err
	}

	// A script that is stopped is undone, so its call need not finish. Any other caller's must.
	if from.Script == 0 {
		ctx = context.WithoutCancel(ctx)
	}
	return first.Effect, m.inBatches(ctx, from, len(ids), func(w writer, i int) error {
		r, found, err := optional(w.Record(ctx, ids[i]))
		if !found || !r.Live() || r.ID > first.LastID {
			return err
		}
		r.DeletedAt = first.At
		return w.replace(r)
	})
}

// restoreAll restores the named records and every record that was deleted at the same time, and counts them.
func (m *Memory) restoreAll(ctx context.Context, from op.Origin, named []int64) (count int, _ error) {
	var ids []int64
	seenTimes := map[int64]bool{}
	for _, id := range named {
		r, err := findRecord(ctx, m.store.View, id)
		if err != nil {
			return 0, err
		}
		if seenTimes[r.DeletedAt.UnixMilli()] {
			continue
		}
		seenTimes[r.DeletedAt.UnixMilli()] = true
		together, err := m.store.DeletedAt(ctx, r.DeletedAt)
		if err != nil {
			return 0, err
		}
		// The named record goes last, so that after a crash the same command restores the rest.
		if i := slices.Index(together, id); i >= 0 {
			ids = append(ids, slices.Delete(together, i, i+1)...)
			ids = append(ids, id)
		}
	}

	err := m.inBatches(context.WithoutCancel(ctx), from, len(ids), func(w writer, i int) error {
		r, found, err := optional(w.Record(ctx, ids[i]))
		if !found || r.Live() {
			return err
		}
		count++
		_, err = w.applyAction(&r, api.Restore)
		return err
	})
	return count, err
}
