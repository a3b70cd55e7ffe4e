package runs

import (
	"bytes"
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
)

// travel moves to the step that finished just before the selected step, or with a direction of 1, just after it.
// From then on, the tree shows the run as it was at that moment.
func (w *watch) travel(direction int) tea.Cmd {
	from := w.detail.Points + 1
	selected, _ := w.steps.Selected()
	if selected.Point > 0 && (w.travelling || !w.following) {
		from = selected.Point
	}

	nearest := nearestPoint(w.steps.Items, from, direction)
	if nearest == 0 {
		message := "no step has finished since"
		if direction < 0 {
			message = "no step finished before this one"
		}
		w.shell.Notify(w.shell.Dim, message)
		return nil
	}

	w.steps.Jump(func(step api.Step) bool { return step.Point == nearest })
	if w.travelling {
		return w.moved()
	}
	w.travelling = true
	w.want.AllTurns = true
	if *w.tab != stateTab {
		*w.tab = changesTab
	}
	return tea.Batch(w.moved(), w.restart())
}

// nearestPoint returns the closest point of a step in one direction from a point, or zero if there is none.
// A step's point is its place in the order of finishing, from 1. An unfinished step has the point zero.
func nearestPoint(steps []api.Step, from, direction int) int {
	var nearest, leastDistance int
	for _, step := range steps {
		distance := (step.Point - from) * direction
		if step.Point > 0 && distance > 0 && (nearest == 0 || distance < leastDistance) {
			nearest = step.Point
			leastDistance = distance
		}
	}
	return nearest
}

// point is how many steps had finished at the moment that is shown, or zero for now.
func (w *watch) point() int {
	if selected, _ := w.steps.Selected(); w.travelling {
		return selected.Point
	}
	return 0
}

// asOf returns a step as the tree shows it: a step that finished later has not run.
func (w *watch) asOf(step api.Step) api.Step {
	if point := w.point(); point > 0 && (step.Point == 0 || step.Point > point) {
		return api.Step{Path: step.Path, Name: step.Name, Status: api.StepPending}
	}
	return step
}

func (w *watch) changesText(step api.Step, changes []api.Change) string {
	s := w.shell
	if len(changes) == 0 {
		if step.Point == 0 {
			return s.Dim.Render("This step has not finished.")
		}
		return s.Dim.Render("This step changed nothing.")
	}
	var lines []string
	for _, change := range changes {
		how := ""
		switch {
		case change.Edit:
			how = "edited by the operator"
		case change.Before == nil:
			how = "new"
		case change.After == nil:
			how = "deleted"
		}
		lines = append(lines, s.Strong.Render(safe.Line(change.Key))+" "+s.Dim.Render(how))
		lines = append(lines, w.diff(change))
		lines = append(lines, "")
	}
	return strings.Join(lines[:len(lines)-1], "\n")
}

func (w *watch) diff(change api.Change) string {
	side := func(raw []byte) string {
		if raw == nil {
			return ""
		}
		return clip(api.Display(raw)) + "\n"
	}
	if !bytes.Equal(change.Before, change.After) {
		return w.shell.Diff(format.Difference(side(change.Before), side(change.After)))
	}
	return w.shell.Dim.Render("written again, with the same value")
}

// lineage says where a fork came from, or which moment is shown.
func (w *watch) lineage() string {
	if point := w.point(); point > 0 {
		return fmt.Sprintf("as of step %d of %d", point, w.detail.Points)
	}
	if w.detail.Parent != "" {
		return "fork of " + w.detail.Parent
	}
	return ""
}
