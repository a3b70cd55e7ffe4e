package approval

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

// suggestionHistory is how many of the latest decisions suggestions are drawn from.
const suggestionHistory = 500

func (q *Queue) ruleSet(ctx context.Context) (rules.Set, error) {
	standing, err := q.store.Rules(ctx)
	return rules.Set{Rules: standing, Access: q.options.Access}, err
}

// judge binds a request to what its paths stand for now, and returns it with what the rules do with it.
func (q *Queue) judge(ctx context.Context, request store.Request) (store.Request, rules.Verdict, error) {
	request = rules.Bind(ctx, request)
	isAboutTool := request.Ask != nil && request.Ask.Kind == store.AskPermission
	if !isAboutTool || request.Ask.PromptShown == store.PromptInstead {
		return request, rules.Verdict{}, nil
	}
	set, err := q.ruleSet(ctx)
	verdict := set.Decide(request)
	if verdict.Effect == api.EffectAsk && len(verdict.Rules) > 0 {
		request.Ask.AskingRule = verdict.Rules[0].ID
	}
	return request, verdict, err
}

// IsRestricted reports whether a rule denies a call or asks about it, so that no setting may let it pass.
func (q *Queue) IsRestricted(ctx context.Context, request store.Request) (bool, error) {
	standing, err := q.store.Rules(ctx)
	restricts := func(rule store.Rule) bool { return rule.Effect != api.EffectAllow }
	if err != nil || !slices.ContainsFunc(standing, restricts) {
		return false, err
	}
	_, verdict, err := q.judge(ctx, request)
	return verdict.IsRestricted, err
}

// useRules counts the use of a verdict's rules, and returns the outcome that they give. There is none if the verdict is
// to ask, or if a rule has been revoked since it was reached.
func useRules(tx *store.Tx, verdict rules.Verdict) (_ outcome, isDecided bool, _ error) {
	for _, rule := range verdict.Rules {
		err := tx.UseRule(rule)
		if errors.Is(err, store.ErrNotFound) {
			return outcome{}, false, nil
		}
		if err != nil {
			return outcome{}, false, err
		}
	}
	switch verdict.Effect {
	case api.EffectAllow:
		return outcome{status: store.ApprovalApproved, by: verdict.Decider()}, true, nil
	case api.EffectDeny:
		answer := store.Answer{Note: "A standing rule denies it: " + api.DescribeRule(verdict.Rules[0])}
		return outcome{status: store.ApprovalRejected, by: verdict.Decider(), answer: answer}, true, nil
	default:
		return outcome{}, false, nil
	}
}

// Offers returns the rules that can be made from an approval.
func (q *Queue) Offers(ctx context.Context, id string) (api.Offers, error) {
	asked, err := q.Get(ctx, id)
	return api.Offers{Scopes: rules.Offers(asked.Request)}, err
}

// rulesOf returns the standing rules that a decision makes, if it makes any.
func rulesOf(asked api.Approval, decision api.Decision) ([]store.Rule, error) {
	offers := rules.Offers(asked.Request)
	isApprovedAsItIs := decision.Approve && decision.Edited == nil
	switch {
	case (decision.ForRun || decision.Rule != 0) && asked.Ask != nil && asked.Ask.AskingRule != 0:
		return nil, invalid("rule %d asks about this whatever else allows it; revoke that rule, or approve this once",
			asked.Ask.AskingRule)
	case decision.ForRun && (asked.Kind() != store.KindToolCall || offers == nil || !isApprovedAsItIs):
		return nil, invalid("only a tool call of an agent in a run, approved as it is, can be allowed for that run")
	case decision.Rule == 0:
		return nil, nil
	case offers == nil || decision.Rule != api.ExactRule && decision.Rule != api.WiderRule:
		return nil, invalid("no such rule can be made from this; " +
			"rules come from an agent's request to use a tool in a folder")
	case !isApprovedAsItIs:
		return nil, invalid("a rule is made by approving a request as it is")
	}

	scope := cmp.Or(decision.Scope, offers[0].Scope)
	i := slices.IndexFunc(offers, func(offer api.OfferScope) bool { return offer.Scope == scope })
	switch {
	case i < 0:
		return nil, invalid("this offers no rule with the scope %.40q; `mimir-tui approvals show` lists its offers", scope)
	case decision.Rule == api.ExactRule:
		return offers[i].Exact, nil
	case len(offers[i].Wider) == 0:
		return nil, invalid("no wider rule is safe to offer for this call; allow exactly it, or use `mimir-tui rules add`")
	}
	return offers[i].Wider, nil
}

// checkStorable refuses a rule that would store a secret or a redacted text.
func (q *Queue) checkStorable(rule store.Rule) error {
	for _, text := range []string{rule.Subject, rule.Pattern} {
		if secret.WithoutTokens(secret.WithoutClosedSpans(text)) != text {
			return invalid("this call holds a secret, which a rule would store; approve it without one")
		}
	}
	texts := []string{rule.Subject, rule.Pattern, rule.Home, rule.Project, rule.Session, rule.Tool, rule.Target}
	if q.filter.CheckName("", strings.Join(texts, " ")) != nil {
		return invalid("a rule would store a redacted text, which is a secret; approve the call without one")
	}
	return nil
}

// Rules lists the standing rules, with the rules that the operator might add.
func (q *Queue) Rules(ctx context.Context) (api.Rules, error) {
	set, err := q.ruleSet(ctx)
	if err != nil {
		return api.Rules{}, err
	}
	decided, err := q.store.ResolvedApprovals(ctx, suggestionHistory)
	listed := api.Rules{Rules: set.Rules, Suggested: set.Suggest(decided)}
	if !slices.ContainsFunc(set.Rules, rules.IsOfStarterSet) {
		listed.Starter = rules.StarterPatterns
	}
	return listed, err
}

// AddRules checks some rules that the operator typed, and stores them all or none. The Ask stands for their scope.
func (q *Queue) AddRules(ctx context.Context, place store.Ask, typed ...api.NewRule) ([]store.Rule, error) {
	if filepath.IsAbs(place.Folder) {
		place = rules.BindFolder(ctx, place)
	}
	added := make([]store.Rule, len(typed))
	for i := range typed {
		var err error
		if added[i], err = rules.FromTyped(typed[i], place); err != nil {
			return nil, err
		}
		if err := q.checkStorable(added[i]); err != nil {
			return nil, err
		}
	}

	defer q.feed.Publish(op.TopicApprovals)
	return added, q.store.Write(ctx, func(tx *store.Tx) (err error) {
		for i := range added {
			if added[i].ID, err = tx.AddRule(added[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// TestRules says what the rules would do with a call from the place that an Ask stands for.
func (q *Queue) TestRules(ctx context.Context, place store.Ask, test api.RuleTest) (api.RuleVerdict, error) {
	request, err := rules.RequestFor(test, place)
	if err != nil {
		return api.RuleVerdict{}, err
	}
	_, verdict, err := q.judge(ctx, request)
	return verdict.RuleVerdict, err
}

// Revoke removes all of some rules, or none.
func (q *Queue) Revoke(ctx context.Context, in api.RuleIDs) error {
	defer q.feed.Publish(op.TopicApprovals)
	return q.store.Write(ctx, func(tx *store.Tx) error {
		for _, id := range in.IDs {
			err := tx.DeleteRule(id)
			if errors.Is(err, store.ErrNotFound) {
				return op.Errorf(api.CodeRuleNotFound, "there is no rule %d; `mimir-tui rules list` shows them", id)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// BindEarlierRules binds the rules that an earlier version stored to what their paths stand for now.
func (q *Queue) BindEarlierRules(ctx context.Context) error {
	standing, err := q.store.Rules(ctx)
	if err != nil {
		return err
	}
	for _, rule := range standing {
		bound, isChanged := rules.BindEarlier(ctx, rule)
		if !isChanged {
			continue
		}
		err := q.store.Write(ctx, func(tx *store.Tx) error {
			_, err := tx.AddRule(bound)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
