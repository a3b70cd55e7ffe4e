package api

import (
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// SessionEvent is one entry in a session's history.
type SessionEvent = store.SessionEvent

// EventKind says what happened in a session.
type EventKind = store.EventKind

// The kinds of event. Package store says what each means.
const (
	EventStart     = store.EventStart
	EventPrompt    = store.EventPrompt
	EventReply     = store.EventReply
	EventCall      = store.EventCall
	EventResult    = store.EventResult
	EventSummary   = store.EventSummary
	EventTurnEnd   = store.EventTurnEnd
	EventFailure   = store.EventFailure
	EventInterrupt = store.EventInterrupt
	EventEnd       = store.EventEnd
	EventClosed    = store.EventClosed
	EventKilled    = store.EventKilled
	EventLost      = store.EventLost
	EventWorking   = store.EventWorking
	EventWaiting   = store.EventWaiting
	EventAnswered  = store.EventAnswered
	EventIdle      = store.EventIdle
	EventNote      = store.EventNote
)

// AgentEvent is something that happened in a session, as its agent reports it. Any event registers its session.
type AgentEvent struct {
	// ID is the same for an event that arrives twice.
	ID   string    `json:"id,omitempty"`
	Kind EventKind `json:"kind"`
	// At orders the events of a session, which may arrive in any order. It is the time of arrival if it is zero.
	At      time.Time `json:"at,omitzero"`
	Agent   string    `json:"agent,omitempty"`
	Session string    `json:"session"`
	// Transcript is the agent's own record of the session.
	Transcript string  `json:"transcript,omitempty"`
	Process    Process `json:"process,omitzero"`
	// Subagent says that it happened in an agent that the session started.
	Subagent bool `json:"subagent,omitempty"`

	// Text is the prompt, the reply, the summary, the error, or what a tool returned.
	Text string `json:"text,omitempty"`
	// Tool and Input describe the call of a call, a result or an answer, and Call is the agent's id for it.
	Tool   string    `json:"tool,omitempty"`
	Input  op.Object `json:"input,omitzero"`
	Call   string    `json:"call,omitempty"`
	Failed bool      `json:"failed,omitempty"`

	// BriefBytes, unless it is zero, asks for a recovery brief of at most that size.
	BriefBytes int `json:"brief_bytes,omitempty"`
	// TakesContext says that the reply's text reaches the model. A start or a prompt is then answered with any news from
	// memory, which is told only once.
	TakesContext bool `json:"takes_context,omitempty"`
}

// Process is the process of an agent.
type Process struct {
	PID int `json:"pid"`
	// Start tells it from a later process with that id. Mimir fills it in if it is empty.
	Start string `json:"start,omitempty"`
}

// EventCallID is the call id that keeps an event from being stored twice. An event with no id has none.
func EventCallID(eventID string) string {
	if eventID == "" {
		return ""
	}
	return "event:" + eventID
}
