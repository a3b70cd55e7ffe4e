package agent

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/agent/acp"
	"mimir/engine/op"
)

// Most hosts tell what a turn has used only at its end. So that a budget can stop a long turn, each call of the model
// is charged with the size of its context, and the host's own count replaces that estimate.

// beginUsage logs the turn's session. It refuses a turn that a budget of cost could not stop.
func (t *hostTurn) beginUsage(ctx context.Context) error {
	r := t.running
	t.usage = api.Usage{Host: r.Name, Session: t.sessionID, Model: r.Model}
	t.hasCalledModel = true
	if r.TakesNoEffort {
		t.usage.Adapted = "the host does not take that reasoning effort"
	}
	if _, isPriced := t.CostOf(r.Model, api.Tokens{}); t.step.HasCostBudget() && !r.ReportsCost && !isPriced {
		return op.Errorf(api.CodeInvalidBudgets, "%s reports no cost, so a budget of cost could not stop it; "+
			"give %q a price under [prices] in config.toml, or use a budget of tokens", r.Title, cmp.Or(r.Model, "*"))
	}
	if err := t.step.Spend(ctx, t.usage); err != nil {
		return err
	}
	return t.step.Sync(ctx)
}

func (t *hostTurn) noteProgress(ctx context.Context, progress acp.Progress) error {
	r := t.running
	if r.ReadStatus != nil {
		return t.chargeStatus(ctx)
	}
	before := t.usage
	if t.hasCalledModel && progress.ContextTokens > 0 {
		t.hasCalledModel = false
		t.setTokens(api.Tokens{Input: t.usage.PromptTokens + progress.ContextTokens})
	}
	if progress.Cost != nil {
		t.sessionCost = progress.Cost
		t.usage.Cost = *progress.Cost
		if *progress.Cost >= r.earlierCost { // otherwise the host began to count anew when it loaded the session
			t.usage.Cost -= r.earlierCost
		}
	}
	if t.usage == before {
		return nil
	}
	return t.step.Spend(ctx, t.usage)
}

// chargeStatus charges what a host has reported beside the protocol.
func (t *hostTurn) chargeStatus(ctx context.Context) error {
	status, err := t.running.status(ctx)
	if err != nil || status.Tokens.Sum() <= t.running.reported.Tokens.Sum() {
		return err
	}
	t.setFromStatus(status)
	return t.step.Spend(ctx, t.usage)
}

func (t *hostTurn) setFromStatus(status host.Status) {
	earlier := t.running.reported
	t.setTokens(api.Tokens{
		Input:      status.Tokens.Input - earlier.Tokens.Input,
		Output:     status.Tokens.Output - earlier.Tokens.Output,
		CacheRead:  status.Tokens.CacheRead - earlier.Tokens.CacheRead,
		CacheWrite: status.Tokens.CacheWrite - earlier.Tokens.CacheWrite,
	})
	if status.Cost > earlier.Cost {
		t.usage.Cost = status.Cost - earlier.Cost
	}
}

// setTokens also prices the tokens, unless the host has told their cost.
func (t *hostTurn) setTokens(tokens api.Tokens) {
	t.usage.PromptTokens = tokens.Sum() - tokens.Output
	t.usage.CompletionTokens = tokens.Output
	if cost, isPriced := t.CostOf(t.running.Model, tokens); isPriced && t.sessionCost == nil {
		t.usage.Cost = cost
	}
}

// endUsage takes the host's own count for the turn.
func (t *hostTurn) endUsage(tokens api.Tokens, status host.Status) {
	switch {
	case status.Tokens.Sum() > t.running.reported.Tokens.Sum():
		t.setFromStatus(status)
		t.running.reported = status
	case tokens.Sum() > 0:
		t.setTokens(tokens)
	}
	if t.sessionCost != nil {
		t.running.earlierCost = *t.sessionCost
	}
}
