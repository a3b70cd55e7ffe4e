package api_test

import (
	"encoding/json"
	"slices"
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

func TestOfferedRules(t *testing.T) {
	type offer struct{ home, subject, target string }
	for _, c := range []struct {
		name                string
		tool, folder, input string
		want                []offer
	}{
		{
			name: "a command at the top, without the arguments that only describe it",
			tool: "Bash", folder: "/repo", input: `{"command":"ls","description":"d","justification":"j","timeout":5}`,
			want: []offer{{home: "/repo", subject: `{"command":"ls"}`}},
		},
		{
			name: "a command keeps its other arguments",
			tool: "Bash", folder: "/repo", input: `{"command":"ls","sandbox":false}`,
			want: []offer{{home: "/repo", subject: `{"command":"ls","sandbox":false}`}},
		},
		{
			name: "a command in a subfolder is offered for that folder first",
			tool: "Bash", folder: "/repo/tmp", input: `{"command":"rm -r *"}`,
			want: []offer{
				{home: "/repo/tmp", subject: `{"command":"rm -r *"}`, target: "/resolved"},
				{home: "/repo", subject: `{"command":"rm -r *"}`},
			},
		},
		{
			name: "a command that is a list is never widened to any arguments",
			tool: "shell", folder: "/repo", input: `{"command":["ls","-l"]}`,
			want: []offer{{home: "/repo", subject: `{"command":["ls","-l"]}`}},
		},
		{
			name: "an MCP tool's command keeps every argument",
			tool: "mcp__db__run", folder: "/repo", input: `{"command":"ls","timeout":5}`,
			want: []offer{{home: "/repo", subject: `{"command":"ls","timeout":5}`}},
		},
		{
			name: "a file tool is offered for its file alone",
			tool: "Edit", folder: "/repo/src", input: `{"file_path":"/repo/a.go","new_string":"x"}`,
			want: []offer{{home: "/repo", subject: `{"file_path":"/repo/a.go"}`, target: "/resolved"}},
		},
		{
			name: "a relative path is made absolute and not cleaned",
			tool: "read_file", folder: "/repo/src", input: `{"path":"link/../a.go"}`,
			want: []offer{{home: "/repo", subject: `{"path":"/repo/src/link/../a.go"}`, target: "/resolved"}},
		},
		{
			name: "a path in another tool keeps every argument",
			tool: "Grep", folder: "/repo", input: `{"path":"src","pattern":"x"}`,
			want: []offer{{home: "/repo", subject: `{"path":"src","pattern":"x"}`, target: "/resolved"}, {home: "/repo"}},
		},
		{
			name: "a call with no command and no path",
			tool: "WebSearch", folder: "/repo", input: `{"query":"go"}`,
			want: []offer{{home: "/repo", subject: `{"query":"go"}`}, {home: "/repo"}},
		},
		{
			name: "a call with no arguments",
			tool: "List", folder: "/repo", input: `null`,
			want: []offer{{home: "/repo", subject: `{}`}, {home: "/repo"}},
		},
	} {
		var want []api.Rule
		for _, o := range c.want {
			want = append(want, api.Rule{
				Home: o.home, Subject: o.subject, Target: o.target, Project: "shop", Tool: c.tool, Repository: "repo-id",
			})
		}
		if got := api.OfferedRules(toolRequest(c.tool, c.folder, c.input)); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", c.name, got, want)
		}
	}
}

func TestNoRuleIsOffered(t *testing.T) {
	for name, change := range map[string]func(*store.Request){
		"a gate":                      func(r *store.Request) { r.Ask = nil },
		"a question":                  func(r *store.Request) { r.Ask.Kind = api.AskConfirm },
		"a call from no known folder": func(r *store.Request) { r.Ask.Home = "" },
		"a call that was interrupted": func(r *store.Request) { r.Ask.Again = true },
	} {
		request := toolRequest("Bash", "/repo", `{"command":"ls"}`)
		change(&request)
		if got := api.OfferedRules(request); len(got) != 0 {
			t.Errorf("%s: got %+v, want no rules", name, got)
		}
	}
}

func TestDescribeRule(t *testing.T) {
	for _, c := range []struct{ tool, subject, want string }{
		{tool: "Grep", subject: "", want: "Grep with any arguments"},
		{tool: "Bash", subject: `{"command":"ls -l"}`, want: "Bash: exactly ls -l"},
		{tool: "Bash", subject: `{"command":"ls","x":1}`, want: `Bash: exactly {"command":"ls","x":1}`},
		{tool: "Edit", subject: `{"file_path":"/repo/a.go"}`, want: "Edit: anything on a.go"},
		{tool: "Edit", subject: `{"file_path":"/repository/a.go"}`, want: "Edit: anything on /repository/a.go"},
		{tool: "Grep", subject: `{"path":"src"}`, want: `Grep: exactly {"path":"src"}`},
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
