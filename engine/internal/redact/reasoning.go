package redact

import (
	"context"
	"encoding/json"
	"strings"

	"mimir/engine/internal/model"
	"mimir/engine/jsonval"
	"mimir/store"
)

// dropSealedReasoning removes the signed or encrypted reasoning from each run whose log holds a copy. The model
// that read the text may have repeated it there, where no search can find it and the provider can still read it.
func (s *survey) dropSealedReasoning(ctx context.Context, tx *store.Tx) error {
	for _, runID := range s.runs {
		ids, err := tx.PartPayloads(ctx, runID)
		if err != nil {
			return err
		}
		for _, id := range ids {
			payload, err := tx.Payload(ctx, id)
			if err != nil {
				return err
			}
			body := withoutSealedReasoning(payload.Body)
			if body == payload.Body {
				continue
			}
			redacted := store.Payload{ID: id, Text: s.notary.Redact(payload.Text, body)}
			if err := tx.ReplacePayload(redacted); err != nil {
				return err
			}
		}
	}
	return nil
}

// withoutSealedReasoning returns a log entry's payload with any signed or encrypted reasoning marked as dropped.
func withoutSealedReasoning(payload string) string {
	const member = "carryover"
	if !strings.Contains(payload, member) {
		return payload
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(payload), &members) != nil || members[member] == nil {
		return payload
	}

	var carried model.Carryover
	if json.Unmarshal(members[member], &carried) == nil && !carried.IsSealed() {
		return payload
	}
	members[member] = jsonval.Encode(model.Carryover{Dropped: true})
	return string(jsonval.Encode(members))
}
