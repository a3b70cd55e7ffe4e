package receipt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/store"
)

// VerifyStored is Verify for a run in the store. It holds one entry or approval in memory at a time.
func (n *Notary) VerifyStored(ctx context.Context, runID string) (api.Verdict, error) {
	a := &audit{keys: n.Keys}
	err := n.store.LongSnapshot(ctx, func(v store.View) error { return a.checkStored(ctx, v, runID) })
	if err != nil {
		return api.Verdict{}, err
	}
	return a.verdict(), nil
}

// checkStored checks a stored run's head, entries and approvals, and reads its witnesses for the verdict.
func (a *audit) checkStored(ctx context.Context, v store.View, runID string) error {
	if err := readHead(ctx, v, runID, &a.Bundle); err != nil {
		return err
	}
	a.checkHead()

	for e, err := range v.Entries(ctx, a.Run.Number) {
		if err != nil {
			return err
		}
		a.references.add(e)
		a.checkEntry(e)
	}
	for row, err := range v.ApprovalRows(ctx, a.Run.Number, 0) {
		if err != nil {
			return err
		}
		a.checkApproval(row)
	}

	witnesses, err := readWitnesses(ctx, v, a.references.witnesses)
	a.Witnesses = witnesses
	return err
}

// readWitnesses returns the witnesses with these ids, each once. It leaves out any that is not stored.
func readWitnesses(ctx context.Context, v store.View, ids []string) ([]store.Witness, error) {
	var witnesses []store.Witness
	for _, id := range sortedSet(ids) {
		witness, err := v.Witness(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		witnesses = append(witnesses, witness)
	}
	return witnesses, nil
}

// readHead reads all of a bundle but its entries, approvals and witnesses.
func readHead(ctx context.Context, v store.View, runID string, b *api.Bundle) (err error) {
	b.Schema = api.BundleSchema
	if b.Run, err = v.Run(ctx, runID); err != nil {
		return err
	}
	b.RunTag = b.Run.Tag
	// The receipt does not cover these two, and the log has them.
	b.Run.Model = ""
	b.Run.Cost = 0
	if b.Request, err = v.RunRequest(ctx, b.Run.Number); err != nil {
		return err
	}
	if b.Specs, err = v.RunSpecs(ctx, b.Run.Number); err != nil {
		return err
	}
	b.Receipt, err = v.Receipt(ctx, b.Run.Number)
	if errors.Is(err, store.ErrNotFound) { // a run has none until it ends
		return nil
	}
	return err
}

// Citations is the part of a run's request, or of an entry's text, that names
// specs and witnesses. Those names are digests of text, and change when it is redacted.
type Citations struct {
	Version   string   `json:"version,omitempty"`
	Witnesses []string `json:"witnesses,omitempty"`
}

// References is the part of an entry's facts that names an approval.
type References struct {
	Approval string `json:"approval,omitempty"`
	// Reused says that the entry was copied from the parent run, which keeps the approval.
	Reused bool `json:"reused,omitempty"`
}

// citationsOf reads nothing from text that is not JSON, which fails its own check.
func citationsOf(text store.Text) (cited Citations) {
	if strings.Contains(text.Body, `"version":`) || strings.Contains(text.Body, `"witnesses":`) {
		_ = json.Unmarshal([]byte(text.Body), &cited)
	}
	return cited
}

// dependencies is the records that a run's log names.
type dependencies struct{ versions, witnesses, approvals []string }

func (d *dependencies) add(e store.Entry) {
	var named References
	_ = json.Unmarshal([]byte(e.Facts), &named) // facts that are not JSON fail their own check
	cited := citationsOf(e.Payload)
	d.witnesses = append(d.witnesses, cited.Witnesses...)
	if cited.Version != "" {
		d.versions = append(d.versions, cited.Version)
	}
	if named.Approval != "" && !named.Reused {
		d.approvals = append(d.approvals, named.Approval)
	}
}

func sortedSet(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
