package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/approval"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

var use, say = modeltest.Use, modeltest.Say

// crew is a Mimir whose runs start in a folder with these files.
func crew(t *testing.T, script modeltest.Script, files map[string]string) tree {
	m := open(t, script)
	m.config.ConfigDir, m.config.Agents.Environment = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	return m.tree(files)
}

func (t tree) holds(name, want string) {
	t.Helper()
	if got, err := os.ReadFile(t.path(name)); string(got) != want || (err != nil) != (want == "") {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (m *mimir) decide(id, path string, decision api.Decision) {
	m.Helper()
	decision.ID = m.asked(id, path).ID
	call(m, api.Decide, decision)
}

// results returns what the model was last told of each call.
func (m *mimir) results() (told []string) {
	calls := m.model.Calls()
	for _, message := range calls[len(calls)-1].Messages {
		if message.Role == "tool" {
			told = append(told, message.Content)
		}
	}
	return told
}

func (m *mimir) told(parts ...string) {
	m.Helper()
	results := m.results()
	for i, part := range parts {
		if len(results) != len(parts) || !strings.Contains(results[i], part) {
			m.Fatalf("result %d should hold %q: %q", i, part, results)
		}
	}
}

func agentSpec(config ...string) string {
	return spec("a>END", node("a", "agent", strings.Join(config, ",")))
}

func TestAnAgentWorksThroughEitherProviderAsTheOperatorDecides(t *testing.T) {
	for _, path := range []string{"", "/openai"} {
		f := crew(t, modeltest.Play(
			modeltest.Reply{Calls: []modeltest.ToolCall{{Name: "list_dir", Arguments: `{"target_directory":"."}`}, {Name: "grep", Arguments: `{"pattern":"T.o","type":"txt"}`}}},
			use("search_replace", `{"file_path":"a.txt","old_string":"One\nTwo","new_string":"1\n2"}`),
			use("run_terminal_cmd", `{"command":"echo x >> log; wc -l < log"}`), use("run_terminal_cmd", `{"command":"echo x >> log; wc -l < log"}`),
			use("write", `{"file_path":"new/b.txt","contents":"draft"}`), use("delete_file", `{"target_file":"a.txt"}`),
			use("read_file", `{"target_file":"a.txt","offset":2}`), use("memory_node", `{"operation":"add","properties":{"title":"Done"}}`), say("All done."),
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
		f.told("sub/\na.txt", "a.txt:2:Two", "Replaced 1 of 1", "1", "2", "changed the arguments", "denied this. Keep it.", "     2|2", `"title":"Done"`)
		f.holds("a.txt", "1\r\n2\r\n")
		f.holds("new/b.txt", "edited")
		if first := f.model.Calls()[0]; len(first.Tools) != 18 || !strings.Contains(first.System, api.RunCodeTool) || !call(f.mimir, api.VerifyRun, api.Ref{ID: id}).Sound() {
			t.Errorf("%+v", first)
		}
		// What was allowed for one run is asked again in the next.
		again := call(f.mimir, api.ForkRun, api.Fork{RunID: id, Step: "a#3"}).ID
		f.decide(again, "a#7", api.Decision{})
	}
}

func TestNoPathLeadsOutOfTheRoots(t *testing.T) {
	var calls []modeltest.ToolCall
	f := crew(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Play(modeltest.Reply{Calls: calls}, say("Done."))(ctx, call)
	}, map[string]string{"inside.txt": "fine", ".env": "KEY=hidden"})
	outside := f.file("secret.txt", "hidden")
	f.config.DataDir, f.config.Agents.Allowed = f.path("data"), []string{"write", "search_replace", "delete_file"}
	f.restart()
	f.write("data/token.txt", "hidden")
	for link, target := range map[string]string{"file": outside, "folder": outside + "/..", "own": "data", "dangling": "data/new.txt", "away": outside + ".new"} {
		_ = os.Symlink(target, f.path(link))
	}
	_ = os.Link(outside, f.path("hard.pem"))
	paths := []string{outside, "../002/secret.txt", "file", "folder/secret.txt", "folder/new.txt", "data/token.txt", "own/token.txt", "x/../data/new.txt", "dangling", "away", "..", "/"}
	for _, path := range paths {
		for _, tool := range []string{"read_file", "write", "search_replace", "list_dir", "grep", "delete_file"} {
			if tool != "delete_file" || strings.ContainsAny(path, "./") { // a link itself may go
				calls = append(calls, modeltest.ToolCall{Name: tool, Arguments: fmt.Sprintf(
					`{"target_file":%q,"file_path":%[1]q,"target_directory":%[1]q,"path":%[1]q,"pattern":".","contents":"x","old_string":"hidden","new_string":"x"}`, path)})
			}
		}
	}
	refused := len(calls)
	calls = append(calls, modeltest.ToolCall{Name: "grep", Arguments: `{"pattern":"hidden|fine"}`}, modeltest.ToolCall{Name: "write", Arguments: `{"file_path":"hard.pem","contents":"x"}`},
		modeltest.ToolCall{Name: "delete_file", Arguments: `{"target_file":"file"}`}, modeltest.ToolCall{Name: "read_file", Arguments: `{"target_file":".env"}`})
	id := f.start(agentSpec(), `"Go."`)
	asked := f.asked(id, fmt.Sprint("a#", len(calls)+1))
	if _, err := try(f.mimir, api.Decide, api.Decision{ID: asked.ID, Approve: true, Edited: new(fmt.Sprintf(`{"target_file":%q}`, outside))}); !op.HasCode(err, op.CodeInvalidParams) {
		t.Errorf("an edit that leads out: %v", err)
	}
	call(f.mimir, api.Decide, api.Decision{ID: asked.ID})
	f.finish(id)
	f.told(append(slices.Repeat([]string{"outside the folders"}, refused), "inside.txt:1:fine", "have not read it", "Deleted", "denied")...)
	if kept, _ := os.ReadFile(outside); string(kept) != "hidden" || strings.Contains(fmt.Sprint(f.results()), "hidden") {
		t.Errorf("%q, %q", kept, f.results())
	}
	f.holds("data/new.txt", "")
}

func TestLimitsActWhileTheAgentWorks(t *testing.T) {
	f := crew(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if strings.HasPrefix(call.Prompt, "by turns") {
			return use("todo", fmt.Sprintf(`{"operation":"list","filters":{"turn":%d}}`, len(call.Messages)%4))
		} else if strings.HasPrefix(call.Prompt, "again") {
			return use("read_file", `{"target_file":"a.txt"}`)
		}
		return use("read_file", fmt.Sprintf(`{"target_file":"a.txt","offset":%d}`, len(call.Messages)))
	}, map[string]string{"a.txt": strings.Repeat("some words\n", 500)})
	for config, want := range map[string][2]string{
		`"prompt":"again"`: {"called read_file 3 times", "4"}, `"prompt":"by turns"`: {"called todo 3 times", "8"}, `"max_tool_calls":5`: {"limit of 5 tool calls", "6"},
		`"max_context_tokens":4000`: {"over the limit of 4000", "3"}, `"max_total_tokens":3000`: {"pass the limit of 3000", "2"},
	} {
		run := f.run(agentSpec(config, `"tools":["read_file","todo"]`), `"Go."`)
		if f.expect(run, "error_code", api.CodeAgentLimit, "budget_counters.llm_calls", want[1]); !strings.Contains(at(run, "error"), want[0]) {
			t.Errorf("%s: %s", config, at(run, "error"))
		}
	}
}

func TestCallsWrittenAsTextAreRecoveredWhenTheyFit(t *testing.T) {
	const report = `In <tool_call> tags, {"name": "todo", "arguments": {"operation": "list"}} would list them.`
	play := modeltest.Play(
		say(`I will look. <tool_call>[{"name": "read_file", "arguments": {"target_file": "a.txt", "limit": "1"}}]</tool_call>`),
		say("```json\n"+`{"name": "read_file", "parameters": {"path": "a.txt"}}`+"\n```"), say(`<tool_call>{"name": "read_file", </tool_call>`),
		say(report))
	f := crew(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if call.Tools != nil {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: "scripted does not support tools"}
		}
		return play(ctx, call)
	}, map[string]string{"a.txt": "One\nTwo"})
	f.expect(f.run(agentSpec(`"code_mode":false`), `"Go."`), "final_state", report)
	calls := f.model.Calls()
	last := calls[len(calls)-1]
	for _, want := range []string{"<tool_response>\n     1|One\n[there is more", `"target_file" is required`, "must be valid JSON"} {
		if !strings.Contains(last.Prompt, want) || len(calls) != 5 || !strings.Contains(last.System, `"name":"grep"`) || strings.Contains(last.System, api.RunCodeTool) {
			t.Errorf("want %q in %d calls: %+v", want, len(calls), last)
		}
	}
}

func TestAFetchIsApprovedAndStaysOnItsHost(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "text/html; charset=latin1"); r.URL.Path == "/moved" {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}
		_, _ = io.WriteString(w, "<style>p{}</style><p>caf\xe9 &amp; tea</p>")
	}))
	defer site.Close()
	fetch := func(term string) modeltest.Reply { return use("web_search", fmt.Sprintf(`{"search_term":%q}`, term)) }
	f := crew(t, modeltest.Play(fetch("best tea"), fetch(site.URL), fetch(site.URL+"/moved"), say("Done.")), nil)
	id := f.start(agentSpec(), `"Go."`)
	f.decide(id, "a#4", api.Decision{Approve: true, Rule: 2})
	f.finish(id)
	f.told("only fetches a URL", "café & tea", "has moved to "+elsewhere.URL)
}

// pidIn waits for a command to write its child's id.
func (t tree) pidIn(name string) (pid int) {
	t.Helper()
	t.eventually(func() bool {
		text, _ := os.ReadFile(t.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

// dead counts a zombie, since not every container reaps them.
func dead(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return approval.Gone(pid) || strings.Contains(string(status), ") Z ")
}

func TestCancelKillsAllThatACommandStarted(t *testing.T) {
	f := crew(t, modeltest.Play(use("run_terminal_cmd", `{"command":"yes"}`), use("run_terminal_cmd", `{"command":"echo no >&2; exit 3"}`),
		use("run_terminal_cmd", `{"command":"echo $$ > server; exec sleep 300","is_background":true}`),
		use("run_terminal_cmd", `{"command":"trap '' TERM; sleep 300 & echo $! > child; wait"}`)), nil)
	f.config.Agents.Allowed = []string{"run_terminal_cmd"}
	f.restart()
	id := f.start(agentSpec(), `"Go."`)
	server, child := f.pidIn("server"), f.pidIn("child")
	if f.told("killed after 10 MiB", "no\nError: exit status 3", "in the background"); dead(server) || dead(child) {
		t.Fatal("they should be running")
	}
	call(f.mimir, api.CancelRun, api.Ref{ID: id})
	f.eventually(func() bool { return dead(server) && dead(child) })
}

func TestAPauseStopsAnAgentBetweenPartsAndAWaitFreesItsPlace(t *testing.T) {
	f := crew(t, modeltest.Play(use("write", `{"file_path":"a.txt","contents":"x"}`), say("Done.")), nil)
	id := f.start(specWith(`"max_parallelism":1,`, "a>b a>c", node("b", "agent", `"output_key":"b"`), node("c", "agent", `"output_key":"c"`)), `"Go."`)
	f.asked(id, "c#2")
	call(f.mimir, api.PauseRun, api.Ref{ID: id})
	f.decide(id, "b#2", api.Decision{Approve: true})
	f.await(id, "b:queued")
	f.holds("a.txt", "")
	f.restart()
	call(f.mimir, api.ResumeRun, api.Ref{ID: id})
	f.decide(id, "c#2", api.Decision{})
	f.expect(f.finish(id), "state.b", "Done.", "budget_counters.llm_calls", "4")
	f.holds("a.txt", "x")
}

func TestNoScriptOrAgentCanDecide(t *testing.T) {
	var asked api.Approval
	f := crew(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		arguments := fmt.Sprintf(`{"id":%q,"approve":true}`, asked.ID)
		return modeltest.Play(use(api.Decide.Name, arguments),
			use(api.RunCodeTool, `{"code":`+string(jsonval.Encode(`return (Mimir as any)["approval" + "Decide"](`+arguments+`)`))+`}`), say("Done."))(ctx, call)
	}, nil)
	asked = f.asked(f.start(spec("", node("a", "human_approval", "")), ""), "a")
	f.run(agentSpec(), `"Go."`)
	f.told("you have no tool", "PCTX execution failed")
	if types := call(f.mimir, api.GetCodeMode, op.None{}).Types; strings.Contains(types, "Decide(") || call(f.mimir, api.GetApproval, api.Ref{ID: asked.ID}).Status != api.ApprovalPending {
		t.Error("it could be decided")
	}
}

func TestACodeNodeRunsAgainOnlyIfAllWasUndone(t *testing.T) {
	m := coder(t, obedient)
	m.store("slow", spec("", llm("a", "hang")))
	codeSpec := func(source string) string {
		return spec("a>END", node("a", "code", `"code":`+string(jsonval.Encode(source))))
	}
	m.expect(m.run(codeSpec("return input.n * 2"), `{"n":21}`), "final_state", "42")
	m.expect(m.run(codeSpec("\nthrow new Error('no')"), ""), "error_code", api.CodeScriptFailed)

	waited := m.start(spec("", node("a", "human_approval", "")), "")
	undoable := m.start(codeSpec(fmt.Sprintf(`await Mimir.todo({operation: "create", title: "Once"});
		await Mimir.graphRunWait({run_id: %q, until: "finished"}); return (await Mimir.todo({operation: "list"})).count`, waited)), "")
	lasting := m.start(codeSpec(`await Mimir.graphExecute({graph_id: "slow"})`), "")
	m.eventually(func() bool {
		return m.model.Count("hang") > 0 && at(m.mustTool("todo", `{"operation":"list"}`), "count") == "1"
	})
	m.restart()
	m.decide(waited, "a", api.Decision{Approve: true})
	m.expect(m.finish(undoable), "final_state", "1")
	m.expect(m.finish(lasting), "error_code", api.CodeScriptCutOff)
}

func TestAnAgentHearsOfWhatHappenedWhileItWasHeld(t *testing.T) {
	f := crew(t, modeltest.Play(use("run_terminal_cmd", `{"command":"sleep 300","is_background":true}`), use("write", `{"file_path":"a.txt","contents":"x"}`),
		use(api.RunCodeTool, `{"code":"await Mimir.memoryClear({type: 'ALL'})"}`), say("Done.")), nil)
	id := f.start(agentSpec(), `"Go."`)
	f.decide(id, "a#2", api.Decision{Approve: true})
	f.asked(id, "a#4")
	call(f.mimir, api.PauseRun, api.Ref{ID: id})
	f.decide(id, "a#4", api.Decision{Approve: true})
	f.write("a.txt", "mine")
	f.await(id, "a:queued")
	call(f.mimir, api.ResumeRun, api.Ref{ID: id})
	f.finish(id)
	f.told("It has ended since", "have not read it", "is not open to this caller")
	f.holds("a.txt", "mine")
}

func TestCancellingARunEndsTheRunsThatItsScriptStarted(t *testing.T) {
	m := coder(t, obedient)
	m.store("slow", spec("", llm("a", "hang")))
	id := m.start(spec("", node("a", "code", `"code":"await Mimir.graphExecute({graph_id: 'slow'})"`)), "")
	m.eventually(func() bool { return m.model.Count("hang") > 0 })
	call(m, api.CancelRun, api.Ref{ID: id})
	m.until(func(s api.Status) bool { return s.Working == 0 })
}
