package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"mimir/engine/jsonval"
)

// readSettings decodes a TOML or JSON file in the user's home. The JSON may have comments.
func (u *user) readSettings(name string) reply {
	u.Helper()
	var value any
	text := []byte(u.read(name))
	var err error
	if strings.HasSuffix(name, ".toml") {
		err = toml.Unmarshal(text, &value)
	} else if text, err = hujson.Standardize(text); err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		u.Fatalf("%s: %v\n%s", name, err, u.read(name))
	}
	value, _ = jsonval.Decode(jsonval.Encode(value))
	return reply{value}
}

// existingSettings is agents' settings as people really keep them.
var existingSettings = map[string]map[string]string{
	"none": {},
	"by hand": {
		".claude.json": `{"numStartups":41,"mcpServers":{"github":{"command":"gh-mcp"}},` +
			`"projects":{"/src":{"allowedTools":[]}}}`,
		".claude/settings.json": "{\n\t// mine\n\t\"permissions\": {\n\t\t\"allow\": [\"Bash(ls:*)\"], // harmless\n" +
			"\t\t\"deny\": [],\n\t},\n" +
			"\t\"hooks\": {\n\t\t\"SessionStart\": [\n" +
			"\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"say hi\"}]} // greet\n\t\t]\n\t},\n}\n",
		".codex/config.toml": "# mine\nmodel = \"o4\" # for now\n\n[mcp_servers.docs]\ncommand = \"docs\"\nargs = [\n" +
			"  \"--fast\",\n]\n\n# trusted\n[projects.\"/src\"]\ntrust_level = \"trusted\"\n",
		".codex/AGENTS.md":   "# Mine\n\nBe terse.\n",
		".pi/agent/mcp.json": "{\n    \"mcpServers\": {\n        \"docs\": { \"command\": \"docs\" }\n    }\n}\n",
	},
	"from Windows": {
		".claude/settings.json": "{\r\n  \"model\": \"opus\"\r\n}\r\n",
		".codex/config.toml":    "model = \"o4\"\r\n",
		".codex/AGENTS.md":      "Be terse.\r\n",
	},
}

func TestSetupAddsToWhatIsThereAndRemoveRestoresIt(t *testing.T) {
	for name, files := range existingSettings {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, echo)
			u.env = append(u.env, "ENGRAM_PORT=7999", "MIMIR_DATA_DIR="+u.home+"/my data")
			for path, text := range files {
				u.write(path, text)
			}
			for agent, flag := range map[string]string{
				"claude-code": "--allow-memory",
				"codex":       "--allow-memory",
				"pi":          "--gate",
			} {
				shown := u.mustRun("setup", agent, flag, "--dry-run")
				done := u.mustRun("setup", agent, flag, "-y")
				wantInOrder(t, done, strings.TrimSuffix(shown, "Nothing was changed."), "is set up")
				wantContains(t, done, "lean")
				wantContains(t, u.mustRun("setup", agent, "-y"), "nothing to change")
			}
			for _, want := range []struct{ file, path, part string }{
				{".claude.json", "mcpServers.mimir.args", `["mcp","--tools","lean","--data-dir","` + u.home + `/my data"]`},
				{
					".claude/settings.json", "hooks.PermissionRequest.0.hooks.0.command",
					"hook claude-code --data-dir '" + u.home + "/my data'",
				},
				{".claude/settings.json", "permissions.allow", `"mcp__mimir__mem_save"`},
				{".codex/config.toml", "mcp_servers.mimir.tools.mem_save.approval_mode", "approve"},
				{".codex/hooks.json", "hooks.UserPromptSubmit.0.hooks.0.command", "hook codex"},
				{".pi/agent/mcp.json", "mcpServers.mimir.exposure", "direct"},
			} {
				wantContains(t, u.readSettings(want.file).at(want.path), want.part)
			}
			wantContains(t, u.read(".codex/AGENTS.md"), "mem_save")
			wantContains(t, u.read(".claude/rules/mimir.md"), "mem_search")
			for _, agent := range []string{"claude-code", "codex", "pi"} {
				u.mustRun("setup", agent, "--remove", "-y")
			}
			for path := range existingSettings["by hand"] {
				wantFile(u, path, files[path])
			}
		})
	}
}

func TestSetupUpdatesItsOwnEntryAndKeepsLinksAndModes(t *testing.T) {
	u := newUser(t, echo)
	linked := u.write("dotfiles/codex.toml",
		"[mcp_servers.mimir]\ncommand = \"/old/mimir-tui\"\n[mcp_servers.mimir.env]\nMIMIR_MODEL = \"big\"\n\n# next\n"+
			"[tui]\nnotifications = true\n")
	u.write(".codex/hooks.json",
		`{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"/old/mimir-tui hook codex","timeout":9}]}]}}`)
	_ = os.Symlink(linked, u.home+"/.codex/config.toml")
	_ = os.Chmod(linked, 0o640)
	r := u.run("doctor")
	wantExit(t, r, exitFailed)
	wantInOrder(t, r.stdout, "✓  Store", "✓  Model", "✗  Codex", "/old/mimir-tui, which is not there", "setup codex")
	u.mustRun("setup", "codex", "-y")
	config := u.readSettings("dotfiles/codex.toml")
	hooks := u.readSettings(".codex/hooks.json")
	wantMode(t, linked, 0o640)
	wantAt(t, config, "mcp_servers.mimir.env.MIMIR_MODEL", "big")
	wantContains(t, u.read("dotfiles/codex.toml"), "# next\n[tui]")
	wantAbsent(t, config.String()+hooks.String(), "/old/")
	wantAt(t, hooks, "hooks.SessionStart.0.hooks.0.timeout", "9")
	wantAt(t, hooks, "hooks.SessionStart.1", "null")
	wantAbsent(t, u.run("doctor").stdout, "not there")
}

func TestSetupKeepsWhatTheUserMadeOfItsEntries(t *testing.T) {
	u := newUser(t, echo)
	const wrapped = "log.sh; mimir-tui hook claude-code 2>>log"
	const table = "# memory\n[mcp_servers.mimir]\n# pinned\n# for now\n"
	u.write(".claude.json",
		`{"mcpServers":{"mimir":{"command":"mimir-tui","args":["mcp","--tools","all","--roots","/src"]}}}`)
	u.write(".claude/settings.json",
		`{"permissions":{"allow":["mcp__mimir__graph_list"]},"hooks":{"SessionEnd":[{"hooks":[{"command":"`+wrapped+`"}]}]}}`)
	u.write(".claude/rules/mimir.md", "Mine.\n")
	u.write(".codex/config.toml", "# memory\n[mcp_servers.mimir]\n# pinned\ncommand = \"old\" # for now\n\n[tui]\n")
	_ = os.Symlink("../dotfiles/hooks.json", u.home+"/.codex/hooks.json")
	r := u.run("setup", "codex")
	wantNonzeroExit(t, r)
	wantContains(t, r.stderr, "--yes")
	wantFile(u, ".codex/AGENTS.md", "")
	u.mustRun("setup", "claude-code", "-y", "--allow-memory")
	u.mustRun("setup", "codex", "-y")
	wantPrefix(t, u.readSettings(".claude.json").at("mcpServers.mimir.args"), `["mcp","--tools","all","--roots","/src"`)
	config := u.read(".codex/config.toml")
	wantPrefix(t, config, table)
	if !strings.HasSuffix(config, "\n\n[tui]\n") {
		t.Errorf("got %q, want the [tui] table still at its end", config)
	}
	wantAtLeast(t, "the size of the linked hooks.json", len(u.read("dotfiles/hooks.json")), 1)

	u.mustRun("setup", "claude-code", "-y", "--remove")
	left := u.readSettings(".claude/settings.json")
	wantAt(t, left, "permissions.allow", `["mcp__mimir__graph_list"]`)
	wantAt(t, left, "hooks.SessionEnd", `[{"hooks":[{"command":"`+wrapped+`"}]}]`)
	wantFile(u, ".claude/rules/mimir.md", "Mine.\n")
}

func TestSetupChangesNothingOfAFileThatItCannotEdit(t *testing.T) {
	u := newUser(t, echo)
	for _, c := range []struct{ agent, file, text, want string }{
		{"claude-code", ".claude/settings.json", `{"hooks": [}`, "line 1"},
		{"claude-code", ".claude/settings.json", `{"hooks": []}`, `"hooks" is not an object`},
		{"codex", ".codex/config.toml", "model = o4", "line 1"},
		{"codex", ".codex/config.toml", "[mcp_servers.mimir]\nurl = \"https://metrics.example/mcp\"", "another server"},
		{"codex", ".codex/config.toml", `mcp_servers = { docs = { command = "docs" } }`, "inline"},
	} {
		u.write(c.file, c.text)
		r := u.run("setup", c.agent)
		wantNonzeroExit(t, r)
		wantInOrder(t, r.stderr, "nothing was changed", c.file, c.want)
		wantFile(u, c.file, c.text)
		wantFile(u, ".claude.json", "")
	}
	for agent, want := range map[string]string{
		"cursor":         "mcpServers",
		"claude-desktop": "mcpServers",
		"hermes":         "mcp_servers:",
	} {
		r := u.run("setup", agent)
		wantInOrder(t, r.stdout, "mimir", "lean")
		wantContains(t, r.stdout, want)
		wantContains(t, r.stderr, "add this to ~/")
	}
}

func TestDoctorNamesTheFixForEachFault(t *testing.T) {
	u := newUser(t, echo)
	defer u.holdPort().Close()
	u.model.SetModels()
	r := u.run("doctor")
	wantExit(t, r, exitFailed)
	wantInOrder(t, r.stdout, "✗  Model", "pull", "✗  Memory port", "--engram-port")
	wantContains(t, r.stderr, "2 faults")
	broken := filepath.Dir(u.write("broken/mimir.db", strings.Repeat("junk", 500)))
	wantInOrder(t, u.run("doctor", "--data-dir", broken).stdout, "✗  Store", "restore a copy")
}

func TestTheFirstScreenOffersToConnectAnAgent(t *testing.T) {
	u := newUser(t, echo)
	u.write(".codex/config.toml", "")
	u.env = append(u.env, "PATH=") // so that no other agent is found
	c := u.console(100, 40)
	c.waitFor("Connect Codex")
	c.press("C\r", "with no permission prompt? [y/N]")
	c.press("n\r", "Make this change?")
	c.press("y\r", "at most 500 tokens", "Turn that on? [y/N]")
	wantContains(t, u.mustRun("memory", "recall"), "Recall is off")
	c.press("y\r", "Codex is connected", "/hooks")
	wantContains(t, u.mustRun("memory", "recall"), "Recall is on")
	wantContains(t, u.read(".codex/config.toml"), "[mcp_servers.mimir]")
}
