package codex

import (
	"encoding/json"

	"mimir/engine/api"
	"mimir/engine/host"
)

// askingMode keeps Codex in a sandbox where it can only read, so that it asks for each change.
const askingMode = "read-only"

// Adapter implements host.Driven.
func (Host) Adapter() host.Adapter {
	return host.Adapter{
		Command:         []string{"codex-acp"},
		Package:         "@agentclientprotocol/codex-acp",
		SignIn:          "codex login",
		Mode:            askingMode,
		CallerVariables: []string{"CODEX_THREAD_ID"},
		Prepare: func(launch host.Launch) ([]string, error) {
			return []string{"CODEX_PATH=" + launch.Program, "INITIAL_AGENT_MODE=" + askingMode}, nil
		},
		Describe:       describeCall,
		TellsOfFailure: tellsOfFailure,
	}
}

// tellsOfFailure is needed because the adapter gives a server's error as the reply of a turn that ended well.
func tellsOfFailure(meta json.RawMessage) bool {
	var news struct {
		Codex struct {
			ThreadStatus struct{ Type string }
		}
	}
	return json.Unmarshal(meta, &news) == nil && news.Codex.ThreadStatus.Type == "systemError"
}

func describeCall(call host.ToolCall) (tool string, input api.ToolInput) {
	_, server := call.Input.Text("server")
	if _, serversTool := call.Input.Text("tool"); server != "" && serversTool != "" {
		call.Input, _ = call.Input["arguments"].(map[string]any)
		return host.MCPToolName(server, serversTool), call.Arguments()
	}

	tool, input = host.DescribeByKind(call)
	if tool != "bash" {
		return tool, input
	}
	if folder, isGiven := input["cwd"]; isGiven {
		input["workdir"] = folder
		delete(input, "cwd")
	}
	return "Bash", input
}
