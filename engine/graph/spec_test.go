package graph_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

const echo = `{"name":"echo","entry":"a","nodes":[{"id":"a","type":"passthrough"}],"edges":[{"from":"a","to":"END"}]}`

// spec wraps nodes, the first of which is a, and edges written as "a>b".
func spec(nodes, edges string) string {
	var list []string
	for edge := range strings.FieldsSeq(edges) {
		from, to, _ := strings.Cut(edge, ">")
		list = append(list, fmt.Sprintf(`{"from":%q,"to":%q}`, from, to))
	}
	return fmt.Sprintf(`{"name":"g","entry":"a","nodes":[%s],"edges":[%s]}`, nodes, strings.Join(list, ","))
}

func TestTheVersionIsThePeersDigestHoweverTheSpecWasSaved(t *testing.T) {
	const want = "sha256:5fa84a774303996195a0c7e1c43bd3570cb05a202454ccc32dbbe71c018a339c"
	for _, text := range []string{echo, "\ufeff" + echo, strings.ReplaceAll(echo, ",", ",\r\n") + "\r\n"} {
		if plan, err := graph.Compile([]byte(text)); err != nil || plan.Version != want {
			t.Errorf("%q: got %v, %v", text, plan, err)
		}
	}
}

func TestAllErrorsComeAtOnceWithNodeFieldAndLine(t *testing.T) {
	_, err := graph.Compile([]byte(`{
  "name": "bad name",
  "entry": "a",
  "nodes": [
    {"id": "a", "type": "lmm"},
    {"id": "b", "type": "join",
     "config": {"inputs": ["x"], "output": "y", "mode": "colect_array"}}
  ],
  "edges": [{"from": "a", "to": "c"}]
}`))
	invalid, ok := errors.AsType[*graph.Invalid](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	lines := graph.Lines(invalid.Problems, "f.json")
	for i, want := range []string{`f.json:2: name:`, `f.json:5: node "a": type:`, `f.json:7: node "b": config.mode:`, `f.json:9: edges[0].to:`} {
		if len(lines) != 4 || !strings.HasPrefix(lines[i], want) {
			t.Fatalf("want %q in\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func TestRefusals(t *testing.T) {
	writes := func(id string) string { return fmt.Sprintf(`{"id":%q,"type":"llm","config":{"output_key":"k"}}`, id) }
	for name, c := range map[string]struct{ text, want string }{
		"empty":          {"", "empty"},
		"trailing comma": {`{"name":"g",}`, "JSON"},
		"oversize":       {strings.Repeat(" ", jsonval.MaxBytes+1), "4 MiB"},
		"twin ids":       {spec(`{"id":"a","type":"llm"},{"id":"a","type":"llm"}`, ""), "id"},
		"tool":           {spec(`{"id":"a","type":"tool"}`, ""), "not supported"},
		"denied key":     {spec(`{"id":"a","type":"llm","config":{"Base_URL":"x"}}`, ""), "may not name"},
		"model address":  {spec(`{"id":"a","type":"llm","model":"http://x/y"}`, ""), "model"},
		"no operations":  {spec(`{"id":"a","type":"state_transform"}`, ""), "operations"},
		"unknown target": {spec(`{"id":"a","type":"router","config":{"rules":[],"default":["zz"]}}`, ""), "zz"},
		"write conflict": {spec(`{"id":"a","type":"passthrough"},`+writes("b")+","+writes("c"), "a>b a>c"), "reducer"},
	} {
		if _, err := graph.Compile([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestExclusiveBranchesMayWriteOneKey(t *testing.T) {
	_, err := graph.Compile([]byte(spec(`
		{"id":"a","type":"router","config":{"rules":[{"path":"x","op":"exists","targets":["b"]}],"default":["c"]}},
		{"id":"b","type":"llm","config":{"output_key":"k"}},{"id":"c","type":"llm","config":{"output_key":"k"}}`, "a>b a>c")))
	if err != nil {
		t.Error(err)
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		spec(`{"id":"a","type":"llm","promt":"x"}`, ""):                 `did you mean "prompt"`,
		spec(`{"id":"a","type":"llm","config":{"output_key":"k"}}`, ""): "the run's own input",
		spec(`{"id":"a","type":"llm"},{"id":"b","type":"llm","config":{"output_key":"k"}},{"id":"c","type":"llm","config":{"output_key":"k"}}`, "a>b a>c b>a c>a"): "would be lost",
		spec(`{"id":"a","type":"llm"},{"id":"b","type":"llm"}`, ""):        "never runs",
		spec(`{"id":"a","type":"llm","prompt":"{nothing}"}`, ""):           "nothing",
		spec(`{"id":"a","type":"llm","config":{"max_tokens":5}}`, "a>END"): "put it on the node",
	} {
		plan, err := graph.Compile([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(graph.Lines(plan.Warnings, ""), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAGateGoesBeforeAnyNodeOfAnyTemplate(t *testing.T) {
	for _, template := range graph.Templates() {
		plan, err := template.Plan("mine")
		if err != nil || len(plan.Warnings) > 0 {
			t.Fatalf("%s: %v %v", template.ID, err, plan.Warnings)
		}
		for _, node := range plan.Nodes {
			gated, err := plan.ApproveBefore(node.ID)
			if err != nil {
				t.Fatalf("%s before %s: %v", template.ID, node.ID, err)
			}
			guarded := gated.Vertex(node.ID)
			for _, v := range gated.Vertices {
				if slices.Contains(v.Routes, guarded) != (v.ID == "approve_"+node.ID) || gated.Start == guarded {
					t.Errorf("%s: %s reaches %s other than by the gate", template.ID, v.ID, node.ID)
				}
			}
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(echo)
	f.Add(string(taskList("a/1 b/1:a c")))
	f.Add("name: g\nentry: a\nnodes: [{id: a, type: map, config: {node: {type: agent, prompt: '{item}'}}}]")
	for _, template := range graph.Templates() {
		plan, _ := template.Plan("seed")
		f.Add(plan.JSON)
	}
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := graph.Compile([]byte(text))
		if err != nil {
			return
		}
		if again, err := graph.Compile([]byte(plan.JSON)); err != nil || again.Version != plan.Version {
			t.Errorf("the normal form does not compile to itself: %v", err)
		}
	})
}

func TestCanonicalJSONEscapesNothingThatItNeedNot(t *testing.T) {
	if got := string(jsonval.Encode("<é\u2028\\u2028")); got != "\"<é\u2028\\\\u2028\"" {
		t.Error(got)
	}
}
