package runs

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// view draws the tree of steps with the text of the selected step below it, or when zoomed, only the text.
func (w *watch) view(width, height int, focused, zoomed bool) string {
	s := w.shell
	if zoomed {
		text := w.textSection(width, height-2)
		text.Focused = true
		return s.Box(width, text)
	}

	inside := widget.Inside(width)
	lines := w.heading(inside)
	headingRows := len(lines)
	room := height - 3 - headingRows
	stepRows := max(min(len(w.steps.Items), room*2/3), 1)
	columns := w.measure(inside)
	drawStep := func(i int, selected bool) string { return w.row(i, selected, columns) }
	lines = append(lines, w.steps.Lines(stepRows, drawStep)...)

	stepAt := func(row int) (int, bool) { return w.steps.Top() + row - headingRows, row >= headingRows }
	tree := widget.Section{
		Title:   w.steps.Title(w.detail.Graph),
		Aside:   w.totals(stepRows),
		Lines:   lines,
		Height:  len(lines),
		Focused: focused,
		Mouse:   w.steps.Mouse(stepAt, w.open),
	}
	text := w.textSection(width, max(height-3-len(lines), 0))
	text.Focused = focused
	return s.Box(width, tree, text)
}

func (w *watch) totals(rows int) string {
	d := w.detail
	facts := []string{fmt.Sprintf("%d/%d", d.NodesDone, d.NodesTotal), format.Took(w.clock()), "", ""}
	if tokens := d.PromptTokens + d.CompletionTokens; tokens > 0 {
		facts[2] = format.Join(format.Amount(tokens)+" tokens", format.Cost(d.Spent.Cost))
	}
	if hidden := len(w.steps.Items) - rows; hidden > 0 {
		facts[3] = fmt.Sprintf("+%d ↕", hidden)
	}
	return format.Join(facts...)
}

// heading says how the run stands, and what is wrong if no step says so.
func (w *watch) heading(width int) []string {
	s, d := w.shell, w.detail
	_, style := Look(s, d.Run)
	status := style.Render(format.RunStatus(d.Run))
	if d.DryRun {
		status += s.Warn.Render(" (dry run)")
	}
	if sign, style := w.verdictLook(w.verdict); w.verdict.Standing != "" && w.verdict.Standing != api.IntactSoFar {
		status += " " + style.Render(sign+" "+string(w.verdict.Standing))
	}
	facts := format.Join(w.lineage(), d.ID, "from "+safe.Line(d.Client))
	lines := []string{status + s.Dim.Render(" · "+facts)}
	trouble := ""
	switch {
	case w.verdict.Standing == api.Altered:
		trouble, style = "This run cannot be trusted: "+w.verdict.Findings[0]+".", s.Bad
	case w.err != nil:
		trouble = "This may be out of date: " + w.err.Error()
	case d.StorageError != "":
		trouble = "The run waits, because its log cannot be written: " + d.StorageError
	case d.Hold != "":
		trouble = "It is " + format.HoldAdvice(d.Run) + "; p resumes it."
	case d.Error != nil && !slices.ContainsFunc(d.Steps, func(step api.Step) bool { return step.Status == api.StepFailed }):
		trouble = d.Error.Message
	default:
		return lines
	}
	wrapped := widget.Wrap(safe.Line(trouble), width)
	for _, line := range wrapped[:min(len(wrapped), 3)] {
		lines = append(lines, style.Render(line))
	}
	return lines
}

// columns is the widths of a tree's name, bar and note.
type columns struct{ name, bar, note int }

const (
	tookCells  = 6
	usageCells = 9
)

func (w *watch) measure(width int) columns {
	var c columns
	for _, step := range w.steps.Items {
		c.name = max(c.name, 3+2*min(step.Level, format.DeepestGuide)+len(shortName(step)))
	}
	c.name = min(c.name, width*2/5+2)
	rest := width - c.name - tookCells - 3
	c.bar = max(min(rest/3, 40), 0)
	c.note = rest - c.bar
	return c
}

// shortName is the end of a step's path, with the index of the item that it is in.
func shortName(step api.Step) string {
	if step.Name != "" {
		return step.Name
	}
	within, name := path.Split(step.Path)
	if strings.HasSuffix(within, "]/") {
		return within[strings.LastIndexByte(within, '['):len(within)-1] + " " + name
	}
	return name
}

func (w *watch) row(i int, selected bool, c columns) string {
	s, step := w.shell, w.asOf(w.steps.Items[i])
	style := stepStyle(s, step.Status)
	marker, name := s.Pointer(selected, shortName(step))
	label := marker + s.Border.Render(format.TreeGuides(w.steps.Items, i)) + style.Render(format.StepSign(step.Status)) + " " + name
	spans, took := w.spans(step), ""
	if len(spans) > 0 && step.Status != api.StepAsking {
		took = format.Took(spans[len(spans)-1].ToMS - spans[0].FromMS)
	}
	drawn := bar(spans, w.clock(), c.bar)
	if items := step.Items; items != nil {
		drawn = format.Bar(items.Done+items.Failed, items.Total, c.bar)
	}
	return fmt.Sprintf("%s %s %*s %s", widget.Fit(label, c.name), style.Render(drawn), tookCells, took, w.note(step, c.note))
}

// spans returns a step's attempts, the one under way drawn up to now.
func (w *watch) spans(step api.Step) []api.Span {
	spans := slices.Clone(step.Attempts)
	if len(spans) == 0 {
		return nil
	}
	switch last := &spans[len(spans)-1]; step.Status {
	case api.StepWaiting, api.StepQueued:
		last.ToMS, last.WaitedMS = w.clock(), w.clock()+1
	case api.StepRunning, api.StepStreaming:
		last.ToMS = w.clock()
	}
	return spans
}

func (w *watch) note(step api.Step, width int) string {
	s, note := w.shell, safe.Line(format.StepNote(step))
	speed, tokens := "", ""
	if step.TokensPerSecond > 0 {
		speed = fmt.Sprintf("%.0f tok/s", step.TokensPerSecond)
	}
	if step.CompletionTokens > 0 {
		tokens = format.Amount(step.CompletionTokens) + " tok"
	}
	where := format.StepEndpoint(step)
	if where != "" && width > 2*usageCells {
		where = widget.Fit(where, min(ansi.StringWidth(where), width/2)) + " "
		return s.Dim.Render(where) + w.note(api.Step{Status: step.Status, Note: format.StepNote(step), Usage: withoutEndpoint(step.Usage)}, width-ansi.StringWidth(where))
	}
	switch step.Status {
	case api.StepStreaming:
		if speed == "" {
			speed = "streaming"
		}
		// It is the end of the text that is news.
		if room := width - usageCells - 2; room < 8 {
			note = ""
		} else if over := ansi.StringWidth(note) - room; over > 0 {
			note = ansi.TruncateLeft(note, over, "…")
		}
		return s.Accent.Render(widget.Fit(speed, usageCells)) + " " + s.Dim.Render(note)
	case api.StepCompleted:
		if full := format.Join(note, tokens, format.Cost(step.Cost), speed); ansi.StringWidth(full) <= width {
			return s.Dim.Render(full)
		}
		return s.Dim.Render(format.Join(note, tokens))
	case api.StepWaiting:
		if len(note) > width {
			note = "waiting"
		}
	}
	return stepStyle(s, step.Status).Render(note)
}

func withoutEndpoint(usage api.Usage) api.Usage {
	usage.Where = ""
	return usage
}

// bar draws spans on a timeline of total milliseconds, dotted where the model had not begun.
func bar(spans []api.Span, total int64, width int) string {
	cells := []rune(strings.Repeat(" ", width))
	cell := func(ms int64) int { return min(int(ms*int64(width)/max(total, 1)), width-1) }
	for _, span := range spans {
		for i := cell(span.FromMS); i >= 0 && i <= cell(span.ToMS); i++ {
			switch {
			case span.ToMS-span.FromMS < max(total/int64(4*width), 1):
				cells[i] = '╵' // too short to have a length
			case i < cell(span.FromMS+span.WaitedMS) || span.FromMS+span.WaitedMS > span.ToMS:
				cells[i] = '┄'
			default:
				cells[i] = '━'
			}
		}
	}
	return string(cells)
}
