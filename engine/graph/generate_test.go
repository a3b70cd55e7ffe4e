package graph

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"mimir/engine/jsonval"
)

var update = flag.Bool("update", false, "write spec.schema.json and docs/reference/nodes.md")

// checkGenerated compares a file with what it should hold, or with -update writes the file.
func checkGenerated(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("%s does not match the declarations; run make reference", path)
	}
}

func TestTheSchemaFollowsTheDeclarations(t *testing.T) {
	base, err := os.ReadFile("testdata/base.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	schema, err := jsonval.Decode(base)
	if err != nil {
		t.Fatal(err)
	}
	objectAt := func(path string) map[string]any {
		value, _ := jsonval.Descend(schema, path)
		return value.(map[string]any)
	}

	definitions := objectAt("$defs")
	definitions["retry"] = schemaOfType(objectOf(retryFields))
	var conditions []any
	for _, declaration := range Declarations() {
		name := string(declaration.Type)
		if definitions[name] != nil {
			t.Fatalf("the node type %s has the name of another definition in the schema", name)
		}
		definitions[name] = schemaOfConfig(declaration)
		conditions = append(conditions, map[string]any{
			"if":   schemaOfMember("type", map[string]any{"const": name}),
			"then": schemaOfMember("config", map[string]any{"$ref": "#/$defs/" + name}),
		})
	}
	objectAt("$defs.node")["allOf"] = conditions
	objectAt("$defs.node.properties")["type"] = map[string]any{"enum": NodeTypes()}

	checkGenerated(t, "spec.schema.json", jsonval.Pretty(schema)+"\n")
}

func schemaOfMember(name string, schema map[string]any) map[string]any {
	return map[string]any{"properties": map[string]any{name: schema}}
}

// schemaOfConfig has no "type", because the normal form of a spec has null for a config that is absent.
func schemaOfConfig(declaration Declaration) map[string]any {
	if !declaration.looseSchema {
		schema := schemaOfFields(declaration.Fields)
		schema["description"] = declaration.Summary
		return schema
	}
	properties := map[string]any{}
	for _, f := range declaration.Fields {
		properties[f.Name] = map[string]any{"description": f.Description}
	}
	return map[string]any{"description": declaration.Summary, "properties": properties}
}

func schemaOfFields(fields []ConfigField) map[string]any {
	properties := map[string]any{}
	var required []string
	for _, f := range fields {
		property := schemaOfType(f.Type)
		property["description"] = f.Description
		if f.Default != nil {
			property["default"] = f.Default
		}
		properties[f.Name] = property
		if f.Required {
			required = append(required, f.Name)
		}
	}
	schema := map[string]any{"properties": properties, "additionalProperties": false}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

func schemaOfType(valueType ValueType) map[string]any {
	schema := map[string]any{}
	maps.Copy(schema, valueType.Schema)
	if valueType.Item != nil {
		schema["items"] = schemaOfType(*valueType.Item)
	}
	if valueType.Fields != nil {
		maps.Copy(schema, schemaOfFields(valueType.Fields))
	}
	return schema
}

const referenceIntroduction = "# Node types\n\n" +
	"<!-- Generated from the declarations in engine/graph by `make reference`. Do not edit. -->\n\n" +
	"A node is `{id, type, config}`. The tables list what goes under `config` for each type. A *key* names a value " +
	"in the run's state. Where a node reads a key, `a.b` is first the key of that name, and then member `b` of `a`. " +
	"Every type also takes [`retry`](#retry).\n\n"

const retryIntroduction = "\n## retry\n\n" +
	"`config.retry` makes a node try again after a transient error, such as a timeout. Without it, a node is tried " +
	"again only if its [model server](../models.md) is overloaded or has a fault of its own. " +
	"`retry: {}` takes all the defaults.\n"

func TestTheReferenceFollowsTheDeclarations(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	page.WriteString("| Type | What it does |\n|---|---|\n")
	for _, declaration := range Declarations() {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |\n", declaration.Type, declaration.Summary)
	}

	for _, declaration := range Declarations() {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", declaration.Type, declaration.Summary)
		writeFields(&page, slices.DeleteFunc(slices.Clone(declaration.Fields), isRetry))
		for _, paragraph := range []string{declaration.Details, describeTraits(declaration.Traits)} {
			if paragraph != "" {
				fmt.Fprintf(&page, "\n%s\n", paragraph)
			}
		}
	}

	page.WriteString(retryIntroduction)
	writeFields(&page, retryFields)
	checkGenerated(t, "../../docs/reference/nodes.md", page.String())
}

func isRetry(f ConfigField) bool { return f.Name == retryField.Name }

// writeFields writes a table of fields, and then a table for each field that is an array of objects.
func writeFields(page *strings.Builder, fields []ConfigField) {
	if len(fields) == 0 {
		return
	}
	page.WriteString("\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n")
	for _, f := range fields {
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", f.Name, f.Type.Name, describeDefault(f), f.Description)
	}
	for _, f := range fields {
		if f.Type.Item != nil && f.Type.Item.Fields != nil {
			fmt.Fprintf(page, "\nEach item of `%s` has these fields:\n", f.Name)
			writeFields(page, f.Type.Item.Fields)
		}
	}
}

func describeDefault(f ConfigField) string {
	switch {
	case f.Required:
		return "required"
	case f.Default == nil:
		return ""
	}
	return "`" + strings.Trim(string(jsonval.Encode(f.Default)), `"`) + "`"
}

// describeTraits describes the traits that matter to the author of a spec.
func describeTraits(traits Traits) string {
	var sentences []string
	for _, trait := range []struct {
		applies  bool
		sentence string
	}{
		{traits.CallsModel, "Its model calls count against the run's budgets."},
		{traits.TakesSlot, "It counts against the graph's `max_parallelism`."},
		{traits.WaitsForOperator, "It needs an operator, so it cannot run on a temporary store."},
		{traits.Nests, "The steps that it runs are part of the same run."},
		{traits.ChoosesTargets, "Its edges are not followed."},
		{traits.NeedsOtherNodes, "It cannot be the `node` of a `map`."},
	} {
		if trait.applies {
			sentences = append(sentences, trait.sentence)
		}
	}
	return strings.Join(sentences, " ")
}
