package changes

import (
	"cmp"
	"context"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/workspace/worktree"
)

// trail is what the steps in one worktree did.
type trail struct {
	api.Worktree
	// commit has the files that its last step left, or else those that it began with.
	commit worktree.Commit
}

// trailsOf sums up some steps by worktree, in the order in which the worktrees were first used.
func trailsOf(steps []run.FileStep) (trails []*trail) {
	byName := map[string]*trail{}
	for _, step := range steps {
		if step.Pick != nil {
			applyPick(*step.Pick, byName)
		}
		if step.Worktree == "" {
			continue
		}
		if byName[step.Worktree] == nil {
			byName[step.Worktree] = &trail{Worktree: api.Worktree{Name: step.Worktree, Files: []api.FileDiff{}}}
			trails = append(trails, byName[step.Worktree])
		}
		byName[step.Worktree].add(step)
	}
	return trails
}

func applyPick(pick run.Pick, byName map[string]*trail) {
	for _, name := range pick.Others {
		if other := byName[name]; other != nil {
			other.State = api.WorkPassedOver
		}
	}
	if picked := byName[pick.Worktree]; picked != nil {
		picked.State = api.WorkReady
	}
}

func (h *trail) add(step run.FileStep) {
	h.commit = cmp.Or(step.After, step.Before)
	h.Host = cmp.Or(h.Host, step.Usage.Host)
	h.Tokens += step.Usage.PromptTokens + step.Usage.CompletionTokens
	h.Cost += step.Usage.Cost
	h.ExitCode = step.ExitCode
	isShell := step.Type == graph.TypeShell
	if !isShell {
		h.TimeMS += step.WorkedMS
	}

	switch {
	case step.Status == api.StepFailed || step.Status == api.StepCancelled:
		h.State = api.WorkFailed
		h.Failure = cmp.Or(step.Failure, "its step was cancelled")
	case step.Status != api.StepCompleted:
		h.State = api.WorkUnderWay
	case !isShell || h.State != api.WorkFailed: // a test does not make up for an agent that failed
		h.State = api.WorkReady
		h.Failure = ""
	}
}

// latestOf leaves out each trail whose work a later one has built on.
func latestOf(ctx context.Context, r worktree.Repository, trails []*trail) ([]*trail, error) {
	if len(trails) < 2 {
		return trails, nil
	}
	var commits []worktree.Commit
	for _, h := range trails {
		commits = append(commits, h.commit)
	}
	heads, err := r.Independent(ctx, commits)
	var latest []*trail
	for _, h := range slices.Backward(trails) {
		if at := slices.Index(heads, h.commit); at >= 0 {
			heads = slices.Delete(heads, at, at+1)
			latest = slices.Insert(latest, 0, h)
		}
	}
	return latest, err
}

func inState(trails []*trail, states ...api.WorkState) []*trail {
	return slices.DeleteFunc(slices.Clone(trails), func(h *trail) bool { return !slices.Contains(states, h.State) })
}

// choice is where a step is to work.
type choice struct {
	// name is that of a worktree, or empty for the checkout.
	name string
	// sources have the work that the step starts from, besides what its worktree has.
	sources []*trail
}

// choose applies a node's workspace, or the default. A step that follows work in a worktree never defaults to the
// checkout, where it would test or change the wrong files.
func choose(ctx context.Context, s *run.Step, r worktree.Repository, isInRepository bool) (choice, error) {
	wanted, _ := graph.WorkspaceOf(s.Node())
	if wanted.Name == graph.Checkout {
		return choice{}, nil
	}
	isTask := s.Node().Type == graph.TypeTask
	shared, isShared := sharedWorktree(s, wanted.Name)
	if isShared && !isTask { // the other worktrees before a node may be those of rivals
		return choice{name: shared}, nil
	}

	earlier := trailsOf(s.EarlierFiles().Steps)
	sources, err := latestOf(ctx, r, inState(earlier, api.WorkReady))
	if err != nil {
		return choice{}, err
	}
	own := choice{name: s.PathOfNode(s.Node().ID), sources: sources}
	switch {
	case isShared:
		return choice{name: shared, sources: sources}, nil
	case wanted.Name == graph.OwnWorktree, isTask && isInRepository && s.Plan().HasParallelTasks():
		return own, nil
	case len(earlier) == 0:
		return choice{}, nil
	case len(sources) == 1 && !isTask:
		return choice{name: sources[0].Name}, nil
	}
	return own, nil
}

// sharedWorktree returns where the node that a workspace names has worked, if it has.
func sharedWorktree(s *run.Step, node string) (name string, isKnown bool) {
	if node == "" || node == graph.OwnWorktree {
		return "", false
	}
	path := s.PathOfNode(node)
	for _, step := range slices.Backward(s.Files().Steps) {
		if step.Node == path {
			return step.Worktree, true
		}
	}
	named, _ := graph.WorkspaceOf(s.NodeNamed(node))
	return path, named.Name == graph.OwnWorktree
}
