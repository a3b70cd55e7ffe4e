//go:build real

package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"mimir/engine/api"
)

func TestRealTypeScriptChecksTypesAndOpensNoFile(t *testing.T) {
	folder := installPackages(t, "testdata/typescript")
	for _, version := range []string{"typescript5", "typescript"} {
		t.Run(version, func(t *testing.T) {
			u := newUser(t, echo)
			u.write("bin/tsc", fmt.Sprintf("#!/bin/sh\nexec node %s/node_modules/%s/bin/tsc \"$@\"\n", folder, version))
			u.env = append(u.env, "PATH="+u.home+"/bin:"+os.Getenv("PATH"))
			pipe := u.home + "/pipe.d.ts" // whoever opens it waits for ever
			_ = syscall.Mkfifo(pipe, 0o600)
			for _, c := range []struct {
				source string
				code   int
				want   string
			}{
				{
					"const n: number = 1\nconst found = await Mimir.memSearch({query: 'x'})\nreturn [n].map((x) => x + 1)",
					0, "Its types were checked",
				},
				{"\nawait Mimir.memSearch({query: 1})", exitUsage, "line 2"},
				{"await Mimir.memSearch({query: 'x', limt: 1})", exitUsage, "'limt' does not exist"},
				{`/// <reference path="` + pipe + `" />` + "\nreturn 1", 0, "Its types were checked"},
				{`let x: import("` + u.home + `/pipe").T` + "\nreturn 1", exitUsage, "line 1"},
				{`let x: typeof import("` + u.home + `/pipe")` + "\nx = 1", exitUsage, "line 1"},
			} {
				r := u.run("code", "run", u.write("script.ts", c.source))
				wantExit(t, r, c.code)
				wantContains(t, r.stderr, c.want)
			}
			for _, template := range query[api.ScriptTemplates](u, "code", "templates").Templates {
				if r := u.run("code", "run", template.Name, "--input", "{}"); r.code == exitUsage {
					t.Errorf("%s: got %+v, want its types to pass", template.Name, r)
				}
			}
		})
	}
}

// A model this small does no real work. It shows that a real server takes a conversation with tools, and
// holds a verdict to its schema.
func TestRealOllamaTakesATask(t *testing.T) {
	address := startOllama(t, realModel)
	for _, provider := range []string{"", "openai"} {
		u := newUserAt(t, address)
		// Without max_tokens, so small a model now and then rambles for many minutes.
		u.write("shop/tasks.yaml", "tasks: [{id: a, prompt: 'Say hello in one word.', tools: [list_dir], "+
			"maxRetries: 1, estimatedToolCalls: 1, max_tokens: 300}]")
		u.env = append(u.env, "MIMIR_PROVIDER="+provider)
		u.folder = u.home + "/shop"
		u.timeout = 8 * time.Minute
		r := u.run("run", "tasks.yaml")
		run := query[api.Runs](u, "runs", "list").Runs[0]
		wantAtLeast(t, "prompt tokens", run.PromptTokens, 100)
		isModelsFault := run.ErrorCode == api.CodeTaskFailed || run.ErrorCode == api.CodeReplyTruncated
		if run.Status != api.RunCompleted && !isModelsFault {
			t.Errorf("got %+v, want the run completed, or failed for a poor reply", r)
		}
		wantAbsent(t, r.stderr, "refused the request")
	}
}
