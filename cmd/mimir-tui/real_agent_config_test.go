//go:build real

package main

// What the rig knows of each agent: how to install and configure it, and what its screen and keys are.

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// agentHabits is how one agent looks and is worked in a terminal. Keys have tmux's names.
type agentHabits struct {
	command       string
	readyText     string   // shown once the input box takes a prompt
	ownPrompts    []string // its permission dialog shows one of these
	allowKeys     []string
	rejectKeys    []string
	interruptKeys []string
	quitCommand   string
}

// agentNames are the agents, as `mimir-tui setup` names them.
var agentNames = []string{"claude-code", "codex", "pi", "gemini", "opencode"}

var habitsOf = map[string]agentHabits{
	"claude-code": {
		command:       "claude",
		readyText:     "? for shortcuts",
		ownPrompts:    []string{"Do you want to "},
		allowKeys:     []string{"Enter"},
		rejectKeys:    []string{"Escape"},
		interruptKeys: []string{"Escape"},
		quitCommand:   "/exit",
	},
	"codex": {
		command:       "codex",
		readyText:     "GPT-6-Sol",
		ownPrompts:    []string{"Would you like to ", "Allow the mimir MCP server"},
		allowKeys:     []string{"Enter"},
		rejectKeys:    []string{"Escape"},
		interruptKeys: []string{"Escape"},
		quitCommand:   "/quit",
	},
	"pi": { // it has a dialog only if an extension asks, so a test sets ownPrompts
		command:       "pi",
		readyText:     "(auto)",
		allowKeys:     []string{"Enter"},
		rejectKeys:    []string{"Escape"},
		interruptKeys: []string{"Escape"},
		quitCommand:   "/quit",
	},
	"gemini": {
		command:       "gemini",
		readyText:     "Type your message",
		ownPrompts:    []string{"Allow once"},
		allowKeys:     []string{"Enter"},
		rejectKeys:    []string{"Escape"},
		interruptKeys: []string{"Escape"},
		quitCommand:   "/quit",
	},
	"opencode": {
		command:       "opencode",
		readyText:     "Ask anything",
		ownPrompts:    []string{"Permission required"},
		allowKeys:     []string{"Enter"},
		rejectKeys:    []string{"Escape"},
		interruptKeys: []string{"Escape", "Escape"},
		quitCommand:   "/exit",
	},
}

// installAgents returns the folder of the agents' commands. They take 1.4 GB, so they are kept in the user's cache.
func installAgents(t *testing.T) string {
	t.Helper()
	const source = "testdata/agents"
	version, _ := exec.CommandContext(t.Context(), "node", "--print", "parseInt(process.versions.node)").Output()
	if major, _ := strconv.Atoi(strings.TrimSpace(string(version))); major < leastNode {
		skipLoudly(t, "Node 22 or later is not on the PATH")
	}
	manifest, err := os.ReadFile(source + "/package.json")
	mustSucceed(t, err)
	kept := cacheFolder(fmt.Sprintf("agents-%.6x", sha256.Sum256(manifest)))
	commands := filepath.Join(kept, "node_modules", ".bin")
	if exists(commands) {
		return commands
	}

	installed := installPackages(t, source)
	// These two put their binaries in place with install scripts, which installPackages does not run.
	mustExecute(t, installed, nil, "npm", "rebuild", "--ignore-scripts=false", "@anthropic-ai/claude-code", "opencode-ai")

	// mv may have to copy between file systems, so the folder gets its name only once it is whole.
	mustSucceed(t, os.MkdirAll(filepath.Dir(kept), 0o700))
	partial, err := os.MkdirTemp(filepath.Dir(kept), "partial-agents")
	mustSucceed(t, err)
	defer os.RemoveAll(partial)
	mustExecute(t, installed, nil, "mv", "node_modules", partial)
	if err := os.Rename(partial, kept); !exists(commands) { // another run of the tests may have been first
		t.Fatal(err)
	}
	return commands
}

func (r *agentRig) configureClaudeCode() {
	const key = "sk-dummy-not-a-key-0000000000000000"
	r.env = append(r.env,
		"ANTHROPIC_BASE_URL="+r.model.url+"/claude",
		"ANTHROPIC_API_KEY="+key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false",
		"DISABLE_AUTOUPDATER=1",
	)
	const userID = "0000000000000000000000000000000000000000000000000000000000000001"
	approvedKey := key[len(key)-20:] // Claude Code remembers a key by its end
	r.write(".claude.json", fmt.Sprintf(`{
		"hasCompletedOnboarding": true,
		"theme": "dark",
		"customApiKeyResponses": {"approved": [%q], "rejected": []},
		"projects": {%q: {"hasTrustDialogAccepted": true}},
		"hasSeenAutoDefaultNudge": true,
		"hasResetAutoModeOptInForDefaultOffer": true,
		"userID": %[3]q,
		"lowerAutoWindowAskedOf": [%[3]q]
	}`, approvedKey, r.folder, userID))
	r.write(".claude/settings.json", `{"permissions": {"defaultMode": "default"}}`)
}

const codexConfig = `model = "gpt-6-sol"
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/codex/v1"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"

[tui]
screen_reader_detection_done = true
show_tooltips = false
`

func (r *agentRig) configureCodex() {
	r.write(".codex/config.toml", fmt.Sprintf(codexConfig, r.model.url, r.folder))
}

func (r *agentRig) configurePi() {
	r.env = append(r.env, "PI_OFFLINE=1", "PI_SKIP_VERSION_CHECK=1", "PI_TELEMETRY=0")
	r.write(".pi/agent/models.json", fmt.Sprintf(`{"providers": {"scripted": {
		"baseUrl": "%s/pi/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]
	}}}`, r.model.url))
	r.write(".pi/agent/settings.json", `{"defaultProvider": "scripted", "defaultModel": "m"}`)
}

func (r *agentRig) configureGemini() {
	r.env = append(r.env, "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+r.model.url+"/gemini")
	r.write(".gemini/settings.json", `{
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"model": {"name": "gemini-2.5-flash"},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false}
	}`)
	r.write(".gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, r.folder))
}

func (r *agentRig) configureOpenCode() {
	r.env = append(r.env,
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
	)
	r.write(".config/opencode/opencode.json", fmt.Sprintf(`{
		"model": "scripted/m",
		"permission": {"bash": "ask", "edit": "ask"},
		"provider": {"scripted": {
			"npm": "@ai-sdk/openai-compatible",
			"options": {"baseURL": "%s/opencode/v1", "apiKey": "dummy"},
			"models": {"m": {}}
		}}
	}`, r.model.url))
	// Before it loads a plugin, OpenCode installs its plugin library, and with no network gives up after a minute.
	// It skips that if node_modules exists and the lock file names the library.
	r.write(".config/opencode/node_modules/.keep", "")
	r.write(".config/opencode/package-lock.json", `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`)
}
