package ui

import (
	"os"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/widget"
)

// applyTheme shows a theme as well as the terminal can.
func (c *console) applyTheme(name string) {
	theme, err := themes.Load(name, c.options.ThemeFolder)
	switch {
	case os.Getenv("NO_COLOR") != "":
		lipgloss.SetColorProfile(termenv.ANSI) // or there would be no bold and no reverse either
		theme = theme.Colourless()
	case lipgloss.ColorProfile() == termenv.ANSI:
		theme = theme.Basic()
	}
	if c.shell.SetTheme(theme); err != nil {
		c.shell.Report("", err)
	}
}

func (c *console) switchTheme(name string) tea.Cmd {
	c.applyTheme(name)
	return c.runs.Refresh(op.TopicRuns) // a step's text is styled as it is read
}

// pickTheme shows each theme as the cursor meets it. A file is read anew each time, so edits can be tried at once.
func (c *console) pickTheme() {
	before := c.shell.Name
	var choices []widget.Choice
	for _, name := range themes.Names(c.options.ThemeFolder) {
		choices = append(choices, widget.Choice{Name: name, Current: name == before, Preview: func() tea.Cmd { return c.switchTheme(name) }, Choose: func() tea.Cmd {
			if !c.shell.ReadOnly {
				c.shell.Report(name+" is the theme, and the choice is saved", c.options.SaveTheme(name))
			}
			return c.switchTheme(name)
		}})
	}
	c.shell.Pick("Theme")(choices)
	c.shell.OnCancel(func() tea.Cmd { return c.switchTheme(before) })
}
