package engine_test

import (
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

func TestAGrantForTheRunThatWasAlteredInTheStoreAllowsNothing(t *testing.T) {
	const grant = `status = 'approved'`
	for _, c := range []struct {
		name      string
		forRun    bool
		statement string
	}{
		{
			name:      "a grant with another decider",
			forRun:    true,
			statement: `UPDATE approvals SET decided_by = 'other' WHERE ` + grant,
		},
		{
			name: "an approval of one call turned into a grant",
			statement: `UPDATE payloads SET body = '{"for_run":true}' ` +
				`WHERE id = (SELECT answer FROM approvals WHERE ` + grant + `)`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The write between the two commands holds the agent while the store is altered.
			command := use("run_terminal_cmd", `{"command":"echo ran >> log"}`)
			f := openForAgents(t, modeltest.Play(command, writeFile("a.txt", "x"), command, say("Done.")), nil)
			id := f.start(agentSpec(), `"Go."`)
			f.decide(id, "a#2", api.Decision{Approve: true, ForRun: c.forRun, Note: "fine"})
			f.awaitApproval(id, "a#4")

			// The engine stays up: after a restart it would notice the change before the agent's next call.
			f.alterStore(c.statement)
			f.decide(id, "a#4", api.Decision{Approve: true})

			f.expect(f.finish(id), "status", "failed", "error_code", api.CodeApprovalAltered)
			f.wantFile("a.txt", "x")
			f.wantFile("log", "ran\n")
		})
	}
}

func TestAFullApprovalQueueRefusesQuestionsUntilOneIsDecided(t *testing.T) {
	const (
		maxPending = 1000
		question   = `{"question":"Ship %d?","timeout_ms":0}`
	)
	m := open(t, obedient)
	var lastID string
	for i := range maxPending {
		lastID = at(m.mustTool("ask_operator", question, i), "id")
	}

	m.wantRefused(api.CodeApprovalCapacity, "ask_operator", question, maxPending)

	call(m, api.Decide, api.Decision{ID: lastID, Approve: true})
	m.expect(m.mustTool("ask_operator", question, maxPending), "status", "pending")
}
