package api

import (
	"fmt"
	"slices"
	"strings"

	"mimir/engine/textual"
	"mimir/store"
)

// The operations on the changes that a run made to files.
var (
	GetChanges   = reads[ChangesQuery, RunChanges]("run_changes", "Return the changes that a run made to files.")
	ApplyChanges = changes[Apply, Done]("run_apply", "Bring the work in a run's worktrees to the checkout or to a branch.")
	UndoChanges  = changes[Ref, Done]("run_undo", "Take a run's changes back out of the checkout.")
	DiscardWork  = changes[Ref, Done]("run_discard", "Delete a run's worktrees, with the work that was not applied.")
)

// ChangesState is what has become of a run's changes.
type ChangesState = store.ChangesState

// The states of a run's changes.
const (
	ChangesOpen      = store.ChangesOpen
	ChangesNone      = store.ChangesNone
	ChangesWaiting   = store.ChangesWaiting
	ChangesApplied   = store.ChangesApplied
	ChangesDiscarded = store.ChangesDiscarded
)

// What a gate and a review show of files. Package store has them, since an approval keeps what it showed.
type (
	// FileDiff is how one file changed.
	FileDiff = store.FileDiff
	// Worktree is one worktree of a run, and how its work stands.
	Worktree = store.Worktree
	// WorkState is how the work in a worktree stands.
	WorkState = store.WorkState
	// Work is some worktrees, and their work merged.
	Work = store.Work
	// Conflict is the files in which one worktree's work conflicts with that of the worktrees before it.
	Conflict = store.Conflict
)

// The states of a worktree's work.
const (
	WorkUnderWay   = store.WorkUnderWay
	WorkReady      = store.WorkReady
	WorkFailed     = store.WorkFailed
	WorkUnchanged  = store.WorkUnchanged
	WorkPassedOver = store.WorkPassedOver
	WorkApplied    = store.WorkApplied
	WorkDiscarded  = store.WorkDiscarded
)

// ChangesQuery names a run, and perhaps some of its worktrees.
type ChangesQuery struct {
	ID string `json:"id"`
	// From names the worktrees whose work is wanted. Without it, that is all the work that is ready.
	From []string `json:"from,omitempty"`
}

// RunChanges is what a run changed: the work that waits in its worktrees, and what is in the checkout.
type RunChanges struct {
	RunID  string       `json:"run_id"`
	Status RunStatus    `json:"status"`
	State  ChangesState `json:"state"`
	// Root is the top of the checkout.
	Root string `json:"root,omitempty"`
	Work
	// Applied is the changes that are in the checkout, and that an undo would take back.
	Applied []FileDiff `json:"applied"`
}

// Apply says which work to bring over, and where.
type Apply struct {
	ChangesQuery
	// Seen is the commit of the work that the operator was shown. Nothing is applied if the work has changed since.
	Seen string `json:"seen"`
	// Branch, unless it is empty, names a new branch to take the work in place of the checkout.
	Branch string `json:"branch,omitempty"`
	// Markers applies work that conflicts, with conflict markers in its files.
	Markers bool `json:"markers,omitempty"`
}

// StepFiles is the files that a step began with and left, as commits. Its JSON is a stored format.
type StepFiles struct {
	// Worktree is empty for a step that worked in the checkout itself.
	Worktree string `json:"worktree,omitempty"`
	Before   string `json:"before"`
	// After is empty until the step has left its files.
	After string `json:"after,omitempty"`
	// ExitCode is that of a shell step.
	ExitCode *int `json:"exit_code,omitempty"`
}

// StepTree is the files of a step, as a receipt lists them.
type StepTree struct {
	Step string `json:"step"`
	StepFiles
}

// DescribeConflicts says in part of a sentence whose work conflicts, and where.
func DescribeConflicts(conflicts []Conflict) string {
	var worktrees, files []string
	for _, conflict := range conflicts {
		worktrees = append(worktrees, conflict.Worktree)
		files = append(files, conflict.Files...)
	}
	files = slices.Compact(slices.Sorted(slices.Values(files)))
	return fmt.Sprintf("the work of %s conflicts with other work in %s",
		textual.Shorten(strings.Join(worktrees, ", "), 300), textual.Shorten(strings.Join(files, ", "), 500))
}
