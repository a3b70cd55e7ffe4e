package all_test

import (
	"strings"
	"testing"

	"mimir/engine/host/all"
)

const (
	uuid   = "3fa85f64-5717-4562-b3fc-2c963f66afa6"
	piTime = "2026-01-02T03-04-05-678Z"
	piID   = piTime + "_" + uuid
)

func TestResumeCommand(t *testing.T) {
	for _, c := range []struct{ agent, id, transcript, want string }{
		{agent: "claude-code", id: uuid, transcript: "/t.jsonl", want: "claude --resume " + uuid},
		{agent: "codex", id: uuid, want: "codex resume " + uuid},
		{agent: "codex", id: "not-a-uuid"},
		{agent: "pi", id: "any", transcript: "/t.jsonl", want: "pi --session /t.jsonl"},
		{agent: "pi", id: piID, transcript: "relative.jsonl", want: "pi --session " + uuid},
		{agent: "pi", id: piTime + "_--abcdef12"},
		{agent: "", id: piID, transcript: "/other.jsonl", want: "pi --session " + uuid},
		{agent: "codex", id: piID, want: "pi --session " + uuid},
		{agent: "gemini", id: uuid, want: "gemini --resume " + uuid},
		{agent: "cursor", id: uuid},
		{agent: "unknown", id: uuid},
	} {
		if got := strings.Join(all.ResumeCommand(c.agent, c.id, c.transcript), " "); got != c.want {
			t.Errorf("ResumeCommand(%q, %q, %q) = %q, want %q", c.agent, c.id, c.transcript, got, c.want)
		}
	}
}

func TestAgentOfSessionID(t *testing.T) {
	for id, want := range map[string]string{piID: "pi", uuid: "", "": "", piTime: ""} {
		if got := all.AgentOfSessionID(id); got != want {
			t.Errorf("AgentOfSessionID(%q) = %q, want %q", id, got, want)
		}
	}
}
