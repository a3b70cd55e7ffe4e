// Package api declares Mimir's own operations and the views that they return.
// It is all that the console and the command line know of the engine.
package api

import (
	"time"

	"mimir/engine/op"
)

// LongPoll is the longest that a watching operation blocks before it answers
// with no news.
const LongPoll = 25 * time.Second

// The sets of tools that an agent may ask to be shown.
const (
	ToolsetGraph     = "graph"     // the tools of agent-graph-mcp
	ToolsetMemory    = "memory"    // the tools of Engram
	ToolsetKnowledge = "knowledge" // the tools of M.I.M.I.R
	ToolsetInbox     = "inbox"
	ToolsetHistory   = "history"
	ToolsetAgents    = "agents" // task lists
	ToolsetCode      = "code"
	// ToolsetHooks is for `mimir-tui hook`, and is shown to no agent.
	ToolsetHooks = "hooks"
)

// Toolsets lists the sets that an agent may ask for.
func Toolsets() []string {
	return []string{
		ToolsetGraph, ToolsetMemory, ToolsetKnowledge, ToolsetAgents, ToolsetCode, ToolsetInbox, ToolsetHistory,
	}
}

// The tools of code mode.
const (
	RunCodeTool   = "execute_pctx_code"
	FunctionsTool = "code_functions"
)

// LeanMemory and LeanRest make up the toolset "lean": what a coding agent needs, in few tokens.
var (
	LeanMemory = []string{
		"mem_save", "mem_search", "mem_context", "mem_get_observation", "mem_update", "mem_session_summary",
	}
	LeanRest = []string{
		HistoryTool, "ask_operator", "ask_operator_wait", "permission_prompt",
		"graph_template_list", "graph_execute", "graph_run_wait", RunCodeTool, FunctionsTool,
	}
)

// CallConflict returns the error for an idempotency key that was first used with another request.
func CallConflict() error {
	return op.Errorf(CodeCallConflict, "that idempotency_key was used for another request; choose a new one")
}

// Ref names a run or an approval by its id, or by a unique prefix of it.
type Ref struct {
	ID string `json:"id"`
}

// reads declares an operation for the operator that changes nothing.
func reads[In, Out any](name, description string) op.Op[In, Out] {
	return op.Op[In, Out]{Name: name, Description: description, Toolset: "operator", Role: op.Operator}
}

// changes declares an operation for the operator that changes something.
func changes[In, Out any](name, description string) op.Op[In, Out] {
	o := reads[In, Out](name, description)
	o.Changes = true
	return o
}
