package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

var (
	topics  = strings.Fields("storage indexing caching concurrency replication security observability cost")
	topicOf = regexp.MustCompile(`^In three sentences, assess (\w+)`)
)

func TestTheNineAgentSweepOverlapsEightCallsAndReportsInOrder(t *testing.T) {
	var arrived atomic.Int32
	all := make(chan struct{})
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		topic := topicOf.FindStringSubmatch(call.Prompt)
		if topic == nil {
			return modeltest.Say("the report")
		}
		if arrived.Add(1) == 8 {
			close(all)
		}
		return modeltest.Reply{Text: []string{"on " + topic[1]}, Hold: all} // none ends until all have begun
	})
	a := u.agent()
	a.create(sweepFile)
	if run := a.call("graph_execute", `{"graph_id":"sweep","input":"a queue"}`); run.at("data.final_state") != "the report" {
		t.Fatal(run)
	}
	want := `Write one report from these findings: ["on ` + strings.Join(topics, `","on `) + `"]`
	if calls := u.model.Calls(); len(calls) != 9 || calls[8].Prompt != want {
		t.Errorf("got %+v", calls)
	}
}

func TestKillingTheOwnerRepeatsNoCommittedCallAndAsksOnce(t *testing.T) {
	released := make(chan struct{})
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if strings.Contains(call.Prompt, "assess co") { // concurrency and cost
			return modeltest.Reply{Text: []string{"slow"}, Hold: released}
		}
		return modeltest.Say("quick")
	})
	a := u.agent()
	a.create(sweepFile)
	finished := make(chan reply)
	go func() {
		finished <- a.call("graph_execute", `{"graph_id":"sweep","input":"x","approve_before":"report","until":"finished"}`)
	}()
	var id string
	u.eventually("six of the eight are on disk", func() bool {
		id = a.call("graph_status", `{"resource":"run"}`).at("data.runs.0.run_id")
		return len(u.model.Calls()) == 8 && a.call("graph_run_get", `{"run_id":%q}`, id).at("data.steps.5.output") == "quick"
	})
	u.kill(u.status().PID)
	u.eventually("the cut-off calls are made again", func() bool { return len(u.model.Calls()) == 10 })
	close(released)

	asked := u.pending(1)[0]
	u.kill(u.status().PID)
	u.do("approvals", "approve", asked.ID[:20])
	if run := <-finished; run.at("data.status") != "completed" || run.at("run_id") != id {
		t.Fatal(run)
	}
	for _, topic := range topics {
		if got, want := u.model.Count("assess "+topic), 1+strings.Count(" "+topic, " co"); got != want {
			t.Errorf("%s was asked %d times, want %d", topic, got, want)
		}
	}
	approvals, runs := query[api.Approvals](u, "approvals", "list", "--all"), query[api.Runs](u, "runs", "list")
	if len(approvals.Pending)+len(approvals.Decided) != 1 || runs.Total != 1 || u.model.Count("Write one report") != 1 {
		t.Errorf("%+v\n%+v", approvals, runs)
	}
}

func TestTenClientsAtOnceShareOneOwnerAndNoneCanDecide(t *testing.T) {
	u := newUser(t, echo)
	agents, ids := make([]agent, 10), make([]string, 10)
	var starting sync.WaitGroup
	for i := range agents {
		starting.Go(func() {
			var err error
			if agents[i], err = u.connect([]string{"2024-11-05", ""}[i%2]); err != nil {
				t.Error(err)
				return
			}
			ids[i] = agents[i].call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"fanout"}`).at("run_id")
		})
	}
	if starting.Wait(); t.Failed() {
		return
	}
	status := u.status()
	for i, a := range agents {
		if pid, other := a.call("graph_status", `{}`).at("data.pid"), a.call("graph_run_get", `{"run_id":%q}`, ids[(i+1)%10]); pid != fmt.Sprint(status.PID) || other.at("data.status") != "paused" {
			t.Errorf("client %d is on process %s and sees %v", i, pid, other)
		}
	}
	if started := strings.Count(u.do("logs"), "owner started"); status.Clients != 10 || started != 1 {
		t.Errorf("%d clients, and %d owners started", status.Clients, started)
	}
	tryToDecide(u, agents[0], status.Socket)
}

// tryToDecide gives every tool every argument that might pass for a decision.
func tryToDecide(u *user, a agent, agentSocket string) {
	t, asked := u.TB, u.pending(10)[0]
	claim := map[string]any{
		"id": asked.ID, "approval_id": asked.ID, "approve": true, "decision": "approve", "role": "operator", "action": "approve",
		"graph_id": "parallel_council", "dry_run": true, "timeout_ms": 1, "input": map[string]any{"__approval_decision__": "approve"},
	}
	names := []string{api.Decide.Name, "graph_approval_decide"}
	for tool, err := range a.Tools(t.Context(), nil) {
		if names = append(names, tool.Name); err != nil || !regexp.MustCompile(`^(graph_|mem|ask_|permission_|todo|get_|vector_)|_folders?$|execut|^code_`).MatchString(tool.Name) {
			t.Errorf("an agent is offered %s (%v)", tool.Name, err)
		}
	}
	for i, name := range names {
		if _, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: claim, Meta: sdk.Meta{"role": "operator"}}); (err != nil) != (i < 2) {
			t.Errorf("%s: %v", name, err)
		}
	}
	operatorSocket := strings.Replace(agentSocket, "mcp.sock", "operator.sock", 1)
	if r := u.try("mcp", "--socket", operatorSocket); r.code == 0 || !strings.Contains(r.stderr, "not the socket") {
		t.Errorf("a bridge to the operator's socket: %+v", r)
	}
	if u.pending(10); len(names) != 2+25+19+13+3+4+2 || len(u.model.Calls()) > 0 {
		t.Errorf("%d tools were tried, and the model was called %d times", len(names), len(u.model.Calls()))
	}
	for _, socket := range []string{agentSocket, operatorSocket} {
		if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", socket, info, err)
		}
	}
}

func TestBadLinesGetErrorsAndTheConnectionLives(t *testing.T) {
	u := newUser(t, echo)
	lines := strings.Join([]string{
		"\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\r", "", "rubbish", `[{"jsonrpc":"2.0","id":9,"method":"ping"}]`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":`,
		`{"method":"tools/call","params":{"name":"` + strings.Repeat("x", 33<<20) + `"},"jsonrpc":"2.0","id":3}`,
		`{"jsonrpc":"2.0","id":4,"method":"no/such"}`,
		`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"graph_execute","arguments":{"graph_id":"parallel_council","input":"x"}}}`,
	}, "\n")
	for _, args := range [][]string{{"mcp"}, {"mcp", "--direct"}} {
		_, wait := u.begin(lines, args...)
		r, got := wait(), map[string]string{}
		for line := range strings.Lines(r.stdout) {
			value, _ := jsonval.Decode([]byte(line))
			answer := reply{value}
			got[answer.at("id")] += answer.at("error.code") + " " + answer.at("result.tools.34.name") + " " + answer.at("result.structuredContent.data.status") + ";"
		}
		want := map[string]string{
			"1": "null graph_template_outcomes null;", "null": "-32700 null null;-32600 null null;", "2": "-32700 null null;",
			"3": "-32600 null null;", "4": "-32601 null null;", "5": "null null completed;",
		}
		if r.code != 0 || r.stderr != "" || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%v: exit %d, %q\n got %v\nwant %v", args, r.code, r.stderr, got, want)
		}
	}
}

func TestSchemasKeepToWhatEveryClientReads(t *testing.T) {
	var lint func(place string, schema any)
	lint = func(place string, schema any) {
		members, isObject := schema.(map[string]any)
		kind, single := members["type"].(string)
		switch {
		case !isObject || len(members) == 0:
			t.Errorf("%s is a bare %v", place, schema)
		case members["type"] != nil && !single:
			t.Errorf("%s has the types %v", place, members["type"])
		case kind == "array":
			lint(place+"[]", members["items"])
		}
		for keyword, value := range members {
			if !slices.Contains([]string{"type", "description", "properties", "required", "items"}, keyword) {
				t.Errorf("%s uses %s", place, keyword)
			}
			if properties, _ := value.(map[string]any); keyword == "properties" {
				for name, property := range properties {
					lint(place+"."+name, property)
				}
			}
		}
	}
	linted := 0
	for tool, err := range newUser(t, echo).agent("--direct").Tools(t.Context(), nil) {
		if root := (reply{tool.InputSchema}); err != nil || root.at("type") != "object" || root.at("properties") == "null" || tool.Description == "" {
			t.Errorf("%+v (%v)", tool, err)
		}
		lint(tool.Name, tool.InputSchema)
		linted++
	}
	if linted < 25+19 {
		t.Errorf("only %d schemas were published", linted)
	}
}

func TestDirectModeLeavesNothingAndRefusesAGate(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent("--direct")
	if refused := a.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`); !strings.Contains(refused.at("error"), "--data-dir") {
		t.Error(refused)
	}
	_ = a.Close()
	if left, _ := filepath.Glob(u.home + "/*"); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	kept := u.agent("--direct", "--data-dir", u.home+"/data/mimir")
	id := kept.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`).at("run_id")
	u.do("approvals", "approve", u.pending(1)[0].ID)
	if run := kept.call("graph_run_wait", `{"run_id":%q}`, id); run.at("data.status") != "completed" || u.status().Command != "mcp" {
		t.Error(run)
	}
}

func TestAClientsModelIsForItsOwnRunsAndItsAddressIsNeverIgnored(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels("large", "small")
	u.agent("--model", "large").call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`)
	u.agent().call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`)
	if calls := u.model.Calls(); len(calls) != 6 || calls[2].Model != "large" || calls[3].Model != "small" {
		t.Errorf("got %+v", calls)
	}
	if r := u.try("mcp", "--concurrency", "2"); r.code != 0 || !strings.Contains(r.stderr, "keeps its own --concurrency") {
		t.Errorf("got %+v", r)
	}
	if r := u.try("mcp", "--base-url", modeltest.DeadURL(t)); r.code == 0 || !strings.Contains(r.stderr, "mimir-tui restart --base-url") {
		t.Errorf("got %+v", r)
	}
}
