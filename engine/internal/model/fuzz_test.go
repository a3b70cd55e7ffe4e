package model

import (
	"encoding/json"
	"strings"
	"testing"

	"mimir/engine/op"
)

func FuzzThinkTags(f *testing.F) {
	f.Add("so <b> </thin", "the <think>answer</think>", uint(9))
	f.Fuzz(func(t *testing.T, thought, answer string, cut uint) {
		if strings.Contains(thought, "</think>") {
			return
		}
		text := "<think>" + thought + "</think>" + answer
		gotAnswer, gotReasoning := splitThinking(text, true)
		wantEqual(t, "the answer", gotAnswer, strings.TrimSpace(answer))
		wantEqual(t, "the reasoning", gotReasoning, strings.TrimSpace(thought))
		if early, _ := splitThinking(text[:cut%uint(len(text)-len(answer))], false); early != "" {
			t.Errorf("%q was shown as the answer before there was one", early)
		}
	})
}

func FuzzCallsAsText(f *testing.F) {
	f.Add(`<tool_call>[{"name": "read", "arguments": {"n": "1"}}]`)
	f.Add(`{"function": {"name": "read", "parameters": "{}"}}`)
	tools := []Tool{{Name: "read", Schema: op.SchemaFor[struct {
		N int `json:"n"`
	}]()}}
	f.Fuzz(func(t *testing.T, answer string) {
		calls, _ := Recover(answer, tools)
		for _, call := range calls {
			var arguments struct{ N *json.Number }
			if call.Name != "read" || json.Unmarshal(call.Arguments, &arguments) != nil || arguments.N == nil {
				t.Errorf("%s %s does not fit", call.Name, call.Arguments)
			}
		}
	})
}
