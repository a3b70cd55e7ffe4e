package graphs

import (
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// maxLanes is how many lines can run side by side. A wider graph is drawn with its routes in words alone.
const maxLanes = 12

// flow draws a graph from top to bottom. Each route to a later node is a line in a lane of its own.
type flow struct {
	shell *widget.Shell
	// lanes has the node to which each lane leads, or nothing for a free lane.
	lanes  []string
	placed map[string]bool
	rows   []flowRow
}

type flowRow struct{ lines, label string }

func drawFlow(s *widget.Shell, g api.GraphDetail, width int) string {
	f := flow{shell: s, placed: map[string]bool{}}
	for _, step := range g.Outline {
		f.addNode(step, g.Routes[step.Node])
	}

	var drawn []string
	for _, row := range f.rows {
		lines := strings.TrimRight(row.lines, " ")
		if len(f.lanes) > maxLanes {
			lines = format.If(strings.Contains(lines, "○"), "○")
		}
		margin := 2*min(len(f.lanes), maxLanes) + 1
		if len(f.lanes) > maxLanes {
			margin = 2
		}
		before, after, isNode := strings.Cut(widget.Fit(lines, margin), "○")
		lines = s.Dim.Render(before) + format.If(isNode, s.Accent.Render("○")+s.Dim.Render(after))
		for _, label := range widget.Wrap(row.label, width-margin) {
			drawn = append(drawn, strings.TrimRight(lines+label, " "))
			lines = widget.Fit("", margin)
		}
	}
	return strings.Join(drawn, "\n")
}

// cells returns a row in which every line goes straight on.
func (f *flow) cells() []rune {
	cells := []rune(strings.Repeat(" ", 2*len(f.lanes)))
	for i, target := range f.lanes {
		if target != "" {
			cells[2*i] = '│'
		}
	}
	return cells
}

// join draws a horizontal line between two lanes.
func join(cells []rune, from, to int) {
	for i := 2*from + 1; i < 2*to; i++ {
		switch cells[i] {
		case ' ':
			cells[i] = '─'
		case '│':
			cells[i] = '┼'
		case '╯':
			cells[i] = '┴'
		}
	}
}

// freeLane returns the first free lane from one on, and adds one if there is none.
func (f *flow) freeLane(from int) int {
	if at := slices.Index(f.lanes[from:], ""); at >= 0 {
		return from + at
	}
	f.lanes = append(f.lanes, "")
	return len(f.lanes) - 1
}

func (f *flow) addNode(step api.Step, routes []graph.Route) {
	s := f.shell
	lane := slices.Index(f.lanes, step.Node)
	if lane < 0 {
		lane = f.freeLane(0)
	}
	f.lanes[lane] = step.Node
	f.mergeInto(lane)
	f.placed[step.Node] = true

	cells := f.cells()
	cells[2*lane] = '○'
	label := s.Strong.Render(safe.Line(step.Node)) + "  " + s.Dim.Render(step.Type)
	isPlain := len(routes) == 1 && routes[0].When == "" && !f.placed[routes[0].To]
	if isPlain {
		f.lanes[lane] = format.If(routes[0].To != graph.End, routes[0].To)
		f.rows = append(f.rows, flowRow{lines: string(cells), label: label + s.Dim.Render(" → "+nameOf(routes[0].To))})
		return
	}
	f.rows = append(f.rows, flowRow{lines: string(cells), label: label})
	for i, route := range routes {
		f.addRoute(lane, route, i == len(routes)-1)
	}
}

// mergeInto ends the other lanes that lead to the same node as a lane.
func (f *flow) mergeInto(lane int) {
	cells := f.cells()
	isMerged := false
	for other := lane + 1; other < len(f.lanes); other++ {
		if f.lanes[other] == f.lanes[lane] {
			f.lanes[other] = ""
			cells[2*lane] = '├'
			cells[2*other] = '╯'
			join(cells, lane, other)
			isMerged = true
		}
	}
	if isMerged {
		f.rows = append(f.rows, flowRow{lines: string(cells)})
	}
}

// addRoute draws a route from the node in a lane. The last route stays in that lane.
func (f *flow) addRoute(lane int, route graph.Route, isLast bool) {
	s := f.shell
	arrow := "→ "
	if f.placed[route.To] {
		arrow = "↺ back to "
	}
	goesOn := route.To != graph.End && !f.placed[route.To]
	branch := lane
	if goesOn && !isLast {
		branch = f.freeLane(lane)
	}

	cells := f.cells()
	switch {
	case branch != lane:
		cells[2*lane] = '├'
		cells[2*branch] = '╮'
		join(cells, lane, branch)
	case !goesOn && isLast:
		copy(cells[2*lane:], []rune("╰╴"))
	case !goesOn:
		copy(cells[2*lane:], []rune("├╴"))
	}
	if goesOn || isLast {
		f.lanes[branch] = format.If(goesOn, route.To)
	}
	condition := format.If(route.When != "", s.Warn.Render(safe.Line(route.When))+" ")
	f.rows = append(f.rows, flowRow{lines: string(cells), label: "  " + condition + s.Dim.Render(arrow+nameOf(route.To))})
}

func nameOf(target string) string {
	if target == graph.End {
		return "end"
	}
	return safe.Line(target)
}
