package api

import (
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on the history of agents' sessions.
var (
	GetHistory = reads[op.None, History]("history_status",
		"Count the transcripts of each coding agent, without reading them, and say which are followed.")
	ImportHistory = changes[HistoryImport, HistoryImported]("history_import",
		"Import the agents' transcripts, and follow them from then on.")
	StopFollowing = changes[op.None, op.None]("history_stop", "Stop following the agents' transcripts.")
	PruneHistory  = changes[HistoryPrune, HistoryPruned]("history_prune",
		"Count, or delete, the history of the sessions that were last active before some time.")
	SearchHistory = reads[HistoryQuery, HistoryFound]("history_find", "Find the sessions that best answer a question.")
	GetUsage      = reads[UsageQuery, UsageReport]("usage_get", "Sum the tokens and the cost of sessions and runs.")
)

// HistoryTool is the name of the tool with which agents search history.
const HistoryTool = "history_search"

// OwnAgent is the agent under which the usage of Mimir's own runs is counted.
const OwnAgent = "mimir"

// History is what each coding agent has recorded on this machine.
type History struct {
	// Agents has those with any transcript.
	Agents []AgentHistory `json:"agents"`
	// Unredacted lists the agents' files that still hold a redacted text, and will be rewritten once they are not in use.
	Unredacted []string `json:"unredacted,omitempty"`
}

// AgentHistory is what one coding agent has recorded.
type AgentHistory struct {
	Agent   string   `json:"agent"`
	Title   string   `json:"title"`
	Folders []string `json:"folders"`

	Transcripts int       `json:"transcripts"`
	Bytes       int64     `json:"bytes"`
	Oldest      time.Time `json:"oldest"`
	Followed    bool      `json:"followed"`
	// FormatHasChanged says that Mimir understood little of its latest transcripts.
	FormatHasChanged bool `json:"format_has_changed,omitempty"`
}

// HistoryImport says how to import.
type HistoryImport struct {
	// Again reads each transcript from its start. Nothing is stored twice.
	Again bool `json:"again,omitempty"`
	// LeaveOut names projects whose capture is to be switched off first.
	LeaveOut []string `json:"leave_out,omitempty"`
}

// HistoryImported is what an import read and added.
type HistoryImported struct {
	Transcripts int `json:"transcripts"`
	// Sessions counts those that got new Events.
	Sessions int `json:"sessions"`
	Events   int `json:"events"`
	// SkippedLines counts the lines that were broken or of an unknown type.
	SkippedLines int `json:"skipped_lines"`
	// Unreadable names each transcript that could not be read, with the cause.
	Unreadable []string `json:"unreadable,omitempty"`
}

// HistoryPrune names the sessions that were last active before a time. An empty project stands for all.
type HistoryPrune struct {
	Before  time.Time `json:"before"`
	Project string    `json:"project,omitempty"`
	Delete  bool      `json:"delete,omitempty"`
}

// HistoryPruned is what a HistoryPrune named.
type HistoryPruned struct {
	Sessions int  `json:"sessions"`
	Deleted  bool `json:"deleted"`
}

// HistoryQuery is a search of history. Empty fields match everything, but it needs a question or a file.
type HistoryQuery struct {
	Question string    `json:"question,omitempty"`
	Project  string    `json:"project,omitempty"`
	Agent    string    `json:"agent,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// File is the path, or the end of the path, of a file that the session read, changed or named in a command.
	File  string `json:"file,omitempty"`
	Limit int    `json:"limit,omitempty"`
	// WithSessions also has the hits' sessions returned whole.
	WithSessions bool `json:"with_sessions,omitempty"`
	// CatchUp first reads whatever is new in the transcripts.
	CatchUp bool `json:"catch_up,omitempty"`
}

// HistoryFound has a hit for each session, the best first.
type HistoryFound struct {
	Hits []HistoryHit `json:"hits"`
	// Sessions has the session of each hit, in the same order, if the query asked for them.
	Sessions []Session `json:"sessions,omitempty"`
	// Followed says that any transcripts are followed. Otherwise only what hooks reported can be found.
	Followed bool `json:"followed"`
}

// HistoryHit is a session, with its event that best answers the question.
type HistoryHit struct {
	Session string `json:"session"`
	Agent   string `json:"agent"`
	Project string `json:"project"`
	Title   string `json:"title"`

	Event   int64     `json:"event"`
	Kind    EventKind `json:"kind"`
	At      time.Time `json:"at"`
	Snippet string    `json:"snippet"`
	// Matched has the words of the question as the event spells them.
	Matched []string `json:"matched,omitempty"`
	Score   float64  `json:"score"`
}

// Tokens counts what a model read and wrote.
type Tokens = store.Tokens

// UsageGrouping is what usage is summed by.
type UsageGrouping string

// The groupings of usage. Each of Mimir's own runs counts as a session.
const (
	ByDay     UsageGrouping = "day"
	ByProject UsageGrouping = "project"
	ByAgent   UsageGrouping = "agent"
	ByModel   UsageGrouping = "model"
	BySession UsageGrouping = "session"
)

// UsageGroupings lists them all.
func UsageGroupings() []UsageGrouping {
	return []UsageGrouping{ByDay, ByProject, ByAgent, ByModel, BySession}
}

// UsageQuery says which usage to sum. Empty fields match everything, and with no grouping there is only the total.
type UsageQuery struct {
	By      UsageGrouping `json:"by,omitempty"`
	Since   time.Time     `json:"since,omitzero"`
	Project string        `json:"project,omitempty"`
	Agent   string        `json:"agent,omitempty"`
	// CatchUp first reads whatever is new in the transcripts.
	CatchUp bool `json:"catch_up,omitempty"`
}

// Used is some tokens, and what is known of their cost.
type Used struct {
	Tokens
	// Cost is null if none of the tokens has a known cost. It leaves out those that UnpricedTokens counts.
	Cost           *float64 `json:"cost"`
	UnpricedTokens int      `json:"unpriced_tokens"`
}

// UsageReport is usage, summed. Days are in order, and other rows have the most tokens first.
type UsageReport struct {
	By    UsageGrouping `json:"by,omitempty"`
	Rows  []UsageRow    `json:"rows"`
	Total Used          `json:"total"`
}

// UsageRow is the usage of one day, project, agent, model or session.
type UsageRow struct {
	Name string `json:"name"`
	Used
}
