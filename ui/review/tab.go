// Package review is the part of the Memory pane where the operator goes through the notes that may no longer hold.
package review

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// Tab is the list of what is up for review, above the notes of the selected item.
type Tab struct {
	shell *widget.Shell
	// edit opens a note in the user's editor.
	edit func(api.Record) tea.Cmd

	reader widget.Reader
	list   *widget.ListDetail[api.ReviewItem]
	review api.Review
	// hasRead says that review has been read at least once.
	hasRead bool
	// swapped is the id of the pair whose older note is to stay, if any.
	swapped string
	// isResolving says that a key's work is under way.
	isResolving bool
	// resolved has what each key did, the latest last, for an undo.
	resolved [][]api.Resolved
	// returning is the id of the item that an undo brings back, to which the cursor goes.
	returning string

	reads int // counts the reads of review, so that body is rendered again after each
	body  widget.Memo
}

// New returns the tab.
func New(shell *widget.Shell, edit func(api.Record) tea.Cmd) *Tab {
	t := &Tab{shell: shell, edit: edit}
	t.list = widget.NewListDetail(shell, widget.ListOptions[api.ReviewItem]{ID: idOf, SearchText: searchText})
	return t
}

func idOf(item api.ReviewItem) string {
	if item.Newer == nil {
		return idOfNotes(item.Note.ID, 0)
	}
	return idOfNotes(item.Note.ID, item.Newer.ID)
}

func idOfNotes(a, b int64) string {
	if b == 0 {
		return fmt.Sprint(a)
	}
	return fmt.Sprint(min(a, b), " ", max(a, b))
}

func searchText(item api.ReviewItem) []string {
	fields := append([]string{format.ReviewReason(item.Reason), item.Note.Project, item.Note.Title}, item.Files...)
	if item.Newer != nil {
		fields = append(fields, item.Newer.Title)
	}
	return fields
}

// Read reads the review again.
func (t *Tab) Read() tea.Cmd {
	show := func(review api.Review, err error) tea.Cmd {
		if err == nil {
			t.review = review
		}
		t.hasRead = true
		t.reads++
		command := t.list.Load(review.Items, err)
		if t.list.Jump(func(item api.ReviewItem) bool { return idOf(item) == t.returning }) {
			t.returning = ""
		}
		return command
	}
	return widget.Read(t.shell, &t.reader, api.ReviewMemory, api.ReviewQuery{}, show)
}

// sides returns the note of an item that would go, and the note that would stay, if there are two.
func (t *Tab) sides(item api.ReviewItem) (goes api.Record, stays *api.Record) {
	if item.Newer != nil && t.swapped == idOf(item) {
		return *item.Newer, &item.Note
	}
	return item.Note, item.Newer
}

// Keys returns the tab's keys.
func (t *Tab) Keys() []widget.Key {
	items := t.list.Chosen()
	selected, _ := t.list.Selected()
	anySingle := slices.ContainsFunc(items, func(item api.ReviewItem) bool { return item.Newer == nil })
	resolving := func(keys string, action api.ReviewAction) widget.Key {
		key := widget.Bind(keys, string(action), func() tea.Cmd { return t.resolve(items, action) })
		return key.Mutating().Unless(len(items) == 0, "nothing is up for review")
	}
	const needsPair = "that takes two notes, and this item has one"
	edit := func() tea.Cmd {
		if _, stays := t.sides(selected); stays != nil {
			return t.edit(*stays)
		}
		return t.edit(selected.Note)
	}
	swap := func() { t.swapped = format.If(t.swapped != idOf(selected), idOf(selected)) }

	own := widget.WaitWhile(t.isResolving || (t.reader.Busy() && (!t.hasRead || t.returning != "")),
		resolving("a", api.KeepNotes),
		resolving("&", api.MergeNotes).Unless(anySingle, needsPair),
		resolving("B", api.SupersedeNote).Unless(anySingle, needsPair),
		resolving("d", api.DeleteNote),
		widget.Bind("u", "undo", t.undo).Mutating().Unless(len(t.resolved) == 0, "there is nothing to undo"),
		widget.Set("~", "swap sides", swap).Unless(selected.Newer == nil, needsPair),
		widget.Bind("e", "edit", edit).Mutating().Unless(len(items) == 0, "nothing is up for review"),
	)
	return append(own, t.list.Keys()...)
}

func (t *Tab) resolutionOf(item api.ReviewItem, action api.ReviewAction) api.Resolution {
	goes, stays := t.sides(item)
	resolution := api.Resolution{Action: action, Reason: item.Reason, Note: goes.ID, Revisions: goes.Revision}
	if stays != nil {
		resolution.Other = stays.ID
		resolution.Revisions += stays.Revision
	}
	return resolution
}

func (t *Tab) resolve(items []api.ReviewItem, action api.ReviewAction) tea.Cmd {
	t.isResolving = true
	t.returning = ""
	return t.resolveRest(items, action, nil)
}

// resolveRest resolves each item in turn, and stops at the first error.
func (t *Tab) resolveRest(items []api.ReviewItem, action api.ReviewAction, done []api.Resolved) tea.Cmd {
	item := items[0]
	then := func(resolved api.Resolved, err error) tea.Cmd {
		if err == nil {
			done = append(done, resolved)
			isResolved := func(other api.ReviewItem) bool { return idOf(other) == idOf(item) }
			t.list.SetItems(slices.DeleteFunc(slices.Clone(t.list.All()), isResolved))
		}
		if err == nil && len(items) > 1 {
			return t.resolveRest(items[1:], action, done)
		}
		t.isResolving = false
		if len(done) > 0 {
			t.resolved = append(t.resolved, done)
		}
		t.shell.Report(describe(done)+"; u undoes that", err)
		return t.Read()
	}
	return widget.Do(t.shell, api.ResolveReviewItem, t.resolutionOf(item, action), then)
}

func describe(done []api.Resolved) string {
	if len(done) == 1 {
		return format.Resolution(done[0])
	}
	return "resolved " + format.Count(len(done), "item")
}

func (t *Tab) undo() tea.Cmd {
	last := t.resolved[len(t.resolved)-1]
	t.resolved = t.resolved[:len(t.resolved)-1]
	t.isResolving = true
	return t.undoRest(last, describe(last))
}

// undoRest takes resolutions back, the latest first, and stops at the first error. The others can then be tried again.
func (t *Tab) undoRest(left []api.Resolved, description string) tea.Cmd {
	last := left[len(left)-1]
	left = left[:len(left)-1]
	return widget.Do(t.shell, api.UndoResolution, last, func(_ op.None, err error) tea.Cmd {
		if err == nil && len(left) > 0 {
			return t.undoRest(left, description)
		}
		if len(left) > 0 {
			t.resolved = append(t.resolved, left)
		}
		t.isResolving = false
		t.returning = idOfNotes(last.Note, last.Other)
		t.shell.Report("undone: "+description, err)
		return t.Read()
	})
}
