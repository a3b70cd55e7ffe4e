// Package graphs is the console's pane of stored graphs and templates, drawn and checked before they run.
package graphs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Pane is the Graphs pane.
type Pane struct {
	shell   *widget.Shell
	readers struct{ list, graph widget.Reader }
	list    *widget.ListDetail[api.GraphChoice]

	// preview is of the graph called previewName, and previewErr says why that could not be read.
	previewName string
	preview     *api.Preview
	previewErr  error
	body        widget.Memo
}

// New returns the pane.
func New(shell *widget.Shell) *Pane {
	p := &Pane{shell: shell}
	p.list = widget.NewListDetail(shell, widget.ListOptions[api.GraphChoice]{
		ID:         func(g api.GraphChoice) string { return g.Name },
		Actionable: func(g api.GraphChoice) bool { return !g.Template },
		SearchText: func(g api.GraphChoice) []string { return []string{g.Name, g.Description, kindOf(g)} },
		OnMove:     p.read,
	})
	return p
}

// Title implements widget.Pane.
func (p *Pane) Title() string { return "Graphs" }

// Refresh implements widget.Pane.
func (p *Pane) Refresh(topic op.Topic) tea.Cmd {
	if topic != op.TopicGraphs {
		return nil
	}
	return widget.Read(p.shell, &p.readers.list, api.ListGraphs, op.None{}, func(listed api.Graphs, err error) tea.Cmd {
		return p.list.Load(listed.Graphs, err)
	})
}

// anyInput stands for the input that a run would get, so that the check does not report a missing input.
const anyInput = `""`

// read previews the selected graph.
func (p *Pane) read() tea.Cmd {
	graph, found := p.list.Selected()
	if !found {
		return nil
	}
	source := api.Source{Graph: graph.Name, Input: anyInput}
	return widget.Read(p.shell, &p.readers.graph, api.PreviewGraph, source, func(preview api.Preview, err error) tea.Cmd {
		p.previewName = graph.Name
		p.preview = &preview
		p.previewErr = err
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
	listing := widget.Listing{Title: "Graphs", Width: widget.ListWidth(width) + 1, Draw: p.row, Empty: "Loading…"}
	return p.list.View(width, height, listing, p.detail)
}

func (p *Pane) row(i int, selected bool, width int) string {
	graph := p.list.Items[i]
	marker, name := p.shell.Pointer(selected, graph.Name)
	if width < 32 {
		return marker + " " + name
	}
	return widget.Spread(marker+" "+name, p.shell.Dim.Render(kindOf(graph)), width)
}

func (p *Pane) detail(graph api.GraphChoice, width int) widget.Detail {
	s := p.shell
	return widget.Detail{
		Subject: graph.Name,
		Title:   s.Strong.Render(graph.Name) + s.Dim.Render(" "+kindOf(graph)),
		Text:    p.body.Get(s, func() string { return p.render(graph, width) }, graph.Name, p.preview, width),
	}
}

func (p *Pane) render(graph api.GraphChoice, width int) string {
	s := p.shell
	switch {
	case p.previewName != graph.Name:
		return ""
	case p.previewErr != nil:
		return s.Bad.Render("✗ Cannot be read: ") + safe.Text(p.previewErr.Error())
	}
	about := safe.Line(graph.Description)
	if record := graph.Record; record.Runs > 0 {
		about += s.Dim.Render(fmt.Sprintf(" %s: %d good, %d bad.", format.Count(record.Runs, "run"), record.Good, record.Bad))
	}
	spec := p.styleSpec(p.preview.Source)
	return about + "\n\n" + p.outline(*p.preview, width) + "\n\n" + s.Rule("Spec", width) + "\n" + spec
}

// outline draws the flow, and then what the check found.
func (p *Pane) outline(preview api.Preview, width int) string {
	s := p.shell
	lines := []string{drawFlow(s, preview.GraphDetail, width), "", s.Rule("Check", width)}
	// The check had no real input, so a key that only an input can supply is no fault.
	var needed, problems []string
	for _, finding := range preview.Findings {
		if finding.Key == "" {
			problems = append(problems, s.Warn.Render("! ")+safe.Line(finding.Message))
		} else if name := strings.Replace(finding.Key, graph.InputKey, "input", 1); !slices.Contains(needed, name) {
			needed = append(needed, name)
		}
	}
	if problems == nil {
		problems = []string{s.Good.Render("✓ ") + "No problems found."}
	}
	if needed != nil {
		problems = append(problems, "Its input or rows must supply "+safe.Line(strings.Join(needed, ", "))+".")
	}
	return strings.Join(append(lines, problems...), "\n")
}

var yamlLine = regexp.MustCompile(`(?m)^([ -]*)(?:([\w.-]+:)( .*)?|(#.*))$`)

// styleSpec colours JSON as code. In YAML it marks only keys and comments, since most of the rest is prose.
func (p *Pane) styleSpec(spec string) string {
	s := p.shell
	spec = safe.Text(strings.TrimSpace(spec))
	if strings.HasPrefix(spec, "{") {
		return s.Code(spec)
	}
	return yamlLine.ReplaceAllStringFunc(spec, func(line string) string {
		parts := yamlLine.FindStringSubmatch(line)
		return parts[1] + s.Accent.Render(parts[2]) + parts[3] + s.Dim.Render(parts[4])
	})
}
