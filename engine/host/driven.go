package host

import (
	"context"
	"encoding/json"

	"mimir/engine/api"
)

// StepVariable is set for a host that runs as a step. Mimir then hears of its events and requests through the protocol,
// so its hooks stay silent.
const StepVariable = "MIMIR_STEP"

// Driven is a host that Mimir can run as a step, over the Agent Client Protocol.
type Driven interface {
	Interactive
	Adapter() Adapter
}

// Adapter says how to speak the protocol with a coding agent. Only Command is required.
type Adapter struct {
	// Command starts the program that speaks the protocol. Package is the npm package that has that program, unless it is
	// the host's own.
	Command []string
	Package string
	// SignIn is the command with which the user signs in.
	SignIn string
	// Mode is the session mode in which the host asks before it acts.
	Mode string
	// ReportsCost says that the host tells what a turn has cost.
	ReportsCost bool
	// PreparesTools says that Prepare gives the host Mimir's tools, so that it needs no MCP server.
	PreparesTools bool
	// CallerVariables are those by which the host would take itself for a part of whoever started the run.
	CallerVariables []string

	// Prepare returns the variables to add to the host's environment.
	Prepare func(Launch) ([]string, error)
	// Describe names a call as the host's hooks would, so that the same rules apply. Without it, the call's kind decides.
	Describe func(ToolCall) (tool string, input api.ToolInput)
	// IsNotice reports whether a piece of text comes from the adapter, and not from the model.
	IsNotice func(text string, textMeta, sessionMeta json.RawMessage) bool
	// TellsOfFailure reports whether some news of the session says that the turn's last text is an error.
	TellsOfFailure func(meta json.RawMessage) bool
	// ReadStatus returns what the host has recorded of a session. Its error means that the host must not be used.
	ReadStatus func(ctx context.Context, launch Launch, protocolID string) (Status, error)
	// ProtocolID returns the protocol's id for a session that has a Status.Session.
	ProtocolID func(session string) string
}

// Launch is one start of a host.
type Launch struct {
	// Program is the path of the host's own program, and Folder is where it is to work. If that is in a worktree,
	// Checkout is the folder that it is a copy of.
	Program, Folder, Checkout string
	Environment               []string
	// Scratch is a private folder that lasts as long as the host runs.
	Scratch string
	// Mimir says how to reach the engine. Its Binary is empty if that cannot be reached.
	Mimir Setup
}

// Status is what a host tells beside the protocol.
type Status struct {
	// Session is the session's id in Mimir, if that is not the protocol's, and Transcript is the host's own record of it.
	Session    string `json:"session"`
	Transcript string `json:"transcript"`
	// Tokens and Cost are running totals.
	Tokens api.Tokens `json:"tokens"`
	Cost   float64    `json:"cost"`
	// Failure says why the last turn failed, if it did.
	Failure string `json:"failure"`
}
