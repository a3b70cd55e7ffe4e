package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// The search index stores the terms of each live record, or of each part of a file, in a numbered row called a
// slot. A change takes new slots. Ranges of slots are inverted into segments (see segments.go), and the slots
// after the last segment, the tail, are searched directly.

// Shelf is a partition of the search index. A search covers exactly one shelf.
type Shelf int

// The shelves.
const (
	NotesShelf Shelf = iota // with the summaries
	PromptsShelf
	FilesShelf
)

// Shelf returns where records of this kind are indexed.
func (k RecordKind) Shelf() Shelf {
	switch k {
	case KindPrompt:
		return PromptsShelf
	case KindFile:
		return FilesShelf
	default:
		return NotesShelf
	}
}

// Index is what a record is searched by. Only a file has several Parts.
type Index struct {
	Digest []byte
	Queue  Queue
	Parts  []Terms
}

// Span is a part of a file's content, by its number and its bytes.
type Span struct{ Part, Start, End int }

// Terms is the words of one part. Each string holds space-separated terms.
type Terms struct {
	Span
	Title, Body string
	Facets      string // terms that filter, and never rank
	Words       int
}

// minSlotSize is the least that a slot adds to the size of a segment.
const minSlotSize = 512

// index gives each part of a live record a new slot, and adds the record to the totals.
func (t *Tx) index(r Record, index Index) error {
	if !r.Live() || len(index.Parts) == 0 {
		return nil
	}
	const (
		columns     = 11
		partsAtOnce = 8
	)
	words := 0
	for parts := range slices.Chunk(index.Parts, partsAtOnce) {
		values := make([]any, 0, columns*len(parts))
		for _, p := range parts {
			words += p.Words
			size := max(len(p.Title)+len(p.Body), minSlotSize)
			values = append(values, r.ID, p.Part, p.Start, p.End, int(r.Kind.Shelf()), int(index.Queue), size,
				p.Words, p.Facets, p.Title, p.Body)
		}
		rows := repeatRow("("+placeholders(values[:columns])+")", len(parts))
		_, err := t.exec(`
			INSERT INTO terms (record, part, first_byte, end_byte, shelf, queue, size, words, facets, title, body)
			VALUES `+rows, values...)
		if err != nil {
			return err
		}
	}
	_, err := t.exec(`
		INSERT INTO totals (project, kind, type, records, words) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET records = records + excluded.records, words = words + excluded.words`,
		r.Project, r.Kind, r.Type, len(index.Parts), words)
	return err
}

// unindex undoes index for the record as it is stored, except for the parts to keep. It returns how many parts it
// removed.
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
	if err != nil {
		return 0, err
	}

	err = t.execEach([]string{
		`INSERT INTO stale_slots (slot)
			SELECT slot FROM terms WHERE record = ? AND +slot <= ` + lastSegmentedSlot + notKept,
		`DELETE FROM terms WHERE record = ?` + notKept,
	}, id, kept)
	if err != nil {
		return 0, err
	}

	const row = ` WHERE project = ? AND kind = ? AND type = ?`
	_, err = t.exec(`UPDATE totals SET records = records - ?, words = words - ?`+row,
		was.Records, was.Words, was.Project, was.Kind, was.Type)
	if err != nil {
		return 0, err
	}
	_, err = t.exec(`DELETE FROM totals`+row+` AND records = 0`, was.Project, was.Kind, was.Type)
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
	return queryAll(ctx, v, columns, `SELECT project, kind, type, records, words FROM totals`)
}

// Corpus counts the records and words of a shelf in one project. An empty project stands for all.
func (v View) Corpus(ctx context.Context, shelf Shelf, project string) (Total, error) {
	columns := func(t *Total) []any { return []any{&t.Records, &t.Words} }
	return queryOne(ctx, v, columns, `
		SELECT coalesce(sum(records), 0), coalesce(sum(words), 0) FROM totals
		WHERE CASE kind WHEN ? THEN ? WHEN ? THEN ? ELSE ? END = ? AND (? OR project = ?)`,
		KindPrompt, PromptsShelf, KindFile, FilesShelf, NotesShelf, shelf, project == "", AsStored(project))
}

// LatestTitles returns the title terms of a project's most recently changed notes. An empty project stands for all.
func (v View) LatestTitles(ctx context.Context, project string, limit int) ([]string, error) {
	inProject := "?1 = ''"
	if project != "" { // which has an index of its own
		inProject = "r.project = ?1"
	}
	return queryAll(ctx, v, oneColumn[string], `
		SELECT t.title FROM records r CROSS JOIN terms t ON t.record = r.id
		WHERE `+inProject+` AND r.kind = ?2 AND r.deleted_at IS NULL ORDER BY r.updated_at DESC LIMIT ?3`,
		AsStored(project), KindNote, limit)
}

// Candidate is what ranking needs of a record.
type Candidate struct {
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

// Candidates returns the records that have these slots, in no order.
func (v View) Candidates(ctx context.Context, slots []int) ([]Candidate, error) {
	columns := func(e *Candidate) []any {
		return []any{
			&e.ID, &e.Slot, &e.Part, &e.Start, &e.End, &e.Kind, &e.Session, &e.Position, &e.Pinned,
			(*millis)(&e.CreatedAt), (*millis)(&e.UpdatedAt), &e.Words, &e.Title, &e.Body,
		}
	}
	return queryAll(ctx, v, columns, `
		SELECT r.id, t.slot, t.part, t.first_byte, t.end_byte, r.kind, r.session, r.position, r.pinned, r.created_at,
		r.updated_at, t.words, t.title, t.body
		FROM json_each(?) wanted CROSS JOIN terms t ON t.slot = wanted.value CROSS JOIN records r ON r.id = t.record`,
		jsonList(slots))
}

// WithPhrase returns up to limit of the slots whose title or body has these terms side by side.
func (v View) WithPhrase(ctx context.Context, slots []int, terms string, limit int) ([]int, error) {
	return queryAll(ctx, v, oneColumn[int], `
		SELECT t.slot FROM json_each(?) wanted CROSS JOIN terms t ON t.slot = wanted.value
		WHERE instr(' ' || t.title || '  ' || t.body || ' ', ?) LIMIT ?`, jsonList(slots), " "+terms+" ", limit)
}

// NeighbourSlots returns the slots of the records that are within reach positions of these records in their sessions.
func (v View) NeighbourSlots(ctx context.Context, ids []int64, distance int) ([]int, error) {
	return queryAll(ctx, v, oneColumn[int], `
		SELECT DISTINCT t.slot FROM json_each(?1) wanted
		CROSS JOIN records r ON r.id = wanted.value
		CROSS JOIN records near ON near.session = r.session AND near.kind = r.kind
			AND near.position BETWEEN r.position - ?2 AND r.position + ?2
		CROSS JOIN terms t ON t.record = near.id`, jsonList(ids), distance)
}
