package runs

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/widget"
)

const (
	// frame is the least time between two reads of a run that keeps changing.
	frame       = 60 * time.Millisecond
	shownEvents = 500
)

// watch keeps one run up to date, with the text of its selected step.
type watch struct {
	shell   *widget.Shell
	id      string
	context context.Context
	stop    context.CancelFunc
	// want says which rows to ask for. stopPoll gives up the reads that ask for others.
	want     api.Watch
	stopPoll context.CancelFunc

	detail   api.RunDetail
	loading  bool // until the first reply
	received time.Time
	err      error
	verdict  api.Verdict
	steps    widget.List[api.Step]
	filter   string // of the steps
	open     func() // gives the steps the cursor keys
	// following moves the cursor to where things happen, until the user moves it.
	following bool
	// travelling shows the run as it was when the selected step finished.
	travelling bool

	tab     *tab // the pane's, so that it outlasts the run
	reader  widget.Reader
	text    string
	rich    bool // the text is a model's, to be set out as Markdown or JSON
	body    widget.Memo
	theme   string  // that the text was styled in
	subject subject // of text
	pager   widget.Pager
}

func newWatch(shell *widget.Shell, r api.Run, current *tab) *watch {
	w := &watch{
		shell: shell, id: r.ID, detail: api.RunDetail{Run: r}, received: time.Now(), following: true, tab: current, theme: shell.Name,
		loading: true, want: api.Watch{ID: r.ID}, stopPoll: func() {},
		steps: widget.List[api.Step]{ID: func(s api.Step) string { return s.Path }},
	}
	w.context, w.stop = context.WithCancel(shell.Context)
	return w
}

// restart reads the run at once, and again at each change.
func (w *watch) restart() tea.Cmd {
	w.stopPoll()
	ctx, stop := context.WithCancel(w.context)
	w.stopPoll = stop
	return w.poll(ctx, 0)
}

func (w *watch) poll(ctx context.Context, seen int64) tea.Cmd {
	want := w.want
	want.Seen = seen
	return widget.DoIn(ctx, w.shell, api.WatchRun, want, func(detail api.RunDetail, err error) tea.Cmd {
		w.loading = false
		if w.err = err; err != nil {
			// With no revision seen, the next reply comes at once and clears the fault.
			return tea.Batch(w.verify(), widget.After(time.Second, func() tea.Cmd { return w.poll(ctx, 0) }))
		}
		w.detail, w.received = detail, time.Now()
		if w.narrow(); detail.Status.Ended() {
			return tea.Batch(w.follow(), w.verify())
		}
		return tea.Batch(w.follow(), widget.After(frame, func() tea.Cmd { return w.poll(ctx, detail.Revision) }))
	})
}

func (w *watch) narrow() {
	steps := w.detail.Steps
	if w.filter != "" {
		steps = slices.DeleteFunc(slices.Clone(steps), func(s api.Step) bool { return !widget.Matches(w.filter, s.Path, s.Name, s.Type, string(s.Status)) })
	}
	w.steps.Replace(steps)
}

func (w *watch) setFilter(typed string) tea.Cmd {
	w.filter = typed
	w.narrow()
	return w.moved()
}

// fold opens or closes the items of a map, or an agent's earlier calls.
func (w *watch) fold(step api.Step) tea.Cmd {
	if w.following = false; slices.Contains(w.want.Unfold, step.Path) {
		w.want.Unfold = slices.DeleteFunc(slices.Clone(w.want.Unfold), func(path string) bool { return path == step.Path })
	} else {
		w.want.Unfold = append(slices.Clip(w.want.Unfold), step.Path)
	}
	return w.restart()
}

// clock is the run's own time, which goes on between replies.
func (w *watch) clock() int64 {
	if w.detail.Status != api.RunRunning || w.err != nil {
		return w.detail.ClockMS
	}
	return w.detail.ClockMS + time.Since(w.received).Milliseconds()
}

func (w *watch) moved() tea.Cmd {
	w.following = false
	return w.readText()
}

// follow moves the cursor to the most telling step, and reads its text.
func (w *watch) follow() tea.Cmd {
	if current, _ := w.steps.Selected(); w.following && len(w.steps.Items) > 0 {
		best := current
		for _, step := range w.steps.Items {
			// Of the finished ones the last is best; of the rest, the one already on show.
			inner := step.Level > best.Level && step.Name != "" && step.Node == best.Node && step.Point == 0
			if w.interest(step) > w.interest(best) || (step.Status == api.StepCompleted || inner) && w.interest(step) == w.interest(best) {
				best = step
			}
		}
		w.steps.Jump(func(step api.Step) bool { return step.Path == best.Path })
	}
	return w.readText()
}

func (w *watch) interest(step api.Step) int {
	if step.Status == api.StepFailed && (w.detail.Status != api.RunFailed || step.Name != "") || step.Name != "" && step.Point > 0 {
		return 0 // it was tolerated, or its step has more to say
	}
	return slices.Index([]api.StepStatus{
		api.StepCompleted, api.StepRunning, api.StepWaiting, api.StepRetrying, api.StepAsking, api.StepStreaming, api.StepFailed,
	}, step.Status)
}

// approval returns the id of an approval that the run waits for, the selected step's first.
func (w *watch) approval() string {
	selected, _ := w.steps.Selected()
	if i := slices.IndexFunc(w.steps.Items, func(s api.Step) bool { return s.Approval != "" }); i >= 0 && selected.Approval == "" {
		return w.steps.Items[i].Approval
	}
	return selected.Approval
}
