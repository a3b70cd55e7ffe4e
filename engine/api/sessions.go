package api

import "mimir/store"

// The operations on sessions.
var (
	ListSessions = reads[SessionFilter, Sessions]("session_list",
		"List agents' sessions, and the runs that were interrupted.")
	GetSession     = reads[Ref, SessionDetail]("session_get", "Return a session with its prompts, saves and summaries.")
	SessionOfRun   = reads[Ref, Ref]("session_of_run", "Name the session that started a run.")
	RecoverSession = reads[Ref, Brief]("session_recover", "Return what an agent needs to resume a session.")
)

// SessionState is whether an agent is still at work.
type SessionState string

// The states of a session.
const (
	SessionLive      SessionState = "live"
	SessionEnded     SessionState = "ended"
	SessionAbandoned SessionState = "abandoned" // its agent went away without ending it
)

// Session summarises one conversation with an agent.
type Session struct {
	store.Session
	State   SessionState `json:"state"`
	Prompts int          `json:"prompts"`
	Notes   int          `json:"notes"`
	// Loose says that the session only collects the saves that named no session.
	Loose bool `json:"loose,omitempty"`
	// Summary is the session's latest summary.
	Summary string `json:"summary,omitempty"`
	// Reopen is the command that resumes the session in its folder, if its agent has such a command.
	Reopen []string `json:"reopen,omitempty"`
}

// SessionFilter narrows a list of sessions. An empty project stands for all.
type SessionFilter struct {
	Project string `json:"project,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// Sessions is the latest sessions, the last active first.
type Sessions struct {
	Sessions []Session `json:"sessions"`
	// Interrupted lists the runs that a crash interrupted, with their current status.
	Interrupted []Run `json:"interrupted_runs"`
}

// SessionDetail is a session with its latest records, oldest first.
type SessionDetail struct {
	Session
	Records []Record `json:"records"`
}

// Brief is Markdown, for a person or a model.
type Brief struct {
	Session string `json:"session"`
	Text    string `json:"brief"`
}
