package runs

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/engine/graph"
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

// totals gives the run's progress, time and usage, and how many steps do not fit in so many rows.
func (w *watch) totals(rows int) string {
	run := w.detail
	progress := format.If(!run.Status.Ended(), fmt.Sprintf("%d/%d", run.NodesDone, run.NodesTotal))
	facts := []string{progress, format.Took(w.clock())}
	if tokens := run.PromptTokens + run.CompletionTokens; tokens > 0 {
		facts = append(facts, format.Amount(tokens)+" tokens", format.Cost(run.Spent.Cost))
	}
	if hidden := len(w.steps.Items) - rows; hidden > 0 {
		facts = append(facts, fmt.Sprintf("+%d ↕", hidden))
	}
	return format.Join(facts...)
}

// heading gives the run's status, and up to three lines on what is wrong if no step says so.
func (w *watch) heading(width int) []string {
	s := w.shell
	run := w.detail
	_, style := StatusSign(s, run.Run)
	status := style.Render(format.RunStatus(run.Run))
	if run.DryRun {
		status += s.Warn.Render(" (dry run)")
	}
	if state := w.verdict.State; state != "" && state != api.IntactSoFar {
		sign, verdictStyle := w.verdictSign(w.verdict)
		if state == api.Verified && (run.Status != api.RunCompleted || run.Failures > 0) { // a tick would say success
			status += s.Dim.Render(" · receipt verified")
		} else {
			status += " " + verdictStyle.Render(sign+" "+string(state))
		}
	}
	facts := format.Join(w.lineage(), run.ID, "from "+safe.Line(run.Client))
	lines := []string{status + s.Dim.Render(" · "+facts)}

	if w.changes == api.ChangesWaiting {
		lines = append(lines, s.Warn.Render("Its work is not applied yet. ")+s.Hint("v", "shows it."))
	}
	problem, found := w.problem()
	if !found {
		return lines
	}
	if w.verdict.State == api.Altered {
		style = s.Bad
	}
	wrapped := widget.Wrap(safe.Line(problem), width)
	for _, line := range wrapped[:min(len(wrapped), 3)] {
		lines = append(lines, style.Render(line))
	}
	return lines
}

// problem returns the worst thing that is wrong with the run as a whole.
func (w *watch) problem() (text string, found bool) {
	run := w.detail
	isFailed := func(step api.Step) bool { return step.Status == api.StepFailed }
	switch {
	case w.verdict.State == api.Altered:
		return "This run cannot be trusted: " + w.verdict.Findings[0] + ".", true
	case w.err != nil:
		return "This may be out of date: " + w.err.Error(), true
	case run.StorageError != "":
		return "The run waits, because its log cannot be written: " + run.StorageError, true
	case run.Hold != "":
		return "It is " + format.HoldAdvice(run.Run) + "; p resumes it.", true
	case run.Error != nil && !slices.ContainsFunc(run.Steps, isFailed):
		return run.Error.Message, true
	}
	return "", false
}

// columns has the widths of the name, the bar and the note in a row of the tree.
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
	if within == fmt.Sprintf("%s[%d]/", graph.RowsNode, format.ItemOf(within)) {
		return format.StepPath(step.Path)
	}
	if strings.HasSuffix(within, "]/") {
		return within[strings.LastIndexByte(within, '['):len(within)-1] + " " + name
	}
	return name
}

func (w *watch) row(i int, selected bool, c columns) string {
	s := w.shell
	step := w.asOf(w.steps.Items[i])
	style := stepStyle(s, step.Status)
	marker, name := s.Pointer(selected, shortName(step))
	guides := s.Border.Render(format.TreeGuides(w.steps.Items, i))
	label := widget.Fit(marker+guides+style.Render(format.StepSign(step.Status))+" "+name, c.name)

	spans := w.spans(step)
	took := ""
	if len(spans) > 0 && step.Status != api.StepAsking {
		took = format.Took(spans[len(spans)-1].ToMS - spans[0].FromMS)
	}
	progress := bar(spans, w.clock(), c.bar)
	if items := step.Items; items != nil {
		progress = format.Bar(items.Done+items.Failed, items.Total, c.bar)
	}
	return fmt.Sprintf("%s %s %*s %s", label, style.Render(progress), tookCells, took, w.note(step, c.note))
}

// spans returns a step's attempts, with the attempt under way extended up to now.
func (w *watch) spans(step api.Step) []api.Span {
	spans := slices.Clone(step.Attempts)
	if len(spans) == 0 {
		return nil
	}
	last := &spans[len(spans)-1]
	switch step.Status {
	case api.StepWaiting, api.StepQueued:
		last.ToMS = w.clock()
		last.WaitedMS = w.clock() + 1 // longer than the span, so that all of it is dotted
	case api.StepRunning, api.StepStreaming:
		last.ToMS = w.clock()
	}
	return spans
}

// note draws the last column of a row: the step's endpoint if there is room, and then what the step is doing.
func (w *watch) note(step api.Step, width int) string {
	endpoint := format.StepEndpoint(step)
	if endpoint == "" || width <= 2*usageCells {
		return w.activity(step, width)
	}
	endpoint = widget.Fit(endpoint, min(ansi.StringWidth(endpoint), width/2)) + " "
	return w.shell.Dim.Render(endpoint) + w.activity(step, width-ansi.StringWidth(endpoint))
}

func (w *watch) activity(step api.Step, width int) string {
	s := w.shell
	note := safe.Line(format.StepNote(step))
	var speed, tokens string
	if step.TokensPerSecond > 0 {
		speed = fmt.Sprintf("%.0f tok/s", step.TokensPerSecond)
	}
	if step.CompletionTokens > 0 {
		tokens = format.Amount(step.CompletionTokens) + " tok"
	}

	switch step.Status {
	case api.StepStreaming:
		// The note is cut at its start, because its end is what is new.
		room := width - usageCells - 2
		if room < 8 {
			note = ""
		} else if excess := ansi.StringWidth(note) - room; excess > 0 {
			note = ansi.TruncateLeft(note, excess, "…")
		}
		return s.Accent.Render(widget.Fit(cmp.Or(speed, "streaming"), usageCells)) + " " + s.Dim.Render(note)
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
