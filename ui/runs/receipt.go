package runs

import (
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// verify checks the run once the cursor has rested on it, so that scrolling past stays quick.
func (w *watch) verify() tea.Cmd {
	return widget.After(2*readInterval, func() tea.Cmd {
		return widget.DoIn(w.context, w.shell, api.VerifyRun, api.Ref{ID: w.id}, w.showVerdict)
	})
}

func (w *watch) showVerdict(verdict api.Verdict, err error) tea.Cmd {
	if err == nil {
		w.verdict = verdict
	}
	return nil
}

func (w *watch) verdictSign(v api.Verdict) (sign string, style themes.Style) {
	switch {
	case v.IsIntact():
		return "✓", w.shell.Good
	case v.State == api.Altered:
		return "✗", w.shell.Bad
	}
	return "?", w.shell.Warn
}

func (w *watch) receiptText(v api.Verdict) string {
	s := w.shell
	w.verdict = v
	sign, style := w.verdictSign(v)
	lines := []string{style.Render(sign + " " + format.Verdict(v))}
	for _, finding := range v.Findings {
		lines = append(lines, style.Render("  "+safe.Line(finding)))
	}
	switch v.State {
	case api.Verified:
		const covers = "The receipt says that the run %s, and covers its spec, its input, every step and each approval."
		files := format.If(w.changes != "", " It also names the commit of the files that each step left.")
		lines = append(lines, "", fmt.Sprintf(covers, v.Outcome)+files, s.Dim.Render(v.Receipt))
	case api.IntactSoFar:
		lines = append(lines, "", "Each step is signed as it is stored. The receipt follows when the run ends.")
	}
	lines = append(lines, "", s.Dim.Render("To export it: mimir-tui runs export "+v.RunID+" -o run.json"))
	return strings.Join(lines, "\n")
}
