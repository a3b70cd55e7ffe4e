package op

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Object is an argument published as a JSON object and handed over unchecked,
// for a handler that has better things to say about its contents.
type Object struct{ json.RawMessage }

// Given reports whether the caller sent the argument.
func (o Object) Given() bool { return len(o.RawMessage) > 0 }

// SchemaFor infers a schema in the plain subset that every MCP client reads.
func SchemaFor[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Description: "Any JSON value."},
		reflect.TypeFor[Object]():          {Type: "object"},
	}})
	if err != nil {
		panic(err)
	}
	simplify(schema)
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return schema
}

func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) > 0 {
		s.Type = s.Types[len(s.Types)-1] // the first is "null"
		s.Types = nil
	}
	s.AdditionalProperties = nil
	simplify(s.Items)
	for _, property := range s.Properties {
		simplify(property)
	}
}

// DecodeArguments reads arguments that should fit a schema from SchemaFor.
func DecodeArguments(args json.RawMessage, schema *jsonschema.Schema, into any) error {
	if len(args) == 0 || string(args) == "null" {
		args = json.RawMessage("{}")
	}
	args, err := coerce(args, schema, "")
	if err != nil {
		return err
	}
	err = json.Unmarshal(args, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return Errorf(CodeInvalidParams, "the arguments must be an object; got %s", mismatch.Value)
		}
		return Errorf(CodeInvalidParams, "argument %q must be %s; got %s",
			mismatch.Field, describe(mismatch.Type), mismatch.Value)
	}
	if err != nil {
		return Errorf(CodeInvalidParams, "the arguments are not valid: %v", err)
	}
	return nil
}

// RefuseUnknown returns an error for an argument that a schema does not have, at any depth that it describes.
func RefuseUnknown(args json.RawMessage, schema *jsonschema.Schema, ignored ...string) error {
	var (
		quoted  string
		members map[string]json.RawMessage
	)
	if json.Unmarshal(args, &quoted) == nil {
		args = json.RawMessage(quoted)
	}
	if schema.Properties == nil || json.Unmarshal(args, &members) != nil {
		return nil //nolint:nilerr // decoding says what is wrong with it
	}
	known := slices.Sorted(maps.Keys(schema.Properties))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if slices.Contains(ignored, name) {
			continue
		}
		if !slices.Contains(known, name) {
			return Errorf(CodeInvalidParams, "there is no argument %.40q, so nothing was done%s", name, adviceOn(name, schema))
		}
		if err := RefuseUnknown(members[name], schema.Properties[name]); err != nil {
			return err
		}
	}
	return nil
}

// adviceOn says what an unknown argument was most likely meant as.
func adviceOn(name string, schema *jsonschema.Schema) string {
	plain := func(name string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name)) }
	known := slices.Sorted(maps.Keys(schema.Properties))
	for _, other := range known {
		if plain(other) == plain(name) {
			return fmt.Sprintf("; did you mean %q?", other)
		}
		if strings.Contains(name, "_") && strings.Contains(schema.Properties[other].Description, " "+name) {
			return fmt.Sprintf("; does it belong in %q?", other)
		}
	}
	return "; the arguments are " + cmp.Or(strings.Join(known, ", "), "none")
}

// FitArguments returns arguments as DecodeArguments would read them, or why they do not fit.
func FitArguments(args json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	args, err := coerce(args, schema, "")
	if err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	var value any
	if err = errors.Join(err, json.Unmarshal(args, &value)); err == nil {
		err = resolved.Validate(value)
	}
	return args, err
}

// coerce undoes what models and clients do to arguments: an object, array,
// number or boolean sent inside a string, and null for "not given".
func coerce(value json.RawMessage, schema *jsonschema.Schema, prefix string) (json.RawMessage, error) {
	var text string
	if schema.Type != "string" && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		inner := bytes.TrimSpace([]byte(text))
		// Where any value is welcome, only an object is taken to be quoted by mistake.
		if json.Valid(inner) && (schema.Type != "" || inner[0] == '{') {
			value = inner
		}
	}
	if schema.Type == "integer" {
		if n, err := strconv.ParseFloat(string(value), 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
			return strconv.AppendInt(nil, int64(n), 10), nil
		}
	}
	var members map[string]json.RawMessage
	if len(schema.Properties) == 0 || json.Unmarshal(value, &members) != nil {
		return value, nil //nolint:nilerr // decoding into the typed input words this better
	}
	// The object is put together by hand so that each member keeps its line breaks.
	object := []byte("{")
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		member, given := members[name]
		if !given || string(member) == "null" {
			if slices.Contains(schema.Required, name) {
				return nil, Errorf(CodeInvalidParams, "argument %q is required", prefix+name)
			}
			continue
		}
		member, err := coerce(member, schema.Properties[name], prefix+name+".")
		if err != nil {
			return nil, err
		}
		object = append(strconv.AppendQuote(object, name), ':')
		object = append(append(object, member...), ',')
	}
	return append(bytes.TrimSuffix(object, []byte(",")), '}'), nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
