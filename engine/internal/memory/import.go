package memory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// progressStep is how many records are imported between two reports.
	progressStep = 500
	// importAuthor is the author of a record for which the file names none.
	importAuthor = "import"
	// maxKeptID keeps a file from using up the ids, or passing what JavaScript can count.
	maxKeptID = 1 << 40
)

// Importing returns how far an import has come, or nil when none is under way.
func (m *Memory) Importing() *api.Progress { return m.importing.Load() }

func (m *Memory) reportImport(progress *api.Progress) {
	m.importing.Store(progress)
	m.feed.Publish(op.TopicStatus)
}

// Import adds what an archive has and the store lacks, except for records that were purged. An invalid archive changes
// nothing. A valid one is written in short transactions, and if that is interrupted, the next import adds the rest.
func (m *Memory) Import(ctx context.Context, from op.Origin, archive Archive, dryRun bool) (api.Imported, error) {
	if err := cleanArchive(&archive); err != nil {
		return api.Imported{}, fmt.Errorf("nothing was imported: %w", err)
	}
	m.importMu.Lock()
	defer m.importMu.Unlock()
	defer m.reportImport(nil)

	im := importer{
		memory:      m,
		report:      api.Imported{DryRun: dryRun, Relations: archive.Relations, Skipped: archive.SkippedFiles},
		sessions:    sessionsOf(archive),
		projects:    map[string]string{},
		dryRunAdded: map[string]bool{},
		addedLinks:  map[int64]bool{},
	}
	// A session that has records is added with the first of them that is new. If none is new, the session is in the
	// store already, perhaps under a redacted name. So only the empty sessions need a stage of their own.
	empty := maps.Clone(im.sessions)
	for _, r := range archive.Records {
		delete(empty, r.Session)
	}
	emptyIDs := slices.Sorted(maps.Keys(empty))

	addRecord := func(i int) error {
		if i%progressStep == 0 {
			m.reportImport(&api.Progress{Done: i, Total: len(archive.Records)})
		}
		return im.addRecord(archive.Records[i])
	}
	stages := []struct {
		count int
		step  func(i int) error
	}{
		{count: 1, step: func(int) error { return im.reserveIDs(archive.Records) }},
		{count: len(archive.Records), step: addRecord},
		{count: len(archive.Links), step: func(i int) error { return im.addLink(archive.Links[i]) }},
		{count: len(emptyIDs), step: func(i int) error { return im.addSession(emptyIDs[i]) }},
		{count: 1, step: func(int) error { return im.finish(archive.Source) }},
	}
	for _, stage := range stages {
		err := m.inBatches(ctx, from, stage.count, func(w writer, i int) error {
			im.writer = w
			return stage.step(i)
		})
		if err != nil {
			return api.Imported{}, fmt.Errorf("the import stopped: %w. Import the file again to add the rest", err)
		}
	}
	if dryRun {
		return im.report, nil
	}
	if err := m.mergeBulkSegments(ctx, from); err != nil {
		return api.Imported{}, fmt.Errorf("all was imported, but the index was not compacted: %w. Import the file again", err)
	}
	return im.report, nil
}

// importer writes an archive, by way of the writer of the current transaction. In a dry run it only counts.
type importer struct {
	writer
	memory *Memory
	report api.Imported
	// A note keeps its id if that is above lastID, which starts below the reserved ids.
	lastID   int64
	sessions map[string]store.Session // that are still to be added, by id
	projects map[string]string        // by their names in the archive
	// dryRunAdded has the uid of each record that a dry run would have added, and whether that is live.
	dryRunAdded map[string]bool
	addedLinks  map[int64]bool
}

// reserveIDs keeps other writes from taking the ids by which the notes cite each other.
func (im *importer) reserveIDs(records []ArchivedRecord) (err error) {
	if im.lastID, err = im.LastUnreservedID(im.ctx); err != nil || im.report.DryRun {
		return err
	}
	highest := im.lastID
	for _, r := range records {
		if r.Kind == store.KindNote && r.ID <= maxKeptID {
			highest = max(highest, r.ID)
		}
	}
	return im.ReserveIDs(im.lastID, highest)
}

func (im *importer) finish(source string) error {
	if im.report.DryRun {
		return nil
	}
	if err := im.ReleaseIDs(); err != nil || source == "" {
		return err
	}
	return im.MarkImported(Clean(source))
}

func (im *importer) project(name string) (project string, err error) {
	if im.projects[name] == "" {
		im.projects[name], err = im.registerProject(name)
	}
	return im.projects[name], err
}

// sessionsOf returns an archive's sessions by id. It makes up any session that a record names and the archive lacks.
func sessionsOf(archive Archive) map[string]store.Session {
	sessions := map[string]store.Session{}
	for _, s := range archive.Sessions {
		sessions[s.ID] = s
	}
	for _, r := range archive.Records {
		s, listed := sessions[r.Session]
		if !listed {
			s = store.Session{ID: r.Session, Project: r.Project, StartedAt: r.CreatedAt}
		}
		s.SeenAt = latest(s.SeenAt, r.CreatedAt)
		sessions[s.ID] = s
	}
	return sessions
}

func (im *importer) addSession(id string) error {
	s, waiting := im.sessions[id]
	if !waiting {
		return nil
	}
	delete(im.sessions, id)
	_, known, err := optional(im.Session(im.ctx, id))
	if known || err != nil {
		return err
	}
	im.report.Sessions++
	if im.report.DryRun {
		return nil
	}
	s.StartedAt = cmp.Or(s.StartedAt, s.SeenAt, im.now)
	s.SeenAt = im.clampFuture(latest(s.SeenAt, s.StartedAt, s.EndedAt))
	if s.Project, err = im.project(s.Project); err != nil {
		return err
	}
	return im.PutSession(s)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// clampFuture replaces a time far in the future with now, or its record would head every list for good.
func (im *importer) clampFuture(t time.Time) time.Time {
	if t.Sub(im.now) > 24*time.Hour {
		return im.now
	}
	return t
}

func (im *importer) addRecord(r ArchivedRecord) (err error) {
	if r.UID, err = im.resolveUID(r); err != nil {
		return err
	}
	if purged, err := im.WasPurged(im.ctx, r.UID); purged || err != nil {
		im.countPurged(r)
		return err
	}
	old, known, err := optional(im.RecordByUID(im.ctx, r.UID))
	if err != nil {
		return err
	}
	if known && r.File != nil {
		return im.mergeFile(old, r)
	}
	if known {
		return im.mergeVersions(old, r)
	}
	if _, repeated := im.dryRunAdded[r.UID]; repeated {
		im.report.Known++
		return nil
	}
	if err := im.addSession(r.Session); err != nil {
		return err
	}
	if err := im.keepOrClearID(&r.Record); err != nil {
		return err
	}
	im.count(r)
	if im.report.DryRun {
		im.dryRunAdded[r.UID] = r.Live()
		return nil
	}
	return im.insert(r)
}

// keepOrClearID clears a new record's id unless the record can keep it. The store then assigns one.
func (im *importer) keepOrClearID(r *store.Record) error {
	if r.Kind != store.KindNote || r.ID == 0 {
		r.ID = 0
		return nil
	}
	_, taken, err := optional(im.Record(im.ctx, r.ID))
	if taken || r.ID <= im.lastID || r.ID > maxKeptID {
		r.ID = 0
		im.report.Renumbered++
	} else {
		im.lastID = r.ID
	}
	return err
}

// countPurged counts a record whose uid was purged. Nothing is left of the purged record to compare it with.
func (im *importer) countPurged(r ArchivedRecord) {
	if r.hasAmbiguousUID {
		im.report.Ambiguous++
	} else {
		im.report.Purged++
	}
}

func (im *importer) count(r ArchivedRecord) {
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
	if r.wasCleaned {
		im.report.Cleaned++
	}
}

func (im *importer) insert(r ArchivedRecord) (err error) {
	settings := settingsOf(r.Record) // as the file has them, before aliases and redactions apply
	if r.Project, err = im.project(r.Project); err != nil {
		return err
	}
	r.Author = cmp.Or(r.Author, importAuthor)
	r.CreatedAt = im.clampFuture(cmp.Or(r.CreatedAt, r.UpdatedAt, im.now))
	r.UpdatedAt = im.clampFuture(cmp.Or(r.UpdatedAt, r.CreatedAt))
	r.SeenAt = cmp.Or(r.SeenAt, r.UpdatedAt)
	if _, taken, _ := im.graph().Find(r.Name); taken { // if the store fails here, the write below reports it
		r.Name = ""
	}
	if err := im.AddRecord(&r.Record, search.Index(r.Record)); err != nil {
		return err
	}
	for _, revision := range slices.Backward(r.Revisions) {
		revision.Record = r.ID
		revision.WrittenAt = cmp.Or(revision.WrittenAt, r.CreatedAt)
		if err := im.PutRevision(revision); err != nil {
			return err
		}
	}
	if r.File == nil {
		return nil
	}
	return im.PutNoteFile(r.UID, noteFile(r.File.Place, r.UpdatedAt, settings))
}
