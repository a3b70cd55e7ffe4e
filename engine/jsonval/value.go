// Package jsonval works with decoded JSON values: their canonical encoding, paths, sizes and exact numbers.
//
// A value is nil, a bool, a string, a json.Number, a []any or a map[string]any. Values are shared, never changed.
package jsonval

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/textual"
)

// SuggestMember is textual.Suggest among the names of an object's members. If no name is close, it lists the first
// few.
func SuggestMember(typed string, value any) string {
	const maxListed = 10
	members, _ := value.(map[string]any)
	names := slices.Sorted(maps.Keys(members))
	if len(names) == 0 {
		return ""
	}
	if suggestion := textual.Suggest(typed, names); suggestion != "" {
		return suggestion
	}
	listed := strings.Join(names[:min(len(names), maxListed)], ", ")
	return "; it has " + textual.Shorten(listed, 300)
}

// Equal compares two values, and numbers by value: 3 equals 3.0.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || SameNumber(a, b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	default:
		return a == b
	}
}

// Locate reads a path as a key or, failing that, as a key followed by a dotted path into that key's value. The
// longest key that works wins. Locate returns that key, the path inside its value, and the value found there.
func Locate(path string, get func(key string) (any, bool)) (key string, inside []string, value any, present bool) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		value, present = get(path[:end])
		if present && end < len(path) {
			inside = strings.Split(path[end+1:], ".")
			value, present = Descend(value, path[end+1:])
		}
		if present {
			return path[:end], inside, value, true
		}
	}
	return path, nil, nil, false
}

// Descend follows a dotted path into objects and arrays.
func Descend(value any, path string) (any, bool) {
	for name := range strings.SplitSeq(path, ".") {
		member, found := Member(value, name)
		if !found {
			return nil, false
		}
		value = member
	}
	return value, true
}

// Member returns the named member of an object, or the numbered item of an array.
func Member(value any, name string) (any, bool) {
	switch value := value.(type) {
	case map[string]any:
		member, found := value[name]
		return member, found
	case []any:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(value) {
			return value[i], true
		}
	}
	return nil, false
}

// Replace returns a copy of value in which the part at path is replaced. The path must exist.
func Replace(value any, path []string, with any) any {
	if len(path) == 0 {
		return with
	}
	member, _ := Member(value, path[0])
	if items, isArray := value.([]any); isArray {
		i, _ := strconv.Atoi(path[0]) // the path exists, so this is an index
		return slices.Concat(items[:i], []any{Replace(member, path[1:], with)}, items[i+1:])
	}
	members, _ := value.(map[string]any)
	members = maps.Clone(members)
	members[path[0]] = Replace(member, path[1:], with)
	return members
}

// Describe names a value's type for a message.
func Describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "true or false"
	case string:
		return "a string"
	case json.Number:
		return "a number"
	case []any:
		return "an array"
	default:
		return "an object"
	}
}
