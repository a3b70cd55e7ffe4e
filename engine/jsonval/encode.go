package jsonval

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Digest returns the SHA-256 of a value's canonical JSON.
func Digest(value any) string { return DigestOf(Encode(value)) }

// DigestOf is Digest for JSON that is already canonical.
func DigestOf(canonical []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(canonical)) }

// Decode reads one JSON value. Empty input reads as null.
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

// EncodeTo is Encode into a buffer. It encodes a large array or object one member at a time, and so needs no more
// memory of its own than the largest member.
func EncodeTo(out *strings.Builder, value any) {
	if text, isText := value.(string); isText && needsNoEscapes(text) {
		out.WriteByte('"')
		out.WriteString(text)
		out.WriteByte('"')
		return
	}

	items, isArray := value.([]any)
	members, isObject := value.(map[string]any)
	isLarge := (isArray || isObject) && Measure(value, MaxBytes).Bytes > MaxBytes
	switch {
	case !isLarge:
		out.Write(Encode(value))
	case isArray:
		encodeArrayTo(out, items)
	default:
		encodeObjectTo(out, members)
	}
}

func encodeArrayTo(out *strings.Builder, items []any) {
	out.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			out.WriteByte(',')
		}
		EncodeTo(out, item)
	}
	out.WriteByte(']')
}

func encodeObjectTo(out *strings.Builder, members map[string]any) {
	out.WriteByte('{')
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(Encode(name))
		out.WriteByte(':')
		EncodeTo(out, members[name])
	}
	out.WriteByte('}')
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

// Text returns a string without quotes, and any other value as JSON.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return string(Encode(value))
}

// Pretty is Text for people to read: JSON is indented.
func Pretty(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	// Indenting takes about the depth times the size.
	const maxIndentedBytes = 16 * MaxBytes
	if size := Measure(value, maxIndentedBytes); size.Bytes*size.Depth > maxIndentedBytes {
		return string(Encode(value))
	}
	var out bytes.Buffer
	_ = json.Indent(&out, Encode(value), "", "  ") // Encode gives valid JSON
	return out.String()
}
