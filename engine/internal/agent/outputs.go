package agent

import (
	"context"

	"mimir/store"
)

// StoredOutputs keeps the ids of the files that graphs and scripts wrote, until `runs prune` reaches their age. It
// implements files.Outputs.
type StoredOutputs struct{ Store *store.Store }

// Has implements files.Outputs. If the store cannot be read, it reports false, and so the operator is asked.
func (o StoredOutputs) Has(id string) bool {
	_, err := o.Store.Repeat(context.Background(), store.NewCall(store.ScopeOutput, id, nil))
	return err == nil
}

// Add implements files.Outputs.
func (o StoredOutputs) Add(ctx context.Context, id string) error {
	return o.Store.Write(ctx, func(tx *store.Tx) error {
		_, _, err := tx.Claim(store.NewCall(store.ScopeOutput, id, nil), "")
		return err
	})
}
