package memory

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

const (
	// maxPreviewed is how many copies a preview lists.
	maxPreviewed = 2000
	// numberedFiles is how many of the agents' files have a key of their own.
	numberedFiles = 9
	// noteWidth is what a dialog has left beside the box and the number of a file.
	noteWidth = 66
)

// confirm shows a preview. The Files of the redaction are those of the agents' files that are ticked.
func (p *Pane) confirm(in api.Redaction, found api.Copies) {
	in.Transcripts = false // it only had them searched
	title := fmt.Sprintf("Erase it from %s? This cannot be undone", format.Count(len(found.Copies)+len(in.Files), "place"))
	text := explainKeepingOut(in) + "\n\n" + p.listFiles(found, in.Files) + p.listCopies(found) + "\n" +
		format.RedactionLimits(found)
	eraseOnly := in
	eraseOnly.AllowAgain = true
	answers := []widget.Key{
		widget.Bind("y", "erase and keep out", func() tea.Cmd { return p.erase(in) }),
		widget.Bind("o", "erase only", func() tea.Cmd { return p.erase(eraseOnly) }),
	}
	p.shell.Confirm(title, text, answers...)
	p.shell.AddAnswers(p.fileKeys(in, found)...)
}

// fileKeys returns the keys that tick the agents' files, or the one that has them searched.
func (p *Pane) fileKeys(in api.Redaction, found api.Copies) (keys []widget.Key) {
	if found.HasUnsearched {
		in.Transcripts = true
		keys = append(keys, widget.Bind("s", "search the agents' files", func() tea.Cmd { return p.preview(in) }))
	}
	tick := func(files []string) func() {
		return func() {
			in.Files = files
			p.confirm(in, found)
		}
	}

	var all []string
	for i, file := range found.Transcripts {
		all = append(all, file.Path)
		toggled := slices.DeleteFunc(slices.Clone(in.Files), func(path string) bool { return path == file.Path })
		if len(toggled) == len(in.Files) {
			toggled = append(toggled, file.Path)
		}
		if i < numberedFiles {
			keys = append(keys, widget.Set(fmt.Sprint(i+1), "tick one", tick(toggled)).NoHint())
		}
	}
	switch {
	case len(all) == 0:
		return keys
	case len(in.Files) == len(all):
		return append(keys, widget.Set("t", "untick all", tick(nil)))
	}
	return append(keys, widget.Set("t", "tick all files", tick(all)))
}

func (p *Pane) listFiles(found api.Copies, ticked []string) string {
	s := p.shell
	var list strings.Builder
	if found.HasUnsearched {
		list.WriteString(s.Warn.Render("Some of your agents' own transcripts were not searched; s searches them.") + "\n\n")
	}
	if len(found.Transcripts) == 0 {
		return list.String()
	}

	list.WriteString("Your agents' own files hold it too. Those that you tick, by t or by number, are rewritten.\n")
	for i, file := range found.Transcripts {
		box := "[ ]"
		if slices.Contains(ticked, file.Path) {
			box = s.Good.Render("[x]")
		}
		number := format.If(i < numberedFiles, fmt.Sprint(i+1))
		fmt.Fprintf(&list, "%s %1s %s\n", box, number, s.Strong.Render(file.Agent))
		for _, note := range append([]string{safe.Line(file.Path)}, format.AgentCopyNotes(file)...) {
			for _, line := range widget.Wrap(note, noteWidth) {
				list.WriteString("      " + line + "\n")
			}
		}
	}
	return list.String() + "\n"
}

func (p *Pane) listCopies(found api.Copies) string {
	if len(found.Copies) == 0 {
		return "Mimir's store has no copy. Erasing still clears what deleted text may have left in its files.\n"
	}
	s := p.shell
	var list strings.Builder
	for _, c := range found.Copies[:min(len(found.Copies), maxPreviewed)] {
		excerpt := s.Highlight(safe.Line(c.Excerpt), s.Dim, []string{api.RedactedMark})
		fmt.Fprintf(&list, "%s\n  %s\n", s.Strong.Render(safe.Line(c.Location())), excerpt)
	}
	if more := len(found.Copies) - maxPreviewed; more > 0 {
		fmt.Fprintf(&list, "and %d more, which `mimir-tui memory redact` lists\n", more)
	}
	return list.String()
}

// explainKeepingOut says how the two answers to a preview differ.
func explainKeepingOut(in api.Redaction) string {
	subject := "this text"
	switch {
	case len(in.Records) > 0:
		subject = "the record's content (if 20 characters or more)"
	case len(in.Texts) > 1:
		subject = "each text"
	}
	return "With y, Mimir also keeps " + subject + " out of all that is saved later. With o, it can be saved again."
}

// whatRemains lists the places in which a redaction has not erased what it was asked to, and those of the same agents
// in which it could not. It is empty if there are none.
func whatRemains(erased api.Copies, ticked []string) string {
	isAgentTicked := map[string]bool{}
	for _, file := range erased.Transcripts {
		if slices.Contains(ticked, file.Path) {
			isAgentTicked[file.Agent] = true
		}
	}
	var paragraphs []string
	for _, file := range erased.Transcripts {
		isUnfinished := slices.Contains(ticked, file.Path) && file.State != api.FileRewritten
		if isUnfinished || isAgentTicked[file.Agent] && file.Problem != "" {
			file.Sessions = nil
			paragraphs = append(paragraphs, safe.Line(file.Path)+"\n  "+strings.Join(format.AgentCopyNotes(file), "\n  "))
		}
	}
	if len(erased.Stuck) > 0 {
		paragraphs = append(paragraphs, format.RedactionLimits(erased))
	}
	return strings.Join(paragraphs, "\n\n")
}
