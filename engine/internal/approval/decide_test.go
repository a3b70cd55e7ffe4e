package approval

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/store"
)

func approvalOf(runID string, ask *store.Ask, value string) api.Approval {
	request := store.Request{Allowed: []string{"approve", "reject"}, Value: json.RawMessage(value), Ask: ask}
	return api.Approval{RunID: runID, Request: request}
}

func TestWhatADecisionComesTo(t *testing.T) {
	gate := approvalOf("run-1", nil, `{"n":1}`)
	checkpoint := gate
	checkpoint.Checkpoint = "checkpoint-1"
	choice := approvalOf("", &store.Ask{Kind: store.AskChoice, Choices: []string{"2", "red"}}, "")
	text := approvalOf("", &store.Ask{Kind: store.AskText}, "")
	command := &store.Ask{Kind: store.AskPermission, Agent: "codex", Tool: "Bash", Home: "/shop", Folder: "/shop"}
	permission := approvalOf("", command, `{"command":"make"}`)
	toolCall := approvalOf("run-1", command, `{"command":"make"}`)

	for _, c := range []struct {
		name     string
		asked    api.Approval
		decision api.Decision
		want     string
	}{
		{"a yes", gate, api.Decision{Approve: true}, "approved"},
		{"a no", gate, api.Decision{}, "rejected"},
		{"an edit", gate, api.Decision{Approve: true, Edited: new(`{"n":2}`)}, `edited={"n":2}`},
		{"an edit that changes nothing", gate, api.Decision{Approve: true, Edited: new(`{ "n": 1 }`)}, "edited= "},
		{"an edit with a no", gate, api.Decision{Edited: new(`{}`)}, "only an approval can"},
		{"an edit of a checkpoint", checkpoint, api.Decision{Approve: true, Edited: new(`{}`)}, "fork the run"},
		{"an edit that the agent refuses", permission, api.Decision{Approve: true, Edited: new(`{}`)}, "takes no edit"},
		{"a reply to a gate", gate, api.Decision{Approve: true, Reply: "red"}, "a yes or a no"},
		{"a choice by its text", choice, api.Decision{Approve: true, Reply: "red"}, "reply=red"},
		{"a choice by its number", choice, api.Decision{Approve: true, Reply: "1"}, "reply=2"},
		{"a text that looks like a number", choice, api.Decision{Approve: true, Reply: "2"}, "reply=2"},
		{"a choice that there is not", choice, api.Decision{Approve: true, Reply: "3"}, "asks for one of"},
		{"a blank text", text, api.Decision{Approve: true, Reply: " "}, "in words"},
		{"a rule", permission, api.Decision{Approve: true, Rule: 1}, "rule=true"},
		{"a rule with a no", permission, api.Decision{Rule: 1}, "as it is"},
		{"a rule from a gate", gate, api.Decision{Approve: true, Rule: 1}, "no such rule"},
		{"a grant for the run", toolCall, api.Decision{Approve: true, ForRun: true}, "approved"},
		{"a grant with no run", permission, api.Decision{Approve: true, ForRun: true}, "an agent in a run"},
		{"no prompt to leave it to", gate, api.Decision{There: true}, "decided here"},
	} {
		result, err := outcomeOf(c.asked, c.decision)
		got := fmt.Sprintf("%s edited=%s reply=%s rule=%t",
			result.status, result.answer.Edited, result.answer.Reply, result.rules != nil)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", c.name, got, c.want)
		}
	}
}
