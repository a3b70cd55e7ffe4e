package store

import (
	"context"
	"slices"
	"unicode/utf8"
)

// pieceBytes is the size of a row of file_pieces. A file that is no longer stays in its record.
const pieceBytes = 16 << 10

// wholeContent is the SQL for a record's content, wherever that is kept.
const wholeContent = `iif(kind != 'file' OR content != '', content, (
	SELECT coalesce(group_concat(body, '' ORDER BY file_pieces.position), '')
	FROM file_pieces WHERE record = records.id))`

// splitContent returns a record as its row holds it, and the pieces that are kept apart.
func splitContent(r Record) (row Record, pieces []string) {
	if r.Kind != KindFile || len(r.Content) <= pieceBytes {
		return r, nil
	}
	for rest := r.Content; rest != ""; {
		end := min(len(rest), pieceBytes)
		for end < len(rest) && end > pieceBytes-utf8.UTFMax && !utf8.RuneStart(rest[end]) {
			end--
		}
		pieces = append(pieces, rest[:end])
		rest = rest[end:]
	}
	r.Content = ""
	return r, pieces
}

// putPieces writes only the pieces that differ from those stored.
func (t *Tx) putPieces(record int64, pieces []string) error {
	for position, body := range pieces {
		_, err := t.exec(`
			INSERT INTO file_pieces (record, position, body) VALUES (?, ?, ?)
			ON CONFLICT DO UPDATE SET body = excluded.body WHERE body != excluded.body`, record, position, body)
		if err != nil {
			return err
		}
	}
	_, err := t.exec(`DELETE FROM file_pieces WHERE record = ? AND position >= ?`, record, len(pieces))
	return err
}

// unchangedParts returns the numbers of the parts of a file that are stored as they are to be.
// They can keep their slots, and with those their postings and vectors.
func (t *Tx) unchangedParts(r Record, index Index) (unchanged []int, _ error) {
	if r.Kind != KindFile || !r.Live() {
		return nil, nil
	}
	ctx := context.Background()
	old, err := t.Record(ctx, r.ID)
	if err != nil || old.Title != r.Title {
		return nil, err
	}
	columns := func(p *Terms) []any { return []any{&p.Part, &p.Start, &p.End, &p.Title, &p.Body, &p.Facets, &p.Words} }
	stored, err := all(ctx, t.View, columns, `
		SELECT part, first_byte, end_byte, title, body, facets, words FROM terms
		WHERE record = ? AND +queue = ? ORDER BY part`, r.ID, index.Queue)
	for _, p := range stored {
		sameTerms := p.Part < len(index.Parts) && index.Parts[p.Part] == p
		if sameTerms && old.Content[p.Start:p.End] == r.Content[p.Start:p.End] {
			unchanged = append(unchanged, p.Part)
		}
	}
	return unchanged, err
}

// without returns an index less some of its parts, whose numbers are in order.
func (index Index) without(parts []int) Index {
	index.Parts = slices.DeleteFunc(slices.Clone(index.Parts), func(p Terms) bool {
		_, found := slices.BinarySearch(parts, p.Part)
		return found
	})
	return index
}
