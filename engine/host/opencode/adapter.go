package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/internal/proc"
	"mimir/engine/jsonval"
)

const permissionVariable = "OPENCODE_PERMISSION"

// Adapter implements host.Driven.
func (Host) Adapter() host.Adapter {
	return host.Adapter{
		Command: []string{name, "acp"}, SignIn: "opencode auth login", ReportsCost: true,
		Prepare: askBeforeActing, Describe: describeCall, ReadStatus: readUsage,
	}
}

// askBeforeActing overrides OpenCode's default, which is to ask for nothing. What the user's settings deny stays
// denied.
func askBeforeActing(launch host.Launch) ([]string, error) {
	settings := permissionSettings(launch)
	overrides := map[string]any{}
	for _, permission := range []string{"bash", "edit", "webfetch"} {
		byPattern := map[string]string{"*": "ask"}
		for _, setting := range settings {
			for _, pattern := range deniedPatterns(setting, permission) {
				// The last pattern that matches counts, and one that the user already has would keep its earlier place.
				byPattern[pattern+"*"] = "deny"
			}
		}
		overrides[permission] = byPattern
		if permission == "webfetch" { // it takes no patterns
			overrides[permission] = cmp.Or(byPattern["**"], "ask")
		}
	}
	return []string{permissionVariable + "=" + string(jsonval.Encode(overrides))}, nil
}

// permissionSettings returns the setting "permission" from each place where OpenCode looks for it.
func permissionSettings(launch host.Launch) (settings []any) {
	folders := []string{filepath.Join(host.FolderIn(launch.Environment, "XDG_CONFIG_HOME", ".config"), name)}
	for folder := launch.Folder; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder, filepath.Join(folder, ".opencode"))
	}
	paths := []string{proc.Lookup(launch.Environment, "OPENCODE_CONFIG")}
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, "opencode.json"), filepath.Join(folder, "opencode.jsonc"))
	}
	for _, path := range paths {
		var file struct{ Permission any }
		edit.ReadJSON(path, &file)
		settings = append(settings, file.Permission)
	}

	var inEnvironment any
	_ = json.Unmarshal([]byte(proc.Lookup(launch.Environment, permissionVariable)), &inEnvironment) // it is seldom set
	return append(settings, inEnvironment)
}

// deniedPatterns returns the patterns for which a setting denies a permission. A setting is one effect for everything,
// or has for each permission one effect, or an effect for each pattern.
func deniedPatterns(setting any, permission string) (patterns []string) {
	if byPermission, isObject := setting.(map[string]any); isObject {
		setting = byPermission[permission]
		if setting == nil {
			setting = byPermission["*"]
		}
	}
	if setting == "deny" {
		return []string{"*"}
	}
	byPattern, _ := setting.(map[string]any)
	for pattern, effect := range byPattern {
		if effect == "deny" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func describeCall(call host.ToolCall) (tool string, input api.ToolInput) {
	call.Name = call.FirstTitle
	if ownTool, isMimirs := strings.CutPrefix(call.Name, host.ServerName+"_"); isMimirs {
		return host.MCPToolName(host.ServerName, ownTool), call.Arguments()
	}
	return host.DescribeByKind(call)
}

// selectMessages gives the messages of a session and of its subagents.
const selectMessages = `
	WITH RECURSIVE family (id) AS (SELECT ? UNION ALL SELECT s.id FROM session s JOIN family f ON s.parent_id = f.id)
	SELECT json_remove(data, '$.summary') FROM message WHERE session_id IN family`

// readUsage sums a session's usage from OpenCode's database, since the protocol gets only that of a turn's last reply.
// If the database cannot be read, that figure stands.
func readUsage(ctx context.Context, launch host.Launch, session string) (status host.Status, _ error) {
	for _, path := range host.FilesIn(Host{}.HistoryFolders(launch.Environment)[0], Host{}.TranscriptPatterns()) {
		_ = addUsage(ctx, &status, path, session)
	}
	return status, nil
}

func addUsage(ctx context.Context, status *host.Status, path, session string) error {
	db, err := openDatabase(path)
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, selectMessages, session)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var text []byte
		var message storedMessage
		if err := rows.Scan(&text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &message); err != nil {
			return err
		}
		status.Tokens.Add(message.tokens())
		status.Cost += message.Cost
	}
	return rows.Err()
}
