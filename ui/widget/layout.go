package widget

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"mimir/themes"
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

// SideBySide joins two boxes of one height.
func SideBySide(left, right string) string {
	lines := strings.Split(left, "\n")
	rightLines := strings.Split(right, "\n")
	for i := range min(len(lines), len(rightLines)) {
		lines[i] += rightLines[i]
	}
	return strings.Join(lines, "\n")
}

// Columns lays texts out in as many columns as fit in the width. Each text goes under the shortest column so far.
func Columns(texts []string, columnWidth, width int) string {
	byHeight := func(a, b string) int { return cmp.Compare(strings.Count(a, "\n"), strings.Count(b, "\n")) }
	columns := make([]string, max(min(width/columnWidth, len(texts)), 1))
	for _, text := range texts {
		shortest := slices.Index(columns, slices.MinFunc(columns, byHeight))
		for line := range strings.SplitSeq(text+"\n", "\n") {
			columns[shortest] += Fit(Fit(line, min(columnWidth-1, width)), min(columnWidth, width)) + "\n"
		}
	}
	return strings.TrimRight(lipgloss.JoinHorizontal(lipgloss.Top, columns...), " \n")
}

// Spread puts left and right at the two ends of a line. If they do not fit, left is cut.
func Spread(left, right string, width int) string {
	return Fit(Fit(left, width-ansi.StringWidth(right)-1)+" "+right, width)
}

// Wrap breaks text into lines of at most width cells. A style ends with each line, and goes on in the next.
func Wrap(text string, width int) []string {
	width = max(width, 2)
	text = strings.ReplaceAll(text, "\t", "    ")
	if len(text) <= width && !strings.Contains(text, "\n") {
		return []string{text}
	}

	// ansi.Wrap can leave a line a little too long, and nothing may be cut from view.
	lines := strings.Split(ansi.Hardwrap(ansi.Wrap(text, width, ""), width, true), "\n")
	openStyles := ""
	for i, line := range lines {
		lines[i] = openStyles + line
		for _, style := range styling.FindAllString(line, -1) {
			if style == "\x1b[0m" || style == ansi.ResetStyle {
				openStyles = ""
			} else {
				openStyles += style
			}
		}
		if openStyles != "" {
			lines[i] += ansi.ResetStyle
		}
	}
	return lines
}

// lineLead matches what stands before the text of a line: the sign of a diff or a line number, and any indent.
var lineLead = regexp.MustCompile(`^([-+] |[ ▶] *\d+ )? *`)

// WrapHanging is Wrap for one line, whose later rows start under its text, and so cannot pass for lines of their own.
func WrapHanging(line string, width int) []string {
	line = strings.ReplaceAll(line, "\t", "    ")
	if len(line) <= width {
		return []string{line}
	}
	leadCells := min(ansi.StringWidth(lineLead.FindString(ansi.Strip(line))), width/2)
	if leadCells == 0 {
		return Wrap(line, width)
	}
	rows := Wrap(ansi.TruncateLeft(line, leadCells, ""), width-leadCells)
	return indent(rows, ansi.Truncate(line, leadCells, ""), Fit("", leadCells))
}

var styling = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Rule draws a horizontal line with a heading in it.
func (s *Shell) Rule(heading string, width int) string {
	return s.Dim.Render(ansi.Truncate("─ "+heading+" "+strings.Repeat("─", width), width, ""))
}

// Facts draws rows of a label and a value. It leaves out a row whose value is empty.
func (s *Shell) Facts(rows [][]string, width int) string {
	const margin = 9
	var lines []string
	for _, row := range rows {
		if row[1] == "" {
			continue
		}
		label := s.Dim.Render(Fit(row[0], margin))
		value := Wrap(safe.Line(row[1]), width-margin)
		lines = append(lines, indent(value, label, Fit("", margin))...)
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

// Box frames sections. Its height is the sum of theirs, plus a title line for each and the bottom border.
func (s *Shell) Box(width int, sections ...Section) string {
	var lines []string
	border := s.Border
	for i, section := range sections {
		border = s.Border
		if section.Focused {
			border = s.Accent
		}
		if i == 0 {
			lines = append(lines, section.titleLine(border, "╭", "╮", width))
		} else {
			lines = append(lines, section.titleLine(border, "├", "┤", width))
		}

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
	lines = append(lines, border.Render("╰"+strings.Repeat("─", max(width-2, 0))+"╯"))
	return strings.Join(lines, "\n")
}

// titleLine draws the border above a section, between two corners. The aside is left out if it has little room.
func (section Section) titleLine(border themes.Style, left, right string, width int) string {
	title := padded(section.Title, width-3)
	aside := ""
	if room := width - 4 - ansi.StringWidth(title); room >= 8 {
		aside = padded(section.Aside, room)
	}
	rule := strings.Repeat("─", max(width-2-ansi.StringWidth(title+aside), 0))
	return border.Render(left) + title + border.Render(rule) + aside + border.Render(right)
}

func padded(label string, room int) string {
	if ansi.StringWidth(label) == 0 {
		return ""
	}
	return " " + ansi.Truncate(label, max(room-2, 0), "…") + " "
}

// Backdrop fades what lies behind the open dialog, unless that dialog previews its choices there.
func (s *Shell) Backdrop(pane string) string {
	if p, isPicker := s.Dialog.(*picker); isPicker && p.hasPreviews() {
		return pane
	}
	lines := strings.Split(ansi.Strip(pane), "\n")
	for i, line := range lines {
		lines[i] = s.Border.Render(line)
	}
	return strings.Join(lines, "\n")
}

// Overlay draws front over the middle of back.
func Overlay(back, front string, width int) string {
	rows := strings.Split(back, "\n")
	frontRows := strings.Split(front, "\n")
	top := max((len(rows)-len(frontRows))/2, 0)
	for i, line := range frontRows[:min(len(frontRows), len(rows))] {
		row := rows[top+i]
		covered := ansi.StringWidth(line)
		left := max((width-covered)/2, 0)

		before := ansi.Truncate(row, left, "")
		before += strings.Repeat(" ", left-ansi.StringWidth(before)) // a wide character may have been cut
		after := ansi.TruncateLeft(row, left+covered, "")
		rows[top+i] = Fit(before+ansi.ResetStyle+line+after, width)
	}
	return strings.Join(rows, "\n")
}
