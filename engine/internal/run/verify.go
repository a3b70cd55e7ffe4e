package run

import (
	"context"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Export returns a piece of a run as it is stored. It does not replay the log, so it works on one that was damaged.
func (m *Manager) Export(ctx context.Context, in api.BundleRequest) (api.BundlePiece, error) {
	record, err := m.findRecord(ctx, in.ID)
	if err != nil {
		return api.BundlePiece{}, err
	}
	return m.Notary.BundlePiece(ctx, record.ID, in.From)
}

// Verify checks what is stored of a run against its signatures.
func (m *Manager) Verify(ctx context.Context, id string) (api.Verdict, error) {
	record, err := m.findRecord(ctx, id)
	if err != nil {
		return api.Verdict{}, err
	}
	return m.Notary.VerifyStored(ctx, record.ID)
}

// requireIntact refuses a run that does not verify. Building on it would sign what may have been altered.
func (m *Manager) requireIntact(ctx context.Context, id, code string) error {
	verdict, err := m.Verify(ctx, id)
	switch {
	case err != nil || verdict.IsIntact():
		return err
	case verdict.State == api.Unverifiable:
		code = api.CodeKeyRequired
	}
	return op.Errorf(code, "%s cannot be trusted: %s", verdict.RunID, verdict.Findings[0])
}

// cancelDamaged cancels a run whose log cannot be read, so that it can be pruned. Its
// receipt claims no entries, and so it never verifies.
func (m *Manager) cancelDamaged(ctx context.Context, id string) (api.Run, error) {
	record, err := m.findRecord(ctx, id)
	if err != nil || record.Status.Ended() {
		return record, err
	}
	record.Status = store.RunCancelled
	record.Hold = ""
	record.EndedAt = time.Now()
	defer m.Feed.Publish(op.TopicRuns)
	defer m.Feed.Publish(op.TopicApprovals)
	return record, m.writeBatch(&batch{notary: m.Notary, record: record})
}
