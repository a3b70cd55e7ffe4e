package engine

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/internal/approval/rules"
	"mimir/engine/internal/workspace/repository"
	"mimir/engine/op"
)

func (e *Engine) registerRuleOperations() {
	r := e.Registry
	op.Handle(r, api.ListRules, withNoInput(e.approvals.Rules))
	op.Handle(r, api.ListOffers, byID(e.approvals.Offers))
	op.Handle(r, api.AddRule, e.addRule)
	op.Handle(r, api.AddStarterRules, e.addStarterRules)
	op.Handle(r, api.RevokeRules, withNoReply(e.approvals.Revoke))
	op.Handle(r, api.TestRules, e.testRules)
}

func (e *Engine) addRule(ctx context.Context, from op.Origin, typed api.NewRule) (api.Rule, error) {
	place, err := e.placeOfRule(ctx, from, typed.RuleScope)
	if err != nil {
		return api.Rule{}, err
	}
	added, err := e.approvals.AddRules(ctx, place, typed)
	if err != nil {
		return api.Rule{}, err
	}
	return added[0], nil
}

func (e *Engine) addStarterRules(ctx context.Context, from op.Origin, scope api.RuleScope) (api.Rules, error) {
	place, err := e.placeOfRule(ctx, from, scope)
	if err != nil {
		return api.Rules{}, err
	}
	var starter []api.NewRule
	for _, pattern := range rules.StarterPatterns {
		starter = append(starter, api.NewRule{
			Effect: api.EffectAllow, Action: api.ActionRun, Pattern: pattern, Guarded: true, RuleScope: scope,
		})
	}
	added, err := e.approvals.AddRules(ctx, place, starter...)
	return api.Rules{Rules: added}, err
}

func (e *Engine) testRules(ctx context.Context, from op.Origin, test api.RuleTest) (api.RuleVerdict, error) {
	place, err := e.placeOf(ctx, from, test.Session)
	if err != nil {
		return api.RuleVerdict{}, err
	}
	return e.approvals.TestRules(ctx, place, test)
}

// placeOfRule is placeOf for the scope of a new rule, which it checks.
func (e *Engine) placeOfRule(ctx context.Context, from op.Origin, scope api.RuleScope) (api.Ask, error) {
	from.Folder = cmp.Or(scope.Folder, from.Folder)
	place, err := e.placeOf(ctx, from, scope.Session)
	switch {
	case err != nil || scope.Scope == api.ScopeEverywhere:
		return place, err
	case scope.Scope == api.ScopeSession && place.Session == "":
		return place, op.Errorf(op.CodeInvalidParams, "name the session that the rule is for")
	case scope.Scope == api.ScopeSession:
		return place, nil
	case scope.Scope != "" && scope.Scope != api.ScopeProject:
		return place, op.Errorf(op.CodeInvalidParams,
			"a rule's scope is session, project or everywhere, not %.40q", scope.Scope)
	case !repository.IsWorkFolder(from.Folder):
		return place, op.Errorf(op.CodeInvalidParams,
			"%s is not a project's folder; add the rule from one, or make it hold everywhere", from.Folder)
	}
	return place, nil
}

// placeOf describes an agent in a session, or with no session named, one in the caller's folder.
func (e *Engine) placeOf(ctx context.Context, from op.Origin, sessionID string) (api.Ask, error) {
	place := api.Ask{Folder: from.Folder}
	if sessionID != "" {
		s, err := e.board.Find(ctx, from, sessionID)
		if err != nil {
			return place, err
		}
		place = api.Ask{Folder: s.Directory, Session: s.ID}
	}
	resolved, _ := e.memory.ResolveProject(ctx, op.Origin{Folder: place.Folder}, "") // the project is only a label
	place.Project = resolved.Project
	place.Home = e.memory.RootFolder(place.Folder)
	return place, nil
}
