package graph

import (
	"slices"

	"mimir/engine/jsonval"
)

// TypeTransform is the type of a node that edits the state.
const TypeTransform NodeType = "state_transform"

func init() {
	declare(Declaration{
		Type:    TypeTransform,
		Summary: "Edits the state.",
		Details: "`set` writes `value`, `copy` writes the value at `from`, and `delete` removes the key. `increment` " +
			"adds `value` (1 by default) to a number, `append` adds `value` to an array, and `merge` (or " +
			"`merge_object`) adds the members of `value` to an object. `select` writes an object of the keys in " +
			"`values` that exist. `compare` writes whether the key equalled `value`. `format` writes " +
			"`template` with its placeholders filled.\n\n" +
			"`delete`, `increment`, `append` and `merge` work only on a whole key, and fail on a member of " +
			"another value.",
		Fields: []ConfigField{
			{
				Name: "operations", Type: nonEmptyArrayOf(objectOf(operationFields)), Required: true,
				Description: "The edits, which are made in order.",
			},
		},
		Traits: Traits{SeesOwnWrites: true},
		read:   readsConfig((*Vertex).readTransform),
	})
}

// Transform is the settings of a node that edits the state.
type Transform struct{ Operations []Operation }

// Operation is one edit of a Transform.
type Operation struct {
	Verb     Verb
	Path     string // the key that it writes
	Value    any
	From     string
	Keys     []string
	Template string
}

// Verb is what an Operation does.
type Verb string

// The verbs of a transform.
const (
	VerbSet       Verb = "set"
	VerbCopy      Verb = "copy"
	VerbDelete    Verb = "delete"
	VerbIncrement Verb = "increment"
	VerbAppend    Verb = "append"
	VerbMerge     Verb = "merge"
	VerbSelect    Verb = "select"
	VerbCompare   Verb = "compare"
	VerbFormat    Verb = "format"
)

func (v *Vertex) readTransform(config field) *Transform {
	return &Transform{Operations: list(config.need("operations"), 1, v.readOperation)}
}

// verbMergeObject is another name for VerbMerge.
const verbMergeObject Verb = "merge_object"

var verbs = []Verb{
	VerbSet, VerbCopy, VerbDelete, VerbIncrement, VerbAppend, VerbMerge, verbMergeObject, VerbSelect, VerbCompare,
	VerbFormat,
}

var operationFields = []ConfigField{
	{Name: "op", Type: enumOf(verbs...), Required: true, Description: "What to do."},
	{Name: "path", Type: keyValue, Required: true, Description: "The key to write."},
	{
		Name: "value", Type: anyValue, InPrimer: true,
		Description: "For `set`, `increment`, `append`, `merge` and `compare`.",
	},
	{Name: "from", Type: keyValue, Description: "For `copy`: the key to read."},
	{Name: "values", Type: arrayOf(keyValue), Description: "For `select` and `format`: the keys to read."},
	{Name: "template", Type: textValue, Description: "For `format`: text with placeholders."},
}

func (v *Vertex) readOperation(f field) Operation {
	if !f.object(fieldNames(operationFields)...) {
		return Operation{}
	}
	operation := Operation{
		Verb:  oneOf(f.need("op"), verbs...),
		Path:  v.write(f.need("path"), ""),
		Value: f.get("value").value,
	}

	switch operation.Verb {
	case VerbCopy:
		operation.From = v.read(f.need("from"), "")
	case VerbIncrement:
		if operation.Value == nil {
			operation.Value = jsonval.Int(1)
		}
		if _, err := jsonval.Exact(operation.Value); err != nil {
			f.get("value").refuse("cannot be added: it is %v", err)
		}
	case VerbMerge, verbMergeObject:
		operation.Verb = VerbMerge
		as(f.need("value"), map[string]any{})
	case VerbSelect:
		operation.Keys = v.readOptionalKeys(f.get("values"))
	case VerbFormat:
		operation.Keys = v.readOptionalKeys(f.get("values"))
		operation.Template = f.need("template").text("")
		v.readFormatPlaceholders(f.get("template"), operation)
	}

	if operation.Path != "" {
		write := v.lastWrite()
		write.neverList = !operation.mayWriteList()
		if operation.isDelta() {
			write.shared = true // each delta counts once, whoever else writes
		}
	}
	return operation
}

func (v *Vertex) readOptionalKeys(f field) []string {
	return list(f, 0, func(item field) string { return v.readIfPresent(item, "") })
}

// readFormatPlaceholders records the keys that a format operation's template reads. If the operation lists a key
// named "input", then {input} means that key and not the node's input.
func (v *Vertex) readFormatPlaceholders(template field, operation Operation) {
	first := len(v.reads)
	v.readPlaceholders(template, operation.Template)
	if !slices.Contains(operation.Keys, InputName) {
		return
	}
	for i := first; i < len(v.reads); i++ {
		if v.reads[i].key == InputName {
			v.reads[i].isPlaceholder = false
		}
	}
}

func (o Operation) mayWriteList() bool {
	_, valueIsList := o.Value.([]any)
	return o.Verb == VerbCopy || o.Verb == VerbAppend || (o.Verb == VerbSet && valueIsList)
}

// isDelta reports whether the operation adds to a key's value rather than replacing it.
func (o Operation) isDelta() bool {
	return o.Verb == VerbIncrement || o.Verb == VerbAppend || o.Verb == VerbMerge
}
