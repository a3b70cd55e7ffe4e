package format

import (
	"mimir/engine/api"
	"mimir/ui/safe"
)

// Rule says what a rule does, and to which calls. It is safe to draw.
func Rule(r api.Rule) string { return string(r.Effect) + " " + RuleCalls(r) }

// RuleCalls describes the calls that a rule matches. It is safe to draw.
func RuleCalls(r api.Rule) string { return safe.VisibleLine(api.DescribeRule(r)) }

// RuleScope says where a rule holds. It is safe to draw.
func RuleScope(r api.Rule) string { return safe.VisibleLine(api.DescribeScope(r)) }

// RestrictionLimit says which calls a rule that denies or asks can reach.
const RestrictionLimit = "It decides the requests that reach Mimir. " +
	"What an agent's own settings let it do without asking never reaches Mimir."

// StarterSet explains the guard on the starter set's rules.
const StarterSet = "These commands are allowed only while they read the project's own files. " +
	"A path outside it, a file that may hold secrets, and an option that writes still ask."
