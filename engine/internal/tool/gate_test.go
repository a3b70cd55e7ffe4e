package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// trial is a tool and a caller that note each thing that the gate has them do.
type trial struct {
	tool   Tool
	caller Caller
	// answer is what the operator says.
	answer api.Approval
	// resolved, unless it is empty, is the arguments that Prepare returns once the operator has answered.
	resolved string
	events   []string
}

func newTrial(effect Effect) *trial {
	t := &trial{answer: api.Approval{Status: api.ApprovalApproved}}
	t.tool = Tool{Name: "write", Toolset: "files", Effect: effect, Prepare: t.prepare}
	t.caller.Ask = func(_ context.Context, _ Tool, action Action) (api.Approval, error) {
		t.events = append(t.events, "ask")
		t.answer.Value = action.Arguments
		return t.answer, nil
	}
	t.caller.LogIntent = func(context.Context, Tool, Action) error {
		t.events = append(t.events, "intent")
		return nil
	}
	return t
}

func (t *trial) prepare(arguments json.RawMessage) (Action, error) {
	if t.resolved != "" && len(t.events) > 0 {
		arguments = json.RawMessage(t.resolved)
	}
	do := func(context.Context, op.Origin) (any, error) {
		t.events = append(t.events, "do "+string(arguments))
		return nil, nil
	}
	return Action{Arguments: arguments, Do: do}, nil
}

func TestTheGate(t *testing.T) {
	const arguments = `{"path":"a"}`
	const made = "do " + arguments
	asks := func(trial *trial) { trial.tool.NeedsApproval = true }
	for _, c := range []struct {
		name                    string
		effect                  Effect
		arrange                 func(*trial)
		wantEvents, wantFailure string
	}{
		{name: "a read needs no intent", effect: Reads, wantEvents: made},
		{name: "nor does a change to memory", effect: ChangesMemory, wantEvents: made},
		{name: "an irreversible change logs its intent first", effect: Changes, wantEvents: "intent, " + made},
		{name: "approval comes before the intent", effect: Changes, arrange: asks, wantEvents: "ask, intent, " + made},
		{
			name: "a barred tool", wantFailure: "not open",
			arrange: func(trial *trial) { trial.caller.Barred = []string{"write"} },
		},
		{
			name: "a barred toolset", wantFailure: "not open",
			arrange: func(trial *trial) { trial.caller.Barred = []string{"files"} },
		},
		{
			name: "a dry run skips a change", effect: ChangesMemory,
			arrange: func(trial *trial) { trial.caller.DryRun = true },
		},
		{
			name: "a dry run reads", wantEvents: made,
			arrange: func(trial *trial) { trial.caller.DryRun = true },
		},
		{
			name: "a reader reaches out", effect: ReachesOut, wantFailure: "only read",
			arrange: func(trial *trial) { trial.caller.ReadOnly = true },
		},
		{
			name: "the settings allow the tool", wantEvents: made,
			arrange: func(trial *trial) {
				asks(trial)
				trial.caller.Allowed = []string{"write"}
			},
		},
		{
			name: "a call that was cut off is asked about even so", wantEvents: "ask, " + made,
			arrange: func(trial *trial) {
				trial.caller.Allowed = []string{"write"}
				trial.caller.WasCutOff = true
			},
		},
		{
			name: "no operator can be reached", wantFailure: "no operator",
			arrange: func(trial *trial) {
				asks(trial)
				trial.caller.Ask = nil
			},
		},
		{
			name: "the operator says no", wantEvents: "ask", wantFailure: "denied",
			arrange: func(trial *trial) {
				asks(trial)
				trial.answer.Status = "rejected"
			},
		},
		{
			name: "the operator edits the call", wantEvents: `ask, do {"path":"b"}`,
			arrange: func(trial *trial) {
				asks(trial)
				trial.answer.Edited = json.RawMessage(`{"path":"b"}`)
			},
		},
		{
			name: "the path leads elsewhere after its approval", wantEvents: "ask", wantFailure: "leads elsewhere",
			arrange: func(trial *trial) {
				asks(trial)
				trial.resolved = `{"path":"elsewhere"}`
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			trial := newTrial(c.effect)
			if c.arrange != nil {
				c.arrange(trial)
			}
			result, err := Call(t.Context(), trial.caller, trial.tool, json.RawMessage(arguments))
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(trial.events, ", "); got != c.wantEvents {
				t.Errorf("got the events %q, want %q", got, c.wantEvents)
			}
			if c.wantFailure == "" && result.Failure != nil {
				t.Errorf("got the failure %q, want none", result.Failure)
			}
			if got := fmt.Sprint(result.Failure); !strings.Contains(got, c.wantFailure) {
				t.Errorf("got the failure %q, want %q", got, c.wantFailure)
			}
		})
	}
}

func TestNothingChangesIfTheIntentCannotBeLogged(t *testing.T) {
	diskFull := errors.New("the disk is full")
	trial := newTrial(Changes)
	trial.caller.LogIntent = func(context.Context, Tool, Action) error { return diskFull }
	if _, err := Call(t.Context(), trial.caller, trial.tool, nil); !errors.Is(err, diskFull) {
		t.Errorf("got %v, want %v", err, diskFull)
	}
	if len(trial.events) > 0 {
		t.Errorf("got the events %q, want none", trial.events)
	}
}
