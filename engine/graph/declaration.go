package graph

import (
	"maps"
	"slices"
	"strings"
)

// Declaration is all that Mimir knows about a node type, apart from how to run it. The compiler, the scheduler, the
// primer for models, spec.schema.json and docs/reference/nodes.md all follow from the declarations.
//
// To add a node type:
//
//  1. Add a file to this package with the type's name, its settings, its reader and an init that calls declare.
//  2. Add the function that runs it to package node, and a line for that function in node.Kinds.
//  3. Run `make reference` to regenerate the schema and the reference.
type Declaration struct {
	Type NodeType
	// Summary is one short sentence. Models read it in the primer.
	Summary string
	// Details is Markdown for the reference.
	Details string
	// Fields is the members of the node's config. declare adds retry, which every type takes.
	Fields []ConfigField
	Traits

	// read checks the node's config, and returns its settings for Vertex.Config. It is nil if there are no settings.
	read reader
	// misplaced names members of config that are not fields, and about which read gives its own warning.
	misplaced []string
	// looseSchema makes the JSON Schema describe the fields without checking them.
	looseSchema bool
}

// Traits is what the rest of Mimir needs to know about how a node type behaves.
type Traits struct {
	// CallsModel says that the node may call a model.
	CallsModel bool
	// TakesSlot says that the node counts against max_parallelism while it works, and that an attempt which a
	// restart interrupted begins again.
	TakesSlot bool
	// WaitsForOperator says that the node cannot finish without the operator's decision.
	WaitsForOperator bool
	// Nests says that the node runs another graph inside the same run, and only waits for that graph's steps.
	Nests bool
	// External says that the node itself depends on more than the run's state: a model, a tool or a person.
	External bool
	// PassesResultOn says that, without an output_key, the node's result becomes the next node's input.
	PassesResultOn bool
	// ChoosesTargets says that the node goes only to the targets in its config, and its edges are not followed.
	ChoosesTargets bool
	// NeedsOtherNodes says that the node cannot be the single node that a map runs for each item.
	NeedsOtherNodes bool
	// SeesOwnWrites says that the node can read a key that it wrote earlier in the same step.
	SeesOwnWrites bool
}

// ConfigField is a member of a node's config, or of an object inside the config.
type ConfigField struct {
	Name     string
	Type     ValueType
	Required bool
	// Default is the JSON value that applies when the field is absent. A test checks that the reader agrees. It is
	// nil if there is no default, or if the default is computed, in which case Description gives it.
	Default     any
	Description string
	// InPrimer puts an optional field in the primer. Required fields are always there.
	InPrimer bool
}

// primed returns the field, marked to appear in the primer.
func (f ConfigField) primed() ConfigField {
	f.InPrimer = true
	return f
}

type reader func(v *Vertex, config field, node Node) any

// readsConfig adapts a reader that needs only the node's config.
func readsConfig[Config any](read func(*Vertex, field) Config) reader {
	return func(v *Vertex, config field, _ Node) any { return read(v, config) }
}

// readsNode adapts a reader that also needs the fields on the node itself, such as its prompt.
func readsNode[Config any](read func(*Vertex, field, Node) Config) reader {
	return func(v *Vertex, config field, node Node) any { return read(v, config, node) }
}

// declarations is written only by init functions. A variable's initializer could not fill it, because the reader of
// a map reads the node inside the map, and so refers to this variable.
var declarations = map[NodeType]*Declaration{}

// declare adds a node type.
func declare(declaration Declaration) {
	if declarations[declaration.Type] != nil {
		panic("graph: the node type " + declaration.Type + " is declared twice")
	}
	declaration.Fields = append(declaration.Fields, retryField)
	declarations[declaration.Type] = &declaration
}

// NodeTypes returns every node type, sorted by name.
func NodeTypes() []NodeType { return slices.Sorted(maps.Keys(declarations)) }

// Declarations returns the declaration of every node type, sorted by name.
func Declarations() []Declaration {
	var all []Declaration
	for _, nodeType := range NodeTypes() {
		all = append(all, *declarations[nodeType])
	}
	return all
}

// Traits returns the traits of a node type. An unknown type has none.
func (t NodeType) Traits() Traits {
	if declaration := declarations[t]; declaration != nil {
		return declaration.Traits
	}
	return Traits{}
}

// knownNames returns the members of config that get no warning for being unknown.
func (d *Declaration) knownNames() []string { return append(fieldNames(d.Fields), d.misplaced...) }

func fieldNames(fields []ConfigField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Primer returns a compact description of every node type, for a model that writes a spec.
func Primer() string {
	var lines []string
	for _, declaration := range Declarations() {
		line := string(declaration.Type)
		if fields := primerFields(declaration.Fields); fields != "" {
			line += " (" + fields + ")"
		}
		lines = append(lines, line+": "+declaration.Summary)
	}
	return strings.Join(lines, "\n")
}

func primerFields(fields []ConfigField) string {
	var names []string
	for _, f := range fields {
		if !f.Required && !f.InPrimer {
			continue
		}
		name := f.Name
		if f.Type.Item != nil && f.Type.Item.Fields != nil {
			name += ":[{" + primerFields(f.Type.Item.Fields) + "}]"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// unprimed returns a shared field for a type whose line in the primer does without it.
func (f ConfigField) unprimed() ConfigField {
	f.InPrimer = false
	return f
}
