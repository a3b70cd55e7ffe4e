// Package transcripttest writes transcripts for tests, as Claude Code writes them.
package transcripttest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// Session is one transcript. Each of its lines is dated a second after the one before, and none is written until Save.
type Session struct {
	ID, Folder, Path string

	t          testing.TB
	at         time.Time
	isSubagent bool
	lines      int
	unwritten  strings.Builder
}

// New returns a session that began in a folder at some time, with its transcript in a home folder.
func New(t testing.TB, home, id, folder string, startedAt time.Time) *Session {
	path := filepath.Join(home, ".claude", "projects", strings.ReplaceAll(folder, "/", "-"), id+".jsonl")
	return &Session{ID: id, Folder: folder, Path: path, t: t, at: startedAt}
}

// Subagent returns the transcript of an agent that the session starts now.
func (s *Session) Subagent() *Session {
	const firstLine = 1_000_000 // so that its ids are not those of the session
	path := filepath.Join(strings.TrimSuffix(s.Path, ".jsonl"), "subagents", "agent-1.jsonl")
	return &Session{ID: s.ID, Folder: s.Folder, Path: path, t: s.t, at: s.at, isSubagent: true, lines: firstLine}
}

func (s *Session) line(kind, message string) *Session {
	s.lines++
	s.at = s.at.Add(time.Second)
	const line = `{"type":%q,"uuid":"%s-%d","sessionId":%q,"cwd":%q,"gitBranch":"main","isSidechain":%t,` +
		`"timestamp":%q,"message":%s}` + "\n"
	fmt.Fprintf(&s.unwritten, line,
		kind, s.ID, s.lines, s.ID, s.Folder, s.isSubagent, s.at.UTC().Format(time.RFC3339Nano), message)
	return s
}

// Asks adds a prompt.
func (s *Session) Asks(text string) *Session {
	return s.line("user", fmt.Sprintf(`{"role":"user","content":%s}`, jsonval.Encode(text)))
}

// Answers adds a reply of some blocks of JSON, for which the model opus read 1,000 tokens and wrote 100.
func (s *Session) Answers(blocks string) *Session {
	const reply = `{"id":"reply-%s-%d","role":"assistant","model":"opus","content":[%s],` +
		`"usage":{"input_tokens":1000,"output_tokens":100}}`
	return s.line("assistant", fmt.Sprintf(reply, s.ID, s.lines, blocks))
}

// Replies adds a reply that is only text.
func (s *Session) Replies(text string) *Session {
	return s.Answers(fmt.Sprintf(`{"type":"text","text":%s}`, jsonval.Encode(text)))
}

// Calls adds a call and its result. The call's id is "call-" and the number of lines before it.
func (s *Session) Calls(tool string, input api.ToolInput, result string, failed bool) *Session {
	id := fmt.Sprint("call-", s.lines)
	s.Answers(fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, tool, jsonval.Encode(input)))
	const content = `{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%s,"is_error":%t}]}`
	return s.line("user", fmt.Sprintf(content, id, jsonval.Encode(result), failed))
}

// Runs adds a command that succeeded.
func (s *Session) Runs(command, output string) *Session {
	return s.Calls("Bash", api.ToolInput{"command": command}, output, false)
}

// Writes adds the writing of a file in the session's folder.
func (s *Session) Writes(file string) *Session {
	return s.Calls("Write", api.ToolInput{"file_path": filepath.Join(s.Folder, file)}, "created", false)
}

// Unsaved returns the lines that have not been written, and forgets them.
func (s *Session) Unsaved() string {
	defer s.unwritten.Reset()
	return s.unwritten.String()
}

// Save appends those lines to the transcript.
func (s *Session) Save() *Session {
	s.t.Helper()
	Append(s.t, s.Path, s.Unsaved())
	return s
}

// Append adds a text to a file, which it creates with its folders if need be.
func Append(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		t.Fatal(err)
	}
}
