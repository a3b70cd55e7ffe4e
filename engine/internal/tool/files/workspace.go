// Package files is the tools with which an agent works in a folder. A call
// is first checked and put in its final form, so that it can be shown and approved.
package files

import (
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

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
	// Environment is that of commands.
	Environment []string

	background []*job
	seen       map[string]Seen
}

// Tool is one of the eight.
type Tool struct {
	Name, Description string
	Schema            *jsonschema.Schema
	// Acts says that it changes something or reaches out of the machine.
	Acts bool
	// Prepare checks a call, and does nothing yet.
	Prepare func(w *Workspace, arguments json.RawMessage) (Action, error)
}

// Action is a call that is ready to be made.
type Action struct {
	// Arguments has each path as it really is.
	Arguments json.RawMessage
	// Secret says that it reads what may hold secrets.
	Secret bool
	// File is the file that it reads or changes, if there is just one.
	File string
	// Check, if set, says whether the call would fail as things are now, which spares the operator a question.
	// Do checks again.
	Check func() error
	Do    func(context.Context) (string, error)
}

// Tools returns them all.
func Tools() []Tool {
	const reads, acts = false, true
	return []Tool{
		tool("run_terminal_cmd", acts, "Run a command with sh in the working folder, for up to 300 seconds and with no input.", (*Workspace).run),
		tool("read_file", reads, "Read a text file, with line numbers.", (*Workspace).read),
		tool("write", acts, "Create a file, or replace all of one that you have read.", (*Workspace).write),
		tool("search_replace", acts, "Replace the first occurrence of an exact text in a file.", (*Workspace).replace),
		tool("list_dir", reads, "List one folder, without its hidden entries.", (*Workspace).list),
		tool("grep", reads, "Search files with a regular expression, except hidden and ignored ones.",
			(*Workspace).grep),
		tool("delete_file", acts, "Delete one file that you have read.", (*Workspace).remove),
		tool("web_search", acts, "Fetch the text of one http or https URL. It cannot search the web.", (*Workspace).fetch),
	}
}

// tool lets prepare correct the arguments in place.
func tool[In any](name string, acts bool, description string, prepare func(*Workspace, *In) (Action, error)) Tool {
	schema := op.SchemaFor[In]()
	return Tool{Name: name, Description: description, Schema: schema, Acts: acts, Prepare: func(w *Workspace, arguments json.RawMessage) (Action, error) {
		var in In
		if err := op.DecodeArguments(arguments, schema, &in); err != nil {
			return Action{}, err
		}
		action, err := prepare(w, &in)
		action.Arguments = jsonval.Encode(in)
		return action, err
	}}
}

// Validate checks a call as if the agent had read the file that it names.
func (w *Workspace) Validate(tool Tool, arguments json.RawMessage) error {
	action, err := tool.Prepare(w, arguments)
	if err != nil || action.Check == nil {
		return err
	}
	if place, err := w.Locate(action.File); err == nil {
		digest, _ := w.digestOnDisk(place) // the check meets the same fault
		w.Remember(Seen{Path: action.File, Digest: digest})
	}
	return action.Check()
}
