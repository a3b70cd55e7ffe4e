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

// applyTheme loads a theme, and adapts it to the colours that the terminal has.
func (c *console) applyTheme(name string) {
	theme, err := themes.Load(name, c.options.ThemeFolder)
	switch {
	case os.Getenv("NO_COLOR") != "":
		lipgloss.SetColorProfile(termenv.ANSI) // or there would be no bold and no reverse either
		theme = theme.Colourless()
	case lipgloss.ColorProfile() == termenv.ANSI:
		theme = theme.Basic()
	}
	c.shell.SetTheme(theme)
	if err != nil {
		c.shell.Report("", err)
	}
}

func (c *console) switchTheme(name string) tea.Cmd {
	c.applyTheme(name)
	return c.runs.Refresh(op.TopicRuns) // a step's text is styled as it is read
}

// pickTheme previews each theme as the cursor reaches it. A theme's file is read each time, so edits show at once.
func (c *console) pickTheme() {
	before := c.shell.Name
	var choices []widget.Choice
	for _, name := range themes.Names(c.options.ThemeFolder) {
		choices = append(choices, widget.Choice{
			Name:    name,
			Current: name == before,
			Preview: func() tea.Cmd { return c.switchTheme(name) },
			Choose:  func() tea.Cmd { return c.chooseTheme(name) },
		})
	}
	c.shell.Pick("Theme")(choices)
	c.shell.OnCancel(func() tea.Cmd { return c.switchTheme(before) })
}

func (c *console) chooseTheme(name string) tea.Cmd {
	if !c.shell.ReadOnly {
		err := c.options.SaveTheme(name)
		c.shell.Report(name+" is the theme, and the choice is saved", err)
	}
	return c.switchTheme(name)
}
