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
		if r, err = stored(ctx, w.View, id); err != nil {
			return err
		}
		if !r.Live() {
			return Changeable(r)
		}
		_, err = w.act(&r, api.Delete)
		return err
	})
	return r, err
}

// Clear deletes many notes, all at one time, so that the operator can restore them together. It first calls
// begin, which may refuse, and returns that effect. A call that is sent again finishes what the first one began.
func (m *Memory) Clear(ctx context.Context, from op.Origin, ids []int64, begin func() (Effect, error)) (Effect, error) {
	type clearing struct {
		Effect
		At     time.Time
		LastID int64
	}
	first, err := once(ctx, m, from, func(w writer) (clearing, error) {
		effect, err := begin()
		return clearing{effect, w.now, slices.Max(append([]int64{0}, ids...))}, err
	})
	if err != nil {
		return Effect{}, err
	}
	// A script that is stopped is undone, so it need not go on. Any other caller has been promised the whole.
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

// restoreAll restores records, with all that the same calls deleted, and counts them.
func (m *Memory) restoreAll(ctx context.Context, from op.Origin, named []int64) (count int, _ error) {
	var ids []int64
	times := map[int64]bool{}
	for _, id := range named {
		r, err := stored(ctx, m.store.View, id)
		if err != nil {
			return 0, err
		}
		if times[r.DeletedAt.UnixMilli()] {
			continue
		}
		times[r.DeletedAt.UnixMilli()] = true
		together, err := m.store.DeletedAt(ctx, r.DeletedAt)
		if err != nil {
			return 0, err
		}
		// The named record goes last, so that after a crash the same command restores the rest.
		if i := slices.Index(together, id); i >= 0 {
			ids = append(append(ids, slices.Delete(together, i, i+1)...), id)
		}
	}
	err := m.inBatches(context.WithoutCancel(ctx), from, len(ids), func(w writer, i int) error {
		r, found, err := optional(w.Record(ctx, ids[i]))
		if !found || r.Live() {
			return err
		}
		count++
		_, err = w.act(&r, api.Restore)
		return err
	})
	return count, err
}
