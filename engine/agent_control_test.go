package engine_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// countSleeping counts the processes that sleep for exactly so long. A confined command does not know its own id.
func countSleeping(seconds string) (count int) {
	for _, pid := range proc.AllPIDs() {
		if slices.Equal(proc.CommandOf(pid), []string{"sleep", seconds}) {
			count++
		}
	}
	return count
}

func TestCancelKillsAllThatACommandStarted(t *testing.T) {
	seconds := fmt.Sprint("300.", os.Getpid())
	f := openForAgents(t,
		modeltest.Play(
			use("run_terminal_cmd", `{"command":"yes"}`),
			use("run_terminal_cmd", `{"command":"echo no >&2; exit 3"}`),
			use("run_terminal_cmd", `{"command":"sleep `+seconds+`","is_background":true}`),
			use("run_terminal_cmd", `{"command":"trap '' TERM; setsid sleep `+seconds+` & wait"}`),
		),
		nil,
	)
	f.config.Agents.Allowed = []string{"run_terminal_cmd"}
	f.restart()
	id := f.start(agentSpec(), `"Go."`)
	f.eventually(func() bool { return countSleeping(seconds) == 2 })
	f.wantToolResults("killed after 10 MiB", "no\nError: exit status 3", "in the background")

	call(f.mimir, api.CancelRun, api.Ref{ID: id})
	f.eventually(func() bool { return countSleeping(seconds) == 0 })
}

func TestAPauseStopsAnAgentBetweenPartsAndAWaitFreesItsSlot(t *testing.T) {
	f := openForAgents(t, modeltest.Play(use("write", `{"file_path":"a.txt","contents":"x"}`), say("Done.")), nil)
	id := f.start(specWith(`"max_parallelism":1,`, "a>b a>c",
		node("b", "agent", `"output_key":"b"`), node("c", "agent", `"output_key":"c"`)), `"Go."`)
	f.awaitApproval(id, "c#2")
	call(f.mimir, api.PauseRun, api.Ref{ID: id})
	f.decide(id, "b#2", api.Decision{Approve: true})
	f.await(id, "b:queued")
	f.wantFile("a.txt", "")

	f.restart()
	call(f.mimir, api.ResumeRun, api.Ref{ID: id})
	f.decide(id, "c#2", api.Decision{})
	f.expect(f.finish(id), "state.b", "Done.", "budget_counters.llm_calls", "4")
	f.wantFile("a.txt", "x")
}

func TestNoScriptOrAgentCanDecide(t *testing.T) {
	var asked api.Approval
	f := openForAgents(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		arguments := fmt.Sprintf(`{"id":%q,"approve":true}`, asked.ID)
		return modeltest.Play(use(api.Decide.Name, arguments),
			use(api.RunCodeTool,
				`{"code":`+string(jsonval.Encode(`return (Mimir as any)["approval" + "Decide"](`+arguments+`)`))+`}`),
			say("Done."),
		)(ctx, call)
	}, nil)
	asked = f.awaitApproval(f.start(spec("", node("a", "human_approval", "")), ""), "a")
	f.run(agentSpec(), `"Go."`)
	f.wantToolResults("you have no tool", "PCTX execution failed")

	types := call(f.mimir, api.GetCodeMode, op.None{}).Types
	wantLacks(t, "the types that scripts see", types, "Decide(")
	wantEqual(t, "the approval's status",
		call(f.mimir, api.GetApproval, api.Ref{ID: asked.ID}).Status, api.ApprovalPending)
}

func TestACodeNodeRunsAgainOnlyIfAllWasUndone(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveGraph("slow", spec("", llm("a", "hang")))
	codeSpec := func(source string) string {
		return spec("a>END", node("a", "code", `"code":`+string(jsonval.Encode(source))))
	}
	m.expect(m.run(codeSpec("return input.n * 2"), `{"n":21}`), "final_state", "42")
	m.expect(m.run(codeSpec("\nthrow new Error('no')"), ""), "error_code", api.CodeScriptFailed)

	waited := m.start(spec("", node("a", "human_approval", "")), "")
	source := fmt.Sprintf(`await Mimir.todo({operation: "create", title: "Once"});
		await Mimir.graphRunWait({run_id: %q, until: "finished"});
		return (await Mimir.todo({operation: "list"})).count`, waited)
	undoable := m.start(codeSpec(source), "")
	longRunning := m.start(codeSpec(`await Mimir.graphExecute({graph_id: "slow"})`), "")
	m.eventually(func() bool {
		return m.model.Count("hang") > 0 && at(m.mustTool("todo", `{"operation":"list"}`), "count") == "1"
	})
	m.restart()
	m.decide(waited, "a", api.Decision{Approve: true})
	m.expect(m.finish(undoable), "final_state", "1")
	m.expect(m.finish(longRunning), "error_code", api.CodeScriptCutOff)
}

func TestAnAgentHearsOfWhatHappenedWhileItWasHeld(t *testing.T) {
	f := openForAgents(t,
		modeltest.Play(
			use("run_terminal_cmd", `{"command":"sleep 300","is_background":true}`),
			use("write", `{"file_path":"a.txt","contents":"x"}`),
			use(api.RunCodeTool, `{"code":"await Mimir.memoryClear({type: 'ALL'})"}`),
			say("Done."),
		),
		nil,
	)
	id := f.start(agentSpec(), `"Go."`)
	f.decide(id, "a#2", api.Decision{Approve: true})
	f.awaitApproval(id, "a#4")
	call(f.mimir, api.PauseRun, api.Ref{ID: id})
	f.decide(id, "a#4", api.Decision{Approve: true})
	f.write("a.txt", "mine")
	f.await(id, "a:queued")
	call(f.mimir, api.ResumeRun, api.Ref{ID: id})
	f.finish(id)
	f.wantToolResults("It has ended since", "have not read it", "is not open to this caller")
	f.wantFile("a.txt", "mine")
}

func TestCancellingARunEndsTheRunsThatItsScriptStarted(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.saveGraph("slow", spec("", llm("a", "hang")))
	id := m.start(spec("", node("a", "code", `"code":"await Mimir.graphExecute({graph_id: 'slow'})"`)), "")
	m.eventually(func() bool { return m.model.Count("hang") > 0 })
	call(m, api.CancelRun, api.Ref{ID: id})
	m.awaitStatus(func(s api.Status) bool { return s.Working == 0 })
}
