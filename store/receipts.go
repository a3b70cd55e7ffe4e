package store

import (
	"context"
	"encoding/hex"
	"encoding/json"
)

// Tag is a signature. The store keeps tags and never verifies them.
type Tag []byte

func (t Tag) String() string { return hex.EncodeToString(t) }

// MarshalText implements encoding.TextMarshaler.
func (t Tag) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, t), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tag) UnmarshalText(text []byte) (err error) {
	*t, err = hex.AppendDecode(nil, text)
	return err
}

// Receipt is the signed statement that closes a run.
type Receipt struct {
	Seal json.RawMessage `json:"seal"`
	Tag  Tag             `json:"tag"`
}

// PutReceipt stores the receipt of a run that ends in this write.
func (t *Tx) PutReceipt(run int64, r Receipt) error {
	_, err := t.exec(`INSERT INTO receipts (run, seal, tag) VALUES (?, ?, ?)`, run, string(r.Seal), r.Tag)
	return err
}

// PutReceiptUnlessAsked stores a receipt if its run has no approvals, and reports whether it did.
func (t *Tx) PutReceiptUnlessAsked(run int64, r Receipt) (bool, error) {
	result, err := t.exec(`
		INSERT INTO receipts (run, seal, tag) SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM approvals WHERE run = ?1)`,
		run, string(r.Seal), r.Tag)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// Receipt returns a run's receipt.
func (v View) Receipt(ctx context.Context, run int64) (Receipt, error) {
	columns := func(r *Receipt) []any { return []any{(*[]byte)(&r.Seal), &r.Tag} }
	return queryOne(ctx, v, columns, `SELECT seal, tag FROM receipts WHERE run = ?`, run)
}

// Witness is a source text as it is stored: JSON, under an id that signs it.
type Witness struct {
	ID   string `json:"id"`
	JSON string `json:"json"`
}

// PutWitness stores a witness unless it is there already.
func (t *Tx) PutWitness(w Witness) error {
	var known bool
	if err := t.scan(`SELECT EXISTS (SELECT 1 FROM witnesses WHERE id = ?)`, []any{w.ID}, &known); err != nil || known {
		return err
	}
	payload, err := t.putPayload(NewText([]byte(w.JSON)))
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT INTO witnesses (id, payload) VALUES (?, ?)`, w.ID, payload)
	return err
}

// Witness returns the witness with that id.
func (v View) Witness(ctx context.Context, id string) (Witness, error) {
	columns := func(w *Witness) []any { return []any{&w.ID, (*nullableText)(&w.JSON)} }
	return queryOne(ctx, v, columns, `
		SELECT w.id, p.body FROM witnesses w LEFT JOIN payloads p ON p.id = w.payload WHERE w.id = ?`, id)
}

// RunTagPrefixes returns the distinct prefixes of the runs' tags, each of the given length.
func (v View) RunTagPrefixes(ctx context.Context, bytes int) ([]Tag, error) {
	return queryAll(ctx, v, oneColumn[Tag], `SELECT DISTINCT substr(tag, 1, ?) FROM runs`, bytes)
}
