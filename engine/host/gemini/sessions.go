package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/hooks"
	"mimir/engine/internal/proc"
	"mimir/engine/jsonval"
)

var protocol = hooks.Protocol{
	HostName: name,
	Events: []hooks.Event{
		{Name: "SessionStart", Kind: api.EventStart},
		{Name: "BeforeAgent", Kind: api.EventPrompt},
		{Name: "BeforeTool", Kind: api.EventCall, Mode: hooks.Detached},
		{Name: "Notification", Kind: hooks.KindPermission},
		{Name: "AfterTool", Kind: api.EventResult, Mode: hooks.Detached},
		{Name: "AfterAgent", Kind: api.EventTurnEnd},
		{Name: "SessionEnd", Kind: api.EventEnd},
	},
	Tools:       tools,
	PromptShown: api.PromptInstead, // its hooks can tell of a prompt, and cannot answer one
	Refine:      refine,
	FindProcess: findProcess,
}

var tools = map[string]api.Action{
	"run_shell_command": api.ActionRun, "read_file": api.ActionRead,
	"write_file": api.ActionEdit, "replace": api.ActionEdit,
}

// noReply is the response of a turn in which the model's server failed. Gemini CLI tells its hooks no more than that.
const noReply = "[no response text]"

func refine(in *hooks.Input) {
	switch {
	case in.Kind == api.EventTurnEnd && in.Response == noReply:
		in.Kind = api.EventFailure
		in.Response = "The model gave no reply. Gemini CLI's own window says why."
	case in.Kind == hooks.KindPermission && in.Notification != "ToolPermission":
		in.Kind = ""
	case in.Kind == hooks.KindPermission:
		describeCall(in)
	}
}

// describeCall fills in the tool and its input from the details of a prompt, which name neither.
func describeCall(in *hooks.Input) {
	var details struct{ Type, Title, Command, FilePath, ToolName string }
	_ = json.Unmarshal(in.Details.RawMessage, &details) // with no details, the prompt is still reported
	input := api.ToolInput{"description": details.Title}
	in.Tool = cmp.Or(details.ToolName, details.Type, "a tool")
	switch details.Type {
	case "exec":
		in.Tool = "run_shell_command"
		input = api.ToolInput{"command": details.Command}
	case "edit":
		in.Tool = "write_file"
		input = api.ToolInput{"file_path": details.FilePath}
	}
	in.ToolInput.RawMessage = jsonval.Encode(input)
}

func findProcess(hooks.Input) api.Process {
	return host.FindAncestor(func(_ int, command []string) bool { return proc.RunsProgram(command, name) })
}

// Hook implements host.Hooked.
func (Host) Hook() host.Hook { return protocol.Hook() }

// StartCommand implements host.Interactive.
func (Host) StartCommand(prompt string) []string {
	if prompt == "" {
		return []string{name}
	}
	return host.WithPrompt([]string{name, "--prompt-interactive"}, prompt)
}

// InterruptKeys implements host.Interactive.
func (Host) InterruptKeys() []string { return []string{"Escape"} }

// PromptSigns implements host.Interactive. The star shows that it approves every call.
func (Host) PromptSigns() string { return ">*" }

// Tools implements host.Interactive.
func (Host) Tools() map[string]api.Action { return tools }

// SettingsNames implements host.Interactive.
func (Host) SettingsNames() []string { return []string{".gemini"} }

// titleSigns start the title that Gemini CLI gives its terminal.
var titleSigns = map[string]api.Activity{
	"◇": api.ActivityYourTurn, "✦": api.ActivityWorking, "⏲": api.ActivityWorking, "✋": api.ActivityBlocked,
}

// Probe implements host.Probed. No hook of Gemini CLI's reports an interruption, or an answer in its own prompt.
func (Host) Probe(ctx context.Context, agent host.Running) (_ host.Report, isKnown bool) {
	if agent.Title == nil {
		return host.Report{}, false
	}
	sign, _, _ := strings.Cut(agent.Title(ctx), " ")
	activity, isKnown := titleSigns[sign]
	return host.Report{Activity: activity}, isKnown
}
