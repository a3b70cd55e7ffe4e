package main

import (
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

//nolint:staticcheck // roots are deprecated, and still how editors name their folder
func TestAClientThatStartsInHomeIsAskedForItsRoots(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	shop := filepath.Dir(u.write("my shop/x", ""))
	for _, protocol := range []string{"2025-06-18", "2026-07-28"} {
		client := sdk.NewClient(&sdk.Implementation{Name: "editor"}, nil)
		client.AddRoots(&sdk.Root{URI: "file://" + strings.ReplaceAll(shop, " ", "%20")})
		transport := &sdk.CommandTransport{Command: u.command("mcp")}
		session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: protocol})
		if err != nil {
			t.Fatal(err)
		}
		got := agent{ClientSession: session, t: t}.callText("mem_current_project", `{}`)
		if want := `"project":"my shop"`; !strings.Contains(got, want) {
			t.Errorf("protocol %s: got %s, want %s", protocol, got, want)
		}
		_ = session.Close()
	}
	if got, want := u.agent().callText("mem_current_project", `{}`), `"project":""`; !strings.Contains(got, want) {
		t.Errorf("with no roots: got %s, want %s", got, want)
	}
}
