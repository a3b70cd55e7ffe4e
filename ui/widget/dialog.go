package widget

import (
	"cmp"
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
)

const defaultDialogWidth = 76

// dialogWidth gives a dialog most of a narrow screen, and two thirds of a wide one.
func dialogWidth(screen int) int { return min(screen-4, max(defaultDialogWidth, screen*2/3)) }

// dialog frames lines, with hints under them.
func (s *Shell) dialog(title, aside string, lines []string, hints string, width int) string {
	lines = slices.Concat(lines, []string{""}, Wrap(hints, Inside(width)))
	return s.Box(width, Section{
		Title:   s.Strong.Render(title),
		Aside:   s.Dim.Render(aside),
		Lines:   lines,
		Height:  len(lines),
		Focused: true,
	})
}

func newInput(prompt string) textinput.Model {
	input := textinput.New()
	input.Prompt = prompt
	input.Cursor.SetMode(cursor.CursorStatic)
	input.Focus()
	return input
}

// question is a dialog that shows a text and takes one key as its answer.
type question struct {
	shell       *Shell
	title, body string
	answers     []Key
	pager       Pager
	ignoreUntil time.Time // before this time, a risky answer does not count
	maxWidth    int       // zero for that of any dialog
}

// Ask shows text with the keys that answer it. Escape closes it and does nothing.
func (s *Shell) Ask(title, body string, answers ...Key) {
	s.Dialog = &question{
		shell:   s,
		title:   title,
		body:    body,
		answers: append(answers, Set("esc n", "back", func() {})),
	}
}

// Asking reports whether a question is open, which takes a key and no text.
func (s *Shell) Asking() bool {
	_, asking := s.Dialog.(*question)
	return asking
}

// Widen lets the question that was just asked take up to so many cells.
func (s *Shell) Widen(cells int) { s.Dialog.(*question).maxWidth = cells }

// AddAnswers gives the question that was just asked some more answers, which count at once.
func (s *Shell) AddAnswers(answers ...Key) {
	q := s.Dialog.(*question)
	q.answers = slices.Insert(q.answers, len(q.answers)-1, answers...)
}

// Confirm is Ask for what cannot be undone. An answer that was typed just as the question opened does not count.
func (s *Shell) Confirm(title, body string, answers ...Key) {
	for i := range answers {
		answers[i].Risky = true
	}
	s.Ask(title, body, answers...)
	s.Dialog.(*question).ignoreUntil = time.Now().Add(reactionTime)
}

func (q *question) Update(pressed tea.KeyMsg) tea.Cmd {
	matches := func(k Key) bool { return key.Matches(pressed, k.Binding) }
	if i := slices.IndexFunc(q.answers, matches); i >= 0 {
		return q.choose(q.answers[i])
	}
	scrolling := append(q.pager.scrollKeys(),
		Set("j down", "", func() { q.pager.Scroll(1) }),
		Set("k up", "", func() { q.pager.Scroll(-1) }),
	)
	if i := slices.IndexFunc(scrolling, matches); i >= 0 {
		return scrolling[i].Do()
	}
	return nil
}

func (q *question) choose(answer Key) tea.Cmd {
	if answer.Risky && time.Now().Before(q.ignoreUntil) {
		q.shell.Notify(q.shell.Warn, "This has only just appeared. Read it, then press again.")
		return nil
	}
	q.shell.ClearMessage()
	q.shell.Dialog = nil
	return answer.Do()
}

func (q *question) View(width, height int) string {
	width = min(width-4, cmp.Or(q.maxWidth, dialogWidth(width)), max(defaultDialogWidth, lipgloss.Width(q.body)+4))
	lines := q.pager.Section(q.shell, "", q.body, false, Inside(width), height-5).Lines
	var hints []string
	for _, answer := range q.answers {
		if !answer.HideHint {
			hints = append(hints, answer.Help().Key, answer.Help().Desc)
		}
	}
	if q.pager.Position() != "" {
		hints = append(hints, "j k", "scroll")
	}
	return q.shell.dialog(q.title, q.pager.Position(), lines, q.shell.Hint(hints...), width)
}
