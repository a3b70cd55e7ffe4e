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
	ListRules       = reads[op.None, Rules]("rule_list", "List the standing rules, newest first.")
	RevokeRules     = changes[RuleIDs, op.None]("rule_revoke", "Remove standing rules.")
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
}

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

// AgentEvent is something that happened in a session. Any event registers its session.
type AgentEvent struct {
	// ID is the same for an event that arrives twice.
	ID      string `json:"id,omitempty"`
	Agent   string `json:"agent"`
	Session string `json:"session"`
	// Transcript is the agent's own record of the session.
	Transcript string `json:"transcript,omitempty"`
	Prompt     string `json:"prompt,omitempty"`
	Summary    string `json:"summary,omitempty"`
	Ended      bool   `json:"ended,omitempty"`
	// BriefBytes, unless it is zero, asks for a recovery brief of at most that size.
	BriefBytes int `json:"brief_bytes,omitempty"`
}

// EventCallID is the call id that keeps an event from being stored twice. An event with no id has none.
func EventCallID(eventID string) string {
	if eventID == "" {
		return ""
	}
	return "event:" + eventID
}

// Clients lists the agents, the most recently active first.
type Clients struct {
	Clients []op.Client `json:"clients"`
}

// Rule allows some calls of a tool until it is revoked.
type Rule = store.Rule

// Rules is every rule.
type Rules struct {
	Rules []Rule `json:"rules"`
}

// RuleIDs names rules.
type RuleIDs struct {
	IDs []int64 `json:"ids"`
}
