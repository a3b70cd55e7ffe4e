package receipt

import (
	"context"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// pieceBytes is about how much text a piece of a bundle has.
const pieceBytes = 4 << 20

// BundlePiece returns the part of a run's bundle that starts at a mark, unchecked.
func (n *Notary) BundlePiece(ctx context.Context, runID string, from api.BundleMark) (api.BundlePiece, error) {
	var piece api.BundlePiece
	err := n.store.LongSnapshot(ctx, func(v store.View) error {
		run, err := v.Run(ctx, runID)
		if err != nil {
			return err
		}
		stamp, err := stampOf(ctx, v, run)
		if err != nil {
			return err
		}
		if from.Stamp != "" && from.Stamp != stamp {
			return op.Transientf(api.CodeWrongRunStatus,
				"%s ended or was redacted during its export; export it again", runID)
		}

		isFull, err := fillPiece(ctx, v, run.Number, from, &piece.Bundle)
		if err != nil {
			return err
		}
		if !isFull {
			return readHead(ctx, v, runID, &piece.Bundle)
		}
		piece.Next = &api.BundleMark{
			Entries:   from.Entries,
			Approvals: from.Approvals + len(piece.Approvals),
			Stamp:     stamp,
		}
		if count := len(piece.Entries); count > 0 {
			piece.Next.Entries = piece.Entries[count-1].Seq + 1
		}
		return nil
	})
	return piece, err
}

// stampOf returns a text that changes when the run ends or anything is redacted. The pieces of one bundle must all
// have the same stamp.
func stampOf(ctx context.Context, v store.View, run store.Run) (string, error) {
	stamp := fmt.Sprint(run.Status.Ended())
	latest, err := v.Redactions(ctx, 1)
	if len(latest) > 0 {
		stamp += fmt.Sprint(" ", latest[0].ID, latest[0].Scrubbed)
	}
	return stamp, err
}

// fillPiece adds entries, their witnesses and then approvals, until there are no more or the piece is full.
func fillPiece(
	ctx context.Context, v store.View, run int64, from api.BundleMark, piece *api.Bundle,
) (isFull bool, _ error) {
	const framingBytes = 300
	room := pieceBytes
	var named dependencies
	for entry, err := range v.EntriesSince(ctx, run, from.Entries) {
		if err != nil {
			return false, err
		}
		piece.Entries = append(piece.Entries, entry)
		named.add(entry)
		room -= framingBytes + len(entry.Payload.Body)
		if room <= 0 {
			break
		}
	}

	witnesses, err := readWitnesses(ctx, v, named.witnesses)
	piece.Witnesses = witnesses
	if err != nil || room <= 0 {
		return true, err
	}

	for approval, err := range v.ApprovalRows(ctx, run, from.Approvals) {
		if err != nil {
			return false, err
		}
		piece.Approvals = append(piece.Approvals, approval)
		room -= framingBytes + len(approval.Request.Body) + len(approval.Answer.Body)
		if room <= 0 {
			break
		}
	}
	return room <= 0, nil
}
