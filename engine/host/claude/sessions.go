package claude

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/edit"
	"mimir/engine/host/hooks"
	"mimir/engine/internal/proc"
)

const program = "claude"

// endlessSeconds is 23 days, which is about the longest timer that Claude Code can set.
const endlessSeconds = 2_000_000

var protocol = hooks.Protocol{
	HostName: name,
	Events: []hooks.Event{
		{Name: "SessionStart", Kind: api.EventStart},
		{Name: "UserPromptSubmit", Kind: api.EventPrompt},
		{Name: "PreToolUse", Kind: api.EventCall, Mode: hooks.Async},
		{Name: "PermissionRequest", Kind: hooks.KindPermission, Timeout: endlessSeconds},
		{Name: "PostToolUse", Kind: api.EventResult, Mode: hooks.Async},
		{Name: "PostToolUseFailure", Kind: api.EventResult, Mode: hooks.Async},
		{Name: "Notification", Mode: hooks.Async},
		{Name: "Stop", Kind: api.EventTurnEnd},
		{Name: "StopFailure", Kind: api.EventFailure},
		{Name: "PostCompact", Kind: api.EventSummary},
		{Name: "SessionEnd", Kind: api.EventEnd},
	},
	Tools:              tools,
	PromptShown:        api.PromptMeanwhile,
	AcceptsEditedInput: true,
	Refine:             refine,
	FindProcess:        findProcess,
}

var tools = map[string]api.Action{
	"Bash": api.ActionRun, "Read": api.ActionRead, "WebFetch": api.ActionFetch,
	"Edit": api.ActionEdit, "MultiEdit": api.ActionEdit, "Write": api.ActionEdit, "NotebookEdit": api.ActionEdit,
}

// questionTools are left to Claude Code's own prompt, because their answer is more than a yes or a no.
var questionTools = []string{"AskUserQuestion", "ExitPlanMode"}

var notifications = map[string]api.EventKind{
	"permission_prompt": api.EventWaiting, "elicitation_dialog": api.EventWaiting, "idle_prompt": api.EventIdle,
}

func refine(in *hooks.Input) {
	switch {
	case in.Event == "Notification":
		in.Kind = notifications[in.Notification]
	case in.Kind == api.EventTurnEnd && slices.ContainsFunc(in.BackgroundTasks, isWorkingAgent):
		in.Kind = api.EventReply // the session goes on by itself when that agent has finished
	case slices.Contains(questionTools, in.Tool):
		in.PromptShown = api.PromptInstead
	case in.Kind == api.EventEnd && in.Reason == "other" && os.Getenv("CLAUDE_CODE_ENTRYPOINT") == "cli":
		in.Kind = api.EventClosed // in a terminal, each of the user's own ways to leave has a reason of its own
	}
}

// isWorkingAgent is false for a command in the background, which may be a server that never ends.
func isWorkingAgent(task hooks.BackgroundTask) bool {
	isAgent := task.Type == "subagent" || task.Type == "workflow"
	return isAgent && (task.Status == "running" || task.Status == "pending")
}

func findProcess(hooks.Input) api.Process {
	return host.FindAncestor(func(pid int, command []string) bool {
		return strconv.Itoa(pid) == os.Getenv("CLAUDE_PID") || proc.RunsProgram(command, program)
	})
}

// Hook implements host.Hooked.
func (Host) Hook() host.Hook { return protocol.Hook() }

// StartCommand implements host.Interactive.
func (Host) StartCommand(prompt string) []string { return host.WithPrompt([]string{program}, prompt) }

// InterruptKeys implements host.Interactive.
func (Host) InterruptKeys() []string { return []string{"Escape"} }

// PromptSigns implements host.Interactive.
func (Host) PromptSigns() string { return "❯>" }

// Tools implements host.Interactive.
func (Host) Tools() map[string]api.Action { return tools }

// SettingsNames implements host.Interactive.
func (Host) SettingsNames() []string { return []string{".claude", ".claude.json", ".mcp.json"} }

// statusFile is what Claude Code keeps up to date about each of its processes.
type statusFile struct {
	SessionID, Status, WaitingFor string
	StatusUpdatedAt               int64
}

var activities = map[string]api.Activity{
	"busy": api.ActivityWorking, "waiting": api.ActivityBlocked, "idle": api.ActivityYourTurn,
	"shell": api.ActivityYourTurn, // only a command in the background still runs
}

// Probe implements host.Probed. No hook of Claude Code's reports an interruption, or a yes in its own prompt.
func (Host) Probe(_ context.Context, agent host.Running) (_ host.Report, isKnown bool) {
	folder := host.FolderIn(agent.Environment, folderVariable, ".claude")
	var status statusFile
	edit.ReadJSON(filepath.Join(folder, "sessions", fmt.Sprint(agent.PID, ".json")), &status)
	report := host.Report{Activity: activities[status.Status], Since: time.UnixMilli(status.StatusUpdatedAt)}
	if status.WaitingFor == "dialog open" { // the user opened it, so it says nothing about the turn
		return host.Report{ShowsDialog: true}, false
	}
	return report, status.SessionID == agent.Session && report.Activity != ""
}
