package ui

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/widget"
)

// openPalette offers every key of the moment by what it does, with those that can act first and those of other panes last.
func (c *console) openPalette() {
	var open, refused []widget.Choice
	own, shared := splitShared(c.keys())
	for _, k := range slices.Concat(own, shared) {
		choice := widget.Choice{Name: k.Help().Desc, Aside: k.Help().Key, Detail: k.Refusal, Choose: func() tea.Cmd { return c.perform(k.Help().Desc) }}
		switch {
		case k.Help().Key == ":" || slices.ContainsFunc(open, func(other widget.Choice) bool { return other.Name == choice.Name }):
		case k.Refusal == "":
			open = append(open, choice)
		default:
			refused = append(refused, choice)
		}
	}
	selected := c.selection()
	for i, choice := range open {
		open[i].Choose = func() tea.Cmd {
			if c.selection() != selected {
				c.shell.Notify(c.shell.Warn, "the selection changed meanwhile; look, then choose again")
				return nil
			}
			return choice.Choose()
		}
	}
	c.shell.Pick("Commands")(slices.Concat(open, refused, c.keysElsewhere()))
}

// keysElsewhere only leads to a key's pane: what it would act on has not been seen yet.
func (c *console) keysElsewhere() (choices []widget.Choice) {
	offer := func(pane widget.Pane, place string, keys []widget.Key) {
		own, _ := splitShared(keys)
		for _, k := range own {
			choices = append(choices, widget.Choice{Name: place + ": " + k.Help().Desc, Aside: k.Help().Key, Choose: func() tea.Cmd {
				defer c.shell.Notify(c.shell.Accent, fmt.Sprintf("in %s, %s is the key for %q", place, k.Help().Key, k.Help().Desc))
				return c.switchTo(pane)
			}})
		}
	}
	for _, pane := range slices.Concat(c.panes, c.views) {
		if pane != c.current {
			offer(pane, pane.Title(), pane.Keys())
		}
	}
	offer(c.memory, "Memory's Folders", c.memory.FolderKeys())
	return choices
}

// splitShared sets apart the keys that every list or text has.
func splitShared(keys []widget.Key) (own, shared []widget.Key) {
	for _, k := range keys {
		if k.Shared {
			shared = append(shared, k)
		} else {
			own = append(own, k)
		}
	}
	return own, shared
}

// selection names the approval that a key would act on, which may be another by the time that a command is chosen.
func (c *console) selection() string {
	if c.current != c.approvals {
		return ""
	}
	return c.approvals.Selected()
}

func (c *console) perform(action string) tea.Cmd {
	return c.act(func(k widget.Key) bool { return k.Help().Desc == action }, false)
}

func (c *console) showHelp() {
	s := c.shell
	describe := func(title string, keys []widget.Key) string {
		lines, margin := []string{s.Strong.Render(title)}, 0
		for _, k := range keys {
			margin = max(margin, len(strings.Join(k.Keys(), " "))+2)
		}
		for _, k := range keys {
			what := k.Help().Desc
			if k.Refusal != "" {
				what = s.Dim.Render(what)
			}
			lines = append(lines, s.Accent.Render(widget.Fit(strings.Join(k.Keys(), " "), margin))+what)
		}
		return strings.Join(lines, "\n")
	}
	own, shared := splitShared(c.paneKeys())
	parts := []string{describe(c.current.Title(), own), describe("Lists and text", shared), describe("Everywhere", c.permitted(c.globalKeys()))}
	s.Ask("Keys", widget.Columns(parts, 36, min(c.width, 132)-8), widget.Set("? q", "", func() {}).NoHint())
	s.Widen(128)
}
