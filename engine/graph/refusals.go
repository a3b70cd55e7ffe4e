package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// requiredInput is a key that a node requires, and that only a run's input can supply.
type requiredInput struct {
	at  Problem // the place in the spec, with no message
	key string
	// hint is added to the message that says that the key is missing.
	hint string
	// needsList says that a map reads the key, so that its value must be an array.
	needsList bool
}

// InputProblems returns the reasons why a run with this input is certain to go wrong. Compile does not treat them as
// errors, since a spec that is already stored must always compile.
func (p *Plan) InputProblems(input any) []Problem {
	refusals := slices.Clone(p.refusals)
	for _, required := range p.requiredInputs {
		problem := required.at
		problem.Message = required.check(input)
		problem.NeededKey = required.key
		if problem.Message != "" && !slices.Contains(refusals, problem) {
			refusals = append(refusals, problem)
		}
	}
	return byLine(refusals)
}

// check returns why the input does not meet the requirement, or "" if it does.
func (r requiredInput) check(input any) string {
	members, _ := input.(map[string]any)
	get := func(key string) (any, bool) {
		if key == InputKey {
			return input, input != nil
		}
		return jsonval.Member(members, key)
	}
	_, _, value, supplied := jsonval.Locate(r.key, get)
	_, isList := value.([]any)

	switch {
	case !supplied && input == nil && strings.HasPrefix(r.key, InputKey):
		return "this node reads the run's input, and none was given"
	case !supplied:
		return fmt.Sprintf("no earlier node writes %q, and the input does not have it%s", r.key, r.advice(members))
	case r.needsList && !isList:
		return fmt.Sprintf(
			"a map needs an array, and %s is %s; give it a JSON array, or set input_key to a key that holds one",
			describeKey(r.key), jsonval.Describe(value))
	}
	return ""
}

// advice suggests a member of the input with a similar name, or else returns the hint.
func (r requiredInput) advice(input map[string]any) string {
	names := slices.Sorted(maps.Keys(input))
	if suggestion := textual.Suggest(r.key, names); suggestion != "" {
		return strings.Replace(suggestion, "did you mean", "is it the input's", 1)
	}
	return r.hint
}

func describeKey(key string) string {
	if key == InputKey {
		return "the input"
	}
	return fmt.Sprintf("%q", key)
}

// MayHave reports whether the state may come to have a key, or the key that a dotted path starts with. That is so
// if a node writes it, or if a router asks whether it exists.
func (p *Plan) MayHave(path string) bool {
	for key := range Prefixes(path) {
		if p.written[key] || p.optional[key] || key == RouteKey {
			return true
		}
	}
	return false
}

func (p *Plan) isOptional(path string) bool {
	for key := range Prefixes(path) {
		if p.optional[key] {
			return true
		}
	}
	return false
}
