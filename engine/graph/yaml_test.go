package graph_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/graph"
)

const echoInYAML = `# yaml-language-server: $schema=spec.schema.json
name: echo
entry: a
nodes:
  - {id: a, type: passthrough}
edges:
  - from: a
    to: END
`

func TestASpecInYAMLHasTheVersionOfItsJSON(t *testing.T) {
	want := mustCompile(t, echo).Version
	for _, text := range []string{echoInYAML, "\ufeff---\r\n" + strings.ReplaceAll(echoInYAML, "\n", "\r\n")} {
		if got := mustCompile(t, text).Version; got != want {
			t.Errorf("%q: got version %s, want %s", text, got, want)
		}
	}
}

func TestErrorsInYAMLHaveTheirLines(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a: &a [x, x, x, x, x, x, x, x, x]\n")
	for c := 'b'; c <= 'l'; c++ {
		fmt.Fprintf(&bomb, "%c: &%[1]c [%s]\n", c, strings.Repeat("*"+string(c-1)+", ", 9))
	}
	for text, want := range map[string]string{
		strings.Replace(echoInYAML, "passthrough", "lmm", 1): `g.yaml:5: node "a": type`,
		strings.Replace(echoInYAML, "    to", "\tto", 1):     "tab",
		echoInYAML + "name: again\n":                         "g.yaml:9: name: is given twice",
		echoInYAML + "---\n" + echoInYAML:                    "document",
		bomb.String():                                        "alias",
	} {
		_, err := graph.Compile([]byte(text))
		invalid, ok := errors.AsType[*graph.Invalid](err)
		if !ok {
			t.Fatalf("%s: got %v, want an *Invalid", text, err)
		}
		if got := strings.Join(graph.Lines(invalid.Problems, "g.yaml"), "\n"); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheSchemaAcceptsEveryTemplateAndExampleAndCatchesMistakes(t *testing.T) {
	var published jsonschema.Schema
	if err := json.Unmarshal([]byte(graph.Schema), &published); err != nil {
		t.Fatal(err)
	}
	schema, err := published.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text []byte) error {
		var value any
		_ = json.Unmarshal(text, &value)
		return schema.Validate(value)
	}
	templates, _ := filepath.Glob("templates/*")
	examples, _ := filepath.Glob("../../docs/examples/*")
	for _, path := range append(templates, examples...) {
		text, _ := os.ReadFile(path)
		plan, err := graph.Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if err := validate([]byte(plan.JSON)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, mistake := range []string{
		`{"id":"a","type":"lmm"}`,
		`{"id":"a","type":"llm","config":{"temprature":1}}`,
		`{"id":"a","type":"call","config":{}}`,
	} {
		if validate([]byte(spec(mistake, ""))) == nil {
			t.Errorf("%s: got no error from the schema, want one", mistake)
		}
	}
}
