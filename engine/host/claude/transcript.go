package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/transcript"
)

var _ host.Recording = Host{}

// HistoryFolders implements host.Recording.
func (Host) HistoryFolders(environment []string) []string {
	return []string{host.FolderIn(environment, folderVariable, ".claude")}
}

// TranscriptPatterns implements host.Recording.
func (Host) TranscriptPatterns() []string {
	return []string{"projects/*/*.jsonl", "projects/*/*/subagents/*.jsonl", "projects/*/*/subagents/*/*/*.jsonl"}
}

// CopyPatterns implements host.Recording.
func (Host) CopyPatterns() []string {
	return []string{
		"history.jsonl", "paste-cache/*", "plans/*.md", "debug/*.txt", "file-history/*/*",
		"projects/*/*/tool-results/*", "projects/*/*/subagents/*.json", "projects/*/*/subagents/model-calls/*",
	}
}

// ReadTranscript implements host.Recording.
func (Host) ReadTranscript(
	ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error,
) error {
	return transcript.ReadLines(ctx, path, cursor, parseLine, yield)
}

// line is a line of a transcript, of any type.
type line struct {
	Type, UUID, SessionID, Cwd, GitBranch string
	Timestamp                             time.Time
	// RequestSessionID names the session that a fork has copied this reply from.
	RequestSessionID string

	IsSidechain, IsMeta, IsCompactSummary, IsAPIErrorMessage bool

	Origin  struct{ Kind string }
	Message struct {
		ID, Model string
		Content   transcript.Content[block]
		Usage     struct {
			Input      int `json:"input_tokens"`
			Output     int `json:"output_tokens"`
			CacheRead  int `json:"cache_read_input_tokens"`
			CacheWrite int `json:"cache_creation_input_tokens"`
		}
	}
	// Attachment has a prompt that was typed in the middle of a turn.
	Attachment struct {
		Type, CommandMode string
		Prompt            transcript.Text
	}

	ModelUsage          map[string]modelUsage
	HasUnknownModelCost bool
}

type modelUsage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	CacheRead  int `json:"cacheReadInputTokens"`
	CacheWrite int `json:"cacheCreationInputTokens"`
	CostUSD    float64
}

func (l line) isCopied() bool { return l.RequestSessionID != "" && l.RequestSessionID != l.SessionID }

type block struct {
	Type, Text, ID, Name string
	Input                api.ToolInput
	ToolUseID            string `json:"tool_use_id"`
	Content              transcript.Text
	IsError              bool `json:"is_error"`
}

// bookkeeping are the types of line that say nothing about the conversation.
var bookkeeping = strings.Fields(`system summary progress mode permission-mode last-prompt queue-operation custom-title
	ai-title agent-name tag pr-link tools-used call-started atis-latch file-history-snapshot file-history-delta
	api-request api-request-blob api-request-route api-request-shape`)

func parseLine(text []byte, state *transcript.State) ([]transcript.Entry, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return nil, err
	}
	state.NoteTime(l.Timestamp)
	if l.Type == "user" || l.Type == "assistant" {
		state.Session = cmp.Or(l.SessionID, state.Session)
		state.Folder = cmp.Or(state.Folder, l.Cwd) // later lines follow the shell
		state.Branch = cmp.Or(l.GitBranch, state.Branch)
		state.Subagent = l.IsSidechain
		state.IsFork = state.IsFork || l.isCopied()
	}

	switch {
	case l.Type == "user":
		return l.userEntries(), nil
	case l.Type == "assistant":
		return l.assistantEntries(), nil
	case l.Type == "cost-state" && state.Session != "":
		return l.costEntries(state.IsFork), nil
	case l.Attachment.Type == "queued_command" && l.Attachment.CommandMode == "prompt":
		return []transcript.Entry{transcript.Said(api.EventPrompt, l.UUID, l.Attachment.Prompt.String())}, nil
	case l.Type == "attachment" || l.Type == "cost-state" || slices.Contains(bookkeeping, l.Type):
		return nil, nil
	}
	return nil, transcript.ErrUnknown
}

func (l line) text() string {
	texts := []string{l.Message.Content.Text}
	for _, b := range l.Message.Content.Blocks {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.TrimSpace(strings.Join(texts, "\n"))
}

func (l line) userEntries() (entries []transcript.Entry) {
	for _, b := range l.Message.Content.Blocks {
		if b.Type == "tool_result" {
			entries = append(entries, transcript.Result(b.ToolUseID, b.Content.String(), b.IsError))
		}
	}

	text := l.text()
	switch {
	case l.IsCompactSummary:
		return append(entries, transcript.Said(api.EventSummary, l.UUID, summaryIn(text)))
	case strings.HasPrefix(text, "[Request interrupted by user"):
		return append(entries, transcript.Said(api.EventInterrupt, l.UUID, ""))
	case text == "" || l.IsMeta || l.Origin.Kind != "" && l.Origin.Kind != "human":
		return entries
	}
	return append(entries, transcript.Said(api.EventPrompt, l.UUID, asTyped(text)))
}

var (
	summaryPreamble = regexp.MustCompile(
		`^This session is being continued.*\s*(?s:<system-reminder>.*?</system-reminder>)?`)
	commandName = regexp.MustCompile(`<command-name>(.*?)</command-name>`)
	commandArgs = regexp.MustCompile(`(?s)<command-args>(.*?)</command-args>`)
)

// summaryIn returns a summary without what Claude Code tells its model before and after it.
func summaryIn(text string) string {
	summary, _, _ := strings.Cut(text, "\nIf you need specific details from before compaction")
	return strings.TrimSpace(summaryPreamble.ReplaceAllString(summary, ""))
}

// asTyped returns a skill's command as the user typed it. It returns nothing for a command that Claude Code runs
// itself, such as /clear or a line after a !, since that is no prompt.
func asTyped(text string) string {
	switch {
	case strings.HasPrefix(text, "<command-name>"), strings.HasPrefix(text, "<bash-input>"):
		return ""
	case !strings.HasPrefix(text, "<command-message>"):
		return text
	}
	var words []string
	for _, part := range []*regexp.Regexp{commandName, commandArgs} {
		if match := part.FindStringSubmatch(text); match != nil {
			words = append(words, match[1])
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (l line) assistantEntries() (entries []transcript.Entry) {
	switch text := l.text(); {
	case l.IsAPIErrorMessage:
		return []transcript.Entry{transcript.Said(api.EventFailure, l.UUID, text)}
	case l.Message.Model == "<synthetic>":
		return nil
	case text != "":
		entries = append(entries, transcript.Said(api.EventReply, l.UUID, text))
	}
	for _, b := range l.Message.Content.Blocks {
		if b.Type == "tool_use" {
			entries = append(entries, transcript.Call(b.ID, b.Name, b.Input))
		}
	}
	if l.isCopied() { // its usage counts in the session that it came from
		return entries
	}
	// Each block of a reply has a line of its own, and each line repeats the reply's usage.
	usage := transcript.Usage{Model: l.Message.Model, Tokens: api.Tokens(l.Message.Usage)}
	return append(entries, transcript.Used(cmp.Or(l.Message.ID, l.UUID), usage))
}

// costEntries returns a total for each model. A fork's totals go on from those of its origin, so they come with the
// tokens that they are the cost of.
func (l line) costEntries(isFork bool) (entries []transcript.Entry) {
	if l.HasUnknownModelCost {
		return nil
	}
	totals := map[string]transcript.Usage{}
	for name, used := range l.ModelUsage {
		model, _, _ := strings.Cut(name, "[") // as in [1m], which a reply's model does not have
		total := totals[model]
		total.Cost += used.CostUSD
		if isFork {
			total.Add(api.Tokens{
				Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite,
			})
		}
		totals[model] = total
	}
	for model, total := range totals {
		total.Model = model
		total.IsTotal = true
		entries = append(entries, transcript.Used(l.SessionID+" "+model, total))
	}
	return entries
}
