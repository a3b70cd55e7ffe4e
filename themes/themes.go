// Package themes gives the console its colours, by role.
package themes

import (
	"maps"
	"slices"

	"github.com/charmbracelet/lipgloss"
)

// terminal is the theme that suits any background without asking what that is.
const terminal = "terminal"

// Theme is a style for each role. Colour never carries a meaning alone.
type Theme struct {
	Name   string
	Strong Style
	Dim    Style
	Border Style
	Accent Style // focus, keys and work in progress
	Good   Style
	Warn   Style // whatever waits for the operator
	Bad    Style
	Match  Style // what a search found
}

// palette has a colour for each role. Dim and Border are the text's own, fainter, where they have none.
type palette struct{ Dim, Border, Accent, Good, Warn, Bad string }

const highContrast = "high-contrast"

var palettes = map[string]palette{
	terminal:          {"", "", "6", "2", "3", "1"},
	highContrast:      {"", "", "6", "2", "3", "1"},
	"dark":            {"#8b93a7", "#4b5263", "#6cb6ff", "#7ed49a", "#f0c674", "#ff7b86"},
	"light":           {"#656d76", "#afb8c1", "#0b5cad", "#1a7f37", "#8a5a00", "#c62336"},
	"catppuccin":      {"#9399b2", "#585b70", "#89b4fa", "#a6e3a1", "#f9e2af", "#f38ba8"},
	"dracula":         {"#8f9bc7", "#6272a4", "#bd93f9", "#50fa7b", "#f1fa8c", "#ff5555"},
	"gruvbox":         {"#a89984", "#665c54", "#83a598", "#b8bb26", "#fabd2f", "#fb4934"},
	"nord":            {"#97a3ba", "#4c566a", "#88c0d0", "#a3be8c", "#ebcb8b", "#bf616a"},
	"solarized-light": {"#657b83", "#93a1a1", "#268bd2", "#859900", "#b58900", "#dc322f"},
}

func builtIn() []string {
	first := []string{terminal, "dark", "light", highContrast}
	return append(first, slices.DeleteFunc(slices.Sorted(maps.Keys(palettes)), func(name string) bool { return slices.Contains(first, name) })...)
}

func (p palette) theme(name string, stark bool) Theme {
	plain := lipgloss.NewStyle()
	in := func(colour string) Style { return styled(plain.Foreground(lipgloss.Color(colour)).Bold(stark)) }
	quiet := func(colour string) Style {
		return styled(plain.Foreground(lipgloss.Color(colour)).Faint(colour == "" && !stark))
	}
	return Theme{
		Name: name, Strong: Style{}.Bolded(), Dim: quiet(p.Dim), Border: quiet(p.Border),
		Accent: in(p.Accent), Good: in(p.Good), Warn: in(p.Warn), Bad: in(p.Bad), Match: styled(in(p.Warn).Bold(true).Reverse(true)),
	}
}

// Basic returns the theme for a terminal of 16 colours, on which the nearest to another's may be the background.
func (t Theme) Basic() Theme { return palettes[terminal].theme(t.Name, t.Name == highContrast) }

// Colourless returns the theme for NO_COLOR, in which weight does what colour did.
func (t Theme) Colourless() Theme {
	t = palette{}.theme(t.Name, t.Name == highContrast)
	t.Accent, t.Warn, t.Bad = t.Strong, t.Strong, t.Strong
	return t
}
