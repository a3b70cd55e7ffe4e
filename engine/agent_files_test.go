package engine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// readFile returns a model's reply that reads a file.
func readFile(name string) modeltest.Reply {
	return use("read_file", fmt.Sprintf(`{"target_file":%q}`, name))
}

// writeFile returns a model's reply that writes a file.
func writeFile(name, contents string) modeltest.Reply {
	return use("write", fmt.Sprintf(`{"file_path":%q,"contents":%q}`, name, contents))
}

// deleteFile returns a model's reply that deletes a file.
func deleteFile(name string) modeltest.Reply {
	return use("delete_file", fmt.Sprintf(`{"target_file":%q}`, name))
}

// allowTools lets the agents use these tools with no approval.
func (t tree) allowTools(tools ...string) {
	t.config.Agents.Allowed = tools
	t.restart()
}

func TestAnEditMadeWhileACallWaitsIsKept(t *testing.T) {
	calls := map[string]modeltest.Reply{"write": writeFile("a.txt", "theirs"), "delete": deleteFile("a.txt")}
	for name, change := range calls {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " restart ", restarts), func(t *testing.T) {
				f := openForAgents(t, modeltest.Play(readFile("a.txt"), change, say("Done.")), map[string]string{"a.txt": "old"})
				id := f.start(agentSpec(), `"Go."`)
				f.awaitApproval(id, "a#4")
				before, _ := os.Stat(f.path("a.txt"))
				f.write("a.txt", "own") // of the same size, and with the same time
				_ = os.Chtimes(f.path("a.txt"), before.ModTime(), before.ModTime())
				if restarts {
					f.restart()
				}
				f.decide(id, "a#4", api.Decision{Approve: true})
				f.finish(id)
				f.wantFile("a.txt", "own")
				f.wantToolResults("old", "has changed since you last read")
			})
		}
	}
}

func TestWhatAnAgentReadIsRememberedAfterARestart(t *testing.T) {
	script := modeltest.Play(readFile("a.txt"), writeFile("a.txt", "one"), writeFile("a.txt", "two"), say("Done."))
	f := openForAgents(t, script, map[string]string{"a.txt": "old"})
	id := f.start(agentSpec(), `"Go."`)
	for _, path := range []string{"a#4", "a#6"} {
		f.awaitApproval(id, path)
		f.restart()
		f.decide(id, path, api.Decision{Approve: true})
	}
	f.finish(id)
	f.wantFile("a.txt", "two")
}

func TestOfTwoWorkersThatReadOneFileOnlyTheFirstWritesIt(t *testing.T) {
	script := modeltest.Play(readFile("a.txt"), writeFile("a.txt", "new"), say("Done."))
	f := openForAgents(t, script, map[string]string{"a.txt": "old"})
	workers := spec("a>b a>c", node("b", "agent", `"output_key":"b"`), node("c", "agent", `"output_key":"c"`))
	id := f.start(workers, `"Go."`)
	f.awaitApproval(id, "c#4")
	f.decide(id, "b#4", api.Decision{Approve: true, Edited: new(`{"file_path":"a.txt","contents":"first"}`)})
	f.await(id, "b:completed")
	f.decide(id, "c#4", api.Decision{Approve: true})
	f.finish(id)
	f.wantFile("a.txt", "first")
	f.wantToolResults("old", "has changed since you last read")
}

func TestAFileThatAppearsWhileItsCreationWaitsIsKept(t *testing.T) {
	f := openForAgents(t, modeltest.Play(writeFile("new.txt", "theirs"), say("Done.")), nil)
	id := f.start(agentSpec(), `"Go."`)
	f.awaitApproval(id, "a#2")
	f.write("new.txt", "own")
	f.decide(id, "a#2", api.Decision{Approve: true})
	f.finish(id)
	f.wantFile("new.txt", "own")
}

func TestAnAgentThatNeverAsksStillDestroysNothingUnread(t *testing.T) {
	f := openForAgents(t, modeltest.Play(
		writeFile("a.txt", "new"),
		deleteFile("a.txt"),
		use("read_file", `{"target_file":"a.txt","limit":1}`),
		writeFile("a.txt", "new"),
		use("read_file", `{"target_file":"a.txt","offset":2}`),
		use("run_terminal_cmd", `{"command":"echo three >> a.txt"}`),
		use("search_replace", `{"file_path":"a.txt","old_string":"two","new_string":"2"}`),
		writeFile("a.txt", "newer"),
		readFile("a.txt"),
		writeFile("a.txt", "newest"),
		readFile("photo"),
		deleteFile("photo"),
		say("Done."),
	), map[string]string{"a.txt": "one\ntwo\n", "photo": "\x00"})
	f.allowTools("write", "delete_file", "search_replace", "run_terminal_cmd")
	f.run(agentSpec(), `"Go."`)
	f.wantToolResults("have not read it", "have not read it",
		"one",
		"read on with offset 2",
		"two",
		"succeeded",
		"Replaced",
		"has changed since",
		"three",
		"Wrote",
		"NUL bytes",
		"Deleted",
	)
	f.wantFile("a.txt", "newest")
}

// keyBody is made up, and is no key.
var keyBody = strings.Repeat("heronheron", 6)

// pemOf returns a PEM block of this kind that holds keyBody.
func pemOf(kind string) string {
	return fmt.Sprintf("-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", kind, keyBody)
}

func TestOneTestOfSecrecyServesTheIndexTheToolsAndContextFiles(t *testing.T) {
	secrets := map[string]string{
		"deploy_key":          pemOf("OPENSSH PRIVATE KEY"),
		"bundle":              pemOf("CERTIFICATE") + pemOf("EC PRIVATE KEY"),
		"marked":              "\ufeff" + pemOf("PRIVATE KEY"),
		"cloud.json":          fmt.Sprintf(`{"private_key": %q}`, pemOf("PRIVATE KEY")),
		"app/config/prod.yml": keyBody,
	}
	for name, text := range secrets {
		t.Run(name, func(t *testing.T) {
			f := openForAgents(t, modeltest.Play(
				use("grep", `{"pattern":"heron"}`),
				use("grep", fmt.Sprintf(`{"pattern":"heron","path":%q}`, name)),
				readFile(name),
				say("Done."),
			), map[string]string{name: text, "parse.go": `const header = "-----BEGIN PRIVATE KEY-----" // heron`})
			f.config.Sensitive = []string{"app/config/prod.yml"}
			f.restart()

			withContext := f.run(spec("", llm("a", "Go.", fmt.Sprintf(`"context_file":%q`, name))), "")
			f.expect(withContext, "status", "failed")

			id := f.start(agentSpec(), `"Go."`)
			f.decide(id, "a#4", api.Decision{})
			f.decide(id, "a#6", api.Decision{})
			f.finish(id)
			f.wantToolResults("parse.go:1", "denied", "denied")
			f.wantSent(keyBody, 0)

			f.index("")
			f.expect(f.mustTool("list_folders", `{}`), "watches.0.files_indexed", "1")
		})
	}
}

func TestAFileThatTheLogHoldsMaskedMustBeReadAgainAfterARestart(t *testing.T) {
	const text = "Call <private>Ann</private> today."
	script := modeltest.Play(readFile("a.txt"), writeFile("a.txt", "Call [REDACTED] tomorrow."), say("Done."))
	f := openForAgents(t, script, map[string]string{"a.txt": text})
	id := f.start(agentSpec(), `"Go."`)
	f.awaitApproval(id, "a#4")
	f.restart()
	f.decide(id, "a#4", api.Decision{Approve: true})
	f.finish(id)
	f.wantFile("a.txt", text)
}
