package store

import (
	"context"
	"slices"
)

// ToReindex returns the ids of the next live records whose terms may be of an earlier format. It
// returns none once they have all been indexed again.
func (v View) ToReindex(ctx context.Context, limit int) ([]int64, error) {
	return queryAll(ctx, v, oneColumn[int64], `
		SELECT id FROM reindexing CROSS JOIN records ON id > done AND id <= last
		WHERE deleted_at IS NULL ORDER BY id LIMIT ?`, limit)
}

// SetReindexed stores that the records up to an id have been indexed again.
func (t *Tx) SetReindexed(id int64) error {
	_, err := t.exec(`UPDATE reindexing SET done = ?`, id)
	return err
}

// EndReindexing stores that every record has been indexed again.
func (t *Tx) EndReindexing() error {
	_, err := t.exec(`DELETE FROM reindexing`)
	return err
}

// HasIndex reports whether a record's stored terms are those of an index.
func (v View) HasIndex(ctx context.Context, record int64, index Index) (bool, error) {
	stored, err := queryAll(ctx, v, termsColumns, selectTerms+`WHERE record = ? ORDER BY part`, record)
	return slices.Equal(stored, index.Parts), err
}

const selectTerms = `SELECT part, first_byte, end_byte, title, body, facets, words FROM terms `

func termsColumns(p *Terms) []any {
	return []any{&p.Part, &p.Start, &p.End, &p.Title, &p.Body, &p.Facets, &p.Words}
}
