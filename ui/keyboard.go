package ui

import (
	"fmt"
	"slices"
	"unicode"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/widget"
)

// The letters of the Russian layout, and what the same keys give on a US keyboard.
const (
	russianKeys = "йцукенгшщзхъфывапролджэячсмитьбюЙЦУКЕНГШЩЗФЫВАПРОЛДЖЯЧСМИТЬБЮ"
	usKeys      = `qwertyuiop[]asdfghjkl;'zxcvbnm,.QWERTYUIOPASDFGHJKL:ZXCVBNM<>`
)

// isForeignLetter reports whether a key is a letter that no action is bound to, since it is not ASCII.
func isForeignLetter(pressed tea.KeyMsg) bool {
	if pressed.Type != tea.KeyRunes || pressed.Paste || len(pressed.Runes) != 1 {
		return false
	}
	return pressed.Runes[0] > unicode.MaxASCII && unicode.IsLetter(pressed.Runes[0])
}

// pressForeign takes a Russian letter for the key in its place, if that key's action changes nothing,
// since other Cyrillic layouts have the letter elsewhere. For any other letter it says why nothing happens.
func (c *console) pressForeign(letter rune) tea.Cmd {
	if i := slices.Index([]rune(russianKeys), letter); i >= 0 && c.shell.Dialog == nil {
		latin := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{rune(usKeys[i])}}
		harmless := func(k widget.Key) bool { return !k.Changes && key.Matches(latin, k.Binding) }
		if slices.ContainsFunc(c.keys(), harmless) {
			return c.act(harmless, false)
		}
	}
	c.shell.Notify(c.shell.Warn, fmt.Sprintf("%c is not a key here; switch your keyboard to a Latin layout", letter))
	return nil
}
