package ui

import (
	"fmt"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// interrupt handles ctrl+c. If quitting asks a question, a second ctrl+c takes the safe answer.
func (c *console) interrupt() tea.Cmd {
	if c.quitting && c.shell.Dialog != nil {
		return tea.Quit
	}
	return c.quit()
}

func (c *console) pressOne(pressed tea.KeyMsg, pasted bool) tea.Cmd {
	s := c.shell
	if c.tooSmall() { // nothing can be read, so nothing is done
		return nil
	}
	defer c.noteView()
	if isForeignLetter(pressed) && !pasted && !s.TakesText() {
		return c.pressForeign(pressed.Runes[0])
	}
	if s.Dialog != nil {
		if pasted && s.Asking() {
			return nil
		}
		return s.Dialog.Update(pressed)
	}
	c.quitting = false
	return c.act(func(k widget.Key) bool { return key.Matches(pressed, k.Binding) }, pasted)
}

// act takes the first action that matches and is not refused. If every match is refused, it says why the first is.
func (c *console) act(matches func(widget.Key) bool, pasted bool) tea.Cmd {
	s := c.shell
	keys := slices.DeleteFunc(c.keys(), func(k widget.Key) bool { return !matches(k) })
	s.ClearMessage()
	if len(keys) == 0 {
		return nil
	}

	i := slices.IndexFunc(keys, func(k widget.Key) bool { return k.Refusal == "" })
	switch {
	case i < 0:
		s.Notify(s.Warn, keys[0].Refusal)
	case keys[i].Waits: // it was chosen in the palette; a pressed key would have been held
		s.Notify(s.Warn, stillLoading)
	case !pasted || !keys[i].Risky:
		return keys[i].Do()
	}
	return nil
}

// handleMouse only ever moves and scrolls: nothing is decided by a click.
func (c *console) handleMouse(mouse tea.MouseMsg) tea.Cmd {
	if mouse.Action != tea.MouseActionPress {
		return nil
	}
	switch {
	case mouse.Button == tea.MouseButtonWheelDown:
		return c.turnWheel(mouse, 1, tea.KeyDown)
	case mouse.Button == tea.MouseButtonWheelUp:
		return c.turnWheel(mouse, -1, tea.KeyUp)
	case mouse.Button == tea.MouseButtonLeft && c.shell.Dialog == nil:
		return c.shell.Point(mouse.X, mouse.Y, 0)
	}
	return nil
}

// turnWheel scrolls what is under the pointer. An open dialog gets an arrow key instead.
func (c *console) turnWheel(mouse tea.MouseMsg, direction int, arrow tea.KeyType) tea.Cmd {
	if c.shell.Dialog != nil {
		return c.shell.Dialog.Update(tea.KeyMsg{Type: arrow})
	}
	return c.shell.Point(mouse.X, mouse.Y, direction)
}

func (c *console) keys() []widget.Key { return append(c.paneKeys(), c.permitted(c.globalKeys())...) }

func (c *console) paneKeys() []widget.Key { return c.permitted(c.current.Keys()) }

func (c *console) permitted(keys []widget.Key) []widget.Key {
	for i := range keys {
		if keys[i].Changes && c.shell.ReadOnly {
			keys[i].Refusal = widget.ReadOnlyRefusal
		}
	}
	return keys
}

func (c *console) globalKeys() []widget.Key {
	var keys []widget.Key
	for i, pane := range c.panes {
		keys = append(keys, c.switchKey(fmt.Sprint(i+1), pane.Title(), pane))
	}
	nextPane := c.panes[(slices.Index(c.panes, c.current)+1)%len(c.panes)]
	return append(keys,
		c.switchKey("R", "Rules", c.views[0]),
		c.switchKey("W", "Clients", c.views[1]),
		c.switchKey("H", "Endpoint health", c.views[2]),
		c.switchKey("$", "Usage and cost", c.views[3]),
		c.searchKey(),
		c.switchKey("tab", "next pane", nextPane),
		c.switchKey("backspace", "previous pane", c.previous),
		c.paletteKey().NoHint(),
		widget.Set("C", "connect an agent", c.pickAgent).NoHint().Mutating().
			Unless(len(c.agents) == 0, "no agent was found; `mimir-tui setup --help` lists the supported agents"),
		widget.Bind("m", "choose the model", c.pickModel).NoHint().Mutating(),
		widget.Set("P", "pull a model", c.askWhatToPull).NoHint().Mutating().
			Unless(!c.shell.Status.Endpoint.CanPull(), "pulling a model needs a running Ollama"),
		widget.Set("T", "choose the theme", c.pickTheme).NoHint(),
		widget.Bind("ctrl+r", "refresh", c.reload).NoHint(),
		widget.Bind("S", "start a stopped Mimir", c.startEngine).NoHint().Mutating().
			Unless(c.connErr == nil, "Mimir is running"),
		widget.Bind("ctrl+z", "suspend", c.suspend).NoHint(),
		widget.Bind("q", "quit", c.quit),
		c.helpKey().NoHint(),
	)
}

func (c *console) switchKey(keys, help string, pane widget.Pane) widget.Key {
	return widget.Bind(keys, help, func() tea.Cmd { return c.switchTo(pane) }).NoHint()
}

// reload reads the theme's file and everything on the screen again.
func (c *console) reload() tea.Cmd {
	return tea.Batch(c.switchTheme(c.shell.Name), c.refresh(op.Topics()))
}

func (c *console) startEngine() tea.Cmd {
	start := func() error { return c.options.Conn.Claim(c.shell.Context) }
	return widget.Background(start, func(err error) tea.Cmd {
		c.shell.Report("Mimir is running again", err)
		return c.refresh(op.Topics())
	})
}

func (c *console) helpKey() widget.Key { return widget.Set("?", "help", c.showHelp) }

func (c *console) paletteKey() widget.Key { return widget.Set(": ctrl+p", "commands", c.openPalette) }

// quit asks first when runs or clients depend on this process.
func (c *console) quit() tea.Cmd {
	return func() tea.Msg {
		if !c.options.Conn.IsNeeded(c.shell.Context) {
			return tea.Quit()
		}
		return widget.Then(c.askToQuit)
	}
}

func (c *console) askToQuit() tea.Cmd {
	status := c.shell.Status
	body := fmt.Sprintf("This console is running the engine, for %s at work and %s. "+
		"If it stops, the runs go on when Mimir next starts.\n\n"+
		"Either way, model calls in flight get 30 s to finish, and a longer one is made again.",
		format.Count(status.Working, "run"), format.Count(status.Clients, "connected agent"))
	stop := func() tea.Cmd {
		c.stop = true
		return tea.Quit
	}

	c.quitting = true
	c.shell.Ask("Quit", body,
		widget.Bind("b enter q", "carry on in the background", func() tea.Cmd { return tea.Quit }),
		widget.Bind("s", "stop", stop),
	)
	return nil
}
