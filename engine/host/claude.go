package host

import (
	"os"
	"path/filepath"
	"slices"
)

const (
	serverName = "mimir"
	// toolPrefix is what Claude Code puts before the names of Mimir's tools.
	toolPrefix = "mcp__" + serverName + "__"
)

func claudeCode() Agent {
	a := Agent{Name: "claude-code", Title: "Claude Code", Dir: folder("CLAUDE_CONFIG_DIR", ".claude"), program: "claude", Next: "Start Claude Code again."}
	servers := filepath.Join(filepath.Dir(a.Dir), ".claude.json")
	if os.Getenv("CLAUDE_CONFIG_DIR") != "" {
		servers = filepath.Join(a.Dir, ".claude.json")
	}
	a.binary = func() string { return commandIn(servers) }
	a.obstacles = func() []string { return claudeObstacles(a.Dir, servers) }
	a.plan = func(p *plan, s Setup) {
		p.editJSON(servers, func(root node) { setServer(root, s, "lean") })
		p.editJSON(filepath.Join(a.Dir, "settings.json"), func(root node) {
			setHooks(root, s, a.Name, "SessionStart", "UserPromptSubmit", "PermissionRequest", "PostCompact", "SessionEnd")
			setAllowed(root, s)
		})
		p.edit(filepath.Join(a.Dir, "rules", "mimir.md"), func(text string) (string, error) { return setGuidance(text, s.Remove), nil })
	}
	return a
}

func setAllowed(root node, s Setup) {
	if s.Remove {
		root.dropIn([]string{"permissions", "allow"}, func(list node, e entry) bool {
			return slices.ContainsFunc(s.Allowed, func(tool string) bool { return list.at(e).equals(toolPrefix + tool) })
		})
		return
	}
	for _, tool := range s.Allowed {
		list := root.object("permissions").array("allow")
		if have, _ := list.plain().([]any); !slices.Contains(have, any(toolPrefix+tool)) {
			list.set("", toolPrefix+tool)
		}
	}
}
