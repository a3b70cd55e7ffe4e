package tool

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// WithTypesOf gives arguments the types that a schema wants, where nothing is lost by that. A value is written out for
// an argument that is a text, and a text such as a table's cell is read for one that is not.
func WithTypesOf(schema *jsonschema.Schema, arguments json.RawMessage) (json.RawMessage, error) {
	value, err := jsonval.Decode(arguments)
	members, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return nil, op.Errorf(op.CodeInvalidParams, "it takes one object of named arguments")
	}
	for name, member := range members {
		if wanted := schema.Properties[name]; wanted != nil && member != nil {
			members[name] = asType(wanted.Type, member)
		}
	}
	return jsonval.Encode(members), nil
}

func asType(wanted string, value any) any {
	text, isText := value.(string)
	switch {
	case wanted == "string":
		return jsonval.Pretty(value)
	case wanted == "" || !isText:
		return value
	}
	inner, err := jsonval.Decode([]byte(text))
	if err != nil || inner == nil {
		return value
	}
	return inner
}
