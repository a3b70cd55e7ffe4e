package widget

import (
	"maps"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// reactionTime is about how long it takes to notice that the screen has changed.
const reactionTime = 500 * time.Millisecond

// List is a cursor over items. It stays on its item when the others come and go.
type List[T any] struct {
	// ID tells items apart.
	ID    func(T) string
	Items []T
	// Actionable, unless it is nil, says which items "mark all" takes. If there is none, it takes all.
	Actionable func(T) bool

	cursor, top int
	marked      map[string]bool
	// arrived is when an item last came under the cursor by no key of the user's.
	arrived time.Time
}

// Selected returns the item under the cursor.
func (l *List[T]) Selected() (item T, ok bool) {
	if l.cursor < len(l.Items) {
		return l.Items[l.cursor], true
	}
	return item, false
}

// Cursor returns the position of the cursor.
func (l *List[T]) Cursor() int { return l.cursor }

// Replace shows other items.
func (l *List[T]) Replace(items []T) {
	before, had := l.Selected()
	l.Items = items
	// No key may act on what is out of sight.
	maps.DeleteFunc(l.marked, func(id string, _ bool) bool {
		return !slices.ContainsFunc(items, func(item T) bool { return l.ID(item) == id })
	})
	if i := slices.IndexFunc(items, func(item T) bool { return had && l.ID(item) == l.ID(before) }); i >= 0 {
		l.cursor = i
	} else {
		l.cursor, l.arrived = max(min(l.cursor, len(items)-1), 0), time.Now()
	}
}

// Restart shows other items from the top, as the user asked.
func (l *List[T]) Restart(items []T) {
	l.Replace(items)
	l.cursor, l.top, l.arrived = 0, 0, time.Time{}
}

// Jump moves the cursor to the first item that matches, if there is one.
func (l *List[T]) Jump(matches func(T) bool) bool {
	i := slices.IndexFunc(l.Items, matches)
	if i >= 0 && i != l.cursor {
		l.cursor, l.arrived = i, time.Now()
	}
	return i >= 0
}

// JustChanged reports that a key pressed now may have been meant for another item.
func (l *List[T]) JustChanged() bool { return time.Since(l.arrived) < reactionTime }

// NoteChange makes the selected item count as having just arrived.
func (l *List[T]) NoteChange() { l.arrived = time.Now() }

// Move moves the cursor, no further than either end.
func (l *List[T]) Move(by int) { l.cursor = max(min(l.cursor+by, len(l.Items)-1), 0) }

// Keys returns the keys that move the cursor. moved is called after each.
func (l *List[T]) Keys(moved func() tea.Cmd) []Key {
	move := func(keys, help string, by int) Key {
		return Bind(keys, help, func() tea.Cmd {
			l.Move(by)
			return moved()
		}).NoHint()
	}
	return markShared([]Key{move("j down", "down", 1), move("k up", "up", -1), move("g home", "first", -len(l.Items)), move("G end", "last", len(l.Items))})
}

// Shown returns the items that fit around the cursor.
func (l *List[T]) Shown(height int) []T {
	height = max(height, 1)
	l.top = max(min(l.top, l.cursor, len(l.Items)-height), l.cursor-height+1, 0)
	return l.Items[l.top:min(l.top+height, len(l.Items))]
}

// Lines draws the items that fit around the cursor, given the index of each.
func (l *List[T]) Lines(height int, draw func(i int, selected bool) string) []string {
	lines := make([]string, len(l.Shown(height)))
	for row := range lines {
		lines[row] = draw(l.top+row, l.top+row == l.cursor)
	}
	return lines
}

// Pointer marks the selected row, and makes its name stand out.
func (s *Shell) Pointer(selected bool, name string) (marker, styled string) {
	if selected {
		return s.Accent.Render("▸"), s.Accent.Bolded().Render(name)
	}
	return " ", name
}
