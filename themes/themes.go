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

// palette has a colour for each role. Where Dim or Border is empty, it is the text's own colour, fainter.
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

// builtIn lists the built-in themes: the four general ones, and then the rest by name.
func builtIn() []string {
	names := []string{terminal, "dark", "light", highContrast}
	for _, name := range slices.Sorted(maps.Keys(palettes)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// theme makes the styles of a palette. With bold, colours are bold and nothing is faint.
func (p palette) theme(name string, bold bool) Theme {
	plain := lipgloss.NewStyle()
	coloured := func(colour string) Style { return styled(plain.Foreground(lipgloss.Color(colour)).Bold(bold)) }
	muted := func(colour string) Style {
		return styled(plain.Foreground(lipgloss.Color(colour)).Faint(colour == "" && !bold))
	}
	return Theme{
		Name:   name,
		Strong: Style{}.Bolded(),
		Dim:    muted(p.Dim),
		Border: muted(p.Border),
		Accent: coloured(p.Accent),
		Good:   coloured(p.Good),
		Warn:   coloured(p.Warn),
		Bad:    coloured(p.Bad),
		Match:  styled(coloured(p.Warn).Bold(true).Reverse(true)),
	}
}

// Basic returns the theme for a terminal of 16 colours, where the nearest match to a colour may be the background.
func (t Theme) Basic() Theme { return palettes[terminal].theme(t.Name, t.Name == highContrast) }

// Colourless returns the theme for NO_COLOR, in which weight does what colour did.
func (t Theme) Colourless() Theme {
	t = palette{}.theme(t.Name, t.Name == highContrast)
	t.Accent = t.Strong
	t.Warn = t.Strong
	t.Bad = t.Strong
	return t
}
