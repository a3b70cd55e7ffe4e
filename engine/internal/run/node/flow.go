package node

import (
	"context"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// runRouter takes the targets of the first rule that matches, and records them under graph.RouteKey.
func runRouter(_ context.Context, s *run.Step, config *graph.Router) error {
	targets := config.Default
	for _, rule := range config.Rules {
		matched, err := ruleMatches(s, rule)
		if err != nil {
			return err
		}
		if matched {
			targets = rule.Targets
			break
		}
	}

	s.Route(targets...)
	switch len(targets) {
	case 0:
		s.Set(graph.RouteKey, graph.End)
	case 1:
		s.Set(graph.RouteKey, targets[0])
	default:
		taken := make([]any, len(targets))
		for i, target := range targets {
			taken[i] = target
		}
		s.Set(graph.RouteKey, taken)
	}
	return nil
}

func ruleMatches(s *run.Step, rule graph.Rule) (bool, error) {
	testsPresence := rule.Test == graph.TestExists || (rule.Test == graph.TestEqual && rule.Value == nil)
	if testsPresence {
		value, _ := lookUp(s, rule.Path)
		return (value != nil) == (rule.Test == graph.TestExists), nil
	}

	value, present := readIfWritten(s, rule.Path)
	if s.Err() != nil {
		return false, s.Err()
	}
	switch rule.Test {
	case graph.TestEqual:
		return jsonval.Matches(value, rule.Value), nil
	case graph.TestContains:
		return present && strings.Contains(jsonval.Text(value), jsonval.Text(rule.Value)), nil
	case graph.TestRegex:
		if rule.Pattern == nil {
			return false, op.Errorf(api.CodeGraphInvalid, "the rule on %q has no valid regular expression", rule.Path)
		}
		return present && rule.Pattern.MatchString(jsonval.Text(value)), nil
	default:
		return comparisonMatches(s, rule)
	}
}

// comparisonMatches is ruleMatches for a rule on numbers. A key that is not written yet matches no such rule.
func comparisonMatches(s *run.Step, rule graph.Rule) (bool, error) {
	value, present := read(s, rule.Path)
	if !present {
		return false, s.Err()
	}

	left, err := jsonval.Exact(value)
	if err != nil && s.DryRun() { // in a dry run, no model gives a real number
		return false, nil
	}
	if err != nil {
		return false, op.Errorf(api.CodeNodeFailed, "%q cannot be compared with %s: it is %v; "+
			"give the node that writes it a schema", rule.Path, jsonval.Text(rule.Value), err)
	}
	right, err := jsonval.Exact(rule.Value)
	if err != nil {
		return false, op.Errorf(api.CodeGraphInvalid, "the value of the rule on %q is %v", rule.Path, err)
	}

	order := left.Cmp(right)
	switch rule.Test {
	case graph.TestLess:
		return order < 0, nil
	case graph.TestAtMost:
		return order <= 0, nil
	case graph.TestMore:
		return order > 0, nil
	default:
		return order >= 0, nil
	}
}

// runLoop goes to the loop's entry and counts an iteration, or to its exit once all iterations are done.
func runLoop(_ context.Context, s *run.Step, config *graph.Loop) error {
	var iterations float64
	if counter, _ := s.Get(config.CounterKey); counter != nil {
		exact, err := jsonval.Exact(counter)
		if err != nil {
			return op.Errorf(api.CodeNodeFailed, "the loop's counter %q is %v; choose another counter_key",
				config.CounterKey, err)
		}
		iterations, _ = exact.Float64()
	}

	if iterations < float64(config.Laps) {
		s.Set(config.CounterKey, jsonval.Int(int(max(iterations, 0))+1))
		s.Route(config.Entry)
	} else {
		s.Set(config.CounterKey, nil) // so that the loop starts from zero if it is entered again
		s.Route(config.Exit)
	}
	return nil
}
