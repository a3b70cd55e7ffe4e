package modeltest

import (
	"encoding/json"
	"maps"
	"slices"
)

// schema is a JSON Schema, or a part of one.
type schema object

// findFault returns the first fault that a check finds in a schema or in any schema within it.
func findFault(text json.RawMessage, check func(schema) string) string {
	var root schema
	_ = json.Unmarshal(text, &root) // what is not an object is checked as an empty one
	return root.findFault(check)
}

func (s schema) findFault(check func(schema) string) string {
	if fault := check(s); fault != "" {
		return fault
	}
	for _, part := range s.parts() {
		inner, isSchema := part.(object)
		if !isSchema {
			continue
		}
		if fault := schema(inner).findFault(check); fault != "" {
			return fault
		}
	}
	return ""
}

func (s schema) parts() []any {
	parts := []any{s["items"], s["additionalProperties"]}
	for _, keyword := range []string{"properties", "$defs"} {
		named, _ := s[keyword].(object)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			parts = append(parts, named[name])
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		list, _ := s[keyword].([]any)
		parts = append(parts, list...)
	}
	return parts
}

func (s schema) is(kind string) bool {
	kinds, _ := s["type"].([]any)
	return s["type"] == kind || slices.Contains(kinds, any(kind))
}

// firstOf returns the first of the keywords that the schema uses.
func (s schema) firstOf(keywords ...string) string {
	for _, keyword := range keywords {
		if _, used := s[keyword]; used {
			return keyword
		}
	}
	return ""
}

func (s schema) isOpenObject() bool {
	allowed, stated := s["additionalProperties"].(bool)
	return s.is("object") && (allowed || !stated)
}

// optionalProperty returns the first property that is not required.
func (s schema) optionalProperty() string {
	properties, _ := s["properties"].(object)
	required, _ := s["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !slices.Contains(required, any(name)) {
			return name
		}
	}
	return ""
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
