package redact

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/store"
)

// The key of a digest is derived from the integrity key, and can sign nothing. While the integrity key is in the data
// folder, each digest is stored with its key, so that the filter outlasts the loss of that file. If the integrity key
// is kept elsewhere, only its id is stored, so that the store alone is not enough to test a guess.

func (r *Redactor) subkeys() []receipt.Subkey { return r.Notary.Subkeys("redacted texts") }

// digestKey returns the key for new digests.
func (r *Redactor) digestKey() []byte { return r.subkeys()[0].Secret }

// storedKey returns what is stored with new digests.
func (r *Redactor) storedKey() []byte { return storedForm(r.subkeys()[0]) }

func storedForm(key receipt.Subkey) []byte {
	if key.IsOwn {
		return key.Secret
	}
	return key.ID
}

// keyFor returns the key of a digest, given what is stored with it.
func (r *Redactor) keyFor(stored []byte) (key []byte, isKnown bool) {
	if !receipt.IsKeyID(stored) {
		return stored, true
	}
	for _, loaded := range r.subkeys() {
		if bytes.Equal(loaded.ID, stored) {
			return loaded.Secret, true
		}
	}
	return nil, false
}

// LoadFilter makes the filter remove every text that has been redacted. Call it before the first write. It fails if
// that takes an integrity key which is not loaded, unless the key's id is among those given up as lost.
func (r *Redactor) LoadFilter(ctx context.Context, lostIDs []string) error {
	missing, err := r.MissingKeys(ctx)
	if err != nil {
		return err
	}
	for _, id := range missing {
		if !slices.Contains(lostIDs, id) {
			return fmt.Errorf("texts were redacted under the integrity key %[1]s, and cannot be kept out without it; "+
				"name its file with --integrity-key, or if it is lost, set lost-integrity-keys to %[1]s "+
				"and redact them again", id)
		}
	}
	if err := r.updateStoredKeys(ctx); err != nil {
		return err
	}
	return r.setFilter(ctx)
}

// updateStoredKeys stores each loaded key as storedForm has it, since a key may have moved into or out of the data
// folder.
func (r *Redactor) updateStoredKeys(ctx context.Context) error {
	stored, err := r.Store.DigestKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range r.subkeys() {
		outdated := key.Secret
		if key.IsOwn {
			outdated = key.ID
		}
		if !slices.ContainsFunc(stored, func(form []byte) bool { return bytes.Equal(form, outdated) }) {
			continue
		}
		replace := func(tx *store.Tx) error { return tx.ReplaceDigestKey(outdated, storedForm(key)) }
		if err := r.Store.Write(ctx, replace); err != nil {
			return err
		}
		if key.IsOwn {
			continue
		}
		if err := r.Store.DropOldBytes(ctx); err != nil {
			return err
		}
	}
	return nil
}

// MissingKeys returns the ids of the keys that digests need, and that are not loaded. Those texts are not filtered.
func (r *Redactor) MissingKeys(ctx context.Context) (ids []string, _ error) {
	keys, err := r.Store.DigestKeys(ctx)
	for _, stored := range keys {
		if _, isKnown := r.keyFor(stored); !isKnown {
			ids = append(ids, hex.EncodeToString(stored))
		}
	}
	return ids, err
}

// setFilter fills the filter from the store. The extra matchers stay in the filter until the next call.
func (r *Redactor) setFilter(ctx context.Context, extra ...*secret.Matcher) error {
	texts, err := r.Store.RedactedTexts(ctx)
	if err != nil {
		return err
	}
	byKey := map[string]*secret.Matcher{}
	for _, text := range texts {
		stored := string(text.Key)
		if byKey[stored] == nil {
			key, isKnown := r.keyFor(text.Key)
			if !isKnown {
				continue
			}
			byKey[stored] = secret.NewMatcher(key)
		}
		byKey[stored].Add(secret.Digest{Length: text.Length, Hint: text.Hint, Sum: text.Sum})
	}
	r.Filter.SetRedacted(slices.AppendSeq(extra, maps.Values(byKey)))
	return nil
}

// storeDigests stores the digests of some texts. With allowAgain, it deletes them instead, whichever key made them.
func (r *Redactor) storeDigests(ctx context.Context, tx *store.Tx, texts []string, allowAgain bool) error {
	if !allowAgain {
		return r.forEachDigest(r.storedKey(), texts, tx.AddRedactedText)
	}
	keys, err := tx.DigestKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := r.forEachDigest(key, texts, tx.DeleteRedactedText); err != nil {
			return err
		}
	}
	return nil
}

func (r *Redactor) forEachDigest(storedKey []byte, texts []string, visit func(store.RedactedText) error) error {
	key, isKnown := r.keyFor(storedKey)
	if !isKnown {
		return nil
	}
	matcher := secret.NewMatcher(key)
	for _, text := range texts {
		for _, digest := range matcher.Digests(text) {
			err := visit(store.RedactedText{Key: storedKey, Sum: digest.Sum, Length: digest.Length, Hint: digest.Hint})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
