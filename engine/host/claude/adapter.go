package claude

import (
	"mimir/engine/api"
	"mimir/engine/host"
)

// Adapter implements host.Driven.
func (Host) Adapter() host.Adapter {
	return host.Adapter{
		Command:         []string{"claude-agent-acp"},
		Package:         "@agentclientprotocol/claude-agent-acp",
		SignIn:          "claude /login",
		Mode:            "default",
		ReportsCost:     true,
		CallerVariables: []string{"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"},
		Prepare: func(launch host.Launch) ([]string, error) {
			return []string{"CLAUDE_CODE_EXECUTABLE=" + launch.Program}, nil
		},
		Describe: describeCall,
	}
}

func describeCall(call host.ToolCall) (tool string, input api.ToolInput) {
	if call.Name == "" {
		return host.DescribeByKind(call)
	}
	return call.Name, call.Arguments()
}
