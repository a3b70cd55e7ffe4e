package widget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/sahilm/fuzzy"

	"mimir/ui/safe"
)

// Choice is an entry of a picker.
type Choice struct {
	// Aside stands beside the name, and Detail under the list while the cursor is on it.
	Name, Aside, Detail string
	// Current is where the cursor starts.
	Current bool
	Choose  func() tea.Cmd
	// Preview, unless it is nil, is called as the cursor reaches it.
	Preview func() tea.Cmd
}

type picker struct {
	shell     *Shell
	title     string
	choices   []Choice
	filled    bool
	shown     List[Choice]
	filter    textinput.Model
	cancelled func() tea.Cmd
}

// Pick opens a list that typing narrows. The function that it returns fills it,
// so that it can open before its choices are known.
func (s *Shell) Pick(title string) (fill func([]Choice)) {
	p := &picker{shell: s, title: title, filter: newInput("› "), shown: List[Choice]{ID: func(c Choice) string { return c.Name }}, cancelled: Nothing}
	s.Dialog = p
	return func(choices []Choice) {
		p.choices = choices
		p.filled = true
		p.narrow()
		p.shown.Jump(func(c Choice) bool { return c.Current && p.filter.Value() == "" })
	}
}

// OnCancel says what to do if the picker that was just opened is left with no choice.
func (s *Shell) OnCancel(undo func() tea.Cmd) { s.Dialog.(*picker).cancelled = undo }

// narrow puts first the choice whose key was typed, then those that start so,
// those that have the words, and those that have the letters in that order.
func (p *picker) narrow() {
	typed, names := strings.TrimSpace(p.filter.Value()), make([]string, len(p.choices))
	var byKey, byStart, byWords, byLetters []Choice
	for i, c := range p.choices {
		switch {
		case typed != "" && (c.Aside == typed || strings.EqualFold(c.Name, typed)):
			byKey = append(byKey, c)
		case strings.HasPrefix(strings.ToLower(c.Name), strings.ToLower(typed)):
			byStart = append(byStart, c)
		case Matches(typed, c.Name):
			byWords = append(byWords, c)
		default:
			names[i] = c.Name
		}
	}
	for _, match := range fuzzy.Find(typed, names) {
		byLetters = append(byLetters, p.choices[match.Index])
	}
	p.shown.Restart(slices.Concat(byKey, byStart, byWords, byLetters))
}

// Matches reports whether each word typed occurs in one of the fields, in any case.
func Matches(typed string, fields ...string) bool {
	if typed == "" {
		return true
	}
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(typed)), func(word string) bool { return !strings.Contains(text, word) })
}

// Waits implements LoadingDialog.
func (p *picker) Waits(pressed tea.KeyMsg) bool { return !p.filled && pressed.Type != tea.KeyEsc }

func (p *picker) Update(pressed tea.KeyMsg) tea.Cmd {
	switch pressed.String() {
	case "esc":
		p.shell.Dialog = nil
		return p.cancelled()
	case "down", "ctrl+n", "tab":
		p.shown.Move(1)
	case "up", "ctrl+p", "shift+tab":
		p.shown.Move(-1)
	case "enter":
		if choice, ok := p.shown.Selected(); ok {
			p.shell.Dialog = nil
			return choice.Choose()
		}
	default:
		p.filter, _ = p.filter.Update(pressed)
		p.narrow()
	}
	if choice, _ := p.shown.Selected(); choice.Preview != nil {
		return choice.Preview()
	}
	return nil
}

func (p *picker) View(width, height int) string {
	s, width := p.shell, dialogWidth(width)
	rows := max(min(height-9, len(p.choices), 14), 1) // the same as it narrows, so that nothing jumps
	lines := append([]string{p.filter.View()}, p.shown.Lines(rows, func(i int, selected bool) string {
		marker, name := s.Pointer(selected, safe.Line(p.shown.Items[i].Name))
		return Spread(marker+" "+name, s.Dim.Render(p.shown.Items[i].Aside), Inside(width))
	})...)
	lines = append(lines, make([]string, rows+1-len(lines))...)
	detail := "Nothing matches."
	if choice, ok := p.shown.Selected(); ok {
		detail = safe.Line(choice.Detail)
	} else if !p.filled {
		detail = "Loading…"
	}
	if len(p.choices) == 0 || slices.ContainsFunc(p.choices, func(c Choice) bool { return c.Detail != "" }) {
		lines = append(append(lines, ""), append(Wrap(s.Dim.Render(detail), Inside(width)), "")[:2]...)
	} else if len(p.shown.Items) == 0 {
		lines[1] = s.Dim.Render(detail)
	}
	more := ""
	if len(p.shown.Items) > rows {
		more = fmt.Sprintf("%d/%d", p.shown.Cursor()+1, len(p.shown.Items))
	}
	return s.dialog(p.title, more, lines, s.Hint("↑↓", "move", "enter", "choose", "esc", "back")+s.Dim.Render("  or type to narrow"), width)
}
