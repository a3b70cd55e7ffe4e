package host

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"mimir/engine/jsonval"
)

// codexConfig is what decides, in Codex's config.toml, whether it uses what Mimir set up.
type codexConfig struct {
	Features map[string]any
	Servers  map[string]table `toml:"mcp_servers"`
	Hooks    struct {
		// State is by the hook's place: its file, its event, and the index of its group and in that group.
		State map[string]struct {
			Enabled     *bool
			TrustedHash string `toml:"trusted_hash"`
		}
	}
}

func codexObstacles(dir, binary string) (obstacles []string) {
	path := filepath.Join(dir, "config.toml")
	var config codexConfig
	_ = toml.Unmarshal(readText(path), &config) // Plan reports a file that is not TOML
	server := config.Servers[serverName]
	for _, key := range codexHTTPKeys {
		if server[key] != nil {
			obstacles = append(obstacles, fmt.Sprintf(
				"cannot load %s, where Mimir has both a command and %s; run `mimir-tui setup codex`", path, key))
		}
	}
	if server["enabled"] == false {
		obstacles = append(obstacles,
			fmt.Sprintf("does not start Mimir; remove `enabled = false` under [mcp_servers.mimir] in %s", path))
	}
	feature := "hooks"
	if config.Features[feature] == nil {
		feature = "codex_hooks" // its earlier name
	}
	if config.Features[feature] == false {
		obstacles = append(obstacles,
			fmt.Sprintf("runs no hooks; remove `%s = false` under [features] in %s", feature, path))
	}
	obstacles = append(obstacles, config.skippedHooks(dir, binary)...)
	override := filepath.Join(dir, "AGENTS.override.md")
	if text := string(readText(override)); strings.TrimSpace(text) != "" && !strings.Contains(text, guidanceMark) {
		obstacles = append(obstacles, fmt.Sprintf(
			"reads %s in place of AGENTS.md; copy the part between Mimir's marks into it, or remove it", override))
	}
	return obstacles
}

// skippedHooks says which of Mimir's hooks Codex does not run.
func (c codexConfig) skippedHooks(dir, binary string) (obstacles []string) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && os.Getenv("CODEX_HOME") != "" {
		dir, _ = filepath.Abs(resolved) // Codex resolves only a folder that the variable names
	}
	var untrusted, disabled []string
	for _, h := range readCodexHooks(filepath.Join(dir, "hooks.json"), binary) {
		state := c.Hooks.State[h.place]
		switch {
		case state.Enabled != nil && !*state.Enabled:
			disabled = append(disabled, h.event)
		case state.TrustedHash != h.hash:
			untrusted = append(untrusted, h.event)
		}
	}
	if len(untrusted) > 0 {
		obstacles = append(obstacles, fmt.Sprintf(
			"has not trusted Mimir's hooks as they are now (%s); trust them under /hooks",
			strings.Join(untrusted, ", ")))
	}
	if len(disabled) > 0 {
		obstacles = append(obstacles, fmt.Sprintf(
			"has Mimir's hooks switched off (%s); switch them on under /hooks", strings.Join(disabled, ", ")))
	}
	return obstacles
}

// codexHook is one of Mimir's hooks, with the key and the hash under which Codex records its trust.
type codexHook struct{ event, place, hash string }

type codexHandler struct {
	Command       string
	Timeout       *int
	Async         bool
	StatusMessage *string
}

func readCodexHooks(path, binary string) (hooks []codexHook) {
	var file struct {
		Hooks map[string][]struct {
			Matcher *string
			Hooks   []codexHandler
		}
	}
	readJSON(path, &file)
	for _, event := range codexEvents {
		for i, group := range file.Hooks[event] {
			for j, handler := range group.Hooks {
				if callsMimir(handler.Command, "codex", binary) {
					place := fmt.Sprintf("%s:%s:%d:%d", path, snakeCase(event), i, j)
					hooks = append(hooks, codexHook{event, place, handler.trustHash(event, group.Matcher)})
				}
			}
		}
	}
	return hooks
}

// trustHash is Codex's digest of a hook: of its JSON with sorted members, after Codex has filled in its defaults.
func (h codexHandler) trustHash(event string, matcher *string) string {
	timeout := 600
	longest := math.MaxInt
	if event == "SessionEnd" {
		timeout = 1
		longest = 3
	}
	if h.Timeout != nil {
		timeout = min(max(*h.Timeout, 1), longest)
	}
	handler := table{"type": "command", "command": h.Command, "timeout": timeout, "async": h.Async}
	if h.StatusMessage != nil {
		handler["statusMessage"] = *h.StatusMessage
	}
	identity := table{"event_name": snakeCase(event), "hooks": []table{handler}}
	if matcher != nil && event != "UserPromptSubmit" { // which ignores one
		identity["matcher"] = *matcher
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(jsonval.Encode(identity)))
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_${2}"))
}
