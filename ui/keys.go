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

// interrupt is ctrl+c. The second one takes the safe answer.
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

// act does the first action that matches and is not refused, or else says why the first is.
func (c *console) act(matches func(widget.Key) bool, pasted bool) tea.Cmd {
	keys := slices.DeleteFunc(c.keys(), func(k widget.Key) bool { return !matches(k) })
	i := slices.IndexFunc(keys, func(k widget.Key) bool { return k.Refusal == "" })
	switch c.shell.ClearMessage(); {
	case i >= 0 && keys[i].Waits: // chosen in the palette, since a key is held until then
		c.shell.Notify(c.shell.Warn, stillLoading)
	case i >= 0 && (!pasted || !keys[i].Risky):
		return keys[i].Do()
	case i < 0 && len(keys) > 0:
		c.shell.Notify(c.shell.Warn, keys[0].Refusal)
	}
	return nil
}

// point only ever moves and scrolls: nothing is decided by a click.
func (c *console) point(mouse tea.MouseMsg) tea.Cmd {
	wheel := map[tea.MouseButton]int{tea.MouseButtonWheelDown: 1, tea.MouseButtonWheelUp: -1}[mouse.Button]
	switch {
	case mouse.Action != tea.MouseActionPress || wheel == 0 && mouse.Button != tea.MouseButtonLeft:
		return nil
	case c.shell.Dialog == nil:
		return c.shell.Point(mouse.X, mouse.Y, wheel)
	case wheel != 0:
		return c.shell.Dialog.Update(tea.KeyMsg{Type: map[int]tea.KeyType{1: tea.KeyDown, -1: tea.KeyUp}[wheel]})
	}
	return nil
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
	turn := func(keys, help string, pane widget.Pane) widget.Key {
		return widget.Bind(keys, help, func() tea.Cmd { return c.switchTo(pane) }).NoHint()
	}
	var keys []widget.Key
	for i, pane := range c.panes {
		keys = append(keys, turn(fmt.Sprint(i+1), pane.Title(), pane))
	}
	return append(keys,
		turn("B", "Graphs and templates", c.views[0]), turn("R", "Rules", c.views[1]), turn("W", "Clients", c.views[2]), turn("H", "Endpoints and their health", c.views[3]),
		turn("tab", "next pane", c.panes[(slices.Index(c.panes, c.current)+1)%len(c.panes)]), turn("backspace", "the pane before", c.previous),
		c.paletteKey().NoHint(),
		widget.Set("C", "connect an agent", c.pickAgent).NoHint().Mutating().Unless(len(c.agents) == 0, "none was found; `mimir-tui setup --help` names those that Mimir knows"),
		widget.Bind("m", "choose the model", c.pickModel).NoHint().Mutating(),
		widget.Set("P", "pull a model", c.askWhatToPull).NoHint().Mutating().Unless(!c.shell.Status.Endpoint.CanPull(), "pulling needs an Ollama that answers"),
		widget.Set("T", "choose the theme", c.pickTheme).NoHint(),
		widget.Bind("ctrl+r", "read again", func() tea.Cmd { return tea.Batch(c.switchTheme(c.shell.Name), c.refresh(op.Topics())) }).NoHint(),
		widget.Bind("S", "start a stopped Mimir", c.claim).NoHint().Mutating().Unless(c.connErr == nil, "Mimir is running"),
		widget.Bind("ctrl+z", "suspend", c.suspend).NoHint(),
		widget.Bind("q", "quit", c.quit),
		c.helpKey().NoHint(),
	)
}

func (c *console) helpKey() widget.Key { return widget.Set("?", "help", c.showHelp) }

func (c *console) paletteKey() widget.Key { return widget.Set(": ctrl+p", "commands", c.openPalette) }

func (c *console) claim() tea.Cmd {
	return func() tea.Msg {
		err := c.options.Seat.Claim(c.shell.Context)
		return widget.Then(func() tea.Cmd {
			c.shell.Report("Mimir is running again", err)
			return c.refresh(op.Topics())
		})
	}
}

// quit asks first when runs or clients depend on this process.
func (c *console) quit() tea.Cmd {
	return func() tea.Msg {
		if !c.options.Seat.Needed(c.shell.Context) {
			return tea.Quit()
		}
		return widget.Then(func() tea.Cmd {
			status := c.shell.Status
			c.quitting = true
			c.shell.Ask("Quit",
				fmt.Sprintf("This console is running the engine, for %s at work and %s. If it stops, the runs go on when Mimir next starts.\n\n"+
					"Either way, model calls in flight get 30 s to finish, and a longer one is made again.",
					format.Count(status.Working, "run"), format.Count(status.Clients, "connected agent")),
				widget.Bind("b enter q", "carry on in the background", func() tea.Cmd { return tea.Quit }),
				widget.Bind("s", "stop", func() tea.Cmd {
					c.stop = true
					return tea.Quit
				}))
			return nil
		})
	}
}
