package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Shelf is a part of the index. A search of one never meets the records of another.
type Shelf int

// The shelves.
const (
	NotesShelf Shelf = iota // with the summaries
	PromptsShelf
	FilesShelf
)

// Shelf returns where records of this kind are indexed.
func (k RecordKind) Shelf() Shelf {
	return map[RecordKind]Shelf{KindPrompt: PromptsShelf, KindFile: FilesShelf}[k]
}

// Index is what a record is found by. Only a file has several Parts.
type Index struct {
	Digest []byte
	Queue  Queue
	Parts  []Terms
}

// Span is a part of a file's content, by its number and its bytes.
type Span struct{ Part, Start, End int }

// Terms is the words of one part. Each string is terms parted by spaces.
type Terms struct {
	Span
	Title, Body string
	Facets      string // terms that filter, and never rank
	Words       int
}

// leastSize is what a slot counts for in a segment, however short it is.
const leastSize = 512

func (t *Tx) index(r Record, index Index) error {
	if !r.Live() || len(index.Parts) == 0 {
		return nil
	}
	const columns, partsAtOnce = 11, 8
	words := 0
	for parts := range slices.Chunk(index.Parts, partsAtOnce) {
		values := make([]any, 0, columns*len(parts))
		for _, p := range parts {
			words += p.Words
			values = append(values, r.ID, p.Part, p.Start, p.End, int(r.Kind.Shelf()), int(index.Queue), max(len(p.Title)+len(p.Body), leastSize), p.Words, p.Facets, p.Title, p.Body)
		}
		if _, err := t.exec(`INSERT INTO terms (record, part, first_byte, end_byte, shelf, queue, size, words, facets, title, body) VALUES `+
			repeated("("+placeholders(values[:columns])+")", len(parts)), values...); err != nil {
			return err
		}
	}
	_, err := t.exec(`
		INSERT INTO totals (project, kind, type, records, words) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET records = records + excluded.records, words = words + excluded.words`, r.Project, r.Kind, r.Type, len(index.Parts), words)
	return err
}

// unindex takes back what index did for the record as it is stored, except for the parts to keep.
// It counts the parts that it took.
func (t *Tx) unindex(id int64, keep ...int) (int, error) {
	const notKept = ` AND part NOT IN (SELECT value FROM json_each(?))`
	kept := jsonList(keep)
	var was Total
	err := t.scan(`
		SELECT r.project, r.kind, r.type, count(*), sum(t.words) FROM terms t JOIN records r ON r.id = t.record
		WHERE t.record = ?`+notKept+` GROUP BY r.id`,
		[]any{id, kept}, &was.Project, &was.Kind, &was.Type, &was.Records, &was.Words)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	const row = ` WHERE project = ? AND kind = ? AND type = ?`
	for _, step := range [][]any{
		{`INSERT INTO stale_slots (slot)
			SELECT slot FROM terms WHERE record = ? AND +slot <= ` + lastSealed + notKept, id, kept},
		{`DELETE FROM terms WHERE record = ?` + notKept, id, kept},
		{`UPDATE totals SET records = records - ?, words = words - ?` + row, was.Records, was.Words, was.Project, was.Kind, was.Type},
		{`DELETE FROM totals` + row + ` AND records = 0`, was.Project, was.Kind, was.Type},
	} {
		if err == nil {
			_, err = t.exec(step[0].(string), step[1:]...)
		}
	}
	return was.Records, err
}

// Total is the size of the live records of one project, kind and type. Each part of a file counts as one.
type Total struct {
	Project string
	Kind    RecordKind
	Type    string
	Records int
	Words   int
}

// Totals returns every Total.
func (v View) Totals(ctx context.Context) ([]Total, error) {
	columns := func(t *Total) []any { return []any{&t.Project, &t.Kind, &t.Type, &t.Records, &t.Words} }
	return all(ctx, v, columns, `SELECT project, kind, type, records, words FROM totals`)
}

// Corpus sums up a shelf, in one project or with none named, in all.
func (v View) Corpus(ctx context.Context, shelf Shelf, project string) (Total, error) {
	columns := func(t *Total) []any { return []any{&t.Records, &t.Words} }
	return one(ctx, v, columns, `
		SELECT coalesce(sum(records), 0), coalesce(sum(words), 0) FROM totals
		WHERE CASE kind WHEN ? THEN ? WHEN ? THEN ? ELSE ? END = ? AND (? OR project = ?)`,
		KindPrompt, PromptsShelf, KindFile, FilesShelf, NotesShelf, shelf, project == "", AsStored(project))
}

// LatestTitles returns the terms of the titles of the notes that changed last, in one project or with none named, in all.
func (v View) LatestTitles(ctx context.Context, project string, limit int) ([]string, error) {
	inProject := "?1 = ''"
	if project != "" { // which has an index of its own
		inProject = "r.project = ?1"
	}
	return all(ctx, v, itself[string], `
		SELECT t.title FROM records r CROSS JOIN terms t ON t.record = r.id
		WHERE `+inProject+` AND r.kind = ?2 AND r.deleted_at IS NULL ORDER BY r.updated_at DESC LIMIT ?3`, AsStored(project), KindNote, limit)
}

// Entrant is what ranking needs of a record.
type Entrant struct {
	ID        int64
	Slot      int
	Kind      RecordKind
	Session   string
	Position  int
	Pinned    bool
	CreatedAt time.Time
	UpdatedAt time.Time
	Terms
}

// Entrants returns the records that have these slots, in no order.
func (v View) Entrants(ctx context.Context, slots []int) ([]Entrant, error) {
	columns := func(e *Entrant) []any {
		return []any{
			&e.ID, &e.Slot, &e.Part, &e.Start, &e.End, &e.Kind, &e.Session, &e.Position, &e.Pinned, (*millis)(&e.CreatedAt), (*millis)(&e.UpdatedAt), &e.Words, &e.Title, &e.Body,
		}
	}
	return all(ctx, v, columns, `
		SELECT r.id, t.slot, t.part, t.first_byte, t.end_byte, r.kind, r.session, r.position, r.pinned, r.created_at, r.updated_at, t.words, t.title, t.body
		FROM json_each(?) wanted CROSS JOIN terms t ON t.slot = wanted.value CROSS JOIN records r ON r.id = t.record`, jsonList(slots))
}

// WithPhrase returns the first few of the slots whose title or body has these terms side by side.
func (v View) WithPhrase(ctx context.Context, slots []int, terms string, limit int) ([]int, error) {
	return all(ctx, v, itself[int], `
		SELECT t.slot FROM json_each(?) wanted CROSS JOIN terms t ON t.slot = wanted.value
		WHERE instr(' ' || t.title || '  ' || t.body || ' ', ?) LIMIT ?`, jsonList(slots), " "+terms+" ", limit)
}

// Beside returns the slots of the records within reach places of these, in their sessions.
func (v View) Beside(ctx context.Context, ids []int64, reach int) ([]int, error) {
	return all(ctx, v, itself[int], `
		SELECT DISTINCT t.slot FROM json_each(?1) wanted
		CROSS JOIN records r ON r.id = wanted.value
		CROSS JOIN records near ON near.session = r.session AND near.kind = r.kind AND near.position BETWEEN r.position - ?2 AND r.position + ?2
		CROSS JOIN terms t ON t.record = near.id`, jsonList(ids), reach)
}
