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

// history is what the steps in one worktree did.
type history struct {
	api.Worktree
	// commit has the files that its last step left, or else those that it began with.
	commit worktree.Commit
}

// historiesOf sums up some steps by worktree, in the order in which the worktrees were first used.
func historiesOf(steps []run.FileStep) (histories []*history) {
	byName := map[string]*history{}
	for _, step := range steps {
		if step.Pick != nil {
			applyPick(*step.Pick, byName)
		}
		if step.Worktree == "" {
			continue
		}
		if byName[step.Worktree] == nil {
			byName[step.Worktree] = &history{Worktree: api.Worktree{Name: step.Worktree, Files: []api.FileDiff{}}}
			histories = append(histories, byName[step.Worktree])
		}
		byName[step.Worktree].add(step)
	}
	return histories
}

func applyPick(pick run.Pick, byName map[string]*history) {
	for _, name := range pick.Others {
		if other := byName[name]; other != nil {
			other.State = api.WorkPassedOver
		}
	}
	if picked := byName[pick.Worktree]; picked != nil {
		picked.State = api.WorkReady
	}
}

func (h *history) add(step run.FileStep) {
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

// latestOf leaves out each history whose work a later one has built on.
func latestOf(ctx context.Context, r worktree.Repository, histories []*history) ([]*history, error) {
	if len(histories) < 2 {
		return histories, nil
	}
	var commits []worktree.Commit
	for _, h := range histories {
		commits = append(commits, h.commit)
	}
	heads, err := r.Independent(ctx, commits)
	var latest []*history
	for _, h := range slices.Backward(histories) {
		if at := slices.Index(heads, h.commit); at >= 0 {
			heads = slices.Delete(heads, at, at+1)
			latest = slices.Insert(latest, 0, h)
		}
	}
	return latest, err
}

func inState(histories []*history, states ...api.WorkState) []*history {
	return slices.DeleteFunc(slices.Clone(histories), func(h *history) bool { return !slices.Contains(states, h.State) })
}

// choice is where a step is to work.
type choice struct {
	// name is that of a worktree, or empty for the checkout.
	name string
	// sources have the work that the step starts from, besides what its worktree has.
	sources []*history
}

// choose applies a node's workspace, or the default. A step that follows work in a worktree never defaults to the
// checkout, where it would test or change the wrong files.
func choose(ctx context.Context, s *run.Step, r worktree.Repository, isInRepository bool) (choice, error) {
	wanted, _ := graph.WorkspaceOf(s.Node())
	if wanted.Name == graph.Checkout {
		return choice{}, nil
	}
	if name, isKnown := sharedWorktree(s, wanted.Name); isKnown {
		return choice{name: name}, nil
	}

	earlier := historiesOf(s.EarlierFiles().Steps)
	sources, err := latestOf(ctx, r, inState(earlier, api.WorkReady))
	isTask := s.Node().Type == graph.TypeTask
	switch {
	case wanted.Name == graph.OwnWorktree, isTask && isInRepository && s.Plan().HasParallelTasks():
	case len(earlier) == 0:
		return choice{}, nil
	case len(sources) == 1 && !isTask:
		return choice{name: sources[0].Name}, err
	}
	return choice{name: s.PathOfNode(s.Node().ID), sources: sources}, err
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
