package store

import "slices"

// Work is some worktrees of a run, and the work of the chosen ones merged.
type Work struct {
	Worktrees []Worktree `json:"worktrees"`
	// Commit has the merged work, and Files is how that differs from what the run began with.
	Commit    string     `json:"commit,omitempty" layout:"structure"`
	Files     []FileDiff `json:"files"`
	Conflicts []Conflict `json:"conflicts,omitempty"`
}

// Worktree is one worktree of a run.
type Worktree struct {
	// Name is the path of the node that it belongs to.
	Name string `json:"name" layout:"structure"`
	// Folder is empty once the worktree has been removed. Its work is then still in the repository.
	Folder string    `json:"folder,omitempty"`
	State  WorkState `json:"state" layout:"structure"`
	// Failure says why its work failed.
	Failure string `json:"failure,omitempty"`
	// Chosen says that its work is part of the merged work.
	Chosen bool `json:"chosen,omitempty"`
	// Files is its own difference from what the run began with. They have patches only where one worktree is to be picked.
	Files []FileDiff `json:"files"`
	// Ignored has the files and folders that an agent wrote and git does not record. They stay in the folder, which is
	// kept for them.
	Ignored []string `json:"ignored,omitempty"`
	// HasCutOffCheck says that a crash cut off a check there, so what that check changed is among Files.
	HasCutOffCheck bool `json:"has_cut_off_check,omitempty"`

	// Host is the coding agent that worked there, and ExitCode is that of its last shell step.
	Host     string `json:"host,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`
	// TimeMS is how long its agents worked, less their waits for the operator. Cost is zero if it is not known.
	TimeMS int64   `json:"time_ms"`
	Tokens int     `json:"tokens"`
	Cost   float64 `json:"cost,omitempty"`
}

// WorkState is how the work in a worktree stands.
type WorkState string

// The states of a worktree's work.
const (
	WorkUnderWay   WorkState = "under_way"
	WorkReady      WorkState = "ready"
	WorkFailed     WorkState = "failed" // its step failed or was cancelled
	WorkUnchanged  WorkState = "unchanged"
	WorkPassedOver WorkState = "passed_over" // the operator picked another
	WorkApplied    WorkState = "applied"
	WorkDiscarded  WorkState = "discarded"
)

// FileDiff is how one file changed.
type FileDiff struct {
	Path      string `json:"path"`
	MovedFrom string `json:"moved_from,omitempty"`
	Added     int    `json:"added"`
	Removed   int    `json:"removed"`
	Binary    bool   `json:"binary,omitempty"`
	// Patch is in git's form. It is empty if there was no room for it.
	Patch string `json:"patch,omitempty"`
}

// Conflict is the files in which one worktree's work conflicts with that of the worktrees before it.
type Conflict struct {
	Worktree string   `json:"worktree" layout:"structure"`
	Files    []string `json:"files"`
}

func (w *Work) patchBytes() (bytes int) {
	if w == nil {
		return 0
	}
	files := slices.Clone(w.Files)
	for _, worktree := range w.Worktrees {
		files = append(files, worktree.Files...)
	}
	for _, file := range files {
		bytes += len(file.Patch)
	}
	return bytes
}

// Names returns the name of each worktree.
func (w *Work) Names() (names []string) {
	for _, worktree := range w.Worktrees {
		names = append(names, worktree.Name)
	}
	return names
}

// Choices returns the answers that a request offers: an agent's choices, or the worktrees that have work to pick.
func (r Request) Choices() (choices []string) {
	if r.Ask != nil {
		return r.Ask.Choices
	}
	if !r.Pick || r.Work == nil {
		return nil
	}
	for _, worktree := range r.Work.Worktrees {
		if len(worktree.Files) > 0 {
			choices = append(choices, worktree.Name)
		}
	}
	return choices
}
