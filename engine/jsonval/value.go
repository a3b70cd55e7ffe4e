// Package jsonval works with decoded JSON values: their canonical encoding, paths, sizes and exact numbers.
//
// A value is nil, a bool, a string, a json.Number, a []any or a map[string]any. Values are shared, never changed.
package jsonval

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mimir/engine/textual"
)

// SuggestMember is Suggest among the members of a value. With none near, it names the first few.
func SuggestMember(typed string, value any) string {
	const named = 10
	members, _ := value.(map[string]any)
	names := slices.Sorted(maps.Keys(members))
	if len(names) == 0 {
		return ""
	}
	return cmp.Or(textual.Suggest(typed, names), "; it has "+textual.Shorten(strings.Join(names[:min(len(names), named)], ", "), 300))
}

// Digest returns the SHA-256 of a value's canonical JSON.
func Digest(value any) string { return DigestOf(Encode(value)) }

// DigestOf is Digest for JSON that is already canonical.
func DigestOf(canonical []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(canonical)) }

// Decode reads one JSON value. No bytes at all read as null.
func Decode(raw []byte) (any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var value Value
	err := json.Unmarshal(raw, &value)
	return value.Any, err
}

// Value holds any value inside a struct, keeping each number as it was written.
type Value struct{ Any any }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(raw []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(&v.Any)
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return Encode(v.Any), nil }

// Encode returns compact JSON with the keys of maps sorted and no needless
// escapes. It panics on a Go value that JSON cannot hold.
func Encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	text := bytes.TrimSuffix(out.Bytes(), []byte("\n"))
	if bytes.Contains(text, []byte(`\u202`)) {
		return []byte(separators.Replace(string(text)))
	}
	return text
}

// EncodeTo is Encode into a buffer. It takes a large array or object a member at a time, and so needs no more memory
// of its own than the largest of those.
func EncodeTo(out *strings.Builder, value any) {
	if text, isText := value.(string); isText && needsNoEscapes(text) {
		out.WriteByte('"')
		out.WriteString(text)
		out.WriteByte('"')
		return
	}
	items, isArray := value.([]any)
	members, isObject := value.(map[string]any)
	if !isArray && !isObject || Measure(value, MaxBytes).Bytes <= MaxBytes {
		out.Write(Encode(value))
		return
	}
	before := "["
	after := "]"
	names := slices.Sorted(maps.Keys(members))
	if isObject {
		before = "{"
		after = "}"
		for _, name := range names {
			items = append(items, members[name])
		}
	}
	for i, item := range items {
		out.WriteString(before)
		if isObject {
			out.Write(Encode(names[i]))
			out.WriteByte(':')
		}
		EncodeTo(out, item)
		before = ","
	}
	out.WriteString(after)
}

func needsNoEscapes(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || escapeBytes[text[i]] > 0 {
			return false
		}
	}
	return true
}

// separators undoes two escapes that encoding/json insists on, and that digests
// made elsewhere do not have.
var separators = strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029")

// Text returns a string bare and any other value as JSON.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return string(Encode(value))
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

// Locate reads a key, or failing that, a dotted path into the value of one. It
// says which key holds the value, and where inside it.
func Locate(path string, get func(key string) (any, bool)) (key string, inside []string, value any, present bool) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if value, present = get(path[:end]); present && end < len(path) {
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
		var found bool
		if value, found = Member(value, name); !found {
			return nil, false
		}
	}
	return value, true
}

// Member returns the named member of an object, or the numbered one of an array.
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

// Replace returns a copy of value with another at a path that it has.
func Replace(value any, path []string, with any) any {
	if len(path) == 0 {
		return with
	}
	member, _ := Member(value, path[0])
	if items, isArray := value.([]any); isArray {
		i, _ := strconv.Atoi(path[0]) // the path is one that it has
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

// Pretty is Text for people to read: JSON is indented.
func Pretty(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	// Indenting takes about the depth times the size.
	const most = 16 * MaxBytes
	if size := Measure(value, most); size.Bytes*size.Depth > most {
		return string(Encode(value))
	}
	var out bytes.Buffer
	_ = json.Indent(&out, Encode(value), "", "  ") // Encode gives valid JSON
	return out.String()
}
