package memory

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestWhatSurvivesIsNamedForEachAgentThatWasTicked(t *testing.T) {
	var erased api.Copies
	erased.Transcripts = []api.AgentCopy{
		{Agent: "opencode", Path: "/opencode.db", State: api.FileRewritten},
		{Agent: "opencode", Path: "/snapshot", State: api.FileHolds, Problem: "it is a git store"},
		{Agent: "gemini", Path: "/history", State: api.FileHolds, Problem: "it is a git store"},
	}
	got := whatRemains(erased, []string{"/opencode.db"})
	if want := "/snapshot\n  But it is a git store."; strings.TrimSpace(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
