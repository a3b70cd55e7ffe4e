package engine_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
)

const sourceText = "Café opens at 9."

// captureWitness stores sourceText as a witness, and returns its id.
func (m *mimir) captureWitness() string {
	m.Helper()
	const capture = `{"locator":"https://example.com/hours","content":%q,"media_type":"text/plain",` +
		`"authority_class":"caller_supplied_unverified","retrieved_at":"2026-01-01T00:00:00Z"}`
	return at(m.mustTool("graph_source_witness_capture", capture, sourceText), "data.witness_id")
}

const citingNode = `{"id":"a","type":"llm","prompt":"say {input}","json_mode":true,"evidence_required":true,` +
	`"config":{"output_key":"found"}}`

// claim returns a model's answer with one claim, which has these extra members.
func claim(members string) string {
	return `{"claims":[{"text":"It opens at 9",` + members + `}],"sources":[{"locator":"x","source_type":"web"}]}`
}

// signedRun has a witness, a subgraph, and an approval with an edit.
func (m *mimir) signedRun() string {
	m.Helper()
	m.saveGraph("child", spec("", llm("a", "say proposed")))
	id := m.start(
		spec("a>sub>ask>z", citingNode,
			node("sub", "subgraph", `"graph_name":"child","output_key":"draft"`),
			gate("ask", `"value_key":"draft"`),
			llm("z", "say {draft}"),
		),
		claim(fmt.Sprintf(`"witness_id":%q,"span":{"start":0,"end":5}`, m.captureWitness())),
	)
	call(m, api.Decide, api.Decision{ID: m.awaitApproval(id, "ask").ID, Approve: true, Edited: new("edited")})
	m.expect(m.finish(id), "final_state", "edited")
	return id
}

// tamper stops the engine, changes its store, and starts the engine again.
func (m *mimir) tamper(statement string) {
	m.Helper()
	m.stop()
	m.alterStore(statement)
	m.restart()
}

// alterStore runs a statement on the SQLite file without the engine's knowledge. The statement must change a row.
func (m *mimir) alterStore(statement string) {
	m.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	if err != nil {
		m.Fatal(err)
	}
	result, err := db.ExecContext(m.Context(), statement)
	if err != nil {
		m.Fatal(err)
	}
	if changed, _ := result.RowsAffected(); changed == 0 {
		m.Fatalf("%s changed no row, want at least one", statement)
	}
	if err := db.Close(); err != nil {
		m.Fatal(err)
	}
}

const finishOfZ = `step = 'z' AND kind = 'finish'`

// alterations are changes to the store of a signedRun, each with a part of the finding that must report it.
var alterations = []struct{ statement, want string }{
	{
		`UPDATE payloads SET body = replace(body, 'edited', 'forged') WHERE id = (SELECT payload FROM entries WHERE ` +
			finishOfZ + `)`,
		`the finish of step "z") was altered`,
	},
	{
		`UPDATE payloads SET body = '{}' WHERE id = (SELECT payload FROM entries WHERE step = 'sub/a' AND kind = 'call')`,
		`the call of step "sub/a") was altered`,
	},
	{`UPDATE entries SET facts = '{}' WHERE ` + finishOfZ, `the finish of step "z") was altered`},
	{`UPDATE entries SET at = at + 1 WHERE seq = 0`, "log entry 0"},
	{`UPDATE entries SET tag = x'00' WHERE seq = 1`, "log entry 1"},
	{
		`DELETE FROM payloads WHERE id = (SELECT payload FROM entries WHERE ` + finishOfZ + `)`,
		`the finish of step "z") was altered`,
	},
	{`DELETE FROM entries WHERE seq = 3`, "log entry 3 is missing"},
	{`DELETE FROM entries WHERE kind = 'end'`, "and the receipt says"},
	{
		`UPDATE payloads SET body = '{"input":1}' WHERE id = (SELECT request FROM runs)`,
		"its input was altered",
	},
	{`UPDATE runs SET client = 'other'`, "identity"},
	{`UPDATE runs SET status = 'failed'`, "the receipt says that it completed"},
	{`UPDATE runs SET completion_tokens = 0`, "totals were altered"},
	{`UPDATE approvals SET decided_by = 'other'`, `(at step "ask") was altered`},
	{`UPDATE approvals SET decided_at = 1`, `(at step "ask") was altered`},
	{
		`UPDATE payloads SET body = replace(body, 'proposed', 'x') WHERE id = (SELECT request FROM approvals)`,
		`(at step "ask") was altered`,
	},
	{
		`UPDATE payloads SET body = '{}' WHERE id = (SELECT answer FROM approvals)`,
		`(at step "ask") was altered`,
	},
	{`DELETE FROM approvals`, "is missing"},
	{
		`UPDATE payloads SET body = replace(body, 'at 9.', 'at 8.') WHERE id = (SELECT payload FROM witnesses)`,
		"witness-hmac-sha256:",
	},
	{`DELETE FROM witnesses`, "is missing"},
	{
		`UPDATE payloads SET body = replace(body, 'proposed', 'x') WHERE id IN (SELECT payload FROM specs)`,
		"the spec sha256:",
	},
	{`UPDATE receipts SET seal = replace(seal, 'completed', 'failed')`, "the receipt was altered"},
	{`UPDATE receipts SET tag = zeroblob(5)`, "the receipt was altered"},
	{`DELETE FROM receipts`, "the receipt is missing"},
}

func TestChangingAnythingStoredFailsVerificationAndSaysWhere(t *testing.T) {
	for _, c := range alterations {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			m := open(t, obedient)
			id := m.signedRun()
			intact := call(m, api.VerifyRun, api.Ref{ID: id})
			if got := intact.State; got != api.Verified {
				t.Fatalf("the verdict before the change: got %v, want %v", got, api.Verified)
			}
			wantEqual(t, "verified approvals", intact.Approvals, 1)
			wantEqual(t, "verified witnesses", intact.Witnesses, 1)
			m.tamper(c.statement)
			altered := call(m, api.VerifyRun, api.Ref{ID: id})
			if altered.State != api.Altered {
				t.Fatalf("after %s: got %+v, want %s", c.statement, altered, api.Altered)
			}
			wantContains(t, "the first finding", altered.Findings[0], c.want)
			wantAtMost(t, "findings", len(altered.Findings), 2)
			m.wantRefused(api.CodeReceiptAltered, "graph_run_receipt", `{"run_id":%q}`, id)
			_, err := try(m, api.ForkRun, api.Fork{RunID: id, Step: "z"})
			wantCode(t, "a fork, which would sign the run anew", err, api.CodeReceiptAltered)
		})
	}
}

func TestEveryByteThatABundleSignsCounts(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	exported := jsonval.Encode(m.export(m.signedRun()))
	keys, err := receipt.ReadKeys(m.config.DataDir, "")
	if err != nil {
		t.Fatal(err)
	}
	verifies := func(text []byte) (same, sound bool) {
		var bundle api.Bundle
		if json.Unmarshal(text, &bundle) != nil || bundle.Schema != api.BundleSchema {
			return false, false
		}
		return string(jsonval.Encode(bundle)) == string(exported), keys.Verify(bundle).IsIntact()
	}
	value, _ := jsonval.Decode(exported)
	if _, sound := verifies([]byte(jsonval.Pretty(value))); !sound {
		t.Fatal("a sorted and indented bundle does not verify, want it to")
	}

	for i := 0; i < len(exported); i += 3 {
		changed := []byte(string(exported))
		changed[i] ^= 1
		if same, sound := verifies(changed); sound && !same {
			t.Errorf("the bundle verifies with a change at …%s, want it not to", changed[max(i-40, 0):i+1])
		}
	}
}

func TestAnApprovalForgedInTheStoreDoesNotPassTheGate(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b", gate("a", ""), llm("b", "say gated")), "")
	m.awaitApproval(id, "a")
	m.tamper(`UPDATE approvals SET status = 'approved', decided_by = 'console', decided_at = 1`)
	m.expect(m.finish(id), "error_code", api.CodeApprovalAltered)
	m.wantCalls(0)
}

func TestTheReceiptRecordsWhoDecidedWhatAndSumsEveryCall(t *testing.T) {
	m := open(t, obedient)
	id := m.signedRun()
	m.restart()
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, id),
		"data.receipt.approval.decided_by", "test",
		"data.receipt.approval.decision", "approve",
		"data.receipt.approval.proposed_value_digest", jsonval.Digest("proposed"),
		"data.receipt.approval.approved_value_digest", jsonval.Digest("edited"),
		"data.receipt.terminal_output.value_digest", jsonval.Digest("edited"),
		"data.receipt.dependency_envelopes_complete", "true",
		"data.receipt.llm_invocations.1.node_id", "sub/a",
		"data.receipt.llm_invocations.1.usage.total_tokens", "3",
		"data.receipt.default_model", "scripted:latest",
		"data.summary.status", "completed",
		"data.summary.llm_calls", "3",
		"data.summary.completion_tokens", "6",
		"data.summary.persistence_status", "durable_terminal",
	)
}

func TestAKeyIsMadeOnFirstUseAndANamedOneMustBeSound(t *testing.T) {
	m := open(t, obedient)
	early := m.runForID(spec(""), "")
	info, err := os.Stat(filepath.Join(m.config.DataDir, "integrity.key"))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the key's permissions", info.Mode().Perm(), 0o600)

	m.stop()
	m.config.IntegrityKey = filepath.Join(t.TempDir(), "key")
	key := []byte(strings.Repeat("k", 31) + "\n")
	for _, want := range []string{"cannot read", "has 31 bytes"} {
		_, err := engine.Open(t.Context(), m.config)
		wantErrorWith(t, "opening with a bad key", err, want)
		_ = os.WriteFile(m.config.IntegrityKey, key[:31], 0o600)
	}
	_ = os.WriteFile(m.config.IntegrityKey, key, 0o600)
	m.restart()
	late := m.runForID(spec(""), "")
	signed := m.mustTool("graph_run_receipt", `{"run_id":%q}`, late)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(at(signed, "data.receipt")))
	m.expect(signed, "data.receipt_digest", fmt.Sprintf("hmac-sha256:%x", mac.Sum(nil)))
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, early), "data.verification.standing", "verified")

	m.config.IntegrityKey = ""
	m.restart()
	m.wantRefused(api.CodeKeyRequired, "graph_run_receipt", `{"run_id":%q}`, late)
}

func TestEvidenceMustLieInAWitness(t *testing.T) {
	m := open(t, obedient)
	id := m.captureWitness()
	m.expect(m.mustTool("graph_source_witness_get", `{"witness_id":%q}`, m.captureWitness()),
		"data.witness_id", id,
		"data.content", sourceText,
	)

	cites := fmt.Sprintf(`"witness_ids":[%q]`, id)
	for reply, want := range map[string]string{
		claim(cites + `,"span":{"start":3,"end":17}`): "null",
		claim(cites + `,"span":{"start":3,"end":18}`): "WITNESS_SPAN_OUT_OF_RANGE",
		claim(cites + `,"span":{"start":0,"end":4}`):  "WITNESS_SPAN_OUT_OF_RANGE", // inside the é
		claim(cites + `,"span":{"start":2,"end":2}`):  "WITNESS_SPAN_INVALID",
		claim(cites):                        "WITNESS_SPAN_REQUIRED",
		claim(`"span":{"start":0,"end":1}`): "WITNESS_BINDING_REQUIRED",
		claim(`"witness_id":"made-up","span":{"start":0,"end":1}`): "WITNESS_NOT_FOUND",
		`{"claims":[],"sources":[]}`:                               "at least one",
	} {
		wantContains(t, fmt.Sprintf("the error for %v", reply), at(m.run(spec("", citingNode), reply), "error"), want)
	}
	skipping := strings.Replace(
		spec("", node("r", "router", `"rules":[{"path":"x","op":"exists","targets":["a"]}],"default":["END"]`), citingNode),
		`"entry":"a"`, `"entry":"r"`, 1,
	)
	m.expect(m.run(skipping, "{}"), "error", "WITNESS_EVIDENCE_MISSING")

	for field, code := range map[string]string{
		`"locator":"a\nb"`:         "WITNESS_INVALID_LOCATOR",
		`"content":""`:             "WITNESS_INVALID_CONTENT",
		`"media_type":"text/html"`: "WITNESS_INVALID_MEDIA_TYPE",
		`"authority_class":"x"`:    "WITNESS_INVALID_AUTHORITY_CLASS",
		`"retrieved_at":"today"`:   "WITNESS_INVALID_TIMESTAMP",
	} {
		m.wantRefused(code, "graph_source_witness_capture",
			`{"locator":"l","content":"c","media_type":"text/plain","authority_class":"local_primary_capture",%s}`, field)
	}
}

func TestARunThatDoesNotVerifyIsNeitherResumedNorForkedAndCanBeCancelled(t *testing.T) {
	for _, statement := range []string{
		`UPDATE payloads SET body = replace(body, 'pay 10', 'pay 9999') WHERE id IN (SELECT payload FROM entries)`,
		`UPDATE entries SET tag = zeroblob(36)`, // as if by a key that is not available
		`UPDATE entries SET facts = '{' WHERE seq = 1`,
	} {
		m := open(t, obedient)
		id := m.start(spec("a>ask>b", llm("a", "say pay 10"), gate("ask", ""), llm("b", "gated")), "")
		asked := m.awaitApproval(id, "ask")
		m.tamper(statement)
		call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
		_, resumed := try(m, api.ResumeRun, api.Ref{ID: id})
		_, forked := try(m, api.ForkRun, api.Fork{RunID: id, Step: "ask"})
		_, _ = m.tool("graph_run_wait", `{"run_id":%q}`, id)
		wantEqual(t, "the status after "+statement, call(m, api.CancelRun, api.Ref{ID: id}).Status, api.RunCancelled)
		wantError(t, "resuming after "+statement, resumed)
		wantError(t, "forking after "+statement, forked)
		m.wantSent("gated", 0)
		wantEqual(t, fmt.Sprintf("whether the cancelled run verifies after %v", statement),
			call(m, api.VerifyRun, api.Ref{ID: id}).IsIntact(), false)
	}
}

func TestDeletingTheApprovalOfACheckpointDoesNotReleaseIt(t *testing.T) {
	m := open(t, obedient)
	id, checkpoint := m.startAtCheckpoint()
	m.mustTool("graph_approval_request", approvalRequest, checkpoint, "x", never)
	m.tamper(`DELETE FROM approvals`)
	m.wantRefused(api.CodeCheckpointAltered, "graph_run_resume", `{"run_id":%q}`, id)
}

func TestAForksReceiptKeepsTheApprovalThatItRestsOn(t *testing.T) {
	m := open(t, obedient)
	parent := m.signedRun()
	first, _ := m.fork(api.Fork{RunID: parent, Step: "z"})
	second, _ := m.fork(api.Fork{RunID: at(first, "run_id"), Step: "z"})
	m.expect(second,
		"receipt.approval.run_id", parent,
		"receipt.approval.decided_by", "test",
		"receipt.approval.approved_value_digest", jsonval.Digest("edited"),
		"receipt.approvals.1", "(absent)",
	)
}

// export returns the whole bundle of a run.
func (m *mimir) export(id string) api.Bundle {
	m.Helper()
	bundle, err := api.ReadBundle(m.Context(), m.engine.Registry.As(m.origin), id)
	if err != nil {
		m.Fatal(err)
	}
	return bundle
}

// runWithApprovals completes a run that has some approvals of one value.
func (m *mimir) runWithApprovals(count int, value string) string {
	m.Helper()
	steps := []string{"a"}
	gates := []string{gate("a", "")}
	for i := 1; i < count; i++ {
		step := fmt.Sprint("g", i)
		steps = append(steps, step)
		gates = append(gates, gate(step, ""))
	}
	id := m.start(spec(strings.Join(steps, ">")+">last", gates...), value)
	for _, step := range steps {
		m.decide(id, step, api.Decision{Approve: true})
	}
	m.await(id, "run:completed")
	return id
}

func TestALargeRunIsExportedInPiecesThatVerifyTogether(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	id := m.runWithApprovals(10, `"`+strings.Repeat("word ", 200_000)+`"`)
	first := call(m, api.ExportRun, api.BundleRequest{ID: id})
	if first.Next == nil {
		t.Fatal("got the whole run in one piece, want several")
	}
	wantAtMost(t, "bytes of the first piece", len(jsonval.Encode(first)), 6<<20)

	keys, err := receipt.ReadKeys(m.config.DataDir, "")
	if err != nil {
		t.Fatal(err)
	}
	if got := keys.Verify(m.export(id)); got.State != api.Verified {
		t.Errorf("got %+v, want the pieces to verify", got)
	}

	m.redact("some other text")
	_, err = try(m, api.ExportRun, api.BundleRequest{ID: id, From: *first.Next})
	if !strings.Contains(fmt.Sprint(err), "export it again") {
		t.Errorf("after a redaction: got %v, want the export refused", err)
	}
}
