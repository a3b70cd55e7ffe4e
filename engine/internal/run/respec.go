package run

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// A retry with another spec reuses steps in two ways. It copies each finished step whose node is unchanged and that
// follows only such steps. A model call that comes after a change is made again only if its prompt then differs.

// RetryWith starts a run of another version of a run's spec, on the same input.
func (m *Manager) RetryWith(
	ctx context.Context, id string, plan *graph.Plan, from op.Origin, call store.Call,
) (api.Run, error) {
	return m.derive(ctx, id, call, func(r *run) (*run, error) { return r.copyForSpec(ctx, plan, from) })
}

func (r *run) copyForSpec(ctx context.Context, plan *graph.Plan, from op.Origin) (*run, error) {
	if r.outcome == "" {
		return nil, op.Errorf(api.CodeWrongRunStatus, "%s is %s; let it end, or cancel it", r.record.ID, r.summary().Status)
	}
	return r.copyBefore(ctx, reuseRule{redoFailures: true, plan: plan}, from)
}

// PreviewRetry says what RetryWith would reuse, and starts nothing.
func (m *Manager) PreviewRetry(ctx context.Context, id string, plan *graph.Plan) (api.RetryPreview, error) {
	return inspect(ctx, m, id, func(r *run) (preview api.RetryPreview, _ error) {
		fork, err := r.copyForSpec(ctx, plan, op.Origin{})
		if err != nil {
			return preview, err
		}
		counts := map[string]*api.NodeReuse{}
		for _, v := range plan.Vertices {
			counts[v.ID] = &api.NodeReuse{Node: v.ID, Change: changeOf(r.root.plan.Authored(), plan, v)}
		}
		for _, s := range r.finished {
			count := counts[s.vertex.ID]
			if count == nil || s.flow.plan != r.root.plan.Authored() {
				continue
			}
			switch copied := fork.steps[s.path]; {
			case copied != nil && !copied.isOpen():
				count.Reused++
			case count.Change != api.NodeChanged && s.status == api.StepCompleted && s.vertex.Type == graph.TypeLLM:
				count.Perhaps++
			default:
				count.Again++
			}
		}
		for _, v := range plan.Vertices {
			preview.Nodes = append(preview.Nodes, *counts[v.ID])
		}
		return preview, nil
	})
}

// changeOf says how a node of a new plan differs from the one with its id in an old plan.
func changeOf(old, plan *graph.Plan, v *graph.Vertex) api.NodeChange {
	before := old.Vertex(v.ID)
	switch {
	case before == nil:
		return api.NodeNew
	case !haveSameDefinition(old, before, plan, v):
		return api.NodeChanged
	case !haveSameSources(old, before, plan, v):
		return api.NodeMoved
	}
	return ""
}

func haveSameDefinition(planA *graph.Plan, a *graph.Vertex, planB *graph.Plan, b *graph.Vertex) bool {
	return bytes.Equal(jsonval.Encode(planA.DefinitionOf(a)), jsonval.Encode(planB.DefinitionOf(b)))
}

// haveSameSources reports whether the same nodes lead to a node in two plans, and their writes combine alike.
func haveSameSources(planA *graph.Plan, a *graph.Vertex, planB *graph.Plan, b *graph.Vertex) bool {
	sourcesOf := func(plan *graph.Plan, target *graph.Vertex) (ids []string) {
		for _, v := range plan.Vertices {
			if slices.Contains(v.Routes, target) {
				ids = append(ids, v.ID)
			}
		}
		return slices.Sorted(slices.Values(ids))
	}
	return (planA.Start == a) == (planB.Start == b) && slices.Equal(sourcesOf(planA, a), sourcesOf(planB, b)) &&
		maps.Equal(planA.Reducers, planB.Reducers)
}

// specChanges compares the nodes of two runs, each pair once.
type specChanges map[*graph.Vertex]api.NodeChange

// allow reports whether an entry of a step holds for the step with the same path under another spec.
func (c specChanges) allow(e entry, old, now *step) bool {
	if old.flow.plan == now.flow.plan { // a stored subgraph, whose version stays
		return true
	}
	change, isKnown := c[now.vertex]
	if !isKnown {
		change = changeOf(old.flow.plan, now.flow.plan, now.vertex)
		c[now.vertex] = change
	}
	if e.kind == entryNest {
		return haveSameItems(old.vertex, now.vertex) && haveSameSources(old.flow.plan, old.vertex, now.flow.plan, now.vertex)
	}
	isRows := now.flow.plan.Authored() != now.flow.plan
	return change == "" && !isRows && (e.kind != entryFinish || now.children.open == 0)
}

// haveSameItems reports whether two versions of a node begin the same flows, whatever a map's node then does.
func haveSameItems(a, b *graph.Vertex) bool {
	switch before := a.Config.(type) {
	case *graph.Map:
		now, isMap := b.Config.(*graph.Map)
		return isMap && before.InputKey == now.InputKey && before.Graph == now.Graph
	case *graph.Subgraph:
		now, isSubgraph := b.Config.(*graph.Subgraph)
		return isSubgraph && before.InputKey == now.InputKey && before.Graph == now.Graph
	case *graph.TaskList:
		now, isList := b.Config.(*graph.TaskList)
		return isList && before.InputKey == now.InputKey
	}
	return false
}

// EarlierReply returns what this step's node answered to the same prompts in the run whose spec this one corrects.
func (s *Step) EarlierReply(ctx context.Context, system, prompt string) (reply any, isFound bool) {
	if !s.Request().ReusesReplies || s.FailedAttempts() > 0 {
		return nil, false
	}
	// The parent may have been pruned.
	_, _ = inspect(ctx, s.run.manager, s.run.record.Parent, func(parent *run) (struct{}, error) {
		defer parent.cache.trim()
		earlier := parent.steps[s.Path()]
		if earlier == nil || earlier.status != api.StepCompleted || earlier.amendment.exists ||
			!haveSameDefinition(earlier.flow.plan, earlier.vertex, s.Plan(), s.Node()) {
			return struct{}{}, nil
		}
		sent := parent.cache.load(earlier.sent)
		writes := parent.cache.load(earlier.text).Writes
		if sent.System == system && sent.Prompt == prompt && len(writes) == 1 && parent.request.Model == s.run.request.Model {
			reply = writes[0].Value.Any
			isFound = true
		}
		return struct{}{}, nil
	})
	if isFound {
		isFound = s.logReusedCall(ctx, system, prompt) == nil
	}
	return reply, isFound
}

// logReusedCall logs a call that is not made, and costs nothing.
func (s *Step) logReusedCall(ctx context.Context, system, prompt string) error {
	s.isReused = true
	return s.updateRun(ctx, func(r *run) {
		call := entry{kind: entryCall, step: s.Path(), text: &text{System: system, Prompt: prompt}}
		call.Reused = true
		r.log(call)
	})
}

func isTaskUnchanged(s *step, plan *graph.Plan) bool {
	now := plan.Vertex(s.vertex.ID)
	return now != nil && haveSameDefinition(s.flow.plan, s.vertex, plan, now)
}

// Origins returns the plan of a run's spec, and what the run was started with.
func (m *Manager) Origins(ctx context.Context, id string) (plan *graph.Plan, request Request, _ error) {
	request, err := inspect(ctx, m, id, func(r *run) (Request, error) {
		plan = r.root.plan.Authored()
		return r.request, nil
	})
	return plan, request, err
}

// routesUnder returns the routes of a step under a new version of its node, whose edges may lead elsewhere. A target
// that the step chose stays.
func routesUnder(now, old *graph.Vertex, taken []string) []string {
	if !old.Type.Traits().ChoosesTargets && slices.Equal(taken, ids(old.Next)) {
		return ids(now.Next)
	}
	return taken
}
