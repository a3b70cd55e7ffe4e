package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// requestPermission asks for a permission as a hook would, and delivers the ruling.
func (m *mimir) requestPermission(
	ctx context.Context, from op.Origin, in api.Permission, input string,
) <-chan api.Ruling {
	ruled := make(chan api.Ruling, 1)
	from.Role = op.Agent
	in.Input = op.Object{RawMessage: json.RawMessage(input)}
	go func() {
		ruling, _ := api.RequestPermission.Call(ctx, m.engine.Registry.As(from), in)
		for ruling.Outcome == api.Undecided && ctx.Err() == nil {
			ruling, _ = api.RequestPermission.Call(ctx, m.engine.Registry.As(from), api.Permission{ID: ruling.ID})
		}
		ruled <- ruling
	}()
	return ruled
}

func TestEachKindOfQuestionGetsItsAnswer(t *testing.T) {
	m := open(t, obedient)
	for _, c := range []struct {
		question       string
		wrong, right   api.Decision
		status, answer string
	}{
		{`"question":"Ship?"`, api.Decision{Approve: true, Reply: "yes"}, api.Decision{Approve: true}, "answered", "yes"},
		{`"question":"Ship?"`, api.Decision{There: true}, api.Decision{Note: "not today"}, "answered", "no"},
		{
			`"question":"Which?","choices":["2","1"]`,
			api.Decision{Approve: true, Reply: "3"},
			api.Decision{Approve: true, Reply: "1"},
			"answered",
			"1",
		},
		{
			`"question":"Which?","choices":["a","b"]`,
			api.Decision{Approve: true},
			api.Decision{Approve: true, Reply: "2"},
			"answered",
			"b",
		},
		{
			`"question":"Name?","kind":"text"`,
			api.Decision{Approve: true, Reply: " "},
			api.Decision{Approve: true, Reply: "Heron"},
			"answered",
			"Heron",
		},
		{
			`"question":"Name?","kind":"text"`,
			api.Decision{Approve: true, Reply: "x", Rule: 1},
			api.Decision{},
			"declined",
			"(absent)",
		},
	} {
		asked := m.mustTool("ask_operator", `{%s,"timeout_ms":0}`, c.question)
		m.expect(asked, "status", "pending")
		c.wrong.ID = at(asked, "id")
		c.right.ID = at(asked, "id")
		_, err := try(m, api.Decide, c.wrong)
		wantError(t, fmt.Sprintf("answering %v with %v", c.question, c.wrong), err)
		m.wantRefused(api.CodeApprovalNotFound, "graph_approval_get", `{"approval_id":%q}`, c.right.ID)
		m.restart()
		call(m, api.Decide, c.right)
		m.expect(m.mustTool("ask_operator_wait", `{"id":%q}`, c.right.ID), "status", c.status, "answer", c.answer)
	}
	for _, bad := range []string{
		`"question":" "`,
		`"question":"q","kind":"menu"`,
		`"question":"q","choices":["a"]`,
		`"question":"q","choices":["a","a"]`,
	} {
		m.wantRefused(op.CodeInvalidParams, "ask_operator", `{%s}`, bad)
	}
}

func TestARuleCoversOnlyTheSameCallInTheSameRepository(t *testing.T) {
	m := open(t, obedient)
	root := t.TempDir()
	for _, folder := range []string{"shop/.git", "shop/web", "impostor/.engram"} {
		_ = os.MkdirAll(filepath.Join(root, folder), 0o700)
	}
	_ = os.WriteFile(root+"/impostor/.engram/config.json", []byte(`{"project_name":"shop"}`), 0o600)
	for _, c := range [][3]string{
		{"shop", "Bash", `{"command":"git status","description":"Look"}`},
		{"shop", "Write", `{"file_path":"notes.md","content":"a"}`},
		{"shop/web", "Bash", `{"command":"rm -r *"}`},
		{"shop", "mcp__api__request", `{"method":"GET","path":"/users/7"}`},
	} {
		ruled := m.requestPermission(
			t.Context(),
			op.Origin{Folder: filepath.Join(root, c[0])},
			api.Permission{Tool: c[1]}, c[2],
		)
		call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true, Rule: 1})
		if got := receive(t, ruled).Outcome; got != api.Allow {
			t.Fatalf("the ruling: got %v, want %v", got, api.Allow)
		}
	}
	// With no console open, whatever no rule covers goes back to the agent at once.
	outcome := func(folder, tool, input string) api.RulingOutcome {
		from := op.Origin{Folder: filepath.Join(root, folder)}
		return receive(t, m.requestPermission(t.Context(), from, api.Permission{Tool: tool, OwnPrompt: true}, input)).Outcome
	}
	for c, want := range map[[3]string]api.RulingOutcome{
		{"shop/web", "Bash", `{"command":"git status","description":"Again","timeout":5}`}: api.Allow,
		{"shop", "Write", `{"file_path":"` + root + `/shop/notes.md","content":"b"}`}:      api.Allow,
		{"shop", "Bash", `{"command":"git status; rm -rf x"}`}:                             api.AskThere,
		{"shop", "Bash", `{"command":"git status\nrm -rf x"}`}:                             api.AskThere,
		{"shop", "Bash", `{"command":"git status $(rm -rf x)"}`}:                           api.AskThere,
		{"shop", "Bash", `{"command":"git status","dangerouslyDisableSandbox":true}`}:      api.AskThere,
		{"shop", "PowerShell", `{"command":"git status"}`}:                                 api.AskThere,
		{"shop/web", "Write", `{"file_path":"notes.md","content":"b"}`}:                    api.AskThere,
		{"shop", "Bash", `{"command":"rm -r *"}`}:                                          api.AskThere,
		{"shop", "mcp__api__request", `{"method":"DELETE","path":"/users/7"}`}:             api.AskThere,
		{"impostor", "Bash", `{"command":"git status"}`}:                                   api.AskThere,
	} {
		if got := outcome(c[0], c[1], c[2]); got != want {
			t.Errorf("%v: %s, want %s", c, got, want)
		}
	}
	history := call(m, api.ListApprovals, api.Limit{Limit: 9}).Decided
	rules := call(m, api.ListRules, op.None{}).Rules
	wantEqual(t, "decided approvals", len(history), 6)
	if !slices.ContainsFunc(history, func(a api.Approval) bool { return a.DecidedBy == "rule 1" }) {
		t.Errorf("got the history %+v, want an approval by rule 1", history)
	}
	wantEqual(t, "uses of the fourth rule", rules[3].Uses, 1)

	call(m, api.RevokeRules, api.RuleIDs{IDs: []int64{1, 2}})
	got := outcome("shop", "Bash", `{"command":"git status"}`)
	wantEqual(t, "the ruling after its rule was revoked", got, api.AskThere)
}

func TestARequestIsWithdrawnOnceItsAskerHasGone(t *testing.T) {
	m := open(t, obedient)
	asker := exec.CommandContext(t.Context(), "cat")
	input, _ := asker.StdinPipe()
	if err := asker.Start(); err != nil {
		t.Fatal(err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	died := m.requestPermission(
		t.Context(),
		op.Origin{PIDs: []int{asker.Process.Pid}},
		api.Permission{Tool: "Bash"}, `{"command":"x"}`,
	)
	m.requestPermission(cancelled, op.Origin{}, api.Permission{Tool: "Bash"}, `{"command":"y"}`)
	asked := m.awaitPending(2)
	cancel()
	_ = input.Close()
	_ = asker.Wait()
	m.awaitPending(0)
	wantEqual(t, "the ruling", receive(t, died).Outcome, api.Deny)

	for _, a := range asked {
		_, err := try(m, api.Decide, api.Decision{ID: a.ID, Approve: true})
		wantError(t, "a late decision", err)
		wantEqual(t, "the approval's status", call(m, api.GetApproval, api.Ref{ID: a.ID}).Status, api.ApprovalWithdrawn)
	}
}

func TestAHookStepsAsideForThePromptToolOfTheSameCall(t *testing.T) {
	m := open(t, obedient)
	m.config.Patience = time.Hour
	m.restart()
	call := api.Permission{Agent: "claude-code", Tool: "Bash"}
	go func() { _, _ = try(m, api.HoldConsoleOpen, op.None{}) }()
	m.awaitStatus(func(s api.Status) bool { return s.Consoles == 1 })
	m.requestPermission(t.Context(), op.Origin{}, call, `{"command":"x"}`)
	call.OwnPrompt = true
	m.requestPermission(t.Context(), op.Origin{}, call, `{"command":"y"}`)
	m.awaitPending(2)
	ruling := receive(t, m.requestPermission(t.Context(), op.Origin{}, call, `{"command":"x"}`))
	wantEqual(t, "the ruling", ruling.Outcome, api.AskThere)

	m.awaitPending(2)
}

func TestWhatAgentsAskedIsRedactedAndPruned(t *testing.T) {
	m := open(t, obedient)
	ruled := m.requestPermission(
		t.Context(),
		op.Origin{Folder: t.TempDir()},
		api.Permission{Tool: "Bash"}, `{"command":"login hunter2"}`,
	)
	call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true, Rule: 1})
	receive(t, ruled)
	asked := at(m.mustTool("ask_operator", `{"question":"Is hunter2 right?","kind":"text","timeout_ms":0}`), "id")
	erased := m.redact("hunter2", "text")
	wantEqual(t, "erased copies", len(erased.Copies), 3)
	m.wantNowhereOnDisk("hunter2")

	call(m, api.Decide, api.Decision{ID: asked, Approve: true, Reply: "No."})
	m.expect(m.mustTool("ask_operator_wait", `{"id":%q}`, asked), "answer", "No.")

	pruned := call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Hour), Delete: true})
	wantEqual(t, "pruned questions", pruned.Asked, 2)
	wantEqual(t, "decided approvals left", len(call(m, api.ListApprovals, api.Limit{Limit: 9}).Decided), 0)
}
