package ui

import (
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/widget"
)

const (
	// longestBurst is how many characters a typist can get into one read of the terminal.
	// More than that were pasted, in a terminal that does not mark pastes.
	longestBurst = 3
	// longestHold is how long a key waits for what it acts on. After that, its user no longer expects it to act.
	longestHold = 5 * time.Second
)

// keystroke is one key, on its way to an action.
type keystroke struct {
	tea.KeyMsg
	// pasted says that it may not have been typed as a key, so it sets off nothing risky.
	pasted bool
	at     time.Time
}

// press handles the keys from one read of the terminal.
func (c *console) press(pressed tea.KeyMsg) tea.Cmd {
	if pressed.Type == tea.KeyCtrlC {
		c.held = nil
		return c.interrupt()
	}
	if pressed.Type == tea.KeyCtrlZ {
		c.held = nil
		return c.suspend()
	}
	c.held = append(c.held, c.keystrokes(pressed)...)
	return c.releaseKeys()
}

// keystrokes splits keys that arrived together.
func (c *console) keystrokes(pressed tea.KeyMsg) []keystroke {
	now := time.Now()
	if pressed.Type != tea.KeyRunes || pressed.Paste {
		return []keystroke{{KeyMsg: pressed, at: now}}
	}
	// A terminal sends the same for alt with a key as for escape and then that key. Only text fields use alt.
	if pressed.Alt && c.shell.TakesText() {
		return []keystroke{{KeyMsg: pressed, at: now}}
	}
	var strokes []keystroke
	if pressed.Alt {
		strokes = append(strokes, keystroke{KeyMsg: tea.KeyMsg{Type: tea.KeyEsc}, at: now})
	}
	for _, r := range pressed.Runes {
		strokes = append(strokes, keystroke{
			KeyMsg: tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}},
			pasted: pressed.Alt || len(pressed.Runes) > longestBurst,
			at:     now,
		})
	}
	return strokes
}

// releaseKeys acts on the held keys in order, up to the first whose subject is still being read.
// So what a key does never depends on how fast the engine answers.
func (c *console) releaseKeys() tea.Cmd {
	var commands []tea.Cmd
	for len(c.held) > 0 && !c.mustWait(c.held[0].KeyMsg) {
		next := c.held[0]
		c.held = c.held[1:]
		commands = append(commands, c.pressOne(next.KeyMsg, next.pasted))
	}
	return tea.Batch(commands...)
}

// dropStaleKeys gives up on the held keys once they have waited too long.
func (c *console) dropStaleKeys() {
	if len(c.held) > 0 && time.Since(c.held[0].at) > longestHold {
		c.held = nil
		c.shell.Notify(c.shell.Warn, stillLoading)
	}
}

const stillLoading = "Mimir is slow to answer, so the key did nothing; press it again once the screen has loaded"

func (c *console) mustWait(pressed tea.KeyMsg) bool {
	if c.shell.Dialog != nil {
		dialog, loads := c.shell.Dialog.(widget.LoadingDialog)
		return loads && dialog.Waits(pressed)
	}
	waits := func(k widget.Key) bool { return k.Waits && key.Matches(pressed, k.Binding) }
	return slices.ContainsFunc(c.paneKeys(), waits)
}
