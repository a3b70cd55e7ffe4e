package graph

import (
	"fmt"
	"strings"

	"mimir/engine/jsonval"
)

// Route is one way on from a node.
type Route struct {
	// When is the condition in words. It is empty for a route that is always taken.
	When string `json:"when,omitempty"`
	// To is the id of a node, or End.
	To string `json:"to"`
}

var testsInWords = map[Test]string{
	TestEqual: "=", TestContains: "contains", TestLess: "<", TestAtMost: "≤", TestMore: ">", TestAtLeast: "≥",
	TestRegex: "matches",
}

func (r Rule) condition() string {
	subject := strings.Replace(r.Path, InputKey, "input", 1)
	if r.Test == TestExists {
		return "if " + subject + " exists"
	}
	return fmt.Sprintf("if %s %s %s", subject, testsInWords[r.Test], jsonval.Encode(r.Value))
}

// DescribeRoutes returns the ways on from a node, in the order in which they are tried.
func (v *Vertex) DescribeRoutes() (routes []Route) {
	add := func(when string, targets ...string) {
		if len(targets) == 0 {
			targets = []string{End}
		}
		for _, target := range targets {
			routes = append(routes, Route{When: when, To: target})
		}
	}
	var next []string
	for _, successor := range v.Next {
		next = append(next, successor.ID)
	}

	switch config := v.Config.(type) {
	case *Router:
		for _, rule := range config.Rules {
			add(rule.condition(), rule.Targets...)
		}
		add("otherwise", config.Default...)
	case *Loop:
		add(fmt.Sprintf("%d times", config.Laps), config.Entry)
		add("after that", config.Exit)
	case *Gate:
		add("if approved", next...)
		if config.OnReject != "" {
			add("if rejected", config.OnReject)
		}
	default:
		add("", next...)
	}
	return routes
}
