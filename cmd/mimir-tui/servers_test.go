package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// asServer makes the test binary an MCP server on its standard streams. Its value is the file that lists the calls.
const asServer = "MIMIR_TEST_AS_SERVER"

// shopServer lists its tools two to a page, and says of each that it only reads.
func shopServer(noteCall func(line string)) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, &sdk.ServerOptions{PageSize: 2})
	say := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
	}
	add := func(name, properties string, handle func(context.Context, string) *sdk.CallToolResult) {
		tool := &sdk.Tool{
			Name: name, Description: "Does " + name + ".", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`),
		}
		server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			noteCall(name + " " + string(request.Params.Arguments) + "\n")
			if strings.Contains(string(request.Params.Arguments), "internal error") {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the till broke"}
			}
			return handle(ctx, string(request.Params.Arguments)), nil
		})
	}
	add("order", `"id":{"type":"integer"},"note":{"type":"string"},"any":{}`,
		func(_ context.Context, arguments string) *sdk.CallToolResult {
			result := say(arguments)
			result.StructuredContent = json.RawMessage(arguments)
			return result
		})
	add("sold-out", "", func(context.Context, string) *sdk.CallToolResult {
		result := say("There are none left.")
		result.IsError = true
		return result
	})
	add("fetch", "", func(context.Context, string) *sdk.CallToolResult { return say("A page.") })
	add("hang", "", func(ctx context.Context, _ string) *sdk.CallToolResult {
		<-ctx.Done()
		return say("")
	})
	add("crash", "", func(context.Context, string) *sdk.CallToolResult {
		fmt.Fprint(os.Stderr, "out of biscuits")
		os.Exit(3)
		return nil
	})
	add("grow", "", func(context.Context, string) *sdk.CallToolResult {
		add("grown", "", func(context.Context, string) *sdk.CallToolResult { return say("I am new.") })
		server.RemoveTools("grow")
		return say("Grew.")
	})
	return server
}

func playServer(callsFile string) {
	noteCall := func(line string) {
		file, _ := os.OpenFile(callsFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		defer file.Close()
		fmt.Fprint(file, line)
	}
	noteCall("started\n")
	fmt.Println("[INFO] A banner, where only messages belong.")
	_ = shopServer(noteCall).Run(context.Background(), &sdk.StdioTransport{})
	os.Exit(0)
}

// newShopper returns a user who works in shop/, and has the server shop.
func newShopper(t *testing.T, script modeltest.Script, moreSettings string) *user {
	t.Helper()
	u := newUser(t, script)
	self, _ := os.Executable()
	const settings = "[servers.shop]\ncommand = [%q]\nenv = { %s = \"${HOME}/calls\" }\n%s"
	u.write("config/mimir/config.toml", fmt.Sprintf(settings, self, asServer, moreSettings))
	u.write("shop/README", "A shop.\n")
	u.folder = u.home + "/shop"
	return u
}

// chainOf returns a spec whose nodes, n1, n2 and so on, follow one another.
func chainOf(nodes ...string) string {
	var edges []string
	for i, node := range nodes {
		nodes[i] = fmt.Sprintf("{id: n%d, %s}", i+1, node)
		edges = append(edges, fmt.Sprintf("{from: n%d, to: n%d}", i+1, i+2))
	}
	edges[len(edges)-1] = fmt.Sprintf("{from: n%d, to: END}", len(edges))
	const spec = "name: chain\nentry: n1\nnodes: [%s]\nedges: [%s]"
	return fmt.Sprintf(spec, strings.Join(nodes, ","), strings.Join(edges, ","))
}

func callNode(operation, arguments string) string {
	return fmt.Sprintf("type: call, config: {operation: %s, arguments: %s}", operation, arguments)
}

func codeNode(code string) string { return fmt.Sprintf("type: code, config: {code: %q}", code) }

func (u *user) resultOf(id string) string {
	u.Helper()
	return strings.Join(strings.Fields(api.Display(u.awaitRun(id, api.RunCompleted).Result)), " ")
}

func (u *user) failureOf(id string) string {
	u.Helper()
	u.awaitRun(id, api.RunFailed)
	return u.run("runs", "show", id).stdout
}

func TestAnOutsideToolAsksWhateverItSaysOfItselfUntilARuleAllowsIt(t *testing.T) {
	u := newShopper(t, echo, "")
	spec := chainOf(callNode("shop.order", `{id: "{id}", note: "{more}"}`))
	const input = `{"id": "9007199254740993", "more": 7}`
	u.awaitRun(u.startSpec(spec, "--input", input, "--dry-run"), api.RunCompleted)
	wantFile(u, "calls", "")

	id := u.startSpec(spec, "--input", input)
	asked := u.awaitApprovalOf("n1#call1")
	wantFile(u, "calls", "started\n")
	u.mustRun("approvals", "approve", asked.ID, "--wider")
	wantEqual(t, "the result", u.resultOf(id), `{ "id": 9007199254740993, "note": "7" }`)
	u.resultOf(u.startSpec(spec, "--input", `{"id": 2, "more": "b"}`))
	wantFile(u, "calls", "started\norder {\"id\":9007199254740993,\"note\":\"7\"}\norder {\"id\":2,\"note\":\"b\"}\n")
	wantContains(t, u.failureOf(u.startSpec(spec, "--input", `{"id": "two", "more": ""}`)), "do not fit shop.order")
	wantContains(t, u.mustRun("runs", "verify", id), "verified")
}

func TestAServerThatFailsHangsCrashesOrChangesIsNamedAndStartedAnew(t *testing.T) {
	const others = "timeout = \"3s\"\n[servers.gone]\ncommand = \"no-such-program\"\n" +
		"[servers.mute]\ncommand = \"sleep 600\"\ntimeout = \"100ms\"\n"
	u := newShopper(t, echo, others)
	u.mustRun("rules", "add", "--call", "shop.*")
	call := func(operation string) string { return u.startSpec(chainOf(callNode(operation, "{}"))) }

	wantContains(t, u.failureOf(call("shop.sold-out")), "There are none left.")
	wantInOrder(t, u.failureOf(call("shop.crash")), "may have had its effect", "code 3", "out of biscuits")
	wantContains(t, u.failureOf(call("shop.hang")), "said nothing for 3s")
	wantContains(t, u.failureOf(call("shop.oder")), `did you mean "order"`)
	wantEqual(t, "the result", u.resultOf(call("shop.grow")), "Grew.")
	wantEqual(t, "the result", u.resultOf(call("shop.grown")), "I am new.")
	wantContains(t, u.failureOf(call("shop.grow")), "grow")
	wantEqual(t, "the starts", strings.Count(u.read("calls"), "started"), 2)

	misspelt := u.run("run", u.write("spec.yaml", chainOf(callNode("shp.order", "{}"))))
	wantContains(t, misspelt.stderr, `there is no MCP server "shp"; did you mean "shop"`)
	wantInOrder(t, u.run("doctor").stdout, "no-such-program is not on", "mute did not answer within", "shop has 6 tools")
	wantContains(t, u.run("servers", "shop.order").stdout, `"integer"`)
}

func TestAnOutsideCallThatAKillCutOffIsAskedAboutAndNeverRepeated(t *testing.T) {
	for name, node := range map[string]string{"call": callNode("shop.hang", "{}"), "code": codeNode("await Shop.hang()")} {
		t.Run(name, func(t *testing.T) {
			u := newShopper(t, echo, "")
			u.mustRun("rules", "add", "--call", "shop.*")
			id := u.startSpec(chainOf(node))
			u.eventually("the call is made", func() bool { return strings.Contains(u.read("calls"), "hang") })
			u.kill(u.status().PID)
			u.mustRun("restart")
			again := u.awaitApprovals(1)[0]
			wantContains(t, again.Question, "cut off")
			u.mustRun("approvals", "reject", again.ID)
			u.awaitRun(id, api.RunFailed)
			for range 2 {
				id = query[api.Run](u, "runs", "retry", id).ID
				u.mustRun("approvals", "reject", u.awaitApprovals(1)[0].ID)
				u.awaitRun(id, api.RunFailed)
			}
			wantEqual(t, "the calls", strings.Count(u.read("calls"), "hang"), 1)
		})
	}
}

func TestAScriptThatWaitedAtARestartAsksJustOnceMore(t *testing.T) {
	u := newShopper(t, echo, "")
	id := u.startSpec(chainOf(codeNode(`const [a, b] = await Promise.all([Shop.order({id: 1}), Shop.order({id: 2})]);
		return a.id + b.id`)))
	u.awaitApprovalOf("n1#script.1")
	u.mustRun("restart")
	u.mustRun("approvals", "approve", u.awaitApprovalOf("n1#script.2").ID)
	u.mustRun("approvals", "approve", u.awaitApprovalOf("n1#script.3").ID)
	wantEqual(t, "the result", u.resultOf(id), "3")
	wantEqual(t, "the calls", strings.Count(u.read("calls"), "order"), 2)
}

func TestAnAgentHasOnlyTheOutsideToolsThatItIsGivenAlsoInItsScripts(t *testing.T) {
	script := func(code string) modeltest.Reply {
		return modeltest.Use(api.RunCodeTool, fmt.Sprintf(`{"code":%q}`, code))
	}
	u := newShopper(t, modeltest.Play(
		modeltest.Use("shop__order", `{"id":1}`), modeltest.Use("shop__grow", `{}`), script("return Shop.order({id: 2})"),
		script("return Shop.grow()"), script(`return Mimir.readFile({target_file: "README"})`), modeltest.Say("Done."),
	), "")
	u.mustRun("rules", "add", "--call", "shop.*")
	u.resultOf(u.startSpec(chainOf("type: agent, prompt: Go., config: {tools: [code, shop.order]}")))
	wantFile(u, "calls", "started\norder {\"id\":1}\norder {\"id\":2}\n")
	wantModelCalls(u, "read_file is not among the tools", 1)
}

func TestAClientsScriptCallsAServerOverHTTPWithItsHeaders(t *testing.T) {
	server := shopServer(func(string) {})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, request)
	}))
	t.Cleanup(remote.Close)
	const settings = "[servers.far-shop]\nurl = %[1]q\nheaders = { Authorization = \"Bearer ${KEY}\" }\n" +
		"[servers.locked]\nurl = \"%[1]s/?key=hunter2\"\n"
	u := newShopper(t, echo, fmt.Sprintf(settings, remote.URL))
	u.env = append(u.env, "KEY=sesame")

	_, wait := u.start("return (await FarShop.order({id: 4})).id", "code", "run", "-")
	asked := u.awaitApprovals(1)[0]
	wantEqual(t, "the tool", asked.Ask.Tool, "far-shop.order")
	u.mustRun("approvals", "approve", asked.ID)
	wantEqual(t, "the result", strings.TrimSpace(wait().stdout), "4")
	wantContains(t, u.mustRun("code", "types"), "order(args?: {any?: any")

	checked := u.run("doctor").stdout
	wantInOrder(t, checked, "locked cannot be reached", "Unauthorized")
	wantAbsent(t, checked, "hunter2")
}

func TestAGraphReadsAFileAndWritesAReportWithTheDiffInTheQueue(t *testing.T) {
	u := newShopper(t, echo, "")
	u.write("shop/report.md", "Yesterday's.\n")
	id := u.startSpec(chainOf(callNode("read_file", "{target_file: README}"), "type: llm, prompt: '{n1}'",
		callNode("write", "{file_path: report.md, contents: '{n2}'}")))
	asked := u.awaitApprovalOf("n3#call1")
	wantInOrder(t, u.mustRun("approvals", "show", asked.ID), "- Yesterday's.", "+ re: A shop.")
	u.mustRun("approvals", "approve", asked.ID)
	u.resultOf(id)
	wantContains(t, u.read("shop/report.md"), "re: A shop.")

	u.write("secret", "private")
	outside := u.startSpec(chainOf(callNode("read_file", "{target_file: ../secret}")))
	wantContains(t, u.failureOf(outside), "outside")
	misspelt := u.write("spec.yaml", chainOf(callNode("read_file", "{file_path: README}")))
	wantInOrder(t, u.run("run", misspelt).stderr, "file_path", "target_file")
}

func TestACallNodeDoesNotReplaceAFileThatChangedSinceItsGraphReadIt(t *testing.T) {
	u := newShopper(t, echo, "")
	u.mustRun("rules", "add", "--edit", "README")
	id := u.startSpec(chainOf(callNode("read_file", "{target_file: README}"), "type: human_approval, prompt: 'Go on?'",
		callNode("write", "{file_path: README, contents: '{n1} And more.'}")))
	asked := u.awaitApprovalOf("n2")
	u.mustRun("restart")
	u.write("shop/README", "The user's edit.\n")
	u.mustRun("approvals", "approve", asked.ID)
	wantContains(t, u.failureOf(id), "has changed since")
	wantFile(u, "shop/README", "The user's edit.\n")
}

func TestAScriptListsReadsAndWritesFilesThroughTheGate(t *testing.T) {
	u := newShopper(t, echo, "")
	id := u.startSpec(chainOf(codeNode(`const [name] = await Mimir.listDir({target_directory: "."});
		const text = await Mimir.readFile({target_file: name});
		await Mimir.write({file_path: "copy", contents: text});
		try { await Mimir.deleteFile({target_file: name}) } catch (error: any) { return error.code }`)))
	u.mustRun("approvals", "approve", u.awaitApprovalOf("n1#script.1").ID)
	u.mustRun("approvals", "reject", u.awaitApprovalOf("n1#script.2").ID)
	wantEqual(t, "the result", u.resultOf(id), api.CodeRejected)
	wantFile(u, "shop/copy", "A shop.\n")
	wantFile(u, "shop/README", "A shop.\n")
}

func TestACorrectedSpecReadsAgainOnlyAFileThatHasChanged(t *testing.T) {
	u := newShopper(t, echo, "")
	spec := func(prompt string) string {
		return chainOf(callNode("read_file", "{target_file: README}"), "type: llm, prompt: '"+prompt+" {n1}'")
	}
	id := u.awaitRun(u.startSpec(spec("Sum")), api.RunCompleted).ID
	corrected := u.write("spec.yaml", spec("Sum up"))
	wantContains(t, u.mustRun("runs", "retry", id, "--spec", corrected, "--dry-run"), "n1  reused")
	u.write("shop/README", "A bakery.")
	wantEqual(t, "the result", u.resultOf(query[api.Run](u, "runs", "retry", id, "--spec", corrected).ID),
		"re: Sum up A bakery.")
}
