package run

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/store"
)

// inspect reads a run under its lock.
func inspect[T any](ctx context.Context, m *Manager, id string, read func(*run) (T, error)) (T, error) {
	r, err := m.find(ctx, id)
	if err != nil {
		var none T
		return none, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.cache.trim()
	result, err := read(r)
	return result, cmp.Or(err, r.cache.fault)
}

// Summary returns a run's identity and progress.
func (m *Manager) Summary(ctx context.Context, id string) (api.Run, error) {
	return inspect(ctx, m, id, func(r *run) (api.Run, error) { return r.summary(), nil })
}

// Interrupted lists the runs that a crash cut off, whatever became of them, newest first.
func (m *Manager) Interrupted(ctx context.Context, limit int) ([]api.Run, error) {
	runs, err := m.Store.InterruptedRuns(ctx, m.Passive, limit)
	return m.withLiveStatus(runs), err
}

// withLiveStatus brings stored records up to date with the runs in memory.
func (m *Manager) withLiveStatus(runs []store.Run) []api.Run {
	for i, record := range runs {
		if record.Status.Ended() {
			continue
		}
		if r := m.inMemory(record.ID); r != nil {
			r.mu.Lock()
			runs[i] = r.summary()
			r.mu.Unlock()
		} else if m.Passive {
			runs[i].Status = undriven(record.Status)
		}
	}
	return runs
}

// Unfinished counts the runs that have work to do, and those that are paused.
func (m *Manager) Unfinished(ctx context.Context) (working, paused int, err error) {
	runs, err := m.Store.UnfinishedRuns(ctx)
	for _, record := range runs {
		if record.Status == store.RunPaused {
			paused++
		}
	}
	return len(runs) - paused, paused, err
}

// Watch returns a run with its steps once its revision is other than the one
// seen, or when the long poll runs out.
func (m *Manager) Watch(ctx context.Context, want api.Watch) (api.RunDetail, error) {
	r, err := m.find(ctx, want.ID)
	if err != nil {
		return api.RunDetail{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, api.LongPoll)
	defer cancel()
	r.activity.Wait(ctx, want.Seen)
	r.mu.Lock()
	defer r.mu.Unlock()
	detail := api.RunDetail{
		Run: r.summary(), Revision: r.activity.Revision(), Budgets: r.request.Budgets, Spent: r.spent,
		Error: r.failure, Steps: r.outline(want), Points: len(r.finished),
	}
	detail.Spent.WallClockMS = detail.ClockMS
	if rows, _ := r.request.Input.Any.([]any); r.request.Rows != nil {
		detail.Rows = &api.RowsDetail{Total: len(rows), Output: r.request.Rows.Output}
	}
	if detail.Status == store.RunCompleted {
		result, _ := r.root.result() // it completed, so there is one
		detail.Result = jsonval.Encode(result)
	}
	if r.journal.fault != nil {
		detail.StorageError = r.journal.fault.Error()
	}
	return detail, nil
}

// Step returns the text that a step has produced so far.
func (m *Manager) Step(ctx context.Context, ref api.StepRef) (api.StepDetail, error) {
	return inspect(ctx, m, ref.RunID, func(r *run) (api.StepDetail, error) { return r.stepDetail(ref), nil })
}

func (r *run) stepDetail(ref api.StepRef) api.StepDetail {
	path, partKey, _ := strings.Cut(ref.Path, "#")
	s := r.steps[path]
	if s == nil { // a node that has not run has only the state so far
		if !ref.State {
			return api.StepDetail{}
		}
		return api.StepDetail{State: r.root.state.encode(everything)}
	}

	detail := s.detail()
	if p := s.partsByKey[partKey]; p != nil {
		detail = p.detail(r.cache, s.live)
	}
	if ref.Changes {
		detail.Changes = s.changes()
	}
	if ref.Editable {
		detail.Editable = s.editable()
	}
	if ref.State {
		sees := upTo(s)
		if ref.AtPoint && s.finishOrder > 0 {
			sees = until(s.finishOrder)
		}
		detail.State = s.flow.state.encode(sees)
	}
	return detail
}

// encode returns the visible state as JSON.
func (s *state) encode(sees visible) json.RawMessage {
	values, _ := s.snapshot(sees) // a key in conflict is left out, and fails whatever reads it
	return jsonval.Encode(values)
}

func (s *step) detail() api.StepDetail {
	state := s.flow.state
	sent := state.cache.load(s.sent)
	result := state.cache.load(s.text)
	detail := api.StepDetail{
		Output:    result.Partial,
		Reasoning: result.Reasoning,
		System:    sent.System,
		Prompt:    sent.Prompt,
		Error:     s.failure,
	}
	switch {
	case s.live != nil:
		detail.Output = s.live.output
		detail.Reasoning = s.live.reasoning
		detail.Error = nil
	case s.taskResult() != nil:
		output, _ := jsonval.Member(s.taskResult(), "output")
		detail.Output = jsonval.Pretty(output)
	case s.failure == nil && len(s.versions) == 1:
		detail.Output = jsonval.Pretty(state.load(s.versions[0]).value)
	case s.failure == nil && len(s.versions) > 1:
		detail.Output = jsonval.Pretty(s.updates())
	}
	return detail
}

// changes returns what each key that the step wrote held before and after.
func (s *step) changes() (changes []api.Change) {
	show := func(v *version) json.RawMessage {
		if !v.present {
			return nil
		}
		return jsonval.Encode(s.flow.state.compute(v).value)
	}
	for _, v := range slices.Concat(s.amendment.versions, s.versions) {
		changes = append(changes, api.Change{
			Key:    v.write.Key,
			Before: show(v.parents[0]),
			After:  show(v),
			Edit:   slices.Contains(s.amendment.versions, v),
		})
	}
	return changes
}

// Events returns a page of a run's events.
func (m *Manager) Events(ctx context.Context, page api.EventPage) (api.Events, error) {
	return inspect(ctx, m, page.RunID, func(r *run) (api.Events, error) {
		return r.timeline.page(page.Cursor, page.Limit), nil
	})
}
