package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/transcript"
)

var _ host.Snapshotting = Host{}

// HistoryFolders implements host.Recording.
func (Host) HistoryFolders(environment []string) []string {
	return []string{filepath.Join(host.FolderIn(environment, homeVariable), ".gemini")}
}

// TranscriptPatterns implements host.Recording. A subagent's transcript is in a folder that has its parent's id.
func (Host) TranscriptPatterns() []string {
	return []string{"tmp/*/chats/*.jsonl", "tmp/*/chats/*/*.jsonl"}
}

// CopyPatterns implements host.Recording.
func (Host) CopyPatterns() []string {
	return []string{
		"tmp/*/logs.json", "tmp/*/chats/*.json", "tmp/*/checkpoint-*.json", "tmp/*/checkpoints/*.json",
		"tmp/*/tool-outputs/*/*",
	}
}

// GitStorePatterns implements host.Snapshotting.
func (Host) GitStorePatterns() []string { return []string{"history/*/.git/HEAD"} }

// ReadTranscript implements host.Recording.
func (Host) ReadTranscript(
	ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error,
) error {
	parse := func(text []byte, state *transcript.State) ([]transcript.Entry, error) {
		return parseLine(text, state, path)
	}
	return transcript.ReadLines(ctx, path, cursor, parse, yield)
}

// line is the head of a transcript, a message, or a change to either. A message is written again whenever it changes.
type line struct {
	message
	SessionID string
	Set       *struct{ Messages []message } `json:"$set"`
	Patch     json.RawMessage               `json:"$patch"`
	Rewind    json.RawMessage               `json:"$rewindTo"`
}

type message struct {
	ID, Type, Model string
	Timestamp       time.Time
	Content         transcript.Text
	Tokens          struct{ Input, Output, Cached, Thoughts, Tool int }
	ToolCalls       []toolCall
}

type toolCall struct {
	ID, Name, Status string
	Timestamp        time.Time
	Args             api.ToolInput
	Result           []struct {
		FunctionResponse struct {
			Response struct{ Output, Error string }
		}
	}
}

func parseLine(text []byte, state *transcript.State, path string) (entries []transcript.Entry, _ error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return nil, err
	}
	state.NoteTime(l.Timestamp)
	switch {
	case l.SessionID != "":
		state.Place = placeOf(path, l.SessionID)
	case l.Set != nil:
		for _, m := range l.Set.Messages {
			state.NoteTime(m.Timestamp)
			entries = append(entries, m.entries()...)
		}
	case l.Type != "":
		entries = l.entries()
	case l.Patch == nil && l.Rewind == nil:
		return nil, transcript.ErrUnknown
	}
	return entries, nil
}

// placeOf returns the place of a transcript, whose project's folder has a file that names the working folder.
func placeOf(path, sessionID string) transcript.Place {
	place := transcript.Place{Session: sessionID}
	chats := filepath.Dir(path)
	if filepath.Base(chats) != "chats" {
		place.Session = filepath.Base(chats)
		place.Subagent = true
		chats = filepath.Dir(chats)
	}
	root, _ := os.ReadFile(filepath.Join(filepath.Dir(chats), ".project_root")) // without it, there is no project
	place.Folder = strings.TrimSpace(string(root))
	return place
}

// afterSummary is what Gemini CLI has its model say after a compaction.
const afterSummary = "Got it. Thanks for the additional context!"

// hookContext matches what a hook's reply has added to a prompt, such as a recovery brief.
var hookContext = regexp.MustCompile(`(?s)\s*<hook_context>.*?</hook_context>`)

func (m message) entries() (entries []transcript.Entry) {
	text := m.Content.String()
	switch {
	case m.Type == "user" && strings.Contains(text, "<state_snapshot>"):
		entries = append(entries, transcript.Said(api.EventSummary, m.ID, text))
	case m.Type == "user" && !strings.HasPrefix(text, "<session_context>"):
		typed, _, _ := strings.Cut(text, "--- Content from referenced files ---")
		typed = hookContext.ReplaceAllString(typed, "")
		entries = append(entries, transcript.Said(api.EventPrompt, m.ID, typed))
	case m.Type == "error":
		entries = append(entries, transcript.Said(api.EventFailure, m.ID, text))
	case m.Type == "info" && text == "Request cancelled.":
		entries = append(entries, transcript.Said(api.EventInterrupt, m.ID, ""))
	case m.Type == "gemini" && text != afterSummary:
		entries = m.replyEntries(text)
	}
	for i := range entries {
		entries[i].At = cmp.Or(entries[i].At, m.Timestamp)
	}
	return entries
}

func (m message) replyEntries(text string) []transcript.Entry {
	used := m.Tokens
	tokens := api.Tokens{
		Input: max(used.Input-used.Cached, 0) + used.Tool, Output: used.Output + used.Thoughts, CacheRead: used.Cached,
	}
	entries := []transcript.Entry{
		transcript.Said(api.EventReply, m.ID, text),
		transcript.Used(m.ID, transcript.Usage{Model: m.Model, Tokens: tokens}),
	}
	for _, call := range m.ToolCalls {
		entries = append(entries, transcript.Call(call.ID, call.Name, call.Args))
		if call.Status == "success" || call.Status == "error" || call.Status == "cancelled" {
			entries = append(entries, call.result())
		}
	}
	return entries
}

var exitCodeLine = regexp.MustCompile(`(?m)^Exit Code: -?[1-9]\d*$`)

// withoutWrapping takes off what Gemini CLI puts round a tool's output for its model.
func withoutWrapping(text string) string {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "<untrusted_context>\n"), "Output: ")
	text = strings.TrimSuffix(text, "\n</untrusted_context>")
	if end := strings.LastIndex(text, "\n"); end >= 0 && strings.HasPrefix(text[end:], "\nProcess Group PGID: ") {
		return text[:end]
	}
	return text
}

func (c toolCall) result() transcript.Entry {
	var text string
	if len(c.Result) > 0 {
		response := c.Result[0].FunctionResponse.Response
		text = cmp.Or(response.Error, response.Output)
	}
	text = withoutWrapping(text)
	end := text[max(len(text)-200, 0):]
	hasFailed := c.Status != "success" || tools[c.Name] == api.ActionRun && exitCodeLine.MatchString(end)
	entry := transcript.Result(c.ID, text, hasFailed)
	entry.At = c.Timestamp
	return entry
}
