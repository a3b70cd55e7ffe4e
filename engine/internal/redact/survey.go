package redact

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/store"
)

// quarry is the targets, ready to be searched for.
type quarry struct {
	texts, titles, phrases *needles
	records                []store.Record
	citation               *regexp.Regexp
	// citing holds the ids of the runs and scripts that name one of the records.
	citing map[string]bool
	// sparesOtherRecords leaves the texts in the records that are not removed, and in their revisions and links.
	sparesOtherRecords bool
}

func newQuarry(key []byte, t targets) *quarry {
	return &quarry{
		texts: newNeedles(key, t.texts), titles: newNeedles(key, t.titles), phrases: newNeedles(key, t.phrases),
		records: t.records, citation: t.citation(), citing: map[string]bool{},
	}
}

func (q *quarry) removes(record int64) bool {
	return slices.ContainsFunc(q.records, func(r store.Record) bool { return r.ID == record })
}

// hide erases the texts from something that is to be shown or logged.
func (q *quarry) hide(text string) string { return q.plainEraser().rewrite(text) }

// plainEraser is for what people and agents wrote, in which only whole texts are erased.
func (q *quarry) plainEraser() *eraser { return &eraser{finders: []finder{q.texts.whole.Find}} }

// survey is one pass over the store. It lists every copy, and the changes that would erase them. It only reads,
// so the store goes on taking writes meanwhile.
type survey struct {
	*quarry
	notary *receipt.Notary

	copies  []api.Copy
	stuck   []string
	changes []func(*store.Tx) error
	listed  map[string]bool // the places of the copies and of what is stuck
	// renamed maps the ids of the specs and witnesses that change to their new ones.
	renamed     map[string]string
	lastPayload int64
	ellipses    ellipses

	runs     []string // whose logs change
	sessions []string // that hold a copy
	files    []string // that are indexed, and hold a copy
	imports  []string // the files that were imported
}

func (r *Redactor) survey(ctx context.Context, q *quarry) (*survey, error) {
	s := &survey{quarry: q, notary: r.Notary, listed: map[string]bool{}, renamed: map[string]string{}}
	s.ellipses = ellipses{}
	parts := []func(context.Context, store.View) error{
		s.coverRecords, s.coverRevisions, s.coverLinks, s.coverPayloads, s.coverNames,
	}
	if q.sparesOtherRecords {
		parts = []func(context.Context, store.View) error{s.coverRemovedRecords, s.coverPayloads, s.coverNames}
	}
	for _, cover := range parts {
		if err := cover(ctx, r.Store.View); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// found lists a place, once. With no excerpt, only an id in it changes, and it is no copy.
func (s *survey) found(kind, where, excerpt string) {
	found := api.Copy{Kind: kind, Where: s.hide(where), Excerpt: excerpt}
	if excerpt != "" && !s.listed[found.Place()] {
		s.listed[found.Place()] = true
		s.copies = append(s.copies, found)
	}
}

// cannot lists a place that cannot be rewritten, once.
func (s *survey) cannot(format string, args ...any) {
	place := s.hide(fmt.Sprintf(format, args...))
	if !s.listed[place] {
		s.listed[place] = true
		s.stuck = append(s.stuck, place)
	}
}

func (s *survey) change(change func(*store.Tx) error) { s.changes = append(s.changes, change) }

func (s *survey) coverRecords(ctx context.Context, view store.View) error {
	for record, err := range view.EveryRecord(ctx) {
		if err != nil {
			return err
		}
		s.coverRecord(ctx, record)
	}
	return nil
}

func (s *survey) coverRemovedRecords(ctx context.Context, view store.View) error {
	var ids []int64
	for _, record := range s.records {
		ids = append(ids, record.ID)
	}
	left, err := view.RecordsByID(ctx, ids)
	for _, record := range left {
		s.coverRecord(ctx, record)
	}
	return err
}

func (s *survey) coverRecord(ctx context.Context, record store.Record) {
	e := s.plainEraser()
	if s.removes(record.ID) {
		e.excerpt = "removed, with its revisions"
	} else if s.eraseRecord(e, record) == record {
		return
	}
	s.found(kindOf(record), recordPlace(record.ID), e.excerpt)
	s.sessions = append(s.sessions, record.Session)
	if record.Kind == store.KindFile && record.Live() {
		s.files = append(s.files, record.Name)
	}
	s.change(func(tx *store.Tx) error { return s.rewriteRecord(ctx, tx, record.ID) })
}

// rewriteRecord reads the record again, since it may have been edited or removed after the survey.
func (q *quarry) rewriteRecord(ctx context.Context, tx *store.Tx, id int64) error {
	records, err := tx.RecordsByID(ctx, []int64{id})
	switch {
	case err != nil || len(records) == 0:
		return err
	case q.removes(id):
		return tx.PurgeRecord(records[0])
	default:
		return memory.Rewrite(tx, q.eraseRecord(q.plainEraser(), records[0]))
	}
}

func (q *quarry) eraseRecord(e *eraser, r store.Record) store.Record {
	r.Content = e.rewrite(r.Content)
	r.Title = q.eraseTitle(e, r.Type, r.Title)
	r.Properties = q.eraseProperties(e, r.Properties)
	for _, field := range []*string{&r.Type, &r.Project, &r.Topic, &r.Session, &r.Tool, &r.Author, &r.Class, &r.Name} {
		*field = e.rewrite(*field)
	}
	return r
}

// eraseTitle also erases the start of a text from a title that Mimir made by cutting the content short.
func (q *quarry) eraseTitle(e *eraser, recordType, title string) string {
	start, isCut := memory.CutTitle(recordType, title)
	if !isCut {
		return e.rewrite(title)
	}
	cut := eraser{finders: []finder{q.texts.whole.Find, q.texts.pieces.StartAtEnd}}
	left := cut.rewrite(start) + title[len(start):]
	if e.excerpt == "" {
		e.excerpt = cut.excerpt
	}
	return left
}

func (q *quarry) eraseProperties(e *eraser, properties store.Properties) store.Properties {
	if !q.texts.whole.Holds(string(properties)) {
		return properties
	}
	var allData *jsonval.Layout
	return store.Properties(allData.Rewrite(string(properties), e.rewrite))
}

func (s *survey) coverRevisions(ctx context.Context, view store.View) error {
	for revision, err := range view.EveryRevision(ctx) {
		if err != nil {
			return err
		}
		e := s.plainEraser()
		left := revision
		left.Content = e.rewrite(left.Content)
		left.Title = s.eraseTitle(e, left.Type, left.Title)
		left.Properties = s.eraseProperties(e, left.Properties)
		left.Type = e.rewrite(left.Type)
		left.Author = e.rewrite(left.Author)
		if left != revision && !s.removes(revision.Record) {
			s.found("revision", revisionPlace(revision), e.excerpt)
			s.change(func(tx *store.Tx) error { return tx.RewriteRevision(left) })
		}
	}
	return nil
}

func (s *survey) coverLinks(ctx context.Context, view store.View) error {
	for link, err := range view.EveryLink(ctx) {
		if err != nil {
			return err
		}
		e := s.plainEraser()
		left := link
		left.Type = e.rewrite(left.Type)
		left.Author = e.rewrite(left.Author)
		left.Properties = s.eraseProperties(e, left.Properties)
		if left != link && !s.removes(link.Source) && !s.removes(link.Target) {
			s.found("link", linkPlace(link), e.excerpt)
			s.change(func(tx *store.Tx) error { return tx.RewriteLink(link, left) })
		}
	}
	return nil
}

func (s *survey) coverNames(ctx context.Context, view store.View) error {
	names, err := view.Names(ctx, func(name store.Name) bool {
		return name.Place == store.ImportedFile || s.texts.whole.Holds(name.Text)
	})
	for _, name := range names {
		left := s.hide(name.Text)
		if name.Table == "redactions" && name.Name == "places" { // it is a list in JSON, and must stay one
			left = string(s.eraseProperties(s.plainEraser(), store.Properties(name.Text)))
		}
		if name.Place == store.ImportedFile {
			s.imports = append(s.imports, left)
		}
		switch {
		case left == name.Text:
		case name.Treatment == store.Reported:
			s.cannot("%s, %s; %s", name.Place, left, name.Fix)
		default:
			s.found(name.Place, "", search.Line(left, 100))
			s.change(func(tx *store.Tx) error { return tx.Rename(name, left) })
		}
	}
	return err
}

func kindOf(r store.Record) string {
	if r.Live() {
		return string(r.Kind)
	}
	return "deleted " + string(r.Kind)
}

func recordPlace(id int64) string { return fmt.Sprintf("#%d", id) }

func linkPlace(l store.Link) string { return fmt.Sprintf("from #%d to #%d", l.Source, l.Target) }

func revisionPlace(r store.Revision) string { return fmt.Sprintf("%d of #%d", r.Number, r.Record) }
