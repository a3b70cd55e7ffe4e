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

// plantInMemory puts the secret in each field of memory, through MCP, HTTP and the command line.
func plantInMemory(u *user, p routeClient, a agent, secret string) {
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
		{
			"mem_capture_passive",
			`{"content":"## Learnings\n- the title of this item is cut in the middle of @","source":"@"}`,
		},
		{"mem_session_end", `{"id":"sitting-@","summary":"ended with @"}`},
	} {
		a.callText(call[0], "%s", at(call[1]))
	}
	long := strings.Repeat("long ", 20_000)
	p.expect(at(`POST /observations {"session_id":"web","title":"by HTTP","content":"@ `+long+`","tool_name":"@"}`), 201)
	p.expect(at(`POST /prompts {"session_id":"web","content":"@"}`), 201)
	p.expect(at(`POST /sessions/web/end {"summary":"@"}`), 200)
	u.mustRun("memory", "save", "typed", strings.ToUpper(secret))
	u.mustRun("memory", "import",
		u.write(secret+".json", at(`{"observations":[{"session_id":"old","title":"@","content":"@"}]}`)))
}

// plantInRun returns a run that has the secret in its spec, input, prompts, replies, errors, approval and witness.
func plantInRun(u *user, a agent, secret string) string {
	witness := a.call("graph_source_witness_capture", `{"locator":"https://example.com/?k=%s",
		"content":"the key is %[1]s","media_type":"text/plain",
		"authority_class":"caller_supplied_unverified","retrieved_at":"2026-01-01T00:00:00Z"}`, secret).at("data.witness_id")
	created := a.call("graph_create", `{"spec":{"name":"leaky","entry":"cite","nodes":[
		{"id":"cite","type":"llm","prompt":"{input}","json_mode":true,"evidence_required":true,
		"config":{"system":"The key is %s.","output_key":"found"}},
		{"id":"ask","type":"human_approval"},{"id":"keep","type":"call","config":{"operation":"mem_save",
		"arguments":{"title":"by a run","content":"{input}."}}},
		{"id":"fail","type":"llm","prompt":"refuse %[1]s"}],
		"edges":[{"from":"cite","to":"ask"},{"from":"ask","to":"keep"},{"from":"keep","to":"fail"}]}}`, secret)
	claim := fmt.Sprintf(`{"claims":[{"text":%q,"witness_id":%q,"span":{"start":0,"end":5}}],`+
		`"sources":[{"locator":"x","source_type":"web"}]}`, secret, witness)
	const start = `{"graph_id":"leaky","input":%s,"thread_id":%q,"idempotency_key":%[2]q}`
	id := a.call("graph_run_start", start, claim, secret).at("run_id")
	if paused := a.call("graph_run_wait", `{"run_id":%q}`, id); paused.at("data.status") != "paused" {
		u.Fatalf("got %v, want the run paused; graph_create gave %v", paused, created)
	}
	edited := u.write("value", `{"edited":"`+secret+`"}`)
	u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID, "--note", secret, "--value-file", edited)
	ended := a.call("graph_run_wait", `{"run_id":%q,"until":"finished"}`, id)
	if !strings.Contains(ended.at("data.error"), secret) {
		u.Fatalf("got %v, want an error with the secret in it", ended)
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
	p := u.serve("--log-level", "debug")
	a := u.agent()
	plantInMemory(u, p, a, secret)
	run := plantInRun(u, a, secret)

	var kinds []string
	preview := query[api.Copies](u, "memory", "redact", secret)
	for _, c := range preview.Copies {
		kinds = append(kinds, c.Kind)
	}
	want := "answer to an approval,approval,deleted note,graph,idempotency key,imported file,log file,note,project," +
		"prompt,revision,run input,run step,session,summary,witness"
	wantEqual(t, "the kinds in the preview", strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds))), ","), want)
	wantAbsent(t, fmt.Sprint(preview), start)
	wantAtLeast(t, "files with the secret after a preview", len(u.filesHolding(secret)), 1)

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
	erased := u.mustRun("memory", "redact", secret, "--yes")
	files := u.filesHolding(start)
	stop()
	reading.Wait()
	if files != nil {
		t.Errorf("got the secret in %v, want it nowhere after:\n%s", files, erased)
	}
	wantInOrder(t, erased, "backups", "exports", "source files", "transcripts", "Erased from")
	wantEqual(t, "a search for the secret", p.expect("GET /search?q="+start, 200).String(), "[]")
	wantInOrder(t, u.mustRun("runs", "verify", run), "verified", "redacted")
	wantInOrder(t, u.mustRun("memory", "redactions"), "cli", "note #1")
}

func TestTheCommandLineSavesFindsScansAndExportsWithNoOwner(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	u.folder = u.home + "/shop"
	const password = "R7mXq2Lw9ZtB4nVc8KdY3sHf6JpA1eUg5TiO"
	for _, step := range [][]string{
		{
			"Saved #1 (created · shop)", "save", "Deploys",
			"Use \x1b[2J postgres://app:" + password + "@db",
			"--topic", "ops/deploy",
		},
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
		wantContains(t, u.mustRun(append([]string{"memory"}, step[1:]...)...), step[0])
	}
	for want, args := range map[string][]string{
		"limit is 1 MiB": {"save", "Big", "--file", u.write("big.md", strings.Repeat("x", 1<<20+1))},
		"--force":        {"export", "all.json"},
		"not the id":     {"show", "first"},
		"at least 4":     {"redact", "ab", "--yes"},
		"say what --yes": {"scan", "--yes"},
		"content once":   {"save", "Title"},
	} {
		r := u.run(append([]string{"memory"}, args...)...)
		wantExit(t, r, exitUsage)
		wantContains(t, r.stderr, want)
	}
	wantEqual(t, "the owner's PID", u.status().PID, 0)
	wantEqual(t, "files with the password", len(u.filesHolding("r7mxq2")), 0)
}

func TestAnAgentsFolderOrItsFlagSetsItsProject(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	u.folder = filepath.Dir(u.write("shop/web/x", ""))
	here := u.agent("--tools=agent")
	told := u.agent("--project", "other", "--tools", "admin,mem_search")
	here.callText("mem_save", `{"title":"Carts","content":"They expire."}`)
	wantContains(t, here.callText("mem_current_project", `{}`), `"project":"shop","project_source":"git_root"`)
	wantInOrder(t, told.callText("mem_search", `{"query":"cart"}`), "No memories found", "other", "shop")
	for a, want := range map[agent]int{here: 19, told: 5} {
		listed, err := a.ListTools(t.Context(), nil)
		mustSucceed(t, err)
		wantEqual(t, "tools", len(listed.Tools), want)
	}
}

func TestSetupOffersToReplacePiEngramAndKeepsTheRest(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "ENGRAM_PORT=7999")
	const before = "{\n  \"theme\": \"dark\",\n  \"packages\": [\n    \"npm:pi-engram@0.2.3\",\n" +
		"    \"npm:engram-notes-viewer\",\n    {\"source\": \"git:example.com/x/pi-engram\"}\n  ]\n}\n"
	u.write(".pi/agent/settings.json", before)
	loose := u.write(".pi/agent/extensions/engram.ts", "")
	extension := u.home + "/.pi/agent/extensions/mimir/index.ts"

	unasked := u.run("setup", "pi")
	wantNonzeroExit(t, unasked)
	wantEqual(t, "installed without --yes", exists(extension), false)
	wantInOrder(t, unasked.stderr, "pi-engram@0.2.3", "--yes")

	u.mustRun("setup", "pi", "--yes")
	u.mustRun("setup", "pi", "-y")
	wantEqual(t, "that engram.ts is still there", exists(loose), false)
	wantEqual(t, "installed with --yes", exists(extension), true)
	wantFile(u, ".pi/agent/replaced-by-mimir/settings.json", before)
	wantFile(u, ".pi/agent/settings.json",
		"{\n  \"theme\": \"dark\",\n  \"packages\": [\n    \"npm:engram-notes-viewer\"\n  ]\n}\n")

	u.mustRun("setup", "pi", "--remove", "-y")
	wantEqual(t, "installed after --remove", exists(extension), false)
}
