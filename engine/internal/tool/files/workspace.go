// Package files is the tools with which an agent works in a folder. A call
// is first checked and put in its final form, so that it can be shown and approved.
package files

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"mimir/engine/api"
	"mimir/engine/internal/proc/scratch"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// ShownBytes is how much of a result a model is given.
const ShownBytes = 24 << 10

// Workspace is where one conversation works. Close it to end the commands that it left running.
type Workspace struct {
	workspace.Roots
	Secrets workspace.Secrets
	// KeyedDigest returns a digest that nobody can compute without the store's key.
	KeyedDigest func([]byte) string
	// Environment returns that of a command which is about to start.
	Environment func() []string
	// Worktree, unless it is empty, is the top of the worktree that the working folder is in. It is then the only folder
	// in which a command can write.
	Worktree string
	// ReadsCredentials lets a confined command read the user's credentials. It is for a command that the operator wrote.
	ReadsCredentials bool
	// IsForProgram gives results as a node or a script needs them: a file whole and bare, and a folder as a list.
	IsForProgram bool
	// Outputs, unless it is nil, lets a file that was never read be replaced or deleted: at once if it is among them, and
	// otherwise once the operator agrees. It is for calls that a person wrote.
	Outputs Outputs

	temporary  *scratch.Folder // the commands' TMPDIR, once one has run
	background []*job
	seen       map[string]Seen
}

// The names of the tools whose output also explains a failure.
const (
	CommandTool = "run_terminal_cmd"
	FetchTool   = "web_search"
)

// WriteTool is the name of the tool that gives a file all its contents.
const WriteTool = "write"

// ListTool is the name of the one tool that gives a program a list, and not a text.
const ListTool = "list_dir"

// action is a tool.Action whose reply is a text.
type action struct {
	ReadsSecrets bool
	Confinement  api.Confinement
	File         string
	Unread       string
	Check        func() error
	Do           func(context.Context) (string, error)
	// List, unless it is nil, is called in place of Do.
	List func() ([]string, error)
}

// Tools returns the tools that work here.
func (w *Workspace) Tools() []tool.Tool {
	reading := "Read a text file, with line numbers."
	if w.IsForProgram {
		reading = "Read a text file."
	}
	return []tool.Tool{
		declare(CommandTool, tool.Changes, w.run, commandDescription),
		declare("read_file", tool.Reads, w.read, reading),
		declare(WriteTool, tool.Changes, w.write, "Create a file, or replace all of one that you have read."),
		declare("search_replace", tool.Changes, w.replace, "Replace the first occurrence of an exact text in a file."),
		declare(ListTool, tool.Reads, w.list, "List one folder, without its hidden entries."),
		declare("grep", tool.Reads, w.grep, "Search files with a regular expression, except hidden and ignored ones."),
		declare("delete_file", tool.Changes, w.remove, "Delete one file that you have read."),
		declare(FetchTool, tool.ReachesOut, w.fetch,
			"Fetch the text of one http or https URL. It cannot search the web."),
	}
}

// declare makes a tool of a function that prepares a call. The function may correct the arguments in place.
func declare[In any](name string, effect tool.Effect, prepare func(*In) (action, error), description string) tool.Tool {
	schema := sync.OnceValue(op.SchemaFor[In])
	prepareJSON := func(arguments json.RawMessage) (tool.Action, error) {
		var in In
		if err := op.DecodeArguments(arguments, schema(), &in); err != nil {
			return tool.Action{}, err
		}
		prepared, err := prepare(&in)
		return prepared.forGate(jsonval.Encode(in)), err
	}
	return tool.Tool{
		Name: name, Description: description, Toolset: api.ToolsetAgents, Schema: schema, Effect: effect,
		NeedsApproval: effect.IsIrreversible(), Prepare: prepareJSON,
	}
}

func (a action) forGate(arguments json.RawMessage) tool.Action {
	do := func(ctx context.Context, _ op.Origin) (any, error) {
		if a.List != nil {
			return a.List()
		}
		return a.Do(ctx)
	}
	return tool.Action{
		Arguments: arguments, ReadsSecrets: a.ReadsSecrets, Confinement: a.Confinement, File: a.File, Unread: a.Unread,
		Check: a.Check, Do: do,
	}
}

// CheckNames refuses an argument that a tool does not have.
func CheckNames(toolName string, arguments json.RawMessage) error {
	for _, known := range new(Workspace).Tools() {
		if known.Name == toolName {
			return op.RefuseUnknown(arguments, known.Schema())
		}
	}
	return nil
}

// Validate checks a call as if the agent had read the file that it names.
func (w *Workspace) Validate(toolName string, arguments json.RawMessage) error {
	tools := w.Tools()
	at := slices.IndexFunc(tools, func(known tool.Tool) bool { return known.Name == toolName })
	if at < 0 {
		return nil
	}
	prepared, err := tools[at].Prepare(arguments)
	if err != nil || prepared.Check == nil {
		return err
	}
	if location, err := w.Locate(prepared.File); err == nil {
		digest, _ := w.digestOnDisk(location) // the check meets the same fault
		w.Remember(Seen{Path: prepared.File, Digest: digest})
	}
	return prepared.Check()
}
