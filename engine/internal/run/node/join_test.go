package node

import (
	"testing"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// inputsOf names the items of a JSON array a, b, c and so on.
func inputsOf(t *testing.T, array string) []input {
	t.Helper()
	decoded, err := jsonval.Decode([]byte(array))
	if err != nil {
		t.Fatal(err)
	}
	var inputs []input
	for i, value := range decoded.([]any) {
		inputs = append(inputs, input{key: string(rune('a' + i)), value: value})
	}
	return inputs
}

func TestJoinModes(t *testing.T) {
	const claims = `[{"s":1,"t":1,"c":"x"},{"s":1,"t":1,"c":"y"},{"s":2,"t":1,"c":"z"}]`
	for _, test := range []struct {
		mode   graph.JoinMode
		inputs string
		path   string // the part of the output to compare; empty for all
		want   string
	}{
		{mode: graph.JoinArray, inputs: `[1,null]`, want: `[1,null]`},
		{mode: graph.JoinObject, inputs: `[1,null]`, want: `{"a":1,"b":null}`},
		{mode: graph.JoinMerge, inputs: `[{"x":1},{"x":2},3,null]`, want: `{"c":3,"x":2}`},
		{mode: graph.JoinFirst, inputs: `[null,false,1]`, want: `false`},
		{mode: graph.JoinAllSuccess, inputs: `[true,{"success":true}]`, path: "all_success", want: `true`},
		{mode: graph.JoinAllSuccess, inputs: `[true,null]`, path: "all_success", want: `false`},
		{mode: graph.JoinQuorum, inputs: `[true,"true",true]`, want: `{"approvals":2,"met":true,"required":2}`},
		{mode: graph.JoinDedupe, inputs: `[{"id":1},{"id":1,"x":1}]`, path: "value", want: `[{"id":1}]`},
		{mode: graph.JoinContradictions, inputs: claims, path: "contradictions.0.right", want: `b`},
		{mode: graph.JoinContradictions, inputs: claims, path: "contradictions.1", want: `null`},
		{mode: graph.JoinContradictions, inputs: claims, path: "certification", want: `quarantine`},
		{mode: graph.JoinMinority, inputs: `[{"no":true},1]`, path: "minority_report", want: `[{"no":true}]`},
		{mode: graph.JoinProof, inputs: `[{"checks":[{"status":"passed"}]}]`, path: "certification", want: `pass`},
		{mode: graph.JoinProof, inputs: `[{"checks":[]}]`, path: "certification", want: `quarantine`},
	} {
		config := &graph.Join{
			Mode: test.mode, Required: 2, IdentityPath: "id", ScopePath: "s", TimePath: "t", ClaimPath: "c",
			Strict: true, DissentPath: "no", RequiredFields: []string{"checks"},
		}
		output, err := combine(config, inputsOf(t, test.inputs))
		if err != nil {
			t.Fatalf("%s of %s: %v", test.mode, test.inputs, err)
		}
		if test.path != "" {
			output = valueAt(output, test.path)
		}
		if got := jsonval.Text(output); got != test.want {
			t.Errorf("%s of %s, at %q: got %s, want %s", test.mode, test.inputs, test.path, got, test.want)
		}
	}
}
