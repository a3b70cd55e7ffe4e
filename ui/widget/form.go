package widget

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/textarea"
	tea "github.com/charmbracelet/bubbletea"

	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
)

const (
	// tabSign stands for a tab in a field, since the text area would turn a tab into spaces.
	tabSign = "␉"
	// maxFieldLines is where the text area would cut a paste.
	maxFieldLines = 10_000
)

// Field is an entry of a form: text of some lines, or with none, a switch.
type Field struct {
	Label string
	Lines int
	Text  string
	On    bool
	// Changed says that Text is no longer what the field opened with.
	Changed bool

	first string
	area  textarea.Model
}

// Form asks for values. It stays open until they are accepted, so that nothing
// typed is lost to an error.
type Form struct {
	Title, Verb string
	Fields      []*Field
	// Submit acts on the fields, and calls done with the outcome.
	Submit func(done func(error)) tea.Cmd

	shell   *Shell
	focus   int
	sending bool
	err     error
}

// Open shows a form.
func (s *Shell) Open(form *Form) {
	for _, field := range form.Fields {
		area := textarea.New()
		plain := textarea.Style{Prompt: s.Border.Style}
		area.Prompt, area.ShowLineNumbers, area.MaxHeight, area.FocusedStyle, area.BlurredStyle = "▏", false, 0, plain, plain
		area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j"))
		area.Cursor.SetMode(cursor.CursorStatic)
		area.SetHeight(field.Lines)
		area.CharLimit = 0
		area.SetValue(strings.ReplaceAll(field.Text, "\t", tabSign))
		if area.Focus(); field.Lines > 1 { // a long text shows its start
			area, _ = area.Update(tea.KeyMsg{Type: tea.KeyCtrlHome})
		}
		area.Blur()
		field.area, field.first = area, area.Value()
	}
	form.shell, s.Dialog = s, form
	form.Fields[0].area.Focus()
}

// Waits implements LoadingDialog. A second enter is not kept, since it was meant for the form.
func (f *Form) Waits(pressed tea.KeyMsg) bool {
	return f.sending && pressed.Type != tea.KeyEsc && pressed.Type != tea.KeyEnter
}

// Update implements Dialog.
func (f *Form) Update(pressed tea.KeyMsg) tea.Cmd {
	field := f.Fields[f.focus]
	switch {
	case pressed.Type == tea.KeyEsc:
		f.shell.Dialog = nil
	case f.sending:
	case pressed.Type == tea.KeyEnter:
		f.sending, f.err = true, nil
		return f.Submit(f.done)
	case pressed.Type == tea.KeyTab:
		f.moveFocus(1)
	case pressed.Type == tea.KeyShiftTab:
		f.moveFocus(len(f.Fields) - 1)
	case field.Lines == 0:
		field.On = field.On != (pressed.Type == tea.KeySpace)
	default:
		if err := field.edit(pressed); err != nil {
			f.err = err
		}
	}
	return nil
}

func (f *Field) edit(pressed tea.KeyMsg) error {
	if pressed.Paste {
		// The text area would make two line breaks of each pair. Terminals send a lone \r for a line break.
		pasted := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", tabSign).Replace(string(pressed.Runes))
		if f.area.LineCount()+strings.Count(pasted, "\n") > maxFieldLines {
			return fmt.Errorf("nothing was pasted, since a field holds %d lines; the command line takes a file",
				maxFieldLines)
		}
		pressed.Runes = []rune(pasted)
	}
	f.area, _ = f.area.Update(pressed)
	f.Text = strings.ReplaceAll(f.area.Value(), tabSign, "\t")
	f.Changed = f.area.Value() != f.first
	return nil
}

func (f *Form) moveFocus(by int) {
	f.Fields[f.focus].area.Blur()
	f.focus = (f.focus + by) % len(f.Fields)
	f.Fields[f.focus].area.Focus()
}

func (f *Form) done(err error) {
	f.sending, f.err = false, err
	switch open := f.shell.Dialog == Dialog(f); {
	case open && err == nil:
		f.shell.Dialog = nil
	case !open && err != nil:
		f.shell.Report("", err)
	}
}

// View implements Dialog.
func (f *Form) View(width, height int) string {
	s, width := f.shell, dialogWidth(width)
	var lines []string
	for i, field := range f.Fields {
		label := themes.Style{}
		if i == f.focus {
			label = s.Accent
		}
		if field.Lines == 0 {
			box := "[ ] "
			if field.On {
				box = "[x] "
			}
			lines = append(lines, label.Render(box+field.Label))
			continue
		}
		field.area.SetWidth(Inside(width))
		for _, line := range Wrap(field.Label, Inside(width)) {
			lines = append(lines, label.Render(line))
		}
		lines = append(lines, strings.Split(field.area.View(), "\n")...)
	}
	if f.err != nil {
		fault := Wrap(safe.Text(f.err.Error()), Inside(width))
		if room := max(height-len(lines)-5, 2); len(fault) > room {
			fault = append(fault[:room-1], "… and "+format.Count(len(fault)-room+1, "more line"))
		}
		lines = append(lines, "")
		for _, line := range fault {
			lines = append(lines, s.Bad.Render(line))
		}
	}
	return s.dialog(f.Title, "", lines, f.hints(), width)
}

func (f *Form) hints() string {
	hints := []string{"enter", f.Verb}
	if len(f.Fields) > 1 {
		hints = append(hints, "tab", "next field")
	}
	if lines := f.Fields[f.focus].Lines; lines == 0 {
		hints = append(hints, "space", "switch")
	} else if lines > 1 {
		hints = append(hints, "ctrl+j", "new line")
	}
	return f.shell.Hint(append(hints, "esc", "back")...)
}
