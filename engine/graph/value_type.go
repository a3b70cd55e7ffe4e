package graph

import (
	"maps"
	"strings"
)

// ValueType is the type of a ConfigField.
type ValueType struct {
	// Name is what the reference calls the type.
	Name string
	// Schema is a JSON Schema of the type, apart from Item and Fields. It may refer to a definition in
	// testdata/base.schema.json.
	Schema map[string]any
	// Item is the type of an array's items.
	Item *ValueType
	// Fields is the members of an object that takes no others.
	Fields []ConfigField
}

var (
	anyValue    = ValueType{Name: "any value"}
	textValue   = jsonType("string", "string")
	flagValue   = jsonType("boolean", "boolean")
	objectValue = jsonType("object", "object")

	nameValue        = definedType("name", "id")
	nodeIDValue      = definedType("node id", "id")
	targetValue      = definedType("node id or `END`", "target")
	keyValue         = definedType("key", "key")
	millisValue      = definedType("milliseconds", "ms")
	iterationsValue  = definedType("integer, 1 to 10,000", "iterations")
	parallelismValue = definedType("integer, 1 to 1,024", "parallelism")
	nodeValue        = definedType("node", "node")
	retryValue       = definedType("object", "retry")
)

func jsonType(name, schemaType string) ValueType {
	return ValueType{Name: name, Schema: map[string]any{"type": schemaType}}
}

func definedType(name, definition string) ValueType {
	return ValueType{Name: name, Schema: map[string]any{"$ref": "#/$defs/" + definition}}
}

func integerFrom(minimum int) ValueType {
	return jsonType("integer", "integer").with("minimum", minimum)
}

func enumOf[T ~string](choices ...T) ValueType {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = "`" + string(choice) + "`"
	}
	return ValueType{Name: "one of " + strings.Join(quoted, ", "), Schema: map[string]any{"enum": choices}}
}

func arrayOf(item ValueType) ValueType {
	array := jsonType("array, each "+item.Name, "array")
	array.Item = &item
	return array
}

func nonEmptyArrayOf(item ValueType) ValueType { return arrayOf(item).with("minItems", 1) }

func objectOf(fields []ConfigField) ValueType {
	object := jsonType("object", "object")
	object.Fields = fields
	return object
}

// with returns a copy of the type with one more keyword in its schema.
func (t ValueType) with(keyword string, value any) ValueType {
	t.Schema = maps.Clone(t.Schema)
	t.Schema[keyword] = value
	return t
}
