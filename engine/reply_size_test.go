package engine_test

import (
	"context"
	"strings"
	"testing"

	"mimir/engine/fit"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

func TestAnAgentReadsALongResultInPages(t *testing.T) {
	f := openForAgents(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		last := call.Messages[len(call.Messages)-1]
		if last.Role != "tool" {
			return use("execute_pctx_code", `{"code":"return '語'.repeat(20000)"}`)
		}
		result, _ := jsonval.Decode([]byte(last.Content))
		if next, found := jsonval.Descend(result, "omitted.0.call.arguments"); found {
			return use("execute_pctx_code", jsonval.Text(next))
		}
		return say("Done.")
	}, nil)
	f.expect(f.finish(f.start(agentSpec(), `"Go."`)), "final_state", "Done.")

	results := f.toolResults()
	for _, result := range results {
		if len(result) > fit.MaxBytes {
			t.Errorf("got a result of %d bytes, want at most %d", len(result), fit.MaxBytes)
		}
	}
	all := strings.Join(results, "")
	if got := strings.Count(all, "語"); got != 20000 {
		t.Errorf("got %d characters, want 20000", got)
	}
	if got, want := strings.Count(all, "…"), 2*(len(results)-1); got != want {
		t.Errorf("got %d marks by which a redaction knows a cut, want %d", got, want)
	}
}
