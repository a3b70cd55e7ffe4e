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

func mustCompile(t *testing.T, text string) *graph.Plan {
	t.Helper()
	plan, err := graph.Compile([]byte(text))
	if err != nil {
		t.Fatalf("%s: got %v, want no error", text, err)
	}
	return plan
}

// wantError checks that a spec does not compile, and that its error contains want.
func wantError(t *testing.T, text, want string) {
	t.Helper()
	_, err := graph.Compile([]byte(text))
	if got := fmt.Sprint(err); !strings.Contains(got, want) {
		t.Errorf("%.200s: got the error %s, want one with %q", text, got, want)
	}
}

func TestTheVersionIsAgentGraphMCPsDigestHoweverTheSpecWasSaved(t *testing.T) {
	const want = "sha256:5fa84a774303996195a0c7e1c43bd3570cb05a202454ccc32dbbe71c018a339c"
	for _, text := range []string{echo, "\ufeff" + echo, strings.ReplaceAll(echo, ",", ",\r\n") + "\r\n"} {
		if got := mustCompile(t, text).Version; got != want {
			t.Errorf("%q: got version %s, want %s", text, got, want)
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
		t.Fatalf("got %v, want an *Invalid", err)
	}
	lines := graph.Lines(invalid.Problems, "f.json")
	prefixes := []string{
		`f.json:2: name:`, `f.json:5: node "a": type:`, `f.json:7: node "b": config.mode:`, `f.json:9: edges[0].to:`,
	}
	if !slices.EqualFunc(lines, prefixes, strings.HasPrefix) {
		t.Errorf("got %q, want lines that start with %q", lines, prefixes)
	}
}

// writes returns a node that writes the key k.
func writes(id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"llm","config":{"output_key":"k"}}`, id)
}

func TestInvalidSpecsAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"empty":          {"", "empty"},
		"trailing comma": {`{"name":"g",}`, "JSON"},
		"oversize":       {strings.Repeat(" ", jsonval.MaxBytes+1), "4 MiB"},
		"duplicate id":   {spec(`{"id":"a","type":"llm"},{"id":"a","type":"llm"}`, ""), "id"},
		"tool":           {spec(`{"id":"a","type":"tool"}`, ""), "not supported"},
		"denied key":     {spec(`{"id":"a","type":"llm","config":{"Base_URL":"x"}}`, ""), "may not name"},
		"model address":  {spec(`{"id":"a","type":"llm","model":"http://x/y"}`, ""), "model"},
		"no operations":  {spec(`{"id":"a","type":"state_transform"}`, ""), "operations"},
		"unknown target": {spec(`{"id":"a","type":"router","config":{"rules":[],"default":["zz"]}}`, ""), "zz"},
		"write conflict": {spec(`{"id":"a","type":"passthrough"},`+writes("b")+","+writes("c"), "a>b a>c"), "reducer"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, test.text, test.want) })
	}
}

func TestExclusiveBranchesMayWriteOneKey(t *testing.T) {
	const router = `{"id":"a","type":"router",
		"config":{"rules":[{"path":"x","op":"exists","targets":["b"]}],"default":["c"]}}`
	mustCompile(t, spec(router+","+writes("b")+","+writes("c"), "a>b a>c"))
}

func TestWarnings(t *testing.T) {
	raceInCycle := spec(`{"id":"a","type":"llm"},`+writes("b")+","+writes("c"), "a>b a>c b>a c>a")
	for text, want := range map[string]string{
		spec(`{"id":"a","type":"llm","promt":"x"}`, ""):                 `did you mean "prompt"`,
		spec(`{"id":"a","type":"llm","config":{"output_key":"k"}}`, ""): "the run's own input",
		raceInCycle: "would be lost",
		spec(`{"id":"a","type":"llm"},{"id":"b","type":"llm"}`, ""):        "never runs",
		spec(`{"id":"a","type":"llm","prompt":"{nothing}"}`, ""):           "nothing",
		spec(`{"id":"a","type":"llm","config":{"max_tokens":5}}`, "a>END"): "put it on the node",
	} {
		plan := mustCompile(t, text)
		if got := strings.Join(graph.Lines(plan.Warnings, ""), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAFieldThatBelongsUnderConfigGetsOneWarning(t *testing.T) {
	for name, value := range map[string]string{"retry": `{"max_attempts":2}`, "timeout_ms": "1000", "system": `"x"`} {
		plan := mustCompile(t, spec(fmt.Sprintf(`{"id":"a","type":"llm",%q:%s}`, name, value), "a>END"))
		want := []string{`node "a": ` + name + ": is ignored on the node; put it under config"}
		if got := graph.Lines(plan.Warnings, ""); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAGateGoesBeforeAnyNodeOfAnyTemplate(t *testing.T) {
	for _, template := range graph.Templates() {
		plan, err := template.Plan("mine")
		if err != nil {
			t.Fatalf("%s: %v", template.ID, err)
		}
		for _, warning := range plan.Warnings {
			if !slices.Contains(template.Inputs, warning.NeededKey) {
				t.Errorf("%s: got the warning %v, want none", template.ID, warning)
			}
		}
		for _, node := range plan.Nodes {
			gated, err := plan.ApproveBefore(node.ID)
			if err != nil {
				t.Fatalf("%s before %s: %v", template.ID, node.ID, err)
			}
			guarded := gated.Vertex(node.ID)
			if gated.Start == guarded {
				t.Errorf("%s: got the entry %s, want its gate", template.ID, node.ID)
			}
			for _, v := range gated.Vertices {
				isGate := v.ID == "approve_"+node.ID
				if got := slices.Contains(v.Routes, guarded); got != isGate {
					t.Errorf("%s: %s has a route to %s: got %v, want %v", template.ID, v.ID, node.ID, got, isGate)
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
		if got := mustCompile(t, plan.JSON).Version; got != plan.Version {
			t.Errorf("the normal form: got version %s, want %s", got, plan.Version)
		}
	})
}

func TestCanonicalJSONEscapesNothingThatItNeedNot(t *testing.T) {
	if got := string(jsonval.Encode("<é\u2028\\u2028")); got != "\"<é\u2028\\\\u2028\"" {
		t.Errorf("got %s, want only the backslash escaped", got)
	}
}
