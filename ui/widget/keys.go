package widget

import (
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// Key is an action, declared once for the keyboard, the footer and the help.
type Key struct {
	key.Binding
	Do func() tea.Cmd
	// Refusal says why the action cannot be taken now.
	Refusal string
	// HideHint keeps it out of the footer.
	HideHint bool
	// Risky marks what cannot be undone, which pasted text must not set off.
	Risky bool
	// Changes marks what a read-only console refuses, and Shared what every list or text has.
	Changes, Shared bool
	// Waits says that what it acts on is being read, so a press is held until then.
	Waits bool
}

// Bind declares an action on keys splitShared by spaces. The first is the one shown.
func Bind(keys, help string, do func() tea.Cmd) Key {
	names := strings.Fields(keys)
	if keys == "space" {
		names = append(names, " ")
	}
	return Key{Binding: key.NewBinding(key.WithKeys(names...), key.WithHelp(names[0], help)), Do: do}
}

// Set is Bind for an action that needs no command.
func Set(keys, help string, change func()) Key {
	return Bind(keys, help, func() tea.Cmd {
		change()
		return nil
	})
}

// Unless refuses the action, for the first reason whose condition holds.
func (k Key) Unless(refused bool, why string) Key {
	if refused && k.Refusal == "" {
		k.Refusal = why
	}
	return k
}

// NoHint keeps the action out of the footer.
func (k Key) NoHint() Key {
	k.HideHint = true
	return k
}

// Mutating marks an action that changes something.
func (k Key) Mutating() Key {
	k.Changes = true
	return k
}

// Irreversible marks an action that takes effect at once, and for good.
func (k Key) Irreversible() Key {
	k.Changes, k.Risky = true, true
	return k
}

// WaitWhile holds presses of the keys for as long as what they act on is loading.
func WaitWhile(loading bool, keys ...Key) []Key {
	for i := range keys {
		keys[i].Waits = keys[i].Waits || loading
	}
	return keys
}

func markShared(keys []Key) []Key {
	for i := range keys {
		keys[i].Shared = true
	}
	return keys
}

// Nothing is for a key after which nothing has to be read.
func Nothing() tea.Cmd { return nil }

// Footer lists the actions that can be taken, dropping from the end of keys to
// leave room for last.
func (s *Shell) Footer(width int, keys []Key, last ...Key) string {
	var pairs []string
	for _, k := range last {
		pairs = append(pairs, k.Help().Key, k.Help().Desc)
	}
	footer, end := "", s.Hint(pairs...)
	for _, k := range keys {
		hint := s.Hint(k.Help().Key, k.Help().Desc) + "  "
		if !k.HideHint && k.Refusal == "" && ansi.StringWidth(footer+hint+end) <= width {
			footer += hint
		}
	}
	return footer + end
}

// Hint words pairs of a key and what it does.
func (s *Shell) Hint(pairs ...string) string {
	var hints []string
	for i := 0; i+1 < len(pairs); i += 2 {
		hints = append(hints, s.Accent.Render(pairs[i])+" "+pairs[i+1])
	}
	return strings.Join(hints, "  ")
}
