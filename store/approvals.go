package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
	"slices"
	"time"
)

// ApprovalPrefix starts the id of every approval.
const ApprovalPrefix = "approval-"

// ApprovalStatus is the state of an approval. It changes only once, from pending to a final status.
type ApprovalStatus string

// The statuses of an approval.
const (
	ApprovalPending   ApprovalStatus = "pending"
	ApprovalApproved  ApprovalStatus = "approved"
	ApprovalRejected  ApprovalStatus = "rejected"
	ApprovalExpired   ApprovalStatus = "expired"
	ApprovalWithdrawn ApprovalStatus = "withdrawn"
)

// Approval is a question put to the operator, with the answer once there is one.
type Approval struct {
	ID           string         `json:"id"`
	RunID        string         `json:"run_id"`
	Graph        string         `json:"graph"`
	GraphVersion string         `json:"graph_version"`
	Step         string         `json:"step"`
	Checkpoint   string         `json:"checkpoint,omitempty"` // the checkpoint that it guards, if any
	CreatedAt    time.Time      `json:"created_at"`
	ExpiresAt    time.Time      `json:"expires_at,omitzero"`
	Status       ApprovalStatus `json:"status"`
	DecidedBy    string         `json:"decided_by,omitempty"`
	DecidedAt    time.Time      `json:"decided_at,omitzero"`
	Tag          Tag            `json:"tag"`
	// Abridged says that a list had no room for the whole approval: its values and the end of a long question are cut.
	Abridged bool `json:"abridged,omitempty"`
	// InTerminal says that the agent now asks with its own prompt, so the request can only be answered there.
	// SessionTitle is the title of the session that asks. The engine adds both, and neither is stored.
	InTerminal   bool   `json:"in_terminal,omitempty"`
	SessionTitle string `json:"session_title,omitempty"`
	Request
	Answer
}

// ApprovalKind says who asks for an approval, and for what.
type ApprovalKind string

// The kinds of approval.
const (
	// KindGate is a gate in a run, which asks whether the run may continue with a value.
	KindGate ApprovalKind = "gate"
	// KindCheckpoint asks whether an agent may resume a run that is held at a checkpoint.
	KindCheckpoint ApprovalKind = "checkpoint"
	// KindToolCall is an agent or a shell node, inside a run, that wants to use a tool.
	KindToolCall ApprovalKind = "tool_call"
	// KindPermission is an outside agent that wants to use a tool.
	KindPermission ApprovalKind = "permission"
	// KindQuestion is an outside agent, or a call node, that wants a yes, a choice or a text.
	KindQuestion ApprovalKind = "question"
	// KindErasure is an agent that wants a deleted record erased for good.
	KindErasure ApprovalKind = "erasure"
)

// Kind follows from the signed fields of the approval, so no stored value can disagree with them.
func (a Approval) Kind() ApprovalKind {
	switch {
	case a.Ask == nil && a.Checkpoint != "":
		return KindCheckpoint
	case a.Ask == nil:
		return KindGate
	case a.Ask.Erasure != nil:
		return KindErasure
	case a.Ask.Kind != AskPermission:
		return KindQuestion
	case a.RunID != "":
		return KindToolCall
	}
	return KindPermission
}

// IsAskedByGraph reports that a graph asks, at a gate or a checkpoint. Only such an approval has no Ask.
func (k ApprovalKind) IsAskedByGraph() bool { return k == KindGate || k == KindCheckpoint }

// IsAboutTool reports that an agent wants to use a tool, whose input is the approval's value.
func (k ApprovalKind) IsAboutTool() bool { return k == KindToolCall || k == KindPermission }

// IsOutsideRuns reports that the approval belongs to no run.
func (k ApprovalKind) IsOutsideRuns() bool { return !k.IsAskedByGraph() && k != KindToolCall }

// Request is what an approval asks. It never changes, so a decision binds
// exactly the value that was shown.
type Request struct {
	Question string          `json:"question"`
	ValueKey string          `json:"value_key"`
	Value    json.RawMessage `json:"value"`
	// KeepLength says that each item of the value is a node's reply, so an edit may not add or remove any.
	KeepLength bool     `json:"keep_length,omitempty"`
	Audience   []string `json:"audience"`
	Allowed    []string `json:"allowed_decisions" layout:"structure"`
	// OnApprove names the nodes that follow a yes, nearest first.
	OnApprove []string `json:"on_approve" layout:"structure"`
	// OnReject names the node that follows a no; with none, the run fails.
	OnReject string `json:"on_reject,omitempty" layout:"structure"`
	// CheckpointDigest binds the approval of a checkpoint to all of its state.
	CheckpointDigest string `json:"checkpoint_digest,omitempty" layout:"structure"`
	// Work is what waits in the worktrees of the steps before a gate, if they had any. With Pick, the operator answers
	// with the name of one of those worktrees.
	Work *Work `json:"work,omitempty"`
	Pick bool  `json:"pick,omitempty"`
	// Ask is nil unless an agent asks: an outside agent, or an agent in a run that wants to use a tool.
	Ask *Ask `json:"ask,omitempty"`
}

// AskKind is what sort of answer an outside agent wants.
type AskKind string

// The kinds of Ask.
const (
	AskConfirm    AskKind = "confirm"
	AskChoice     AskKind = "choice"
	AskText       AskKind = "text"
	AskPermission AskKind = "permission" // to use a tool, whose input is the request's value
)

// Ask describes the agent that asks, and what it asks for.
type Ask struct {
	Kind    AskKind `json:"type" layout:"structure"`
	Agent   string  `json:"agent"`
	Project string  `json:"project,omitempty"`
	Folder  string  `json:"folder,omitempty"`
	// Home is the root of the repository that contains Folder, or Folder itself if there is none.
	Home string `json:"home,omitempty"`
	// Repository identifies what is at Home now, to tell it from anything that is put there later.
	Repository string `json:"repository,omitempty"`
	// Root is the top of the work tree that contains Folder, and RealFolder is Folder. Target is the call's path, or
	// Folder if it has none. Paths are all the files that it reaches. Each has its symbolic links resolved.
	Root       string   `json:"root,omitempty"`
	RealFolder string   `json:"real_folder,omitempty"`
	Target     string   `json:"target,omitempty"`
	Paths      []string `json:"paths,omitempty"`

	Session string   `json:"session,omitempty"`
	Run     string   `json:"run,omitempty" layout:"structure"` // the run whose step asks, if any
	Choices []string `json:"choices,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	// Action is what the tool does.
	Action Action `json:"action,omitempty" layout:"structure"`
	// ReadsSecrets says that the call reads what may hold secrets.
	ReadsSecrets bool `json:"reads_secrets,omitempty"`
	// Confinement says how far a command of a run is confined.
	Confinement Confinement `json:"confinement,omitempty" layout:"structure"`
	// InWorktree says that the call is an edit or a confined command that can change only a worktree of its run.
	InWorktree bool `json:"in_worktree,omitempty"`
	// AskingRule is the rule, if any, that has the operator asked whatever other rules allow.
	AskingRule int64 `json:"asking_rule,omitempty"`
	// OwnPrompt says that the agent can ask its user itself.
	OwnPrompt bool `json:"own_prompt,omitempty"`
	// PromptShown says when it does. It is empty for an agent whose events do not tell when it has moved on.
	PromptShown PromptShown `json:"prompt_shown,omitempty" layout:"structure"`
	// Subagent says that an agent which the session started asks. It may go on waiting after the session's turn.
	Subagent bool `json:"subagent,omitempty"`
	// Editable says that the agent accepts an edited input.
	Editable bool `json:"editable,omitempty"`
	// Again says that the call was interrupted once, or made in an earlier run, so only the operator may allow it.
	Again bool `json:"again,omitempty"`
	// Unread is the digest of a file that the call would destroy, and that its graph or script has neither read nor
	// written. Only the operator may allow that.
	Unread string `json:"unread,omitempty" layout:"structure"`
	// PIDs are the processes that wait for the answer. Without them, nobody needs it.
	PIDs []int `json:"pids,omitempty"`
	// Erasure is the record that approving erases, if the agent asks for that.
	Erasure *Erasure `json:"erasure,omitempty"`
}

// CanBeAllowedForWorktrees reports whether Answer.ForWorktrees covers the call.
func (a Ask) CanBeAllowedForWorktrees() bool { return a.InWorktree && !a.Again && a.AskingRule == 0 }

// Confinement says how far a command is kept to its workspace.
type Confinement string

// The degrees of confinement.
const (
	Confined            Confinement = "confined"
	ConfinedWithNetwork Confinement = "network"
	NotConfined         Confinement = "none"
)

// IsLoosened reports that a command can reach more than a confined one.
func (c Confinement) IsLoosened() bool { return c == ConfinedWithNetwork || c == NotConfined }

// PromptShown says when an agent shows its own prompt for a permission that it also asks Mimir for.
type PromptShown string

// The times at which an agent shows its own prompt.
const (
	PromptMeanwhile  PromptShown = "meanwhile"  // at once, and the first answer counts
	PromptAfterwards PromptShown = "afterwards" // only once Mimir has given no answer
	PromptInstead    PromptShown = "instead"    // at once, and Mimir cannot answer
)

// Erasure names a deleted record, and when it was deleted, in Unix milliseconds.
type Erasure struct {
	Record    int64 `json:"record"`
	DeletedAt int64 `json:"deleted_at"`
}

// Answer is what the operator gave with a decision.
type Answer struct {
	Note   string          `json:"note,omitempty"`
	Edited json.RawMessage `json:"edited_value,omitempty"`
	// Reply is the choice or the text that was asked for.
	Reply string `json:"reply,omitempty"`
	// ForRun allows the same call for the rest of the run.
	ForRun bool `json:"for_run,omitempty"`
	// ForWorktrees allows, for the rest of the run, every call that can change only one of its worktrees.
	ForWorktrees bool `json:"for_worktrees,omitempty"`
	// Masked says that a secret was masked in the edit or the reply. Only the process that received the answer
	// has the full text, in memory.
	Masked bool `json:"masked,omitempty"`
}

// ApprovalFilter narrows a list. Empty fields match everything.
type ApprovalFilter struct {
	RunID       string
	Checkpoint  string
	Status      ApprovalStatus
	Outside     bool // only approvals that belong to no run
	OfRuns      bool // only approvals that belong to a run
	Limit       int
	OldestFirst bool
	// HasAnswer leaves out the approvals that a rule or a grant approved, of which a run may have thousands.
	HasAnswer bool
}

// ApprovalRow is an approval as it is stored and signed, with its request and answer not decoded.
type ApprovalRow struct {
	ID         string         `json:"id"`
	RunID      string         `json:"run_id"`
	Step       string         `json:"step"`
	Checkpoint string         `json:"checkpoint,omitempty"`
	CreatedAt  time.Time      `json:"created_at"`
	ExpiresAt  time.Time      `json:"expires_at,omitzero"`
	Request    Text           `json:"request"`
	Status     ApprovalStatus `json:"status"`
	DecidedBy  string         `json:"decided_by,omitempty"`
	DecidedAt  time.Time      `json:"decided_at,omitzero"`
	Answer     Text           `json:"answer,omitzero"`
	Tag        Tag            `json:"tag"`
}

// CreateApproval stores an approval. It returns ErrNotFound if the approval's run has ended.
func (t *Tx) CreateApproval(a ApprovalRow) error {
	var run sql.NullInt64
	if a.RunID != "" {
		if err := t.scan(`SELECT number FROM runs WHERE id = ? AND ended_at IS NULL`, []any{a.RunID}, &run); err != nil {
			return err
		}
	}
	request, err := t.putLongPayload(a.Request)
	if err != nil {
		return err
	}
	_, err = t.exec(`
		INSERT INTO approvals (id, run, step, checkpoint, request, created_at, expires_at, status, tag)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		a.ID, run, a.Step, a.Checkpoint, request, millis(a.CreatedAt), millis(a.ExpiresAt), a.Status, a.Tag)
	return err
}

// ResolveApproval stores the outcome of an approval that was pending.
func (t *Tx) ResolveApproval(a ApprovalRow) error {
	answer, err := t.putLongPayload(a.Answer)
	if err != nil {
		return err
	}
	_, err = t.exec(`UPDATE approvals SET status = ?, answer = ?, decided_by = ?, decided_at = ?, tag = ? WHERE id = ?`,
		a.Status, answer, a.DecidedBy, millis(a.DecidedAt), a.Tag, a.ID)
	return err
}

var selectApprovalRows = `
	SELECT a.id, coalesce(r.id, ''), a.step, a.checkpoint, a.created_at, a.expires_at, a.status, a.decided_by,
	a.decided_at, a.tag,
		` + textFields("request") + `, ` + textFields("answer") + `
	FROM approvals a
	LEFT JOIN runs r ON r.number = a.run
	LEFT JOIN payloads request ON request.id = a.request
	LEFT JOIN payloads answer ON answer.id = a.answer `

func approvalRowColumns(a *ApprovalRow) []any {
	return slices.Concat([]any{
		&a.ID, &a.RunID, &a.Step, &a.Checkpoint, (*millis)(&a.CreatedAt), (*millis)(&a.ExpiresAt),
		&a.Status, &a.DecidedBy, (*millis)(&a.DecidedAt), &a.Tag,
	}, textColumns(&a.Request), textColumns(&a.Answer))
}

// ApprovalRow returns the approval with exactly this id.
func (v View) ApprovalRow(ctx context.Context, id string) (ApprovalRow, error) {
	return queryOne(ctx, v, approvalRowColumns, selectApprovalRows+`WHERE a.id = ?`, id)
}

// ApprovalRows yields a run's approvals, oldest first, leaving out the first skip.
// It reads one approval at a time, and the caller may write meanwhile.
func (v View) ApprovalRows(ctx context.Context, run int64, skip int) iter.Seq2[ApprovalRow, error] {
	return func(yield func(ApprovalRow, error) bool) {
		ids, err := queryIndexed(ctx, v, oneColumn[string], `SELECT id FROM approvals WHERE run = ? ORDER BY number`, run)
		if err != nil {
			yield(ApprovalRow{}, err)
		}
		for _, id := range ids[min(max(0, skip), len(ids)):] {
			row, err := v.ApprovalRow(ctx, id)
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// selectApprovalsBy is the query for storedApproval. body gives the SQL for the text of a payload.
func selectApprovalsBy(body func(payload string) string) string {
	return `
	SELECT a.id, coalesce(r.id, ''), coalesce(r.graph, ''), coalesce(s.version, ''), a.step, a.checkpoint,
		a.created_at, a.expires_at, a.status, a.decided_by, a.decided_at, a.tag,
		` + body("request") + `, ` + body("answer") + `, a.status || hex(request.salt) || hex(answer.salt),
		` + isLong("request") + ` OR coalesce(` + isLong("answer") + `, false)
	FROM approvals a
	LEFT JOIN runs r ON r.number = a.run
	LEFT JOIN specs s ON s.id = r.spec
	JOIN payloads request ON request.id = a.request
	LEFT JOIN payloads answer ON answer.id = a.answer `
}

var selectApprovals = selectApprovalsBy(bodyOf)

// storedApproval is an approval with what a list needs to know of its payloads.
type storedApproval struct {
	Approval
	version string // changes whenever the status, the request or the answer does
	isLong  bool
}

func approvalColumns(a *storedApproval) []any {
	return []any{
		&a.ID, &a.RunID, &a.Graph, &a.GraphVersion, &a.Step, &a.Checkpoint,
		(*millis)(&a.CreatedAt), (*millis)(&a.ExpiresAt), &a.Status, &a.DecidedBy, (*millis)(&a.DecidedAt), &a.Tag,
		jsonColumn{&a.Request}, jsonColumn{&a.Answer}, &a.version, &a.isLong,
	}
}

// Approval returns the approval whose id starts with id. It returns ErrAmbiguous if several do.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	from, to := idRange(ApprovalPrefix, id)
	a, err := queryOne(ctx, s, approvalColumns, selectApprovals+`WHERE a.id >= ? AND a.id < ? LIMIT 2`, from, to)
	if a.isLong {
		s.abridged.put(a)
	}
	return a.Approval, err
}

// ApprovalOfStep returns the approval that a step asked for.
func (s *Store) ApprovalOfStep(ctx context.Context, runID, step string) (Approval, error) {
	query := selectApprovals + `WHERE r.id = ? AND a.step = ? AND a.checkpoint = ''`
	a, err := queryOne(ctx, s, approvalColumns, query, runID, step)
	return a.Approval, err
}

// CountPendingApprovals counts the approvals that wait for the operator.
func (v View) CountPendingApprovals(ctx context.Context) (int, error) {
	return queryOne(ctx, v, oneColumn[int], `SELECT count(*) FROM approvals WHERE status = ?`, ApprovalPending)
}

// NextToExpire returns the pending approval whose time runs out first.
func (s *Store) NextToExpire(ctx context.Context) (ApprovalRow, error) {
	return queryOne(ctx, s, approvalRowColumns, selectApprovalRows+`
		WHERE a.status = ? AND a.expires_at IS NOT NULL ORDER BY a.expires_at LIMIT 1`, ApprovalPending)
}
