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

// Retry starts a run that reuses the finished steps of a failed or cancelled one. Of one that completed with
// failures, it does those again, and what depends on them. The caller's model, if it has one, replaces the run's.
func (m *Manager) Retry(ctx context.Context, id string, from op.Origin, call store.Call) (api.Run, error) {
	return m.derive(ctx, id, call, func(r *run) (*run, error) {
		switch {
		case !api.CanRetry(api.Run{Progress: r.progress()}):
			return nil, op.Errorf(api.CodeWrongRunStatus,
				"%s is %s; only a run that was cancelled, or in which something failed, can be retried, and any can be forked",
				r.record.ID, r.summary().Status)
		case r.units > maxUnits || r.bytes > maxLogBytes || r.failedAtMemoryLimit():
			return nil, op.Errorf(op.CodeTooLarge, "a retry would stop at the same limit: %s", r.failure)
		}
		return r.copyBefore(ctx, reuse{redoFailures: r.outcome == store.RunCompleted}, from)
	})
}

// failedAtMemoryLimit reports that the run as a whole was too large, and no one step of it.
func (r *run) failedAtMemoryLimit() bool {
	return r.failure != nil && r.failure.Code == op.CodeTooLarge && r.root.abandoned && !r.root.failedWithin()
}

// reuse says which steps a new run takes over from its parent.
type reuse struct {
	// chosen is the step to do again. With none, those that failed the run are done again.
	chosen *step
	// redoFailures also does again the items and branches whose failures the run went on from.
	redoFailures bool
}

// Fork starts a run that does one step again, with edits, and reuses every
// finished step that does not depend on it.
func (m *Manager) Fork(ctx context.Context, in api.Fork, from op.Origin, call store.Call) (api.Run, error) {
	in.Step, _, _ = strings.Cut(in.Step, "#") // a step is done again whole
	from.Model = ""                           // the steps after the chosen one keep the run's
	return m.derive(ctx, in.RunID, call, func(r *run) (*run, error) {
		chosen := r.steps[in.Step]
		if chosen == nil {
			return nil, op.Errorf(api.CodeStepNotFound, "no step %q has run in %s%s", in.Step, r.record.ID,
				cmp.Or(textual.Suggest(in.Step, slices.Sorted(maps.Keys(r.steps))), "; `mimir-tui runs show` lists its steps"))
		}
		fork, err := r.copyBefore(ctx, reuse{chosen: chosen}, from)
		if err != nil {
			return nil, err
		}
		return fork, fork.edit(fork.steps[in.Step], in)
	})
}

func (m *Manager) derive(ctx context.Context, id string, call store.Call, from func(parent *run) (*run, error)) (api.Run, error) {
	if err := m.requireIntact(ctx, id, api.CodeReceiptAltered); err != nil {
		return api.Run{}, err
	}
	m.rewriting.Lock() // or the copy could bring back what is redacted before it is stored
	defer m.rewriting.Unlock()
	fork, err := inspect(ctx, m, id, from)
	if err != nil {
		return api.Run{}, err
	}
	return m.create(ctx, fork, call)
}

// copyBefore returns a new run with the finished steps that do not depend on
// the chosen one. With none chosen, it leaves out those that failed.
func (r *run) copyBefore(ctx context.Context, rule reuse, from op.Origin) (*run, error) {
	request := r.request
	request.Model = cmp.Or(from.Model, request.Model)
	request.Nesting = 0
	request.Starter = "" // the operator starts it, and no run
	request.Shares = nil
	request.Barred = r.limitedRequest().Barred
	fork, err := r.manager.newRun(Order{
		Plan: r.root.plan, Request: request, Client: from.Client, DryRun: r.record.DryRun, Environment: from.Environment,
	})
	if err != nil {
		return nil, err
	}
	fork.record.Parent = r.record.ID
	maps.Copy(fork.plans, r.plans)
	inheritedBytes := 0
	for e, err := range r.wholeLog(ctx) {
		if err != nil {
			return nil, err
		}
		// A step that depends on one that was left out never becomes ready, and so is left out too.
		if s := fork.steps[e.step]; s == nil || !s.open() || !rule.keeps(e, r.steps[e.step]) {
			continue
		}
		if e.Approval != "" && !e.Reused {
			bytes, err := fork.inherit(ctx, e, maxInheritedBytes-inheritedBytes)
			if err != nil {
				return nil, err
			}
			inheritedBytes += bytes
		}
		e.Reused = true
		if r.memory()+fork.memory() > maxTotalMemory {
			return nil, op.Errorf(op.CodeTooLarge, "%s is too large to copy within the runs' limit of 480 MiB of memory", r.record.ID)
		}
		place := e.text.place
		if e.text != noText {
			e.text.place = logPlace{}
		}
		fork.log(e)
		if place != (logPlace{}) { // until the fork is stored, its parent's copy stands for it
			fork.cache.stored(e.text, place)
		}
	}
	fork.request.Kept = r.keptTasks(fork, rule.chosen)
	return fork, fork.cache.fault
}

// wholeLog yields every entry with a text of its own, which has its place if it is stored.
func (r *run) wholeLog(ctx context.Context) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for stored, err := range r.manager.storedLog(ctx, r.record.Number) {
			var e entry
			if err == nil && stored.Seq >= r.journal.written { // it is being committed, and is still among the pending
				break
			}
			if err == nil {
				e, err = decodeEntry(stored)
			}
			if err == nil && e.text != noText {
				e.text.place = placeOf(r.record.Number, stored.Seq, stored.Payload.Body)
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

// inheritedKey is the memo under which a fork keeps the approval of a gate that it reuses. That of a part has the part's key after it.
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
	memo := &text{Value: jsonval.Value{Any: value}}
	r.log(entry{kind: entryMemo, step: finish.step, facts: facts{Key: inheritedKey + finish.Key}, text: memo})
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
			var a api.Approval
			if memo, kept := s.memos[key]; kept && json.Unmarshal(jsonval.Encode(h.cache.load(memo).Value.Any), &a) == nil {
				approvals = append(approvals, a)
			}
		}
	}
	return approvals
}

// keeps reports whether a fork keeps an entry of step s. A subgraph or a map
// that runs again keeps its start, and so the steps inside it that finished.
func (rule reuse) keeps(e entry, s *step) bool {
	switch e.kind {
	case entryAmend:
		return true
	case entryNest:
		return s != rule.chosen
	case entryCall, entryInvoke, entryMemo, entryPart, entryAct, entryDone, entryFinish:
		if rule.redoFailures {
			return s.status == api.StepCompleted && s.failures == 0
		}
		return s.stands(rule.chosen)
	default:
		return false
	}
}

// stands reports whether a fork takes the step's outcome as it is.
func (s *step) stands(chosen *step) bool {
	switch parent := s.flow.parent; {
	case s == chosen || chosen != nil && slices.ContainsFunc(s.children.flows, func(f *flow) bool { return f.holds(chosen) }):
		return false
	case s.status == api.StepCompleted:
		return true
	case s.status != api.StepFailed:
		return false
	case s.vertex.Type == graph.TypeTask && chosen == nil:
		return false
	case s.tolerated && (chosen != nil || s.passedOver()):
		return true
	case parent == nil:
		return false
	default: // an item whose failure its map passed over stays failed, unless the fork is at that item
		return parent.stands(chosen) || chosen != nil && parent.status == api.StepCompleted && !s.flow.holds(chosen)
	}
}

func (f *flow) holds(s *step) bool {
	return s != nil && (s.flow == f || f.holds(s.flow.parent))
}

// passedOver reports that the run got beyond the join that a failed step led to.
func (s *step) passedOver() bool {
	later := s.flow.steps[slices.Index(s.flow.steps, s):]
	i := slices.IndexFunc(later, func(other *step) bool { return other.vertex == s.vertex.Block.Join })
	return i >= 0 && later[i].status == api.StepCompleted || s.flow.over && s.flow.failure == nil && s.flow.parent != nil
}
