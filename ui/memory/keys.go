package memory

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/widget"
)

const nothingChosen = "no record is selected"

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	if p.tab == foldersTab {
		return append(p.tabKeys(), p.folders.Keys()...)
	}
	if p.tab == reviewTab {
		return append(p.review.Keys(), p.tabKeys()...)
	}
	back := p.list.BackKeyWith(len(p.trail) > 0 || p.narrowed(), p.back)
	importing := widget.Set("I", "import", p.askWhatToImport).Mutating().Unless(p.busy != "", p.busy)
	importing.HideHint = p.projects.Engram == "" && len(p.list.Items) > 0
	listLoading := p.listLoading()
	recordLoading := listLoading || (p.readers.record.Busy() && p.record.ID != p.wanted())
	return slices.Concat(
		[]widget.Key{
			widget.Set("/", "search", p.openSearch),
			widget.Bind("|", "narrow", p.pickFilter).Unless(p.tab != notesTab, "only notes have filters"),
			widget.Set("=", "sort", p.pickOrder).NoHint().
				Unless(p.tab != notesTab, "only notes are sorted").
				Unless(p.search.Query != "", "the hits of a search come best first; esc clears the search"),
			back,
		},
		widget.WaitWhile(recordLoading, p.linkKeys()...),
		p.tabKeys(),
		widget.WaitWhile(listLoading || (recordLoading && len(p.trail) > 0), p.changeKeys()...),
		[]widget.Key{
			widget.Set("n", "new note", p.openNewNote).Mutating().Unless(p.tab != notesTab, "write a note under Notes"),
			widget.Set("X", "redact a text", p.askWhatToRedact).Mutating().Unless(p.busy != "", p.busy),
			widget.Bind("!", "scan for secrets", p.scan).Unless(p.busy != "", p.busy),
			importing,
			widget.Bind("L", "list redactions", p.showAudit).NoHint(),
		},
		widget.WaitWhile(listLoading, p.list.MarkKeys()...),
		p.list.PagerKeys(),
		widget.WaitWhile(recordLoading, p.readingKeys()...),
		widget.WaitWhile(listLoading || p.isWaitingForWindow(), p.moveKeys()...),
	)
}

// listLoading reports that the list does not yet answer what was last asked.
func (p *Pane) listLoading() bool {
	return p.readers.hits.Busy() && (p.search != p.shown || len(p.list.Items) == 0 || p.jumpBy != 0)
}

// FolderKeys returns the keys of the Folders tab, or nil while that tab is shown and Keys includes them.
func (p *Pane) FolderKeys() []widget.Key {
	if p.tab == foldersTab {
		return nil
	}
	return p.folders.Keys()
}

// ReviewKeys is FolderKeys for the Review tab.
func (p *Pane) ReviewKeys() []widget.Key {
	if p.tab == reviewTab {
		return nil
	}
	return p.review.Keys()
}

// narrowed reports whether the search has a query or a filter.
func (p *Pane) narrowed() bool { return p.search != p.unfiltered() }

func (p *Pane) unfiltered() api.Search {
	return api.Search{Files: p.search.Files, Order: p.search.Order}
}

func (p *Pane) back() tea.Cmd {
	switch {
	case len(p.trail) > 0:
		return p.goBackAlongLinks()
	case p.search.Query != "":
		p.search.Query = ""
	default:
		p.search = p.unfiltered()
	}
	return p.find()
}

func (p *Pane) openSearch() {
	p.list.Zoomed = false
	filter := p.shell.OpenFilter(p.search.Query, func(typed string) tea.Cmd {
		p.search.Query = typed
		return p.find()
	})
	filter.Move = p.list.MoveBy
}

func (p *Pane) changeKeys() []widget.Key {
	records := p.chosen()
	ids := idsOf(records)
	anyDeleted := slices.ContainsFunc(records, func(r api.Record) bool { return !r.Live() })
	anyRemoved := anyDeleted || slices.ContainsFunc(records, func(r api.Record) bool { return r.SupersededBy != 0 })
	anyFile := slices.ContainsFunc(records, func(r api.Record) bool { return r.Kind == api.KindFile })
	allPinned := len(records) > 0 && !slices.ContainsFunc(records, func(r api.Record) bool { return !r.Pinned })

	needsRecord := func(key widget.Key) widget.Key {
		return key.Irreversible().
			Unless(len(records) == 0, nothingChosen).
			Unless(p.list.Marks() == 0 && p.list.JustChanged(), widget.JustChangedRefusal)
	}
	needsEditable := func(key widget.Key) widget.Key {
		return needsRecord(key).
			Unless(anyFile, "an indexed file follows the disk; change the file itself").
			Unless(anyDeleted, "restore it first, with u")
	}

	return []widget.Key{
		needsEditable(widget.Bind("e", "edit", func() tea.Cmd { return p.edit(records) })),
		needsEditable(p.actionKey("^", api.Pin, ids)).Unless(allPinned, "this record is already pinned"),
		needsEditable(p.actionKey("^", api.Unpin, ids)).Unless(!allPinned, "this record is not pinned"),
		needsEditable(p.actionKey("d", api.Delete, ids)),
		needsRecord(p.actionKey("u", api.Restore, ids)).
			Unless(!anyRemoved, "this record is not deleted; to list deleted records, press | and choose deleted"),
		widget.Bind("u", "undo", func() tea.Cmd { return p.change(p.removed, api.Restore) }).Mutating().
			Unless(len(p.removed) == 0 || anyRemoved, "nothing was just deleted or superseded"),
		needsEditable(widget.Bind("B", "supersede by the latest", func() tea.Cmd { return p.supersedeByLatest(records) })).
			Unless(len(records) < 2, "mark the notes with space; the latest then supersedes the others"),
		needsRecord(widget.Bind("x", "redact", func() tea.Cmd { return p.preview(api.Redaction{Records: ids}) })).
			Unless(p.busy != "", p.busy),
		needsEditable(widget.Set("E", "set type, project, scope", func() { p.editMetadata(records) })).NoHint(),
		p.captureKey(),
	}
}

func (p *Pane) actionKey(keys string, action api.RecordAction, ids []int64) widget.Key {
	return widget.Bind(keys, string(action), func() tea.Cmd { return p.change(ids, action) })
}

func (p *Pane) readingKeys() []widget.Key {
	s := p.shell
	r := p.record
	none := r.ID == 0
	previous := func() tea.Cmd { return p.visit(r.Before[len(r.Before)-1].ID) }
	next := func() tea.Cmd { return p.visit(r.After[0].ID) }
	return []widget.Key{
		p.list.ZoomKey(),
		widget.Bind("< ,", "previous record in its session", previous).NoHint().
			Unless(len(r.Before) == 0, "nothing comes before it in its session"),
		widget.Bind("> .", "next record in its session", next).NoHint().
			Unless(len(r.After) == 0, "nothing comes after it in its session"),
		widget.Bind("O", "open session", func() tea.Cmd { return s.Go.Session(r.Session) }).NoHint().
			Unless(none, nothingChosen).
			Unless(r.Session == "", "this record belongs to no session"),
		widget.Bind("o", "open run", func() tea.Cmd { return s.Go.Run(r.Author) }).NoHint().
			Unless(!strings.HasPrefix(r.Author, "run-"), "this record was not written by a run"),
		widget.Set("Y", "copy the text", func() { s.Copy(cmp.Or(r.Content, r.Title)) }).NoHint().
			Unless(none, nothingChosen),
		widget.Set("V", "Markdown or as typed", func() { p.plain = !p.plain }).NoHint(),
	}
}
