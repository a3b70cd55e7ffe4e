package store

import (
	"context"
	"slices"
	"unicode/utf8"
)

// pieceBytes is the size of a row of file_pieces. A file of at most this size is stored in its record's row.
const pieceBytes = 16 << 10

// wholeContent is the SQL for a record's content, wherever that is kept.
const wholeContent = `iif(kind != 'file' OR content != '', content, (
	SELECT coalesce(group_concat(body, '' ORDER BY file_pieces.position), '')
	FROM file_pieces WHERE record = records.id))`

// splitContent returns a record as its row holds it, and the pieces of its content that go in file_pieces.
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

// unchangedParts returns the numbers of the parts of a file whose stored text and terms equal the new ones.
// Those parts can keep their slots, and so their postings and vectors.
func (t *Tx) unchangedParts(r Record, index Index) ([]int, error) {
	if r.Kind != KindFile || !r.Live() {
		return nil, nil
	}
	ctx := context.Background()
	old, err := t.Record(ctx, r.ID)
	if err != nil || old.Title != r.Title {
		return nil, err
	}

	stored, err := queryAll(ctx, t.View, termsColumns, selectTerms+`WHERE record = ? AND +queue = ? ORDER BY part`,
		r.ID, index.Queue)
	if err != nil {
		return nil, err
	}

	var unchanged []int
	for _, part := range stored {
		sameTerms := part.Part < len(index.Parts) && index.Parts[part.Part] == part
		if sameTerms && old.Content[part.Start:part.End] == r.Content[part.Start:part.End] {
			unchanged = append(unchanged, part.Part)
		}
	}
	return unchanged, nil
}

// without returns a copy of the index without the given parts, whose numbers must be sorted.
func (index Index) without(parts []int) Index {
	index.Parts = slices.DeleteFunc(slices.Clone(index.Parts), func(p Terms) bool {
		_, found := slices.BinarySearch(parts, p.Part)
		return found
	})
	return index
}
