package agentgraph

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

func TestReadBudgets(t *testing.T) {
	tests := []struct {
		given   string
		want    api.Budgets
		refused bool
	}{
		{given: `{"max_nodes": 3, "max_cost": 0.5}`, want: api.Budgets{Nodes: 3, Cost: 0.5}},
		{given: `{"max_llm_calls": 1, "max_tokens": 2}`, want: api.Budgets{LLMCalls: 1, Tokens: 2}},
		{given: `{"max_wall_clock_ms": 9}`, want: api.Budgets{WallClockMS: 9}},
		{given: `{}`, refused: true},
		{given: `{"max_cost": 0}`, refused: true},
		{given: `{"max_nodes": 1.5}`, refused: true},
		{given: `{"max_steps": 1}`, refused: true},
	}
	for _, test := range tests {
		got, err := readBudgets(op.Object{RawMessage: json.RawMessage(test.given)})
		if op.HasCode(err, api.CodeInvalidBudgets) != test.refused {
			t.Errorf("%s: got error %v, want refused = %t", test.given, err, test.refused)
		}
		if got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.given, got, test.want)
		}
	}
}

func TestMask(t *testing.T) {
	tests := []struct {
		key         string
		value, want any
	}{
		{key: "name", value: "Ada", want: "Ada"},
		{key: "Password", value: "Ada", want: api.RedactedMark},
		{key: "tokens", value: json.Number("12"), want: json.Number("12")},
		{key: "headers", value: []any{"Bearer x"}, want: []any{api.RedactedMark}},
	}
	for _, test := range tests {
		if got := mask(test.key, test.value); !reflect.DeepEqual(got, test.want) {
			t.Errorf("under the key %q: got %v, want %v", test.key, got, test.want)
		}
	}
}

func TestLargeRepeatsBecomeReferences(t *testing.T) {
	large := strings.Repeat("x", minRepeatBytes)
	state := map[string]any{"__input__": large, "a/b": large, "small": "y", "small again": "y"}
	want := map[string]any{"__input__": "[same as /state/a~1b]", "a/b": large, "small": "y", "small again": "y"}
	if got := (firstOccurrences{}).replace(state, "/state"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProgressRisesAndSkipsRepeats(t *testing.T) {
	var got []float64
	notifier := progressNotifier{send: func(progress, _ float64, _ string) { got = append(got, progress) }}

	var summary api.Run
	summary.Status = api.RunRunning
	notifier.update(summary)
	notifier.update(summary)
	summary.PromptTokens = 5
	notifier.update(summary)
	summary.NodesDone = 1
	notifier.update(summary)

	if want := []float64{0, 1.0 / 101, 1}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
