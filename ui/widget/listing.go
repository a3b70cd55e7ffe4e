package widget

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/format"
	"mimir/ui/safe"
)

// Listing says how a list is drawn.
type Listing struct {
	Title, Filter string
	// Count is shown in the corner, and Above in the first line.
	Count, Above string
	// Notice is a line of its own under that.
	Notice string
	// Tabs, unless it is nil, returns a line that goes before that.
	Tabs      func(width int) string
	Unfocused bool
	// Fault says why the list could not be read. Empty is shown when nothing is in it, with no fault and no filter.
	Fault error
	Empty string
	// Rows is the lines that an item takes, and Spare those that are kept for dividers.
	Rows, Spare int
	// Draw returns an item's lines. Moved is called after the mouse has moved the cursor.
	Draw  func(i int, selected bool, width int) string
	Moved func() tea.Cmd
}

// Box draws the list in a frame of that size.
func (l *List[T]) Box(s *Shell, how Listing, width, height int) string {
	inside := Inside(width)
	section := Section{Title: s.Strong.Render(how.Title), Aside: s.Dim.Render(how.Count), Height: height - 2, Focused: !how.Unfocused}
	if how.Filter != "" {
		section.Title += s.Accent.Render(" /" + safe.Line(how.Filter))
	}
	if how.Tabs != nil {
		section.Lines = append(section.Lines, how.Tabs(inside))
	}
	if how.Above != "" {
		section.Lines = append(section.Lines, how.Above)
	}
	if how.Notice != "" {
		section.Lines = append(section.Lines, how.Notice)
	}
	if how.Fault != nil {
		fault := Wrap(s.Bad.Render("✗ Cannot be read: ")+safe.Line(how.Fault.Error()), inside)
		section.Lines = append(section.Lines, fault[:min(len(fault), section.Height/2)]...)
	}
	if len(l.marked) > 0 {
		section.Aside, inside = s.Warn.Render(fmt.Sprint(len(l.marked), " marked")), inside-1
	}
	itemAt := map[int]int{}
	for offset := range l.Shown((section.Height - len(section.Lines) - how.Spare) / max(how.Rows, 1)) {
		i := l.top + offset
		lines := strings.Split(how.Draw(i, i == l.cursor, inside), "\n")
		for n, line := range lines {
			itemAt[len(section.Lines)] = i
			section.Lines = append(section.Lines, l.markOf(s, i, n == len(lines)-max(how.Rows, 1))+line) // any divider comes before its own first line
		}
	}
	switch {
	case len(l.Items) > 0 || how.Fault != nil:
	case how.Filter != "":
		section.Lines = append(section.Lines, Wrap("Nothing matches. "+s.Hint("esc", "clears the filter."), inside)...)
	default:
		section.Lines = append(section.Lines, Wrap(how.Empty, inside)...)
	}
	section.Mouse = l.Mouse(func(row int) (int, bool) { i, found := itemAt[row]; return i, found }, how.Moved)
	return s.Box(width, section)
}

func (l *List[T]) markOf(s *Shell, i int, firstLine bool) string {
	switch {
	case len(l.marked) == 0:
		return ""
	case firstLine && l.marked[l.ID(l.Items[i])]:
		return s.Warn.Render("■")
	}
	return " "
}

// Mouse returns a section's Mouse, which moves the cursor by the wheel or to the item in a row.
func (l *List[T]) Mouse(itemAt func(row int) (int, bool), moved func() tea.Cmd) func(row, wheel int) tea.Cmd {
	return func(row, wheel int) tea.Cmd {
		if i, found := itemAt(row); wheel == 0 && found {
			wheel = i - l.cursor
		}
		l.Move(wheel)
		return moved()
	}
}

// Top returns the index of the first item in view.
func (l *List[T]) Top() int { return l.top }

// Marks counts the items that are marked.
func (l *List[T]) Marks() int { return len(l.marked) }

// Unmark clears the marks.
func (l *List[T]) Unmark() { l.marked = nil }

// Chosen returns what a key acts on: the items that are marked, or else the selected one.
func (l *List[T]) Chosen() (chosen []T) {
	for i, item := range l.Items {
		if len(l.marked) == 0 && i == l.cursor || len(l.marked) > 0 && l.marked[l.ID(item)] {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

func (l *List[T]) mark(item T, on bool) {
	if l.marked == nil {
		l.marked = map[string]bool{}
	}
	if l.marked[l.ID(item)] = true; !on {
		delete(l.marked, l.ID(item))
	}
}

func (l *List[T]) markAll() {
	for _, item := range l.actionableOf(l.Items) {
		l.mark(item, true)
	}
}

// ChosenActionable is Chosen without the items that cannot be acted on, unless that leaves none.
func (l *List[T]) ChosenActionable() []T { return l.actionableOf(l.Chosen()) }

func (l *List[T]) actionableOf(items []T) []T {
	if l.Actionable == nil || !slices.ContainsFunc(items, l.Actionable) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !l.Actionable(item) })
}

// MarkKeys returns the keys that mark items, and the one that copies their ids.
func (l *List[T]) MarkKeys(s *Shell, moved func() tea.Cmd) []Key {
	selected, chosen := l.Selected()
	const empty = "the list is empty"
	return markShared([]Key{
		Bind("space", "mark", func() tea.Cmd {
			l.mark(selected, !l.marked[l.ID(selected)])
			l.Move(1)
			return moved()
		}).Unless(!chosen, empty),
		Set("A", "mark all", l.markAll).NoHint().Unless(!chosen, empty),
		Set("y", "copy the id", func() { s.Copy(format.Lines(l.Chosen(), l.ID)) }).NoHint().Unless(!chosen, empty),
	})
}

// Back returns the key that undoes one level: a zoom, the marks, and then whatever else is given.
func (l *List[T]) Back(zoomed *bool, more bool, undo func() tea.Cmd) Key {
	back := Bind("esc", "back", func() tea.Cmd {
		switch {
		case *zoomed:
			*zoomed = false
		case len(l.marked) > 0:
			l.Unmark()
		default:
			return undo()
		}
		return nil
	})
	back.HideHint, back.Shared = !*zoomed && len(l.marked) == 0 && !more, true
	return back
}

// Zoom returns the key that gives the text the whole pane.
func (l *List[T]) Zoom(zoomed *bool) Key {
	zoom := Set("z enter", "zoom", func() { *zoomed = !*zoomed }).Unless(len(l.Items) == 0, "the list is empty")
	zoom.Shared = true
	return zoom
}

// Beside draws a list and, in the rest of the width, the text of its selected item.
func (l *List[T]) Beside(zoomed bool, listWidth, width int, list, text func(width int) string) string {
	switch {
	case len(l.Items) == 0:
		return list(width)
	case zoomed:
		return text(width)
	}
	return SideBySide(list(listWidth), text(width-listWidth))
}
