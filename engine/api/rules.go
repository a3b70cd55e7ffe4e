package api

import (
	"fmt"
	"strings"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on standing rules.
var (
	ListRules = reads[op.None, Rules]("rule_list",
		"List the standing rules, newest first, and the rules that are suggested.")
	AddRule         = changes[NewRule, Rule]("rule_add", "Add a standing rule.")
	AddStarterRules = changes[RuleScope, Rules]("rule_add_starter", "Allow the starter set of read-only commands.")
	RevokeRules     = changes[RuleIDs, op.None]("rule_revoke", "Remove standing rules.")
	TestRules       = reads[RuleTest, RuleVerdict]("rule_test", "Say what the rules would do with a call, and why.")
	ListOffers      = reads[Ref, Offers]("rule_offers", "List the rules that can be made from an approval.")
)

// Rule decides some calls of tools until it is revoked.
type Rule = store.Rule

// Effect is what a rule does with a call.
type Effect = store.Effect

// The effects of a rule.
const (
	EffectAllow = store.EffectAllow
	EffectAsk   = store.EffectAsk
	EffectDeny  = store.EffectDeny
)

// Action is a kind of thing that a tool does.
type Action = store.Action

// The actions that rules speak of.
const (
	ActionRun   = store.ActionRun
	ActionEdit  = store.ActionEdit
	ActionRead  = store.ActionRead
	ActionFetch = store.ActionFetch
	ActionCall  = store.ActionCall
)

// Scope says where a new rule holds.
type Scope string

// The scopes, from the narrowest.
const (
	ScopeSession    Scope = "session"
	ScopeFolder     Scope = "folder" // one subfolder of a repository
	ScopeProject    Scope = "project"
	ScopeEverywhere Scope = "everywhere"
)

// RuleScope is a scope with the folder or the session that it refers to.
type RuleScope struct {
	// Scope is ScopeProject if it is empty.
	Scope Scope `json:"scope,omitempty"`
	// Folder is the caller's own if it is empty.
	Folder  string `json:"folder,omitempty"`
	Session string `json:"session,omitempty"`
}

// NewRule is a rule as the operator types it.
type NewRule struct {
	Effect  Effect `json:"effect"`
	Action  Action `json:"action"`
	Pattern string `json:"pattern"`
	Guarded bool   `json:"guarded,omitempty"`
	RuleScope
}

// Rules is every rule, and what the operator might add.
type Rules struct {
	Rules     []Rule       `json:"rules"`
	Suggested []Suggestion `json:"suggested,omitempty"`
	// Starter has the patterns of the starter set, unless some of it has been accepted.
	Starter []string `json:"starter,omitempty"`
}

// Suggestion is a rule that would have allowed what the operator approved again and again.
type Suggestion struct {
	Rule      Rule `json:"rule"`
	Approvals int  `json:"approvals"`
	// Examples are some of the calls that were approved.
	Examples []string `json:"examples"`
	// Accept is the request that adds the rule.
	Accept NewRule `json:"accept"`
}

// RuleIDs names rules.
type RuleIDs struct {
	IDs []int64 `json:"ids"`
}

// RuleTest is a call to try the rules on.
type RuleTest struct {
	Action Action `json:"action"`
	// Subject is the command, the path, the address or the tool's name.
	Subject string `json:"subject"`
	Session string `json:"session,omitempty"`
}

// RuleVerdict is what the rules do with a call.
type RuleVerdict struct {
	Effect Effect `json:"effect"`
	// Rules are the rules that decide. There are none if the call asks because no rule allows it.
	Rules []Rule `json:"rules"`
	// Reasons has a sentence for each part of the call that matters to the outcome.
	Reasons []string `json:"reasons"`
}

// Offers is the rules that would allow an approval's call from now on.
type Offers struct {
	// Scopes are where such a rule can hold, the default first.
	Scopes []OfferScope `json:"scopes"`
}

// OfferScope is the offers for one scope.
type OfferScope struct {
	Scope Scope `json:"scope"`
	// Exact allows that call. Wider allows a prefix, a folder, a host or a tool, and may be empty. A command line
	// with several commands needs a rule for each.
	Exact []Rule `json:"exact"`
	Wider []Rule `json:"wider,omitempty"`
}

// GuardedSuffix ends the description of a guarded rule.
const GuardedSuffix = " (only to read the project)"

// DescribeRule describes in words the calls that a rule matches.
func DescribeRule(r Rule) string {
	isOnFiles := r.Action == ActionEdit || r.Action == ActionRead
	switch {
	case isOnFiles && r.Pattern == ".":
		return string(r.Action) + " anything in the project"
	case isOnFiles && strings.HasSuffix(r.Pattern, "/"):
		return string(r.Action) + " anything under " + r.Pattern
	case r.Guarded:
		return "run " + r.Pattern + GuardedSuffix
	case r.Action != "":
		return string(r.Action) + " " + r.Pattern
	case r.Subject == "":
		return r.Tool + " with any arguments"
	}

	input := InputOf([]byte(r.Subject))
	if name, command := input.Command(); name != "" && len(input) == 1 {
		return fmt.Sprintf("%s: exactly %s", r.Tool, command)
	}
	if name, path := input.Path(); name != "" && len(input) == 1 {
		return fmt.Sprintf("%s on %s", r.Tool, strings.TrimPrefix(path, r.Home+"/"))
	}
	return fmt.Sprintf("%s: exactly %s", r.Tool, r.Subject)
}

// DescribeScope says where a rule holds.
func DescribeScope(r Rule) string {
	switch {
	case r.Session != "":
		return "for session " + r.Session
	case r.Home == "":
		return "everywhere"
	}
	return "in " + r.Home
}
