package run

import (
	"cmp"
	"context"
	"slices"

	"mimir/engine/op"
)

// callerLimits is the limits that apply to a caller. From when the caller resumes a run, they apply to that run too,
// on top of its own. The JSON is a stored format.
type callerLimits struct {
	Barred        []string       `json:"barred,omitempty"`
	SharedBudgets []SharedBudget `json:"shares,omitempty"`
	// WallClockMS is how long the run may go on for.
	WallClockMS int64 `json:"wall_clock_ms,omitempty"`
}

// limitsOf returns the tools that a caller is barred from, and the budgets of the run that it is part of.
func (m *Manager) limitsOf(ctx context.Context, from op.Origin) (callerLimits, error) {
	request := Request{Starter: from.Run}
	if from.Run != "" {
		if err := m.inheritBudgets(ctx, &request); err != nil {
			return callerLimits{}, err
		}
	}
	return callerLimits{
		Barred:        from.Barred,
		SharedBudgets: request.SharedBudgets,
		WallClockMS:   request.Budgets.WallClockMS,
	}, nil
}

// impose adds the limits of whoever lifted a hold.
func (h *history) impose(e entry) {
	if e.Limits == nil {
		return
	}
	h.imposed.Barred = slices.Concat(h.imposed.Barred, e.Limits.Barred)
	for _, budget := range e.Limits.SharedBudgets {
		budget.before = h.spending()
		h.imposed.SharedBudgets = append(h.imposed.SharedBudgets, budget)
	}
	if left := e.Limits.WallClockMS; left > 0 {
		h.imposed.WallClockMS = tighter(h.imposed.WallClockMS, e.ClockMS+left)
	}
}

// tighter returns the lower of two limits. Zero means no limit.
func tighter(a, b int64) int64 { return cmp.Or(min(a, b), a, b) }

// wallClockBudget is the time on the run's clock at which it ends, or zero.
func (r *run) wallClockBudget() int64 {
	return tighter(r.request.Budgets.WallClockMS, r.imposed.WallClockMS)
}

// limitedRequest is the run's request, with the limits of those who have resumed it.
func (r *run) limitedRequest() Request {
	request := r.request
	request.Barred = append(slices.Clip(request.Barred), r.imposed.Barred...)
	request.SharedBudgets = append(slices.Clip(request.SharedBudgets), r.imposed.SharedBudgets...)
	request.Budgets.WallClockMS = r.wallClockBudget()
	return request
}
