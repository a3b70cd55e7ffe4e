package runs

import (
	"cmp"
	"math"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// editSpec opens a run's spec in the user's editor, to run it again with what is unchanged reused.
func (p *Pane) editSpec(runID string) tea.Cmd {
	return widget.Do(p.shell, api.GetSpecOfRun, api.Ref{ID: runID}, func(ran api.GraphDetail, err error) tea.Cmd {
		if err != nil {
			p.shell.Report("", err)
			return nil
		}
		return p.editDraft(runID, ran.Source, cmp.Or(p.drafts[runID], ran.Source))
	})
}

func (p *Pane) editDraft(runID, original, draft string) tea.Cmd {
	s := p.shell
	return s.EditSpec(draft, func(edited string) tea.Cmd {
		p.drafts[runID] = edited
		if edited == original {
			s.Notify(s.Dim, "Nothing was changed.")
			return nil
		}
		respec := api.Respec{ID: runID, Source: api.Source{Spec: edited, File: "spec"}}
		editAgain := widget.Bind("e", "edit again", func() tea.Cmd { return p.editDraft(runID, original, edited) })
		return widget.Do(s, api.PreviewRetry, respec, func(preview api.RetryPreview, err error) tea.Cmd {
			if err != nil {
				s.Ask("This spec cannot run", safe.Text(err.Error()), editAgain)
			} else {
				p.askToRetry(respec, preview, editAgain)
			}
			return nil
		})
	})
}

func (p *Pane) askToRetry(respec api.Respec, preview api.RetryPreview, editAgain widget.Key) {
	s := p.shell
	retry := func() tea.Cmd {
		return widget.Do(s, api.RetryWithSpec, respec, func(started api.Started, err error) tea.Cmd {
			if err != nil {
				s.Ask("Not started", safe.Text(err.Error()), editAgain)
				return nil
			}
			delete(p.drafts, respec.ID)
			s.Report(strings.Join(append([]string{"started"}, started.Warnings...), "; "), nil)
			return p.Show(started.Run.ID)
		})
	}
	retryAndStore := func() tea.Cmd {
		return tea.Sequence(widget.Act(s, api.SaveGraph, respec.Source, "stored the spec"), retry())
	}
	const whereKept = "The new run keeps this spec. No file of yours is changed."
	body := format.RetryPreview(preview) + "\n\n" + s.Dim.Render(whereKept)
	s.Ask("Run it again with this spec?", body,
		widget.Bind("y", "run", retry), widget.Bind("s", "run, and store the graph", retryAndStore), editAgain)
}

// compareKey compares two marked runs, or else the shown run with the run that it is a fork of.
func (p *Pane) compareKey(shown api.Run) widget.Key {
	pair := api.RunPair{A: shown.Parent, B: shown.ID}
	marked := p.list.Chosen()
	if p.list.Marks() == 2 {
		slices.SortFunc(marked, func(a, b api.Run) int { return a.CreatedAt.Compare(b.CreatedAt) })
		pair = api.RunPair{A: marked[0].ID, B: marked[1].ID}
	}
	compare := func() tea.Cmd { return widget.Do(p.shell, api.CompareRuns, pair, p.showComparison) }
	isPair := p.list.Marks() == 2 || p.list.Marks() == 0 && shown.Parent != ""
	return widget.Bind("D", "compare", compare).Unless(!isPair, "mark two runs with space, or select a fork")
}

func (p *Pane) showComparison(comparison api.Comparison, err error) tea.Cmd {
	s := p.shell
	if err != nil || s.Dialog != nil {
		s.Report("compared", err)
		return nil
	}
	var texts []string
	room := maxShownBytes
	for _, part := range format.ComparisonParts(comparison) {
		if room <= 0 {
			texts = append(texts, s.Warn.Render("There is more. `mimir-tui runs diff` prints all of it."))
			break
		}
		room -= len(part.Text)
		part.Text = clip(part.Text)
		if part.Form == format.Diff {
			part.Text = s.Diff(part.Text)
		}
		texts = append(texts, format.If(part.Label != "", s.Strong.Render(part.Label)+"\n")+part.Text)
	}
	s.Ask("Compare run A with run B", strings.Join(texts, "\n\n"))
	s.Widen(math.MaxInt)
	return nil
}
