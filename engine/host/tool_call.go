package host

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"mimir/engine/api"
)

// ToolCall is a call of one of a host's tools, as the Agent Client Protocol has told of it so far.
type ToolCall struct {
	ID string
	// Name is the tool's, if the host gives it. Title is for people, and FirstTitle is the one that the call began with.
	Name, Title, FirstTitle string
	// Kind is the protocol's, such as execute or edit.
	Kind  string
	Input api.ToolInput
	Edits []FileEdit
	// Paths are the files that the call is about, and Text is what the host shows with it.
	Paths []string
	Text  string
	Meta  json.RawMessage
}

// FileEdit is a change that a call makes to a file. Before is nil for a new file.
type FileEdit struct {
	Path   string
	Before *string
	After  string
}

// MCPToolName returns the name by which rules know a tool of an MCP server.
func MCPToolName(server, tool string) string { return "mcp__" + server + "__" + tool }

// DescribeByKind names a call after its kind. The names are among those that rules know.
func DescribeByKind(call ToolCall) (tool string, input api.ToolInput) {
	input = call.Arguments()
	commandArgument, _ := input.Command()
	urlArgument, _ := input.URL()
	switch call.Kind {
	case "execute":
		if commandArgument != "" {
			return "bash", input
		}
	case "edit", "delete", "move":
		if patch, isPlain := call.Patch(); isPlain {
			return "apply_patch", patch
		}
	case "read":
		if len(call.Paths) == 1 {
			return "read", api.ToolInput{"path": call.Paths[0]}
		}
	case "fetch":
		if urlArgument != "" {
			return "webfetch", input
		}
	}
	if _, hasTitle := input["title"]; !hasTitle {
		input["title"] = call.Title
	}
	return cmp.Or(call.Name, "tool"), input
}

// Arguments returns a copy of the call's input, which is never nil.
func (c ToolCall) Arguments() api.ToolInput {
	arguments := api.ToolInput{}
	maps.Copy(arguments, c.Input)
	return arguments
}

// Patch returns an input that has the call's edits as one patch, which names every file of the call. isPlain is false
// if there is no file, or if a file's name would not survive in a line of a patch.
func (c ToolCall) Patch() (_ api.ToolInput, isPlain bool) {
	var patch strings.Builder
	var named []string
	for _, edit := range c.Edits {
		patch.WriteString(edit.hunks())
		named = append(named, edit.Path)
	}
	for _, path := range slices.Concat(c.Paths, c.Input.Files()) {
		if !slices.Contains(named, path) {
			patch.WriteString("*** Update File: " + path + "\n")
			named = append(named, path)
		}
	}
	isOdd := func(path string) bool { return path != strings.TrimSpace(path) || strings.Contains(path, "\n") }
	input := api.ToolInput{"patchText": "*** Begin Patch\n" + patch.String() + "*** End Patch"}
	if len(c.Edits) == 0 && len(c.Input) > 0 { // only its arguments say what it changes
		input["arguments"] = c.Input
	}
	return input, len(named) > 0 && !slices.ContainsFunc(named, isOdd)
}

func (e FileEdit) hunks() string {
	header := "*** Add File: "
	before := ""
	if e.Before != nil && *e.Before != "" {
		header = "*** Update File: "
		before = *e.Before
	}
	const nameLines = 2
	lines := strings.SplitAfterN(udiff.Unified("before", "after", before, e.After), "\n", nameLines+1)
	return header + e.Path + "\n" + lines[len(lines)-1]
}
