package redact

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/store"
)

// Each digest is stored with the key that made it, so the filter needs nothing but the store. That key is derived
// from the integrity key, and can sign nothing. Earlier versions stored only the integrity key's id.

func (r *Redactor) subkeys() []receipt.Subkey { return r.Notary.Subkeys("redacted texts") }

// digestKey returns the key for new digests.
func (r *Redactor) digestKey() []byte { return r.subkeys()[0].Secret }

// LoadFilter makes the filter remove every text that has been redacted. Call it before the first write.
func (r *Redactor) LoadFilter(ctx context.Context) error {
	if err := r.replaceKeyIDs(ctx); err != nil {
		return err
	}
	return r.setFilter(ctx)
}

// replaceKeyIDs gives the digests of earlier versions their keys, where the integrity key is loaded.
func (r *Redactor) replaceKeyIDs(ctx context.Context) error {
	ids, err := r.MissingKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range r.subkeys() {
		if !slices.Contains(ids, hex.EncodeToString(key.ID)) {
			continue
		}
		err := r.Store.Write(ctx, func(tx *store.Tx) error { return tx.ReplaceDigestKey(key.ID, key.Secret) })
		if err != nil {
			return err
		}
	}
	return nil
}

// MissingKeys returns the ids that digests have in place of a key. The texts of those digests are not filtered.
func (r *Redactor) MissingKeys(ctx context.Context) (ids []string, _ error) {
	keys, err := r.Store.DigestKeys(ctx)
	for _, key := range keys {
		if receipt.IsKeyID(key) {
			ids = append(ids, hex.EncodeToString(key))
		}
	}
	return ids, err
}

// setFilter fills the filter from the store. The extra matchers stay in the filter until the next call.
func (r *Redactor) setFilter(ctx context.Context, extra ...*secret.Matcher) error {
	stored, err := r.Store.RedactedTexts(ctx)
	if err != nil {
		return err
	}
	byKey := map[string]*secret.Matcher{}
	for _, text := range stored {
		if receipt.IsKeyID(text.Key) {
			continue
		}
		key := string(text.Key)
		if byKey[key] == nil {
			byKey[key] = secret.NewMatcher(text.Key)
		}
		byKey[key].Add(secret.Digest{Length: text.Length, Hint: text.Hint, Sum: text.Sum})
	}
	r.Filter.SetRedacted(slices.AppendSeq(extra, maps.Values(byKey)))
	return nil
}

// storeDigests stores the digests of some texts. With allowAgain, it deletes them instead, whichever key made them.
func (r *Redactor) storeDigests(ctx context.Context, tx *store.Tx, texts []string, allowAgain bool) error {
	if !allowAgain {
		return forEachDigest(r.digestKey(), texts, tx.AddRedactedText)
	}
	keys, err := tx.DigestKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := forEachDigest(key, texts, tx.DeleteRedactedText); err != nil {
			return err
		}
	}
	return nil
}

func forEachDigest(key []byte, texts []string, visit func(store.RedactedText) error) error {
	matcher := secret.NewMatcher(key)
	for _, text := range texts {
		for _, digest := range matcher.Digests(text) {
			err := visit(store.RedactedText{Key: key, Sum: digest.Sum, Length: digest.Length, Hint: digest.Hint})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
