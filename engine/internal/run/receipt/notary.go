// Package receipt signs what runs, approvals and witnesses store, and later
// says whether any of it was altered, and where.
package receipt

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Notary signs and checks the records of one store.
type Notary struct {
	*Keys
	store *store.Store
}

// New returns the notary of a store. The keys must come from OpenKeys.
func New(s *store.Store, keys *Keys) *Notary { return &Notary{Keys: keys, store: s} }

// LostKeys returns the ids of the keys that signed runs and are not loaded.
func (n *Notary) LostKeys(ctx context.Context) (lost []string, err error) {
	ids, err := n.store.RunTagPrefixes(ctx, keyIDBytes)
	for _, id := range ids {
		if !slices.ContainsFunc(n.ring, func(k key) bool { return bytes.Equal(k.id, id) }) {
			lost = append(lost, keyID(id))
		}
	}
	return lost, err
}

// Begin returns the tag of a new run, from which its chain starts.
func (n *Notary) Begin(r store.Run, request store.Text) store.Tag {
	return n.sign(headMessage(r, request))
}

// Link tags each entry onto the chain that ends in last, and returns its new end.
func (n *Notary) Link(last store.Tag, entries []store.Entry) store.Tag {
	sign := n.signer()
	message := make([]byte, 0, 512)
	for i := range entries {
		message = appendEntryMessage(message[:0], last, entries[i])
		last = sign(message)
		entries[i].Tag = last
	}
	return last
}

// SealResult is the result of sealing a run: the receipt's tag, and how many approvals it covers. With it, whoever
// waits for the run need not read the store.
type SealResult struct {
	Tag       store.Tag
	Approvals int
}

// Draft is the receipt that a run has if it asked for no approval. Most do not, so making a draft first keeps the
// encoding and the signing off the store's one writer.
type Draft struct {
	statement seal
	receipt   store.Receipt
}

// Draft prepares the receipt of a run whose log has this many entries and ends in last.
func (n *Notary) Draft(r store.Run, entries int, last store.Tag) Draft {
	statement := seal{
		Schema: sealSchema, RunID: r.ID, Outcome: outcomeOf(r.Progress), Entries: entries, LastTag: last,
		Approvals: []decision{},
	}
	return Draft{statement: statement, receipt: n.receiptOf(statement)}
}

func (n *Notary) receiptOf(statement seal) store.Receipt {
	text := jsonval.Encode(statement)
	return store.Receipt{Seal: text, Tag: n.sign(sealMessage(text))}
}

// Seal closes the run of this number. It withdraws the approvals that are still open, and stores the receipt.
func (n *Notary) Seal(tx *store.Tx, run int64, draft Draft) (*SealResult, error) {
	if stored, err := tx.PutReceiptUnlessAsked(run, draft.receipt); stored || err != nil {
		return &SealResult{Tag: draft.receipt.Tag}, err
	}
	statement := draft.statement
	for a, err := range tx.ApprovalRows(context.Background(), run, 0) {
		if err != nil {
			return nil, err
		}
		if a.Status == store.ApprovalPending {
			if a, err = n.StoreOutcome(tx, a, store.ApprovalWithdrawn, "", store.Text{}); err != nil {
				return nil, err
			}
		}
		statement.Approvals = append(statement.Approvals, decisionOf(a))
	}
	receipt := n.receiptOf(statement)
	return &SealResult{Tag: receipt.Tag, Approvals: len(statement.Approvals)}, tx.PutReceipt(run, receipt)
}

// Ask stores a pending approval.
func (n *Notary) Ask(tx *store.Tx, a store.ApprovalRow) error {
	a.Status = store.ApprovalPending
	a.Tag = n.sign(approvalMessage(a))
	return tx.CreateApproval(a)
}

// StoreOutcome stores the outcome of a pending approval. An approval that fails its check keeps its old tag,
// since a new tag would hide that it was altered.
func (n *Notary) StoreOutcome(
	tx *store.Tx, a store.ApprovalRow, status store.ApprovalStatus, by string, answer store.Text,
) (store.ApprovalRow, error) {
	intact := n.check(a.Tag, approvalMessage(a)) == nil
	a.Status = status
	a.DecidedBy = by
	a.DecidedAt = time.Now()
	a.Answer = answer
	if intact {
		a.Tag = n.sign(approvalMessage(a))
	}
	return a, tx.ResolveApproval(a)
}

// CheckApproval returns an error unless the approval is as Mimir stored it.
func (n *Notary) CheckApproval(ctx context.Context, id string) error {
	a, err := n.store.ApprovalRow(ctx, id)
	if err != nil {
		return err
	}
	err = n.checkWithTexts(a.Tag, approvalMessage(a), a.Request, a.Answer)
	switch {
	case errors.Is(err, errMismatch):
		return op.Errorf(api.CodeApprovalAltered,
			"the approval was altered in the store, so it is not valid; cancel %s and start again", a.RunID)
	case err != nil:
		return op.Errorf(api.CodeKeyRequired,
			"the approval cannot be checked: %v, or cancel %s and start again", err, a.RunID)
	}
	return nil
}

// Redact returns a text with another body, under which all that signed the old
// one still verifies. The old salt is dropped, so the old body cannot be guessed.
func (n *Notary) Redact(old store.Text, body string) store.Text {
	text := store.NewText([]byte(body))
	text.Was = old.Digest()
	text.Tag = old.Tag

	// A text that was redacted before and altered since keeps its old tag, since a new tag would hide that.
	wasAltered := old.Was != "" && errors.Is(n.check(old.Tag, redactionMessage(old)), errMismatch)
	if !wasAltered {
		text.Tag = n.sign(redactionMessage(text))
	}
	return text
}
