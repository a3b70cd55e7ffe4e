package main

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestDirectModeKeepsNotesInTheConfiguredFolder(t *testing.T) {
	u := newUser(t, echo)
	u.write("config/mimir/config.toml", `data-dir = "~/kept"`)
	a := u.agent("--direct")
	a.callText("mem_save", `{"title":"Pool size","content":"It is 20.","project":"shop"}`)
	_ = a.Close()
	if got := u.mustRun("memory", "search", "pool"); !strings.Contains(got, "Pool size") {
		t.Errorf("got %q, want the note", got)
	}
}

func TestAThrowAwayStoreRefusesToRemember(t *testing.T) {
	u := newUser(t, echo)
	calls := map[string]string{
		"mem_save":            `{"title":"Pool size","content":"It is 20.","project":"shop"}`,
		"mem_save_prompt":     `{"content":"Fix the pool.","project":"shop"}`,
		"mem_session_summary": `{"content":"Fixed the pool.","project":"shop"}`,
		"memory_node":         `{"operation":"add","type":"memory","properties":{"title":"Pool"}}`,
		"todo":                `{"operation":"create","title":"Ship it"}`,
		"execute_pctx_code":   `{"code":"return await Mimir.memSave({title: 'a', content: 'b', project: 'shop'})"}`,
	}
	for _, flag := range []string{"--direct", "--ephemeral"} {
		a := u.agent(flag)
		for tool, arguments := range calls {
			result, err := a.CallTool(t.Context(), toolCall(tool, "%s", arguments))
			if err != nil {
				t.Fatal(err)
			}
			got := result.Content[0].(*sdk.TextContent).Text
			wantEqual(t, "isError of "+tool+" under "+flag, result.IsError, true)
			wantContains(t, got, "--data-dir")
		}
	}
}
