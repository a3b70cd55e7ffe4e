package engine_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"mimir/engine/api"
	"mimir/engine/internal/model"
)

// inYear2000 opens the same store under the clock of a synctest bubble, and then under the real one again.
func (m *mimir) inYear2000(do func(*mimir)) {
	m.stop()
	synctest.Test(m.TB.(*testing.T), func(t *testing.T) {
		past := &mimir{TB: t, config: m.config, origin: m.origin, stop: func() {}}
		past.config.Model = model.Config{URL: m.model.URL}
		past.restart()
		do(past)
	})
	m.restart()
}

func TestAClockThatJumpsEitherWayLosesNothing(t *testing.T) {
	m := open(t, obedient)
	remember := func(m *mimir, tool, content string) {
		arguments := fmt.Sprintf(`{"session_id":"s","project":"p","title":"T","content":%q}`, content)
		m.mustTool(tool, "%s", m.onlyKnown(tool, arguments))
	}
	brief := func(m *mimir) string { return call(m, api.RecoverSession, api.Ref{ID: "s"}).Text }
	remember(m, "mem_session_summary", "the first summary")
	cutOff := m.start(spec("", llm("a", "hang")), "")
	gated := m.start(spec("a>b", gate("a", "")), "")
	m.await(cutOff, "a:streaming")
	asked := m.awaitApproval(gated, "a")

	var hurried string
	m.inYear2000(func(m *mimir) {
		wantEqual(m, "the hold of a run of unknown age", m.await(cutOff, "run:paused").Hold, api.HoldStale)
		call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
		m.expect(m.finish(gated), "status", "completed")
		remember(m, "mem_save", "a later note")
		wantContains(m, "the brief", brief(m), "Saved since")
		remember(m, "mem_session_summary", "the second summary")
		wantContains(m, "the brief", brief(m), "```\nthe second summary")
		hurried = m.start(spec("", gate("a", `"expiry_ms":3600000`)), "")
		m.awaitApproval(hurried, "a")
	})

	m.expect(m.finish(hurried),
		"error_code", api.CodeExpired,
		"error", `node "a": nobody decided within 1h0m0s, by this machine's clock`,
	)

	m.awaitApproval(call(m, api.RetryRun, api.Ref{ID: hurried}).ID, "a")
	call(m, api.ResumeRun, api.Ref{ID: cutOff})
	m.await(cutOff, "a:streaming")
	for _, id := range []string{cutOff, gated, hurried} {
		m.wantSound(id)
	}
}
