package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSetupDropsEveryKeyOfTheOldTransport(t *testing.T) {
	u := newUser(t, echo)
	u.write(".codex/config.toml", `[mcp_servers.mimir]
url = "http://localhost:9042/mcp"
bearer_token_env_var = "MIMIR_TOKEN"
env_http_headers = { X-A = "A" }
oauth_resource = "x"
tool_timeout_sec = 90
[mcp_servers.mimir.http_headers]
Authorization = "Bearer x"
`)
	u.write(".claude.json", `{"mcpServers":{"mimir":{"type":"http","url":"http://localhost:9042/mcp",
		"headers":{},"headersHelper":"x","oauth":{},"timeout":9}}}`)
	for _, c := range []struct{ agent, file, entry, want string }{
		{"codex", ".codex/config.toml", "mcp_servers.mimir", "args command env_vars tool_timeout_sec"},
		{"claude-code", ".claude.json", "mcpServers.mimir", "args command timeout"},
	} {
		u.mustRun("setup", c.agent, "-y")
		var entry map[string]any
		if err := json.Unmarshal([]byte(u.readSettings(c.file).at(c.entry)), &entry); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.Sorted(maps.Keys(entry)), " "); got != c.want {
			t.Errorf("%s: got the keys %s, want %s", c.agent, got, c.want)
		}
	}
}

// codexHooks has hooks of several shapes, and codexTrust the hashes that Codex 0.177 reported for them.
const (
	codexHooks = `{"hooks":{
		"SessionStart":[{"hooks":[{"type":"command","command":"/bin/mimir-tui hook codex"}]}],
		"PermissionRequest":[{"matcher":"Bash","hooks":[{"type":"command","command":"/bin/mimir-tui hook codex"}]}],
		"SessionEnd":[{"hooks":[{"type":"command","command":"/bin/mimir-tui hook codex"},
			{"type":"command","command":"/bin/mimir-tui hook codex","timeout":9}]}]}}`
	codexTrust = `
[hooks.state."FILE:session_start:0:0"]
trusted_hash = "sha256:ec9c1afca8877cad780c7fa9593f659ba23a28c05c3b9bd14793e35a5dffe795"
[hooks.state."FILE:session_end:0:0"]
trusted_hash = "sha256:882874859563a9a8f8ad942836dda02ac58ca4ffdcd3534971ffcfd59ac4c540"
[hooks.state."FILE:session_end:0:1"]
trusted_hash = "sha256:46401087fad14b9c61409d0cfcdfcca8fb58939ae24b8525d400b099b3a2ef3e"
[hooks.state."FILE:permission_request:0:0"]
trusted_hash = "sha256:04090f9b3be97620ee0da4d8503cbaa95e80770fdb457bd51dcd1b726b6d0dd5"
`
)

func TestDoctorKnowsWhichHooksCodexTrusts(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("setup", "codex", "-y")
	got := u.run("doctor")
	wantExit(t, got, exitFailed)
	wantInOrder(t, got.stdout, "✗  Codex", "not trusted", "/hooks")
	trust := strings.ReplaceAll(codexTrust, "FILE", u.write(".codex/hooks.json", codexHooks))
	config := u.read(".codex/config.toml") + trust
	u.write(".codex/config.toml", config)
	u.mustRun("doctor")

	u.write(".codex/hooks.json", strings.Replace(codexHooks, "/bin/", "/opt/", 1))
	u.write(".codex/config.toml", config+"enabled = false\n")
	if got := u.run("doctor").stdout; !containsInOrder(got, "now (SessionStart)", "switched off (PermissionRequest)") {
		t.Errorf("got %s, want the changed hook and the disabled one named", got)
	}
}

func TestDoctorNamesEachSettingThatKeepsAnAgentFromUsingMimir(t *testing.T) {
	for _, c := range []struct{ agent, file, old, replacement, want string }{
		{"claude-code", ".claude/settings.json", "{", `{"disableAllHooks":true,`, `remove "disableAllHooks"`},
		{"claude-code", "shop/.claude/settings.local.json", "", `{"disableAllHooks":true}`, "settings.local.json"},
		{"claude-code", ".claude/settings.json", "{", `{"permissions":{"deny":["mcp__mimir"]},`, "from deny"},
		{"codex", ".codex/config.toml", "", "[features]\nhooks = false\n", "remove `hooks = false`"},
		{"codex", ".codex/config.toml", "command", "enabled = false\ncommand", "remove `enabled = false`"},
		{"codex", ".codex/config.toml", "command", "bearer_token_env_var = 'T'\ncommand", "cannot load"},
		{"codex", ".codex/AGENTS.override.md", "", "Be terse.", "AGENTS.override.md in place of"},
	} {
		t.Run(c.want, func(t *testing.T) {
			u := newUser(t, echo)
			u.folder = filepath.Dir(u.write("shop/README", ""))
			u.mustRun("setup", c.agent, "-y")
			u.write(c.file, strings.Replace(u.read(c.file), c.old, c.replacement, 1))
			got := u.run("doctor")
			wantExit(t, got, exitFailed)
			wantContains(t, got.stdout, c.want)
			if strings.Contains(got.stdout, "is set up") {
				t.Errorf("got %s, want the agent not called set up", got.stdout)
			}
		})
	}
}

func TestSetupHasAnAgentPassOnTheKeysAndTheirServer(t *testing.T) {
	u := newUser(t, echo)
	u.env = append(u.env, "MIMIR_API_KEY=swordfish", "MIMIR_CONCURRENCY=2")
	u.write("config/mimir/config.toml",
		fmt.Sprintf("[endpoints.desk]\nurl = %q\nkey-variable = 'DESK_KEY'", u.model.URL))
	u.write(".codex/config.toml", "[mcp_servers.mimir]\ncommand = 'old'\nenv_vars = ['MINE']\n")
	u.mustRun("setup", "codex", "-y")
	passed := u.readSettings(".codex/config.toml").at("mcp_servers.mimir.env_vars")
	for _, name := range []string{"MINE", "MIMIR_API_KEY", "DESK_KEY", "MIMIR_BASE_URL", "MIMIR_CONCURRENCY"} {
		if !strings.Contains(passed, `"`+name+`"`) {
			t.Errorf("Codex passes on %s, want %s too", passed, name)
		}
	}
	snippet := u.mustRun("setup", "gemini", "--yes")
	if !strings.Contains(snippet, `"MIMIR_API_KEY": "$MIMIR_API_KEY"`) {
		t.Errorf("got %s, want the key passed on", snippet)
	}
	if written := snippet + u.read(".codex/config.toml"); strings.Contains(written, "swordfish") {
		t.Errorf("got %s, want no key in it", written)
	}
}

func TestAServerThatWantsAKeyIsExplainedWhenMimirHasNone(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	got := newUserAt(t, server.URL).run("run", "plan_critique_refine", "--input", "x").stderr
	if !containsInOrder(got, "started without one", "MIMIR_API_KEY", "mimir-tui restart", "mimir-tui setup") {
		t.Errorf("got %q, want the cause and the fix", got)
	}
}
