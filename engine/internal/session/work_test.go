package session

import (
	"strings"
	"testing"

	"mimir/engine/api"
)

func TestABriefSaysHowEachCommandEnded(t *testing.T) {
	for _, c := range []struct {
		result api.SessionEvent
		want   string
	}{
		{api.SessionEvent{}, "has no result"},
		{api.SessionEvent{Kind: api.EventResult, Text: "ok"}, "succeeded"},
		{api.SessionEvent{Kind: api.EventResult, Text: "FAIL", Failed: true}, "failed"},
		{api.SessionEvent{Kind: api.EventResult, Text: "Command running in background with ID: b1"}, "was left running"},
		{api.SessionEvent{Kind: api.EventResult, Text: "Command moved to background (PID: 7)."}, "was left running"},
	} {
		lines := commandLines([]call{{SessionEvent: api.SessionEvent{Tool: "Bash", Text: "make"}, result: c.result}})
		if !strings.HasPrefix(lines[0], "`make` "+c.want) {
			t.Errorf("after %q: got %q, want that it %s", c.result.Text, lines[0], c.want)
		}
	}
}
