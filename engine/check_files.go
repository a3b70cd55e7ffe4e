package engine

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/graph"
	"mimir/engine/internal/changes"
)

// This file has the checks of the nodes that work on files, or that a host runs.

// checkAgent notes the model that an agent needs, or checks the host that stands in for that agent.
func (i *inspection) checkAgent(hostName string, models ...string) error {
	switch {
	case hostName == "":
		i.noteModel(models...)
		return nil
	case strings.Contains(hostName, "{"): // it is known only once the run is under way
		return nil
	}
	agents := i.engine.agents
	_, err := agents.FindHost(hostName, agents.HostEnvironment(i.from.Environment))
	return err
}

// filesNotices say what a plan's steps will see of the run's folder, if that may surprise the user.
func (e *Engine) filesNotices(ctx context.Context, plan *graph.Plan, folder string) []string {
	needsWorktree := namesWorktree(plan)
	mayRunInParallel := plan.HasParallelTasks() || slices.ContainsFunc(plan.Vertices, func(v *graph.Vertex) bool {
		return v.Type == graph.TypeTaskList
	})
	if !needsWorktree && !mayRunInParallel || len(e.access.RootsFor(folder).Open) == 0 {
		return nil
	}
	notice, isInRepository := e.changes.Outlook(ctx, folder)
	switch {
	case !isInRepository && !needsWorktree:
		return []string{"this folder is in no git repository, so tasks that run side by side share it, " +
			"and their changes cannot be reviewed or undone"}
	case notice != "":
		return []string{notice}
	}
	return nil
}

func namesWorktree(plan *graph.Plan) bool {
	for vertex := range plan.AllVertices() {
		if workspace, _ := graph.WorkspaceOf(vertex); workspace.Name == graph.OwnWorktree {
			return true
		}
	}
	return false
}

// checkRepository refuses a run that needs a worktree, and cannot have one.
func (e *Engine) checkRepository(plan *graph.Plan, folder string) error {
	if namesWorktree(plan) && !e.changes.IsInRepository(folder) {
		return changes.ErrNoRepository(folder)
	}
	return nil
}
