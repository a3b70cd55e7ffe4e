package runs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// tab is which text of a step is shown.
type tab int

const (
	outputTab tab = iota
	promptTab
	changesTab
	stateTab
	eventsTab
	receiptTab
	tabs
)

var tabNames = [tabs]string{"Output", "Prompt", "Changes", "State", "Events", "Receipt"}

// maxShownBytes keeps wrapping quick on a state of many megabytes.
const maxShownBytes = 256 << 10

// subject is what a text is about. An empty path stands for the whole run.
type subject struct {
	tab  tab
	path string
}

// wanted returns the subject of the text that should be shown now.
func (w *watch) wanted() subject {
	current := *w.tab
	showsResult := current == outputTab && w.following && w.detail.Status == api.RunCompleted
	if current == eventsTab || current == receiptTab || showsResult {
		return subject{tab: current}
	}
	step, _ := w.steps.Selected()
	return subject{tab: current, path: step.Path}
}

// readText reads the text of the wanted subject.
func (w *watch) readText() tea.Cmd {
	wanted := w.wanted()
	switch {
	case wanted.tab == eventsTab:
		return read(w, api.GetEvents, api.EventPage{RunID: w.id, Cursor: -1, Limit: shownEvents}, w.eventsText)
	case wanted.tab == receiptTab && w.subject == wanted && !w.detail.Status.Ended():
		return nil // a check reads the whole log, so it is not made at each change
	case wanted.tab == receiptTab:
		return read(w, api.VerifyRun, api.Ref{ID: w.id}, w.receiptText)
	case wanted.path != "":
		step, _ := w.steps.Selected()
		ref := api.StepRef{
			RunID:   w.id,
			Path:    wanted.path,
			State:   wanted.tab == stateTab,
			Changes: wanted.tab == changesTab,
			AtPoint: w.travelling,
		}
		return read(w, api.GetStep, ref, func(detail api.StepDetail) string { return w.stepText(step, detail) })
	}
	w.subject = wanted
	w.text = clip(api.Display(w.detail.Result))
	w.rich = true
	return nil
}

// read shows what an operation returns, unless another subject is wanted by then.
func read[In, Out any](w *watch, o op.Op[In, Out], in In, render func(Out) string) tea.Cmd {
	wanted := w.wanted()
	return widget.Read(w.shell, &w.reader, o, in, func(out Out, err error) tea.Cmd {
		if err == nil && wanted == w.wanted() {
			w.subject = wanted
			w.rich = false // render may set it
			w.text = render(out)
		}
		return nil
	})
}

func (w *watch) stepText(step api.Step, detail api.StepDetail) string {
	switch *w.tab {
	case stateTab:
		return w.shell.Code(clip(api.Display(detail.State)))
	case changesTab:
		return w.changesText(step, detail.Changes)
	case outputTab:
		return w.outputText(step, detail)
	}
	return w.promptText(step, detail)
}

func (w *watch) promptText(step api.Step, detail api.StepDetail) string {
	dim := w.shell.Dim
	switch {
	case detail.Prompt == "" && step.Type == string(api.PartTurn):
		return dim.Render("It was sent the conversation so far: the first turn's prompt, and the rows since.")
	case detail.Prompt == "":
		return dim.Render("This step has sent no prompt.")
	case step.Model == "":
		return clip(detail.Prompt)
	}
	text := dim.Render("to "+format.Join(safe.Line(step.Model), format.StepEndpoint(step))) + "\n" + clip(detail.Prompt)
	if detail.System != "" {
		text = dim.Render("system") + "\n" + clip(detail.System) + "\n\n" + text
	}
	return text
}

func clip(text string) string {
	if len(text) <= maxShownBytes {
		return safe.Text(text)
	}
	return safe.Text(text[:maxShownBytes]) + fmt.Sprintf("\n\n… and %d KiB more", (len(text)-maxShownBytes)>>10)
}

// eachLine styles text a line at a time, since Lip Gloss would pad it to a block.
func eachLine(style themes.Style, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

func (w *watch) outputText(step api.Step, detail api.StepDetail) string {
	s := w.shell
	var parts []string
	if failure := detail.Error; failure != nil {
		parts = append(parts, eachLine(s.Bad, clip(failure.Message))+" "+s.Dim.Render(failure.Code))
	}
	if detail.Reasoning != "" {
		parts = append(parts, eachLine(s.Dim, "Reasoning: "+clip(detail.Reasoning)))
	}
	if detail.Output != "" {
		parts = append(parts, clip(detail.Output))
	}
	switch {
	case step.Status == api.StepStreaming:
		return strings.Join(parts, "\n\n") + s.Accent.Render("▌")
	case len(parts) > 0:
		w.rich = detail.Error == nil && detail.Reasoning == "" && step.Type != string(api.PartTool)
		return strings.Join(parts, "\n\n")
	case step.Status == api.StepAsking:
		return "This step waits for your decision. Press " + s.Hint("a", "to see what it asks.")
	case step.Items != nil && step.Status == api.StepRunning:
		return s.Dim.Render(format.StepNote(step) + " so far; the results come together at the end.")
	case step.Status == api.StepCompleted:
		return s.Dim.Render("This step wrote nothing.")
	}
	return s.Dim.Render("No output: " + safe.Line(cmp.Or(format.StepNote(step), "it has not run")) + ".")
}

func (w *watch) eventsText(page api.Events) string {
	dim := w.shell.Dim
	var lines []string
	if earlier := page.Next - len(page.Events); earlier > 0 {
		lines = append(lines, dim.Render(format.Count(earlier, "earlier event")))
	}
	for _, event := range page.Events {
		at := dim.Render(event.At.Local().Format("15:04:05.000"))
		updates := ansi.Truncate(fmt.Sprintf("%.61s", event.Updates), 60, "…")
		about := format.Join(event.Path, strings.Join(event.Nodes, ", "), event.Outcome, event.Message, updates)
		lines = append(lines, fmt.Sprintf("%s %-14s %s", at, event.Kind, safe.Line(about)))
	}
	return strings.Join(lines, "\n")
}

func (w *watch) textSection(width, height int) widget.Section {
	s := w.shell
	step, _ := w.steps.Selected()
	detail := widget.Detail{
		Subject: fmt.Sprint(w.subject),
		Title:   w.tabLabels(width),
		Text:    w.text,
		Growing: w.subject.tab == eventsTab || (w.subject.tab == outputTab && step.Status == api.StepStreaming),
	}
	if w.rich {
		detail.Text = w.body.Get(s, func() string { return s.Rich(w.text, widget.Inside(width)) }, w.text, width)
	}
	section := w.steps.DetailSection(detail, width, height)
	section.Aside = format.Join(w.subject.label(), w.steps.Pager.Position())
	return section
}

// label names the step that a text is about, or the part of the run.
func (s subject) label() string {
	switch {
	case s.path != "":
		return format.StepPath(s.path)
	case s.tab == outputTab:
		return "result"
	case s.tab == eventsTab:
		return "run"
	}
	return ""
}

func (w *watch) tabLabels(width int) string {
	s := w.shell
	labels := make([]string, tabs)
	for i, name := range tabNames {
		label := s.Dim.Render(name)
		if tab(i) == *w.tab {
			label = s.Accent.Bolded().Render("[" + name + "]")
		}
		click := func(int) tea.Cmd {
			*w.tab = tab(i)
			return w.readText()
		}
		labels[i] = s.Zone(len(name), click) + label
	}
	if len(strings.Join(tabNames[:], " "))+8 > width { // too narrow for every tab, so the current tab comes first
		labels = slices.Concat(labels[*w.tab:], labels[:*w.tab])
	}
	return strings.Join(labels, " ")
}
