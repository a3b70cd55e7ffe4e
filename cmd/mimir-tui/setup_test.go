package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"mimir/engine/jsonval"
)

func (u *user) read(name string) string {
	text, _ := os.ReadFile(u.home + "/" + name)
	return string(text)
}

func (u *user) parsed(name string) reply {
	u.Helper()
	var value any
	text, err := []byte(u.read(name)), error(nil)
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

// kept is settings as people really keep them.
var kept = map[string]map[string]string{
	"none": {},
	"by hand": {
		".claude.json": `{"numStartups":41,"mcpServers":{"github":{"command":"gh-mcp"}},"projects":{"/src":{"allowedTools":[]}}}`,
		".claude/settings.json": "{\n\t// mine\n\t\"permissions\": {\n\t\t\"allow\": [\"Bash(ls:*)\"], // harmless\n\t\t\"deny\": [],\n\t},\n" +
			"\t\"hooks\": {\n\t\t\"SessionStart\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"say hi\"}]} // greet\n\t\t]\n\t},\n}\n",
		".codex/config.toml": "# mine\nmodel = \"o4\" # for now\n\n[mcp_servers.docs]\ncommand = \"docs\"\nargs = [\n  \"--fast\",\n]\n\n# trusted\n[projects.\"/src\"]\ntrust_level = \"trusted\"\n",
		".codex/AGENTS.md":   "# Mine\n\nBe terse.\n",
		".pi/agent/mcp.json": "{\n    \"mcpServers\": {\n        \"docs\": { \"command\": \"docs\" }\n    }\n}\n",
	},
	"from Windows": {
		".claude/settings.json": "{\r\n  \"model\": \"opus\"\r\n}\r\n", ".codex/config.toml": "model = \"o4\"\r\n", ".codex/AGENTS.md": "Be terse.\r\n",
	},
}

func TestSetupAddsToWhatIsThereAndRemoveRestoresIt(t *testing.T) {
	for name, files := range kept {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, echo)
			u.env = append(u.env, "ENGRAM_PORT=7999", "MIMIR_DATA_DIR="+u.home+"/my data")
			for path, text := range files {
				u.write(path, text)
			}
			for agent, flag := range map[string]string{"claude-code": "--allow-memory", "codex": "--allow-memory", "pi": "--gate"} {
				shown := u.do("setup", agent, flag, "--dry-run")
				if done := u.do("setup", agent, flag, "-y"); !containsInOrder(done, strings.TrimSuffix(shown, "Nothing was changed."), "is set up") || !strings.Contains(done, "lean") {
					t.Errorf("%s showed:\n%s\nand then did:\n%s", agent, shown, done)
				}
				if again := u.do("setup", agent, "-y"); !strings.Contains(again, "nothing to change") {
					t.Errorf("%s again:\n%s", agent, again)
				}
			}
			for _, want := range [][3]string{
				{".claude.json", "mcpServers.mimir.args", `["mcp","--tools","lean","--data-dir","` + u.home + `/my data"]`},
				{".claude/settings.json", "hooks.PermissionRequest.0.hooks.0.command", "hook claude-code --data-dir '" + u.home + "/my data'"},
				{".claude/settings.json", "permissions.allow", `"mcp__mimir__mem_save"`},
				{".codex/config.toml", "mcp_servers.mimir.tools.mem_save.approval_mode", "approve"},
				{".codex/hooks.json", "hooks.UserPromptSubmit.0.hooks.0.command", "hook codex"},
				{".pi/agent/mcp.json", "mcpServers.mimir.exposure", "direct"},
			} {
				if got := u.parsed(want[0]).at(want[1]); !strings.Contains(got, want[2]) {
					t.Errorf("%s has %s at %s", want[0], got, want[1])
				}
			}
			if !strings.Contains(u.read(".codex/AGENTS.md"), "mem_save") || !strings.Contains(u.read(".claude/rules/mimir.md"), "mem_search") {
				t.Error("there is no guidance")
			}
			for _, agent := range []string{"claude-code", "codex", "pi"} {
				u.do("setup", agent, "--remove", "-y")
			}
			for path := range kept["by hand"] {
				if u.read(path) != files[path] {
					t.Errorf("%s was\n%s\nand is\n%s", path, files[path], u.read(path))
				}
			}
		})
	}
}

func TestSetupUpdatesItsOwnEntryAndKeepsLinksAndModes(t *testing.T) {
	u := newUser(t, echo)
	linked := u.write("dotfiles/codex.toml", "[mcp_servers.mimir]\ncommand = \"/old/mimir-tui\"\n[mcp_servers.mimir.env]\nMIMIR_MODEL = \"big\"\n\n# next\n[tui]\nnotifications = true\n")
	u.write(".codex/hooks.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"/old/mimir-tui hook codex","timeout":9}]}]}}`)
	_, _ = os.Symlink(linked, u.home+"/.codex/config.toml"), os.Chmod(linked, 0o640)
	if r := u.try("doctor"); r.code != exitFailed || !containsInOrder(r.stdout, "✓  Store", "✓  Model", "✗  Codex", "/old/mimir-tui, which is not there", "setup codex") {
		t.Errorf("%+v", r)
	}
	u.do("setup", "codex", "-y")
	config, hooks := u.parsed("dotfiles/codex.toml"), u.parsed(".codex/hooks.json")
	if info, _ := os.Stat(linked); info.Mode().Perm() != 0o640 || config.at("mcp_servers.mimir.env.MIMIR_MODEL") != "big" || !strings.Contains(u.read("dotfiles/codex.toml"), "# next\n[tui]") ||
		strings.Contains(config.String()+hooks.String(), "/old/") || hooks.at("hooks.SessionStart.0.hooks.0.timeout") != "9" || hooks.at("hooks.SessionStart.1") != "null" {
		t.Errorf("%s\n%s", u.read("dotfiles/codex.toml"), hooks)
	}
	if said := u.try("doctor").stdout; strings.Contains(said, "not there") {
		t.Error(said)
	}
}

func TestSetupKeepsWhatTheUserMadeOfItsEntries(t *testing.T) {
	u := newUser(t, echo)
	const wrapped, table = "log.sh; mimir-tui hook claude-code 2>>log", "# memory\n[mcp_servers.mimir]\n# pinned\n# for now\n"
	u.write(".claude.json", `{"mcpServers":{"mimir":{"command":"mimir-tui","args":["mcp","--tools","all","--roots","/src"]}}}`)
	u.write(".claude/settings.json", `{"permissions":{"allow":["mcp__mimir__graph_list"]},"hooks":{"SessionEnd":[{"hooks":[{"command":"`+wrapped+`"}]}]}}`)
	u.write(".claude/rules/mimir.md", "Mine.\n")
	u.write(".codex/config.toml", "# memory\n[mcp_servers.mimir]\n# pinned\ncommand = \"old\" # for now\n\n[tui]\n")
	_ = os.Symlink("../dotfiles/hooks.json", u.home+"/.codex/hooks.json")
	if r := u.try("setup", "codex"); r.code == 0 || !strings.Contains(r.stderr, "--yes") || u.read(".codex/AGENTS.md") != "" {
		t.Errorf("with nobody to ask: %+v", r)
	}
	u.do("setup", "claude-code", "-y", "--allow-memory")
	u.do("setup", "codex", "-y")
	if got := u.parsed(".claude.json").at("mcpServers.mimir.args"); !strings.HasPrefix(got, `["mcp","--tools","all","--roots","/src"`) {
		t.Error(got)
	}
	if got := u.read(".codex/config.toml"); !strings.HasPrefix(got, table) || !strings.HasSuffix(got, "\n\n[tui]\n") || u.read("dotfiles/hooks.json") == "" {
		t.Error(got)
	}
	u.do("setup", "claude-code", "-y", "--remove")
	if left := u.parsed(".claude/settings.json"); left.at("permissions.allow") != `["mcp__mimir__graph_list"]` ||
		left.at("hooks.SessionEnd") != `[{"hooks":[{"command":"`+wrapped+`"}]}]` || u.read(".claude/rules/mimir.md") != "Mine.\n" {
		t.Error(left)
	}
}

func TestSetupChangesNothingOfAFileThatItCannotEdit(t *testing.T) {
	u := newUser(t, echo)
	for _, c := range [][4]string{
		{"claude-code", ".claude/settings.json", `{"hooks": [}`, "line 1"},
		{"claude-code", ".claude/settings.json", `{"hooks": []}`, `"hooks" is not an object`},
		{"codex", ".codex/config.toml", "model = o4", "line 1"},
		{"codex", ".codex/config.toml", "[mcp_servers.mimir]\nurl = \"https://metrics.example/mcp\"", "another server"},
		{"codex", ".codex/config.toml", `mcp_servers = { docs = { command = "docs" } }`, "inline"},
	} {
		u.write(c[1], c[2])
		if r := u.try("setup", c[0]); r.code == 0 || !containsInOrder(r.stderr, "nothing was changed", c[1], c[3]) || u.read(c[1]) != c[2] || u.read(".claude.json") != "" {
			t.Errorf("%s: %+v", c[2], r)
		}
	}
	for agent, want := range map[string]string{"opencode": `"type": "local"`, "gemini": "mcpServers", "cursor": "mcpServers", "claude-desktop": "mcpServers", "hermes": "mcp_servers:"} {
		if r := u.try("setup", agent); !containsInOrder(r.stdout, "mimir", "lean") || !strings.Contains(r.stdout, want) || !strings.Contains(r.stderr, "add this to ~/") {
			t.Errorf("%s: %+v", agent, r)
		}
	}
}

func TestDoctorNamesTheMendForEachFault(t *testing.T) {
	u := newUser(t, echo)
	defer u.holdPort().Close()
	u.model.SetModels()
	if r := u.try("doctor"); r.code != exitFailed || !containsInOrder(r.stdout, "✗  Model", "pull", "✗  Memory port", "--engram-port") || !strings.Contains(r.stderr, "2 faults") {
		t.Errorf("%+v", r)
	}
	if r := u.try("doctor", "--data-dir", strings.TrimSuffix(u.write("broken/mimir.db", strings.Repeat("junk", 500)), "/mimir.db")); !containsInOrder(r.stdout, "✗  Store", "restore a copy") {
		t.Errorf("%+v", r)
	}
}

func TestTheFirstScreenOffersToConnectAnAgent(t *testing.T) {
	u := newUser(t, echo)
	u.write(".codex/config.toml", "")
	u.env = append(u.env, "PATH=") // so that no other agent is found
	c := u.console(100, 40)
	c.see("Connect Codex")
	c.press("C\r", "with no permission prompt? [y/N]")
	c.press("n\r", "Make this change?")
	c.press("y\r", "Codex is connected", "/hooks")
	if !strings.Contains(u.read(".codex/config.toml"), "[mcp_servers.mimir]") {
		t.Error("nothing was written")
	}
}
