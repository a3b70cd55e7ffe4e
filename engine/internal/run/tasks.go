package run

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// hasUnmetDependency reports whether v is a task that depends on a task which did not complete.
func (f *flow) hasUnmetDependency(v *graph.Vertex) bool {
	task, isTask := v.Config.(*graph.Task)
	return isTask && slices.ContainsFunc(task.Dependencies, func(id string) bool {
		s := f.latest(id)
		return s == nil || s.status != api.StepCompleted
	})
}

// skipTask skips a task but still follows its edges, because an edge between tasks only puts them in order.
func (f *flow) skipTask(u *unit) {
	if f.skippedTasks == nil {
		f.skippedTasks = map[*graph.Vertex]bool{}
	}
	f.skippedTasks[u.Vertex] = true
	for _, next := range u.Vertex.Next {
		// Skipped tasks do not go round a cycle again, which would never end.
		if u.turn.region.UnitOf(next) != nil && next != u.turn.region.Head {
			takeRoute(u, next)
		}
	}
	f.closeUnit(u)
}

// latest returns the newest step of a node, or nil if the node has not run.
func (f *flow) latest(node string) *step {
	for _, s := range slices.Backward(f.steps) {
		if s.vertex.ID == node {
			return s
		}
	}
	return nil
}

// failedTasks returns an error that lists the tasks that failed, or nil. A flow continues past a failed task, and
// fails with this error at its end.
func (f *flow) failedTasks() error {
	var failures []string
	for _, s := range f.steps {
		if s.vertex.Type == graph.TypeTask && s.status == api.StepFailed {
			failures = append(failures, "task "+s.vertex.ID+": "+s.failure.Message)
		}
	}
	if failures == nil {
		return nil
	}
	return op.Errorf(api.CodeTaskFailed, "%s", textual.Shorten(strings.Join(failures, "; "), 2000))
}

// Tasks is a run with the tasks in it.
type Tasks struct {
	api.Run
	Revision int64
	Error    *op.Error
	Tasks    []TaskReport
}

// TaskReport is a task with its progress so far.
// As in a PartReport, BeganAt and EndedAt are sequence numbers in the log.
type TaskReport struct {
	ID, Path string
	*graph.Task
	Status           api.StepStatus
	Error            *op.Error
	Result           any // as it is in the state
	Usage            api.Usage
	Parts            []PartReport
	BeganAt, EndedAt int
	Began, Ended     time.Time
}

// Tasks waits until the run's revision differs from seen, or ctx is done, and then returns the run's tasks.
func (m *Manager) Tasks(ctx context.Context, id string, seen int64) (Tasks, error) {
	r, err := m.find(context.WithoutCancel(ctx), id)
	if err != nil {
		return Tasks{}, err
	}
	r.changed.Wait(ctx, seen)
	r.mu.Lock()
	defer r.mu.Unlock()
	return Tasks{Run: r.summary(), Revision: r.changed.Revision(), Error: r.failure, Tasks: r.tasksIn(r.root)}, nil
}

// tasksIn reports on the tasks of a flow, and of the subgraphs and map items inside it.
func (h *history) tasksIn(f *flow) (tasks []TaskReport) {
	for _, v := range f.plan.Vertices {
		config, isTask := v.Config.(*graph.Task)
		report := TaskReport{ID: v.ID, Path: f.path(v, 1), Task: config, Status: api.StepPending}
		if s := f.latest(v.ID); s != nil {
			for _, inner := range s.children.flows {
				tasks = append(tasks, h.tasksIn(inner)...)
			}
			h.describeTask(&report, s)
		} else if f.skippedTasks[v] {
			report.Status = api.StepSkipped
		}
		if isTask {
			tasks = append(tasks, report)
		}
	}
	return tasks
}

func (h *history) describeTask(report *TaskReport, s *step) {
	report.Path = s.path
	report.Status = s.status
	report.Usage = s.usage
	report.Parts = s.partReports()
	if len(s.parts) > 0 {
		report.BeganAt = s.parts[0].beginSeq
		report.Began = s.parts[0].begin.at
	}

	if s.finishOrder > 0 {
		report.Result = s.taskResult()
		report.Error = s.failure
		report.EndedAt = s.finishSeq
		report.Ended = s.endedAt
	} else if !s.isOpen() {
		report.Ended = h.endedAt
	}
}

// taskResult returns the result of a completed task, or nil for any other step.
func (s *step) taskResult() any {
	if s.vertex.Type != graph.TypeTask || s.failure != nil || len(s.versions) != 1 {
		return nil
	}
	result, _ := jsonval.Member(s.flow.state.writeOf(s.versions[0]).Value.Any, s.vertex.ID)
	return result
}

// keptTasks returns, by path, the task results that a fork can reuse although it did not copy their steps. A fork
// copies no step that comes after the chosen step, but a task must run again only if it depends on that step.
func (r *run) keptTasks(fork *run, rule reuseRule) map[string]jsonval.Value {
	chosen := rule.chosen
	kept := map[string]jsonval.Value{}
	if chosen != nil && chosen.vertex.Type != graph.TypeTask {
		return kept
	}
	redone := map[string]bool{} // by the task's id
	isRedone := func(id string) bool { return redone[id] }
	for _, s := range r.finished {
		isInOtherFlow := chosen != nil && chosen.flow != s.flow
		if s.taskResult() == nil || isInOtherFlow || rule.plan != nil && s.flow != r.root {
			continue
		}
		dependencies := s.vertex.Config.(*graph.Task).Dependencies
		builtOnRedone := s.files != nil && s.files.Worktree != "" // its worktree started from all the work before it
		redone[s.vertex.ID] = s == chosen || slices.ContainsFunc(dependencies, isRedone)
		wasCopied := fork.steps[s.path] != nil && !fork.steps[s.path].isOpen()
		if builtOnRedone && !wasCopied || rule.plan != nil && !isTaskUnchanged(s, rule.plan) {
			redone[s.vertex.ID] = true
		}
		if !redone[s.vertex.ID] && !wasCopied {
			kept[s.path] = jsonval.Value{Any: s.taskResult()}
		}
	}
	return kept
}
