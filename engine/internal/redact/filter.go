package redact

import (
	"bytes"
	"context"

	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run/receipt"
	"mimir/store"
)

func (r *Redactor) keys() []receipt.Subkey { return r.Notary.Subkeys("redacted texts") }

// LoadFilter makes the filter remove every text that has been redacted. Call it before the first write.
func (r *Redactor) LoadFilter(ctx context.Context) error { return r.setFilter(ctx) }

// setFilter is LoadFilter with extra matchers, which stay in the filter until the next call.
func (r *Redactor) setFilter(ctx context.Context, matchers ...*secret.Matcher) error {
	stored, err := r.Store.RedactedTexts(ctx)
	if err != nil {
		return err
	}
	for _, key := range r.keys() {
		var digests []secret.Digest
		for _, text := range stored {
			if bytes.Equal(text.Key, key.ID) {
				digests = append(digests, secret.Digest{Length: text.Length, Hint: text.Hint, Sum: text.Sum})
			}
		}
		if digests != nil {
			matcher := secret.NewMatcher(key.Secret)
			matcher.Add(digests...)
			matchers = append(matchers, matcher)
		}
	}
	r.Filter.SetRedacted(matchers)
	return nil
}

// storeDigests stores the digests of some texts under every available key. With allowAgain, it deletes them instead.
func (r *Redactor) storeDigests(tx *store.Tx, texts []string, allowAgain bool) error {
	save := tx.AddRedactedText
	if allowAgain {
		save = tx.DeleteRedactedText
	}
	for _, key := range r.keys() {
		matcher := secret.NewMatcher(key.Secret)
		for _, text := range texts {
			for _, digest := range matcher.Digests(text) {
				err := save(store.RedactedText{Key: key.ID, Sum: digest.Sum, Length: digest.Length, Hint: digest.Hint})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}
