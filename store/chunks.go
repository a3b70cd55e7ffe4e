package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// A payload of chunkedBytes or more is stored in chunks, so that a document which many prompts quote is stored
// once. The content decides where a chunk ends, so the same text gives the same chunks at any offset.
const (
	chunkedBytes  = 16 << 10
	minChunkBytes = 2 << 10
	maxChunkBytes = 12 << 10
	// boundaryBits of the rolling hash are zero at a boundary, which is every 4 KiB on average.
	boundaryBits = 12
)

// bodyOf is the SQL for the body of a row of payloads, chunked or not. The inner query gives the order, since
// an ORDER BY in the aggregate would copy the whole body to sort it.
func bodyOf(payload string) string {
	return fmt.Sprintf(`iif(%s.body = '', (
		SELECT group_concat(body, '') FROM (
			SELECT c.body FROM payload_chunks pc CROSS JOIN chunks c ON c.id = pc.chunk
			WHERE pc.payload = %[1]s.id ORDER BY pc.position)), %[1]s.body)`, payload)
}

// isLong is the SQL for whether a row of payloads has chunkedBytes or more. Such a row has an empty body,
// unless it dates from format 5 of the store, which had no chunks.
func isLong(payload string) string {
	return fmt.Sprintf(`octet_length(%s.body) NOT BETWEEN 1 AND %d`, payload, chunkedBytes-1)
}

// chunkedTextFields is the SQL to select a Text from the payloads p, with a row for each chunk. joinChunks goes
// after the other joins, and the rows must be ordered by pc.position last.
const (
	chunkedTextFields = `coalesce(c.body, p.body), p.salt, p.was, p.tag,
		iif(pc.position = 0, (
			SELECT sum(octet_length(body)) FROM payload_chunks JOIN chunks ON id = chunk WHERE payload = p.id), 0)`
	joinChunks = ` LEFT JOIN payload_chunks pc ON pc.payload = p.id AND p.body = '' LEFT JOIN chunks c ON c.id = pc.chunk `
)

// queryWithTexts yields the records of a query on chunkedTextFields, joining the chunks of each Text. Unlike
// with bodyOf, SQLite never holds a copy of a long body.
func queryWithTexts[T any](
	ctx context.Context, s source, columns func(*T) []any, textOf func(*T) *Text, query string, args ...any,
) iter.Seq2[T, error] {
	type row struct {
		record T
		total  int // the bytes of a chunked body, on its first row
	}
	rowColumns := func(r *row) []any {
		return append(append(columns(&r.record), textColumns(textOf(&r.record))...), &r.total)
	}
	return func(yield func(T, error) bool) {
		var body strings.Builder
		missing := 0 // the bytes of the current body that later rows will bring
		for r, err := range queryEach(ctx, s, rowColumns, query, args...) {
			text := textOf(&r.record)
			if err == nil && r.total > 0 {
				missing = r.total
				body.Grow(r.total)
			}
			if err == nil && missing > 0 {
				body.WriteString(text.Body)
				missing -= len(text.Body)
				if missing > 0 {
					continue
				}
				text.Body = body.String()
				body.Reset()
			}
			if !yield(r.record, err) {
				return
			}
		}
	}
}

// inlineBody returns what a payload's own row holds: the body, or nothing if the body is stored in chunks.
func inlineBody(body string) string {
	if len(body) >= chunkedBytes {
		return ""
	}
	return body
}

// putChunks stores the body of a payload, unless its own row holds it.
func (t *Tx) putChunks(payload int64, body string) error {
	if len(body) < chunkedBytes {
		return nil
	}
	position := 0
	for chunk := range chunksOf(body) {
		id, err := t.putChunk(chunk)
		if err != nil {
			return err
		}
		_, err = t.exec(`INSERT INTO payload_chunks (payload, position, chunk) VALUES (?, ?, ?)`, payload, position, id)
		if err != nil {
			return err
		}
		position++
	}
	return nil
}

func (t *Tx) putChunk(body string) (int64, error) {
	digest := sha256.Sum256([]byte(body))
	var id int64
	err := t.scan(`SELECT id FROM chunks WHERE digest = ?`, []any{digest[:]}, &id)
	if errors.Is(err, ErrNotFound) {
		return t.insert(`INSERT INTO chunks (digest, body) VALUES (?, ?)`, digest[:], body)
	}
	return id, err
}

// putLongPayload is putPayload for a text that is only ever read through bodyOf.
func (t *Tx) putLongPayload(text Text) (sql.NullInt64, error) {
	if text.Body == "" {
		return sql.NullInt64{}, nil
	}
	id, err := t.insert(`INSERT INTO payloads (body, salt) VALUES (?, ?)`, inlineBody(text.Body), text.Salt)
	if err != nil {
		return sql.NullInt64{}, err
	}
	return sql.NullInt64{Int64: id, Valid: true}, t.putChunks(id, text.Body)
}

// chunksOf splits a text into chunks, never inside a character.
func chunksOf(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			end := chunkEnd(text)
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end++
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

// chunkEnd returns the length of a text's first chunk, by a rolling hash of the last 64 bytes. Repetitive text may
// never give a boundary; it is cut where the hash was lowest, which also depends on the text alone.
func chunkEnd(text string) int {
	const mixer = 0x9e3779b97f4a7c15
	limit := min(len(text), maxChunkBytes)
	var hash uint64
	lowest := ^uint64(0)
	lowestAt := limit
	for at := range limit {
		scrambled := (uint64(text[at]) + 1) * mixer
		hash = hash<<1 + (scrambled^scrambled>>29)*mixer
		if at < minChunkBytes {
			continue
		}
		if hash>>(64-boundaryBits) == 0 {
			return at + 1
		}
		if hash <= lowest {
			lowest = hash
			lowestAt = at + 1
		}
	}
	if limit == len(text) {
		return limit
	}
	return lowestAt
}
