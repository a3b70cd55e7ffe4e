package widget

import (
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/safe"
)

// Listing says how a list is drawn.
type Listing struct {
	Title string
	// Count is shown in the corner of the frame.
	Count string
	// Tabs, Above and Notice are optional lines over the items, in that order.
	Tabs          func(width int) string
	Above, Notice string
	// Empty is shown when the list has no items, no error and no filter.
	Empty string
	// Width is the list's share of the pane while the detail is beside it.
	Width int
	// Rows is how many lines an item takes, and DividerRows how many lines are kept for dividers.
	Rows, DividerRows int
	// Heading, unless it is nil, names the group of the item at an index. It is drawn above the first item in view of
	// each group.
	Heading func(i int) string
	// Draw returns the lines of the item at an index.
	Draw func(i int, selected bool, width int) string
	// Unfocused says that the cursor keys act somewhere else. OnMouse, unless it is nil, can take the focus back.
	Unfocused bool
	OnMouse   func()
}

// Detail is the text about the selected item.
type Detail struct {
	// Subject identifies the text. When the subject changes, the text is shown from its top.
	Subject string
	// Title and Text are already styled, and safe to draw.
	Title, Text string
	// Growing keeps the end of the text in view.
	Growing bool
	// Spot, unless it is nil, is where the subject is opened.
	Spot    *Spot
	Focused bool
}

// View draws the list and, beside it, the detail that describe returns for the selected item and a width of text.
func (l *ListDetail[T]) View(width, height int, listing Listing, describe func(item T, width int) Detail) string {
	return l.ViewWith(width, height, listing, func(item T, width, height int) string {
		return l.shell.Box(width, l.DetailSection(describe(item, Inside(width)), width, height-2))
	})
}

// ViewWith is View for a pane that frames the detail itself.
func (l *ListDetail[T]) ViewWith(width, height int, listing Listing, box func(_ T, width, height int) string) string {
	selected, found := l.Selected()
	switch {
	case !found:
		return l.ListBox(width, height, listing)
	case l.Zoomed:
		return box(selected, width, height)
	}
	return SideBySide(l.ListBox(listing.Width, height, listing), box(selected, width-listing.Width, height))
}

// ViewStacked is View with the list, of so many rows, above the detail. Both have the whole width.
func (l *ListDetail[T]) ViewStacked(
	width, height, rows int, listing Listing, describe func(item T, width int) Detail,
) string {
	selected, found := l.Selected()
	if !found || l.Zoomed {
		return l.View(width, height, listing, describe)
	}
	rows += len(l.headerLines(listing, Inside(width), height/2))
	detail := l.DetailSection(describe(selected, Inside(width)), width, height-rows-3)
	return l.shell.Box(width, l.listSection(width, rows+2, listing), detail)
}

// DetailSection pages a detail into so many rows of a box of that width.
func (l *ListDetail[T]) DetailSection(detail Detail, width, rows int) Section {
	page := func() Section {
		return l.Pager.Section(l.shell, detail.Subject, detail.Text, detail.Growing, Inside(width), rows)
	}
	section := page()
	if detail.Spot != nil && !l.Pager.hasRevealed {
		l.Pager.reveal(*detail.Spot)
		section = page()
	}
	section.Title = detail.Title
	section.Focused = detail.Focused
	return section
}

// Title styles the title of the list, followed by its filter.
func (l *ListDetail[T]) Title(title string) string {
	title = l.shell.Strong.Render(title)
	if l.Filter != "" {
		title += l.shell.Accent.Render(" /" + safe.Line(l.Filter))
	}
	return title
}

// ListBox draws only the list, in a frame of that size.
func (l *ListDetail[T]) ListBox(width, height int, listing Listing) string {
	return l.shell.Box(width, l.listSection(width, height, listing))
}

func (l *ListDetail[T]) listSection(width, height int, listing Listing) Section {
	s := l.shell
	inside := Inside(width)
	section := Section{
		Title:   l.Title(listing.Title),
		Aside:   s.Dim.Render(listing.Count),
		Lines:   l.headerLines(listing, inside, height-2),
		Height:  height - 2,
		Focused: !listing.Unfocused,
	}
	if l.Marks() > 0 {
		section.Aside = s.Warn.Render(fmt.Sprint(l.Marks(), " marked"))
		inside-- // the marks take a column
	}

	rows := max(listing.Rows, 1)
	itemAtRow := map[int]int{}
	for offset := range l.shownIn(section.Height-len(section.Lines)-listing.DividerRows, rows, listing) {
		i := l.top + offset
		if l.startsGroup(listing, i) {
			section.Lines = append(section.Lines, s.Rule(listing.Heading(i), Inside(width)))
		}
		lines := strings.Split(listing.Draw(i, i == l.cursor, inside), "\n")
		firstOwnLine := len(lines) - rows // any line before it is a divider
		for n, line := range lines {
			itemAtRow[len(section.Lines)] = i
			section.Lines = append(section.Lines, l.markColumn(i, n == firstOwnLine)+line)
		}
	}

	if len(l.Items) == 0 && l.Err == nil {
		empty := listing.Empty
		if l.Filter != "" {
			empty = "Nothing matches. " + s.Hint("esc", "clears the filter.")
		}
		section.Lines = append(section.Lines, Wrap(empty, inside)...)
	}

	itemAt := func(row int) (int, bool) {
		i, found := itemAtRow[row]
		return i, found
	}
	section.Mouse = l.Mouse(itemAt, listing.OnMouse)
	return section
}

// shownIn returns the items around the cursor that fit in so many lines, with the headings of their groups.
func (l *ListDetail[T]) shownIn(lines, linesEach int, listing Listing) []T {
	top := l.top
	for count := lines / linesEach; ; count-- {
		l.top = top
		shown := l.Shown(count)
		needed := len(shown) * linesEach
		for offset := range shown {
			if l.startsGroup(listing, l.top+offset) {
				needed++
			}
		}
		if needed <= lines || count <= 1 {
			return shown
		}
	}
}

func (l *ListDetail[T]) startsGroup(listing Listing, i int) bool {
	return listing.Heading != nil && (i == l.top || listing.Heading(i) != listing.Heading(i-1))
}

// headerLines returns the lines over the items. An error may take up to half of the height.
func (l *ListDetail[T]) headerLines(listing Listing, width, height int) []string {
	var lines []string
	if listing.Tabs != nil {
		lines = append(lines, listing.Tabs(width))
	}
	if listing.Above != "" {
		lines = append(lines, listing.Above)
	}
	if listing.Notice != "" {
		lines = append(lines, listing.Notice)
	}
	if l.Err != nil {
		message := Wrap(l.shell.Bad.Render("✗ Cannot be read: ")+safe.Line(l.Err.Error()), width)
		lines = append(lines, message[:min(len(message), height/2)]...)
	}
	return lines
}

func (l *ListDetail[T]) markColumn(i int, firstLine bool) string {
	switch {
	case l.Marks() == 0:
		return ""
	case firstLine && l.marked[l.ID(l.Items[i])]:
		return l.shell.Warn.Render("■")
	}
	return " "
}

// Mouse returns a section's Mouse, which moves the cursor by the wheel or to the item in the clicked row.
// It first calls focus, unless that is nil.
func (l *ListDetail[T]) Mouse(itemAt func(row int) (int, bool), focus func()) func(row, wheel int) tea.Cmd {
	return func(row, wheel int) tea.Cmd {
		if focus != nil {
			focus()
		}
		if i, found := itemAt(row); wheel == 0 && found {
			return l.MoveBy(i - l.cursor)
		}
		return l.MoveBy(wheel)
	}
}
