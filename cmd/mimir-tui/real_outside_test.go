//go:build real

package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/modeltest"
)

func TestRealOutsideServersFromANodeAnAgentAndAScript(t *testing.T) {
	folder := installPackages(t, "testdata/servers")
	var note string
	u := newUser(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Play(
			modeltest.Use("files__read_text_file", fmt.Sprintf(`{"path":%q}`, note)),
			modeltest.Use("everything__get-sum", `{"a":20,"b":22}`),
			modeltest.Say("Done."),
		)(ctx, call)
	})
	note = u.write("notes/note.txt", "Buy milk.")
	u.write("shop/README", "")
	u.folder = u.home + "/shop"
	const settings = "[servers.files]\ncommand = [\"%[1]s/mcp-server-filesystem\", \"~/notes\"]\n" +
		"[servers.everything]\ncommand = \"%[1]s/mcp-server-everything\"\n"
	u.write("config/mimir/config.toml", fmt.Sprintf(settings, folder+"/node_modules/.bin"))
	wantInOrder(t, u.run("doctor").stdout, "everything has", "files has")

	written := u.home + "/notes/new.txt"
	id := u.startSpec(chainOf(callNode("everything.echo", "{message: hello}"),
		callNode("files.write_file", fmt.Sprintf("{path: %q, content: '{n1}'}", written))))
	u.mustRun("approvals", "approve", u.awaitApprovalOf("n1#call1").ID)
	u.mustRun("approvals", "approve", u.awaitApprovalOf("n2#call1").ID)
	u.resultOf(id)
	wantFile(u, "notes/new.txt", "Echo: hello")

	u.mustRun("rules", "add", "--call", "files.*")
	u.mustRun("rules", "add", "--call", "everything.*")
	u.resultOf(u.startSpec(chainOf("type: agent, prompt: Go., config: {tools: ['files.*', 'everything.*']}")))
	wantModelCalls(u, "Buy milk.", 2)
	wantModelCalls(u, "is 42", 1)

	script := fmt.Sprintf(`const { content } = await Files.readTextFile({ path: %q });
		const weather = await Everything.getStructuredContent({ location: "Chicago" });
		return [content, typeof weather.temperature, await Everything.getTinyImage()]`, note)
	wantInOrder(t, u.resultOf(u.startSpec(chainOf(codeNode(script)))), "Buy milk.", "number", "image/png")
	denied := u.run("code", "run", u.write("denied.ts", `await Files.readTextFile({ path: "/etc/hostname" })`))
	wantContains(t, strings.ToLower(denied.stderr), "access denied")
}
