package widget

import (
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
)

func paste(text string) tea.KeyMsg {
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text), Paste: true}
}

func TestAFieldKeepsTabs(t *testing.T) {
	s := &Shell{}
	field := &Field{Lines: 1, Text: "all:\n\tgo build"}
	s.Open(&Form{Fields: []*Field{field}})
	s.Dialog.Update(paste("\r\n\tgo test"))
	if want := "all:\n\tgo build\n\tgo test"; field.Text != want {
		t.Errorf("got %q, want %q", field.Text, want)
	}
}

func TestAFieldRefusesAPasteThatItWouldCut(t *testing.T) {
	s := &Shell{}
	field := &Field{Lines: 4}
	s.Open(&Form{Fields: []*Field{field}})
	s.Dialog.Update(paste(strings.Repeat("x\n", 10_001)))
	if field.Text != "" {
		t.Errorf("got %d bytes, want none", len(field.Text))
	}
	if shown := s.Dialog.View(80, 24); !strings.Contains(shown, "nothing was pasted") {
		t.Errorf("got\n%s\nwant the refusal", shown)
	}
}
