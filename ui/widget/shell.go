// Package widget holds what the console's panes share.
package widget

import (
	"context"
	"os"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
)

// Shell is the console as a pane sees it. Only the update loop touches it.
type Shell struct {
	themes.Theme
	Context context.Context
	Caller  op.Caller
	Status  api.Status
	Go      Routes
	// ReadOnly refuses every operation that changes something.
	ReadOnly bool
	// Unconnected names the agents on this machine that do not use Mimir yet.
	Unconnected []string
	// Unfollowed has the agents whose transcripts could be imported.
	Unfollowed []api.AgentHistory

	// Dialog takes every key while it is open. It opens at once, with no message
	// in between, so that what is typed next cannot reach the pane below.
	Dialog Dialog

	message      string
	messageUntil time.Time
	zones        []zone
	visiblePane  Pane
	uncovered    time.Time // when visiblePane came into view
	themeVersion int       // counts the changes of theme, for Memo
}

// Routes switch the console to something that another pane shows.
type Routes struct {
	// Terminal leaves the console for the tmux pane of a session's agent.
	Terminal func(session string) tea.Cmd
	// Import offers to import the agents' transcripts.
	Import func() tea.Cmd

	Run, Approval, Session, SessionOfRun func(id string) tea.Cmd
	Approvals                            func(filter string) tea.Cmd
	Memories                             func(api.Search) tea.Cmd
	NewRun                               func(api.GraphChoice) tea.Cmd
	Back                                 func() tea.Cmd
}

// ImportKey returns the key that offers to import the agents' transcripts. It has a hint while any are not followed.
func (s *Shell) ImportKey() Key {
	key := Bind("i", "import transcripts", s.Go.Import).Mutating()
	key.HideHint = len(s.Unfollowed) == 0
	return key
}

// ReadOnlyRefusal is what a read-only console says to a change.
const ReadOnlyRefusal = "this console is read-only"

// SetTheme changes the theme.
func (s *Shell) SetTheme(theme themes.Theme) {
	s.Theme = theme
	s.themeVersion++
}

// NoteVisible records which pane is on the screen, or nil for none. A pane under a dialog does not count.
func (s *Shell) NoteVisible(pane Pane) {
	if s.HasOverlay() {
		pane = nil
	}
	if pane != nil && pane != s.visiblePane {
		s.uncovered = time.Now()
	}
	s.visiblePane = pane
}

// HasOverlay reports whether a dialog is drawn over the pane. A Filter is drawn in the footer instead.
func (s *Shell) HasOverlay() bool {
	_, inFooter := s.Dialog.(*Filter)
	return s.Dialog != nil && !inFooter
}

// JustUncovered reports that the user has had no time to read the pane.
func (s *Shell) JustUncovered() bool { return time.Since(s.uncovered) < reactionTime }

// Copy sends text to the terminal's clipboard, with nothing in it that could act when it is pasted.
func (s *Shell) Copy(text string) {
	const maxCopiedBytes = 512 << 10
	text = safe.Text(text)
	if len(text) > maxCopiedBytes {
		s.Notify(s.Warn, "the text is over the 512 KiB that terminals can copy; print it from the command line")
		return
	}
	setClipboard(text)
	lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1
	s.Report("sent "+format.Count(lines, "line")+" to the terminal's clipboard", nil)
}

// setClipboard sends OSC 52. GNU screen passes that on only in small wrapped pieces, which tmux would cut
// after the first. Both may set TERM to screen, so they are told apart by their own variables.
func setClipboard(text string) {
	if os.Getenv("STY") != "" && os.Getenv("TMUX") == "" {
		termenv.Copy(text)
		return
	}
	_, _ = os.Stdout.WriteString(ansi.SetSystemClipboard(text)) // a terminal that has gone ends the input too
}

// Pane is one of the console's screens.
type Pane interface {
	Title() string
	Keys() []Key
	// Refresh reads again what the pane shows of a topic.
	Refresh(op.Topic) tea.Cmd
	View(width, height int) string
}

// Dialog is a question drawn over a pane.
type Dialog interface {
	Update(tea.KeyMsg) tea.Cmd
	View(width, height int) string
}

// LoadingDialog is a dialog that cannot take some keys until a call has returned.
type LoadingDialog interface {
	Dialog
	// Waits reports whether a key has to be held for now.
	Waits(tea.KeyMsg) bool
}

// TakesText reports whether a dialog is open in which keys are typed as text.
func (s *Shell) TakesText() bool { return s.Dialog != nil && !s.Asking() }

// Report shows an error in the status line, or else that something was done.
func (s *Shell) Report(done string, err error) {
	if err != nil {
		s.Notify(s.Bad, "✗ "+err.Error())
	} else {
		s.Notify(s.Good, "✓ "+done)
	}
}

// Notify shows a message in the status line for about as long as it takes to read.
func (s *Shell) Notify(style themes.Style, message string) {
	message = safe.Line(message)
	readingTime := 2*time.Second + time.Duration(len(message))*40*time.Millisecond
	s.message = style.Render(message)
	s.messageUntil = time.Now().Add(readingTime)
}

// ClearMessage clears the status line.
func (s *Shell) ClearMessage() { s.message = "" }

// Message returns the message in the status line, if there is one.
func (s *Shell) Message() string {
	if time.Now().After(s.messageUntil) {
		return ""
	}
	return s.message
}
