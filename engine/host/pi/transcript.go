package pi

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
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
	return []string{host.FolderIn(environment, folderVariable, ".pi", "agent")}
}

// TranscriptPatterns implements host.Recording.
func (Host) TranscriptPatterns() []string { return []string{"sessions/*/*.jsonl"} }

// CopyPatterns implements host.Recording.
func (Host) CopyPatterns() []string { return nil }

// ReadTranscript implements host.Recording. A session has its file's name for an id, as it has in the extension.
func (Host) ReadTranscript(
	ctx context.Context, path string, cursor *transcript.Cursor, yield func(transcript.Entry) error,
) error {
	parse := func(text []byte, state *transcript.State) ([]transcript.Entry, error) {
		state.Session = strings.TrimSuffix(filepath.Base(path), ".jsonl")
		return parseLine(text, state)
	}
	return transcript.ReadLines(ctx, path, cursor, parse, yield)
}

// line is a line of a transcript, of any type. The lines form a tree, of which Mimir keeps every branch.
type line struct {
	Type, ID, Cwd, Summary string
	Timestamp              time.Time
	Message                message
}

type message struct {
	Role, Model, StopReason, ErrorMessage, ToolCallID string

	IsError bool
	Content transcript.Content[block]
	Usage   struct {
		Input, Output, CacheRead, CacheWrite int
		Cost                                 struct{ Total float64 }
	}
}

type block struct {
	Type, Text, ID, Name string
	Arguments            api.ToolInput
}

// bookkeeping are the types of line that say nothing about the conversation.
var bookkeeping = strings.Fields(`model_change thinking_level_change custom custom_message label session_info
	branch_summary context_edit usage`)

func parseLine(text []byte, state *transcript.State) ([]transcript.Entry, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return nil, err
	}
	state.NoteTime(l.Timestamp)
	switch {
	case l.Type == "session":
		state.Folder = l.Cwd
		return nil, nil
	case l.Type == "compaction":
		return []transcript.Entry{transcript.Said(api.EventSummary, l.ID, l.Summary)}, nil
	case l.Type == "message":
		return l.entries(), nil
	case slices.Contains(bookkeeping, l.Type):
		return nil, nil
	}
	return nil, transcript.ErrUnknown
}

func (m message) text() string {
	texts := []string{m.Content.Text}
	for _, b := range m.Content.Blocks {
		if b.Type == "text" {
			texts = append(texts, b.Text)
		}
	}
	return strings.TrimPrefix(strings.Join(texts, "\n"), "\n")
}

func (l line) entries() []transcript.Entry {
	m := l.Message
	switch m.Role {
	case "user":
		return []transcript.Entry{transcript.Said(api.EventPrompt, l.ID, m.text())}
	case "toolResult":
		return []transcript.Entry{transcript.Result(m.ToolCallID, m.text(), m.IsError)}
	case "assistant":
		return l.assistantEntries()
	default:
		return nil
	}
}

func (l line) assistantEntries() []transcript.Entry {
	m := l.Message
	entries := []transcript.Entry{transcript.Said(api.EventReply, l.ID, m.text())}
	for _, b := range m.Content.Blocks {
		if b.Type == "toolCall" {
			entries = append(entries, transcript.Call(b.ID, b.Name, b.Arguments))
		}
	}
	switch m.StopReason {
	case "aborted":
		entries = append(entries, transcript.Said(api.EventInterrupt, l.ID, ""))
	case "error":
		entries = append(entries, transcript.Said(api.EventFailure, l.ID, m.ErrorMessage))
	}

	used := m.Usage
	tokens := api.Tokens{Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite}
	id := fmt.Sprint(l.ID, " ", l.Timestamp.UnixMilli()) // a line's id is short, and a fork copies it with its time
	return append(entries, transcript.Used(id, transcript.Usage{Model: m.Model, Tokens: tokens, Cost: used.Cost.Total}))
}
