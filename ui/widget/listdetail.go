package widget

import (
	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/format"
)

// ListOptions says what a ListDetail needs to know about its items. Only ID is required.
type ListOptions[T any] struct {
	// ID tells items apart.
	ID func(T) string
	// Actionable says which items "mark all" takes. If no item is actionable, it takes them all.
	Actionable func(T) bool
	// SearchText returns the fields of an item that the filter is matched against. Without it, no item is left out.
	SearchText func(T) []string
	// OnMove is called after the user has moved the cursor, usually to read the detail of the selected item.
	OnMove func() tea.Cmd
	// OnFilter is called after the filter or the items have changed. The default is OnMove.
	OnFilter func() tea.Cmd
	// Unnumbered says that the pane has no number, so escape finally returns to the previous pane.
	Unnumbered bool
}

// ListDetail is a list together with the detail of its selected item. It holds the state, the keys and the
// layout that panes have in common. A pane supplies the items, and draws a row and a detail.
type ListDetail[T any] struct {
	// List has the items that pass the filter.
	List[T]
	// Filter is what the user typed to narrow the list.
	Filter string
	// Err says why the last read of the list failed. The items of the read before it stay.
	Err error
	// Zoomed gives the detail the whole pane.
	Zoomed bool
	// Pager scrolls and searches the detail.
	Pager Pager

	shell   *Shell
	options ListOptions[T]
	all     []T // before filtering
}

// NewListDetail returns an empty list.
func NewListDetail[T any](shell *Shell, options ListOptions[T]) *ListDetail[T] {
	if options.OnMove == nil {
		options.OnMove = Nothing
	}
	if options.OnFilter == nil {
		options.OnFilter = options.OnMove
	}
	return &ListDetail[T]{
		List:    List[T]{ID: options.ID, Actionable: options.Actionable},
		shell:   shell,
		options: options,
	}
}

// All returns every item, including the items that the filter hides.
func (l *ListDetail[T]) All() []T { return l.all }

// SetItems replaces the items and applies the filter to them. It does not call OnFilter.
func (l *ListDetail[T]) SetItems(items []T) {
	l.all = items
	l.ApplyFilter(l.Filter)
}

// Load takes the outcome of reading the list, and then calls OnFilter. After an error the old items stay.
func (l *ListDetail[T]) Load(items []T, err error) tea.Cmd {
	l.Err = err
	if err == nil {
		l.all = items
	}
	return l.SetFilter(l.Filter)
}

// ApplyFilter shows the items that match a filter. It does not call OnFilter.
func (l *ListDetail[T]) ApplyFilter(filter string) {
	l.Filter = filter
	if filter == "" || l.options.SearchText == nil {
		l.Replace(l.all)
		return
	}
	var matching []T
	for _, item := range l.all {
		if Matches(filter, l.options.SearchText(item)...) {
			matching = append(matching, item)
		}
	}
	l.Replace(matching)
}

// SetFilter shows the items that match a filter, and then calls OnFilter.
func (l *ListDetail[T]) SetFilter(filter string) tea.Cmd {
	l.ApplyFilter(filter)
	return l.options.OnFilter()
}

const emptyListRefusal = "the list is empty"

// Keys returns all of the list's keys, for a pane that needs them in no other order.
func (l *ListDetail[T]) Keys() []Key { return append(l.ViewKeys(), l.CursorKeys()...) }

// ViewKeys returns the keys that go back, filter, zoom, scroll and search.
func (l *ListDetail[T]) ViewKeys() []Key {
	return append([]Key{l.BackKey(), l.FilterKey(), l.ZoomKey().NoHint()}, l.PagerKeys()...)
}

// CursorKeys returns the keys that mark items, copy their ids and move the cursor.
func (l *ListDetail[T]) CursorKeys() []Key { return append(l.MarkKeys(), l.MoveKeys()...) }

// PagerKeys returns the keys that scroll and search the detail.
func (l *ListDetail[T]) PagerKeys() []Key { return l.Pager.Keys(l.shell) }

// FilterKey returns the key that narrows the list as the user types.
func (l *ListDetail[T]) FilterKey() Key {
	key := Set("/", "filter", func() { l.shell.OpenFilter(l.Filter, l.SetFilter) })
	key.Shared = true
	return key
}

// ZoomKey returns the key that gives the detail the whole pane.
func (l *ListDetail[T]) ZoomKey() Key {
	key := Set("z enter", "zoom", func() { l.Zoomed = !l.Zoomed })
	key.Shared = true
	return key.Unless(len(l.Items) == 0, emptyListRefusal)
}

// BackKey returns the key that undoes one level: the zoom, the marks, the filter, and then an unnumbered pane.
func (l *ListDetail[T]) BackKey() Key {
	return l.BackKeyWith(l.options.Unnumbered || l.Filter != "", func() tea.Cmd {
		if l.options.Unnumbered && l.Filter == "" {
			return l.shell.Go.Back()
		}
		return l.SetFilter("")
	})
}

// BackKeyWith is BackKey for a pane that has levels of its own. After the zoom and the marks, the key calls undo.
// canUndo says whether undo has anything to do, and so whether the footer shows the key.
func (l *ListDetail[T]) BackKeyWith(canUndo bool, undo func() tea.Cmd) Key {
	key := Bind("esc", "back", func() tea.Cmd {
		switch {
		case l.Zoomed:
			l.Zoomed = false
		case l.Marks() > 0:
			l.Unmark()
		default:
			return undo()
		}
		return nil
	})
	key.HideHint = !l.Zoomed && l.Marks() == 0 && !canUndo
	key.Shared = true
	return key
}

// MoveKeys returns the keys that move the cursor.
func (l *ListDetail[T]) MoveKeys() []Key {
	return l.MoveKeysWith(l.mover(-len(l.Items)), l.mover(len(l.Items)))
}

// MoveKeysWith is MoveKeys for a pane that goes to the first and the last item itself.
func (l *ListDetail[T]) MoveKeysWith(first, last func() tea.Cmd) []Key {
	return markShared([]Key{
		Bind("j down", "down", l.mover(1)).NoHint(),
		Bind("k up", "up", l.mover(-1)).NoHint(),
		Bind("g home", "first", first).NoHint(),
		Bind("G end", "last", last).NoHint(),
	})
}

func (l *ListDetail[T]) mover(by int) func() tea.Cmd {
	return func() tea.Cmd { return l.MoveBy(by) }
}

// MoveBy moves the cursor for the user, and then calls OnMove.
func (l *ListDetail[T]) MoveBy(by int) tea.Cmd {
	l.Move(by)
	return l.options.OnMove()
}

// MarkKeys returns the keys that mark items, and then CopyIDKey.
func (l *ListDetail[T]) MarkKeys() []Key {
	selected, found := l.Selected()
	toggle := func() tea.Cmd {
		l.mark(selected, !l.marked[l.ID(selected)])
		return l.MoveBy(1)
	}
	return markShared([]Key{
		Bind("space", "mark", toggle).Unless(!found, emptyListRefusal),
		Set("A", "mark all", l.markAll).NoHint().Unless(!found, emptyListRefusal),
		l.CopyIDKey(),
	})
}

// CopyIDKey returns the key that copies the ids of the chosen items.
func (l *ListDetail[T]) CopyIDKey() Key {
	key := Set("y", "copy the id", func() { l.shell.Copy(format.Lines(l.Chosen(), l.ID)) })
	key.Shared = true
	return key.NoHint().Unless(len(l.Items) == 0, emptyListRefusal)
}
