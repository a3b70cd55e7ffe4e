package approval

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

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
			result.status, result.answer.Edited, result.answer.Reply, result.rule != nil)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", c.name, got, c.want)
		}
	}
}

func TestWhichRequestsAreWithdrawn(t *testing.T) {
	const patience = time.Minute
	now := time.Now()
	aWhileAgo := now.Add(-2 * patience)
	hook := store.Ask{Kind: store.AskPermission, OwnPrompt: true}
	for _, c := range []struct {
		name         string
		asker        asker
		consoles     int
		lastKeypress time.Time
		want         string
	}{
		{name: "a hook at an open console", asker: asker{Ask: hook, askedAt: now, openWaits: 1}, consoles: 1},
		{name: "a hook with no console", asker: asker{Ask: hook, askedAt: now, openWaits: 1}, want: leftToOwnPrompt},
		{
			name: "a hook at a forgotten console", consoles: 1, want: leftToOwnPrompt,
			asker: asker{Ask: hook, askedAt: aWhileAgo, openWaits: 1},
		},
		{
			name: "a hook while the operator types", consoles: 1, lastKeypress: now,
			asker: asker{Ask: hook, askedAt: aWhileAgo, openWaits: 1},
		},
		{name: "a hook that stopped waiting", asker: asker{Ask: hook, waitedAt: aWhileAgo}, want: askerGone},
		{name: "a question that is polled rarely", asker: asker{waitedAt: aWhileAgo}},
		{name: "a question that was abandoned", asker: asker{waitedAt: now.Add(-time.Hour)}, want: askerGone},
	} {
		p := presence{consoles: c.consoles, lastKeypress: c.lastKeypress, askers: map[string]*asker{"id": &c.asker}}
		if reasons, _ := p.staleRequests(patience); reasons["id"] != c.want {
			t.Errorf("%s: got the reason %q, want %q", c.name, reasons["id"], c.want)
		}
	}
}
