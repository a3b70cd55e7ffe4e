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
	// readInterval is the least time between two reads of a run that keeps changing.
	readInterval = 60 * time.Millisecond
	shownEvents  = 500
)

// watch keeps one run up to date, with the text of its selected step.
type watch struct {
	shell   *widget.Shell
	id      string
	context context.Context
	stop    context.CancelFunc
	// want says which rows to ask for. stopPoll cancels the reads that ask for other rows.
	want     api.Watch
	stopPoll context.CancelFunc

	detail api.RunDetail
	// changes follows the list, since it still changes after the run has ended.
	changes  api.ChangesState
	loading  bool // until the first reply
	received time.Time
	err      error
	verdict  api.Verdict
	steps    *widget.ListDetail[api.Step]
	open     func() // gives the cursor keys to the steps
	// following moves the cursor to where things happen, until the user moves it.
	following bool
	// travelling shows the run as it was when the selected step finished.
	travelling bool

	tab     *tab // belongs to the pane, so that it outlasts the run
	reader  widget.Reader
	text    string
	rich    bool // the text is a model's, to be rendered as Markdown or JSON
	body    widget.Memo
	theme   string  // the name of the theme that text was styled in
	subject subject // what text is about
}

func newWatch(shell *widget.Shell, r api.Run, current *tab) *watch {
	w := &watch{
		shell:     shell,
		id:        r.ID,
		want:      api.Watch{ID: r.ID},
		stopPoll:  func() {},
		detail:    api.RunDetail{Run: r},
		changes:   r.Changes,
		loading:   true,
		received:  time.Now(),
		following: true,
		tab:       current,
		theme:     shell.Name,
	}
	w.steps = widget.NewListDetail(shell, widget.ListOptions[api.Step]{
		ID:         func(step api.Step) string { return step.Path },
		SearchText: func(step api.Step) []string { return []string{step.Path, step.Name, step.Type, string(step.Status)} },
		OnMove:     w.moved,
	})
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

// poll waits for the run to pass a revision, shows it, and polls again until the run has ended.
func (w *watch) poll(ctx context.Context, seen int64) tea.Cmd {
	want := w.want
	want.Seen = seen
	return widget.DoIn(ctx, w.shell, api.WatchRun, want, func(detail api.RunDetail, err error) tea.Cmd {
		w.loading = false
		w.err = err
		if err != nil {
			// With no revision seen, the next reply comes at once and clears the error.
			return tea.Batch(w.verify(), w.pollAfter(ctx, time.Second, 0))
		}
		w.detail = detail
		w.received = time.Now()
		w.steps.SetItems(detail.Steps)
		if detail.Status.Ended() {
			return tea.Batch(w.follow(), w.verify())
		}
		return tea.Batch(w.follow(), w.pollAfter(ctx, readInterval, detail.Revision))
	})
}

func (w *watch) pollAfter(ctx context.Context, delay time.Duration, seen int64) tea.Cmd {
	return widget.After(delay, func() tea.Cmd { return w.poll(ctx, seen) })
}

// fold opens or closes the items of a map, or an agent's earlier calls.
func (w *watch) fold(step api.Step) tea.Cmd {
	w.following = false
	unfolded := slices.Clone(w.want.Unfold) // a read in flight may still use the old slice
	if i := slices.Index(unfolded, step.Path); i >= 0 {
		w.want.Unfold = slices.Delete(unfolded, i, i+1)
	} else {
		unfolded = append(unfolded, step.Path)
		w.want.Unfold = unfolded
	}
	return w.restart()
}

// clock is the run's own time, which keeps running between replies.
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

// follow moves the cursor to the most interesting step, unless the user has moved it, and reads that step's text.
func (w *watch) follow() tea.Cmd {
	if best, found := w.steps.Selected(); found && w.following {
		for _, step := range w.steps.Items {
			if w.outranks(step, best) {
				best = step
			}
		}
		w.steps.Jump(func(step api.Step) bool { return step.Path == best.Path })
	}
	return w.readText()
}

// outranks reports whether follow prefers a step to the best step so far. Between steps of equal interest the cursor
// stays where it is, except that it moves on to a later completed step, or into an unfinished part of the same node.
func (w *watch) outranks(step, best api.Step) bool {
	if difference := w.interest(step) - w.interest(best); difference != 0 {
		return difference > 0
	}
	isUnfinishedPart := step.Level > best.Level && step.Name != "" && step.Node == best.Node && step.Point == 0
	return step.Status == api.StepCompleted || isUnfinishedPart
}

// statusesByInterest ends with the status that the user most wants to see.
var statusesByInterest = []api.StepStatus{
	api.StepCompleted, api.StepRunning, api.StepWaiting, api.StepRetrying,
	api.StepAsking, api.StepStreaming, api.StepFailed,
}

func (w *watch) interest(step api.Step) int {
	isPart := step.Name != "" // such as a turn or a tool call of an agent
	toleratedFailure := step.Status == api.StepFailed && (w.detail.Status != api.RunFailed || isPart)
	finishedPart := isPart && step.Point > 0 // the step that it belongs to has more to say
	if toleratedFailure || finishedPart {
		return 0
	}
	return slices.Index(statusesByInterest, step.Status)
}

// approval returns the id of an approval that the run waits for, preferring that of the selected step.
func (w *watch) approval() string {
	if selected, _ := w.steps.Selected(); selected.Approval != "" {
		return selected.Approval
	}
	for _, step := range w.steps.Items {
		if step.Approval != "" {
			return step.Approval
		}
	}
	return ""
}
