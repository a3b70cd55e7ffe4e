package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

const engramDatabase = "../../engine/testdata/engram/engram.db"

// filesHolding reads every byte of the data folder, which the owner's process could not safely do.
func (u *user) filesHolding(text string) (names []string) {
	u.Helper()
	paths, _ := filepath.Glob(u.home + "/data/mimir/*")
	for _, path := range paths {
		if file, _ := os.ReadFile(path); bytes.Contains(bytes.ToLower(file), []byte(text)) {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func plantInMemory(u *user, p port, a agent, secret string) {
	at := func(text string) string { return strings.ReplaceAll(text, "@", secret) }
	for _, call := range [][2]string{
		{"mem_session_start", `{"id":"sitting-@","project":"project-@","directory":"/src/@"}`},
		{"mem_save", `{"title":"t @","content":"first @","type":"@","topic_key":"config/@","session_id":"sitting-@"}`},
		{"mem_save", `{"title":"t","content":"second @","topic_key":"config/@","session_id":"sitting-@"}`},
		{"mem_update", `{"id":1,"content":"third @"}`},
		{"mem_save", `{"title":"deleted","content":"@"}`},
		{"mem_delete", `{"id":2}`},
		{"mem_save_prompt", `{"content":"log in with @"}`},
		{"mem_session_summary", `{"content":"we used @"}`},
		{"mem_capture_passive", `{"content":"## Learnings\n- the title of this item is cut in the middle of @","source":"@"}`},
		{"mem_session_end", `{"id":"sitting-@","summary":"ended with @"}`},
	} {
		a.say(call[0], "%s", at(call[1]))
	}
	p.expect(at(`POST /observations {"session_id":"web","title":"by HTTP","content":"@ `+strings.Repeat("long ", 20_000)+`","tool_name":"@"}`), 201)
	p.expect(at(`POST /prompts {"session_id":"web","content":"@"}`), 201)
	p.expect(at(`POST /sessions/web/end {"summary":"@"}`), 200)
	u.do("memory", "save", "typed", strings.ToUpper(secret))
	u.do("memory", "import", u.write(secret+".json", at(`{"observations":[{"session_id":"old","title":"@","content":"@"}]}`)))
}

// plantInRun returns a run that has the secret in its spec, input, prompts, replies, errors, approval and witness.
func plantInRun(u *user, a agent, secret string) string {
	witness := a.call("graph_source_witness_capture", `{"locator":"https://example.com/?k=%s","content":"the key is %[1]s","media_type":"text/plain",
		"authority_class":"caller_supplied_unverified","retrieved_at":"2026-01-01T00:00:00Z"}`, secret).at("data.witness_id")
	created := a.call("graph_create", `{"spec":{"name":"leaky","entry":"cite","nodes":[
		{"id":"cite","type":"llm","prompt":"{input}","json_mode":true,"evidence_required":true,"config":{"system":"The key is %s.","output_key":"found"}},
		{"id":"ask","type":"human_approval"},{"id":"keep","type":"call","config":{"operation":"mem_save","arguments":{"title":"by a run","content":"{input}."}}},
		{"id":"fail","type":"llm","prompt":"refuse %[1]s"}],
		"edges":[{"from":"cite","to":"ask"},{"from":"ask","to":"keep"},{"from":"keep","to":"fail"}]}}`, secret)
	claim := fmt.Sprintf(`{"claims":[{"text":%q,"witness_id":%q,"span":{"start":0,"end":5}}],"sources":[{"locator":"x","source_type":"web"}]}`, secret, witness)
	id := a.call("graph_run_start", `{"graph_id":"leaky","input":%s,"thread_id":%q,"idempotency_key":%[2]q}`, claim, secret).at("run_id")
	if paused := a.call("graph_run_wait", `{"run_id":%q}`, id); paused.at("data.status") != "paused" {
		u.Fatal(created, paused)
	}
	u.do("approvals", "approve", u.pending(1)[0].ID, "--note", secret, "--value-file", u.write("value", `{"edited":"`+secret+`"}`))
	if ended := a.call("graph_run_wait", `{"run_id":%q,"until":"finished"}`, id); !strings.Contains(ended.at("data.error"), secret) {
		u.Fatal(ended)
	}
	return id
}

func TestARedactedSecretIsInNoFileWhileTheServerIsRead(t *testing.T) {
	const secret, start = "quokkalantern77", "quokkal" // the start is what a stem or a cut title would keep
	u := newUser(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if strings.HasPrefix(call.Prompt, "refuse") {
			return modeltest.Reply{Status: 400, Error: call.Prompt}
		}
		return modeltest.Reply{Reasoning: []string{call.System}, Text: []string{call.Prompt}}
	})
	u.write("data/mimir/mimir-2026-01-01T00-00-00.000.log", "an old line with "+secret+"\n")
	u.write("data/mimir/mimir.log", "a line with "+secret+"\n")
	p, a := u.serve("--log-level", "debug"), u.agent()
	plantInMemory(u, p, a, secret)
	run := plantInRun(u, a, secret)

	var kinds []string
	preview := query[api.Copies](u, "memory", "redact", secret)
	for _, c := range preview.Copies {
		kinds = append(kinds, c.Kind)
	}
	want := "answer to an approval,approval,deleted note,graph,idempotency key,imported file,log file,note,project,prompt,revision,run input,run step,session,summary,witness"
	if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds))), ","); got != want || strings.Contains(fmt.Sprint(preview), start) || u.filesHolding(secret) == nil {
		t.Errorf("the preview lists %s: %+v", got, preview)
	}

	var reading sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	for range 3 {
		reading.Go(func() {
			for ctx.Err() == nil {
				p.expect("GET /search?q=long+title", 200)
				a.call("graph_run_receipt", `{"run_id":%q}`, run)
			}
		})
	}
	erased := u.do("memory", "redact", secret, "--yes")
	files := u.filesHolding(start)
	stop()
	if reading.Wait(); files != nil || !containsInOrder(erased, "backups", "exports", "source files", "transcripts", "Erased from") {
		t.Errorf("it is still in %v after:\n%s", files, erased)
	}
	if found := p.expect("GET /search?q="+start, 200).String(); found != "[]" {
		t.Errorf("a search finds %s", found)
	}
	if verdict := u.do("runs", "verify", run); !containsInOrder(verdict, "verified", "redacted") {
		t.Error(verdict)
	}
	if audit := u.do("memory", "redactions"); !containsInOrder(audit, "cli", "note #1") {
		t.Error(audit)
	}
}

func TestTheCommandLineSavesFindsScansAndExportsWithNoOwner(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	u.folder = u.home + "/shop"
	const password = "R7mXq2Lw9ZtB4nVc8KdY3sHf6JpA1eUg5TiO"
	for _, step := range [][]string{
		{"Saved #1 (created · shop)", "save", "Deploys", "Use \x1b[2J postgres://app:" + password + "@db", "--topic", "ops/deploy"},
		{"updated", "save", "Deploys", "--file", u.write("note.md", "\ufeffUse the\r\nvault."), "--topic", "ops/deploy"},
		{"#1 Deploys\n    Use the vault.", "search", "how", "do", "we", "deploy?"},
		{"Other projects have some: shop", "search", "vault", "--project", "other"},
		{"Use the\nvault.\n\n── revision 1", "show", "#1"},
		{"url-password  R7mXq2…TiO  revision 1 of #1", "scan"},
		{"Nothing was changed", "scan", "1"},
		{"Erased from 1 place", "scan", "--redact", "--yes"},
		{"Prompt capture is off for shop", "capture", "off"},
		{"Wrote 1 note", "export", "all.json"},
		{"nothing new", "import", "all.json"},
	} {
		if said := u.do(append([]string{"memory"}, step[1:]...)...); !strings.Contains(said, step[0]) {
			t.Errorf("%v: %s", step[1:], said)
		}
	}
	for want, args := range map[string][]string{
		"limit is 1 MiB": {"save", "Big", "--file", u.write("big.md", strings.Repeat("x", 1<<20+1))}, "--force": {"export", "all.json"},
		"not the id": {"show", "first"}, "at least 4": {"redact", "ab", "--yes"}, "say what --yes": {"scan", "--yes"}, "content once": {"save", "Title"},
	} {
		if r := u.try(append([]string{"memory"}, args...)...); r.code != exitUsage || !strings.Contains(r.stderr, want) {
			t.Errorf("%.40s: %+v", args, r)
		}
	}
	if u.status().PID != 0 || u.filesHolding("r7mxq2") != nil {
		t.Error("an owner was started, or the token is still there")
	}
}

func TestAnAgentsFolderOrItsFlagSetsItsProject(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	u.folder = filepath.Dir(u.write("shop/web/x", ""))
	here, told := u.agent("--tools=agent"), u.agent("--project", "other", "--tools", "admin,mem_search")
	here.say("mem_save", `{"title":"Carts","content":"They expire."}`)
	if said := here.say("mem_current_project", `{}`); !strings.Contains(said, `"project":"shop","project_source":"git_root"`) {
		t.Error(said)
	}
	if said := told.say("mem_search", `{"query":"cart"}`); !containsInOrder(said, "No memories found", "other", "shop") {
		t.Error(said)
	}
	for a, want := range map[agent]int{here: 19, told: 5} {
		if listed, err := a.ListTools(t.Context(), nil); err != nil || len(listed.Tools) != want {
			t.Errorf("%d tools, want %d (%v)", len(listed.Tools), want, err)
		}
	}
}

func TestSetupOffersToReplacePiEngramAndKeepsTheRest(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "ENGRAM_PORT=7999")
	const before = "{\n  \"theme\": \"dark\",\n  \"packages\": [\n    \"npm:pi-engram@0.2.3\",\n    \"npm:engram-notes-viewer\",\n    {\"source\": \"git:example.com/x/pi-engram\"}\n  ]\n}\n"
	settings, loose := u.write(".pi/agent/settings.json", before), u.write(".pi/agent/extensions/engram.ts", "")
	installed := func() bool { _, err := os.Stat(u.home + "/.pi/agent/extensions/mimir/index.ts"); return err == nil }
	if r := u.try("setup", "pi"); r.code == 0 || installed() || !containsInOrder(r.stderr, "pi-engram@0.2.3", "--yes") {
		t.Errorf("unasked: %+v", r)
	}
	u.do("setup", "pi", "--yes")
	u.do("setup", "pi", "-y")
	after, _ := os.ReadFile(settings)
	kept, _ := os.ReadFile(u.home + "/.pi/agent/replaced-by-mimir/settings.json")
	if _, err := os.Stat(loose); err == nil || !installed() || string(kept) != before ||
		string(after) != "{\n  \"theme\": \"dark\",\n  \"packages\": [\n    \"npm:engram-notes-viewer\"\n  ]\n}\n" {
		t.Errorf("the settings are now:\n%s", after)
	}
	if u.do("setup", "pi", "--remove", "-y"); installed() {
		t.Error("it is still installed")
	}
}
