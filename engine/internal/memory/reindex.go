package memory

import (
	"context"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// reindexedAtOnce is how many records are compared with their terms before the progress is stored.
const reindexedAtOnce = 1000

// Reindex gives the records of an earlier format the terms of this one. It rewrites only the records whose terms
// differ, and each is found by its old terms until then. It goes on where it was stopped.
func (m *Memory) Reindex(ctx context.Context) error {
	for hasBegun := false; ; hasBegun = true {
		ids, err := m.store.ToReindex(ctx, reindexedAtOnce)
		if err != nil {
			return err
		}
		if len(ids) == 0 && !hasBegun {
			return nil
		}
		if len(ids) == 0 {
			if err := m.mergeBulkSegments(ctx, op.Origin{}); err != nil {
				return err
			}
			return m.store.Write(ctx, (*store.Tx).EndReindexing)
		}
		if err := m.reindex(ctx, ids); err != nil {
			return err
		}
	}
}

// reindex looks for outdated terms beside the writer, so that a store which has none holds up no write.
func (m *Memory) reindex(ctx context.Context, ids []int64) error {
	var outdated []int64
	for _, id := range ids {
		isOutdated, _, err := hasOutdatedTerms(ctx, m.store.View, id)
		if err != nil {
			return err
		}
		if isOutdated {
			outdated = append(outdated, id)
		}
	}
	err := m.inBatches(ctx, op.Origin{}, len(outdated), func(w writer, i int) error {
		isOutdated, record, err := hasOutdatedTerms(ctx, w.View, outdated[i])
		if !isOutdated || err != nil {
			return err
		}
		return Rewrite(w.Tx, record)
	})
	if err != nil {
		return err
	}
	return m.store.Write(ctx, func(tx *store.Tx) error { return tx.SetReindexed(ids[len(ids)-1]) })
}

func hasOutdatedTerms(ctx context.Context, view store.View, id int64) (bool, store.Record, error) {
	record, found, err := optional(view.Record(ctx, id))
	if !found || !record.Live() {
		return false, record, err
	}
	isUpToDate, err := view.HasIndex(ctx, id, search.Index(record))
	return !isUpToDate, record, err
}
