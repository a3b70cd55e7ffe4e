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

// targetSet is the targets, prepared for searching.
type targetSet struct {
	texts, titles, phrases *textSet
	records                []store.Record
	citation               *regexp.Regexp
	// citing holds the ids of the runs and scripts that name one of the records.
	citing map[string]bool
	// sparesOtherRecords leaves the texts in the records that are not removed, and in their revisions and links.
	sparesOtherRecords bool
}

func newTargetSet(key []byte, t targets) *targetSet {
	return &targetSet{
		texts:    newTextSet(key, t.texts),
		titles:   newTextSet(key, t.titles),
		phrases:  newTextSet(key, t.phrases),
		records:  t.records,
		citation: t.citation(),
		citing:   map[string]bool{},
	}
}

func (set *targetSet) removes(record int64) bool {
	return slices.ContainsFunc(set.records, func(r store.Record) bool { return r.ID == record })
}

// eraseTexts erases the texts from something that is to be shown or logged.
func (set *targetSet) eraseTexts(text string) string { return set.plainEraser().rewrite(text) }

// plainEraser is for what people and agents wrote, in which only whole texts are erased.
func (set *targetSet) plainEraser() *eraser { return &eraser{finders: []finder{set.texts.whole.Find}} }

// survey is one pass over the store. It lists every copy, and the changes that would erase them. It only reads,
// so the store goes on taking writes meanwhile.
type survey struct {
	*targetSet
	notary *receipt.Notary

	copies  []api.Copy
	stuck   []string // the places that hold a copy and cannot be rewritten
	changes []func(*store.Tx) error
	listed  map[string]bool // the places that are already in copies or stuck
	// renamed maps the old ids of the specs and witnesses that change to their new ids.
	renamed     map[string]string
	lastPayload int64 // the id of the last payload that was read
	ellipses    ellipses

	runs    []string // the runs whose logs change
	files   []string // the indexed files that hold a copy
	imports []string // all files that were imported
}

func (r *Redactor) survey(ctx context.Context, set *targetSet) (*survey, error) {
	s := &survey{
		targetSet: set,
		notary:    r.Notary,
		listed:    map[string]bool{},
		renamed:   map[string]string{},
		ellipses:  ellipses{},
	}
	parts := []func(context.Context, store.View) error{
		s.surveyRecords, s.surveyRevisions, s.surveyLinks, s.surveyEvents, s.surveyPayloads, s.surveyNames,
	}
	if set.sparesOtherRecords {
		parts = []func(context.Context, store.View) error{
			s.surveyRemovedRecords, s.surveyEvents, s.surveyPayloads, s.surveyNames,
		}
	}
	for _, surveyPart := range parts {
		if err := surveyPart(ctx, r.Store.View); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// addCopy lists a place, once. A place with no excerpt is not listed: only an id in it changes.
func (s *survey) addCopy(kind, where, excerpt string) {
	found := api.Copy{Kind: kind, Where: s.eraseTexts(where), Excerpt: excerpt}
	if excerpt != "" && !s.listed[found.Location()] {
		s.listed[found.Location()] = true
		s.copies = append(s.copies, found)
	}
}

// addStuck lists a place that cannot be rewritten, once.
func (s *survey) addStuck(format string, args ...any) {
	place := s.eraseTexts(fmt.Sprintf(format, args...))
	if !s.listed[place] {
		s.listed[place] = true
		s.stuck = append(s.stuck, place)
	}
}

func (s *survey) addChange(change func(*store.Tx) error) { s.changes = append(s.changes, change) }

func (s *survey) surveyRecords(ctx context.Context, view store.View) error {
	for record, err := range view.EveryRecord(ctx) {
		if err != nil {
			return err
		}
		s.surveyRecord(ctx, record)
	}
	return nil
}

func (s *survey) surveyRemovedRecords(ctx context.Context, view store.View) error {
	var ids []int64
	for _, record := range s.records {
		ids = append(ids, record.ID)
	}
	records, err := view.RecordsByID(ctx, ids)
	for _, record := range records {
		s.surveyRecord(ctx, record)
	}
	return err
}

func (s *survey) surveyRecord(ctx context.Context, record store.Record) {
	e := s.plainEraser()
	if s.removes(record.ID) {
		e.excerpt = "removed, with its revisions"
	} else if s.eraseRecord(e, record) == record {
		return
	}
	s.addCopy(kindOf(record), recordPlace(record.ID), e.excerpt)
	if record.Kind == store.KindFile && record.Live() {
		s.files = append(s.files, record.Name)
	}
	s.addChange(func(tx *store.Tx) error { return s.rewriteRecord(ctx, tx, record.ID) })
}

// rewriteRecord reads the record again, since it may have been edited or removed after the survey.
func (set *targetSet) rewriteRecord(ctx context.Context, tx *store.Tx, id int64) error {
	records, err := tx.RecordsByID(ctx, []int64{id})
	switch {
	case err != nil || len(records) == 0:
		return err
	case set.removes(id):
		return tx.PurgeRecord(records[0])
	default:
		return memory.Rewrite(tx, set.eraseRecord(set.plainEraser(), records[0]))
	}
}

func (set *targetSet) eraseRecord(e *eraser, r store.Record) store.Record {
	r.Content = e.rewrite(r.Content)
	r.Title = set.eraseTitle(e, r.Type, r.Title)
	r.Properties = set.eraseProperties(e, r.Properties)
	for _, field := range []*string{&r.Type, &r.Project, &r.Topic, &r.Session, &r.Tool, &r.Author, &r.Class, &r.Name} {
		*field = e.rewrite(*field)
	}
	return r
}

// eraseTitle also erases the start of a text from a title that Mimir made by cutting the content short.
func (set *targetSet) eraseTitle(e *eraser, recordType, title string) string {
	start, isCut := memory.CutTitle(recordType, title)
	if !isCut {
		return e.rewrite(title)
	}
	cut := eraser{finders: []finder{set.texts.whole.Find, set.texts.pieces.StartAtEnd}}
	erased := cut.rewrite(start) + title[len(start):]
	if e.excerpt == "" {
		e.excerpt = cut.excerpt
	}
	return erased
}

func (set *targetSet) eraseProperties(e *eraser, properties store.Properties) store.Properties {
	if !set.texts.whole.Holds(string(properties)) {
		return properties
	}
	var allData *jsonval.Layout
	return store.Properties(allData.Rewrite(string(properties), e.rewrite))
}

func (s *survey) surveyRevisions(ctx context.Context, view store.View) error {
	for revision, err := range view.EveryRevision(ctx) {
		if err != nil {
			return err
		}
		e := s.plainEraser()
		erased := revision
		erased.Content = e.rewrite(erased.Content)
		erased.Title = s.eraseTitle(e, erased.Type, erased.Title)
		erased.Properties = s.eraseProperties(e, erased.Properties)
		erased.Type = e.rewrite(erased.Type)
		erased.Author = e.rewrite(erased.Author)
		if erased != revision && !s.removes(revision.Record) {
			s.addCopy("revision", revisionPlace(revision), e.excerpt)
			s.addChange(func(tx *store.Tx) error { return tx.RewriteRevision(erased) })
		}
	}
	return nil
}

func (s *survey) surveyLinks(ctx context.Context, view store.View) error {
	for link, err := range view.EveryLink(ctx) {
		if err != nil {
			return err
		}
		e := s.plainEraser()
		erased := link
		erased.Type = e.rewrite(erased.Type)
		erased.Author = e.rewrite(erased.Author)
		erased.Properties = s.eraseProperties(e, erased.Properties)
		if erased != link && !s.removes(link.Source) && !s.removes(link.Target) {
			s.addCopy("link", linkPlace(link), e.excerpt)
			s.addChange(func(tx *store.Tx) error { return tx.RewriteLink(link, erased) })
		}
	}
	return nil
}

func (s *survey) surveyNames(ctx context.Context, view store.View) error {
	names, err := view.Names(ctx, func(name store.Name) bool {
		return name.Place == store.ImportedFile || s.texts.whole.Holds(name.Text)
	})
	for _, name := range names {
		erased := s.eraseTexts(name.Text)
		if name.Table == "redactions" && name.Name == "places" { // the column is a JSON list, and must stay valid
			erased = string(s.eraseProperties(s.plainEraser(), store.Properties(name.Text)))
		}
		if name.Place == store.ImportedFile {
			s.imports = append(s.imports, erased)
		}
		switch {
		case erased == name.Text:
		case name.Treatment == store.Reported:
			s.addStuck("%s, %s; %s", name.Place, erased, name.Fix)
		default:
			s.addCopy(name.Place, "", search.Line(erased, 100))
			s.addChange(func(tx *store.Tx) error { return tx.Rename(name, erased) })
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
