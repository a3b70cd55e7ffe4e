package code

import (
	"cmp"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

const (
	// shownBytes keeps wrapping quick on a large result.
	shownBytes  = 128 << 10
	listedCalls = 20
)

// viewItem draws the selected item. While a call is shown, the source around that call is above it.
func (p *Pane) viewItem(selected item, width, height int) string {
	s := p.shell
	inside := widget.Inside(width)
	title := s.Strong.Render(selected.name())
	rows := height - 2

	var sections []widget.Section
	if p.call > 0 {
		call := p.shown.Calls[p.call-1]
		lines := p.sourceAround(call.Line, min(height/3, 9), inside)
		sections = append(sections, widget.Section{Title: title, Lines: lines, Height: len(lines)})
		rows -= len(lines) + 1
		title = s.Strong.Render(fmt.Sprintf("Call %d of %d", p.call, len(p.shown.Calls))) + " " + call.Function
	}

	render := func() string { return p.render(selected, inside) }
	detail := widget.Detail{
		Subject: fmt.Sprint(selected.name(), p.call),
		Title:   title,
		Text:    p.body.Get(s, render, selected.name(), selected.template.Source, p.reads, p.call, inside),
		Growing: p.call == 0 && p.shown.Status == api.ScriptRunning,
	}
	sections = append(sections, p.list.DetailSection(detail, width, rows))
	return s.Box(width, sections...)
}

func (p *Pane) render(selected item, width int) string {
	s := p.shell
	script := p.shown
	if selected.ID == "" {
		advice := s.Dim.Render("A template. Agents run it by its name; r runs it with your input.")
		return p.numbered(selected.template.Source, 0) + "\n\n" + advice
	}
	if script.ID == "" {
		return "" // it has not been read yet
	}

	var sections []string
	add := func(heading, text string) {
		if text != "" {
			sections = append(sections, s.Rule(heading, width)+"\n"+text)
		}
	}
	if p.call > 0 {
		call := script.Calls[p.call-1]
		add("Arguments", p.json(call.Arguments))
		add("Result, after "+format.Took(call.TookMS), p.json(call.Value))
		add("Error", safe.Text(call.Error))
		add("Printed before it", p.output(script.Logs[:min(call.Printed, len(script.Logs))]))
		return strings.Join(sections, "\n\n")
	}

	sections = append(sections, s.Facts(format.ScriptFacts(script), width))
	add("Error", safe.Text(strings.TrimSpace(script.Message+"\n"+script.DescribeRollback())))
	add("Result", p.json(script.Value))
	add("Source", p.numbered(script.Source, 0))
	add("Input", p.json(script.Input))
	add("Calls", p.calls())
	add("Printed", p.output(script.Logs))
	return strings.Join(sections, "\n\n")
}

func (p *Pane) json(value []byte) string {
	if len(value) == 0 {
		return ""
	}
	return p.shell.Code(safe.Text(fmt.Sprintf("%.*s", shownBytes, api.Indented(value))))
}

func (p *Pane) output(lines []api.LogLine) string {
	const maxLines = 500
	return format.Lines(lines[max(len(lines)-maxLines, 0):], func(line api.LogLine) string {
		text := safe.Text(fmt.Sprintf("%.2000s", line.Text))
		if line.IsError {
			return p.shell.Bad.Render("! ") + text
		}
		return text
	})
}

// calls lists the last calls of the shown execution.
func (p *Pane) calls() string {
	calls := p.shown.Calls
	omitted := max(len(calls)-listedCalls, 0)
	text := format.Lines(calls[omitted:], p.callLine)
	if omitted > 0 {
		text = p.shell.Dim.Render(format.Count(omitted, "earlier call")) + "\n" + text
	}
	return text
}

func (p *Pane) callLine(call api.ScriptCall) string {
	status := api.ScriptCompleted
	if call.Error != "" {
		status = api.ScriptFailed
	} else if call.Value == nil {
		status = api.ScriptRunning
	}
	sign, style := statusSign(p.shell, status)
	facts := fmt.Sprintf("  line %d, %s", call.Line, format.Took(call.TookMS))
	return style.Render(sign) + " " + call.Function + p.shell.Dim.Render(facts)
}

// numbered draws source code with line numbers. It points at the marked line, unless that is zero.
func (p *Pane) numbered(source string, marked int) string {
	s := p.shell
	lines := strings.Split(strings.TrimRight(safe.Visible(source), "\n"), "\n")
	for i, line := range lines {
		gutter := s.Dim.Render(fmt.Sprintf(" %3d ", i+1))
		if i+1 == marked {
			gutter = s.Accent.Render(fmt.Sprintf("▶%3d ", i+1))
		}
		lines[i] = gutter + s.Code(line)
	}
	return strings.Join(lines, "\n")
}

func (p *Pane) sourceAround(line, height, width int) []string {
	lines := strings.Split(p.numbered(p.shown.Source, line), "\n")
	first := max(min(cmp.Or(line, 1)-1-height/2, len(lines)-height), 0)
	lines = lines[first:min(first+height, len(lines))]
	for i := range lines {
		lines[i] = widget.Fit(lines[i], width)
	}
	return lines
}
