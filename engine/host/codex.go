package host

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

var codexEvents = []string{"SessionStart", "UserPromptSubmit", "PermissionRequest", "SessionEnd"}

// codexHTTPKeys belong to a server over HTTP. Codex refuses its whole file if a server with a command has one.
var codexHTTPKeys = []string{
	"url", "bearer_token", "bearer_token_env_var", "http_headers", "env_http_headers", "http_headers_helper",
	"auth", "oauth", "oauth_resource",
}

func codex() Agent {
	a := Agent{
		Name: "codex", Title: "Codex", Dir: folder("CODEX_HOME", ".codex"), program: "codex",
		Next: "Start Codex again, and trust the new hooks under /hooks: it runs none until then.",
	}
	config := filepath.Join(a.Dir, "config.toml")
	a.binary = func() string {
		_, server, _ := splitConfig(string(readText(config)))
		command, _ := server["command"].(string)
		return command
	}
	a.obstacles = func() []string { return codexObstacles(a.Dir, a.binary()) }
	a.plan = func(p *plan, s Setup) {
		p.edit(config, func(text string) (string, error) { return setCodexServer(text, s) })
		p.editJSON(filepath.Join(a.Dir, "hooks.json"), func(root node) {
			setHooks(root, s, a.Name, codexEvents...)
		})
		p.edit(filepath.Join(a.Dir, "AGENTS.md"), func(text string) (string, error) { return setGuidance(text, s.Remove), nil })
	}
	return a
}

type table = map[string]any

// splitConfig returns Mimir's entry, and all the rest.
func splitConfig(text string) (rest, server table, _ error) {
	rest = table{}
	if err := toml.Unmarshal([]byte(text), &rest); err != nil {
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := fault.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, nil, fmt.Errorf("it is not TOML (%w)", err)
	}
	servers, _ := rest["mcp_servers"].(table)
	server, _ = servers[serverName].(table)
	if delete(servers, serverName); len(servers) == 0 {
		delete(rest, "mcp_servers")
	}
	return rest, server, nil
}

func inner(outer table, name string) table {
	if _, exists := outer[name].(table); !exists {
		outer[name] = table{}
	}
	return outer[name].(table)
}

// updateCodexServer keeps whatever else the user gave the entry.
func updateCodexServer(server table, s Setup) {
	for _, key := range codexHTTPKeys {
		delete(server, key)
	}
	server["command"] = s.Binary
	server["args"] = s.serverArguments(server["args"], "lean")
	// Codex gives a server only the variables that are listed.
	passed, _ := server["env_vars"].([]any)
	for _, name := range slices.Concat(s.KeyVariables, s.SettingVariables) {
		if !slices.Contains(passed, any(name)) {
			passed = append(passed, name)
		}
	}
	server["env_vars"] = passed
	for _, tool := range s.Allowed {
		inner(inner(server, "tools"), tool)["approval_mode"] = "approve"
	}
}

// setCodexServer writes Mimir's tables anew, and checks that nothing else has changed.
func setCodexServer(text string, s Setup) (string, error) {
	rest, old, err := splitConfig(text)
	if err != nil || s.Remove && old == nil {
		return text, err
	}
	if err := checkOwn(old["url"]); err != nil {
		return "", err
	}
	before, comments, following := aroundOurTables(text)
	after := lastBlank.ReplaceAllString(before, "\n") + following
	if !s.Remove {
		_, server, _ := splitConfig(text)
		if server == nil {
			server = table{}
		}
		updateCodexServer(server, s)
		tables, err := toml.Marshal(table{"mcp_servers": table{serverName: server}})
		if err != nil {
			return "", err
		}
		header, body, _ := strings.Cut(bareHeader.ReplaceAllString(string(tables), ""), "\n")
		if after = before + header + "\n" + comments + body + following; old == nil {
			after = paragraphs(text, header+"\n"+body)
		}
	}
	restAfter, server, err := splitConfig(after)
	switch {
	case err != nil || !reflect.DeepEqual(rest, restAfter) || s.Remove && server != nil:
		return "", errors.New("its MCP servers are written inline or with dotted keys; give each a table such as [mcp_servers.NAME]")
	case reflect.DeepEqual(server, old):
		return text, nil
	}
	return after, nil
}

var (
	bareHeader = regexp.MustCompile(`(?m)^\[mcp_servers(\.mimir\.tools)?\]\n`)
	anyHeader  = regexp.MustCompile(`^\s*\[\[?\s*[\w"'-][^=]*\]\s*(#.*)?\s*$`)
	comment    = regexp.MustCompile(`#[^"']*\n?$|^\s*#.*\n?`)
	lastBlank  = regexp.MustCompile(`\n\n$`)
	ourHeader  = regexp.MustCompile(`^\s*\[\s*mcp_servers\s*\.\s*["']?mimir["']?\s*[.\]]`)
)

// aroundOurTables returns what comes before them, the comments within them, and all the rest.
// The comments at the end of one belong to what follows.
func aroundOurTables(text string) (before, comments, following string) {
	kept, loose, ours := &before, "", false
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case ours && (trimmed == "" || trimmed[0] == '#'):
			loose += line
		case ourHeader.MatchString(line) || ours && !anyHeader.MatchString(line):
			for within := range strings.Lines(loose + line) {
				if said := strings.TrimSpace(comment.FindString(within)); said != "" {
					comments += said + "\n"
				}
			}
			kept, loose, ours = &following, "", true
		default:
			*kept, loose, ours = *kept+loose+line, "", false
		}
	}
	if strings.TrimSpace(loose) != "" {
		following += loose
	}
	return before, comments, following
}
