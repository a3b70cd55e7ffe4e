package widget

import (
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// zone is a stretch of one row that answers the mouse. wheel is zero for a click.
type zone struct {
	x, y, width int
	do          func(wheel int) tea.Cmd
}

// zoneStart opens an escape sequence of no width. Frame removes it, and safe keeps it out of outside text.
const zoneStart = "\x1b[<"

// Zone returns a marker that makes the cells after it answer the mouse, wherever they end up on the screen.
func (s *Shell) Zone(width int, do func(wheel int) tea.Cmd) string {
	s.zones = append(s.zones, zone{y: -1, width: width, do: do})
	return zoneStart + strconv.Itoa(len(s.zones)-1) + "z"
}

// Frame draws a screen, notes where its zones are, and cuts or pads it to its size.
func (s *Shell) Frame(width, height int, draw func() string) string {
	s.zones = s.zones[:0]
	lines := strings.Split(draw(), "\n")
	lines = lines[:min(len(lines), height)]
	for y, line := range lines {
		lines[y] = Fit(simplifyEmoji(s.locateZones(line, y)), width)
	}
	return strings.Join(lines, "\n")
}

// locateZones records the position of each zone in a row, and returns the row without the markers.
func (s *Shell) locateZones(line string, y int) string {
	parts := strings.Split(line, zoneStart)
	x := 0
	for i := 1; i < len(parts); i++ {
		x += ansi.StringWidth(parts[i-1])
		number, rest, _ := strings.Cut(parts[i], "z")
		parts[i] = rest
		if id, _ := strconv.Atoi(number); id < len(s.zones) {
			s.zones[id].x = x
			s.zones[id].y = y
		}
	}
	return strings.Join(parts, "")
}

// Point acts on the mouse at a cell of the last frame.
func (s *Shell) Point(x, y, wheel int) tea.Cmd {
	for _, z := range s.zones { // a tab is noted before the row that it is in
		if z.y == y && z.x <= x && x < z.x+z.width {
			return z.do(wheel)
		}
	}
	return nil
}
