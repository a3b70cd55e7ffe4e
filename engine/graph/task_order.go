package graph

import (
	"slices"
	"strings"
)

// stagesOf splits the tasks into stages that run one after another. A stage is either a single task with no group, or
// all the tasks of one group whose dependencies are met by then. It returns nil if dependencies form a cycle.
func stagesOf(remaining []listedTask) [][]listedTask {
	var stages [][]listedTask
	staged := stagedTasks{}
	for len(remaining) > 0 {
		lead, found := staged.nextLead(remaining)
		if !found {
			cycle := cycleIn(remaining)
			cycle[0].at.get("dependencies").fail("these tasks wait for each other: %s; remove one dependency",
				describeCycle(cycle))
			return nil
		}
		stages = append(stages, staged.addStage(lead, remaining))
		remaining = slices.DeleteFunc(remaining, func(task listedTask) bool { return staged[task.id] })
	}
	return stages
}

// stagedTasks holds the ids of the tasks that are already in a stage.
type stagedTasks map[string]bool

// isReady reports whether a task is not in a stage yet, while all of its dependencies are.
func (staged stagedTasks) isReady(task listedTask) bool {
	isUnmet := func(id string) bool { return !staged[id] }
	return !staged[task.id] && !slices.ContainsFunc(task.Dependencies, isUnmet)
}

// nextLead returns the task that starts the next stage: the first that is ready, unless that task is in a group and a
// task of a lower group is ready too.
func (staged stagedTasks) nextLead(remaining []listedTask) (lead listedTask, found bool) {
	first := slices.IndexFunc(remaining, staged.isReady)
	if first < 0 {
		return listedTask{}, false
	}
	lead = remaining[first]
	for _, task := range remaining {
		if staged.isReady(task) && task.group > 0 && task.group < lead.group {
			lead = task
		}
	}
	return lead, true
}

// addStage returns the stage that lead starts, and marks its tasks as staged. Each task that is added may make
// another task of the group ready.
func (staged stagedTasks) addStage(lead listedTask, remaining []listedTask) []listedTask {
	belongs := func(task listedTask) bool {
		inGroup := task.group > 0 && task.group == lead.group
		return staged.isReady(task) && (task.id == lead.id || inGroup)
	}
	var stage []listedTask
	for {
		i := slices.IndexFunc(remaining, belongs)
		if i < 0 {
			return stage
		}
		stage = append(stage, remaining[i])
		staged[remaining[i].id] = true
	}
}

// cycleIn returns a cycle, with its first task repeated at the end. Each of the tasks must depend on one of them.
func cycleIn(blocked []listedTask) []listedTask {
	var path []listedTask
	task := blocked[0]
	for {
		start := slices.IndexFunc(path, func(visited listedTask) bool { return visited.id == task.id })
		path = append(path, task)
		if start >= 0 {
			return path[start:]
		}
		isDependency := func(other listedTask) bool { return slices.Contains(task.Dependencies, other.id) }
		task = blocked[slices.IndexFunc(blocked, isDependency)]
	}
}

func describeCycle(tasks []listedTask) string {
	ids := make([]string, len(tasks))
	for i, task := range tasks {
		ids[i] = task.id
	}
	return strings.Join(ids, " → ")
}

// connectStages sets the entry and adds the edges. If several tasks start together, it adds a passthrough node for
// them to fan out from.
func (s *Spec) connectStages(stages [][]listedTask, ids []string) {
	s.Entry = "start"
	for slices.Contains(ids, s.Entry) {
		s.Entry += "_"
	}

	ends := []string{s.Entry}
	for _, stage := range stages {
		ends = s.connectStage(stage, ends)
	}

	leavesEntry := func(edge Edge) bool { return edge.From == s.Entry }
	hasSingleStart := len(s.Edges) > 0 && !slices.ContainsFunc(s.Edges[1:], leavesEntry)
	if hasSingleStart {
		s.Entry = s.Edges[0].To
		s.Edges = s.Edges[1:]
		return
	}
	s.Nodes = slices.Insert(s.Nodes, 0, Node{ID: s.Entry, Type: TypePassthrough})
}

// connectStage adds an edge to each task from its dependencies within the stage, or, if it has none there, from the
// ends of the previous stage. It returns the stage's own ends: the tasks on which no other task of it depends.
func (s *Spec) connectStage(stage []listedTask, previousEnds []string) (ends []string) {
	for i, task := range stage {
		var sources []string
		for _, earlier := range stage[:i] {
			if slices.Contains(task.Dependencies, earlier.id) {
				sources = append(sources, earlier.id)
			}
		}
		ends = slices.DeleteFunc(ends, func(id string) bool { return slices.Contains(sources, id) })
		ends = append(ends, task.id)

		if len(sources) == 0 {
			sources = previousEnds
		}
		for _, id := range sources {
			s.Edges = append(s.Edges, Edge{From: id, To: task.id})
		}
	}
	return ends
}
