package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// progressStep is how many records are imported between two reports.
const progressStep = 500

// importAuthor is the author of what a file names no author for.
const importAuthor = "import"

// Archive is memory outside a store, whatever file it came from.
type Archive struct {
	Sessions []store.Session
	Records  []Archived
	Links    []ArchivedLink
	// Source is the file, if there is one.
	Source string
	// Relations counts what the file has and Mimir does not keep.
	Relations int
}

// Archived is a record with what it said before, newest first. Its ID is the one that it had.
type Archived struct {
	store.Record
	Revisions []store.Revision

	cleaned bool
}

// Export returns the live records of a project, or with none named of all.
func (m *Memory) Export(ctx context.Context, name string) (archive Archive, err error) {
	project, err := canonical(ctx, m.store.View, name)
	if err != nil {
		return archive, err
	}
	left := func(of string) bool { return project != "" && of != store.AsStored(project) }
	used, ends := map[string]bool{}, map[int64]string{}
	for r, err := range m.store.EveryRecord(ctx) {
		if err != nil {
			return archive, err
		}
		if r.Live() && r.Kind == store.KindFile {
			ends[r.ID] = r.Name
		}
		if !r.Live() || r.Kind == store.KindFile || left(r.Project) {
			continue
		}
		ends[r.ID] = r.UID
		archived := Archived{Record: r}
		if r.Revision > 1 {
			if archived.Revisions, err = m.store.Revisions(ctx, r.ID); err != nil {
				return archive, err
			}
		}
		archive.Records, used[r.Session] = append(archive.Records, archived), true
	}
	if archive.Links, err = m.exportLinks(ctx, ends); err != nil {
		return archive, err
	}
	sessions, err := m.store.Sessions(ctx, "", -1)
	archive.Sessions = slices.DeleteFunc(sessions, func(s store.Session) bool { return left(s.Project) && !used[s.ID] })
	slices.SortFunc(archive.Sessions, func(a, b store.Session) int { return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID)) })
	return archive, err
}

// Importing returns how far an import has come, or nil when none is under way.
func (m *Memory) Importing() *api.Progress { return m.importing.Load() }

var errDryRun = errors.New("a dry run keeps nothing")

// Import adds all of an archive, or none of it. What is here already stays as it
// is unless the archive has a newer revision, and what was purged stays away.
func (m *Memory) Import(ctx context.Context, from op.Origin, archive Archive, dryRun bool) (api.Imported, error) {
	im := importer{fresh: map[string]bool{}, projects: map[string]string{}, report: api.Imported{DryRun: dryRun, Relations: archive.Relations}}
	report := func(progress *api.Progress) {
		m.importing.Store(progress)
		m.feed.Publish(op.TopicStatus)
	}
	defer report(nil)
	if err := im.clean(&archive); err != nil {
		return api.Imported{}, err
	}
	err := m.write(ctx, from, func(w writer) (err error) {
		im.writer = w
		if im.lastID, err = w.LastRecordID(ctx); err != nil {
			return err
		}
		for i, r := range archive.Records {
			if i%progressStep == 0 {
				report(&api.Progress{Done: i, Total: len(archive.Records)})
			}
			if err := cmp.Or(ctx.Err(), im.addRecord(r)); err != nil {
				return err
			}
		}
		if err := im.addLinks(archive.Links); err != nil {
			return err
		}
		switch err := im.addSessions(archive); {
		case err != nil:
			return err
		case dryRun:
			return errDryRun
		case archive.Source != "":
			return w.MarkImported(Clean(archive.Source))
		}
		return nil
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return api.Imported{}, err
	}
	return im.report, nil
}

type importer struct {
	writer
	report api.Imported
	// lastID is the highest id in use. A note keeps its own if that is higher.
	lastID   int64
	fresh    map[string]bool   // by session, whether any of its records was new
	projects map[string]string // by their names in the archive
}

func (im *importer) project(name string) (project string, err error) {
	if im.projects[name] == "" {
		im.projects[name], err = im.register(name)
	}
	return im.projects[name], err
}

// uidForm leaves no room for text, since a uid is never redacted.
var uidForm = regexp.MustCompile(`^(obs|prompt|summary)-[0-9a-f-]{8,64}$`)

// clean readies an archive before the store's one writer is taken up with it.
func (im *importer) clean(archive *Archive) (err error) {
	for i := range archive.Sessions {
		if archive.Sessions[i], err = cleanedSession(archive.Sessions[i]); err != nil {
			return fmt.Errorf("session %d of the file: %w", i+1, err)
		}
	}
	seen := map[string]int{}
	for i := range archive.Records {
		r := &archive.Records[i]
		before := strings.TrimSpace(r.Title) + strings.TrimSpace(r.Content)
		r.Record, err = cleaned(r.Record)
		if err := cmp.Or(err, cleanRevisions(r.Revisions)); err != nil {
			if r.ID == 0 {
				return fmt.Errorf("record %d of the file: %w", i+1, err)
			}
			return fmt.Errorf("%s #%d of the file: %w", r.Kind, r.ID, err)
		}
		r.Record = masked(r.Record)
		r.cleaned = r.Title+r.Content != before
		if r.Kind == store.KindSummary {
			r.Type, r.Title = store.SummaryType, cmp.Or(r.Title, summaryTitle(r.Project))
		}
		r.Session, r.Revision, r.Duplicates = cmp.Or(r.Session, looseSession), max(r.Revision, 1), max(r.Duplicates, 1)
		// With no id of its own, a record is known by its place and never by its
		// text, which would stay guessable after a redaction.
		if !uidForm.MatchString(r.UID) {
			place := fmt.Sprintf("%s %d %q %d", r.Kind, r.ID, r.Session, r.CreatedAt.Unix())
			sum := sha256.Sum256(fmt.Append(nil, place, seen[place]))
			r.UID = uid(r.Kind, sum[:8])
			seen[place]++
		}
	}
	// Notes go first, so that they can keep the ids by which they cite each other. One with no id takes none of those.
	slices.SortStableFunc(archive.Records, func(a, b Archived) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(cmp.Or(a.ID, math.MaxInt64), cmp.Or(b.ID, math.MaxInt64)))
	})
	return nil
}

// addSessions also makes those that the records name and the archive lacks. One
// whose records were all here is here too, perhaps under a redacted name.
func (im *importer) addSessions(archive Archive) error {
	sessions, at := slices.Clone(archive.Sessions), map[string]int{}
	for i, s := range sessions {
		at[s.ID] = i
	}
	for _, r := range archive.Records {
		if _, listed := at[r.Session]; !listed {
			at[r.Session], sessions = len(sessions), append(sessions, store.Session{ID: r.Session, Project: r.Project, StartedAt: r.CreatedAt})
		}
		s := &sessions[at[r.Session]]
		s.SeenAt = latest(s.SeenAt, r.CreatedAt)
	}
	for _, s := range sessions {
		_, known, err := optional(im.Session(im.ctx, s.ID))
		if fresh, used := im.fresh[s.ID]; err == nil && !known && (fresh || !used) {
			s.StartedAt = cmp.Or(s.StartedAt, s.SeenAt, im.now)
			s.SeenAt = im.plausible(latest(s.SeenAt, s.StartedAt, s.EndedAt))
			if s.Project, err = im.project(s.Project); err == nil {
				err = im.PutSession(s)
			}
			im.report.Sessions++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// plausible keeps a time far ahead from heading every list for good.
func (im *importer) plausible(t time.Time) time.Time {
	if t.Sub(im.now) > 24*time.Hour {
		return im.now
	}
	return t
}

func (im *importer) addRecord(r Archived) (err error) {
	if _, used := im.fresh[r.Session]; !used {
		im.fresh[r.Session] = false
	}
	if purged, err := im.WasPurged(im.ctx, r.UID); purged || err != nil {
		im.report.Purged++
		return err
	}
	old, known, err := optional(im.RecordByUID(im.ctx, r.UID))
	switch {
	case err != nil:
		return err
	case known:
		return im.mergeVersions(old, r)
	}
	if r.Project, err = im.project(r.Project); err != nil {
		return err
	}
	r.Author, r.CreatedAt = cmp.Or(r.Author, importAuthor), im.plausible(cmp.Or(r.CreatedAt, r.UpdatedAt, im.now))
	r.UpdatedAt = im.plausible(cmp.Or(r.UpdatedAt, r.CreatedAt))
	r.SeenAt = cmp.Or(r.SeenAt, r.UpdatedAt)
	if _, taken, _ := (Graph{im.ctx, im.View}).Find(r.Name); taken { // a fault shows in the write
		r.Name = ""
	}
	im.number(&r.Record)
	if err := im.AddRecord(&r.Record, search.Index(r.Record)); err != nil {
		return err
	}
	if im.lastID, im.fresh[r.Session] = r.ID, true; r.cleaned {
		im.report.Cleaned++
	}
	return im.addRevisions(r)
}

// maxKeptID keeps a file from using up the ids, or passing what JavaScript can count.
const maxKeptID = 1 << 40

// number counts a new record, and drops its id unless it can be kept.
func (im *importer) number(r *store.Record) {
	had := r.ID
	if r.Kind != store.KindNote || r.ID <= im.lastID || r.ID > maxKeptID {
		r.ID = 0
	}
	switch {
	case r.Kind == store.KindPrompt:
		im.report.Prompts++
	case r.Kind == store.KindSummary:
		im.report.Summaries++
	case r.Live():
		im.report.Notes++
	default:
		im.report.Deleted++
	}
	if r.Kind == store.KindNote && r.ID != had {
		im.report.Renumbered++
	}
}

func (im *importer) addRevisions(r Archived) error {
	for _, revision := range slices.Backward(r.Revisions) {
		revision.Record = r.ID
		revision.WrittenAt = cmp.Or(revision.WrittenAt, r.CreatedAt)
		if err := im.PutRevision(revision); err != nil {
			return err
		}
	}
	return nil
}

func cleanRevisions(revisions []store.Revision) error {
	for i, r := range revisions {
		text, err := cleaned(store.Record{
			Type: r.Type, Title: r.Title, Properties: r.Properties, Content: r.Content, Author: r.Author,
		})
		if err != nil {
			return err
		}
		text.Revision = r.Number
		text.UpdatedAt = r.WrittenAt
		revisions[i] = versionOf(text)
	}
	return nil
}
