package approvals

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// wideScreen is the width from which the queue has room for its questions beside the selected approval.
const wideScreen = 150

const maxWhereCells = 20

// group is the pending approvals of one run, or of one agent outside the runs.
type group struct {
	// place orders the groups. It stays while any of the group is pending, so that no group moves under the user.
	place, pending int
	// whereCells is the width that lines up its questions.
	whereCells int
}

func groupOf(a api.Approval) string {
	ask := askOf(a)
	return cmp.Or(a.RunID, ask.Run, ask.Agent+"\n"+ask.Session+"\n"+ask.Project)
}

// grouped returns the pending approvals by group, with the items of a map in their own order.
func (p *Pane) grouped(pending []api.Approval) []api.Approval {
	earlier := p.groups
	p.groups = map[string]group{}
	for _, a := range pending {
		key := groupOf(a)
		g, isCounted := p.groups[key]
		if known, isKnown := earlier[key]; isKnown {
			g.place = known.place
		} else if !isCounted {
			p.lastPlace++
			g.place = p.lastPlace
		}
		g.pending++
		step, _, _ := strings.Cut(a.Step, "#")
		g.whereCells = max(g.whereCells, min(len(format.StepPath(step)), maxWhereCells))
		p.groups[key] = g
	}

	byGroup := map[int][]api.Approval{}
	for _, a := range pending {
		place := p.groups[groupOf(a)].place
		byGroup[place] = append(byGroup[place], a)
	}
	var sorted []api.Approval
	for _, place := range slices.Sorted(maps.Keys(byGroup)) {
		slices.SortStableFunc(byGroup[place], func(a, b api.Approval) int {
			return format.ItemOf(a.Step) - format.ItemOf(b.Step)
		})
		sorted = append(sorted, byGroup[place]...)
	}
	return sorted
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	const advice = "Agents' questions and permission prompts land here, " +
		"and so do runs that reach a human_approval node. C connects an agent."
	listing := widget.Listing{
		Title:   "Approvals",
		Count:   format.If(p.Pending() > 0, fmt.Sprint(p.Pending(), " waiting")),
		Width:   width * 9 / 20,
		Heading: p.heading,
		Draw:    p.row,
		Empty:   "Nothing waits for you.\n\n" + p.shell.Dim.Render(advice),
	}
	selected, found := p.list.Selected()
	if width >= wideScreen || !found || p.list.Zoomed {
		return p.list.ViewWith(width, height, listing, p.viewApproval)
	}
	const frame = 2
	listHeight := p.linesOfList(max(height/3-1, 2)) + frame
	return p.list.ListBox(width, listHeight, listing) + "\n" + p.viewApproval(selected, width, height-listHeight)
}

// linesOfList counts the lines that the list needs with its headings, up to a limit.
func (p *Pane) linesOfList(limit int) (lines int) {
	for i := 0; i < len(p.list.Items) && lines < limit; i++ {
		lines++
		if i == 0 || p.heading(i) != p.heading(i-1) {
			lines++
		}
	}
	return min(lines, limit)
}

// heading names the group of the approval at an index.
func (p *Pane) heading(i int) string {
	a := p.list.Items[i]
	if !format.IsPending(a) {
		return "decided"
	}
	name := format.Join(a.Graph, a.RunID)
	if ask := askOf(a); a.RunID == "" && ask.Run != "" {
		name = ask.Run
	} else if a.RunID == "" {
		name = format.Join(ask.Agent, cmp.Or(a.SessionTitle, ask.Project))
	}
	pending := p.groups[groupOf(a)].pending
	return format.Join(safe.VisibleLine(name), format.If(pending > 1, fmt.Sprint(pending, " waiting")))
}

func (p *Pane) row(i int, selected bool, width int) string {
	s := p.shell
	a := p.list.Items[i]
	line := p.lineOf(a)
	since := a.CreatedAt
	if !format.IsPending(a) {
		since = a.DecidedAt
		line.About = format.Join(cmp.Or(a.Graph, askOf(a).Agent), line.About)
	}

	sign, style := statusSign(s, a)
	marker, asked := s.Pointer(selected, line.Asked)
	where := s.Dim.Render(fmt.Sprintf("%-*s  ", p.groups[groupOf(a)].whereCells, line.Where))
	text := format.If(line.Where != "", where) + asked
	const signAndAge, leastForAbout = 9, 12
	if width-signAndAge-lipgloss.Width(text) >= min(lipgloss.Width(line.About), leastForAbout) {
		text += "  " + s.Dim.Render(line.About)
	}
	return widget.Spread(marker+style.Render(sign)+" "+text, s.Dim.Render(format.Age(time.Since(since))), width)
}

func statusSign(s *widget.Shell, a api.Approval) (sign string, style themes.Style) {
	switch a.Status {
	case api.ApprovalPending:
		if a.InTerminal {
			return "◇", s.Warn
		}
		return "◆", s.Warn
	case api.ApprovalApproved:
		return "✓", s.Good
	case api.ApprovalRejected:
		return "✗", s.Bad
	default:
		return "⊘", s.Dim
	}
}
