package engine_test

import (
	"context"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

const approvalRequest = `{"checkpoint_id":%q,"audience":%q,"prompt":"Go?","allowed_decisions":["approve","reject"],` +
	`"expiration":%q}`

const never = "2999-01-01T00:00:00Z"

// startAtCheckpoint starts a one-node graph, held at a checkpoint, and checks the reply.
func (m *mimir) startAtCheckpoint() (id, checkpoint string) {
	m.Helper()
	m.saveGraph("g", spec("", llm("a", "say done")))
	started := m.mustTool("graph_run_start", `{"graph_id":"g","input":"x","checkpoint":true,"budgets":{"max_nodes":5}}`)
	id = at(started, "run_id")
	m.expect(started,
		"data.status", "checkpointed",
		"data.checkpoint_id", "checkpoint-"+id+"-a",
		"data.checkpoint.next_node_cursor", "a",
		"data.checkpoint.state", `{"__input__":"x"}`,
		"data.checkpoint.budgets.max_nodes", "5",
		"data.checkpoint.status", "available",
	)
	return id, at(started, "data.checkpoint_id")
}

func TestAnyGraphCheckpointsBetweenStepsAndResumesWithoutRepeatingACall(t *testing.T) {
	released := make(chan struct{})
	m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Text: []string{"re: " + call.Prompt}, Hold: released}
	})
	id := m.start(spec("a>b", llm("a", "first"), llm("b", "second")), "")
	m.await(id, "a:streaming")
	taken := make(chan any)
	go func() {
		reply, _ := m.tool("graph_run_checkpoint", `{"run_id":%q}`, id)
		taken <- reply
	}()
	for seen := (api.RunDetail{}); seen.Hold == ""; {
		seen = call(m, api.WatchRun, api.Watch{ID: id, Seen: seen.Revision})
	}
	close(released)
	checkpoint := receive(t, taken)
	m.expect(checkpoint,
		"data.next_node_cursor", "b",
		"data.state.a", "re: first",
		"data.resume_capability", "resume_from_log",
	)

	m.restart()
	m.expect(m.mustTool("graph_run_wait", `{"run_id":%q}`, id),
		"data.status", "checkpointed",
		"data.timed_out", "(absent)",
	)
	m.expect(m.mustTool("graph_run_resume", `{"run_id":%q}`, id),
		"data.status", "running",
		"data.checkpoint.status", "consumed",
	)
	m.expect(m.finish(id),
		"final_state", "re: second",
		"receipt.resume_supported", "true",
		"checkpoint.checkpoint_digest", at(checkpoint, "data.checkpoint_digest"),
	)
	m.expect(m.mustTool("graph_run_state", `{"run_id":%q,"checkpoint_id":%q}`, id, at(checkpoint, "data.checkpoint_id")),
		"data.state.b", "(absent)",
		"data.state.a", "re: first",
	)
	m.wantCalls(2)
}

func TestACheckpointResumesOnceAndOnlyWhenEveryApprovalIsGranted(t *testing.T) {
	m := open(t, obedient)
	id, checkpoint := m.startAtCheckpoint()
	first := at(m.mustTool("graph_approval_request", approvalRequest, checkpoint, "legal", never), "data.approval_id")
	m.expect(m.mustTool("graph_approval_request", approvalRequest, checkpoint, "legal", never),
		"data.approval_id", first,
		"data.checkpoint_id", checkpoint,
	)
	m.wantRefused(api.CodeApprovalConflict, "graph_approval_request",
		approvalRequest, checkpoint, "legal", "2998-01-01T00:00:00Z")

	second := at(m.mustTool("graph_approval_request", approvalRequest, checkpoint, "sales", never), "data.approval_id")

	call(m, api.Decide, api.Decision{ID: second, Approve: true})
	m.wantRefused(api.CodeApprovalPending, "graph_run_resume", `{"checkpoint_id":%q}`, checkpoint)

	_, err := try(m, api.ResumeRun, api.Ref{ID: id})
	wantCode(t, "resuming past an open approval", err, api.CodeApprovalPending)

	call(m, api.Decide, api.Decision{ID: first, Approve: true})
	m.wantCalls(0)
	m.expect(m.mustTool("graph_run_resume", `{"checkpoint_id":%q}`, checkpoint),
		"run_id", id,
		"data.approval.decision", "approve",
	)
	m.wantRefused(api.CodeCheckpointConsumed, "graph_run_resume", `{"checkpoint_id":%q}`, checkpoint)
	m.wantRefused(api.CodeCheckpointConsumed, "graph_approval_request", approvalRequest, checkpoint, "late", never)
	m.expect(m.finish(id), "final_state", "done", "receipt.approvals.1.approval_id", second)
}

func TestACheckpointThatIsRejectedExpiredOrCancelledNeverRuns(t *testing.T) {
	m := open(t, obedient)
	for code, end := range map[string]func(id, checkpoint string){
		api.CodeRejected: func(_, checkpoint string) {
			call(m, api.Decide, api.Decision{
				ID: at(m.mustTool("graph_approval_request", approvalRequest, checkpoint, "x", never), "data.approval_id"),
			})
		},
		api.CodeExpired: func(_, checkpoint string) {
			m.mustTool("graph_approval_request", approvalRequest,
				checkpoint, "x", time.Now().Add(50*time.Millisecond).Format(time.RFC3339Nano))
		},
		api.CodeCheckpointConsumed: func(id, _ string) { m.mustTool("graph_run_cancel", `{"run_id":%q}`, id) },
	} {
		id, checkpoint := m.startAtCheckpoint()
		end(id, checkpoint)
		m.expect(m.finish(id), "success", "false")
		m.wantRefused(code, "graph_run_resume", `{"run_id":%q}`, id)
	}
	m.wantCalls(0)
}

func TestAnAgentCannotLiftTheOperatorsPauseByWayOfACheckpoint(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("", gate("a", "")), "")
	call(m, api.PauseRun, api.Ref{ID: id})
	m.wantRefused(api.CodeResumeIneligible, "graph_run_checkpoint", `{"run_id":%q}`, id)
	m.wantRefused(api.CodeNoCheckpoint, "graph_run_resume", `{"run_id":%q}`, id)

	held, checkpoint := m.startAtCheckpoint()
	call(m, api.PauseRun, api.Ref{ID: held})
	m.wantRefused(api.CodeResumeIneligible, "graph_run_resume", `{"run_id":%q}`, held)
	m.wantRefused(api.CodeCheckpointAltered, "graph_run_resume", `{"run_id":%q,"checkpoint_id":%q}`, id, checkpoint)
	m.wantRefused(op.CodeInvalidParams, "graph_run_resume", `{}`)
}
