package runs

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/widget"
)

// Keys implements widget.Pane.
func (p *Pane) Keys() []widget.Key {
	if p.review != nil {
		return p.review.keys()
	}
	w := p.run
	if w == nil { // an empty watch, so that every key is still declared, and refused
		w = &watch{steps: widget.NewListDetail(p.shell, widget.ListOptions[api.Step]{})}
	}

	sample := widget.Bind("s", "sample run", p.startSample).Mutating().
		Unless(p.all.Total > 0, "only the first screen has this key; n lists the sample too")
	back := widget.Bind("esc h left", "back", p.back)
	back.HideHint = !p.opened && !p.list.Zoomed && p.list.Filter == "" && p.list.Marks() == 0
	back.Shared = true

	filter := p.list.FilterKey().Unless(p.all.Total == 0, "there are no runs yet")
	marks := widget.WaitWhile(p.isLoading(), p.list.MarkKeys()...)
	sorting := widget.Set("=", "sort", p.pickOrder).Unless(p.all.Total == 0, "there are no runs yet")
	sorting.HideHint = p.opened
	if p.opened {
		filter = w.steps.FilterKey().NoHint()
		marks = []widget.Key{p.list.CopyIDKey()}
	}

	return slices.Concat(
		p.needRun(p.runKeys(w)),
		[]widget.Key{back},
		[]widget.Key{widget.Bind("n", "new run", p.pickGraph).Mutating()},
		p.needRun(p.openKeys(w)),
		[]widget.Key{filter, sorting},
		p.needRun(widget.WaitWhile(w.loading, p.historyKeys(w)...)),
		p.needRun(p.viewKeys(w)),
		p.needRun(p.jumpKeys(w)),
		p.needRun(p.ratingKeys()),
		[]widget.Key{sample, p.shell.ImportKey().NoHint()},
		marks,
	)
}

// needRun refuses keys while no run is selected, and makes them wait while the run to select is being read.
func (p *Pane) needRun(keys []widget.Key) []widget.Key {
	if p.run == nil {
		for i := range keys {
			keys[i].Refusal = "no run is selected"
		}
	}
	return widget.WaitWhile(p.isLoading(), keys...)
}

func (p *Pane) back() tea.Cmd {
	switch {
	case p.list.Zoomed:
		p.list.Zoomed = false
	case p.opened && p.run.steps.Filter != "":
		return p.run.steps.SetFilter("")
	case p.opened:
		p.opened = false
		p.run.following = true
		p.run.travelling = false
		return p.run.follow()
	case p.list.Marks() > 0:
		p.list.Unmark()
	default:
		return p.list.SetFilter("")
	}
	return nil
}

// chosen returns the runs that a key acts on: of the marked runs, or else of the shown run, those that fit.
func (p *Pane) chosen(w *watch, fits func(api.Run) bool) []api.Run {
	runs := []api.Run{w.detail.Run}
	if p.list.Marks() > 0 {
		runs = p.list.Chosen()
	}
	return slices.DeleteFunc(runs, func(r api.Run) bool { return !fits(r) })
}

func refOf(r api.Run) api.Ref { return api.Ref{ID: r.ID} }

func nameOf(runs []api.Run) string {
	if len(runs) == 1 {
		return runs[0].Graph
	}
	return format.Count(len(runs), "run")
}

// ResumeKey returns the key that lifts the holds of some runs.
func ResumeKey(s *widget.Shell, held []api.Run) widget.Key {
	resume := func() tea.Cmd { return widget.ActOnEach(s, api.ResumeRun, held, refOf, "resumed "+nameOf(held)) }
	return widget.Bind("p", "resume", resume).Irreversible().
		Unless(len(held) == 0, "only a run that is on hold can be resumed")
}

// CancelKey returns the key that ends some runs, after a question.
func CancelKey(s *widget.Shell, unfinished []api.Run) widget.Key {
	return widget.Set("c", "cancel", func() { askToCancel(s, unfinished) }).Mutating().
		Unless(len(unfinished) == 0, "only a run that has not ended can be cancelled")
}

func askToCancel(s *widget.Shell, runs []api.Run) {
	body := format.Lines(runs, func(r api.Run) string { return r.ID + " " + s.Dim.Render(r.Graph) }) +
		"\n\nModel calls are dropped, and approvals withdrawn. A retry can reuse the steps that have finished."
	cancel := func() tea.Cmd { return widget.ActOnEach(s, api.CancelRun, runs, refOf, "cancelled") }
	s.Ask("Cancel "+nameOf(runs)+"?", body, widget.Bind("y", "cancel", cancel))
}

func (p *Pane) runKeys(w *watch) []widget.Key {
	s := p.shell
	failed := p.chosen(w, api.CanRetry)
	held := p.chosen(w, func(r api.Run) bool { return r.Hold != "" })
	unfinished := p.chosen(w, func(r api.Run) bool { return !r.Status.Ended() })
	pausable := p.chosen(w, func(r api.Run) bool { return !r.Status.Ended() && r.Hold == "" })
	pause := func() tea.Cmd {
		return widget.ActOnEach(s, api.PauseRun, pausable, refOf, "pausing: the steps under way finish, and no more start")
	}
	return []widget.Key{
		p.approvalKey(w),
		widget.Bind("v", "changed files", func() tea.Cmd { return p.openReview(w.detail.Run) }).
			Unless(w.changes == "" || w.changes == api.ChangesNone, "this run has changed no file in a repository"),
		widget.Bind("r", "retry", func() tea.Cmd { return p.retry(failed) }).Irreversible().
			Unless(len(failed) == 0, "only a run that was cancelled or had a failure can be retried").
			Unless(p.list.JustChanged(), widget.JustChangedRefusal),
		widget.Bind("e", "edit and retry", func() tea.Cmd { return p.editSpec(w.id) }).Mutating().
			Unless(!w.detail.Status.Ended(), "this run has not ended; c cancels it"),
		p.compareKey(w.detail.Run),
		widget.Bind("p", "pause", pause).Mutating().
			Unless(len(pausable) == 0, "only a run that is in progress can be paused"),
		ResumeKey(s, held).Unless(len(pausable) > 0, "some marked runs are in progress; p pauses those runs first"),
		CancelKey(s, unfinished),
	}
}

// approvalKey goes to the approval that the run waits for, or else to all of the run's approvals.
func (p *Pane) approvalKey(w *watch) widget.Key {
	pending := w.approval()
	key := widget.Bind("a", "see approval", func() tea.Cmd {
		if pending == "" {
			return p.shell.Go.Approvals(w.id)
		}
		return p.shell.Go.Approval(pending)
	})
	key.HideHint = pending == ""
	key.Waits = w.loading
	return key
}

// retry starts runs again. For a single run it also selects the new run.
func (p *Pane) retry(failed []api.Run) tea.Cmd {
	const done = "retrying; the finished steps are reused"
	p.list.Unmark()
	if len(failed) > 1 {
		return widget.ActOnEach(p.shell, api.RetryRun, failed, refOf, done)
	}
	return widget.Do(p.shell, api.RetryRun, refOf(failed[0]), func(fork api.Run, err error) tea.Cmd {
		p.shell.Report(done, err)
		return p.Show(fork.ID)
	})
}

func (p *Pane) historyKeys(w *watch) []widget.Key {
	const noneFinished = "no step has finished yet"
	travel := func(direction int) tea.Cmd {
		p.list.Zoomed = p.list.Zoomed && p.opened
		p.opened = true
		return w.travel(direction)
	}
	earlier := widget.Bind("< ,", "earlier", func() tea.Cmd { return travel(-1) })
	later := widget.Bind("> .", "later", func() tea.Cmd { return travel(1) })
	later.HideHint = !w.travelling

	step, _ := w.steps.Selected()
	notRun := step.Status == "" || step.Status == api.StepPending || step.Status == api.StepSkipped
	return []widget.Key{
		earlier.Unless(w.detail.Points == 0, noneFinished),
		later.Unless(w.detail.Points == 0, noneFinished),
		widget.Bind("f", "fork", func() tea.Cmd { return p.fork(step) }).Mutating().
			Unless(notRun, "choose a step that has run; enter opens the steps"),
	}
}

func (p *Pane) jumpKeys(w *watch) []widget.Key {
	s := p.shell
	copyText := widget.Set("Y", "copy the text", func() { s.Copy(w.text) }).NoHint()
	copyText.Waits = w.loading || (w.reader.Busy() && w.subject != w.wanted())
	return []widget.Key{
		widget.Bind("o", "open the parent run", func() tea.Cmd { return p.Show(w.detail.Parent) }).NoHint().
			Unless(w.detail.Parent == "", "this run is not a fork"),
		widget.Bind("O", "open session", func() tea.Cmd { return s.Go.SessionOfRun(w.id) }).NoHint(),
		widget.Bind("M", "show what it saved", func() tea.Cmd { return s.Go.Memories(api.Search{Run: w.id}) }).NoHint(),
		copyText,
	}
}

// ratingKeys rate runs. The same key again takes the rating back.
func (p *Pane) ratingKeys() []widget.Key {
	return []widget.Key{p.ratingKey("+", api.RatedGood), p.ratingKey("-", api.RatedBad)}
}

func (p *Pane) ratingKey(keys string, rating api.Rating) widget.Key {
	runs := p.list.Chosen()
	given := rating
	done := "rated " + string(rating)
	if !slices.ContainsFunc(runs, func(r api.Run) bool { return r.Rating != rating }) {
		given = ""
		done = "removed the rating"
	}
	request := func(r api.Run) api.Rate { return api.Rate{ID: r.ID, Rating: given} }
	rate := func() tea.Cmd { return widget.ActOnEach(p.shell, api.RateRun, runs, request, done) }
	return widget.Bind(keys, "rate "+string(rating), rate).NoHint().Mutating()
}

// openKeys open the steps of a run, and then the items of a step.
func (p *Pane) openKeys(w *watch) []widget.Key {
	step, _ := w.steps.Selected()
	canFold := p.opened && !p.list.Zoomed && (step.Items != nil || step.Folded > 0)
	open := func() {
		p.opened = true
		p.list.Zoomed = false
	}
	return []widget.Key{
		widget.Set("enter l right", "steps", open).Unless(p.opened, "the steps are already open"),
		widget.Bind("enter", "items", func() tea.Cmd { return w.fold(step) }).
			Unless(!canFold, "this step has no items to expand"),
	}
}

func (p *Pane) viewKeys(w *watch) []widget.Key {
	switchTab := func(by tab) tea.Cmd {
		p.tab = (p.tab + by) % tabs
		return w.readText()
	}
	moving := p.list.MoveKeys()
	if p.opened {
		moving = widget.WaitWhile(w.loading, w.steps.MoveKeys()...)
	}
	keys := []widget.Key{
		p.list.ZoomKey(),
		widget.Bind("]", "next tab", func() tea.Cmd { return switchTab(1) }),
		widget.Bind("[", "previous tab", func() tea.Cmd { return switchTab(tabs - 1) }).NoHint(),
	}
	return slices.Concat(keys, w.steps.PagerKeys(), moving)
}
