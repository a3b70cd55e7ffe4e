package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"mimir/engine/jsonval"
)

// ToolInput is the arguments of an agent's tool.
type ToolInput map[string]any

// PathArguments are the names that agents give to the file of a tool.
var PathArguments = []string{"file_path", "filePath", "target_file", "notebook_path", "path"}

// InputOf returns the arguments that an approval asks about.
func InputOf(raw json.RawMessage) ToolInput {
	value, _ := jsonval.Decode(raw) // what is not an object has no arguments
	input, _ := value.(map[string]any)
	return input
}

// Text returns the name and the value of the first of these arguments that is a string.
func (in ToolInput) Text(names ...string) (name, text string) {
	for _, name := range names {
		if text, isText := in[name].(string); isText {
			return name, text
		}
	}
	return "", ""
}

// Command returns the argument that is a command, if there is one.
func (in ToolInput) Command() (name, command string) { return in.Text("command") }

// Path returns the argument that names a file, if there is one.
func (in ToolInput) Path() (name, path string) { return in.Text(PathArguments...) }

// URL returns the argument that is an address to fetch, if there is one.
func (in ToolInput) URL() (name, address string) { return in.Text("url", "search_term") }

// Patch returns the argument that is a patch in Codex's format, if there is one.
func (in ToolInput) Patch() (name, patch string) {
	name, patch = in.Text("command", "patchText")
	if !strings.HasPrefix(strings.TrimSpace(patch), "*** Begin Patch") {
		return "", ""
	}
	return name, patch
}

// patchHeaders start the lines of a patch that name a file.
var patchHeaders = []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"}

// Files returns every file that the arguments name, as they name it.
func (in ToolInput) Files() (files []string) {
	for _, name := range PathArguments {
		if path, isText := in[name].(string); isText {
			files = append(files, path)
		}
	}
	_, patch := in.Patch()
	for line := range strings.Lines(patch) {
		for _, header := range patchHeaders {
			if path, isHeader := strings.CutPrefix(strings.TrimSpace(line), header); isHeader {
				files = append(files, strings.TrimSpace(path))
			}
		}
	}
	return files
}

// Subject returns the absolute path that a call in a folder acts on: its file, or else the folder.
func (in ToolInput) Subject(folder string) string {
	name, path := in.Path()
	switch {
	case name == "" || in["command"] != nil:
		return folder
	case filepath.IsAbs(path):
		return path
	}
	return folder + "/" + path // not cleaned, since .. after a symbolic link leads elsewhere
}

// Summary returns the argument that tells a person most about a call: its command, its files or what it looks for.
// It gives a file from the call's folder.
func (in ToolInput) Summary(folder string) string {
	if name, _ := in.Patch(); name != "" {
		files := in.Files()
		for i, file := range files {
			files[i] = strings.TrimPrefix(file, folder+"/")
		}
		return strings.Join(files, ", ")
	}
	if name, command := in.Command(); name != "" {
		return command
	}
	if name, sought := in.Text("pattern", "query", "url", "search_term", "question"); name != "" {
		return sought
	}
	if name, path := in.Path(); name != "" {
		return strings.TrimPrefix(path, folder+"/")
	}
	if questions, _ := in["questions"].([]any); len(questions) > 0 {
		first, _ := questions[0].(map[string]any)
		_, question := ToolInput(first).Text("question")
		return question
	}
	_, title := in.Text("title", "description")
	return cmp.Or(in.todoList(), title)
}

// OpenTodo and DoneTodo start the lines of the summary of a list of todos.
const (
	OpenTodo = "[ ] "
	DoneTodo = "[x] "
)

// todoList has a line for each todo that an agent writes down for itself, in any of the agents' shapes.
func (in ToolInput) todoList() string {
	var lines []string
	for _, name := range []string{"todos", "plan"} {
		items, _ := in[name].([]any)
		for _, item := range items {
			todo, _ := item.(map[string]any)
			_, text := ToolInput(todo).Text("content", "step", "description")
			mark := OpenTodo
			if todo["status"] == "completed" || todo["status"] == "cancelled" {
				mark = DoneTodo
			}
			lines = append(lines, mark+strings.Join(strings.Fields(text), " "))
		}
	}
	return strings.Join(lines, "\n")
}

// SummariseApproval says in one line who asks and what. The result is untrusted: sanitise it before drawing it.
func SummariseApproval(a Approval) (who, what string) {
	kind := a.Kind()
	if kind.IsAskedByGraph() {
		return a.Graph, a.Step
	}
	if !kind.IsAboutTool() {
		return a.Ask.Agent, a.Question
	}
	subject := InputOf(a.Value).Summary(a.Ask.Folder)
	return a.Ask.Agent, strings.TrimSpace(fmt.Sprintf("%s %.200s", a.Ask.Tool, subject))
}
