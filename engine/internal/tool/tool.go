// Package tool is the gate. Every call that an agent, a script or a call node makes goes through Call, which applies
// bars, dry run, read-only and approval, and has the intent logged before anything changes.
package tool

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Effect is the most that a call of a tool can do.
type Effect int

// The effects, from the least to the greatest.
const (
	// Reads changes nothing.
	Reads Effect = iota
	// ChangesMemory may write records, links and locks. Memory can undo those writes, makes a repeated one only once,
	// and refuses them to a caller who may only read.
	ChangesMemory
	// Changes does something that Mimir cannot undo.
	Changes
	// ReachesOut sends something off the machine.
	ReachesOut
)

// IsIrreversible reports that Mimir cannot take the effect back.
func (e Effect) IsIrreversible() bool { return e >= Changes }

// Tool is something that can be called through the gate.
type Tool struct {
	Name, Description string
	// Toolset is empty for a tool that is not one of Mimir's operations.
	Toolset string
	Schema  func() *jsonschema.Schema
	// Returns describes the reply. It is nil if that is not known.
	Returns *jsonschema.Schema
	Effect  Effect
	// NeedsApproval says that each call waits for the operator, unless the settings allow the tool.
	NeedsApproval bool
	// HonoursDryRun and HonoursReadOnly say that the tool passes that limit on to whatever it starts, so that the gate
	// need not stop the call.
	HonoursDryRun, HonoursReadOnly bool
	// Prepare checks a call and puts it in its final form. It changes nothing.
	Prepare func(arguments json.RawMessage) (Action, error)
}

// Action is a call that is ready to be shown to the operator, and made.
type Action struct {
	// Arguments has each path as it really is.
	Arguments json.RawMessage
	// ReadsSecrets says that the call reads what may hold secrets, and so needs approval.
	ReadsSecrets bool
	// Confinement is empty unless the call runs a command.
	Confinement api.Confinement
	// File is the file that the call reads or changes, if there is just one.
	File string
	// Unread is the digest of that file, if the call destroys contents that its caller has neither read nor written.
	// Only the operator can allow that.
	Unread string
	// IsAssumedNew says that the gate let the call through as one that no related run has made.
	IsAssumedNew bool
	// Check, unless it is nil, says whether the call would fail as things are now, which spares the operator a
	// question. Do checks again.
	Check func() error
	Do    func(context.Context, op.Origin) (any, error)
}

// irreversibleMemoryOperations change more than records, links and locks.
var irreversibleMemoryOperations = []string{
	"index_folder", "remove_folder", "mem_merge_projects", "mem_session_start", "mem_session_end",
}

// OfOperation returns one of Mimir's operations as a tool.
func OfOperation(entry *op.Entry) Tool {
	prepare := func(arguments json.RawMessage) (Action, error) {
		invoke := func(ctx context.Context, from op.Origin) (any, error) { return entry.Invoke(ctx, from, arguments) }
		return Action{Arguments: arguments, Do: invoke}, nil
	}
	return Tool{
		Name: entry.Name, Description: entry.Description, Toolset: entry.Toolset, Schema: entry.Published,
		Effect: effectOf(entry.Info), Prepare: prepare,
		// The runs that these start are dry runs too.
		HonoursDryRun: entry.Toolset == api.ToolsetGraph || entry.Toolset == api.ToolsetAgents,
	}
}

func effectOf(operation op.Info) Effect {
	isOfMemory := operation.Toolset == api.ToolsetMemory || operation.Toolset == api.ToolsetKnowledge
	switch {
	case !operation.Changes:
		return Reads
	case isOfMemory && !slices.Contains(irreversibleMemoryOperations, operation.Name):
		return ChangesMemory
	}
	return Changes
}
