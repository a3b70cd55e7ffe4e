package graph

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"mimir/engine/jsonval"
)

func TestEveryTypeIsInThePrimerAndTheSchema(t *testing.T) {
	for _, declaration := range Declarations() {
		line := regexp.MustCompile(fmt.Sprintf(`(?m)^%s( \(.+\))?: \S`, declaration.Type))
		if !line.MatchString(Primer()) {
			t.Errorf("got the primer\n%s\nwant a line for %s, with a summary", Primer(), declaration.Type)
		}
		if !*update && !strings.Contains(Schema, fmt.Sprintf(`"#/$defs/%s"`, declaration.Type)) {
			t.Errorf("the schema has no config for %s; run make reference", declaration.Type)
		}
	}
}

func TestThePrimerShowsTheFieldsOfItems(t *testing.T) {
	const want = "router (rules:[{path, op, value, targets}], default): "
	if got := Primer(); !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant %q in it", got, want)
	}
}

// smallestConfigs has a valid config for each type that needs more than {}. The nodes a and b exist.
var smallestConfigs = map[NodeType]string{
	TypeCall:      `{"operation":"graph_list"}`,
	TypeCode:      `{"code":"1"}`,
	TypeGate:      `{"on_reject":"b"}`,
	TypeJoin:      `{"inputs":["x"],"output":"y"}`,
	TypeLoop:      `{"entry":"b","exit":"END","max_iterations":2}`,
	TypeMap:       `{"graph_name":"g"}`,
	TypeParallel:  `{"branches":[{"entry":"b"}],"join":"END"}`,
	TypeRouter:    `{"rules":[],"default":["b"]}`,
	TypeShell:     `{"command":"ls"}`,
	TypeSubgraph:  `{"graph_name":"g"}`,
	TypeTask:      `{"prompt":"x"}`,
	TypeTransform: `{"operations":[{"op":"delete","path":"x"}]}`,
}

// compileNode compiles a node with its smallest config, in which one field is set to a value.
func compileNode(nodeType NodeType, name string, value any) (*Vertex, error) {
	config := map[string]any{}
	if err := json.Unmarshal([]byte(cmp.Or(smallestConfigs[nodeType], "{}")), &config); err != nil {
		return nil, err
	}
	config[name] = value
	const format = `{"name":"g","entry":"a","nodes":[{"id":"a","type":%q,"config":%s},{"id":"b","type":"passthrough"}]}`
	plan, err := Compile(fmt.Appendf(nil, format, nodeType, jsonval.Encode(config)))
	if err != nil {
		return nil, err
	}
	return plan.Start, nil
}

func mustCompileNode(t *testing.T, nodeType NodeType, name string, value any) *Vertex {
	t.Helper()
	v, err := compileNode(nodeType, name, value)
	if err != nil {
		t.Fatalf("%s with %s set to %v: got %v, want no error", nodeType, name, value, err)
	}
	return v
}

func TestReadersAgreeWithTheDeclaredDefaults(t *testing.T) {
	for _, declaration := range Declarations() {
		for _, f := range declaration.Fields {
			if f.Default == nil {
				continue
			}
			got := mustCompileNode(t, declaration.Type, f.Name, nil).Config
			want := mustCompileNode(t, declaration.Type, f.Name, f.Default).Config
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s without %s: got %+v, want %+v", declaration.Type, f.Name, got, want)
			}
		}
	}
}

func TestTheRetryReaderAgreesWithTheDeclaredDefaults(t *testing.T) {
	defaults := map[string]any{}
	for _, f := range retryFields {
		defaults[f.Name] = f.Default
	}
	got := mustCompileNode(t, TypePassthrough, "retry", map[string]any{}).Retry
	want := mustCompileNode(t, TypePassthrough, "retry", defaults).Retry
	if *got != *want {
		t.Errorf("got %+v, want %+v", *got, *want)
	}
}

func TestReadersRequireTheRequiredFields(t *testing.T) {
	for _, declaration := range Declarations() {
		for _, f := range declaration.Fields {
			if !f.Required {
				continue
			}
			_, err := compileNode(declaration.Type, f.Name, nil)
			want := "config." + f.Name + ": is required"
			if got := fmt.Sprint(err); !strings.Contains(got, want) {
				t.Errorf("%s: got the error %s, want %q", declaration.Type, got, want)
			}
		}
	}
}
