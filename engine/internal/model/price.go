package model

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Price is the price of a million tokens, in whatever currency the user counts in.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// CostOf returns what some tokens cost.
func (p Price) CostOf(t api.Tokens) float64 {
	ofCache := p.CacheRead*float64(t.CacheRead) + p.CacheWrite*float64(t.CacheWrite)
	return (p.Input*float64(t.Input) + p.Output*float64(t.Output) + ofCache) / 1e6
}

// Prices has the price of each model. The name * stands for the models that are not named.
type Prices map[string]Price

// Of returns the price of a model, if it has one.
func (p Prices) Of(model string) (_ Price, isPriced bool) {
	for _, name := range []string{model, model + ":latest", strings.TrimSuffix(model, ":latest"), "*"} {
		if price, isPriced := p[name]; isPriced {
			return price, true
		}
	}
	return Price{}, false
}

// withSourceAndCost adds to a reply where it came from and what it cost, unless the server has said so itself.
func (m *member) withSourceAndCost(reply Reply, model string) Reply {
	reply.Where = cmp.Or(reply.Where, m.Name)
	if reply.Priced && m.isEndpoint() {
		return reply
	}
	if price, isPriced := m.priceOf(model); isPriced {
		reply.Priced = true
		reply.Cost = price.CostOf(api.Tokens{Input: reply.PromptTokens, Output: reply.CompletionTokens})
	}
	return reply
}

func (m *member) priceOf(model string) (Price, bool) {
	if price, isPriced := m.Prices.Of(model); isPriced {
		return price, true
	}
	isFree := m.Prices == nil && m.APIKey == "" // a server cannot bill a caller that has no key
	return Price{}, isFree && m.isEndpoint()
}

// isEndpoint is false for Temporal, whose workers have the prices.
func (m *member) isEndpoint() bool {
	_, isEndpoint := m.Server.(*Endpoint)
	return isEndpoint
}

// reportsCost is true for workers, and for a server that reports each call's cost.
func (m *member) reportsCost() bool {
	e, isEndpoint := m.Server.(*Endpoint)
	return !isEndpoint || e.reportsCost()
}

// RequirePrice returns an error unless every endpoint that may get a call of the model has a price for it.
func (p *Pool) RequirePrice(ctx context.Context, model string) error {
	if p.checkPrices(model) == nil {
		return nil
	}
	_, _ = p.Models(ctx) // a server's list may show that it reports the cost itself
	return p.checkPrices(model)
}

func (p *Pool) checkPrices(model string) error {
	if !slices.ContainsFunc(p.members, func(m *member) bool { return m.Prices != nil || m.reportsCost() }) {
		return NoPrice("", model)
	}
	isModel := func(name string) bool {
		return strings.TrimSuffix(name, ":latest") == strings.TrimSuffix(model, ":latest")
	}
	for _, m := range p.members {
		_, isPriced := m.priceOf(model)
		mayGetCall := m.Config.Models == nil || slices.ContainsFunc(m.Config.Models, isModel)
		if mayGetCall && !isPriced && !m.reportsCost() {
			return NoPrice(m.Name, model)
		}
	}
	return nil
}

// NoPrice is the error for a call whose cost a max_cost budget could not count.
func NoPrice(server, model string) error {
	return op.Errorf(api.CodeInvalidBudgets, "the budget max_cost cannot be enforced, since %s has no price for %s; "+
		"give its endpoint prices in config.toml, or use max_tokens", cmp.Or(server, "the model server"), model)
}
