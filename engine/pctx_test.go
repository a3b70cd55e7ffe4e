package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

// pctx starts a server that imitates the versions of pctx that have a tool of this name, and returns its URL.
func pctx(t *testing.T, tool string) string {
	server := sdk.NewServer(&sdk.Implementation{Name: "pctx"}, nil)
	server.AddTool(
		&sdk.Tool{Name: tool, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			var in struct{ Code string }
			_ = json.Unmarshal(call.Params.Arguments, &in)
			works := !strings.Contains(in.Code, "throw")
			stderr := ""
			if !works {
				stderr = "boom"
			}
			report := fmt.Sprintf(
				"Code Executed Successfully: %t\n\n# Return Value\n```json\n%s\n```\n\n# STDOUT\nhello\n\n# STDERR\n%s",
				works,
				jsonval.Encode(in.Code),
				stderr,
			)
			return &sdk.CallToolResult{
				Content: []sdk.Content{&sdk.TextContent{Text: report}},
				IsError: !works && tool == "execute",
			}, nil
		},
	)
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: tool != "execute"}))
	t.Cleanup(listener.Close)
	return listener.URL
}

func TestScriptsGoToAPctxThatAnswers(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	for _, tool := range []string{"execute", "execute_typescript"} {
		m.config.Code.PctxURL = pctx(t, tool)
		m.restart()
		m.expect(m.runScript("return Mimir.listFolders()"),
			"result", "async function run() { return Mimir.listFolders({})\n}",
			"stdout", "hello",
			"checked", "pctx",
		)
		m.wantScriptFailure("throw 1", api.CodeScriptFailed, "boom")
	}
	m.config.Code.PctxURL = modeltest.DeadURL(t)
	m.restart()
	reply := m.runScript("return 1")
	wantEqual(t, "the result", at(reply, "result"), "1")
	wantContains(t, "the notice", at(reply, "notice"), "does not answer")

	m.config.Code.Off = true
	m.restart()
	_, err := m.tool(api.RunCodeTool, `{"code":"1"}`)
	wantError(t, "running code with code mode off", err)

	_, err = try(m, api.StartScript, api.RunScriptRequest{Source: "1"})
	wantCode(t, "starting a script with code mode off", err, api.CodeCodeModeOff)
}
