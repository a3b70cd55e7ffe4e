package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/jsonval"
	"mimir/store"
)

// ToolInput is the arguments of an agent's tool.
type ToolInput map[string]any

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
func (in ToolInput) Path() (name, path string) {
	return in.Text("file_path", "target_file", "notebook_path", "path")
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

// descriptiveArguments describe a command, and do not change what it does.
var descriptiveArguments = []string{"description", "justification", "timeout"}

// fileTools are the names, in lower case, of the agents' own tools that act on one local file.
var fileTools = []string{
	"read", "write", "edit", "multiedit", "notebookedit", "read_file", "search_replace", "delete_file",
}

// IsFileTool reports whether a tool is an agent's own tool for one local file. In any other tool, an argument that
// is called a path may mean anything.
func IsFileTool(name string) bool { return slices.Contains(fileTools, strings.ToLower(name)) }

// OfferedRules returns the rules that would allow a call, the narrowest first. A rule only tests arguments for
// equality: no command is parsed, so no command can hide inside another.
//
// A rule for a whole repository has no target, unless it names a path.
func OfferedRules(request store.Request) []Rule {
	ask := request.Ask
	kind := Approval{Request: request}.Kind()
	if !kind.IsAboutTool() || ask.Home == "" || ask.Again {
		return nil
	}

	input := InputOf(request.Value)
	if input["command"] != nil {
		return commandRules(ask, input)
	}

	anyArguments := newRule(ask, ask.Home, "")
	pathArgument, _ := input.Path()
	switch {
	case pathArgument == "":
		return []Rule{withArguments(anyArguments, input), anyArguments}
	case IsFileTool(ask.Tool):
		file := ToolInput{pathArgument: input.Subject(ask.Folder)}
		return []Rule{withArguments(newRule(ask, ask.Home, ask.Target), file)}
	default:
		return []Rule{withArguments(newRule(ask, ask.Home, ask.Target), input), anyArguments}
	}
}

// commandRules returns the rules that would allow exactly one command. None of them allows any other command.
func commandRules(ask *Ask, input ToolInput) []Rule {
	arguments := maps.Clone(input)
	if !strings.HasPrefix(ask.Tool, "mcp__") { // an MCP server may give these names any meaning
		for _, name := range descriptiveArguments {
			delete(arguments, name)
		}
	}

	inRepository := withArguments(newRule(ask, ask.Home, ""), arguments)
	if ask.Folder == ask.Home {
		return []Rule{inRepository}
	}
	// What is harmless in a subfolder, such as rm -r *, may not be at the top.
	inFolder := withArguments(newRule(ask, ask.Folder, ask.Target), arguments)
	return []Rule{inFolder, inRepository}
}

// newRule returns a rule that allows the tool of an Ask with any arguments.
func newRule(ask *Ask, home, target string) Rule {
	return Rule{Home: home, Project: ask.Project, Tool: ask.Tool, Repository: ask.Repository, Target: target}
}

// withArguments narrows a rule to the calls that have exactly these arguments.
func withArguments(rule Rule, arguments ToolInput) Rule {
	if arguments == nil {
		arguments = ToolInput{} // so that the subject is {} and not null
	}
	rule.Subject = string(jsonval.Encode(arguments))
	return rule
}

// DescribeRule describes in words what a rule allows.
func DescribeRule(r Rule) string {
	input := InputOf([]byte(r.Subject))
	if r.Subject == "" {
		return r.Tool + " with any arguments"
	}
	if name, command := input.Command(); name != "" && len(input) == 1 {
		return fmt.Sprintf("%s: exactly %s", r.Tool, command)
	}
	if name, path := input.Path(); name != "" && IsFileTool(r.Tool) {
		return fmt.Sprintf("%s: anything on %s", r.Tool, strings.TrimPrefix(path, r.Home+"/"))
	}
	return fmt.Sprintf("%s: exactly %s", r.Tool, r.Subject)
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

	input := InputOf(a.Value)
	_, subject := input.Text("command", "file_path", "target_file", "notebook_path", "path", "url", "search_term")
	subject = strings.TrimPrefix(subject, a.Ask.Folder+"/")
	return a.Ask.Agent, strings.TrimSpace(fmt.Sprintf("%s %.200s", a.Ask.Tool, subject))
}
