package widget

import (
	"strings"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/format"
)

// Filter is a dialog of one line, drawn in place of the footer.
type Filter struct {
	shell   *Shell
	input   textinput.Model
	hint    string
	changed func(string) tea.Cmd
	// Move, unless it is nil, moves the cursor of the list while the filter is open.
	Move func(by int) tea.Cmd
}

// OpenFilter opens a filter that calls changed after each key. Escape clears the filter.
func (s *Shell) OpenFilter(current string, changed func(string) tea.Cmd) *Filter {
	f := &Filter{shell: s, input: newInput("/"), changed: changed}
	f.input.SetValue(current)
	s.Dialog = f
	return f
}

// SetPrompt names what is to be typed, and gives a hint that shows until something is.
func (f *Filter) SetPrompt(prompt, hint string) {
	f.input.Prompt = prompt
	f.hint = hint
}

// Update implements Dialog.
func (f *Filter) Update(pressed tea.KeyMsg) tea.Cmd {
	switch {
	case pressed.Type == tea.KeyDown && f.Move != nil:
		return f.Move(1)
	case pressed.Type == tea.KeyUp && f.Move != nil:
		return f.Move(-1)
	case pressed.Type == tea.KeyEsc:
		f.input.Reset()
		f.shell.Dialog = nil
	case pressed.Type == tea.KeyEnter:
		f.shell.Dialog = nil
	default:
		f.input, _ = f.input.Update(pressed)
	}
	return f.changed(f.input.Value())
}

// View implements Dialog.
func (f *Filter) View(width, _ int) string {
	hint := f.shell.Dim.Render(format.If(f.input.Value() == "", f.hint))
	return Spread(f.input.View()+hint, f.shell.Hint("enter", "keep", "esc", "clear"), width)
}

// Matches reports whether each word typed occurs in one of the fields, ignoring case.
func Matches(typed string, fields ...string) bool {
	if typed == "" {
		return true
	}
	text := strings.ToLower(strings.Join(fields, " "))
	for word := range strings.FieldsSeq(strings.ToLower(typed)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
