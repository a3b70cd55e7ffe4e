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
	w := p.run
	if w == nil { // an empty watch, so that every key is still declared, and refused
		w = &watch{steps: widget.NewListDetail(p.shell, widget.ListOptions[api.Step]{})}
	}

	sample := widget.Bind("s", "sample run", p.startSample).Mutating()
	sample.HideHint = p.all.Total > 0
	back := widget.Bind("esc h left", "back", p.back)
	back.HideHint = !p.opened && !p.list.Zoomed && p.list.Filter == "" && p.list.Marks() == 0
	back.Shared = true

	filter := p.list.FilterKey().Unless(p.all.Total == 0, "there are no runs yet")
	marks := p.list.MarkKeys()
	if p.opened {
		filter = w.steps.FilterKey()
		marks = []widget.Key{p.list.CopyIDKey()}
	}

	return slices.Concat(
		p.needRun(p.runKeys(w)),
		[]widget.Key{back},
		p.needRun(widget.WaitWhile(w.loading, p.historyKeys(w)...)),
		[]widget.Key{widget.Bind("n", "new run", p.pickGraph).Mutating()},
		p.needRun(p.viewKeys(w)),
		p.needRun(p.jumpKeys(w)),
		p.needRun(p.ratingKeys()),
		[]widget.Key{sample, filter},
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
	return widget.WaitWhile(p.reader.Busy() && (p.wanted != "" || !p.loaded), keys...)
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

// chosen returns those that a key can act on, of the runs that are marked or else the one on show.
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
	return widget.Bind("p", "resume", func() tea.Cmd { return widget.ActOnEach(s, api.ResumeRun, held, refOf, "resumed "+nameOf(held)) }).
		Irreversible().Unless(len(held) == 0, "only a run that is on hold can be resumed")
}

// CancelKey returns the key that ends some runs, after a question.
func CancelKey(s *widget.Shell, going []api.Run) widget.Key {
	return widget.Set("c", "cancel", func() {
		s.Ask("Cancel "+nameOf(going)+"?", format.Lines(going, func(r api.Run) string { return r.ID + " " + s.Dim.Render(r.Graph) })+
			"\n\nModel calls are dropped, and approvals withdrawn. A retry can reuse the steps that have finished.",
			widget.Bind("y", "cancel", func() tea.Cmd { return widget.ActOnEach(s, api.CancelRun, going, refOf, "cancelled") }))
	}).Mutating().Unless(len(going) == 0, "only a run that has not ended can be cancelled")
}

func (p *Pane) runKeys(w *watch) []widget.Key {
	s := p.shell
	free := p.chosen(w, func(r api.Run) bool { return !r.Status.Ended() && r.Hold == "" })
	failed := p.chosen(w, api.CanRetry)
	const retrying = "retrying; the finished steps are reused"
	retry := widget.Bind("r", "retry", func() tea.Cmd {
		if p.list.Unmark(); len(failed) > 1 {
			return widget.ActOnEach(s, api.RetryRun, failed, refOf, retrying)
		}
		return widget.Do(s, api.RetryRun, refOf(failed[0]), func(fork api.Run, err error) tea.Cmd {
			s.Report(retrying, err)
			return p.Show(fork.ID)
		})
	})
	approval := w.approval()
	approvals := widget.Bind("a", "see approval", func() tea.Cmd {
		if approval == "" {
			return s.Go.Approvals(w.id)
		}
		return s.Go.Approval(approval)
	})
	approvals.HideHint = approval == ""
	approvals.Waits = w.loading
	return []widget.Key{
		approvals,
		retry.Irreversible().Unless(len(failed) == 0, "nothing in it failed, and it was not cancelled").
			Unless(p.list.JustChanged(), "the selection has just changed; look, then press again"),
		widget.Bind("p", "pause", func() tea.Cmd {
			return widget.ActOnEach(s, api.PauseRun, free, refOf, "pausing: the steps under way finish, and no more start")
		}).Mutating().Unless(len(free) == 0, "only a run that is going can be paused"),
		ResumeKey(s, p.chosen(w, func(r api.Run) bool { return r.Hold != "" })).Unless(len(free) > 0, "p pauses those that are going first"),
		CancelKey(s, p.chosen(w, func(r api.Run) bool { return !r.Status.Ended() })),
	}
}

func (p *Pane) historyKeys(w *watch) []widget.Key {
	step, _ := w.steps.Selected()
	travel := func(direction int) func() tea.Cmd {
		return func() tea.Cmd {
			p.opened = true
			return w.travel(direction)
		}
	}
	const unfinished = "no step has finished yet"
	forward := widget.Bind("> .", "later", travel(1)).Unless(w.detail.Points == 0, unfinished)
	forward.HideHint = !w.travelling
	unrun := step.Status == "" || step.Status == api.StepPending || step.Status == api.StepSkipped
	return []widget.Key{
		widget.Bind("< ,", "earlier", travel(-1)).Unless(w.detail.Points == 0, unfinished), forward,
		widget.Bind("f", "fork", func() tea.Cmd { return p.fork(step) }).Mutating().Unless(unrun, "choose a step that has run; enter opens the steps"),
	}
}

func (p *Pane) jumpKeys(w *watch) []widget.Key {
	s := p.shell
	copyText := widget.Set("Y", "copy the text", func() { s.Copy(w.text) }).NoHint()
	copyText.Waits = w.loading || w.reader.Busy() && w.subject != w.wanted()
	return []widget.Key{
		widget.Bind("u", "go to the parent run", func() tea.Cmd { return p.Show(w.detail.Parent) }).NoHint().Unless(w.detail.Parent == "", "this run is no fork"),
		widget.Bind("O", "open session", func() tea.Cmd { return s.Go.SessionOfRun(w.id) }).NoHint(),
		widget.Bind("M", "show what it saved", func() tea.Cmd { return s.Go.Memories(api.Search{Run: w.id}) }).NoHint(),
		copyText,
	}
}

// ratingKeys rate runs. The same key again takes the rating back.
func (p *Pane) ratingKeys() []widget.Key {
	runs := p.list.Chosen()
	key := func(keys string, rating api.Rating) widget.Key {
		given, done := rating, "rated "+string(rating)
		if !slices.ContainsFunc(runs, func(r api.Run) bool { return r.Rating != rating }) {
			given, done = "", "the rating is taken back"
		}
		return widget.Bind(keys, "rate "+string(rating), func() tea.Cmd {
			return widget.ActOnEach(p.shell, api.RateRun, runs, func(r api.Run) api.Rate { return api.Rate{ID: r.ID, Rating: given} }, done)
		}).NoHint().Mutating()
	}
	return []widget.Key{key("+", api.RatedGood), key("-", api.RatedBad)}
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
	step, _ := w.steps.Selected()
	canFold := p.opened && !p.list.Zoomed && (step.Items != nil || step.Folded > 0)
	zoom := p.list.ZoomKey()
	zoom.HideHint = !p.opened

	keys := []widget.Key{
		widget.Set("enter l right", "steps", func() { p.opened = true }).Unless(p.opened, "the cursor is among the steps"),
		widget.Bind("enter", "items", func() tea.Cmd { return w.fold(step) }).
			Unless(!canFold, "this step has nothing folded"),
		zoom,
		widget.Bind("]", "next tab", func() tea.Cmd { return switchTab(1) }),
		widget.Bind("[", "previous tab", func() tea.Cmd { return switchTab(tabs - 1) }).NoHint(),
	}
	return slices.Concat(keys, w.steps.PagerKeys(), moving)
}
