package main

// These follow somebody who comes from agent-graph-mcp and keeps their flags.

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

func TestABareToolsListIsAnsweredWithExactlyThe25(t *testing.T) {
	u := newUser(t, echo)
	want := strings.Fields(`approval_get approval_list approval_request create execute inspect list policy_check render run_cancel run_checkpoint
		run_events run_get run_receipt run_resume run_start run_state run_wait source_witness_capture source_witness_get status
		template_candidates template_instantiate template_list template_outcomes`)
	for _, args := range [][]string{{"mcp", "--direct", "--tools", "graph"}, {"mcp", "--tools", "graph"}} {
		_, wait := u.begin(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n", args...)
		answer, _ := jsonval.Decode([]byte(wait().stdout))
		tools, _ := jsonval.Descend(answer, "result.tools")
		var names, changing []string
		for _, tool := range tools.([]any) {
			name := strings.TrimPrefix((reply{tool}).at("name"), "graph_")
			if names = append(names, name); (reply{tool}).at("annotations.readOnlyHint") != "true" {
				changing = append(changing, name+":"+(reply{tool}).at("annotations.destructiveHint"))
			}
		}
		const changes = "approval_request:false create:false execute:false run_cancel:true run_checkpoint:false run_resume:false run_start:false source_witness_capture:false"
		if !slices.Equal(names, want) || len(names) != 25 || strings.Join(changing, " ") != changes {
			t.Errorf("%v: %v\n%v", args, names, changing)
		}
	}
	if r := u.try("mcp", "--tools", "grpah"); r.code != exitUsage || !strings.Contains(r.stderr, "one of graph") {
		t.Errorf("%+v", r)
	}
}

func TestThePeersFlagsWork(t *testing.T) {
	u := newUser(t, echo)
	key := u.write("key", strings.Repeat("k", 32))
	u.env = append(u.env, "AGENT_GRAPH_INTEGRITY_KEY_PATH="+key)
	a := u.agent("--direct", "--base-url", u.model.URL+"/api/chat", "--model", modeltest.Model, "--data-dir", u.home+"/kept", "--max-graphs", "1", "--require-integrity-key")
	a.create(sweepFile)
	if full := a.call("graph_create", `{"template":{"id":"parallel_council"}}`); full.at("error_code") != "CAPACITY_EXHAUSTED" {
		t.Error(full)
	}
	id := a.call("graph_execute", `{"graph_id":"sweep","input":"x"}`).at("run_id")
	_ = a.Close()
	if verdict := u.do("runs", "verify", id, "--data-dir", u.home+"/kept", "--integrity-key", key); !strings.Contains(verdict, "verified") {
		t.Error(verdict)
	}
	if status := u.agent("--direct", "--ephemeral").call("graph_status", `{}`); status.at("data.storage_class") != "process_local" {
		t.Error(status)
	}
	socket := u.home + "/run/mcp.sock"
	if status := u.agent("--socket", socket, "--connect-timeout-ms", "2000").call("graph_status", `{}`); status.at("ok") != "true" || u.status().Socket != socket {
		t.Error(status)
	}
	for want, args := range map[string][]string{
		"give one of them": {"mcp", "--direct", "--ephemeral", "--data-dir", u.home},
		"from 1 to 1024":   {"mcp", "--max-graphs", "1025"},
		"needs 32":         {"mcp", "--direct", "--integrity-key", u.write("short", "k")},
	} {
		if r := u.try(args...); r.code == 0 || !strings.Contains(r.stderr, want) {
			t.Errorf("%v: %+v", args, r)
		}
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
	var said strings.Builder
	for _, a := range []agent{u.agent("--direct"), u.agent()} {
		a.call("graph_create", `{"spec":%s}`, oneNode(""))
		for _, input := range []string{"fail", "pass"} {
			run := a.call("graph_execute", `{"graph_id":"one","input":%q}`, input)
			id := run.at("run_id")
			said.WriteString(run.at("data") + a.call("graph_run_events", `{"run_id":%q}`, id).at("data") + a.call("graph_run_receipt", `{"run_id":%q}`, id).at("data"))
		}
		said.WriteString(a.call("graph_status", `{}`).at("data") + a.call("graph_policy_check", `{"graph_id":"one"}`).at("data"))
	}
	said.WriteString(u.do("status", "--json"))
	u.do("stop")
	_ = filepath.WalkDir(u.home+"/data", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) //nolint:gosec // the test's own folder
		said.Write(content)
		return nil
	})
	calls := u.model.Calls()
	if len(calls) != 4 || calls[0].Authorization != "Bearer "+key || calls[3].Authorization != "Bearer "+key {
		t.Errorf("%+v", calls)
	}
	if all := said.String(); strings.Contains(all, key) || !strings.Contains(all, "bad key") || !strings.Contains(all, "a step failed") {
		t.Error("the key was shown or stored, or the failure was not")
	}
}

func TestAResultOfMegabytesArrives(t *testing.T) {
	skipIfShort(t)
	a := newUser(t, echo).agent()
	a.call("graph_create", `{"spec":{"name":"echo","entry":"a","nodes":[{"id":"a","type":"passthrough"}]}}`)
	large := strings.Repeat("x", 2<<20)
	ran := a.call("graph_execute", `{"graph_id":"echo","input":%q,"full":true}`, large)
	wantSame(t, "the result", ran.at("data.final_state"), large)
}
