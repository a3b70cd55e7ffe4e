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

// PartForm is how a text is best read.
type PartForm int

const (
	Verbatim PartForm = iota
	Prose
	ExactProse // prose in which every mark may matter
	Code
	Diff
)

// Part is one stretch of an approval, which is safe to draw and hides nothing.
type Part struct {
	Label, Text string
	Form        PartForm
}

type Parts []Part

func (p *Parts) add(label, text string, form PartForm) {
	*p = append(*p, Part{safe.VisibleLine(label), safe.Visible(text), form})
}

func ApprovalParts(a api.Approval) (p Parts) {
	isPermission := a.Kind().IsAboutTool()
	if !isPermission || a.Question != "Allow "+a.Ask.Tool+"?" { // or it says more than the heading
		p.add("", a.Question, ExactProse)
	}
	if len(a.Audience) > 0 {
		p.add("Meant for", strings.Join(a.Audience, ", "), Verbatim)
	}
	if a.Reply != "" {
		p.add("Answer", a.Reply, Verbatim)
	}
	if a.Note != "" {
		p.add("Note", a.Note, Verbatim)
	}
	if a.Abridged {
		p.add("", "Its text is too long for a list. Select it to read all of it.", Verbatim)
		return p
	}
	if a.Edited != nil {
		p.addValue("Approved as edited", a.Edited)
	}
	if a.Kind().IsAskedByGraph() {
		p.addValue("Value of "+a.ValueKey, a.Value)
		return p
	}
	if isPermission {
		p.addCall(a)
	} else if len(a.Ask.Choices) > 0 {
		p.add("Choices", strings.Join(NumberedChoices(a.Ask.Choices), "\n"), Verbatim)
	}
	if a.Ask.Folder != "" {
		p.add("In", a.Ask.Folder, Verbatim)
	}
	return p
}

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
	if name, command := input.Command(); strings.HasPrefix(command, "*** Begin Patch") {
		p.add("Patch", command, Diff)
		delete(input, name)
	} else if name != "" {
		p.add("Command", command, Code)
		delete(input, name)
	}
	if name, path := input.Path(); name != "" && api.IsFileTool(a.Ask.Tool) {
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

// addChanges takes out of the input what it has shown.
func (p *Parts) addChanges(a api.Approval, input api.ToolInput, path string) {
	if name, content := input.Text("content", "contents"); name != "" {
		label, before := "Writes", ""
		if IsPending(a) { // later the file says nothing about what was asked
			label, before = current(path, a.Ask.Folder)
		}
		p.add(label, Difference(before, content), Diff)
		delete(input, name)
	}
	if a.Ask.Tool == "delete_file" && IsPending(a) {
		_, before := current(path, a.Ask.Folder)
		p.add("Deletes it", Difference(before, ""), Diff)
	}
	p.addEdit(input)
	edits, _ := input["edits"].([]any)
	edits = slices.DeleteFunc(edits, func(edit any) bool {
		members, _ := edit.(map[string]any)
		return p.addEdit(members) && len(members) == 0
	})
	if _, isList := input["edits"].([]any); isList {
		if input["edits"] = edits; len(edits) == 0 {
			delete(input, "edits")
		}
	}
}

func (p *Parts) addEdit(edit api.ToolInput) bool {
	oldName, before := edit.Text("old_string", "oldText")
	newName, after := edit.Text("new_string", "newText")
	if oldName == "" || newName == "" {
		return false
	}
	p.add("Changes", Difference(before, after), Diff)
	delete(edit, oldName)
	delete(edit, newName)
	return true
}

// current returns what a file holds now, and what writing to it would do.
func current(path, folder string) (label, text string) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "Creates it with", ""
	}
	const mostCompared = 256 << 10
	if info.Mode().IsRegular() && info.Size() <= mostCompared {
		if file, err := os.ReadFile(path); err == nil {
			return "Changes", string(file)
		}
	}
	return "Replaces all of it with", ""
}
