package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// use makes a model's reply that calls a tool, and say makes a reply of text.
var (
	use = modeltest.Use
	say = modeltest.Say
)

// openForAgents opens an engine whose runs start in a folder with these files.
func openForAgents(t *testing.T, script modeltest.Script, files map[string]string) tree {
	m := open(t, script)
	m.config.ConfigDir = t.TempDir()
	m.config.Agents.Environment = []string{"PATH=" + os.Getenv("PATH")}
	return m.addRoot(files)
}

// wantFile checks the text of a file. An empty want means that the file must not exist.
func (t tree) wantFile(name, want string) {
	t.Helper()
	got, err := os.ReadFile(t.path(name))
	wantEqual(t, "the text of "+name, string(got), want)
	wantEqual(t, "whether "+name+" exists", err == nil, want != "")
}

// decide waits for a step to ask for approval, and gives the decision.
func (m *mimir) decide(id, path string, decision api.Decision) {
	m.Helper()
	decision.ID = m.awaitApproval(id, path).ID
	call(m, api.Decide, decision)
}

// toolResults returns the tool results in the last request to the model.
func (m *mimir) toolResults() (results []string) {
	calls := m.model.Calls()
	for _, message := range calls[len(calls)-1].Messages {
		if message.Role == "tool" {
			results = append(results, message.Content)
		}
	}
	return results
}

// wantToolResults checks that there is one tool result for each part, and that each contains its part.
func (m *mimir) wantToolResults(parts ...string) {
	m.Helper()
	results := m.toolResults()
	for i, part := range parts {
		if len(results) != len(parts) {
			m.Fatalf("got the tool results %q, want %d results", results, len(parts))
		}
		if !strings.Contains(results[i], part) {
			m.Fatalf("tool result %d: got %q, want it to contain %q", i, results[i], part)
		}
	}
}

// agentSpec returns a graph of one agent node.
func agentSpec(config ...string) string {
	return spec("a>END", node("a", "agent", strings.Join(config, ",")))
}

func TestAnAgentWorksThroughEitherProviderAsTheOperatorDecides(t *testing.T) {
	for _, path := range []string{"", "/openai"} {
		f := openForAgents(t, modeltest.Play(
			modeltest.Reply{
				Calls: []modeltest.ToolCall{
					{Name: "list_dir", Arguments: `{"target_directory":"."}`},
					{Name: "grep", Arguments: `{"pattern":"T.o","type":"txt"}`},
				},
			},
			use("search_replace", `{"file_path":"a.txt","old_string":"One\nTwo","new_string":"1\n2"}`),
			use("run_terminal_cmd", `{"command":"echo x >> log; wc -l < log"}`),
			use("run_terminal_cmd", `{"command":"echo x >> log; wc -l < log"}`),
			use("write", `{"file_path":"new/b.txt","contents":"draft"}`),
			use("delete_file", `{"target_file":"a.txt"}`),
			use("read_file", `{"target_file":"a.txt","offset":2}`),
			use("memory_node", `{"operation":"add","properties":{"title":"Done"}}`),
			say("All done."),
		), map[string]string{"a.txt": "One\r\nTwo\r\n", "sub/c.md": "Two", ".hidden": ""})
		f.config.Model.URL += path
		f.restart()
		id := f.start(agentSpec(), `"Go."`)
		f.decide(id, "a#5", api.Decision{Approve: true})
		f.decide(id, "a#7", api.Decision{Approve: true, ForRun: true})
		f.decide(id, "a#11", api.Decision{Approve: true, Edited: new(`{"file_path":"new/b.txt","contents":"edited"}`)})
		f.await(id, "run:paused a#13:needs_approval")
		f.decide(id, "a#13", api.Decision{Note: "Keep it."})
		f.expect(f.finish(id), "final_state", "All done.", "budget_counters.llm_calls", "9")
		f.wantToolResults("sub/\na.txt", "a.txt:2:Two",
			"Replaced 1 of 1", "1", "2", "changed the arguments", "denied this. Keep it.", "     2|2", `"title":"Done"`)
		f.wantFile("a.txt", "1\r\n2\r\n")
		f.wantFile("new/b.txt", "edited")
		first := f.model.Calls()[0]
		wantEqual(t, "tools offered", len(first.Tools), 18)
		wantContains(t, "the system prompt", first.System, api.RunCodeTool)
		f.wantSound(id)
		// What was allowed for one run is asked again in the next.
		again := call(f.mimir, api.ForkRun, api.Fork{RunID: id, Step: "a#3"}).ID
		f.decide(again, "a#7", api.Decision{})
	}
}

func TestNoPathLeadsOutOfTheRoots(t *testing.T) {
	var calls []modeltest.ToolCall
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Play(modeltest.Reply{Calls: calls}, say("Done."))(ctx, call)
	}, map[string]string{"inside.txt": "fine", ".env": "KEY=hidden"})
	outside := f.tempFile("secret.txt", "hidden")
	f.config.DataDir = f.path("data")
	f.config.Agents.Allowed = []string{"write", "search_replace", "delete_file"}
	f.restart()
	f.write("data/token.txt", "hidden")
	for link, target := range map[string]string{
		"file":     outside,
		"folder":   outside + "/..",
		"own":      "data",
		"dangling": "data/new.txt",
		"away":     outside + ".new",
	} {
		_ = os.Symlink(target, f.path(link))
	}
	_ = os.Link(outside, f.path("hard.pem"))
	paths := []string{
		outside,
		"../002/secret.txt",
		"file",
		"folder/secret.txt",
		"folder/new.txt",
		"data/token.txt",
		"own/token.txt",
		"x/../data/new.txt",
		"dangling",
		"away",
		"..",
		"/",
	}
	for _, path := range paths {
		for _, tool := range []string{"read_file", "write", "search_replace", "list_dir", "grep", "delete_file"} {
			if tool != "delete_file" || strings.ContainsAny(path, "./") { // a link itself may go
				calls = append(calls, modeltest.ToolCall{Name: tool, Arguments: fmt.Sprintf(
					`{"target_file":%q,"file_path":%[1]q,"target_directory":%[1]q,"path":%[1]q,"pattern":".","contents":"x",`+
						`"old_string":"hidden","new_string":"x"}`,
					path,
				)})
			}
		}
	}
	refused := len(calls)
	calls = append(calls,
		modeltest.ToolCall{Name: "grep", Arguments: `{"pattern":"hidden|fine"}`},
		modeltest.ToolCall{Name: "write", Arguments: `{"file_path":"hard.pem","contents":"x"}`},
		modeltest.ToolCall{Name: "delete_file", Arguments: `{"target_file":"file"}`},
		modeltest.ToolCall{Name: "read_file", Arguments: `{"target_file":".env"}`},
	)
	id := f.start(agentSpec(), `"Go."`)
	asked := f.awaitApproval(id, fmt.Sprint("a#", len(calls)+1))
	_, err := try(f.mimir, api.Decide, api.Decision{
		ID:      asked.ID,
		Approve: true,
		Edited:  new(fmt.Sprintf(`{"target_file":%q}`, outside)),
	})
	wantCode(t, "an edit that leads out of the roots", err, op.CodeInvalidParams)

	call(f.mimir, api.Decide, api.Decision{ID: asked.ID})
	f.finish(id)
	f.wantToolResults(append(
		slices.Repeat([]string{"outside the folders"}, refused),
		"inside.txt:1:fine", "have not read it", "Deleted", "denied",
	)...)

	kept, _ := os.ReadFile(outside)
	wantEqual(t, "the file outside the roots", string(kept), "hidden")
	wantLacks(t, "the tool results", fmt.Sprint(f.toolResults()), "hidden")
	f.wantFile("data/new.txt", "")
}

func TestLimitsActWhileTheAgentWorks(t *testing.T) {
	f := openForAgents(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if strings.HasPrefix(call.Prompt, "by turns") {
			return use("todo", fmt.Sprintf(`{"operation":"list","filters":{"turn":%d}}`, len(call.Messages)%4))
		}
		if strings.HasPrefix(call.Prompt, "again") {
			return use("read_file", `{"target_file":"a.txt"}`)
		}
		return use("read_file", fmt.Sprintf(`{"target_file":"a.txt","offset":%d}`, len(call.Messages)))
	}, map[string]string{"a.txt": strings.Repeat("some words\n", 500)})
	for config, want := range map[string][2]string{
		`"prompt":"again"`:          {"called read_file 3 times", "4"},
		`"prompt":"by turns"`:       {"called todo 3 times", "8"},
		`"max_tool_calls":5`:        {"limit of 5 tool calls", "6"},
		`"max_context_tokens":4000`: {"over the limit of 4000", "3"},
		`"max_total_tokens":3000`:   {"pass the limit of 3000", "2"},
	} {
		run := f.run(agentSpec(config, `"tools":["read_file","todo"]`), `"Go."`)
		f.expect(run, "error_code", api.CodeAgentLimit, "budget_counters.llm_calls", want[1])
		wantContains(t, fmt.Sprintf("the error with %v", config), at(run, "error"), want[0])
	}
}

func TestCallsWrittenAsTextAreRecoveredWhenTheyFit(t *testing.T) {
	const report = `In <tool_call> tags, {"name": "todo", "arguments": {"operation": "list"}} would list them.`
	play := modeltest.Play(
		say(`I will look. <tool_call>[{"name": "read_file", "arguments": {"target_file": "a.txt", `+
			`"limit": "1"}}]</tool_call>`),
		say("```json\n"+`{"name": "read_file", "parameters": {"path": "a.txt"}}`+"\n```"),
		say(`<tool_call>{"name": "read_file", </tool_call>`),
		say(report),
	)
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if call.Tools != nil {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: "scripted does not support tools"}
		}
		return play(ctx, call)
	}, map[string]string{"a.txt": "One\nTwo"})
	f.expect(f.run(agentSpec(`"code_mode":false`), `"Go."`), "final_state", report)

	calls := f.model.Calls()
	last := calls[len(calls)-1]
	for _, want := range []string{
		"<tool_response>\n     1|One\n[there is more",
		`"target_file" is required`,
		"must be valid JSON",
	} {
		wantContains(t, "the last prompt", last.Prompt, want)
		wantEqual(t, "model calls", len(calls), 5)
		wantContains(t, "the system prompt", last.System, `"name":"grep"`)
		wantLacks(t, "the system prompt", last.System, api.RunCodeTool)
	}
}

func TestAFetchIsApprovedAndStaysOnItsHost(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=latin1")
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}
		_, _ = io.WriteString(w, "<style>p{}</style><p>caf\xe9 &amp; tea</p>")
	}))
	defer site.Close()
	fetch := func(term string) modeltest.Reply { return use("web_search", fmt.Sprintf(`{"search_term":%q}`, term)) }
	f := openForAgents(t, modeltest.Play(fetch("best tea"), fetch(site.URL), fetch(site.URL+"/moved"), say("Done.")), nil)
	id := f.start(agentSpec(), `"Go."`)
	f.decide(id, "a#4", api.Decision{Approve: true, Rule: 2})
	f.finish(id)
	f.wantToolResults("only fetches a URL", "café & tea", "has moved to "+elsewhere.URL)
}
