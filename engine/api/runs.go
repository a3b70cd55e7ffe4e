package api

import (
	"encoding/json"
	"fmt"
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on runs.
var (
	StartRun = changes[Start, Started]("run_start", "Start a run of a template, a stored graph or a spec.")
	ListRuns = reads[RunQuery, Runs]("run_list", "List the first runs in some order, and all that have not ended.")
	WatchRun = reads[Watch, RunDetail]("run_watch",
		"Wait until a run differs from the revision seen, and return it with its steps.")
	GetStep   = reads[StepRef, StepDetail]("run_step", "Return a step's output, prompt and state.")
	GetEvents = reads[EventPage, Events]("run_events", "Return a page of a run's events.")
	PauseRun  = changes[Ref, Run]("run_pause", "Let a run's steps finish and start no more.")
	ResumeRun = changes[Ref, Run]("run_resume", "Resume a run that is paused or held.")
	CancelRun = changes[Ref, Run]("run_cancel", "End a run now.")
	RetryRun  = changes[Ref, Run]("run_retry", "Start a run that reuses the finished steps of a failed or cancelled one.")
	ForkRun   = changes[Fork, Run]("run_fork",
		"Start a run that repeats one step with edits, and reuses every step that does not depend on it.")
	RateRun   = changes[Rate, Run]("run_rate", "Rate a run, for its graph's track record.")
	PruneRuns = changes[Prune, Pruned]("run_prune", "Count, or delete, the runs that ended before some time.")
)

// Records of the store that the views are made of.
type (
	// Run is a run's identity and progress.
	Run = store.Run
	// RunQuery says which runs to list.
	RunQuery = store.RunQuery
	// RunOrder is what they are sorted by.
	RunOrder = store.RunOrder
	// RunStatus is the state of a run.
	RunStatus = store.RunStatus
	// Rating is what the operator thought of a run.
	Rating = store.Rating
)

// The statuses of a run, why one is held, the usual order of a list, and the ratings.
const (
	RunQueued      = store.RunQueued
	RunRunning     = store.RunRunning
	RunPaused      = store.RunPaused
	RunInterrupted = store.RunInterrupted
	RunCompleted   = store.RunCompleted
	RunFailed      = store.RunFailed
	RunCancelled   = store.RunCancelled

	HoldOperator   = store.HoldOperator
	HoldStale      = store.HoldStale
	HoldMoved      = store.HoldMoved
	HoldCrashing   = store.HoldCrashing
	HoldUntrusted  = store.HoldUntrusted
	HoldCheckpoint = store.HoldCheckpoint

	ByAge = store.ByAge

	RatedGood = store.RatedGood
	RatedBad  = store.RatedBad
)

// Start says what to run, and how.
type Start struct {
	Source
	ApproveBefore string  `json:"approve_before,omitempty"`
	Budgets       Budgets `json:"budgets,omitzero"`
	DryRun        bool    `json:"dry_run,omitempty"`
	// Each, unless it is empty, is a file of rows or a glob. The graph is then run once for each row or file, and the rows
	// are written to Output with their results. Relative paths are from the caller's folder.
	Each   string `json:"each,omitempty"`
	Output string `json:"output,omitempty"`
}

// Started is a new run, with the warnings about its spec.
type Started struct {
	Run      Run      `json:"run"`
	Warnings []string `json:"warnings"`
}

// Fork says from which step to run again, and what is different this time.
type Fork struct {
	RunID string `json:"run_id"`
	Step  string `json:"step"` // its path
	// Values are seen by the step and by all that follow it.
	Values []Edit `json:"values,omitempty"`
	// Prompt and Model are for the step alone. A prompt may hold placeholders.
	Prompt string `json:"prompt,omitempty"`
	Model  string `json:"model,omitempty"`
}

// Edit gives a key a value, in the form that ParseEdit reads.
type Edit struct {
	Key  string `json:"key"`
	Text string `json:"text"`
}

// Rate gives a run a rating. An empty rating removes it.
type Rate struct {
	ID     string `json:"id"`
	Rating Rating `json:"rating,omitempty"`
}

// Prune names the runs that ended before a time. Without Delete, they are only counted.
type Prune struct {
	Before time.Time `json:"before"`
	Delete bool      `json:"delete,omitempty"`
}

// Pruned is what a Prune named, by graph.
type Pruned struct {
	Graphs []store.OldRuns `json:"graphs"`
	// Asked counts the requests of outside agents that are no longer pending.
	Asked   int  `json:"asked"`
	Scripts int  `json:"scripts"`
	Deleted bool `json:"deleted"`
	// Kept names the runs that stay, since their work waits in worktrees.
	Kept []string `json:"kept,omitempty"`
}

// Budgets cap a run. Zero is no cap.
type Budgets struct {
	Nodes       int     `json:"max_nodes,omitempty"`
	LLMCalls    int     `json:"max_llm_calls,omitempty"`
	WallClockMS int64   `json:"max_wall_clock_ms,omitempty"`
	Tokens      int     `json:"max_tokens,omitempty"`
	Cost        float64 `json:"max_cost,omitempty"`
}

// Spent is how much of each budget a run has used.
type Spent struct {
	Nodes       int     `json:"nodes"`
	LLMCalls    int     `json:"llm_calls"`
	WallClockMS int64   `json:"wall_clock_ms"`
	Tokens      int     `json:"tokens,omitempty"`
	Cost        float64 `json:"cost,omitempty"`
}

// Limit bounds a list.
type Limit struct {
	Limit int `json:"limit"`
}

// Runs is a list of runs, out of the Matching that pass its filter, and the Total that are stored.
type Runs struct {
	Runs     []Run `json:"runs"`
	Total    int   `json:"total"`
	Matching int   `json:"matching"`
}

// Watch asks for a run. With Seen, it waits up to LongPoll for another revision.
type Watch struct {
	ID   string `json:"id"`
	Seen int64  `json:"seen,omitempty"`
	// Unfold names the steps for which every item and part gets a row. AllItems unfolds every step.
	Unfold   []string `json:"unfold,omitempty"`
	AllItems bool     `json:"all_items,omitempty"`
	// AllTurns gives rows to the early turns of a long cycle too.
	AllTurns bool `json:"all_turns,omitempty"`
}

// RunDetail is a run with a row for each step, in the order of its tree.
type RunDetail struct {
	Run
	Revision int64           `json:"revision"`
	Budgets  Budgets         `json:"budgets"`
	Spent    Spent           `json:"spent"`
	Error    *op.Error       `json:"error,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	// StorageError says why the log cannot be written; the run waits until it can.
	StorageError string `json:"storage_error,omitempty"`
	Steps        []Step `json:"steps"`
	Points       int    `json:"points"` // how many steps have finished
	// Rows is nil unless the run is for each row of a file.
	Rows *RowsDetail `json:"rows,omitempty"`
}

// StepStatus is the state of a step.
type StepStatus string

// The statuses of a step.
const (
	StepPending     StepStatus = "pending" // its routes are still open
	StepSkipped     StepStatus = "skipped"
	StepQueued      StepStatus = "queued" // for a slot in the run or at the endpoint
	StepRunning     StepStatus = "running"
	StepWaiting     StepStatus = "waiting" // for the model's first token
	StepStreaming   StepStatus = "streaming"
	StepRetrying    StepStatus = "retrying"
	StepAsking      StepStatus = "needs_approval"
	StepInterrupted StepStatus = "interrupted"
	StepCompleted   StepStatus = "completed"
	StepFailed      StepStatus = "failed"
	StepCancelled   StepStatus = "cancelled"
)

// Step is one execution of a node, or a node that has not run.
type Step struct {
	// Path is node, or node@2 for its second turn, parent/node in a subgraph, map[0] for an item of a map, and
	// node#key for a part.
	Path   string     `json:"path"`
	Name   string     `json:"name,omitempty"` // of a part
	Node   string     `json:"node"`
	Type   string     `json:"type"`
	Level  int        `json:"level"`
	Branch bool       `json:"branch,omitempty"` // it starts a branch of a fork
	Status StepStatus `json:"status"`
	// Note says what it waits for, why it failed, or the end of what it is writing.
	Note   string `json:"note,omitempty"`
	Point  int    `json:"point,omitempty"` // its place in the order of finishing, from 1
	Reused bool   `json:"reused,omitempty"`
	Edited bool   `json:"edited,omitempty"` // by the fork that this run is
	Items  *Items `json:"items,omitempty"`
	// Folded counts the early parts that get rows only when the step is unfolded.
	Folded   int    `json:"folded,omitempty"`
	Approval string `json:"approval,omitempty"`
	Attempts []Span `json:"attempts,omitempty"`
	// Files is the files that it began with and left, if it worked in a repository.
	Files *StepFiles `json:"files,omitempty"`
	Usage
}

// PartKind is the Type of a row that is a part of a step. It is a stored format.
type PartKind string

// The kinds of part.
const (
	PartStage PartKind = "stage" // an attempt at a task, or its review
	PartTurn  PartKind = "turn"  // one call of a model, or one prompt to a coding agent
	PartTool  PartKind = "tool"
	// PartPermission is a request of a coding agent's, or a question about the files that a step starts from.
	PartPermission PartKind = "permission"
)

// Items is the progress of a map.
type Items struct {
	Total  int `json:"total"`
	Done   int `json:"done"`
	Failed int `json:"failed"`
	// Unfolded says that every item that has begun has rows, and not only the items with a problem.
	Unfolded bool `json:"unfolded,omitempty"`
}

// Span is an interval on a run's own clock, which stops while the run is paused.
type Span struct {
	FromMS int64 `json:"from_ms"`
	ToMS   int64 `json:"to_ms"`
	// WaitedMS is how much of its start went by before the model's first token.
	WaitedMS int64 `json:"waited_ms,omitempty"`
}

// Usage is what a step's model calls took, as the endpoint counted it.
type Usage struct {
	Model            string  `json:"model,omitempty"`
	PromptTokens     int     `json:"prompt_tokens,omitempty"`
	CompletionTokens int     `json:"completion_tokens,omitempty"`
	TokensPerSecond  float64 `json:"tokens_per_second,omitempty"`
	// Where is the endpoint or the worker, if there is a choice. Cost needs prices.
	Where string  `json:"where,omitempty"`
	Cost  float64 `json:"cost,omitempty"`
	// Host is the coding agent that made the calls, in its Session.
	Host    string `json:"host,omitempty"`
	Session string `json:"session,omitempty"`
	// Adapted says what the spec asked for and the server would not take. It holds only Mimir's own words.
	Adapted string `json:"adapted,omitempty"`
}

// StepRef names a step, and which of the larger parts of its detail are wanted.
type StepRef struct {
	RunID string `json:"run_id"`
	Path  string `json:"path"`
	// State asks for the state that the step and its ancestors left. With AtPoint, it is the state left by all the
	// steps that had finished by then.
	State    bool `json:"state,omitempty"`
	AtPoint  bool `json:"at_point,omitempty"`
	Changes  bool `json:"changes,omitempty"`
	Editable bool `json:"editable,omitempty"`
}

// StepDetail is the text that a step has produced so far.
type StepDetail struct {
	Output    string          `json:"output"`
	Reasoning string          `json:"reasoning,omitempty"`
	System    string          `json:"system,omitempty"`
	Prompt    string          `json:"prompt,omitempty"`
	Error     *op.Error       `json:"error,omitempty"`
	State     json.RawMessage `json:"state,omitempty"`
	Changes   []Change        `json:"changes,omitempty"`
	Editable  *Editable       `json:"editable,omitempty"`
}

// Change is one write of a step to the state. Before or After is empty if the key had no value then.
type Change struct {
	Key    string          `json:"key"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	Edit   bool            `json:"edit,omitempty"` // the operator made it, in a fork
}

// Editable is what a step worked with, as a Fork would change it.
type Editable struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
	// CallsModel says that it has a Prompt, given here with its placeholders, and a Model.
	CallsModel bool   `json:"calls_model"`
	Prompt     string `json:"prompt,omitempty"`
	Model      string `json:"model,omitempty"`
}

// EventPage asks for events from Cursor on, or for the last ones when Cursor is negative.
type EventPage struct {
	RunID  string `json:"run_id"`
	Cursor int    `json:"cursor,omitempty"`
	Limit  int    `json:"limit"`
}

// Events is a page of a run's events.
type Events struct {
	Events []Event `json:"events"`
	Next   int     `json:"next_cursor"`
	Total  int     `json:"total"`
}

// RunEventKind names what happened.
type RunEventKind string

// The kinds of event.
const (
	EventRunStart       RunEventKind = "RunStart"
	EventRunEnd         RunEventKind = "RunEnd"
	EventRunHeld        RunEventKind = "RunHeld"
	EventRunResumed     RunEventKind = "RunResumed"
	EventSuperstepStart RunEventKind = "SuperstepStart"
	EventSuperstepEnd   RunEventKind = "SuperstepEnd"
	EventNodeStart      RunEventKind = "NodeStart"
	EventNodeRetry      RunEventKind = "NodeRetry"
	EventStateUpdate    RunEventKind = "StateUpdate"
	EventNodeEnd        RunEventKind = "NodeEnd"
	EventCancellation   RunEventKind = "ParallelCancellation"
)

// Event is one thing that happened in a run. Its cursor never changes.
type Event struct {
	Cursor  int             `json:"cursor"`
	Kind    RunEventKind    `json:"kind"`
	At      time.Time       `json:"at"`
	Path    string          `json:"path,omitempty"`
	Node    string          `json:"node,omitempty"`
	Ordinal int             `json:"ordinal,omitempty"` // of the step, in order of starting
	Attempt int             `json:"attempt,omitempty"`
	Depth   int             `json:"depth,omitempty"`
	Nodes   []string        `json:"nodes,omitempty"`
	Outcome string          `json:"outcome,omitempty"`
	Message string          `json:"message,omitempty"`
	Updates json.RawMessage `json:"updates,omitempty"`
}

// StatusText returns a run's status in words. For a completed run, it also counts the items and branches that failed.
func StatusText(r Run) string {
	if r.Status == RunCompleted && r.Failures > 0 {
		return fmt.Sprintf("completed, %d failed", r.Failures)
	}
	return string(r.Status)
}

// CanRetry reports whether a run has ended with something to do again.
func CanRetry(r Run) bool { return r.Status.Ended() && (r.Status != RunCompleted || r.Failures > 0) }
