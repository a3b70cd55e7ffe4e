package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/changes"
	"mimir/engine/internal/run"
	"mimir/engine/internal/tool/files"
	"mimir/engine/internal/workspace/worktree"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// longestSetUp bounds the command that prepares a worktree.
const longestSetUp = 15 * time.Minute

// site is one attempt at a step, in the place where it works.
type site struct {
	Runner
	step  *run.Step
	place *changes.Workplace
}

// atSite does a step's work in its place, and logs the files that the step leaves. work may return an exit code.
func (r Runner) atSite(ctx context.Context, s *run.Step, work func(site) (exitCode *int, _ error)) error {
	if err := s.Err(); err != nil {
		return err
	}
	place, err := r.Changes.Enter(ctx, s, func(w worktree.Worktree) error { return r.setUp(ctx, s, w) })
	if err != nil {
		return err
	}
	here := site{Runner: r, step: s, place: place}

	var exitCode *int
	if err = here.askAboutConflicts(ctx); err == nil {
		exitCode, err = work(here)
	}
	if err == nil {
		err = here.requireResolved()
	}
	return cmp.Or(err, place.Leave(ctx, exitCode))
}

// inCheckout is the site of a step that only looks at the folder in which its run was started.
func (r Runner) inCheckout(s *run.Step) site {
	return site{Runner: r, step: s, place: &changes.Workplace{Roots: r.Access.RootsFor(s.Request().Folder)}}
}

// folder returns the working folder, or nothing if no folder is open.
func (h site) folder() string {
	if open := h.place.Roots.Open; len(open) > 0 {
		return open[0]
	}
	return ""
}

// newWorkspace returns the files and commands of the site. Close it when done.
func (h site) newWorkspace() *files.Workspace {
	return &files.Workspace{
		Roots: h.place.Roots, Worktree: h.place.Worktree.Path, Secrets: h.Access.Secrets, KeyedDigest: h.KeyedDigest,
		Environment: func() []string { return h.environment(h.step.Environment()) }, // a resume may bring one
	}
}

// setUp runs the operator's command in a new worktree. It needs no approval, since only the settings can name it.
func (r Runner) setUp(ctx context.Context, s *run.Step, w worktree.Worktree) error {
	if r.WorktreeSetUp == "" {
		return nil
	}
	checkout := r.inCheckout(s)
	checkout.place.Worktree = w
	checkout.place.Roots.Open = []string{w.Path}
	space := checkout.newWorkspace()
	defer space.Close()
	space.ReadsCredentials = true

	command := files.Shell{Command: r.WorktreeSetUp, Network: true}
	ended, err := space.RunShell(ctx, command, longestSetUp, func(output string) {
		s.Observe(api.StepRunning, output, "", "prepares its worktree", api.Usage{})
	})
	if err == nil && ended.ExitCode != 0 {
		err = fmt.Errorf("the command of the setting worktree-setup exited with code %d: %s",
			ended.ExitCode, textual.ShortenMiddle(ended.Output, 2000))
	}
	return err
}

// askAboutConflicts has the operator decide what becomes of a conflict in the work that the step starts from.
func (h site) askAboutConflicts(ctx context.Context) error {
	wanted, _ := graph.WorkspaceOf(h.step.Node())
	if len(h.place.Conflicts) == 0 || wanted.ResolvesConflicts && len(h.place.OneSided) == 0 {
		return nil
	}
	offer := "Approve to have its agent resolve that, or first resolve it yourself in "
	if h.step.Node().Type == graph.TypeShell {
		offer = "Resolve that, and then approve. The files are in "
	}
	conflict := api.DescribeConflicts(h.place.Conflicts)
	question := fmt.Sprintf("Before %s, %s. %s%s.", h.step.Path(), conflict, offer, h.place.Worktree.Path)
	if len(h.place.OneSided) > 0 {
		question += fmt.Sprintf(" %.500s cannot be merged line by line, so only one side's version is there, and approving "+
			"keeps that. To keep another, first copy it from its worktree beside that one.",
			strings.Join(h.place.OneSided, ", "))
	}
	isApproved, err := h.confirm(ctx, "merge", question, h.place.ConflictingLines())
	if err == nil && !isApproved {
		return op.Errorf(api.CodeMergeConflict, "%s, and the operator did not have that resolved", conflict)
	}
	return err
}

// conflictInstruction ends the prompt of an agent that starts from a conflict.
func (h site) conflictInstruction() string {
	if len(h.place.Conflicts) == 0 {
		return ""
	}
	return "\n\nEarlier work was merged into your folder, and " + api.DescribeConflicts(h.place.Conflicts) +
		". First resolve any conflict markers there, so that what each side meant is kept."
}

func (h site) requireResolved() error {
	if names := h.place.Unresolved(); len(names) > 0 {
		return op.Errorf(api.CodeMergeConflict, "conflict markers are still in %s, in %s",
			textual.Shorten(strings.Join(names, ", "), 500), h.place.Worktree.Path)
	}
	return nil
}

// confirm asks the operator whether the step may go on, as a part of the step.
func (h site) confirm(ctx context.Context, key, question, details string) (isApproved bool, _ error) {
	return h.confirmValue(ctx, key, question, "files", details)
}

// confirmValue is confirm with a label for the details.
func (h site) confirmValue(ctx context.Context, key, question, label, details string) (isApproved bool, _ error) {
	if h.Decide == nil {
		return false, nil
	}
	name := key[strings.LastIndex(key, ".")+1:]
	part := run.Part{Key: key, Name: name, Kind: api.PartPermission, Prompt: question}
	outcome, err := h.step.Part(ctx, part, func() (run.Outcome, error) {
		path, _ := h.step.Interruptions()
		request := store.Request{
			Question: question, ValueKey: label, Value: jsonval.Encode(details),
			Allowed: []string{graph.Approve, graph.Reject}, OnApprove: []string{h.step.Node().ID},
		}
		decided, err := h.Decide(ctx, h.step, approval.Question{RunID: h.step.RunID(), Step: path, Request: request})
		return run.Outcome{Text: string(decided.Status), Failed: decided.Status != api.ApprovalApproved}, err
	})
	return err == nil && !outcome.Failed, err
}
