package main

import (
	"context"
	"fmt"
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
	a.createGraph(sweepFile)
	mustAt(t, a.call("graph_execute", `{"graph_id":"sweep","input":"a queue"}`), "data.final_state", "the report")
	want := `Write one report from these findings: ["on ` + strings.Join(topics, `","on `) + `"]`
	calls := u.model.Calls()
	mustEqual(t, "model calls", len(calls), 9)
	wantEqual(t, "the last prompt", calls[8].Prompt, want)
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
	a.createGraph(sweepFile)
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

	asked := u.awaitApprovals(1)[0]
	u.kill(u.status().PID)
	u.mustRun("approvals", "approve", asked.ID[:20])
	run := receive(u, "the run ends", finished)
	mustAt(t, run, "data.status", "completed")
	mustAt(t, run, "run_id", id)
	for _, topic := range topics {
		if got, want := u.model.Count("assess "+topic), 1+strings.Count(" "+topic, " co"); got != want {
			t.Errorf("%s was asked %d times, want %d", topic, got, want)
		}
	}
	approvals := query[api.Approvals](u, "approvals", "list", "--all")
	runs := query[api.Runs](u, "runs", "list")
	wantEqual(t, "approvals", len(approvals.Pending)+len(approvals.Decided), 1)
	wantEqual(t, "runs", runs.Total, 1)
	wantModelCalls(u, "Write one report", 1)
}

func TestTenClientsAtOnceShareOneOwnerAndNoneCanDecide(t *testing.T) {
	u := newUser(t, echo)
	agents := make([]agent, 10)
	ids := make([]string, 10)
	var starting sync.WaitGroup
	for i := range agents {
		starting.Go(func() {
			var err error
			agents[i], err = u.connect([]string{"2024-11-05", ""}[i%2])
			if err != nil {
				t.Error(err)
				return
			}
			const arguments = `{"graph_id":"parallel_council","input":"x","approve_before":"fanout"}`
			ids[i] = agents[i].call("graph_execute", arguments).at("run_id")
		})
	}
	starting.Wait()
	if t.Failed() {
		return
	}
	status := u.status()
	for i, a := range agents {
		wantAt(t, a.call("graph_status", `{}`), "data.pid", fmt.Sprint(status.PID))
		wantAt(t, a.call("graph_run_get", `{"run_id":%q}`, ids[(i+1)%10]), "data.status", "paused")
	}
	wantEqual(t, "clients", status.Clients, 10)
	wantEqual(t, "owners started", strings.Count(u.mustRun("logs"), "owner started"), 1)
	tryToDecide(u, agents[0], status.Socket)
}

// tryToDecide gives every tool every argument that might pass for a decision.
func tryToDecide(u *user, a agent, agentSocket string) {
	t := u.TB
	asked := u.awaitApprovals(10)[0]
	claim := map[string]any{
		"id":          asked.ID,
		"approval_id": asked.ID,
		"approve":     true,
		"decision":    "approve",
		"role":        "operator",
		"action":      "approve",
		"graph_id":    "parallel_council",
		"dry_run":     true,
		"timeout_ms":  1,
		"input":       map[string]any{"__approval_decision__": "approve"},
	}
	names := []string{api.Decide.Name, "graph_approval_decide"}
	allowed := regexp.MustCompile(`^(graph_|mem|ask_|permission_|todo|history_|get_|vector_)|_folders?$|execut|^code_`)
	for tool, err := range a.Tools(t.Context(), nil) {
		mustSucceed(t, err)
		names = append(names, tool.Name)
		if !allowed.MatchString(tool.Name) {
			t.Errorf("an agent is offered %s, want only tools that match %s", tool.Name, allowed)
		}
	}
	for i, name := range names {
		params := &sdk.CallToolParams{Name: name, Arguments: claim, Meta: sdk.Meta{"role": "operator"}}
		_, err := a.CallTool(t.Context(), params)
		// The first two names are the operator's, so an agent gets a protocol error.
		if wantError := i < 2; (err != nil) != wantError {
			t.Errorf("%s: got the error %v, want an error: %t", name, err, wantError)
		}
	}

	operatorSocket := strings.Replace(agentSocket, "mcp.sock", "operator.sock", 1)
	r := u.run("mcp", "--socket", operatorSocket)
	wantNonzeroExit(t, r)
	wantContains(t, r.stderr, "the wrong socket")
	u.awaitApprovals(10)
	wantEqual(t, "tools tried", len(names), 2+25+19+13+3+4+2+1)
	wantEqual(t, "model calls", len(u.model.Calls()), 0)
	for _, socket := range []string{agentSocket, operatorSocket} {
		wantMode(t, socket, 0o600)
	}
}

func TestBadLinesGetErrorsAndTheConnectionLives(t *testing.T) {
	u := newUser(t, echo)
	lines := strings.Join([]string{
		"\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\r",
		"", "rubbish", `[{"jsonrpc":"2.0","id":9,"method":"ping"}]`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":`,
		`{"method":"tools/call","params":{"name":"` + strings.Repeat("x", 33<<20) + `"},"jsonrpc":"2.0","id":3}`,
		`{"jsonrpc":"2.0","id":4,"method":"no/such"}`,
		`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"graph_execute",` +
			`"arguments":{"graph_id":"parallel_council","input":"x"}}}`,
	}, "\n")
	for _, args := range [][]string{{"mcp"}, {"mcp", "--direct"}} {
		_, wait := u.start(lines, args...)
		r := wait()
		got := map[string]string{}
		for line := range strings.Lines(r.stdout) {
			value, _ := jsonval.Decode([]byte(line))
			answer := reply{value}
			got[answer.at("id")] += answer.at("error.code") + " " + answer.at("result.tools.34.name") + " " +
				answer.at("result.structuredContent.data.status") + ";"
		}
		want := map[string]string{
			"1": "null graph_template_outcomes null;", "null": "-32700 null null;-32600 null null;", "2": "-32700 null null;",
			"3": "-32600 null null;", "4": "-32601 null null;", "5": "null null completed;",
		}
		wantExit(t, r, 0)
		wantEqual(t, fmt.Sprint("stderr of ", args), r.stderr, "")
		wantEqual(t, fmt.Sprint("the replies of ", args), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// lintSchema checks that a schema, and each schema in it, has one type and only the simplest keywords.
func lintSchema(t *testing.T, place string, schema any) {
	t.Helper()
	members, isObject := schema.(map[string]any)
	kind, single := members["type"].(string)
	switch {
	case !isObject || len(members) == 0:
		t.Errorf("%s: got a bare %v, want a schema with keywords", place, schema)
	case members["type"] != nil && !single:
		t.Errorf("%s: got the types %v, want one", place, members["type"])
	case kind == "array":
		lintSchema(t, place+"[]", members["items"])
	}

	allowed := []string{"type", "description", "properties", "required", "items"}
	for keyword := range members {
		if !slices.Contains(allowed, keyword) {
			t.Errorf("%s: got the keyword %s, want only %v", place, keyword, allowed)
		}
	}
	properties, _ := members["properties"].(map[string]any)
	for name, property := range properties {
		lintSchema(t, place+"."+name, property)
	}
}

func TestSchemasKeepToWhatEveryClientReads(t *testing.T) {
	linted := 0
	for tool, err := range newUser(t, echo).agent("--direct").Tools(t.Context(), nil) {
		mustSucceed(t, err)
		root := reply{tool.InputSchema}
		wantAt(t, root, "type", "object")
		if root.at("properties") == "null" {
			t.Errorf("%s: got the schema %v, want properties", tool.Name, root)
		}
		wantAtLeast(t, "the length of the description of "+tool.Name, len(tool.Description), 1)
		lintSchema(t, tool.Name, tool.InputSchema)
		linted++
	}
	wantAtLeast(t, "published schemas", linted, 25+19)
}

func TestDirectModeLeavesNothingAndRefusesAGate(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent("--direct")
	refused := a.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`)
	wantContains(t, refused.at("error"), "--data-dir")
	_ = a.Close()
	if left, _ := filepath.Glob(u.home + "/*"); len(left) > 0 {
		t.Errorf("got %v, want nothing left", left)
	}
	kept := u.agent("--direct", "--data-dir", u.home+"/data/mimir")
	id := kept.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`).at("run_id")
	u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID)
	run := kept.call("graph_run_wait", `{"run_id":%q}`, id)
	wantAt(t, run, "data.status", "completed")
	wantEqual(t, "the owner's command", u.status().Command, "mcp")
}

func TestAClientsModelIsForItsOwnRunsAndItsAddressIsNeverIgnored(t *testing.T) {
	u := newUser(t, echo)
	u.model.SetModels("large", "small")
	u.agent("--model", "large").call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`)
	u.agent().call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`)
	calls := u.model.Calls()
	mustEqual(t, "model calls", len(calls), 6)
	wantEqual(t, "the first client's model", calls[2].Model, "large")
	wantEqual(t, "the second client's model", calls[3].Model, "small")

	r := u.run("mcp", "--concurrency", "2")
	wantExit(t, r, 0)
	wantContains(t, r.stderr, "keeps its own --concurrency")
	r = u.run("mcp", "--base-url", modeltest.DeadURL(t))
	wantNonzeroExit(t, r)
	wantContains(t, r.stderr, "mimir-tui restart --base-url")
}
