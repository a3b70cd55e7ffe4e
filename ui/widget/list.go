package widget

import (
	"slices"
	"time"
)

// reactionTime is about how long it takes to notice that the screen has changed.
const reactionTime = 500 * time.Millisecond

// JustChangedRefusal is why a key that cannot be undone is refused while JustChanged holds.
const JustChangedRefusal = "the selection has just changed; look, then press again"

// List is a cursor over items. It stays on its item when other items come and go.
type List[T any] struct {
	// ID tells items apart.
	ID    func(T) string
	Items []T
	// Actionable, unless it is nil, says which items "mark all" takes. If no item is, it takes them all.
	Actionable func(T) bool

	cursor, top int
	marked      map[string]bool
	// arrived is when an item last came under the cursor without the user having moved it.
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

// Replace shows other items. The cursor stays on the selected item if that is among them.
func (l *List[T]) Replace(items []T) {
	before, hadSelection := l.Selected()
	l.Items = items
	// No key may act on an item that is out of sight.
	stillMarked := map[string]bool{}
	for _, item := range items {
		if id := l.ID(item); l.marked[id] {
			stillMarked[id] = true
		}
	}
	l.marked = stillMarked

	if hadSelection {
		if i := l.indexOf(l.ID(before)); i >= 0 {
			l.cursor = i
			return
		}
	}
	l.cursor = max(min(l.cursor, len(items)-1), 0)
	l.arrived = time.Now()
}

// Slide shows another window of a longer list, which starts so many items further on. The view stays where it is.
func (l *List[T]) Slide(items []T, by int) {
	l.Replace(items)
	l.top = max(l.top-by, 0)
}

func (l *List[T]) indexOf(id string) int {
	return slices.IndexFunc(l.Items, func(item T) bool { return l.ID(item) == id })
}

// Restart shows other items from the top, as the user asked.
func (l *List[T]) Restart(items []T) {
	l.Replace(items)
	l.cursor = 0
	l.top = 0
	l.arrived = time.Time{}
}

// Jump moves the cursor to the first item that matches, and reports whether there is such an item.
func (l *List[T]) Jump(matches func(T) bool) bool {
	i := slices.IndexFunc(l.Items, matches)
	if i >= 0 && i != l.cursor {
		l.cursor = i
		l.arrived = time.Now()
	}
	return i >= 0
}

// JustChanged reports that a key pressed now may have been meant for another item.
func (l *List[T]) JustChanged() bool { return time.Since(l.arrived) < reactionTime }

// NoteChange makes the selected item count as having just arrived.
func (l *List[T]) NoteChange() { l.arrived = time.Now() }

// Move moves the cursor, no further than either end.
func (l *List[T]) Move(by int) { l.cursor = max(min(l.cursor+by, len(l.Items)-1), 0) }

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

// Top returns the index of the first item in view.
func (l *List[T]) Top() int { return l.top }

// Marks counts the items that are marked.
func (l *List[T]) Marks() int { return len(l.marked) }

// Unmark clears the marks.
func (l *List[T]) Unmark() { l.marked = nil }

// Chosen returns what a key acts on: the marked items, or else the selected item. The caller may change the slice.
func (l *List[T]) Chosen() []T {
	if len(l.marked) == 0 {
		if selected, found := l.Selected(); found {
			return []T{selected}
		}
		return nil
	}
	var chosen []T
	for _, item := range l.Items {
		if l.marked[l.ID(item)] {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

// ChosenActionable is Chosen without the items that cannot be acted on, unless that leaves none.
func (l *List[T]) ChosenActionable() []T { return l.actionableOf(l.Chosen()) }

func (l *List[T]) actionableOf(items []T) []T {
	if l.Actionable == nil || !slices.ContainsFunc(items, l.Actionable) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !l.Actionable(item) })
}

func (l *List[T]) mark(item T, on bool) {
	if !on {
		delete(l.marked, l.ID(item))
		return
	}
	if l.marked == nil {
		l.marked = map[string]bool{}
	}
	l.marked[l.ID(item)] = true
}

func (l *List[T]) markAll() {
	for _, item := range l.actionableOf(l.Items) {
		l.mark(item, true)
	}
}
