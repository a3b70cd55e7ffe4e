package run

import (
	"context"
	"slices"
	"sync"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// SharedBudget is the budgets of a run that started this one, directly or through other runs. Every run that it started
// draws on them.
type SharedBudget struct {
	RunID   string      `json:"run_id" layout:"structure"`
	Budgets api.Budgets `json:"budgets"`

	// before is what the run had spent when the owner of the budgets resumed it, which does not count.
	before store.Spending
}

// charged returns how much of a run's spending counts against the budget.
func (s SharedBudget) charged(spent store.Spending) store.Spending {
	spent.Nodes -= s.before.Nodes
	spent.LLMCalls -= s.before.LLMCalls
	spent.Tokens -= s.before.Tokens
	spent.Cost -= s.before.Cost
	return spent
}

func hasBudgetOf(sharedBudgets []SharedBudget, runID string) bool {
	return slices.ContainsFunc(sharedBudgets, func(budget SharedBudget) bool { return budget.RunID == runID })
}

// sharedBudgets returns every budget that the run draws on, its own last.
func (r *run) sharedBudgets() []SharedBudget {
	sharedBudgets := r.limitedRequest().SharedBudgets
	if r.request.Budgets == (api.Budgets{}) {
		return sharedBudgets
	}
	return append(slices.Clip(sharedBudgets), SharedBudget{RunID: r.record.ID, Budgets: r.request.Budgets})
}

// inheritBudgets makes a request draw on the budgets of the run that makes it.
func (m *Manager) inheritBudgets(ctx context.Context, request *Request) error {
	_, err := inspect(ctx, m, request.Starter, func(r *run) (op.None, error) {
		for _, budget := range r.sharedBudgets() {
			request.SharedBudgets = append(request.SharedBudgets, SharedBudget{RunID: budget.RunID, Budgets: budget.Budgets})
		}
		if wall := r.wallClockBudget(); wall > 0 {
			left := max(1, wall-r.clock.now().Milliseconds())
			request.Budgets.WallClockMS = tighter(request.Budgets.WallClockMS, left)
		}
		return op.None{}, nil
	})
	return err
}

// ledgers knows what has been spent of the budgets that unfinished runs draw on. Its lock is taken after a run's.
type ledgers struct {
	mu      sync.Mutex
	byOwner map[string]*ledger
}

// ledger is the spending of one run's budgets.
type ledger struct {
	byRun map[string]store.Spending
	total store.Spending
	users int // unfinished runs
}

func (l *ledger) set(runID string, now store.Spending) {
	before := l.byRun[runID]
	l.byRun[runID] = now
	l.total.Nodes += now.Nodes - before.Nodes
	l.total.LLMCalls += now.LLMCalls - before.LLMCalls
	l.total.Tokens += now.Tokens - before.Tokens
	l.total.Cost += now.Cost - before.Cost
}

func (h *history) spending() store.Spending {
	return store.Spending{Nodes: h.spent.Nodes, LLMCalls: h.spent.LLMCalls, Tokens: h.spent.Tokens, Cost: h.spent.Cost}
}

// openLedgers opens the ledger of each budget that the run draws on. It is called before the run is driven, and again
// when the run gains a shared budget.
func (r *run) openLedgers(ctx context.Context) error {
	all := &r.manager.ledgers
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, budget := range r.sharedBudgets() {
		if hasBudgetOf(r.openBudgets, budget.RunID) {
			continue
		}
		l := all.byOwner[budget.RunID]
		if l == nil {
			stored, err := r.manager.Store.SpendingOf(ctx, budget.RunID)
			if err != nil {
				return err
			}
			l = &ledger{byRun: map[string]store.Spending{}}
			for runID, spending := range stored {
				l.set(runID, spending)
			}
			all.byOwner[budget.RunID] = l
		}
		l.users++
		r.openBudgets = append(r.openBudgets, budget)
	}
	return nil
}

// closeLedgers is called once the run is no longer driven. It forgets the ledgers that no other run uses.
func (r *run) closeLedgers() {
	all := &r.manager.ledgers
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, budget := range r.openBudgets {
		l := all.byOwner[budget.RunID]
		l.users--
		if l.users == 0 {
			delete(all.byOwner, budget.RunID)
		}
	}
	r.openBudgets = nil
}

// exhaustion is a budget that is used up.
type exhaustion struct {
	budget string
	limit  any
	owner  string
}

// chargeBudgets notes in the ledgers what the run has spent, and what it is about to spend. If a budget has no room
// for next, it returns that budget and does not charge next. Tokens and cost are known only afterwards, so they stop
// a run once they are reached.
func (r *run) chargeBudgets(next store.Spending) *exhaustion {
	if r.openBudgets == nil {
		return nil
	}
	all := &r.manager.ledgers
	all.mu.Lock()
	defer all.mu.Unlock()

	spent := r.spending()
	var first *exhaustion
	for _, budget := range slices.Backward(r.openBudgets) {
		l := all.byOwner[budget.RunID]
		l.set(r.record.ID, budget.charged(spent))
		if first == nil {
			first = budget.exhaustedBy(l.total, next)
		}
	}
	if first != nil {
		return first
	}

	spent.Nodes += next.Nodes
	spent.LLMCalls += next.LLMCalls
	for _, budget := range r.openBudgets {
		all.byOwner[budget.RunID].set(r.record.ID, budget.charged(spent))
	}
	return nil
}

// exhaustedBy returns the limit of this budget that has no room for next, once total is spent.
func (s SharedBudget) exhaustedBy(total, next store.Spending) *exhaustion {
	b := s.Budgets
	switch {
	case next.Nodes > 0 && b.Nodes > 0 && total.Nodes >= b.Nodes:
		return &exhaustion{budget: "max_nodes", limit: b.Nodes, owner: s.RunID}
	case next.Nodes > 0:
		return nil
	case b.Tokens > 0 && total.Tokens >= b.Tokens:
		return &exhaustion{budget: "max_tokens", limit: b.Tokens, owner: s.RunID}
	case b.Cost > 0 && total.Cost >= b.Cost:
		return &exhaustion{budget: "max_cost", limit: b.Cost, owner: s.RunID}
	case next.LLMCalls > 0 && b.LLMCalls > 0 && total.LLMCalls >= b.LLMCalls:
		return &exhaustion{budget: "max_llm_calls", limit: b.LLMCalls, owner: s.RunID}
	}
	return nil
}

// spendOrEnd ends a run that has no budget left for what it is about to do, and reports whether it goes on.
func (r *run) spendOrEnd(next store.Spending) bool {
	if used := r.chargeBudgets(next); used != nil {
		r.endExhausted(*used)
	}
	return r.outcome == ""
}

// mayCall charges one model call to the budgets, or else ends the run and reports false.
func (r *run) mayCall() bool { return r.spendOrEnd(store.Spending{LLMCalls: 1}) }

func (r *run) endExhausted(used exhaustion) {
	cause := op.Errorf(api.CodeBudgetExhausted, "the run used up its budget %s of %v", used.budget, used.limit)
	if used.owner != r.record.ID {
		cause = op.Errorf(api.CodeBudgetExhausted, "the run used up the budget %s of %v, which it shares with %s",
			used.budget, used.limit, used.owner)
	}
	r.end(store.RunFailed, cause, used.budget)
}

// HasCostBudget reports whether the step's model calls count against a budget of cost.
func (s *Step) HasCostBudget() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return slices.ContainsFunc(s.run.openBudgets, func(budget SharedBudget) bool { return budget.Budgets.Cost > 0 })
}
