package store

import "context"

// Spending is what one run has used of a budget.
type Spending struct {
	Nodes, LLMCalls, Tokens int
	Cost                    float64
}

// PutSpending records what a run has used of an owner's budgets. The owner is that run, or a run that started it.
func (t *Tx) PutSpending(owner, run string, s Spending) error {
	_, err := t.exec(`
		INSERT OR REPLACE INTO spending (owner, run, nodes, llm_calls, tokens, cost) VALUES (?, ?, ?, ?, ?, ?)`,
		owner, run, s.Nodes, s.LLMCalls, s.Tokens, s.Cost)
	return err
}

// SpendingOf returns what each run has used of an owner's budgets.
func (v View) SpendingOf(ctx context.Context, owner string) (map[string]Spending, error) {
	type row struct {
		run string
		Spending
	}
	columns := func(r *row) []any { return []any{&r.run, &r.Nodes, &r.LLMCalls, &r.Tokens, &r.Cost} }
	rows, err := queryIndexed(ctx, v, columns, `
		SELECT run, nodes, llm_calls, tokens, cost FROM spending WHERE owner = ?`, owner)
	byRun := map[string]Spending{}
	for _, r := range rows {
		byRun[r.run] = r.Spending
	}
	return byRun, err
}

// dropUnusedBudgets deletes the spending of budgets that no unfinished run uses.
func (t *Tx) dropUnusedBudgets() error {
	_, err := t.exec(`
		DELETE FROM spending WHERE owner NOT IN (
			SELECT s.owner FROM spending s JOIN runs r ON r.id = s.run WHERE r.ended_at IS NULL)`)
	return err
}
