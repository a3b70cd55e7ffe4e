package api

import (
	"encoding/json"
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on what outside agents ask.
var (
	HoldConsoleOpen = reads[op.None, op.None]("console_attend", "Count as an open console for as long as the call lasts.")
	NoteKeypress    = reads[op.None, op.None]("console_touch", "Report that a key was pressed in a console.")
	NoteLeaving     = reads[op.None, op.None]("console_leave", "Report that the user has turned to another window.")
	ListClients     = reads[op.None, Clients]("client_list",
		"List the agents that are or recently were connected, with their last calls.")
)

// The operations of hooks, which act for an agent.
var (
	RequestPermission = forHooks[Permission, Ruling]("hook_permission",
		"Ask whether a tool may be used, and wait a while for the answer.")
	RecordEvent = forHooks[AgentEvent, Brief]("hook_event",
		"Record what happened in a session, and after a compaction return its brief.")
)

// forHooks declares an operation that `mimir-tui hook` calls on behalf of an agent.
func forHooks[In, Out any](name, description string) op.Op[In, Out] {
	return op.Op[In, Out]{
		Name:        name,
		Description: description,
		Toolset:     ToolsetHooks,
		Role:        op.Agent,
		Changes:     true,
		Unlisted:    true,
	}
}

// Ask describes the agent that asked for an approval.
type Ask = store.Ask

// The kinds of Ask.
const (
	AskConfirm    = store.AskConfirm
	AskChoice     = store.AskChoice
	AskText       = store.AskText
	AskPermission = store.AskPermission
)

// Confinement says how far a command is kept to its workspace.
type Confinement = store.Confinement

// The degrees of confinement.
const (
	Confined            = store.Confined
	ConfinedWithNetwork = store.ConfinedWithNetwork
	NotConfined         = store.NotConfined
)

// Permission is an agent's request to use a tool. If ID is set, it goes on waiting for an earlier request.
type Permission struct {
	ID      string    `json:"id,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Session string    `json:"session_id,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Input   op.Object `json:"input,omitzero"`
	// OwnPrompt says that the agent can ask its user itself.
	OwnPrompt bool `json:"own_prompt,omitempty"`
	// Editable says that the agent accepts an edited input.
	Editable bool `json:"editable,omitempty"`

	// PromptShown says when the agent shows its own prompt. It is for an agent that reports its session's events, and
	// makes the request stay until those show that the agent has moved on. The other three are as in an AgentEvent.
	PromptShown PromptShown `json:"prompt_shown,omitempty"`
	At          time.Time   `json:"at,omitzero"`
	Process     Process     `json:"process,omitzero"`
	Subagent    bool        `json:"subagent,omitempty"`
}

// PromptShown says when an agent shows its own prompt.
type PromptShown = store.PromptShown

// The times at which an agent shows its own prompt.
const (
	PromptMeanwhile  = store.PromptMeanwhile
	PromptAfterwards = store.PromptAfterwards
	PromptInstead    = store.PromptInstead
)

// RulingWait is how long a call waits for a Ruling. It is short, so that the caller notices if Mimir has frozen.
const RulingWait = 2 * time.Second

// Ruling is the answer to a Permission.
type Ruling struct {
	ID      string          `json:"id,omitempty"`
	Outcome RulingOutcome   `json:"outcome"`
	Message string          `json:"message,omitempty"`
	Edited  json.RawMessage `json:"edited_input,omitempty"`
}

// RulingOutcome is what the agent is to do.
type RulingOutcome string

// The outcomes of a Ruling.
const (
	Allow     RulingOutcome = "allow"
	Deny      RulingOutcome = "deny"
	AskThere  RulingOutcome = "ask_there" // with its own prompt
	Undecided RulingOutcome = "pending"
)

// Clients lists the agents, the most recently active first.
type Clients struct {
	Clients []op.Client `json:"clients"`
}
