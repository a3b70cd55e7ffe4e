package rules

import (
	"cmp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	// leastApprovals is how often the operator must have approved what a rule covers before it is suggested.
	leastApprovals = 3
	maxExamples    = 5
	exampleLetters = 120
)

// Suggest returns the rules that would have spared the operator the most of some decisions. It suggests nothing that
// would have allowed a call that the operator rejected or edited, and nothing that the rules decide by now.
func (s Set) Suggest(decided []api.Approval) []api.Suggestion {
	var candidates []api.Suggestion
	var refused []store.Request
	for _, a := range decided {
		isByOperator := !strings.HasPrefix(a.DecidedBy, "rule ") && !strings.HasSuffix(a.DecidedBy, "for the run")
		switch {
		case !a.Kind().IsAboutTool() || a.Abridged || !isByOperator:
		case a.Status == api.ApprovalRejected || a.Edited != nil:
			refused = append(refused, a.Request)
		case a.Status == api.ApprovalApproved:
			candidates = s.countApproval(candidates, a)
		}
	}

	suggestions := slices.DeleteFunc(candidates, func(candidate api.Suggestion) bool {
		with := Set{Rules: append(slices.Clone(s.Rules), candidate.Rule), Access: s.Access}
		wouldAllow := func(request store.Request) bool { return with.Decide(request).Effect == api.EffectAllow }
		return candidate.Approvals < leastApprovals || slices.ContainsFunc(refused, wouldAllow)
	})
	slices.SortStableFunc(suggestions, func(a, b api.Suggestion) int { return cmp.Compare(b.Approvals, a.Approvals) })
	return suggestions
}

// countApproval counts an approval towards each rule that it offers for its project, unless the rules decide it now.
func (s Set) countApproval(candidates []api.Suggestion, a api.Approval) []api.Suggestion {
	offers := Offers(a.Request)
	i := slices.IndexFunc(offers, func(offer api.OfferScope) bool { return offer.Scope == api.ScopeProject })
	verdict := s.Decide(a.Request)
	if i < 0 || verdict.Effect == api.EffectAllow || verdict.IsRestricted {
		return candidates
	}
	offered := offers[i].Wider
	if len(offered) == 0 && offers[0].Scope == api.ScopeProject {
		offered = offers[i].Exact
	}

	example := textual.Shorten(api.InputOf(a.Value).Summary(a.Ask.Folder), exampleLetters)
	for _, rule := range offered {
		if rule.Action == "" || s.has(rule) {
			continue
		}
		at := slices.IndexFunc(candidates, func(candidate api.Suggestion) bool { return candidate.Rule == rule })
		if at < 0 {
			at = len(candidates)
			candidates = append(candidates, api.Suggestion{Rule: rule, Accept: requestFor(rule)})
		}
		candidates[at].Approvals++
		if len(candidates[at].Examples) < maxExamples {
			candidates[at].Examples = appendNew(candidates[at].Examples, example)
		}
	}
	return candidates
}

// has reports whether an equal rule holds in that project.
func (s Set) has(wanted store.Rule) bool {
	return slices.ContainsFunc(s.with(api.EffectAllow, wanted.Action), func(rule store.Rule) bool {
		holdsThere := rule.Session == "" && (rule.Home == "" || rule.Home == wanted.Home)
		return holdsThere && rule.Pattern == wanted.Pattern
	})
}

func requestFor(rule store.Rule) api.NewRule {
	return api.NewRule{
		Effect: rule.Effect, Action: rule.Action, Pattern: rule.Pattern, Guarded: rule.Guarded,
		RuleScope: api.RuleScope{Scope: api.ScopeProject, Folder: rule.Home},
	}
}
