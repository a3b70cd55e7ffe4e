package widget

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// fruitList is a ListDetail that counts how often it has asked to leave its pane.
type fruitList struct {
	*ListDetail[string]
	left int
}

func newFruitList() *fruitList {
	fruit := &fruitList{}
	leave := func() tea.Cmd {
		fruit.left++
		return nil
	}
	fruit.ListDetail = NewListDetail(&Shell{Go: Routes{Back: leave}}, ListOptions[string]{
		ID:         func(name string) string { return name },
		Actionable: func(name string) bool { return name != "cherry" },
		SearchText: func(name string) []string { return []string{name} },
		Unnumbered: true,
	})
	fruit.SetItems([]string{"apple", "apricot", "cherry"})
	return fruit
}

// press sends space-separated keys to the open dialog, or else to the list.
func (f *fruitList) press(names string) {
	special := map[string]tea.KeyType{"esc": tea.KeyEsc, "enter": tea.KeyEnter, "space": tea.KeySpace}
	for name := range strings.FieldsSeq(names) {
		pressed := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
		if keyType, found := special[name]; found {
			pressed = tea.KeyMsg{Type: keyType}
		}
		if f.shell.Dialog != nil {
			f.shell.Dialog.Update(pressed)
			continue
		}
		for _, k := range f.Keys() {
			if k.Refusal == "" && key.Matches(pressed, k.Binding) {
				k.Do()
			}
		}
	}
}

func (f *fruitList) screen() string {
	listing := Listing{Title: "Fruit", Width: 30, Draw: func(i int, _ bool, _ int) string { return "row " + f.Items[i] }}
	return ansi.Strip(f.View(70, 10, listing, func(name string, _ int) Detail { return Detail{Text: "about " + name} }))
}

func TestKeysChooseItems(t *testing.T) {
	for _, test := range []struct{ name, keys, want string }{
		{"the cursor stops at the end", "j j j j", "cherry"},
		{"marks replace the selection", "space space", "apple apricot"},
		{"a second space unmarks", "space space g space", "apricot"},
		{"mark all takes the actionable items", "A", "apple apricot"},
		{"a filter unmarks what it hides", "A / c o t enter", "apricot"},
		{"the cursor keeps its item when a filter is cleared", "/ c h enter esc", "cherry"},
	} {
		fruit := newFruitList()
		fruit.press(test.keys)
		if got := strings.Join(fruit.Chosen(), " "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestEscapeUndoesOneLevelAtATime(t *testing.T) {
	fruit := newFruitList()
	fruit.press("/ a p enter space z")
	for _, want := range []string{
		`zoomed false, 1 marked, filter "ap", left 0`,
		`zoomed false, 0 marked, filter "ap", left 0`,
		`zoomed false, 0 marked, filter "", left 0`,
		`zoomed false, 0 marked, filter "", left 1`,
	} {
		fruit.press("esc")
		got := fmt.Sprintf("zoomed %v, %d marked, filter %q, left %d", fruit.Zoomed, fruit.Marks(), fruit.Filter, fruit.left)
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestTheLayoutFollowsZoomAndFilter(t *testing.T) {
	for _, test := range []struct{ keys, shown, hidden string }{
		{keys: "j", shown: "about apricot", hidden: "about apple"},
		{keys: "z", shown: "about apple", hidden: "row apple"},
		{keys: "/ x enter", shown: "Nothing matches.", hidden: "about"},
	} {
		fruit := newFruitList()
		fruit.press(test.keys)
		screen := fruit.screen()
		if !strings.Contains(screen, test.shown) {
			t.Errorf("after %q got\n%s\nwant %q in it", test.keys, screen, test.shown)
		}
		if strings.Contains(screen, test.hidden) {
			t.Errorf("after %q got\n%s\nwant no %q in it", test.keys, screen, test.hidden)
		}
	}
}

func TestAFailedReadKeepsTheOldItems(t *testing.T) {
	fruit := newFruitList()
	fruit.Load(nil, errors.New("gone"))
	for _, want := range []string{"Cannot be read: gone", "row apple"} {
		if screen := fruit.screen(); !strings.Contains(screen, want) {
			t.Errorf("got\n%s\nwant %q in it", screen, want)
		}
	}
}
