package api

import (
	"mimir/engine/op"
	"mimir/store"
)

// The operations on sessions.
var (
	ListSessions = reads[SessionFilter, Sessions]("session_list",
		"List agents' sessions, and the runs that were interrupted.")
	GetSession      = reads[Ref, SessionDetail]("session_get", "Return a session with its records and its conversation.")
	GetConversation = reads[ConversationQuery, Conversation]("session_conversation",
		"Return the latest of a session's conversation, or what came before and after one event.")
	GetFolderDiff  = reads[Ref, FolderDiff]("session_diff", "Return the uncommitted changes in a session's folder.")
	SessionOfRun   = reads[Ref, Ref]("session_of_run", "Name the session that started a run.")
	RecoverSession = reads[Ref, Brief]("session_recover", "Return what an agent needs to resume a session.")
	NameSession    = changes[SessionText, Done]("session_name", "Name a session. An empty name removes its name.")
)

// The operations that act on agents in their terminals. They use the tmux server of the caller's environment.
var (
	GoToSession      = changes[Ref, Done]("session_go", "Show the tmux pane of a session's agent.")
	MessageSession   = changes[SessionText, Done]("session_send", "Give a session's agent a prompt.")
	InterruptSession = changes[Ref, Done]("session_interrupt", "Stop the turn of a session's agent.")
	ReopenSession    = changes[Ref, Done]("session_reopen", "Reopen a session in a new tmux window.")
	StartAgent       = changes[NewAgent, Done]("session_start", "Start a coding agent in a new tmux window.")
	ContinueSession  = changes[Handover, Done]("session_continue", "Start an agent in a session's folder, with its brief.")
	ListStartable    = reads[op.None, Startable]("session_hosts", "List the coding agents that can be started.")
	ListCutOff       = reads[op.None, Sessions]("session_cut_off", "List the sessions that a reboot or a crash ended.")
)

// SessionState is whether a session's agent is still there.
type SessionState string

// The states of a session.
const (
	SessionLive      SessionState = "live"
	SessionEnded     SessionState = "ended"
	SessionAbandoned SessionState = "abandoned" // its agent went away without ending it
)

// Activity is what a session's agent is doing.
type Activity = store.Activity

// The activities of a session.
const (
	ActivityBlocked  = store.ActivityBlocked
	ActivityYourTurn = store.ActivityYourTurn
	ActivityFailed   = store.ActivityFailed
	ActivityWorking  = store.ActivityWorking
	ActivityEnded    = store.ActivityEnded
)

// Session summarises one conversation with an agent.
type Session struct {
	store.Session
	State SessionState `json:"state"`
	// Title is the session's name, or else the start of its first prompt.
	Title string `json:"title,omitempty"`
	// Last is the question that blocks it, or else its latest action, reply or failure, on one line.
	Last string `json:"last,omitempty"`
	// Approval is the oldest request that it is blocked on, if Mimir has that.
	Approval string `json:"approval,omitempty"`
	// Unwatched says that its agent reports no events. Such a session counts as working for as long as it is live.
	Unwatched bool `json:"unwatched,omitempty"`
	Prompts   int  `json:"prompts"`
	Notes     int  `json:"notes"`
	// Loose says that the session only collects the saves that named no session.
	Loose bool `json:"loose,omitempty"`
	// Summary is the session's latest summary.
	Summary string `json:"summary,omitempty"`
	// ContinuedIn is the latest session that was started to continue this one.
	ContinuedIn string `json:"continued_in,omitempty"`
	// Reopen is the command that resumes the session in its folder, if its agent has such a command.
	Reopen []string `json:"reopen,omitempty"`
}

// SessionFilter narrows a list of sessions. An empty project stands for all.
type SessionFilter struct {
	Project string `json:"project,omitempty"`
	Limit   int    `json:"limit,omitempty"`
	// AllLive adds the live sessions that the limit would leave out.
	AllLive bool `json:"all_live,omitempty"`
}

// Sessions is the latest sessions, the last active first.
type Sessions struct {
	Sessions []Session `json:"sessions"`
	// Interrupted lists the runs that a crash interrupted, with their current status.
	Interrupted []Run `json:"interrupted_runs"`
}

// SessionDetail is a session with its latest records and events, oldest first.
type SessionDetail struct {
	Session
	Records []Record       `json:"records"`
	Events  []SessionEvent `json:"events,omitempty"`
	Usage   Used           `json:"usage"`
}

// ConversationQuery names a session, and perhaps the event that the conversation is to have.
type ConversationQuery struct {
	ID     string `json:"id"`
	Around int64  `json:"around,omitempty"`
}

// Conversation is the latest of what was asked, said, done and saved in a session, oldest first.
type Conversation struct {
	Session string         `json:"session"`
	Events  []SessionEvent `json:"events"`
	// HasEarlier says that older events are left out, and HasLater that newer ones are.
	HasEarlier bool `json:"has_earlier,omitempty"`
	HasLater   bool `json:"has_later,omitempty"`
	// Usage is that of the whole session.
	Usage Used `json:"usage"`
}

// FolderDiff is how a session's work tree differs from its last commit, new files included.
type FolderDiff struct {
	Session string `json:"session"`
	// Root is the top of the work tree. It is empty if the session's folder is in no repository.
	Root  string `json:"root"`
	Patch string `json:"patch"`
	// IsCut says that the patch was too long, and its end is left out.
	IsCut bool `json:"cut,omitempty"`
}

// Brief is Markdown, for a person or a model.
type Brief struct {
	Session string `json:"session"`
	Text    string `json:"brief"`
}

// SessionText is a name or a message for a session.
type SessionText struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// NewAgent says which coding agent to start, and where.
type NewAgent struct {
	Agent string `json:"agent"`
	// Folder is the caller's own if it is empty.
	Folder string `json:"folder,omitempty"`
	Prompt string `json:"prompt,omitempty"`
	// Worktree, unless it is empty, names a new branch and git worktree for the agent to work in.
	Worktree string `json:"worktree,omitempty"`
}

// Handover names a session, and the agent that is to continue its work.
type Handover struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
}

// Startable names the coding agents that are on the caller's PATH, and the caller's folder.
type Startable struct {
	Agents []string `json:"agents"`
	Folder string   `json:"folder"`
}

// Done says in a sentence what an action did.
type Done struct {
	Message string `json:"message"`
}
