package markdown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

// exportMu lets one export run at a time, since two in one folder would each plan for files that the other changes.
var exportMu sync.Mutex

// Export writes a file for each live note, and removes the files that earlier exports wrote and no note needs. It
// changes nothing if that would lose an edit. If it is interrupted, the next export does the rest.
func Export(
	ctx context.Context, m *memory.Memory, from op.Origin, in api.MarkdownExport,
) (api.MarkdownExported, error) {
	exportMu.Lock()
	defer exportMu.Unlock()
	refusal := func(cause error) error {
		code := op.AsError(cause, op.CodeInvalidParams).Code
		return op.Errorf(code, "nothing was exported to %s: %v", in.Folder, cause)
	}

	project, view, err := m.ForExport(ctx, in.Project)
	if err != nil {
		return api.MarkdownExported{}, refusal(err)
	}
	if err := os.MkdirAll(in.Folder, 0o700); err != nil {
		return api.MarkdownExported{}, refusal(fmt.Errorf("the folder cannot be made (%w); name another", causeOf(err)))
	}
	f, err := openFolder(m, in.Folder)
	if err != nil {
		return api.MarkdownExported{}, refusal(err)
	}
	defer f.root.Close()

	e := exporter{folder: f, view: view, project: project, existing: map[string]note{}}
	if err := e.plan(ctx); err != nil {
		return api.MarkdownExported{}, refusal(err)
	}
	err = e.apply(ctx)
	// The files that were written before a fault must be remembered too, or they would pass for edited.
	err = errors.Join(err, m.RememberExport(context.WithoutCancel(ctx), from, e.exported))
	if err != nil {
		return e.report, fmt.Errorf("the export to %s stopped: %w. Export again to finish it", in.Folder, err)
	}
	return e.report, nil
}

// exporter first plans an export, and then applies the plan.
type exporter struct {
	folder
	view    store.View
	project string // or empty for all
	// existing has the files that the export may replace or remove, by uid.
	existing map[string]note
	// planned has the files that the folder is to hold.
	planned  []note
	exported []memory.ArchivedRecord
	report   api.MarkdownExported
}

func (e *exporter) plan(ctx context.Context) error {
	files, err := list(ctx, e.root)
	if err != nil {
		return err
	}
	if err := e.findExisting(ctx, files.paths); err != nil {
		return err
	}
	records, err := e.liveNotes(ctx)
	if err != nil {
		return err
	}
	links, err := e.linksBySource(ctx)
	if err != nil {
		return err
	}

	names := namer{root: e.root, taken: map[string]bool{}}
	for _, filePath := range files.paths {
		names.taken[foldPath(filePath)] = true
	}
	for _, r := range records {
		n := note{Record: r}
		if n.path, err = names.pathOf(r, e.existing[r.UID].path); err != nil {
			return err
		}
		if n.text, err = render(r, links[r.UID], n.path); err != nil {
			return fmt.Errorf("note #%d: %w", r.ID, err)
		}
		e.planned = append(e.planned, n)
	}
	return nil
}

// liveNotes returns the notes to export, oldest first, so that every store gives out the same names.
func (e *exporter) liveNotes(ctx context.Context) ([]store.Record, error) {
	var records []store.Record
	for r, err := range e.view.LiveRecordsAfter(ctx, e.project, store.KindNote, 0) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b store.Record) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
	return records, nil
}

// linksBySource returns the live links that end at a note of any project, by the uid of their source.
func (e *exporter) linksBySource(ctx context.Context) (map[string][]store.NamedLink, error) {
	bySource := map[string][]store.NamedLink{}
	link, err := e.view.LinkAfter(ctx, "", 0)
	for err == nil {
		if strings.HasPrefix(link.To, "obs-") {
			bySource[link.From] = append(bySource[link.From], link)
		}
		link, err = e.view.LinkAfter(ctx, "", link.ID)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	for _, links := range bySource {
		slices.SortStableFunc(links, func(a, b store.NamedLink) int {
			return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Type, b.Type), cmp.Compare(a.To, b.To))
		})
	}
	return bySource, nil
}

// findExisting finds the files that the export may replace or remove. It fails if any holds an edit that would be lost.
func (e *exporter) findExisting(ctx context.Context, paths []string) error {
	notes, faults := e.readEarlierExport(paths)
	if err := e.separateCopies(ctx, notes); err != nil {
		return err
	}
	for _, n := range notes {
		if n.hasDerivedUID { // somebody copied it
			continue
		}
		isOurs, err := e.claim(ctx, n)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			faults.add(n.path, err)
		} else if isOurs {
			e.existing[n.UID] = n
		}
	}
	return faults.err()
}

// readEarlierExport parses the files that an export to this folder wrote.
func (e *exporter) readEarlierExport(paths []string) (notes []note, faults fileFaults) {
	for _, filePath := range paths {
		text, err := readText(e.root, filePath)
		if err != nil || !anyChecksumLine.MatchString(text) {
			continue // it is left alone, and its name is taken
		}
		n, err := parseNote(filePath, text)
		isOfInnerExport := strings.HasSuffix(n.path, "/"+n.exportedAs)
		switch {
		case err != nil:
			faults.add(filePath, err)
		case n.writer != memory.ByHand && n.UID != "" && !isOfInnerExport:
			notes = append(notes, n)
		}
	}
	return notes, faults
}

// claim reports whether a file is of a note that this export covers. It fails if the file has an edit to lose.
func (e *exporter) claim(ctx context.Context, n note) (bool, error) {
	projectOfFile, _, err := e.memory.ForExport(ctx, n.Project)
	if err != nil {
		return false, err
	}
	local, err := e.view.RecordByUID(ctx, n.UID)
	if errors.Is(err, store.ErrNotFound) {
		if !e.covers(projectOfFile) {
			return false, nil
		}
		return e.claimIfPurged(ctx, n)
	}
	isCovered := e.covers(projectOfFile) || e.covers(local.Project)
	if err != nil || local.Kind != store.KindNote || !isCovered {
		return false, err
	}

	isEdited, err := e.memory.HasUnimportedEdit(ctx, local, e.archived(n), n.links)
	if isEdited {
		err = errors.New("it has an edit that was never imported; import the folder first, or delete the file")
	}
	return true, err
}

// claimIfPurged is claim for a note that the store lacks. Unless the note was purged, it is another store's.
func (e *exporter) claimIfPurged(ctx context.Context, n note) (bool, error) {
	purged, err := e.view.WasPurged(ctx, n.UID)
	if purged && n.writer == memory.ByExportEdited {
		err = errors.New("it was edited, and its note was redacted; delete the file, or move it away")
	}
	return purged, err
}

func (e *exporter) covers(project string) bool {
	return e.project == "" || store.AsStored(project) == store.AsStored(e.project)
}

func (e *exporter) apply(ctx context.Context) error {
	for _, n := range e.planned {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := e.update(n); err != nil {
			return fmt.Errorf("%s: %w", n.path, causeOf(err))
		}
		delete(e.existing, n.UID)
		e.exported = append(e.exported, e.archived(n))
	}
	for _, uid := range slices.Sorted(maps.Keys(e.existing)) {
		unneeded := e.existing[uid]
		if err := e.checkUnchanged(unneeded); err != nil {
			return fmt.Errorf("%s: %w", unneeded.path, err)
		}
		if err := e.root.Remove(unneeded.path); err != nil {
			return err
		}
		e.afterRemoval(unneeded.path)
	}
	return nil
}

// update brings the file of a note up to date. A file is renamed before it is rewritten, so that an interruption never
// leaves a note with two files.
func (e *exporter) update(n note) error {
	old, exists := e.existing[n.UID]
	if exists && old.path == n.path && old.text == n.text {
		e.report.Unchanged++
		return nil
	}
	if err := e.root.MkdirAll(path.Dir(n.path), 0o700); err != nil {
		return err
	}
	if exists {
		if err := e.checkUnchanged(old); err != nil {
			return err
		}
	}
	if exists && old.path != n.path {
		if err := e.root.Rename(old.path, n.path); err != nil {
			return err
		}
		e.afterRemoval(old.path)
	}
	e.report.Written++
	return e.writeFile(n.path, n.text)
}

// checkUnchanged fails for a file that was saved after the export read it.
func (e *exporter) checkUnchanged(n note) error {
	text, err := readText(e.root, n.path)
	if err == nil && text != n.text {
		return errors.New("it changed during the export")
	}
	return err
}

// afterRemoval counts a file that is gone, and removes its project's folder if that is empty now.
func (e *exporter) afterRemoval(filePath string) {
	e.report.Removed++
	if parent := path.Dir(filePath); parent != "." {
		_ = e.root.Remove(parent) // it fails for a folder that holds anything
	}
}

// writeFile writes a whole file or none, which only this user can read.
func (e *exporter) writeFile(filePath, text string) error {
	draftPath := path.Join(path.Dir(filePath), ".mimir-draft")
	if err := e.root.Remove(draftPath); err != nil && !errors.Is(err, fs.ErrNotExist) { // left by a crash
		return err
	}
	draft, err := e.root.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(text)
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err == nil {
		err = e.root.Rename(draftPath, filePath)
	}
	if err != nil {
		_ = e.root.Remove(draftPath) // the write's error is the one to report
	}
	return err
}
