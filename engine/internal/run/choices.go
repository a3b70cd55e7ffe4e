package run

import (
	"context"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// Choices returns the values that the schemas of earlier replies allow for each member of a gate's value, where they
// have an enum for it. The key of the value as a whole is empty.
func (m *Manager) Choices(ctx context.Context, runID, path string) (api.Choices, error) {
	return inspect(ctx, m, runID, func(r *run) (api.Choices, error) {
		choices := api.Choices{ByMember: map[string][]jsonval.Value{}}
		s := r.steps[path]
		if s == nil || s.vertex.Type != graph.TypeGate {
			return choices, nil
		}
		key, inside, value, _ := jsonval.Locate(s.vertex.Config.(*graph.Gate).ValueKey, s.get)
		whole, _ := s.get(key)
		members, isObject := value.(map[string]any)
		if !isObject {
			members = map[string]any{"": value}
		}

		enums := s.enumsInReach()
		for name, current := range members {
			place := inside
			if isObject {
				place = append(slices.Clip(inside), name)
			}
			isAllowed := func(other any) bool { return s.checkEdit(key, jsonval.Replace(whole, place, other)) == nil }
			if allowed := allowedOf(enums, current, isAllowed); allowed != nil {
				choices.ByMember[name] = allowed
			}
		}
		return choices, nil
	})
}

// allowedOf finds the enum that a value is held to. The value may have been copied and renamed on its way, so this
// tries edits, and does not go by names.
func allowedOf(enums [][]any, current any, isAllowed func(any) bool) (allowed []jsonval.Value) {
	for _, enum := range enums {
		hasCurrent := slices.ContainsFunc(enum, func(value any) bool { return jsonval.Equal(value, current) })
		isRefused := func(value any) bool { return !isAllowed(value) }
		if !hasCurrent || len(enum) <= len(allowed) || slices.ContainsFunc(enum, isRefused) || isAllowed(outsider(enum)) {
			continue
		}
		allowed = nil
		for _, value := range enum {
			allowed = append(allowed, jsonval.Value{Any: value})
		}
	}
	return allowed
}

// outsider returns a value like those of an enum, which the enum does not have.
func outsider(enum []any) any {
	if _, isText := enum[0].(string); isText {
		return "not " + jsonval.Text(enum)
	}
	const unlikely = 7919
	return jsonval.Int(unlikely)
}

// enumsInReach returns each enum in the schemas of the step's own graph, of those around it, and of those that it ran.
func (s *step) enumsInReach() (enums [][]any) {
	plans := map[*graph.Plan]bool{}
	for inner := s; inner != nil; inner = inner.flow.parent {
		plans[inner.flow.plan] = true
		for _, other := range inner.flow.steps {
			if nested := other.children.flows; len(nested) > 0 {
				plans[nested[0].plan] = true
			}
		}
	}
	for plan := range maps.Keys(plans) {
		for v := range plan.AllVertices() {
			if llm, isLLM := v.Config.(*graph.LLM); isLLM && llm.Schema != nil {
				enums = appendEnums(enums, llm.Schema.Schema())
			}
		}
	}
	return enums
}

func appendEnums(enums [][]any, schema *jsonschema.Schema) [][]any {
	if schema == nil {
		return enums
	}
	exact, _ := jsonval.Decode(jsonval.Encode(schema.Enum)) // it was read from JSON
	if enum, _ := exact.([]any); len(enum) > 0 {
		enums = append(enums, enum)
	}
	inner := slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf, []*jsonschema.Schema{schema.Items})
	for _, named := range []map[string]*jsonschema.Schema{schema.Properties, schema.Defs, schema.Definitions} {
		inner = slices.AppendSeq(inner, maps.Values(named))
	}
	for _, part := range inner {
		enums = appendEnums(enums, part)
	}
	return enums
}
