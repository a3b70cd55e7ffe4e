package gemini

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/workspace"
)

// Adapter implements host.Driven.
func (Host) Adapter() host.Adapter {
	return host.Adapter{
		Command: []string{name, "--acp"}, SignIn: name, Mode: "default", Prepare: passTrustOn, Describe: describeToolCall,
	}
}

// passTrustOn has a worktree trusted if the user trusts its checkout. Elsewhere Gemini CLI starts no MCP server.
func passTrustOn(launch host.Launch) ([]string, error) {
	byDefault := filepath.Join(host.FolderIn(launch.Environment, homeVariable), ".gemini", "trustedFolders.json")
	var levels map[string]string
	edit.ReadJSON(cmp.Or(proc.Lookup(launch.Environment, "GEMINI_CLI_TRUSTED_FOLDERS_PATH"), byDefault), &levels)

	const trustVariable = "GEMINI_CLI_TRUST_WORKSPACE"
	longestRule := ""
	for rule, level := range levels {
		folder := rule
		if level == "TRUST_PARENT" {
			folder = filepath.Dir(rule)
		}
		if workspace.Within(workspace.FollowLinks(folder), launch.Checkout) && len(rule) > len(longestRule) {
			longestRule = rule
		}
	}
	if !strings.HasPrefix(levels[longestRule], "TRUST_") || proc.Lookup(launch.Environment, trustVariable) != "" {
		return nil, nil
	}
	return []string{trustVariable + "=true"}, nil
}

// describeToolCall makes up for the arguments, which Gemini CLI does not send.
func describeToolCall(call host.ToolCall) (tool string, input api.ToolInput) {
	var meta struct {
		Gemini struct {
			MCP struct {
				Server string `json:"server_name"`
				Tool   string `json:"tool_name"`
			} `json:"mcp"`
		} `json:"gemini-cli"`
	}
	_ = json.Unmarshal(call.Meta, &meta) // most calls have none
	if mcp := meta.Gemini.MCP; mcp.Server != "" {
		return host.MCPToolName(mcp.Server, mcp.Tool), api.ToolInput{"title": call.Title}
	}

	call.Name, _, _ = strings.Cut(call.ID, "__")
	if call.Kind != "execute" {
		return host.DescribeByKind(call)
	}
	input = api.ToolInput{"command": call.Title}
	if strings.HasPrefix(call.Text, "[in ") { // another folder, of which no rule can be sure
		input["where"] = call.Text
	}
	return "run_shell_command", input
}
