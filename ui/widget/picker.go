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
	// Current marks the choice on which the cursor starts.
	Current bool
	Choose  func() tea.Cmd
	// Preview, unless it is nil, is called when the cursor reaches the choice.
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

// Pick opens a list that typing narrows. It returns a function that fills the list,
// so that the list can open before its choices are known.
func (s *Shell) Pick(title string) (fill func([]Choice)) {
	p := &picker{
		shell:     s,
		title:     title,
		shown:     List[Choice]{ID: func(c Choice) string { return c.Name }},
		filter:    newInput("› "),
		cancelled: Nothing,
	}
	s.Dialog = p
	return p.fill
}

func (p *picker) fill(choices []Choice) {
	p.choices = choices
	p.filled = true
	p.applyFilter()
	if p.filter.Value() == "" {
		p.shown.Jump(func(c Choice) bool { return c.Current })
	}
}

// applyFilter ranks the choices by what was typed: first a choice with that key or name, then names that start
// with it, then names that have its words, and last names that have its letters in order.
func (p *picker) applyFilter() {
	typed := strings.TrimSpace(p.filter.Value())
	unmatched := make([]string, len(p.choices)) // names, by the index of their choice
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
			unmatched[i] = c.Name
		}
	}
	for _, match := range fuzzy.Find(typed, unmatched) {
		byLetters = append(byLetters, p.choices[match.Index])
	}
	p.shown.Restart(slices.Concat(byKey, byStart, byWords, byLetters))
}

func (p *picker) hasPreviews() bool {
	return slices.ContainsFunc(p.choices, func(c Choice) bool { return c.Preview != nil })
}

// OnCancel says what to do if the picker that was just opened is left with no choice.
func (s *Shell) OnCancel(undo func() tea.Cmd) { s.Dialog.(*picker).cancelled = undo }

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
		p.applyFilter()
	}
	if choice, _ := p.shown.Selected(); choice.Preview != nil {
		return choice.Preview()
	}
	return nil
}

func (p *picker) View(width, height int) string {
	s := p.shell
	width = dialogWidth(width)
	rows := max(min(height-9, len(p.choices), max(14, height*2/3)), 1) // whatever the filter leaves, so that nothing jumps

	drawChoice := func(i int, selected bool) string {
		choice := p.shown.Items[i]
		marker, name := s.Pointer(selected, safe.Line(choice.Name))
		return Spread(marker+" "+name, s.Dim.Render(choice.Aside), Inside(width))
	}
	lines := make([]string, 1+rows)
	lines[0] = p.filter.View()
	copy(lines[1:], p.shown.Lines(rows, drawChoice))

	detail := s.Dim.Render(p.detail())
	anyDetail := slices.ContainsFunc(p.choices, func(c Choice) bool { return c.Detail != "" })
	if len(p.choices) == 0 || anyDetail {
		detailLines := append(Wrap(detail, Inside(width)), "") // always two lines
		lines = append(lines, "", detailLines[0], detailLines[1])
	} else if len(p.shown.Items) == 0 {
		lines[1] = detail
	}

	position := ""
	if len(p.shown.Items) > rows {
		position = fmt.Sprintf("%d/%d", p.shown.Cursor()+1, len(p.shown.Items))
	}
	hints := s.Hint("↑↓", "move", "enter", "choose", "esc", "back") + s.Dim.Render("  or type to narrow")
	return s.dialog(p.title, position, lines, hints, width)
}

// detail describes the selected choice, or says why no choice is selected.
func (p *picker) detail() string {
	choice, found := p.shown.Selected()
	switch {
	case found:
		return safe.Line(choice.Detail)
	case !p.filled:
		return "Loading…"
	}
	return "Nothing matches."
}
