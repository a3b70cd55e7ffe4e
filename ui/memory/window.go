package memory

import (
	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/widget"
)

// A list with no query may have a million records. The pane holds a window of it, which follows the cursor.
const (
	windowSize = 400
	// windowMargin is how near the cursor comes to an end of the window before that moves.
	windowMargin = 60
)

// window is the part of the list that the pane wants.
type window struct{ offset, size int }

// isWindowed reports whether the list has records that the pane does not hold.
func (p *Pane) isWindowed() bool { return p.found.Total > len(p.list.Items) }

// isWaitingForWindow reports that the cursor has reached an end of the window before the next window has been read.
func (p *Pane) isWaitingForWindow() bool {
	isAtEnd := p.list.Cursor() == 0 || p.list.Cursor() == len(p.list.Items)-1
	return isAtEnd && p.isWindowed() && p.readers.hits.Busy()
}

// followCursor moves the window if the cursor is near an end of it. While records are marked it grows instead, since a
// record that left it would lose its mark.
func (p *Pane) followCursor() tea.Cmd {
	cursor := p.list.Cursor()
	held := len(p.list.Items)
	nearStart := cursor < windowMargin && p.shownOffset > 0
	nearEnd := cursor >= held-windowMargin && p.shownOffset+held < p.found.Total
	if !nearStart && !nearEnd {
		return nil
	}

	p.window = window{offset: max(p.shownOffset+cursor-windowSize/2, 0), size: windowSize}
	if p.list.Marks() > 0 {
		end := max(p.shownOffset+held, p.window.offset+windowSize)
		p.window.offset = min(p.window.offset, p.shownOffset)
		p.window.size = end - p.window.offset
	}
	return p.find()
}

// moveKeys returns the list's keys for moving, with those for its ends reaching beyond the window.
func (p *Pane) moveKeys() []widget.Key {
	if !p.isWindowed() {
		return p.list.MoveKeys()
	}
	jump := func(offset, by int) func() tea.Cmd {
		return func() tea.Cmd {
			p.window = window{offset: max(offset, 0), size: windowSize}
			p.jumpBy = by
			return p.find()
		}
	}
	return p.list.MoveKeysWith(jump(0, -windowSize), jump(p.found.Total-windowSize, windowSize))
}

// showWindow shows the records of a window of the same list.
func (p *Pane) showWindow(hits []api.Hit, offset int) {
	p.list.Slide(hits, offset-p.shownOffset)
	if p.jumpBy != 0 && offset == p.window.offset {
		p.list.Move(p.jumpBy)
		p.jumpBy = 0
		p.trail = nil
	}
}
