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
	"mimir/engine/op"
)

const sourceText = "Café opens at 9."

func (m *mimir) witness() string {
	m.Helper()
	const capture = `{"locator":"https://example.com/hours","content":%q,"media_type":"text/plain","authority_class":"caller_supplied_unverified","retrieved_at":"2026-01-01T00:00:00Z"}`
	return at(m.mustTool("graph_source_witness_capture", capture, sourceText), "data.witness_id")
}

const citing = `{"id":"a","type":"llm","prompt":"say {input}","json_mode":true,"evidence_required":true,"config":{"output_key":"found"}}`

func claim(members string) string {
	return `{"claims":[{"text":"It opens at 9",` + members + `}],"sources":[{"locator":"x","source_type":"web"}]}`
}

// signedRun has a witness, a subgraph, and an approval with an edit.
func (m *mimir) signedRun() string {
	m.Helper()
	m.store("child", spec("", llm("a", "say proposed")))
	id := m.start(spec("a>sub>ask>z", citing, node("sub", "subgraph", `"graph_name":"child","output_key":"draft"`), gate("ask", `"value_key":"draft"`), llm("z", "say {draft}")),
		claim(fmt.Sprintf(`"witness_id":%q,"span":{"start":0,"end":5}`, m.witness())))
	call(m, api.Decide, api.Decision{ID: m.asked(id, "ask").ID, Approve: true, Edited: new("edited")})
	m.expect(m.finish(id), "final_state", "edited")
	return id
}

// tamper changes the store behind the engine's back.
func (m *mimir) tamper(statement string) {
	m.Helper()
	m.stop()
	db, err := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	if err != nil {
		m.Fatal(err)
	}
	result, err := db.ExecContext(m.Context(), statement)
	if err != nil {
		m.Fatal(err)
	}
	if changed, _ := result.RowsAffected(); changed == 0 || db.Close() != nil {
		m.Fatalf("%s changed nothing", statement)
	}
	m.restart()
}

func TestChangingAnythingStoredFailsVerificationAndSaysWhere(t *testing.T) {
	const finishOfZ = `step = 'z' AND kind = 'finish'`
	for statement, want := range map[string]string{
		`UPDATE payloads SET body = replace(body, 'edited', 'forged') WHERE id = (SELECT payload FROM entries WHERE ` + finishOfZ + `)`: `the finish of step "z") was altered`,
		`UPDATE payloads SET body = '{}' WHERE id = (SELECT payload FROM entries WHERE step = 'sub/a' AND kind = 'call')`:               `the call of step "sub/a") was altered`,
		`UPDATE entries SET facts = '{}' WHERE ` + finishOfZ:                                                                            `the finish of step "z") was altered`,
		`UPDATE entries SET at = at + 1 WHERE seq = 0`:                                                                                  "log entry 0",
		`UPDATE entries SET tag = x'00' WHERE seq = 1`:                                                                                  "log entry 1",
		`DELETE FROM payloads WHERE id = (SELECT payload FROM entries WHERE ` + finishOfZ + `)`:                                         `the finish of step "z") was altered`,
		`DELETE FROM entries WHERE seq = 3`:                                                                                             "log entry 3 is missing",
		`DELETE FROM entries WHERE kind = 'end'`:                                                                                        "and the receipt says",
		`UPDATE payloads SET body = '{"input":1}' WHERE id = (SELECT request FROM runs)`:                                                "its input was altered",
		`UPDATE runs SET client = 'other'`:                                                                                              "identity",
		`UPDATE runs SET status = 'failed'`:                                                                                             "the receipt says that it completed",
		`UPDATE runs SET completion_tokens = 0`:                                                                                         "totals were altered",
		`UPDATE approvals SET decided_by = 'other'`:                                                                                     `(at step "ask") was altered`,
		`UPDATE approvals SET decided_at = 1`:                                                                                           `(at step "ask") was altered`,
		`UPDATE payloads SET body = replace(body, 'proposed', 'x') WHERE id = (SELECT request FROM approvals)`:                          `(at step "ask") was altered`,
		`UPDATE payloads SET body = '{}' WHERE id = (SELECT answer FROM approvals)`:                                                     `(at step "ask") was altered`,
		`DELETE FROM approvals`:                                                                                                         "is missing",
		`UPDATE payloads SET body = replace(body, 'at 9.', 'at 8.') WHERE id = (SELECT payload FROM witnesses)`:                         "witness-hmac-sha256:",
		`DELETE FROM witnesses`:                                                                                                         "is missing",
		`UPDATE payloads SET body = replace(body, 'proposed', 'x') WHERE id IN (SELECT payload FROM specs)`:                             "the spec sha256:",
		`UPDATE receipts SET seal = replace(seal, 'completed', 'failed')`:                                                               "the receipt was altered",
		`UPDATE receipts SET tag = zeroblob(5)`:                                                                                         "the receipt was altered",
		`DELETE FROM receipts`:                                                                                                          "the receipt is missing",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			m := open(t, obedient)
			id := m.signedRun()
			if intact := call(m, api.VerifyRun, api.Ref{ID: id}); intact.Standing != api.Verified || intact.Approvals != 1 || intact.Witnesses != 1 {
				t.Fatalf("%+v", intact)
			}
			m.tamper(statement)
			if v := call(m, api.VerifyRun, api.Ref{ID: id}); v.Standing != api.Altered || !strings.Contains(v.Findings[0], want) || len(v.Findings) > 2 {
				t.Errorf("after %s: %+v", statement, v)
			}
			m.refused(api.CodeReceiptAltered, "graph_run_receipt", `{"run_id":%q}`, id)
			if _, err := try(m, api.ForkRun, api.Fork{RunID: id, Step: "z"}); !op.HasCode(err, api.CodeReceiptAltered) {
				t.Errorf("a fork would sign it anew: %v", err)
			}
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
		return string(jsonval.Encode(bundle)) == string(exported), keys.Verify(bundle).Sound()
	}
	value, _ := jsonval.Decode(exported)
	if _, sound := verifies([]byte(jsonval.Pretty(value))); !sound {
		t.Fatal("sorting and indenting a bundle broke it")
	}
	for i := 0; i < len(exported); i += 3 {
		changed := []byte(string(exported))
		changed[i] ^= 1
		if same, sound := verifies(changed); sound && !same {
			t.Errorf("a change went unseen at …%s", changed[max(i-40, 0):i+1])
		}
	}
}

func TestAnApprovalForgedInTheStoreDoesNotPassTheGate(t *testing.T) {
	m := open(t, obedient)
	id := m.start(spec("a>b", gate("a", ""), llm("b", "say gated")), "")
	m.asked(id, "a")
	m.tamper(`UPDATE approvals SET status = 'approved', decided_by = 'console', decided_at = 1`)
	if m.expect(m.finish(id), "error_code", api.CodeApprovalAltered); len(m.model.Calls()) > 0 {
		t.Error("the gated node ran")
	}
}

func TestTheReceiptRecordsWhoDecidedWhatAndSumsEveryCall(t *testing.T) {
	m := open(t, obedient)
	id := m.signedRun()
	m.restart()
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, id),
		"data.receipt.approval.decided_by", "test", "data.receipt.approval.decision", "approve",
		"data.receipt.approval.proposed_value_digest", jsonval.Digest("proposed"), "data.receipt.approval.approved_value_digest", jsonval.Digest("edited"),
		"data.receipt.terminal_output.value_digest", jsonval.Digest("edited"), "data.receipt.dependency_envelopes_complete", "true",
		"data.receipt.llm_invocations.1.node_id", "sub/a", "data.receipt.llm_invocations.1.usage.total_tokens", "3", "data.receipt.default_model", "scripted:latest",
		"data.summary.status", "completed", "data.summary.llm_calls", "3", "data.summary.completion_tokens", "6", "data.summary.persistence_status", "durable_terminal")
}

func TestAKeyIsMadeOnFirstUseAndANamedOneMustBeSound(t *testing.T) {
	m := open(t, obedient)
	early := at(m.run(spec(""), ""), "run_id")
	if info, err := os.Stat(filepath.Join(m.config.DataDir, "integrity.key")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	m.stop()
	m.config.IntegrityKey = filepath.Join(t.TempDir(), "key")
	key := []byte(strings.Repeat("k", 31) + "\n")
	for _, want := range []string{"cannot read", "has 31 bytes"} {
		if _, err := engine.Open(t.Context(), m.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
		_ = os.WriteFile(m.config.IntegrityKey, key[:31], 0o600)
	}
	_ = os.WriteFile(m.config.IntegrityKey, key, 0o600)
	m.restart()
	late := at(m.run(spec(""), ""), "run_id")
	signed, mac := m.mustTool("graph_run_receipt", `{"run_id":%q}`, late), hmac.New(sha256.New, key)
	mac.Write([]byte(at(signed, "data.receipt")))
	m.expect(signed, "data.receipt_digest", fmt.Sprintf("hmac-sha256:%x", mac.Sum(nil)))
	m.expect(m.mustTool("graph_run_receipt", `{"run_id":%q}`, early), "data.verification.standing", "verified")

	m.config.IntegrityKey = ""
	m.restart()
	m.refused(api.CodeKeyRequired, "graph_run_receipt", `{"run_id":%q}`, late)
}

func TestEvidenceMustLieInAWitness(t *testing.T) {
	m := open(t, obedient)
	id := m.witness()
	m.expect(m.mustTool("graph_source_witness_get", `{"witness_id":%q}`, m.witness()), "data.witness_id", id, "data.content", sourceText)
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
		if got := at(m.run(spec("", citing), reply), "error"); !strings.Contains(got, want) {
			t.Errorf("%s: %s", reply, got)
		}
	}
	skipping := strings.Replace(spec("", node("r", "router", `"rules":[{"path":"x","op":"exists","targets":["a"]}],"default":["END"]`), citing), `"entry":"a"`, `"entry":"r"`, 1)
	m.expect(m.run(skipping, "{}"), "error", "WITNESS_EVIDENCE_MISSING")
	for field, code := range map[string]string{
		`"locator":"a\nb"`: "WITNESS_INVALID_LOCATOR", `"content":""`: "WITNESS_INVALID_CONTENT", `"media_type":"text/html"`: "WITNESS_INVALID_MEDIA_TYPE",
		`"authority_class":"x"`: "WITNESS_INVALID_AUTHORITY_CLASS", `"retrieved_at":"today"`: "WITNESS_INVALID_TIMESTAMP",
	} {
		m.refused(code, "graph_source_witness_capture", `{"locator":"l","content":"c","media_type":"text/plain","authority_class":"local_primary_capture",%s}`, field)
	}
}

func TestARunThatDoesNotVerifyIsNeitherResumedNorForkedAndCanBeCancelled(t *testing.T) {
	for _, statement := range []string{
		`UPDATE payloads SET body = replace(body, 'pay 10', 'pay 9999') WHERE id IN (SELECT payload FROM entries)`,
		`UPDATE entries SET tag = zeroblob(36)`, // as if by a key that is not at hand
		`UPDATE entries SET facts = '{' WHERE seq = 1`,
	} {
		m := open(t, obedient)
		id := m.start(spec("a>ask>b", llm("a", "say pay 10"), gate("ask", ""), llm("b", "gated")), "")
		asked := m.asked(id, "ask")
		m.tamper(statement)
		call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
		_, resumed := try(m, api.ResumeRun, api.Ref{ID: id})
		_, forked := try(m, api.ForkRun, api.Fork{RunID: id, Step: "ask"})
		_, _ = m.tool("graph_run_wait", `{"run_id":%q}`, id)
		if r := call(m, api.CancelRun, api.Ref{ID: id}); r.Status != api.RunCancelled || resumed == nil || forked == nil || m.model.Count("gated") > 0 {
			t.Errorf("after %s: %s, %v, %v", statement, r.Status, resumed, forked)
		}
		if call(m, api.VerifyRun, api.Ref{ID: id}).Sound() {
			t.Errorf("after %s, a cancel made it verify", statement)
		}
	}
}

func TestDeletingTheApprovalOfACheckpointDoesNotReleaseIt(t *testing.T) {
	m := open(t, obedient)
	id, checkpoint := m.checkpointed()
	m.mustTool("graph_approval_request", approvalRequest, checkpoint, "x", never)
	m.tamper(`DELETE FROM approvals`)
	m.refused(api.CodeCheckpointAltered, "graph_run_resume", `{"run_id":%q}`, id)
}

func TestAForksReceiptKeepsTheApprovalThatItRestsOn(t *testing.T) {
	m := open(t, obedient)
	parent := m.signedRun()
	first, _ := m.fork(api.Fork{RunID: parent, Step: "z"})
	second, _ := m.fork(api.Fork{RunID: at(first, "run_id"), Step: "z"})
	m.expect(second, "receipt.approval.run_id", parent, "receipt.approval.decided_by", "test",
		"receipt.approval.approved_value_digest", jsonval.Digest("edited"), "receipt.approvals.1", "(absent)")
}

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
	edges := "a"
	gates := []string{gate("a", "")}
	for i := 1; i < count; i++ {
		edges += fmt.Sprint(">g", i)
		gates = append(gates, gate(fmt.Sprint("g", i), ""))
	}
	id := m.start(spec(edges+">last", gates...), value)
	for step := range strings.SplitSeq(edges, ">") {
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
	if size := len(jsonval.Encode(first)); first.Next == nil || size > 6<<20 {
		t.Fatalf("got a first piece of %d bytes with the next at %v, want a part of the run", size, first.Next)
	}
	keys, err := receipt.ReadKeys(m.config.DataDir, "")
	if err != nil {
		t.Fatal(err)
	}
	if got := keys.Verify(m.export(id)); got.Standing != api.Verified {
		t.Errorf("got %+v, want the pieces to verify", got)
	}
	m.redact("some other text")
	_, err = try(m, api.ExportRun, api.BundleRequest{ID: id, From: *first.Next})
	if !strings.Contains(fmt.Sprint(err), "export it again") {
		t.Errorf("after a redaction: got %v, want the export refused", err)
	}
}
