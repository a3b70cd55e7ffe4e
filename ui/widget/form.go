package widget

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/textarea"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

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

// Field is an entry of a form: one of some Choices, or else a text of so many Lines, or a checkbox if Lines is zero.
type Field struct {
	Label string
	Lines int
	Text  string
	On    bool
	// Choices are safe to draw, and Chosen is an index into them.
	Choices []string
	Chosen  int
	// Changed says that Text is no longer what the field opened with.
	Changed bool

	initial string
	area    textarea.Model
}

// Form asks for values. It stays open until they are accepted, so that nothing
// typed is lost to an error.
type Form struct {
	Title, Verb string
	// About, unless it is empty, is a safe text of which the first lines stand above the fields.
	About  string
	Fields []*Field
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
		field.area = s.newTextArea(field.Text, field.Lines)
		field.initial = field.area.Value()
	}
	form.shell = s
	form.Fields[0].area.Focus()
	s.Dialog = form
}

func (s *Shell) newTextArea(text string, lines int) textarea.Model {
	style := textarea.Style{Prompt: s.Dim.Style}
	area := textarea.New()
	area.Prompt = "▏"
	area.ShowLineNumbers = false
	area.MaxHeight = 0
	area.CharLimit = 0
	area.FocusedStyle = style
	area.BlurredStyle = style
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j"))
	area.Cursor.SetMode(cursor.CursorStatic)
	area.SetHeight(lines)
	area.SetValue(strings.ReplaceAll(text, "\t", tabSign))

	// A long text shows its start. The area takes that key only while it has the focus.
	area.Focus()
	if lines > 1 {
		area, _ = area.Update(tea.KeyMsg{Type: tea.KeyCtrlHome})
	}
	area.Blur()
	return area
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
	case f.sending: // no other key acts until the reply has come
	case pressed.Type == tea.KeyEnter:
		f.sending = true
		f.err = nil
		return f.Submit(f.done)
	case pressed.Type == tea.KeyTab, pressed.Type == tea.KeyDown && field.Lines <= 1:
		f.moveFocus(1)
	case pressed.Type == tea.KeyShiftTab, pressed.Type == tea.KeyUp && field.Lines <= 1:
		f.moveFocus(len(f.Fields) - 1)
	case field.Choices != nil:
		field.choose(pressed)
	case field.Lines == 0:
		if pressed.Type == tea.KeySpace {
			field.On = !field.On
		}
	default:
		if err := field.edit(pressed); err != nil {
			f.err = err
		}
	}
	return nil
}

// choose moves to the next or the previous choice, or to the next that starts with a letter.
func (f *Field) choose(pressed tea.KeyMsg) {
	count := len(f.Choices)
	switch {
	case pressed.Type == tea.KeyRight || pressed.Type == tea.KeySpace:
		f.Chosen = (f.Chosen + 1) % count
	case pressed.Type == tea.KeyLeft:
		f.Chosen = (f.Chosen + count - 1) % count
	case pressed.Type == tea.KeyRunes && !pressed.Paste:
		for step := 1; step <= count; step++ {
			next := (f.Chosen + step) % count
			if strings.HasPrefix(strings.ToLower(f.Choices[next]), strings.ToLower(string(pressed.Runes))) {
				f.Chosen = next
				return
			}
		}
	}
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
	f.Changed = f.area.Value() != f.initial
	return nil
}

func (f *Form) moveFocus(by int) {
	f.Fields[f.focus].area.Blur()
	f.focus = (f.focus + by) % len(f.Fields)
	f.Fields[f.focus].area.Focus()
}

// done closes the form after a success. An error shows in the form, or in the status line if the user has closed it.
func (f *Form) done(err error) {
	f.sending = false
	f.err = err
	open := f.shell.Dialog == Dialog(f)
	switch {
	case open && err == nil:
		f.shell.Dialog = nil
	case !open && err != nil:
		f.shell.Report("", err)
	}
}

// View implements Dialog.
func (f *Form) View(width, height int) string {
	s := f.shell
	width = dialogWidth(width)

	const frameAndHints = 5
	room := height - frameAndHints
	if f.err != nil {
		room -= 3
	}
	var about []string
	if f.About != "" {
		about = Wrap(f.About, Inside(width))
		about = append(about[:min(len(about), height/8)], "")
	}
	lines, position := f.drawFields(Inside(width), room-len(about))
	lines = append(about, lines...)

	if f.err != nil {
		message := Wrap(safe.Text(f.err.Error()), Inside(width))
		if room := max(height-len(lines)-5, 2); len(message) > room {
			message = append(message[:room-1], "… and "+format.Count(len(message)-room+1, "more line"))
		}
		lines = append(lines, "")
		for _, line := range message {
			lines = append(lines, s.Bad.Render(line))
		}
	}
	return s.dialog(f.Title, position, lines, f.hints(), width)
}

// drawFields gives a tall window's spare lines to the long texts. If the fields do not all fit, it draws those around
// the focus, and says where that is.
func (f *Form) drawFields(width, room int) (lines []string, position string) {
	const usualRoom = 17
	longTexts := 0
	for _, field := range f.Fields {
		longTexts += min(max(field.Lines-1, 0), 1)
	}
	spare := max(room-usualRoom, 0) / 3 / max(longTexts, 1)

	var drawn [][]string
	needed := 0
	for i, field := range f.Fields {
		if field.Lines > 1 {
			field.area.SetHeight(field.Lines + spare)
		}
		labelStyle := themes.Style{}
		if i == f.focus {
			labelStyle = f.shell.Accent
		}
		drawn = append(drawn, field.draw(f.shell, labelStyle, width))
		needed += len(drawn[i])
	}

	hasRoomForGaps := needed+len(drawn)-1 <= room
	focusEnd := 0
	for i, field := range drawn {
		if i > 0 && hasRoomForGaps {
			lines = append(lines, "")
		}
		lines = append(lines, field...)
		if i == f.focus {
			focusEnd = len(lines)
		}
	}
	if len(lines) <= room || room <= 0 {
		return lines, ""
	}
	first := max(focusEnd-room, 0)
	return lines[first : first+room], fmt.Sprintf("field %d of %d", f.focus+1, len(f.Fields))
}

func (f *Field) drawChoices(s *Shell, width int) []string {
	lines := []string{""}
	for i, choice := range f.Choices {
		drawn := s.Dim.Render("( ) ") + choice
		if i == f.Chosen {
			drawn = s.Strong.Render("(•) " + choice)
		}
		if last := lines[len(lines)-1]; last != "" && lipgloss.Width(last+drawn) > width {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += drawn + "  "
	}
	return lines
}

func (f *Field) draw(s *Shell, labelStyle themes.Style, width int) []string {
	if f.Choices != nil {
		return append([]string{labelStyle.Render(f.Label)}, f.drawChoices(s, width)...)
	}
	if f.Lines == 0 {
		box := "[ ] "
		if f.On {
			box = "[x] "
		}
		return []string{labelStyle.Render(box + f.Label)}
	}
	var lines []string
	for _, line := range Wrap(f.Label, width) {
		lines = append(lines, labelStyle.Render(line))
	}
	f.area.SetWidth(width)
	return append(lines, strings.Split(f.area.View(), "\n")...)
}

func (f *Form) hints() string {
	hints := []string{"enter", f.Verb}
	if len(f.Fields) > 1 {
		hints = append(hints, "tab", "next field")
	}
	if field := f.Fields[f.focus]; field.Choices != nil {
		hints = append(hints, "←→", "choose")
	} else if field.Lines == 0 {
		hints = append(hints, "space", "switch")
	} else if field.Lines > 1 {
		hints = append(hints, "ctrl+j", "new line")
	}
	return f.shell.Hint(append(hints, "esc", "back")...)
}
