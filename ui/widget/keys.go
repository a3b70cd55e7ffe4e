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
	// HideHint keeps the key out of the footer.
	HideHint bool
	// Risky marks an action that cannot be undone, which pasted text must not set off.
	Risky bool
	// Changes marks an action that a read-only console refuses.
	Changes bool
	// Shared marks a key that every list or text has. The help lists such keys apart.
	Shared bool
	// Waits says that the action's subject is still being read, so a press is held until it has been.
	Waits bool
}

// Bind declares an action on a space-separated list of keys. The footer shows the first key.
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

// Irreversible marks an action that changes something at once, and cannot be undone.
func (k Key) Irreversible() Key {
	k.Changes = true
	k.Risky = true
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

// Nothing is a callback that needs no command.
func Nothing() tea.Cmd { return nil }

// Footer lists the keys that can act and that fit in the width. It always ends with the keys in last.
func (s *Shell) Footer(width int, keys []Key, last ...Key) string {
	var pairs []string
	for _, k := range last {
		pairs = append(pairs, k.Help().Key, k.Help().Desc)
	}
	end := s.Hint(pairs...)

	footer := ""
	for _, k := range keys {
		if k.HideHint || k.Refusal != "" {
			continue
		}
		hint := s.Hint(k.Help().Key, k.Help().Desc) + "  "
		if ansi.StringWidth(footer+hint+end) <= width {
			footer += hint
		}
	}
	return footer + end
}

// Hint formats pairs of a key and its description.
func (s *Shell) Hint(pairs ...string) string {
	var hints []string
	for i := 0; i+1 < len(pairs); i += 2 {
		hints = append(hints, s.Accent.Render(pairs[i])+" "+pairs[i+1])
	}
	return strings.Join(hints, "  ")
}
