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

// listing returns the first block of a language in a page of the docs.
func listing(t *testing.T, page, language string) string {
	t.Helper()
	text, _ := os.ReadFile("../../docs/" + page)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no %s", page, language)
	}
	return string(block[1])
}

func agreeable(_ context.Context, call modeltest.Call) modeltest.Reply {
	switch {
	case strings.Contains(call.Schema, "questions"):
		return modeltest.Say(`{"questions":["Why?","When?"]}`)
	case strings.Contains(call.System+call.Schema, "score"):
		return modeltest.Say(`{"passed":true,"score":90,"feedback":"Good."}`)
	}
	return modeltest.Say("Done.")
}

func TestEveryExampleGraphRunsToItsEnd(t *testing.T) {
	u := newUser(t, agreeable)
	files, _ := filepath.Glob("../../docs/examples/*")
	for _, file := range append(files, u.write("announce.json", listing(t, "graphs.md", "json"))) {
		id := u.do("run", file, "--input", `{"topic":"caching"}`, "--detach")
		u.eventually(file+" ends", func() bool {
			for _, asked := range query[api.Approvals](u, "approvals", "list").Pending {
				u.do("approvals", "approve", asked.ID)
			}
			return u.show(id).Status.Ended()
		})
		if ended := u.show(id); ended.Status != api.RunCompleted || ended.NodesDone != ended.NodesTotal || ended.CompletionTokens == 0 {
			t.Errorf("%s: %+v, %v", file, ended.Run, ended.Error)
		}
	}
}

func TestTheExamplesOfACallNodeAndAScriptRun(t *testing.T) {
	u := newUser(t, echo)
	spec := u.write("keep.yaml", "name: keep\nentry: keep\noutput_key: witness\nnodes:\n"+listing(t, "graphs.md", "yaml"))
	if id := u.do("run", spec, "--input", `{"url":"file:notes","page":"Some text."}`); !strings.HasPrefix(id, "witness-") {
		t.Error(id)
	}
	u.agent().call("todo", `{"operation":"create","title":"Tidy up"}`)
	script := u.write("complete.ts", listing(t, "code.md", "ts"))
	if first, second := u.do("code", "run", script), u.do("code", "run", script); first != "1" || second != "0" {
		t.Errorf("it completed %s todos, and then %s", first, second)
	}
}
