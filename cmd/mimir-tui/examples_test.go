package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// codeBlock returns the first block of a language in a page of the docs.
func codeBlock(t *testing.T, page, language string) string {
	t.Helper()
	text, _ := os.ReadFile("../../docs/" + page)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no %s", page, language)
	}
	return string(block[1])
}

// passingModel is a model that fits each schema of the examples and passes each review.
func passingModel(_ context.Context, call modeltest.Call) modeltest.Reply {
	switch {
	case strings.Contains(call.Schema, "questions"):
		return modeltest.Say(`{"questions":["Why?","When?"]}`)
	case strings.Contains(call.System+call.Schema, "score"):
		return modeltest.Say(`{"passed":true,"score":90,"feedback":"Good."}`)
	}
	return modeltest.Say("Done.")
}

func TestEveryExampleGraphRunsToItsEnd(t *testing.T) {
	u := newUser(t, passingModel)
	files, _ := filepath.Glob("../../docs/examples/*")
	for _, file := range append(files, u.write("announce.json", codeBlock(t, "graphs.md", "json"))) {
		id := u.mustRun("run", file, "--input", `{"topic":"caching"}`, "--detach")
		u.eventually(file+" ends", func() bool {
			for _, asked := range query[api.Approvals](u, "approvals", "list").Pending {
				u.mustRun("approvals", "approve", asked.ID)
			}
			return u.show(id).Status.Ended()
		})
		ended := u.show(id)
		if ended.Status != api.RunCompleted {
			t.Errorf("%s: got %s (%v), want it completed", file, ended.Status, ended.Error)
		}
		wantEqual(t, "finished nodes of "+file, ended.NodesDone, ended.NodesTotal)
		wantAtLeast(t, "completion tokens of "+file, ended.CompletionTokens, 1)
	}
}

func TestTheExamplesOfACallNodeAndAScriptRun(t *testing.T) {
	u := newUser(t, echo)
	spec := u.write("keep.yaml",
		"name: keep\nentry: keep\noutput_key: witness\nnodes:\n"+codeBlock(t, "graphs.md", "yaml"))
	wantPrefix(t, u.mustRun("run", spec, "--input", `{"url":"file:notes","page":"Some text."}`), "witness-")
	u.agent().call("todo", `{"operation":"create","title":"Tidy up"}`)
	script := u.write("complete.ts", codeBlock(t, "code.md", "ts"))
	wantEqual(t, "todos completed by the first run", u.mustRun("code", "run", script), "1")
	wantEqual(t, "todos completed by the second run", u.mustRun("code", "run", script), "0")
}
