package format

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/ui/safe"
)

// PartForm says how a text is best rendered.
type PartForm int

// The forms of a Part.
const (
	Verbatim PartForm = iota
	Prose
	ExactProse // prose in which every mark may matter
	Code
	Diff
	DiffColumn // a diff to be compared with those next to it
)

// Part is one labelled piece of an approval. It is safe to draw and hides nothing.
type Part struct {
	Label, Text string
	Form        PartForm
}

// Parts is an approval's pieces, in the order in which they are shown.
type Parts []Part

func (p *Parts) add(label, text string, form PartForm) {
	*p = append(*p, Part{Label: safe.VisibleLine(label), Text: safe.Visible(text), Form: form})
}

// ApprovalParts splits an approval into the pieces that a person reads before deciding.
func ApprovalParts(a api.Approval) (p Parts) {
	isPermission := a.Kind().IsAboutTool()
	if !isPermission || a.Question != "Allow "+a.Ask.Tool+"?" { // the usual question only repeats the heading
		p.add("", a.Question, ExactProse)
	}
	if len(a.Audience) > 0 {
		p.add("Meant for", strings.Join(a.Audience, ", "), Verbatim)
	}
	if a.Reply != "" {
		p.add("Answer", a.Reply, Verbatim)
	}
	if a.Ask != nil && a.Ask.AskingRule != 0 {
		p.add("", fmt.Sprintf("Rule %d always asks about this.", a.Ask.AskingRule), Verbatim)
	}
	if a.Note != "" && a.Note != api.AnsweredThere { // the status says that
		p.add("Note", a.Note, Verbatim)
	}
	if a.Abridged {
		p.add("", "This approval is too long for the list. Select it to read all of it.", Verbatim)
		return p
	}
	if a.Edited != nil {
		p.addValue("Approved as edited", a.Edited)
	}
	if a.Kind().IsAskedByGraph() {
		p.addValue(ValueLabel(a.ValueKey), a.Value)
		if a.Work != nil {
			p.addWork(a)
		}
		return p
	}
	if isPermission {
		p.addCall(a)
	} else if len(a.Ask.Choices) > 0 {
		p.add("Choices", strings.Join(NumberedChoices(a.Ask.Choices), "\n"), Verbatim)
	}
	if a.Ask.Folder != "" {
		label := "In"
		if a.Ask.Confinement == api.Confined {
			label = "Confined, with no network, in"
		}
		p.add(label, a.Ask.Folder, Verbatim)
	}
	return p
}

// NumberedChoices numbers the choices of a question, from 1.
func NumberedChoices(choices []string) (lines []string) {
	for i, choice := range choices {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, safe.VisibleLine(choice)))
	}
	return lines
}

// proseBytes is the length from which a string reads badly inside JSON.
const proseBytes = 60

// addValue gives a value whole, or member by member when that lets prose be read as prose.
func (p *Parts) addValue(label string, raw json.RawMessage) {
	value, _ := jsonval.Decode(raw) // the store holds only JSON
	isProse := func(member any) bool {
		text, _ := member.(string)
		return len(text) >= proseBytes
	}
	items, _ := value.([]any)
	members, _ := value.(map[string]any)
	switch {
	case slices.ContainsFunc(items, isProse):
		for i, item := range items {
			p.addAny(fmt.Sprintf("%s, %d of %d", label, i+1, len(items)), item)
		}
	case slices.ContainsFunc(slices.Collect(maps.Values(members)), isProse):
		for _, name := range slices.Sorted(maps.Keys(members)) {
			p.addAny(label+"."+name, members[name])
		}
	default:
		p.addAny(label, value)
	}
}

func (p *Parts) addAny(label string, value any) {
	if text, isText := value.(string); isText {
		p.add(label, text, Prose)
	} else {
		p.add(label, jsonval.Pretty(value), Code)
	}
}

// addCall gives a command as it was typed and a change to a file as a diff, and then every argument that is left.
func (p *Parts) addCall(a api.Approval) {
	input := api.InputOf(a.Value)
	if name, patch := input.Patch(); name != "" {
		p.add("Patch", patch, Diff)
		delete(input, name)
	}
	if name, command := input.Command(); name != "" {
		p.add("Command", command, Code)
		delete(input, name)
	}
	isOnFiles := a.Ask.Action == api.ActionEdit || a.Ask.Action == api.ActionRead
	if name, path := input.Path(); name != "" && isOnFiles {
		p.add("File", path, Verbatim)
		delete(input, name)
		p.addChanges(a, input, path)
	}
	for _, name := range slices.Sorted(maps.Keys(input)) {
		if text, isText := input[name].(string); isText {
			p.add(name, text, Verbatim)
		} else {
			p.addAny(name, input[name])
		}
	}
}

// addChanges adds what a file tool would change, as diffs. It removes from input the arguments that it has shown.
func (p *Parts) addChanges(a api.Approval, input api.ToolInput, path string) {
	if name, content := input.Text("content", "contents"); name != "" {
		label := "Writes"
		before := ""
		if IsPending(a) { // after the decision, the file no longer tells what was asked
			label, before = currentContent(path, a.Ask.Folder)
		}
		p.add(label, Difference(before, content), Diff)
		delete(input, name)
	}
	if a.Ask.Tool == "delete_file" && IsPending(a) {
		_, before := currentContent(path, a.Ask.Folder)
		p.add("Deletes it", Difference(before, ""), Diff)
	}
	p.addEdit(input)
	p.addEditList(input)
}

// addEditList calls addEdit for each item of the argument "edits", and leaves in input only what was not shown.
func (p *Parts) addEditList(input api.ToolInput) {
	edits, isList := input["edits"].([]any)
	if !isList {
		return
	}
	var unshown []any
	for _, edit := range edits {
		members, _ := edit.(map[string]any)
		added := p.addEdit(members)
		if !added || len(members) > 0 {
			unshown = append(unshown, edit)
		}
	}
	if len(unshown) == 0 {
		delete(input, "edits")
	} else {
		input["edits"] = unshown
	}
}

// currentContent returns a label for what writing to a file would do, and what the file holds now.
func currentContent(path, folder string) (label, text string) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "Creates it with", ""
	}
	const maxComparedBytes = 256 << 10
	if info.Mode().IsRegular() && info.Size() <= maxComparedBytes {
		if file, err := os.ReadFile(path); err == nil {
			return "Changes", string(file)
		}
	}
	return "Replaces all of it with", ""
}

// addEdit adds a replacement as a diff and removes it from edit. It reports whether edit held a replacement.
func (p *Parts) addEdit(edit api.ToolInput) bool {
	oldName, before := edit.Text("old_string", "oldString", "oldText")
	newName, after := edit.Text("new_string", "newString", "newText")
	if oldName == "" || newName == "" {
		return false
	}
	p.add("Changes", Difference(before, after), Diff)
	delete(edit, oldName)
	delete(edit, newName)
	return true
}
