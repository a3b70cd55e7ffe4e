package codex

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/host/hooks"
	"mimir/engine/jsonval"
)

// config is the part of config.toml that decides whether Codex uses what Mimir set up.
type config struct {
	Features map[string]any
	Servers  map[string]map[string]any `toml:"mcp_servers"`
	Hooks    struct {
		// The key of State names a hook's file, its event, the index of its group, and its index in that group.
		State map[string]struct {
			Enabled     *bool
			TrustedHash string `toml:"trusted_hash"`
		}
	}
}

// Obstacles implements host.Installer.
func (h Host) Obstacles() (obstacles []string) {
	binary := h.Binary()
	if binary == "" {
		return nil
	}
	path := configFile()
	var config config
	_ = toml.Unmarshal([]byte(edit.ReadText(path)), &config) // Plan reports a file that is not TOML

	server := config.Servers[host.ServerName]
	for _, key := range httpKeys {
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
	obstacles = append(obstacles, config.skippedHooks(configFolder(), binary)...)

	override := filepath.Join(configFolder(), "AGENTS.override.md")
	if text := edit.ReadText(override); strings.TrimSpace(text) != "" && !host.HasGuidance(text) {
		obstacles = append(obstacles, fmt.Sprintf(
			"reads %s in place of AGENTS.md; copy the part between Mimir's marks into it, or remove it", override))
	}
	return obstacles
}

// skippedHooks says which of Mimir's hooks Codex does not run.
func (c config) skippedHooks(dir, binary string) (obstacles []string) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && os.Getenv(folderVariable) != "" {
		dir, _ = filepath.Abs(resolved) // Codex resolves only a folder that the variable names
	}
	var untrusted, disabled []string
	for _, hook := range readOwnHooks(filepath.Join(dir, "hooks.json"), binary) {
		state := c.Hooks.State[hook.key]
		switch {
		case state.Enabled != nil && !*state.Enabled:
			disabled = append(disabled, hook.event)
		case state.TrustedHash != hook.hash:
			untrusted = append(untrusted, hook.event)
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

// ownHook is one of Mimir's hooks, with the key and the hash under which Codex records its trust.
type ownHook struct{ event, key, hash string }

type handler struct {
	Command       string
	Timeout       *int
	Async         bool
	StatusMessage *string
}

func readOwnHooks(path, binary string) (own []ownHook) {
	var file struct {
		Hooks map[string][]struct {
			Matcher *string
			Hooks   []handler
		}
	}
	edit.ReadJSON(path, &file)
	for _, declared := range protocol.Events {
		event := declared.Name
		for i, group := range file.Hooks[event] {
			for j, handler := range group.Hooks {
				if hooks.CallsMimir(handler.Command, name, binary) {
					own = append(own, ownHook{
						event: event,
						key:   fmt.Sprintf("%s:%s:%d:%d", path, snakeCase(event), i, j),
						hash:  handler.trustHash(event, group.Matcher),
					})
				}
			}
		}
	}
	return own
}

// trustHash is Codex's digest of a hook: of its JSON with sorted members, after Codex has filled in its defaults.
func (h handler) trustHash(event string, matcher *string) string {
	timeout := 600
	longest := math.MaxInt
	if event == endEvent || event == interruptEvent {
		timeout = 1
		longest = 3
	}
	if h.Timeout != nil {
		timeout = min(max(*h.Timeout, 1), longest)
	}
	normalised := map[string]any{"type": "command", "command": h.Command, "timeout": timeout, "async": h.Async}
	if h.StatusMessage != nil {
		normalised["statusMessage"] = *h.StatusMessage
	}
	identity := map[string]any{"event_name": snakeCase(event), "hooks": []map[string]any{normalised}}
	if matcher != nil && event != promptEvent { // Codex ignores a matcher on that event
		identity["matcher"] = *matcher
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(jsonval.Encode(identity)))
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

func snakeCase(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_${2}"))
}
