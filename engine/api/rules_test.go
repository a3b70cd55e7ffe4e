package api_test

import (
	"encoding/json"
	"testing"

	"mimir/engine/api"
	"mimir/store"
)

// toolRequest returns an agent's request to use a tool in a folder of the repository at /repo.
func toolRequest(tool, folder, input string) store.Request {
	return store.Request{
		Value: json.RawMessage(input),
		Ask: &api.Ask{
			Kind:       api.AskPermission,
			Agent:      "claude",
			Tool:       tool,
			Project:    "shop",
			Home:       "/repo",
			Folder:     folder,
			Repository: "repo-id",
			Target:     "/resolved",
		},
	}
}

func TestDescribeRule(t *testing.T) {
	for _, c := range []struct{ tool, subject, want string }{
		{tool: "Grep", subject: "", want: "Grep with any arguments"},
		{tool: "Bash", subject: `{"command":"ls -l"}`, want: "Bash: exactly ls -l"},
		{tool: "Bash", subject: `{"command":"ls","x":1}`, want: `Bash: exactly {"command":"ls","x":1}`},
		{tool: "Edit", subject: `{"file_path":"/repo/a.go"}`, want: "Edit on a.go"},
		{tool: "Edit", subject: `{"file_path":"/repository/a.go"}`, want: "Edit on /repository/a.go"},
		{tool: "Grep", subject: `{"path":"src","x":1}`, want: `Grep: exactly {"path":"src","x":1}`},
	} {
		if got := api.DescribeRule(api.Rule{Home: "/repo", Tool: c.tool, Subject: c.subject}); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.subject, got, c.want)
		}
	}
}

func TestSummariseApproval(t *testing.T) {
	question := store.Request{Question: "Ship it?", Ask: &api.Ask{Kind: api.AskConfirm, Agent: "codex"}}
	for _, c := range []struct {
		approval api.Approval
		want     string
	}{
		{approval: api.Approval{Graph: "review", Step: "gate"}, want: "review / gate"},
		{approval: api.Approval{Request: question}, want: "codex / Ship it?"},
		{approval: api.Approval{Request: toolRequest("Edit", "/repo", `{"path":"/repo/a"}`)}, want: "claude / Edit a"},
		{approval: api.Approval{Request: toolRequest("List", "/repo", `{}`)}, want: "claude / List"},
	} {
		who, what := api.SummariseApproval(c.approval)
		if got := who + " / " + what; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
