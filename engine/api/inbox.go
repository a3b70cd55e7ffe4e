package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// The operations on what outside agents ask.
var (
	Attend      = reads[op.None, op.None]("console_attend", "Count as an open console for as long as the call lasts.")
	Touch       = reads[op.None, op.None]("console_touch", "Say that a key was pressed in a console.")
	ListRules   = reads[op.None, Rules]("rule_list", "List the standing rules, newest first.")
	RevokeRules = changes[RuleIDs, op.None]("rule_revoke", "Remove standing rules.")
	ListClients = reads[op.None, Clients]("client_list", "List the agents that are connected or lately were, with their last calls.")
)

// The operations of hooks, which act for an agent.
var (
	RequestPermission = forHooks[Permission, Ruling]("hook_permission", "Ask whether a tool may be used, and wait a while for the answer.")
	RecordEvent       = forHooks[AgentEvent, Brief]("hook_event", "Record what happened in a session, and after a compaction return its brief.")
)

func forHooks[In, Out any](name, description string) op.Op[In, Out] {
	return op.Op[In, Out]{Name: name, Description: description, Toolset: ToolsetHooks, Role: op.Agent, Changes: true, Unlisted: true}
}

// CodeRuleNotFound is the error of an id that no rule has.
const CodeRuleNotFound = "RULE_NOT_FOUND"

// Ask is what an approval has when an agent asked for it.
type Ask = store.Ask

// The kinds of Ask.
const (
	AskConfirm    = store.AskConfirm
	AskChoice     = store.AskChoice
	AskText       = store.AskText
	AskPermission = store.AskPermission
)

// Permission is an agent's wish to use a tool. With an ID, it waits for an earlier one.
type Permission struct {
	ID      string    `json:"id,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Session string    `json:"session_id,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Input   op.Object `json:"input,omitzero"`
	// OwnPrompt says that the agent can ask its user itself, and Editable that it takes another input.
	OwnPrompt bool `json:"own_prompt,omitempty"`
	Editable  bool `json:"editable,omitempty"`
}

// RulingWait is how long a call waits for a Ruling. It is short, so that its caller can tell a Mimir that has frozen.
const RulingWait = 2 * time.Second

// Ruling is the answer to a Permission.
type Ruling struct {
	ID      string          `json:"id,omitempty"`
	Outcome RulingOutcome   `json:"outcome"`
	Message string          `json:"message,omitempty"`
	Edited  json.RawMessage `json:"edited_input,omitempty"`
}

// RulingOutcome is what the agent is to do.
type RulingOutcome string

// The outcomes of a Ruling.
const (
	Allow     RulingOutcome = "allow"
	Deny      RulingOutcome = "deny"
	AskThere  RulingOutcome = "ask_there" // with its own prompt
	Undecided RulingOutcome = "pending"
)

// AgentEvent is something that happened in a session. Any event registers it.
type AgentEvent struct {
	// ID is the same for an event that arrives twice.
	ID      string `json:"id,omitempty"`
	Agent   string `json:"agent"`
	Session string `json:"session"`
	// Transcript is the agent's own record of the session.
	Transcript string `json:"transcript,omitempty"`
	Prompt     string `json:"prompt,omitempty"`
	Summary    string `json:"summary,omitempty"`
	Ended      bool   `json:"ended,omitempty"`
	// BriefBytes, unless it is zero, asks for a recovery brief of at most that size.
	BriefBytes int `json:"brief_bytes,omitempty"`
}

// EventCallID is the call id that keeps an event from being stored twice. An event with no id has none.
func EventCallID(eventID string) string {
	if eventID == "" {
		return ""
	}
	return "event:" + eventID
}

// Clients is the agents, the last heard first.
type Clients struct {
	Clients []op.Visitor `json:"clients"`
}

// Rule allows some calls of a tool for good.
type Rule = store.Rule

// Rules is every rule.
type Rules struct {
	Rules []Rule `json:"rules"`
}

// RuleIDs names rules.
type RuleIDs struct {
	IDs []int64 `json:"ids"`
}

// ToolInput is the arguments of an agent's tool.
type ToolInput map[string]any

// InputOf returns the arguments that an approval asks about.
func InputOf(raw json.RawMessage) ToolInput {
	value, _ := jsonval.Decode(raw) // what is not an object has no arguments
	input, _ := value.(map[string]any)
	return input
}

// Text returns the first of these arguments that is a string.
func (in ToolInput) Text(names ...string) (name, text string) {
	for _, name := range names {
		if text, isText := in[name].(string); isText {
			return name, text
		}
	}
	return "", ""
}

// Command returns the argument that is a command, if there is one.
func (in ToolInput) Command() (name, command string) { return in.Text("command") }

// Path returns the argument that names a file, if there is one.
func (in ToolInput) Path() (name, path string) {
	return in.Text("file_path", "target_file", "notebook_path", "path")
}

// Subject returns the absolute path that a call in a folder acts on: its file, or else the folder.
func (in ToolInput) Subject(folder string) string {
	name, path := in.Path()
	switch {
	case name == "" || in["command"] != nil:
		return folder
	case filepath.IsAbs(path):
		return path
	}
	return folder + "/" + path // not cleaned, since .. after a link leads elsewhere
}

// asides are arguments that describe a command, and change nothing of what it does.
var asides = []string{"description", "justification", "timeout"}

// IsFileTool reports whether a tool is an agent's own for one local file. In any other, a path may mean anything.
func IsFileTool(name string) bool {
	return slices.Contains([]string{"read", "write", "edit", "multiedit", "notebookedit", "read_file", "search_replace", "delete_file"}, strings.ToLower(name))
}

// Offers returns the rules that would allow a call, the narrowest first. Equality
// is all that a rule tests: no command is parsed, so none can hide in another.
func Offers(request store.Request) []Rule {
	if request.Ask == nil || request.Ask.Kind != AskPermission || request.Ask.Home == "" || request.Ask.Again {
		return nil
	}
	ask, input := request.Ask, InputOf(request.Value)
	// A rule for the whole repository has no target, unless it names a path.
	rule := func(home string, subject ToolInput, target string) Rule {
		r := Rule{Home: home, Project: ask.Project, Tool: ask.Tool, Repository: ask.Repository, Target: target}
		if subject != nil {
			r.Subject = string(jsonval.Encode(subject))
		}
		return r
	}
	exact := ToolInput{}
	maps.Copy(exact, input)
	if input["command"] != nil {
		if !strings.HasPrefix(ask.Tool, "mcp__") {
			maps.DeleteFunc(exact, func(name string, _ any) bool { return slices.Contains(asides, name) })
		}
		if ask.Folder == ask.Home {
			return []Rule{rule(ask.Home, exact, "")}
		}
		// What is harmless in a subfolder, such as rm -r *, may not be at the top.
		return []Rule{rule(ask.Folder, exact, ask.Target), rule(ask.Home, exact, "")}
	}
	name, _ := input.Path()
	switch {
	case name == "":
		return []Rule{rule(ask.Home, exact, ""), rule(ask.Home, nil, "")}
	case IsFileTool(ask.Tool):
		return []Rule{rule(ask.Home, ToolInput{name: input.Subject(ask.Folder)}, ask.Target)}
	}
	return []Rule{rule(ask.Home, exact, ask.Target), rule(ask.Home, nil, "")}
}

// Covers says what a rule allows.
func Covers(r Rule) string {
	input := InputOf([]byte(r.Subject))
	if r.Subject == "" {
		return r.Tool + " with any arguments"
	}
	if name, command := input.Command(); name != "" && len(input) == 1 {
		return fmt.Sprintf("%s: exactly %s", r.Tool, command)
	}
	if name, path := input.Path(); name != "" && IsFileTool(r.Tool) {
		return fmt.Sprintf("%s: anything on %s", r.Tool, strings.TrimPrefix(path, r.Home+"/"))
	}
	return fmt.Sprintf("%s: exactly %s", r.Tool, r.Subject)
}

// Gist says in a line, which is not yet safe to draw, who asks and what.
func Gist(a Approval) (who, what string) {
	if a.Ask == nil {
		return a.Graph, a.Step
	}
	if a.Ask.Kind != AskPermission {
		return a.Ask.Agent, a.Question
	}
	input := InputOf(a.Value)
	_, subject := input.Text("command", "file_path", "target_file", "notebook_path", "path", "url", "search_term")
	return a.Ask.Agent, strings.TrimSpace(fmt.Sprintf("%s %.200s", a.Ask.Tool, strings.TrimPrefix(subject, a.Ask.Folder+"/")))
}
