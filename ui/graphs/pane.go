// Package graphs is the console's view of stored graphs and templates, drawn and checked before they run.
package graphs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Pane is the Graphs view.
type Pane struct {
	shell   *widget.Shell
	readers struct{ list, graph widget.Reader }
	all     []api.GraphChoice
	err     error
	filter  string
	list    widget.List[api.GraphChoice]

	// shown is of the graph that is named, and flaw says why it could not be read.
	named  string
	shown  *api.Preview
	flaw   error
	body   widget.Memo
	zoomed bool
	pager  widget.Pager
}

// New returns the view.
func New(shell *widget.Shell) *Pane {
	return &Pane{shell: shell, list: widget.List[api.GraphChoice]{
		ID:         func(g api.GraphChoice) string { return g.Name },
		Actionable: func(g api.GraphChoice) bool { return !g.Template },
	}}
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Graphs" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicGraphs {
		return nil
	}
	return widget.Read(p.shell, &p.readers.list, api.ListGraphs, op.None{}, func(listed api.Graphs, err error) tea.Cmd {
		if p.err = err; err == nil {
			p.all = listed.Graphs
		}
		return p.setFilter(p.filter)
	})
}

func (p *Pane) setFilter(typed string) tea.Cmd {
	p.filter = typed
	p.list.Replace(slices.DeleteFunc(slices.Clone(p.all), func(g api.GraphChoice) bool { return !widget.Matches(typed, g.Name, g.Description, kindOf(g)) }))
	return p.read()
}

// anyInput stands for the input that a run would get, so that its lack is no finding.
const anyInput = `""`

func (p *Pane) read() tea.Cmd {
	g, chosen := p.list.Selected()
	if !chosen {
		return nil
	}
	return widget.Read(p.shell, &p.readers.graph, api.PreviewGraph, api.Source{Graph: g.Name, Input: anyInput}, func(preview api.Preview, err error) tea.Cmd {
		p.named, p.shown, p.flaw = g.Name, &preview, err
		return nil
	})
}

func kindOf(g api.GraphChoice) string {
	if g.Template {
		return "template"
	}
	return fmt.Sprint("v", g.Versions)
}

// View implements widget.Pane.
func (p *Pane) View(width, height int) string {
	s := p.shell
	listing := widget.Listing{Title: "Graphs", Filter: p.filter, Fault: p.err, Moved: p.read, Empty: "Loading…", Draw: func(i int, selected bool, width int) string {
		marker, name := s.Pointer(selected, p.list.Items[i].Name)
		if width < 32 {
			return marker + " " + name
		}
		return widget.Spread(marker+" "+name, s.Dim.Render(kindOf(p.list.Items[i])), width)
	}}
	return p.list.Beside(p.zoomed, widget.ListWidth(width), width, func(width int) string { return p.list.Box(s, listing, width, height) }, func(width int) string {
		g, _ := p.list.Selected()
		inside := widget.Inside(width)
		text := p.body.Get(s, func() string { return p.render(g, inside) }, g.Name, p.shown, inside)
		section := p.pager.Section(s, g.Name, text, false, inside, height-2)
		section.Title = s.Strong.Render(g.Name) + s.Dim.Render(" "+kindOf(g))
		return s.Box(width, section)
	})
}

func (p *Pane) render(g api.GraphChoice, width int) string {
	s := p.shell
	switch {
	case p.named != g.Name:
		return ""
	case p.flaw != nil:
		return s.Bad.Render("✗ Cannot be read: ") + safe.Text(p.flaw.Error())
	}
	about := safe.Line(g.Description)
	if r := g.Record; r.Runs > 0 {
		about += s.Dim.Render(fmt.Sprintf(" %s: %d good, %d bad.", format.Count(r.Runs, "run"), r.Good, r.Bad))
	}
	return about + "\n\n" + p.drawn(*p.shown, width) + "\n\n" + s.Rule("Spec", width) + "\n" + s.Code(safe.Text(api.Display([]byte(p.shown.Spec))))
}

// drawn has the nodes as a run's tree will, and then what a check found.
func (p *Pane) drawn(preview api.Preview, width int) string {
	s, nameCells, typeCells := p.shell, 0, 0
	for _, step := range preview.Outline {
		nameCells, typeCells = max(nameCells, 2*min(step.Level, 6)+2+len(step.Node)), max(typeCells, len(step.Type))
	}
	var lines []string
	for i, step := range preview.Outline {
		node := widget.Fit(s.Border.Render(format.TreeGuides(preview.Outline, i))+s.Accent.Render("○ ")+step.Node, min(nameCells, width/2))
		lines = append(lines, widget.Fit(node+"  "+s.Dim.Render(widget.Fit(step.Type, typeCells))+s.Dim.Render(" → ")+cmp.Or(step.Note, "end"), width))
	}
	lines = append(lines, "", s.Rule("Check", width))
	for _, finding := range preview.Findings {
		lines = append(lines, s.Warn.Render("! ")+safe.Line(finding.Message))
	}
	if len(preview.Findings) == 0 {
		lines = append(lines, s.Good.Render("✓ ")+"Nothing would go wrong.")
	}
	return strings.Join(lines, "\n")
}
