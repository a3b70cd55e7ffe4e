package receipt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// WitnessPrefix and a keyed digest of the source make a witness's id.
const WitnessPrefix = "witness-"

// Source is text that a caller vouches for. Its fields are in the order of
// their JSON names, which makes its encoding canonical.
type Source struct {
	AuthorityClass string `json:"authority_class" layout:"structure"`
	Content        string `json:"content"`
	Locator        string `json:"locator"`
	MediaType      string `json:"media_type" layout:"structure"`
	RetrievedAt    string `json:"retrieved_at" layout:"structure"`
}

// SourceLayout is the layout of a stored Source.
var SourceLayout = jsonval.LayoutOf[Source]()

// Capture stores a source and returns the id of its witness.
func (n *Notary) Capture(ctx context.Context, source Source, call store.Call) (id string, err error) {
	text := jsonval.Encode(source)
	w := store.Witness{ID: WitnessPrefix + n.Digest(text), JSON: string(text)}
	err = n.store.Write(ctx, func(tx *store.Tx) (err error) {
		var repeat bool
		id, repeat, err = tx.Claim(call, w.ID)
		if err != nil || repeat {
			return err
		}
		return tx.PutWitness(w)
	})
	return id, err
}

// Witness returns a source, once it is known to be as it was captured.
func (n *Notary) Witness(ctx context.Context, id string) (source Source, err error) {
	w, err := n.store.Witness(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return source, op.Errorf(api.CodeWitnessNotFound,
			"there is no witness %.100q; graph_source_witness_capture creates one and returns its id", id)
	case err != nil:
		return source, err
	case !n.isAuthentic(w):
		return source, op.Errorf(api.CodeWitnessAltered,
			"%s was altered in the store, or captured under another integrity key", id)
	}
	err = json.Unmarshal([]byte(w.JSON), &source)
	return source, err
}

// isAuthentic reports whether the witness's id is the digest of its JSON under one of the keys.
func (k *Keys) isAuthentic(w store.Witness) bool {
	return slices.ContainsFunc(k.ring, func(k key) bool { return w.ID == WitnessPrefix+k.digest([]byte(w.JSON)) })
}

// Reissue returns a witness with redacted JSON, under the id that goes with it.
// A witness that fails its check keeps its id, and so goes on failing.
func (n *Notary) Reissue(old store.Witness, redacted string) store.Witness {
	if !n.isAuthentic(old) {
		return store.Witness{ID: old.ID, JSON: redacted}
	}
	return store.Witness{ID: WitnessPrefix + n.Digest([]byte(redacted)), JSON: redacted}
}
