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

// zoneStart opens a sequence of no width that no terminal is sent, and no outside text can hold.
const zoneStart = "\x1b[<"

// Zone returns a mark which makes the cells after it answer the mouse, wherever they come to be drawn.
func (s *Shell) Zone(width int, do func(wheel int) tea.Cmd) string {
	s.zones = append(s.zones, zone{y: -1, width: width, do: do})
	return zoneStart + strconv.Itoa(len(s.zones)-1) + "z"
}

// Frame draws a screen, notes where its zones are, and holds it to its size.
func (s *Shell) Frame(width, height int, draw func() string) string {
	s.zones = s.zones[:0]
	lines := strings.Split(draw(), "\n")
	lines = lines[:min(len(lines), height)]
	for y, line := range lines {
		parts, x := strings.Split(line, zoneStart), 0
		for i := 1; i < len(parts); i++ {
			number, rest, _ := strings.Cut(parts[i], "z")
			x, parts[i] = x+ansi.StringWidth(parts[i-1]), rest
			if id, _ := strconv.Atoi(number); id < len(s.zones) {
				s.zones[id].x, s.zones[id].y = x, y
			}
		}
		lines[y] = Fit(simplifyEmoji(strings.Join(parts, "")), width)
	}
	return strings.Join(lines, "\n")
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

// isEmojiModifier reports whether a character changes the emoji before it, on which terminals disagree.
func isEmojiModifier(r rune) bool {
	return r == '\u200d' || r == '\ufe0f' || r == '\u20e3' || 0x1f3fb <= r && r <= 0x1f3ff || 0x1f1e6 <= r && r <= 0x1f1ff || 0xe0020 <= r && r <= 0xe007f
}

// simplifyEmoji draws a joined emoji as its first part and a flag as its letters, in
// the cells that were counted for it, so that no terminal moves a border.
func simplifyEmoji(line string) string {
	if !strings.ContainsFunc(line, isEmojiModifier) {
		return line
	}
	var drawn strings.Builder
	for state := byte(0); line != ""; {
		cluster, width, _, next := ansi.DecodeSequence(line, state, nil)
		if width > 0 { // a keycap starts with a digit, which DecodeSequence takes alone
			cluster, width = ansi.FirstGraphemeCluster(line, ansi.GraphemeWidth)
		}
		if line, state = line[len(cluster):], next; strings.ContainsFunc(cluster, isEmojiModifier) {
			parts := []rune(cluster)
			if cluster = string(parts[0]); 0x1f1e6 <= parts[0] && parts[0] <= 0x1f1ff {
				cluster = strings.Map(func(r rune) rune { return r - 0x1f1e6 + 'A' }, string(parts[:min(len(parts), 2)]))
			} else if isEmojiModifier(parts[0]) {
				cluster = ""
			}
			cluster = Fit(cluster, width)
		}
		drawn.WriteString(cluster)
	}
	return drawn.String()
}
