package format

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
)

func TestNumbersAtTheEdgesOfTheirUnits(t *testing.T) {
	for i, test := range []struct{ got, want string }{
		{Took(999), "999ms"},
		{Took(59_999), "59.9s"},
		{Took(61_000), "1m01s"},
		{Took(3_660_000), "1h01m"},
		{Age(-time.Second), "0s"},
		{Age(47 * time.Hour), "47h"},
		{Age(48 * time.Hour), "2d"},
		{Amount(1500), "1.5k"},
		{Cost(0), ""},
		{Cost(0.001234), "$0.00123"},
		{Cost(123.456), "$123.46"},
		{Bar(1, 2, 4), "██░░"},
		{Bar(3, 0, 2), "██"},
	} {
		if test.got != test.want {
			t.Errorf("row %d: got %q, want %q", i, test.got, test.want)
		}
	}
}

func TestTreeGuidesConnectBranchesToTheirFork(t *testing.T) {
	steps := []api.Step{{}, {Level: 1, Branch: true}, {Level: 1}, {Level: 1, Branch: true}, {Level: 1}, {}}
	for i, want := range []string{"", "├ ", "│ ", "└ ", "  ", ""} {
		if got := TreeGuides(steps, i); got != want {
			t.Errorf("step %d: got %q, want %q", i, got, want)
		}
	}
}

func TestEachKindOfApprovalSaysWhatFollowsAYes(t *testing.T) {
	gate := api.Approval{RunID: "run-1"}
	gate.OnApprove = []string{"publish"}
	checkpoint := gate
	checkpoint.Checkpoint = "checkpoint-1"
	asking := func(ask api.Ask) (a api.Approval) {
		a.Ask = &ask
		return a
	}
	for _, test := range []struct {
		approval api.Approval
		want     string
	}{
		{gate, "publish"},
		{checkpoint, "its agent may resume the run, at publish"},
		{asking(api.Ask{Kind: api.AskPermission}), "it goes ahead, this once"},
		{asking(api.Ask{Kind: api.AskConfirm}), "it is told yes"},
		{asking(api.Ask{Kind: api.AskText}), "it gets your answer"},
	} {
		if got, _ := ApprovalOutcomes(test.approval); got != test.want {
			t.Errorf("%s: got %q, want %q", test.approval.Kind(), got, test.want)
		}
	}
}

func TestAToolCallShowsEveryArgument(t *testing.T) {
	actions := map[string]api.Action{"Bash": api.ActionRun, "Edit": api.ActionEdit}
	for _, test := range []struct{ tool, input, want string }{
		{"Bash", `{"command":"ls\u202e"}`, "Command:\nls‹U+202E›"},
		{"Bash", `{"command":"ls","extra":"x"}`, "extra:\nx"},
		{"Edit", `{"file_path":"f","old_string":"a","new_string":"b"}`, "Changes:\n- a\n+ b"},
		{"Edit", `{"file_path":"f","edits":[{"oldText":"a","newText":"b"}]}`, "Changes:\n- a\n+ b"},
		{"Edit", `{"file_path":"f","edits":[{"oldText":"a","newText":"b","replace_all":true}]}`, "replace_all"},
	} {
		var a api.Approval
		a.Ask = &api.Ask{Kind: api.AskPermission, Tool: test.tool, Action: actions[test.tool]}
		a.Value = json.RawMessage(test.input)
		if got := ApprovalText(a); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q in it", test.input, got, test.want)
		}
	}
}
