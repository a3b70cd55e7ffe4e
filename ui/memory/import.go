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

// Notice returns what the pane shows above the footer for as long as it holds, or "".
func (p *Pane) Notice() string {
	s := p.shell
	if importing := s.Status.Importing; importing != nil {
		return fmt.Sprintf("Importing: %d of %d records…", importing.Done, importing.Total)
	}
	if p.busy != "" {
		return p.busy
	}

	var notices []string
	if p.found.FellBack {
		notices = append(notices, s.Warn.Render(safe.Line(p.found.Caveat)))
	}
	if path := p.projects.Engram; path != "" {
		advice := "In Memory, press " + s.Hint("I", "to import them.")
		notices = append(notices, "Engram's notes are in "+safe.Line(path)+". "+advice)
	}
	if problem := s.Status.Engram.Problem; problem != "" {
		notices = append(notices, s.Warn.Render(safe.Line(problem)+"."))
	}
	return strings.Join(notices, "\n")
}

func (p *Pane) askWhatToImport() {
	file := &widget.Field{
		Label: "A Markdown folder or file, an Engram database, or an export. It is never changed.",
		Lines: 2,
		Text:  p.projects.Engram,
	}
	submit := func(done func(error)) tea.Cmd { return p.importFile(file.Text, done) }
	p.shell.Open(&widget.Form{Title: "Import", Verb: "import", Fields: []*widget.Field{file}, Submit: submit})
}

func (p *Pane) importFile(typed string, done func(error)) tea.Cmd {
	path, exists := existingPath(typed)
	if !exists {
		done(fmt.Errorf("there is no file %q", typed))
		return nil
	}
	done(nil)
	return doSlow(p, "Importing…", api.ImportMemory, api.Import{Path: path}, func(report api.Imported) tea.Cmd {
		p.shell.Ask("Import", format.ImportReport(report))
		return nil
	})
}

// existingPath makes a typed path absolute, and reports whether anything is there.
func existingPath(typed string) (path string, exists bool) {
	if strings.TrimSpace(typed) == "" {
		return "", false
	}
	path, err := filepath.Abs(textual.Path(typed))
	if err != nil {
		return "", false
	}
	_, err = os.Stat(path)
	return path, err == nil
}
