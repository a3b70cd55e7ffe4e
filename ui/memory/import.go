package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// Notice is what the pane has to say for longer than a moment, if anything.
func (p *Pane) Notice() string {
	s := p.shell
	switch importing := s.Status.Importing; {
	case importing != nil:
		return fmt.Sprintf("Importing: %d of %d records…", importing.Done, importing.Total)
	case p.busy != "":
		return p.busy
	}
	var notices []string
	if p.found.FellBack {
		notices = append(notices, s.Warn.Render(safe.Line(p.found.Caveat)))
	}
	if p.projects.Engram != "" {
		notices = append(notices, "Engram's notes are in "+safe.Line(p.projects.Engram)+". In Memory, "+s.Hint("I", "imports them."))
	}
	if problem := s.Status.Engram.Problem; problem != "" {
		notices = append(notices, s.Warn.Render(safe.Line(problem)+"."))
	}
	return strings.Join(notices, "\n")
}

func (p *Pane) askWhatToImport() {
	s := p.shell
	file := &widget.Field{Label: "An Engram database, or an export of Engram or of Mimir. It is never changed.", Lines: 2, Text: p.projects.Engram}
	s.Open(&widget.Form{Title: "Import", Verb: "import", Fields: []*widget.Field{file}, Submit: func(done func(error)) tea.Cmd {
		path, err := filepath.Abs(textual.Path(file.Text))
		if _, missing := os.Stat(path); err != nil || missing != nil || strings.TrimSpace(file.Text) == "" {
			done(fmt.Errorf("there is no file %q", file.Text))
			return nil
		}
		done(nil)
		return doSlow(p, "Importing…", api.ImportMemory, api.Import{Path: path}, func(report api.Imported) tea.Cmd {
			s.Ask("Import", format.ImportReport(report))
			return nil
		})
	}})
}
