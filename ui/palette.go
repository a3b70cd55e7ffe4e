package ui

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/ui/widget"
)

// openPalette offers every key by its description: first the keys that can act, then the refused keys,
// and last the keys of other panes.
func (c *console) openPalette() {
	selection := c.selection()
	own, shared := splitShared(c.keys())

	var available, refused []widget.Choice
	offered := map[string]bool{} // the descriptions in available
	for _, k := range slices.Concat(own, shared) {
		action := k.Help().Desc
		if k.Help().Key == ":" || offered[action] {
			continue
		}
		choice := widget.Choice{Name: action, Aside: k.Help().Key, Detail: k.Refusal}
		if k.Refusal != "" {
			choice.Choose = func() tea.Cmd { return c.perform(action) }
			refused = append(refused, choice)
			continue
		}
		choice.Choose = func() tea.Cmd { return c.performOn(selection, action) }
		available = append(available, choice)
		offered[action] = true
	}
	c.shell.Pick("Commands")(slices.Concat(available, refused, c.keysElsewhere()))
}

// keysElsewhere offers the keys of the other panes.
func (c *console) keysElsewhere() []widget.Choice {
	var choices []widget.Choice
	for _, pane := range slices.Concat(c.panes, c.views) {
		if pane != c.current {
			choices = append(choices, c.choicesLeadingTo(pane, pane.Title(), pane.Keys())...)
		}
	}
	choices = append(choices, c.choicesLeadingTo(c.memory, "Memory's Review", c.memory.ReviewKeys())...)
	return append(choices, c.choicesLeadingTo(c.memory, "Memory's Folders", c.memory.FolderKeys())...)
}

// choicesLeadingTo returns a choice for each of a pane's own keys. A choice only switches to the pane and names
// the key, because the user has not yet seen what the key would act on.
func (c *console) choicesLeadingTo(pane widget.Pane, paneName string, keys []widget.Key) []widget.Choice {
	own, _ := splitShared(keys)
	var choices []widget.Choice
	for _, k := range own {
		help := k.Help()
		lead := func() tea.Cmd {
			next := c.switchTo(pane)
			c.shell.Notify(c.shell.Accent, fmt.Sprintf("in %s, %s is the key for %q", paneName, help.Key, help.Desc))
			return next
		}
		choices = append(choices, widget.Choice{Name: paneName + ": " + help.Desc, Aside: help.Key, Choose: lead})
	}
	return choices
}

// splitShared separates a pane's own keys from the keys that every list or text has.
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

// selection returns the id of the approval or the session that a key would act on. That can change while the palette
// is open.
func (c *console) selection() string {
	if pane, changesByItself := c.current.(interface{ Selected() string }); changesByItself {
		return pane.Selected()
	}
	return ""
}

// performOn is perform, unless the selection is no longer what it was when the palette opened.
func (c *console) performOn(selection, action string) tea.Cmd {
	if c.selection() != selection {
		c.shell.Notify(c.shell.Warn, "the selection changed meanwhile; look, then choose again")
		return nil
	}
	return c.perform(action)
}

func (c *console) perform(action string) tea.Cmd {
	return c.act(func(k widget.Key) bool { return k.Help().Desc == action }, false)
}

func (c *console) showHelp() {
	const columnWidth, maxWidth = 36, 128
	own, shared := splitShared(c.paneKeys())
	groups := []string{
		c.describeKeys(c.current.Title(), own),
		c.describeKeys("Lists and text", shared),
		c.describeKeys("Everywhere", c.permitted(c.globalKeys())),
	}
	body := widget.Columns(groups, columnWidth, widget.Inside(min(c.width-4, maxWidth)))
	c.shell.Ask("Keys", body, widget.Set("? q", "", func() {}).NoHint())
	c.shell.Widen(maxWidth)
}

// describeKeys lists keys under a title, with the refused keys dimmed.
func (c *console) describeKeys(title string, keys []widget.Key) string {
	s := c.shell
	margin := 0
	for _, k := range keys {
		margin = max(margin, len(strings.Join(k.Keys(), " "))+2)
	}
	lines := []string{s.Strong.Render(title)}
	for _, k := range keys {
		description := k.Help().Desc
		if k.Refusal != "" {
			description = s.Dim.Render(description)
		}
		lines = append(lines, s.Accent.Render(widget.Fit(strings.Join(k.Keys(), " "), margin))+description)
	}
	return strings.Join(lines, "\n")
}
