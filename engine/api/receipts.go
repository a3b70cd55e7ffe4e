package api

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on receipts.
var (
	VerifyRun = reads[Ref, Verdict]("run_verify", "Check that a stored run is as Mimir signed it.")
	ExportRun = reads[BundleRequest, BundlePiece]("run_export",
		"Return the next piece of all that is stored of a run.")
	GetReportFacts = reads[Ref, ReportFacts]("run_story", "Return a run's input and its approvals.")
)

// ReportFacts is what a report needs beside a run's steps. The approvals are oldest first.
type ReportFacts struct {
	Input     json.RawMessage `json:"input"`
	Approvals []Approval      `json:"approvals"`
}

// BundleSchema names the format of a Bundle.
const BundleSchema = "mimir-bundle-v1"

// Bundle is a run as it is stored. With the key, it can be verified anywhere.
type Bundle struct {
	Schema    string              `json:"schema"`
	Run       Run                 `json:"run"`
	RunTag    store.Tag           `json:"run_tag"`
	Receipt   store.Receipt       `json:"receipt,omitzero"` // once it has ended
	Request   store.Text          `json:"request"`
	Specs     []store.Spec        `json:"specs"`
	Entries   []store.Entry       `json:"entries"`
	Approvals []store.ApprovalRow `json:"approvals"`
	Witnesses []store.Witness     `json:"witnesses"`
}

// BundleRequest asks for a piece of a run's bundle, which may be too large for the owner to hold at once.
type BundleRequest struct {
	ID   string     `json:"id"`
	From BundleMark `json:"from,omitzero"`
}

// BundleMark is a position in a bundle. The zero value is its start.
type BundleMark struct {
	// Entries is the number of the next entry, and Approvals counts the approvals before the mark.
	Entries   int `json:"entries"`
	Approvals int `json:"approvals"`
	// Stamp changes when the run ends or a text is redacted. Earlier pieces would not fit later ones after that.
	Stamp string `json:"stamp"`
}

// BundlePiece has some entries and approvals, and the witnesses that those entries cite. The last piece has no
// Next, and has the rest of the bundle.
type BundlePiece struct {
	Bundle
	Next *BundleMark `json:"next,omitempty"`
}

// ReadBundle puts the pieces of a run's bundle together.
func ReadBundle(ctx context.Context, caller op.Caller, runID string) (Bundle, error) {
	entries := []store.Entry{}
	approvals := []store.ApprovalRow{}
	witnesses := map[string]store.Witness{}
	request := BundleRequest{ID: runID}
	for {
		piece, err := ExportRun.Call(ctx, caller, request)
		if err != nil {
			return Bundle{}, err
		}
		entries = append(entries, piece.Entries...)
		approvals = append(approvals, piece.Approvals...)
		for _, witness := range piece.Witnesses {
			witnesses[witness.ID] = witness
		}
		if piece.Next == nil {
			whole := piece.Bundle
			whole.Entries = entries
			whole.Approvals = approvals
			whole.Witnesses = sortedWitnesses(witnesses)
			return whole, nil
		}
		request.From = *piece.Next
	}
}

func sortedWitnesses(byID map[string]store.Witness) []store.Witness {
	sorted := []store.Witness{}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		sorted = append(sorted, byID[id])
	}
	return sorted
}

// SignatureState is what a check of the signatures found.
type SignatureState string

// The standings of a run.
const (
	Verified     SignatureState = "verified"
	IntactSoFar  SignatureState = "intact so far" // it has not ended, so it has no receipt
	Altered      SignatureState = "altered"
	Unverifiable SignatureState = "unverifiable" // the key that signed it is not available
)

// Verdict is the outcome of checking a run.
type Verdict struct {
	RunID string         `json:"run_id"`
	State SignatureState `json:"standing"`
	// Findings names each part that was altered, or the key that is missing.
	Findings  []string  `json:"findings"`
	Outcome   RunStatus `json:"outcome"`
	Key       string    `json:"key"`
	Receipt   string    `json:"receipt,omitempty"` // its tag
	Entries   int       `json:"entries"`
	Approvals int       `json:"approvals"`
	Witnesses int       `json:"witnesses"`
	// Redacted counts the texts that the operator has redacted since they were signed.
	Redacted int `json:"redacted"`
}

// IsIntact reports whether everything that the run has stored was found intact.
func (v Verdict) IsIntact() bool { return v.State == Verified || v.State == IntactSoFar }
