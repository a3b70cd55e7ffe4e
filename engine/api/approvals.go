package api

import (
	"mimir/engine/jsonval"
	"mimir/store"
)

// The operations on approvals.
var (
	ListApprovals = reads[Limit, Approvals]("approval_list", "List every pending approval and the newest decided ones.")
	GetApproval   = reads[Ref, Approval]("approval_get", "Return an approval.")
	Decide        = changes[Decision, Approval]("approval_decide", "Approve or reject. The first decision wins.")
	ListChoices   = reads[Ref, Choices]("approval_choices", "List the values to which an edit of an approval is held.")
)

// Approval is a question put to the operator.
type Approval = store.Approval

// The statuses of an approval.
const (
	ApprovalPending   = store.ApprovalPending
	ApprovalApproved  = store.ApprovalApproved
	ApprovalRejected  = store.ApprovalRejected
	ApprovalWithdrawn = store.ApprovalWithdrawn
)

// AnsweredThere is the note of a request that was withdrawn because its agent moved on without Mimir's answer.
const AnsweredThere = "answered in the agent's own terminal"

// Approvals is the queue, oldest first, and its history, newest first.
type Approvals struct {
	Pending []Approval `json:"pending"`
	Decided []Approval `json:"decided"`
}

// Decision is the operator's answer.
type Decision struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
	Note    string `json:"note,omitempty"`
	// Edited is the text that replaces the value shown, in the form that Display
	// gave it: bare for a string, and otherwise JSON.
	Edited *string `json:"edited,omitempty"`
	// Reply is the choice or the text that an agent asked for, or the worktree that is picked at a gate.
	Reply string `json:"reply,omitempty"`
	// Rule is ExactRule or WiderRule to store that offer of the approval's, in Scope or else in its default scope.
	Rule  int   `json:"rule,omitempty"`
	Scope Scope `json:"scope,omitempty"`
	// ForRun allows the same command or file for the rest of the approval's run.
	ForRun bool `json:"for_run,omitempty"`
	// ForWorktrees allows every edit and confined command in that run's worktrees, for the rest of it.
	ForWorktrees bool `json:"for_worktrees,omitempty"`
	// There decides nothing, and tells the agent to ask its user with its own prompt.
	There bool `json:"there,omitempty"`
}

// The offers that a Decision can pick.
const (
	ExactRule = 1
	WiderRule = 2
)

// ApprovalKind says who asks for an approval, and for what.
type ApprovalKind = store.ApprovalKind

// The kinds of approval.
const (
	KindGate       = store.KindGate
	KindCheckpoint = store.KindCheckpoint
	KindToolCall   = store.KindToolCall
	KindPermission = store.KindPermission
	KindQuestion   = store.KindQuestion
	KindErasure    = store.KindErasure
)

// Choices has the values that each member of an approval's value may take, where a schema has an enum for it. The key
// of the value as a whole is empty.
type Choices struct {
	ByMember map[string][]jsonval.Value `json:"by_member"`
}
