package graph

import (
	"maps"
	"regexp"
	"slices"

	"mimir/engine/jsonval"
)

// TypeRouter is the type of a node that picks its successors.
const TypeRouter NodeType = "router"

func init() {
	declare(Declaration{
		Type:    TypeRouter,
		Summary: "Goes to the targets of the first rule that matches.",
		Details: "`rules` and `default` are both required, unless the node has the deprecated `routes`. The targets " +
			"that were taken are written to `__route__`. Numbers compare by value, and a string that holds a " +
			"number counts as that number.",
		Fields: []ConfigField{
			{
				Name: "rules", Type: arrayOf(objectOf(ruleFields)), InPrimer: true,
				Description: "The rules, which are tried in order.",
			},
			{Name: "default", Type: arrayOf(targetValue), InPrimer: true, Description: "The targets when no rule matches."},
		},
		Traits: Traits{ChoosesTargets: true, NeedsOtherNodes: true},
		read:   readsNode((*Vertex).readRouter),
	})
}

// Router is the settings of a node that picks its successors.
type Router struct {
	Rules   []Rule
	Default []string
}

// Rule sends a run to Targets when the value at Path passes its test.
type Rule struct {
	Path    string
	Test    Test
	Value   any
	Pattern *regexp.Regexp // for TestRegex; nil if it is not valid
	Targets []string
}

// Test is how a Rule compares.
type Test string

// The tests of a rule.
const (
	TestEqual    Test = "eq"
	TestExists   Test = "exists"
	TestContains Test = "contains"
	TestLess     Test = "lt"
	TestAtMost   Test = "lte"
	TestMore     Test = "gt"
	TestAtLeast  Test = "gte"
	TestRegex    Test = "regex"
)

// testEquals is another name for TestEqual.
const testEquals Test = "equals"

var tests = []Test{
	TestEqual, testEquals, TestExists, TestContains, TestLess, TestAtMost, TestMore, TestAtLeast, TestRegex,
}

func (v *Vertex) readRouter(config field, node Node) *Router {
	var router *Router
	if node.Routes != nil {
		v.at.get("routes").warn("is deprecated, and is tried in sorted order; " +
			"use config.rules, which are tried in the order written")
		router = routerFromRoutes(node.Routes)
	} else {
		router = &Router{
			Rules:   list(config.need("rules"), 0, v.readRule),
			Default: list(config.need("default"), 0, field.target),
		}
	}

	for _, rule := range router.Rules {
		v.choices = append(v.choices, rule.Targets)
	}
	v.choices = append(v.choices, router.Default)

	_, hasDefaultList := config.get("default").value.([]any)
	if hasDefaultList && len(slices.Concat(v.choices...)) == 0 {
		config.get("default").fail("the router names no target; name a node, or %s, in a rule or in the default", End)
	}
	return router
}

// routerFromRoutes converts the old form of a router, which maps text that the input may contain to a target.
func routerFromRoutes(routes map[string]string) *Router {
	router := &Router{Default: []string{End}}
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		rule := Rule{Path: InputKey, Test: TestContains, Value: pattern, Targets: []string{routes[pattern]}}
		router.Rules = append(router.Rules, rule)
	}
	return router
}

var ruleFields = []ConfigField{
	{Name: "path", Type: keyValue, Required: true, Description: "The key, or a dotted path, to test."},
	{Name: "op", Type: enumOf(tests...), Required: true, Description: "The test. `equals` is the same as `eq`."},
	{Name: "value", Type: anyValue, InPrimer: true, Description: "What the key is compared with."},
	{Name: "targets", Type: arrayOf(targetValue), Required: true, Description: "Where to go if the rule matches."},
}

func (v *Vertex) readRule(f field) Rule {
	if !f.object(fieldNames(ruleFields)...) {
		return Rule{}
	}
	rule := Rule{
		Path:    v.readIfPresent(f.need("path"), ""),
		Test:    oneOf(f.need("op"), tests...),
		Value:   f.get("value").value,
		Targets: list(f.need("targets"), 0, field.target),
	}

	switch rule.Test {
	case testEquals:
		rule.Test = TestEqual
	case TestRegex:
		pattern, err := regexp.Compile(jsonval.Text(rule.Value))
		rule.Pattern = pattern
		if err != nil {
			f.get("value").refuse("is not a valid regular expression: %v", err)
		}
	case TestExists:
		f.c.plan.optional[rule.Path] = true
	case TestLess, TestAtMost, TestMore, TestAtLeast:
		if rule.Path != "" {
			v.lastRead().required = true
		}
		if _, err := jsonval.Exact(rule.Value); err != nil {
			f.get("value").refuse("cannot be compared: it is %v", err)
		}
	}
	return rule
}
