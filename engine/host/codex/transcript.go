package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/transcript"
	"mimir/engine/textual"
)

var _ host.Recording = Host{}

// HistoryFolders implements host.Recording.
func (Host) HistoryFolders(environment []string) []string { return []string{homeOf(environment)} }

// TranscriptPatterns implements host.Recording.
func (Host) TranscriptPatterns() []string {
	return []string{"sessions/*/*/*/rollout-*.jsonl", "archived_sessions/rollout-*.jsonl"}
}

// CopyPatterns implements host.Recording.
func (Host) CopyPatterns() []string {
	return []string{"history.jsonl", "session_index.jsonl", "*.sqlite", "log/*.log"}
}

// ReadTranscript implements host.Recording.
func (Host) ReadTranscript(
	ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error,
) error {
	return transcript.ReadLines(ctx, path, cursor, parseLine, yield)
}

// parsers has a parser for the payload of each type of line. A type with none says nothing about the conversation.
var parsers = map[string]transcript.Parser{
	"session_meta":       parseAs(sessionMeta.entries),
	"turn_context":       parseAs(turnContext.entries),
	"response_item":      parseAs(responseItem.entries),
	"event_msg":          parseAs(eventMessage.entries),
	"token_usage_record": parseAs(usageRecord.entries),
	"compacted":          parseAs(compaction.entries),
	"world_state":        nil,
}

func parseAs[Payload any](entries func(Payload, *transcript.State) []transcript.Entry) transcript.Parser {
	return func(text []byte, state *transcript.State) ([]transcript.Entry, error) {
		var payload Payload
		if err := json.Unmarshal(text, &payload); err != nil {
			return nil, err
		}
		return entries(payload, state), nil
	}
}

func parseLine(text []byte, state *transcript.State) ([]transcript.Entry, error) {
	var line struct {
		Type      string
		Timestamp time.Time
		Payload   json.RawMessage
		Metadata  struct {
			// IsSummary marks the reply that a later line repeats as the summary of a compaction.
			IsSummary bool `json:"compaction_output"`
		}
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return nil, err
	}
	state.NoteTime(line.Timestamp)
	parse, isKnown := parsers[line.Type]
	switch {
	case !isKnown:
		return nil, transcript.ErrUnknown
	case parse == nil, line.Type == "response_item" && line.Metadata.IsSummary:
		return nil, nil
	}
	return parse(line.Payload, state)
}

type sessionMeta struct {
	ID, Cwd string
	Root    string `json:"session_id"`
	Parent  string `json:"parent_thread_id"`
	Git     struct{ Branch string }
	// Source is a word, or for a subagent an object.
	Source json.RawMessage
}

func (m sessionMeta) entries(state *transcript.State) []transcript.Entry {
	if state.Session != "" { // a fork repeats the line of its origin
		return nil
	}
	var source struct {
		Subagent struct {
			Spawn struct {
				Parent string `json:"parent_thread_id"`
			} `json:"thread_spawn"`
		}
	}
	_ = json.Unmarshal(m.Source, &source) // any other source has no parent
	state.Thread = m.ID
	state.Session = cmp.Or(m.Parent, source.Subagent.Spawn.Parent, m.ID)
	state.Subagent = state.Session != m.ID
	if state.Subagent && m.Root != m.ID { // its parent may be a subagent too
		state.Session = cmp.Or(m.Root, state.Session)
	}
	state.Folder = m.Cwd
	state.Branch = m.Git.Branch
	return nil
}

type turnContext struct{ Model string }

func (c turnContext) entries(state *transcript.State) []transcript.Entry {
	state.Model = cmp.Or(c.Model, state.Model)
	return nil
}

type responseItem struct {
	Type, ID, Role, Name, Input string
	CallID                      string `json:"call_id"`
	Arguments                   json.RawMessage
	Content, Output             transcript.Text
}

// ownText matches the start of what Codex itself sends in the user's role.
var ownText = regexp.MustCompile(`^\s*(?:# AGENTS\.md instructions|<[a-z]+(?:_[a-z]+)+[ >]|<skill>|</?image\b)`)

// stillRunning matches what Codex tells its model of a command that outlasts the wait for it. That is no result yet: a
// completedItem says later how the command ended.
var stillRunning = regexp.MustCompile(`^(?:Chunk ID: .*\n)?Wall time: .*\nProcess running with session ID `)

func (item responseItem) entries(*transcript.State) []transcript.Entry {
	switch {
	case item.Type == "message" && item.Role == "user":
		isOwn := func(block transcript.TextBlock) bool { return ownText.MatchString(block.Text) }
		item.Content.Blocks = slices.DeleteFunc(item.Content.Blocks, isOwn)
		return []transcript.Entry{transcript.Said(api.EventPrompt, item.ID, item.Content.String())}
	case item.Type == "message" && item.Role == "assistant":
		return []transcript.Entry{transcript.Said(api.EventReply, item.ID, item.Content.String())}
	case item.Type == "function_call":
		return []transcript.Entry{item.functionCall()}
	case item.Type == "custom_tool_call":
		return []transcript.Entry{transcript.Call(item.CallID, item.Name, api.ToolInput{"command": item.Input})}
	case item.Type == "function_call_output" || item.Type == "custom_tool_call_output":
		if output := item.Output.String(); !stillRunning.MatchString(output) {
			return []transcript.Entry{resultOf(item.CallID, output)}
		}
	}
	return nil
}

// functionCall gives a command the tool's name and the input that Codex gives its hooks.
func (item responseItem) functionCall() transcript.Entry {
	var arguments string
	_ = json.Unmarshal(item.Arguments, &arguments) // they are JSON inside a string
	input := api.InputOf([]byte(arguments))
	if !slices.Contains([]string{"exec_command", "shell_command", "shell"}, item.Name) {
		return transcript.Call(item.CallID, item.Name, input)
	}
	_, command := input.Text("cmd", "command")
	if command == "" {
		var asWords struct{ Command []string }
		_ = json.Unmarshal([]byte(arguments), &asWords) // with neither, the call is still shown
		command = commandLineOf(asWords.Command)
	}
	return transcript.Call(item.CallID, "Bash", api.ToolInput{"command": command})
}

func commandLineOf(words []string) string {
	if len(words) == 3 && (words[1] == "-lc" || words[1] == "-c") {
		return words[2]
	}
	return textual.CommandLine(words)
}

var exitCode = regexp.MustCompile(`(?m)^(?:Exit code: |Process exited with code )(-?\d+)$`)

// resultOf takes apart what Codex tells its model about a command: a head with the exit code, and then the output.
func resultOf(call, text string) transcript.Entry {
	var older struct {
		Output   *string
		Metadata struct {
			ExitCode int `json:"exit_code"`
		}
	}
	if strings.HasPrefix(text, `{"output"`) && json.Unmarshal([]byte(text), &older) == nil && older.Output != nil {
		return commandResult(call, *older.Output, fmt.Sprint(older.Metadata.ExitCode))
	}
	head, output, hasHead := strings.Cut(text, "\nOutput:\n")
	if code := exitCode.FindStringSubmatch(head[:min(len(head), 500)]); hasHead && code != nil {
		return commandResult(call, output, code[1])
	}
	isRefusal := strings.HasPrefix(text, "aborted") || strings.HasPrefix(text, "apply_patch verification failed")
	return transcript.Result(call, text, isRefusal)
}

func commandResult(call, output, code string) transcript.Entry {
	if code == "0" {
		return transcript.Result(call, output, false)
	}
	return transcript.Result(call, "Exit code "+code+"\n"+output, true)
}

type eventMessage struct {
	Type  string
	Error struct{ Message string }
	Item  completedItem
	Info  struct {
		Total tokens `json:"total_token_usage"`
		Last  tokens `json:"last_token_usage"`
	}
}

func (e eventMessage) entries(state *transcript.State) []transcript.Entry {
	switch {
	case e.Type == "item_completed":
		return e.Item.entries()
	case e.Type == "turn_aborted":
		return []transcript.Entry{transcript.Said(api.EventInterrupt, "", "")}
	case e.Type == "task_complete" && e.Error.Message != "":
		return []transcript.Entry{transcript.Said(api.EventFailure, "", messageOf(e.Error.Message))}
	case e.Type == "token_count" && !state.HasUses:
		return usageSince(state, e.Info.Total.plain(), e.Info.Last.plain())
	}
	return nil
}

// completedItem is a command or a change of files. For one that a script of the model's made, it is the only record.
type completedItem struct {
	Type, ID, Status string
	Command          []string
	Output           string `json:"aggregated_output"`
	ExitCode         *int   `json:"exit_code"`
	Changes          map[string]struct{}
}

func (item completedItem) entries() []transcript.Entry {
	switch {
	case item.Type == "CommandExecution" && item.ExitCode != nil:
		return []transcript.Entry{
			transcript.Call(item.ID, "Bash", api.ToolInput{"command": commandLineOf(item.Command)}),
			commandResult(item.ID, item.Output, fmt.Sprint(*item.ExitCode)),
		}
	case item.Type == "FileChange":
		patch := "*** Begin Patch\n*** Update File: " +
			strings.Join(slices.Sorted(maps.Keys(item.Changes)), "\n*** Update File: ")
		return []transcript.Entry{
			transcript.Call(item.ID, "apply_patch", api.ToolInput{"command": patch}),
			transcript.Result(item.ID, "", item.Status != "completed"),
		}
	}
	return nil
}

type compaction struct{ Message string }

func (c compaction) entries(*transcript.State) []transcript.Entry {
	summary := c.Message
	if strings.HasPrefix(summary, "Another language model started") {
		_, summary, _ = strings.Cut(summary, "\n")
	}
	return []transcript.Entry{transcript.Said(api.EventSummary, "", summary)}
}
