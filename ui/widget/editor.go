package widget

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Edit opens a text in the user's editor, in a file named by a pattern as for os.CreateTemp.
// It calls then with the edited text, or else reports why there is none.
func (s *Shell) Edit(pattern, original string, then func(edited string) tea.Cmd) tea.Cmd {
	path, err := writeTemporary(pattern, original)
	if err != nil {
		s.Report("", err)
		return nil
	}
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	// The variable is the user's own command line, and the path is passed as data.
	command := exec.CommandContext(s.Context, "sh", "-c", editor+` "$1"`, "sh", path) //nolint:gosec // see above
	return tea.ExecProcess(command, func(editorErr error) tea.Msg {
		edited, err := collectEdit(path, original, editor, editorErr)
		return Then(func() tea.Cmd {
			if err != nil {
				s.Report("", err)
				return nil
			}
			return then(edited)
		})
	})
}

// collectEdit returns what the editor left in a file. It removes the file, unless that holds an edit
// which cannot be read as text.
func collectEdit(path, original, editor string, editorErr error) (string, error) {
	edited, err := api.ReadFile(path)
	if saved, _ := os.ReadFile(path); string(saved) == original { // reading it as text would change its line ends
		edited = original
		err = nil
	}
	if editorErr != nil {
		err = fmt.Errorf("nothing was changed, because %s failed (%w); set EDITOR to your editor", editor, editorErr)
	}
	if _, unreadable := errors.AsType[*op.Error](err); unreadable {
		return "", fmt.Errorf("%w; your edit is kept there", err)
	}
	_ = os.Remove(path) // a leftover in the temporary folder does no harm
	return edited, err
}

func writeTemporary(pattern, text string) (string, error) {
	file, err := os.CreateTemp("", pattern)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}

// EditSpec is Edit for a graph's spec, in a file whose ending tells the editor its language.
func (s *Shell) EditSpec(spec string, then func(edited string) tea.Cmd) tea.Cmd {
	if strings.HasPrefix(strings.TrimSpace(spec), "{") {
		return s.Edit("mimir-*.json", spec, then)
	}
	return s.Edit("mimir-*.yaml", spec, then)
}
