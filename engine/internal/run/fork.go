package run

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// Retry starts a run that reuses the finished steps of a failed or cancelled run. For a run that completed with
// failures, it repeats the steps that failed and those that depend on them. The caller's model, if it has one,
// replaces the run's.
func (m *Manager) Retry(ctx context.Context, id string, from op.Origin, call store.Call) (api.Run, error) {
	return m.derive(ctx, id, call, func(r *run) (*run, error) {
		switch {
		case !api.CanRetry(api.Run{Progress: r.progress()}):
			return nil, op.Errorf(api.CodeWrongRunStatus,
				"%s is %s; only a run that was cancelled, or in which something failed, can be retried, "+
					"and any can be forked",
				r.record.ID, r.summary().Status)
		case r.units > maxUnits || r.bytes > maxLogBytes || r.failedAtMemoryLimit():
			return nil, op.Errorf(op.CodeTooLarge, "a retry would stop at the same limit: %s", r.failure)
		}
		return r.copyBefore(ctx, reuseRule{redoFailures: r.outcome == store.RunCompleted}, from)
	})
}

// failedAtMemoryLimit reports that the run as a whole was too large, and no one step of it.
func (r *run) failedAtMemoryLimit() bool {
	return r.failure != nil && r.failure.Code == op.CodeTooLarge && r.root.abandoned && !r.root.failedWithin()
}

// reuseRule says which steps a new run takes over from its parent.
type reuseRule struct {
	// chosen is the step to do again. With none, those that failed the run are done again.
	chosen *step
	// redoFailures also does again the items and branches whose failures the run went on from.
	redoFailures bool
	// plan, unless it is nil, replaces that of the run's spec.
	plan *graph.Plan
}

// Fork starts a run that does one step again, with edits, and reuses every
// finished step that does not depend on it.
func (m *Manager) Fork(ctx context.Context, in api.Fork, from op.Origin, call store.Call) (api.Run, error) {
	in.Step, _, _ = strings.Cut(in.Step, "#") // a step is done again whole
	from.Model = ""                           // the steps after the chosen one keep the run's
	return m.derive(ctx, in.RunID, call, func(r *run) (*run, error) {
		chosen := r.steps[in.Step]
		if chosen == nil {
			paths := slices.Sorted(maps.Keys(r.steps))
			hint := cmp.Or(textual.Suggest(in.Step, paths), "; `mimir-tui runs show` lists its steps")
			return nil, op.Errorf(api.CodeStepNotFound, "no step %q has run in %s%s", in.Step, r.record.ID, hint)
		}
		fork, err := r.copyBefore(ctx, reuseRule{chosen: chosen}, from)
		if err != nil {
			return nil, err
		}
		return fork, fork.logAmendment(fork.steps[in.Step], in)
	})
}

// derive stores and starts the run that build makes from a parent. build is called under the parent's lock.
func (m *Manager) derive(
	ctx context.Context, id string, call store.Call, build func(parent *run) (*run, error),
) (api.Run, error) {
	if err := m.requireIntact(ctx, id, api.CodeReceiptAltered); err != nil {
		return api.Run{}, err
	}
	m.rewriting.Lock() // or the copy could bring back what is redacted before it is stored
	defer m.rewriting.Unlock()
	fork, err := inspect(ctx, m, id, build)
	if err != nil {
		return api.Run{}, err
	}
	return m.create(ctx, fork, call)
}

// copyBefore returns a new run with the finished steps that do not depend on
// the chosen one. With none chosen, it leaves out the steps that failed.
func (r *run) copyBefore(ctx context.Context, rule reuseRule, from op.Origin) (*run, error) {
	fork, err := r.newFork(from, rule.plan)
	if err != nil {
		return nil, err
	}

	changes := specChanges{}
	inheritedBytes := 0
	for e, err := range r.wholeLog(ctx) {
		if err != nil {
			return nil, err
		}
		// A step that depends on one that was left out never becomes ready, and so is left out too.
		s := fork.steps[e.step]
		if s == nil || !s.isOpen() || !rule.keeps(e, r.steps[e.step]) {
			continue
		}
		if rule.plan != nil && (!changes.allow(e, r.steps[e.step], s) || r.hasStaleRead(r.steps[e.step])) {
			continue
		}
		if rule.plan != nil && e.kind == entryFinish {
			e.Routes = routesUnder(s.vertex, r.steps[e.step].vertex, e.Routes)
		}
		if e.Approval != "" && !e.Reused {
			bytes, err := fork.inherit(ctx, e, maxInheritedBytes-inheritedBytes)
			if err != nil {
				return nil, err
			}
			inheritedBytes += bytes
		}
		if r.memory()+fork.memory() > maxTotalMemory {
			return nil, op.Errorf(op.CodeTooLarge,
				"%s is too large to copy within the runs' limit of 480 MiB of memory", r.record.ID)
		}
		fork.logReused(e)
	}
	fork.request.Kept = r.keptTasks(fork, rule)
	r.logBaseOfFork(fork, rule.chosen == nil)
	return fork, fork.cache.fault
}

// newFork returns a run with the same request as r, and an empty log. It has the same plans, unless one is given.
func (r *run) newFork(from op.Origin, plan *graph.Plan) (*run, error) {
	request := r.request
	request.ReusesReplies = plan != nil
	request.Model = cmp.Or(from.Model, request.Model)
	request.Nesting = 0
	request.Starter = "" // the operator starts it, and no run
	request.SharedBudgets = nil
	request.Barred = r.limitedRequest().Barred

	fork, err := r.manager.newRun(StartRequest{
		Plan:        cmp.Or(plan, r.root.plan),
		Request:     request,
		Client:      from.Client,
		DryRun:      r.record.DryRun,
		Environment: from.Environment,
	})
	if err != nil {
		return nil, err
	}
	fork.record.Parent = r.record.ID
	maps.Copy(fork.plans, r.plans)
	return fork, nil
}

// logReused adds an entry of the parent's log to a fork. Until the fork is stored, a text that it drops is read back
// from the parent's log.
func (r *run) logReused(e entry) {
	e.Reused = true
	inParent := e.text.location
	if e.text != noText {
		e.text.location = logLocation{}
	}
	r.log(e)
	if inParent != (logLocation{}) {
		r.cache.stored(e.text, inParent)
	}
}

// wholeLog yields every entry, stored or pending, with its own copy of the text. A stored text has its location.
func (r *run) wholeLog(ctx context.Context) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for stored, err := range r.manager.storedLog(ctx, r.record.Number) {
			if err == nil && stored.Seq >= r.journal.written { // it is being committed, and is still pending
				break
			}
			var e entry
			if err == nil {
				e, err = r.decodeStored(stored)
			}
			if !yield(e, err) {
				return
			}
		}
		for _, pending := range r.journal.pending {
			e := *pending
			if e.text != noText {
				e.text = new(*e.text)
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}

// decodeStored decodes an entry of the run's stored log, and notes where its text is.
func (r *run) decodeStored(stored store.Entry) (entry, error) {
	e, err := decodeEntry(stored)
	if err == nil && e.text != noText {
		e.text.location = locationOf(r.record.Number, stored.Seq, stored.Payload.Body)
	}
	return e, err
}

// inheritedKey is the key of the memo in which a fork keeps the approval of a gate that it reuses. For the approval
// of a part, the part's key is appended.
const inheritedKey = "approval"

// inherit puts the approval that a gate passed on into the fork's own log, where its receipt covers it and it
// outlasts the parent. It returns how many bytes that takes, and refuses more than there is room for.
func (r *run) inherit(ctx context.Context, finish entry, room int) (bytes int, _ error) {
	approval, err := r.manager.Store.Approval(ctx, finish.Approval)
	if err != nil {
		return 0, err
	}
	approval.Tag = nil // it signs the parent's row
	encoded := jsonval.Encode(approval)
	bytes = jsonval.MemoryOfJSON(encoded)
	if bytes > room {
		return 0, op.Errorf(op.CodeTooLarge, "the approvals that the new run would reuse pass the limit of 64 MiB; "+
			"fork at an earlier step, or start a new run")
	}
	value, err := jsonval.Decode(encoded)
	r.log(entry{kind: entryMemo, step: finish.step, facts: facts{Key: inheritedKey + finish.Key}, text: textOf(value)})
	return bytes, err
}

// inherited returns the approvals of the gates that were reused, oldest first.
func (h *history) inherited() (approvals []api.Approval) {
	for _, s := range h.finished {
		if s.memos == nil {
			continue
		}
		keys := []string{inheritedKey}
		for _, p := range s.parts {
			keys = append(keys, inheritedKey+p.begin.Key)
		}
		for _, key := range keys {
			memo, found := s.memos[key]
			if !found {
				continue
			}
			var approval api.Approval
			if err := json.Unmarshal(jsonval.Encode(h.cache.load(memo).Value.Any), &approval); err == nil {
				approvals = append(approvals, approval)
			}
		}
	}
	return approvals
}

// keeps reports whether a fork keeps an entry of step s. A subgraph or a map
// that runs again keeps its start, and so the steps inside it that finished.
func (rule reuseRule) keeps(e entry, s *step) bool {
	switch e.kind {
	case entryAmend:
		return true
	case entryNest:
		return s != rule.chosen
	case entryCall, entryInvoke, entryMemo, entryPart, entryAct, entrySpend, entryDone, entryFiles, entryFinish:
		if rule.redoFailures {
			return s.status == api.StepCompleted && s.failures == 0
		}
		return s.isReusable(rule.chosen)
	default:
		return false
	}
}

// isReusable reports whether a fork takes the step's outcome as it is. chosen is the step that the fork does again,
// or nil for a retry.
func (s *step) isReusable(chosen *step) bool {
	isRetry := chosen == nil
	containsChosen := func(f *flow) bool { return f.contains(chosen) }
	parent := s.flow.parent
	switch {
	case s == chosen || (!isRetry && slices.ContainsFunc(s.children.flows, containsChosen)):
		return false
	case s.status == api.StepCompleted:
		return true
	case s.status != api.StepFailed:
		return false
	case s.vertex.Type == graph.TypeTask && isRetry:
		return false
	case s.tolerated && (!isRetry || s.runGotPastJoin()):
		return true
	case parent == nil:
		return false
	default: // an item whose failure its map tolerated stays failed, unless the fork is at that item
		return parent.isReusable(chosen) || (!isRetry && parent.status == api.StepCompleted && !s.flow.contains(chosen))
	}
}

// contains reports whether the step is in the flow, at any depth.
func (f *flow) contains(s *step) bool {
	return s != nil && (s.flow == f || f.contains(s.flow.parent))
}

// runGotPastJoin reports that the run got beyond the join that a failed step led to.
func (s *step) runGotPastJoin() bool {
	later := s.flow.steps[slices.Index(s.flow.steps, s):]
	i := slices.IndexFunc(later, func(other *step) bool { return other.vertex == s.vertex.Block.Join })
	joinCompleted := i >= 0 && later[i].status == api.StepCompleted
	innerFlowCompleted := s.flow.over && s.flow.failure == nil && s.flow.parent != nil
	return joinCompleted || innerFlowCompleted
}
