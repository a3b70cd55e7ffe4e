package runs

import (
	"errors"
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

// review shows what a run changed, file by file, in place of the list of runs.
type review struct {
	shell   *widget.Shell
	graph   string
	query   api.ChangesQuery
	reader  widget.Reader
	loaded  bool
	changes api.RunChanges
	files   *widget.ListDetail[changedFile]
	patch   widget.Memo
	close   func()
}

// changedFile is a file of the work that waits, or of the changes in the checkout.
type changedFile struct {
	api.FileDiff
	isApplied bool
}

func (f changedFile) id() string { return fmt.Sprint(f.isApplied, f.Path) }

func (p *Pane) openReview(r api.Run) tea.Cmd {
	p.review = &review{shell: p.shell, graph: r.Graph, query: api.ChangesQuery{ID: r.ID}, close: func() { p.review = nil }}
	p.review.files = widget.NewListDetail(p.shell, widget.ListOptions[changedFile]{
		ID:         changedFile.id,
		SearchText: func(f changedFile) []string { return []string{f.Path} },
	})
	return p.review.read()
}

func (r *review) read() tea.Cmd {
	return widget.Read(r.shell, &r.reader, api.GetChanges, r.query, func(changes api.RunChanges, err error) tea.Cmd {
		var files []changedFile
		for _, file := range changes.Files {
			files = append(files, changedFile{FileDiff: file})
		}
		for _, file := range changes.Applied {
			files = append(files, changedFile{FileDiff: file, isApplied: true})
		}
		r.changes = changes
		r.loaded = true
		return r.files.Load(files, err)
	})
}

// isStale reports whether the run has moved on since its changes were read.
func (r *review) isStale(listed []api.Run) bool {
	return r.loaded && slices.ContainsFunc(listed, func(run api.Run) bool {
		return run.ID == r.changes.RunID && (run.Status != r.changes.Status || run.Changes != r.changes.State)
	})
}

func (r *review) keys() []widget.Key {
	const notEnded = "the run has not ended, and may still change its files"
	changes := r.changes
	hasNothingReady := len(changes.Files) == 0
	acting := func(keys, help string, act func()) widget.Key {
		return widget.Set(keys, help, act).Mutating().Unless(!changes.Status.Ended(), notEnded)
	}
	actions := []widget.Key{
		acting("a", "apply", r.askToApply).Unless(hasNothingReady, "no work is ready to apply"),
		acting("b", "apply to a branch", r.askForBranch).Unless(hasNothingReady, "no work is ready to apply"),
		acting("u", "undo", r.askToUndo).Unless(len(changes.Applied) == 0, "the run has changed nothing in your checkout"),
		acting("d", "discard", r.askToDiscard).Unless(changes.State != api.ChangesWaiting, "no work waits"),
		widget.Set("w", "worktree", r.pickWorktree).Unless(len(changes.Worktrees) == 0, "the run has no worktree"),
	}
	leave := func() tea.Cmd {
		r.close()
		return nil
	}
	return slices.Concat(
		widget.WaitWhile(!r.loaded, actions...),
		[]widget.Key{r.files.BackKeyWith(true, leave), r.files.ZoomKey(), r.files.FilterKey()},
		r.files.PagerKeys(),
		r.files.MoveKeys(),
	)
}

func (r *review) pickWorktree() {
	choose := func(names ...string) func() tea.Cmd {
		return func() tea.Cmd {
			r.query.From = names
			r.loaded = false
			return r.read()
		}
	}
	choices := []widget.Choice{{Name: "all work that is ready", Choose: choose()}}
	for _, w := range r.changes.Worktrees {
		choices = append(choices, widget.Choice{
			Name: format.WorktreeName(w), Aside: format.WorktreeOutcome(w), Choose: choose(w.Name),
			Detail: format.Join(format.WorktreeFacts(w), safe.Line(w.Folder)), Current: slices.Contains(r.query.From, w.Name),
		})
	}
	r.shell.Pick("Show the work of")(choices)
}

// application is the work that is shown, and no other.
func (r *review) application() api.Apply {
	return api.Apply{ChangesQuery: r.query, Seen: r.changes.Commit}
}

func (r *review) askToApply() {
	apply := r.application()
	body := "They go to " + safe.Line(r.changes.Root) + " as uncommitted changes. Your own stay, and u takes these back."
	r.shell.Confirm("Apply "+format.ChangeSize(r.changes.Files)+"?", body,
		widget.Bind("y", "apply", func() tea.Cmd { return r.apply(apply) }))
}

func (r *review) apply(apply api.Apply) tea.Cmd {
	return widget.Do(r.shell, api.ApplyChanges, apply, func(done api.Done, err error) tea.Cmd {
		if op.HasCode(err, api.CodeMergeConflict) && strings.Contains(err.Error(), "--markers") {
			apply.Markers = true
			cause, _, _ := strings.Cut(err.Error(), ". ") // the rest names flags
			r.shell.Confirm("The work conflicts", safe.Line(cause)+".",
				widget.Bind("m", "apply with conflict markers", func() tea.Cmd { return r.apply(apply) }),
				widget.Set("b", "apply to a branch", r.askForBranch))
			return nil
		}
		return r.report(done, err)
	})
}

func (r *review) report(done api.Done, err error) tea.Cmd {
	r.shell.Report(done.Message, err)
	r.query.From = nil
	return r.read()
}

func (r *review) askForBranch() {
	apply := r.application()
	name := &widget.Field{Label: "Name of the new branch", Lines: 1, Text: "mimir/" + r.changes.RunID}
	submit := func(formDone func(error)) tea.Cmd {
		apply.Branch = strings.TrimSpace(name.Text)
		if apply.Branch == "" {
			formDone(errors.New("give the branch a name"))
			return nil
		}
		return widget.Do(r.shell, api.ApplyChanges, apply, func(done api.Done, err error) tea.Cmd {
			formDone(err)
			if err != nil {
				return nil
			}
			return r.report(done, nil)
		})
	}
	title := "Commit " + format.ChangeSize(r.changes.Files)
	r.shell.Open(&widget.Form{Title: title, Verb: "commit", Fields: []*widget.Field{name}, Submit: submit})
}

func (r *review) askToUndo() {
	undo := func() tea.Cmd { return widget.Do(r.shell, api.UndoChanges, api.Ref{ID: r.query.ID}, r.report) }
	body := "Your other changes to " + safe.Line(r.changes.Root) + " stay."
	r.shell.Confirm("Take back "+format.ChangeSize(r.changes.Applied)+"?", body, widget.Bind("y", "undo", undo))
}

func (r *review) askToDiscard() {
	discard := func() tea.Cmd { return widget.Do(r.shell, api.DiscardWork, api.Ref{ID: r.query.ID}, r.report) }
	body := "Each of its worktrees is deleted, with the work that was not applied."
	r.shell.Confirm("Discard the work of "+r.graph+"?", body, widget.Bind("y", "discard", discard))
}

func (r *review) view(width, height int) string {
	s := r.shell
	var lines []string
	for _, w := range r.changes.Worktrees {
		style := s.Dim
		if w.Chosen {
			style = s.Strong
		}
		lines = append(lines, style.Render(format.WorktreeName(w))+" "+s.Dim.Render(format.WorktreeFacts(w)))
	}
	const shownWorktrees = 5
	if more := len(lines) - shownWorktrees; more > 1 {
		lines = append(lines[:shownWorktrees], s.Dim.Render(fmt.Sprintf("and %d more; w lists them", more)))
	}
	for _, warning := range format.WorkWarnings(r.changes.Work) {
		lines = append(lines, widget.Wrap(s.Warn.Render(warning), widget.Inside(width))...)
	}
	lines = lines[:min(len(lines), height/3)]

	listing := widget.Listing{
		Title: "Files", Count: format.ChangeSize(slices.Concat(r.changes.Files, r.changes.Applied)),
		Width: widget.ListWidth(width) + 8, Draw: r.row, Empty: format.If(r.loaded, "No work is ready to apply."),
	}
	if len(lines) == 0 {
		return r.files.View(width, height, listing, r.describe)
	}
	heading := s.Box(width, widget.Section{
		Title: s.Strong.Render("Changes of " + r.graph), Aside: s.Dim.Render(r.query.ID), Lines: lines, Height: len(lines),
	})
	return heading + "\n" + r.files.View(width, height-len(lines)-2, listing, r.describe)
}

func (r *review) row(i int, selected bool, width int) string {
	s := r.shell
	file := r.files.Items[i]
	marker, name := s.Pointer(selected, format.FileName(file.FileDiff))
	sign := s.Warn.Render("○")
	if file.isApplied {
		sign = s.Good.Render("✓")
	}
	return widget.Spread(marker+sign+" "+name, s.Dim.Render(format.FileSize(file.FileDiff)), width)
}

func (r *review) describe(file changedFile, _ int) widget.Detail {
	s := r.shell
	state := " not applied yet"
	if file.isApplied {
		state = " in your checkout"
	}
	render := func() string { return s.Diff(safe.Visible(format.FilePatch(file.FileDiff))) }
	return widget.Detail{
		Subject: file.id(),
		Title:   s.Strong.Render(format.FileName(file.FileDiff)) + s.Dim.Render(state),
		Text:    r.patch.Get(s, render, file.FileDiff),
	}
}
