package main

// These follow somebody who comes from agent-graph-mcp and keeps their flags.

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

func TestABareToolsListIsAnsweredWithExactlyThe25(t *testing.T) {
	u := newUser(t, echo)
	want := strings.Fields(`approval_get approval_list approval_request create execute inspect list policy_check render
		run_cancel run_checkpoint run_events run_get run_receipt run_resume run_start run_state run_wait
		source_witness_capture source_witness_get status
		template_candidates template_instantiate template_list template_outcomes`)
	for _, args := range [][]string{{"mcp", "--direct", "--tools", "graph"}, {"mcp", "--tools", "graph"}} {
		_, wait := u.start(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n", args...)
		answer, _ := jsonval.Decode([]byte(wait().stdout))
		tools, _ := jsonval.Descend(answer, "result.tools")
		var names, changing []string
		for _, tool := range tools.([]any) {
			name := strings.TrimPrefix((reply{tool}).at("name"), "graph_")
			names = append(names, name)
			if (reply{tool}).at("annotations.readOnlyHint") != "true" {
				changing = append(changing, name+":"+(reply{tool}).at("annotations.destructiveHint"))
			}
		}
		const changes = "approval_request:false create:false execute:false run_cancel:true run_checkpoint:false " +
			"run_resume:false run_start:false source_witness_capture:false"
		wantEqual(t, fmt.Sprint("the tools of ", args), strings.Join(names, " "), strings.Join(want, " "))
		wantEqual(t, "the number of tools", len(names), 25)
		wantEqual(t, "the tools that change something", strings.Join(changing, " "), changes)
	}
	r := u.run("mcp", "--tools", "grpah")
	wantExit(t, r, exitUsage)
	wantContains(t, r.stderr, "one of graph")
}

func TestThePeersFlagsWork(t *testing.T) {
	u := newUser(t, echo)
	key := u.write("key", strings.Repeat("k", 32))
	u.env = append(u.env, "AGENT_GRAPH_INTEGRITY_KEY_PATH="+key)
	a := u.agent("--direct", "--base-url", u.model.URL+"/api/chat", "--model", modeltest.Model,
		"--data-dir", u.home+"/kept", "--max-graphs", "1", "--require-integrity-key")
	a.createGraph(sweepFile)
	wantAt(t, a.call("graph_create", `{"template":{"id":"parallel_council"}}`), "error_code", "CAPACITY_EXHAUSTED")
	id := a.call("graph_execute", `{"graph_id":"sweep","input":"x"}`).at("run_id")
	_ = a.Close()
	wantContains(t, u.mustRun("runs", "verify", id, "--data-dir", u.home+"/kept", "--integrity-key", key), "verified")
	wantAt(t, u.agent("--direct", "--ephemeral").call("graph_status", `{}`), "data.storage_class", "process_local")
	socket := u.home + "/run/mcp.sock"
	status := u.agent("--socket", socket, "--connect-timeout-ms", "2000").call("graph_status", `{}`)
	wantAt(t, status, "ok", "true")
	wantEqual(t, "the socket", u.status().Socket, socket)
	for want, args := range map[string][]string{
		"give one of them": {"mcp", "--direct", "--ephemeral", "--data-dir", u.home},
		"from 1 to 1024":   {"mcp", "--max-graphs", "1025"},
		"needs 32":         {"mcp", "--direct", "--integrity-key", u.write("short", "k")},
	} {
		r := u.run(args...)
		wantNonzeroExit(t, r)
		wantContains(t, r.stderr, want)
	}
}

func TestTheAPIKeyIsSentInEveryModeAndAppearsNowhere(t *testing.T) {
	const key = "plain-key-7f3a9c"
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if call.Prompt == "fail" {
			return modeltest.Reply{Status: 401, Error: "bad key: " + call.Authorization}
		}
		return modeltest.Say("fine")
	})
	u.env = append(u.env, "AGENT_GRAPH_API_KEY="+key, "MIMIR_LOG_LEVEL=debug")
	var output strings.Builder
	for _, a := range []agent{u.agent("--direct"), u.agent()} {
		a.call("graph_create", `{"spec":%s}`, oneNode(""))
		for _, input := range []string{"fail", "pass"} {
			run := a.call("graph_execute", `{"graph_id":"one","input":%q}`, input)
			id := run.at("run_id")
			output.WriteString(run.at("data"))
			output.WriteString(a.call("graph_run_events", `{"run_id":%q}`, id).at("data"))
			output.WriteString(a.call("graph_run_receipt", `{"run_id":%q}`, id).at("data"))
		}
		output.WriteString(a.call("graph_status", `{}`).at("data"))
		output.WriteString(a.call("graph_policy_check", `{"graph_id":"one"}`).at("data"))
	}
	output.WriteString(u.mustRun("status", "--json"))
	u.mustRun("stop")
	_ = filepath.WalkDir(u.home+"/data", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) //nolint:gosec // the test's own folder
		output.Write(content)
		return nil
	})
	calls := u.model.Calls()
	mustEqual(t, "model calls", len(calls), 4)
	wantEqual(t, "the key in direct mode", calls[0].Authorization, "Bearer "+key)
	wantEqual(t, "the key through the owner", calls[3].Authorization, "Bearer "+key)
	all := output.String()
	wantAbsent(t, all, key)
	wantContains(t, all, "bad key")
	wantContains(t, all, "a step failed")
}

func TestAResultOfMegabytesArrives(t *testing.T) {
	skipIfShort(t)
	a := newUser(t, echo).agent()
	a.call("graph_create", `{"spec":{"name":"echo","entry":"a","nodes":[{"id":"a","type":"passthrough"}]}}`)
	large := strings.Repeat("x", 2<<20)
	ran := a.call("graph_execute", `{"graph_id":"echo","input":%q,"full":true}`, large)
	wantSame(t, "the result", ran.at("data.final_state"), large)
}
