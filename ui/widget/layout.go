package widget

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"mimir/ui/safe"
)

// Fit cuts or pads a line to exactly width cells.
func Fit(line string, width int) string {
	cells := ansi.StringWidth(line)
	if cells > width {
		line = ansi.Truncate(line, max(width, 0), "…")
		cells = ansi.StringWidth(line)
	}
	return line + strings.Repeat(" ", max(width-cells, 0))
}

// SideBySide isEmojiModifier two boxes of one height.
func SideBySide(left, right string) string {
	lines, others := strings.Split(left, "\n"), strings.Split(right, "\n")
	for i := range min(len(lines), len(others)) {
		lines[i] += others[i]
	}
	return strings.Join(lines, "\n")
}

// Columns sets texts side by side, in as many columns of that width as fit, and the rest under the shortest.
func Columns(texts []string, each, width int) string {
	columns := make([]string, max(min(width/each, len(texts)), 1))
	for _, text := range texts {
		i := slices.Index(columns, slices.MinFunc(columns, func(a, b string) int { return cmp.Compare(strings.Count(a, "\n"), strings.Count(b, "\n")) }))
		for line := range strings.SplitSeq(text+"\n", "\n") {
			columns[i] += Fit(line, min(each, width)) + "\n"
		}
	}
	return strings.TrimRight(lipgloss.JoinHorizontal(lipgloss.Top, columns...), " \n")
}

// Spread puts left and right at the two ends of a line. Left gives way.
func Spread(left, right string, width int) string {
	return Fit(Fit(left, width-ansi.StringWidth(right)-1)+" "+right, width)
}

// Wrap breaks text into lines of at most width cells. A style ends with each line, and goes on in the next.
func Wrap(text string, width int) []string {
	width, text = max(width, 2), strings.ReplaceAll(text, "\t", "    ")
	if len(text) <= width && !strings.Contains(text, "\n") {
		return []string{text}
	}
	// Wrap can leave a line a little too long, and nothing may be cut from view.
	lines, open := strings.Split(ansi.Hardwrap(ansi.Wrap(text, width, ""), width, true), "\n"), ""
	for i, line := range lines {
		lines[i] = open + line
		for _, style := range styling.FindAllString(line, -1) {
			if open += style; style == "\x1b[0m" || style == ansi.ResetStyle {
				open = ""
			}
		}
		if open != "" {
			lines[i] += ansi.ResetStyle
		}
	}
	return lines
}

var styling = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Rule is a heading on a line across.
func (s *Shell) Rule(heading string, width int) string {
	return s.Dim.Render(ansi.Truncate("─ "+heading+" "+strings.Repeat("─", width), width, ""))
}

// Facts sets out the labels that have a value.
func (s *Shell) Facts(rows [][]string, width int) string {
	const margin = 9
	var lines []string
	for _, row := range rows {
		if row[1] != "" {
			lines = append(lines, indent(Wrap(safe.Line(row[1]), width-margin), s.Dim.Render(Fit(row[0], margin)), Fit("", margin))...)
		}
	}
	return strings.Join(lines, "\n")
}

// ListWidth is how much of a pane its list takes.
func ListWidth(width int) int { return min(max(width/4, 27), 44) }

// Section is a titled part of a box.
type Section struct {
	Title, Aside string
	Lines        []string
	Height       int
	Focused      bool
	// Mouse, unless it is nil, is told of a click on a row, or of a turn of the wheel.
	Mouse func(row, wheel int) tea.Cmd
}

// Inside is the width that a box leaves for its lines.
func Inside(width int) int { return max(width-4, 1) }

// Box frames sections. Its height is theirs, plus one for each and one more.
func (s *Shell) Box(width int, sections ...Section) string {
	var lines []string
	border := s.Border
	for i, section := range sections {
		if border = s.Border; section.Focused {
			border = s.Accent
		}
		left, right := "├", "┤"
		if i == 0 {
			left, right = "╭", "╮"
		}
		title, aside := padded(section.Title, width-3), ""
		if room := width - 4 - ansi.StringWidth(title); room >= 8 {
			aside = padded(section.Aside, room)
		}
		rule := strings.Repeat("─", max(width-2-ansi.StringWidth(title+aside), 0))
		lines = append(lines, border.Render(left)+title+border.Render(rule)+aside+border.Render(right))
		side := border.Render("│")
		for row := range section.Height {
			line := ""
			if row < len(section.Lines) {
				line = section.Lines[row]
			}
			zone := ""
			if section.Mouse != nil {
				zone = s.Zone(width, func(wheel int) tea.Cmd { return section.Mouse(row, wheel) })
			}
			lines = append(lines, zone+side+" "+Fit(line, Inside(width))+" "+side)
		}
	}
	return strings.Join(append(lines, border.Render("╰"+strings.Repeat("─", max(width-2, 0))+"╯")), "\n")
}

func padded(label string, room int) string {
	if ansi.StringWidth(label) == 0 {
		return ""
	}
	return " " + ansi.Truncate(label, max(room-2, 0), "…") + " "
}

// Overlay draws front over the middle of back.
func Overlay(back, front string, width int) string {
	rows, over := strings.Split(back, "\n"), strings.Split(front, "\n")
	top := max((len(rows)-len(over))/2, 0)
	for i, line := range over[:min(len(over), len(rows))] {
		covered := ansi.StringWidth(line)
		left, row := max((width-covered)/2, 0), rows[top+i]
		before := ansi.Truncate(row, left, "")
		rows[top+i] = Fit(before+strings.Repeat(" ", left-ansi.StringWidth(before))+ansi.ResetStyle+line+ansi.TruncateLeft(row, left+covered, ""), width)
	}
	return strings.Join(rows, "\n")
}
