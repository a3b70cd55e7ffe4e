package engine_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// githubToken is in two parts so that no scanner takes this file for a leak.
const githubToken = "ghp_" + "R7mXq2Lw9ZtB4nVc8KdY3sHf6JpA1eUg5TiO"

// grepPath is looked up before any test empties PATH.
var grepPath, _ = exec.LookPath("grep")

// filesHolding looks from another process, since closing the store's file would drop this one's locks.
func (m *mimir) filesHolding(texts ...string) []string {
	m.Helper()
	grep := exec.CommandContext(m.Context(), grepPath, "-rliaF", "-e", strings.Join(texts, "\n"), m.config.DataDir)
	grep.Env = append(os.Environ(), "LC_ALL=C")
	files, err := grep.Output()
	if grep.ProcessState.ExitCode() == 1 {
		return nil
	} else if err != nil {
		m.Fatal(err)
	}
	return strings.Fields(string(files))
}

func (m *mimir) redact(texts ...string) api.Copies {
	m.Helper()
	return call(m, api.Redact, api.Redaction{Texts: texts, Confirm: true})
}

func (m *mimir) verifiesAsRedacted(id string) {
	m.Helper()
	if verdict := call(m, api.VerifyRun, api.Ref{ID: id}); !verdict.Sound() || verdict.Redacted == 0 {
		m.Errorf("%+v", verdict)
	}
}

func TestATextIsErasedInEverySpelling(t *testing.T) {
	m := open(t, obedient)
	const secret = `pâss "wörd"/42 x`
	for i, spelling := range []string{secret, strings.ToUpper(secret), "pa\u0302ss\n\t\"wo\u0308rd\"/42 x", `p\u00e2ss\n\"w\u00f6rd\"\/42 x`, "p%C3%A2ss+%22w%C3%B6rd%22%2F42%20x"} {
		m.note(fmt.Sprint(i), "<"+spelling+">")
	}
	m.said("mem_save", `{"title":"Keyed","content":"<x>","topic_key":"config/pâss-wörd-42-x"}`)
	m.said("mem_capture_passive", `{"content":"## Learnings\n- The title is cut in the middle of it, so pâss \"wörd\"/42 x"}`)
	m.said("mem_update", `{"id":7,"content":"Now only the title has it."}`)
	m.note("Quoted key", "Suggested topic_key: topic/db-pâss-wörd-42-x")
	if preview := call(m, api.Redact, api.Redaction{Texts: []string{secret}}); len(preview.Copies) != 9 || preview.Erased || m.record(1).Content != "<"+secret+">" {
		t.Errorf("the preview: %+v", preview)
	}
	m.redact(secret)
	for id := range int64(5) {
		if got := m.record(id + 1).Content; got != "<[REDACTED]>" {
			t.Errorf("#%d is %q", id+1, got)
		}
	}
	if files := m.filesHolding("wörd", "pâss"); files != nil {
		t.Errorf("it is still in %v", files)
	}
	for _, text := range []string{"abc", "  a  ", "redacted"} {
		if _, err := try(m, api.Redact, api.Redaction{Texts: []string{text}, Confirm: true}); !op.HasCode(err, op.CodeInvalidParams) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestARedactedRecordGoesWithItsRevisionsAndItsCopiesInRuns(t *testing.T) {
	m := open(t, obedient)
	m.note("Address", "She lives at 12 Quillfeather Lane.")
	run := m.start(spec("", node("a", "call", `"operation":"mem_get_observation","arguments":{"id":1}`)), "")
	m.finish(run)
	m.said("mem_update", `{"id":1,"content":"She has moved to Marrowgate."}`)
	call(m, api.Redact, api.Redaction{Records: []int64{1}, Confirm: true})
	m.refused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)
	m.verifiesAsRedacted(run)
	audit := call(m, api.ListRedactions, api.Limit{Limit: 9}).Redactions
	if files := m.filesHolding("quillfeath", "marrowgat"); files != nil || len(audit) != 1 || !slices.Equal(audit[0].Places, []string{"note #1", "run step " + run + " › a"}) {
		t.Errorf("it is in %v, and the audit is %+v", files, audit)
	}
}

func TestLiveRunsGoOnFromTheirRedactedLogs(t *testing.T) {
	m := open(t, obedient)
	m.store("child", spec("a>ask>z", llm("a", "say hunter2 and {input}"), gate("ask", ""), llm("z", "say got {input}")))
	waiting := m.start(spec("a", node("a", "subgraph", `"graph_name":"child","output_key":"__input__"`)), `{"hunter2":"pin 483920","pin":483920}`)
	calling := m.start(spec("", llm("a", "{input}", `"system":"hunter2"`)), `"hang"`)
	apart := m.start(spec("", llm("a", "hang")), "")
	asked := m.asked(waiting, "a/ask")
	m.await(calling, "a:streaming")
	m.await(apart, "a:streaming")

	m.redact("hunter2", "483920")
	m.await(calling, "a:streaming")
	const left = `[REDACTED] and {"[REDACTED]":"pin [REDACTED]","pin":[REDACTED]}`
	if now := m.asked(waiting, "a/ask"); now.ID != asked.ID || api.Display(now.Value) != left {
		t.Errorf("%s now asks about %s", now.ID, now.Value)
	}
	call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	m.expect(m.finish(waiting), "final_state", "got "+left)
	if calls := m.model.Calls(); len(calls) != 5 || calls[3].System != api.RedactedMark {
		t.Errorf("only the call that held it should have been made again: %+v", calls)
	}
	m.restart()
	m.verifiesAsRedacted(waiting)
	m.verifiesAsRedacted(calling)
	if files := m.filesHolding("hunter2", "483920"); files != nil {
		t.Errorf("it is still in %v", files)
	}
}

func TestASecretThatAnErrorCutShortIsErased(t *testing.T) {
	m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Status: 400, Error: call.Prompt}
	})
	m.run(spec("", llm("a", strings.Repeat("x", 280)+" {input}")), fmt.Sprintf("%q", githubToken))
	if m.redact(githubToken); m.filesHolding(githubToken[:10]) != nil {
		t.Error("its start is still there")
	}
}

func TestRedactingMimirsOwnWordsBreaksNoRun(t *testing.T) {
	m := open(t, obedient)
	id := m.signedRun()
	for word := range strings.FieldsSeq("input value version witness sha256 approve draft child prompt text/plain edited proposed writes") {
		m.redact(word)
		if verdict := call(m, api.VerifyRun, api.Ref{ID: id}); verdict.Standing != api.Verified || at(m.finish(id), "status") != "completed" {
			t.Fatalf("after %q: %+v", word, verdict)
		}
	}
	if stuck := m.redact("child").Stuck; len(stuck) == 0 {
		t.Error("the name of a graph cannot be rewritten, and that goes unsaid")
	}
}

func TestRedactionMakesNoAlteredRunVerify(t *testing.T) {
	for _, holder := range []string{"entries", "specs", "witnesses"} {
		m := open(t, obedient)
		id := m.signedRun()
		m.tamper(`UPDATE payloads SET body = replace(replace(body, 'proposed', 'forged proposed'), 'opens', 'forged opens') WHERE id IN (SELECT payload FROM ` + holder + `)`)
		if m.redact("forged", "opens"); call(m, api.VerifyRun, api.Ref{ID: id}).Standing != api.Altered || m.filesHolding("forged") != nil {
			t.Errorf("altered %s pass after a redaction, or still hold the text", holder)
		}
	}
}

func TestARedactionThatACrashCutShortIsFinishedAtTheNextStart(t *testing.T) {
	m := open(t, obedient)
	m.tamper(`INSERT INTO redactions (at, author, places) VALUES (1, 'cli', '[]');
		PRAGMA secure_delete = off; CREATE TABLE old (x); INSERT INTO old VALUES (printf('%.9000c', '.') || 'leftover'); DROP TABLE old`)
	for seen := int64(0); !call(m, api.ListRedactions, api.Limit{Limit: 1}).Redactions[0].Scrubbed; {
		seen = call(m, api.WatchChanges, api.Seen{Revision: seen}).Revision
	}
	if files := m.filesHolding("leftover"); files != nil {
		t.Errorf("it is still in %v", files)
	}
}

func TestAScanFindsSecretsInNotesRevisionsAndRuns(t *testing.T) {
	m := open(t, obedient)
	m.note("Deploy", "use the old key")
	m.tamper(`UPDATE records SET content = 'use ` + githubToken + `'`) // as an earlier version stored it
	m.said("mem_update", `{"id":1,"content":"use the vault"}`)
	clean, run := m.signedRun(), m.start(spec(""), `{"note":"first line\n`+githubToken+`","api_key":"9fQ2xLr7Vb3Nw8Kd"}`)
	m.finish(run)
	suspects := call(m, api.ScanForSecrets, op.None{}).Suspects
	if len(suspects) != 2 || suspects[0].Rule != "github-pat" || !slices.Equal(suspects[0].Places, []string{"revision 1 of #1", "run input " + run}) {
		t.Fatalf("beside %s, which has none: %+v", clean, suspects)
	}
	if m.redact(suspects[0].Text, suspects[1].Text); len(call(m, api.ScanForSecrets, op.None{}).Suspects) > 0 {
		t.Error("a scan still finds something")
	}
}

func TestTheOperatorCanAllowARedactedTextAgain(t *testing.T) {
	m := open(t, obedient)
	m.redact("marrowgate")
	call(m, api.Redact, api.Redaction{Texts: []string{"Marrowgate"}, Confirm: true, AllowAgain: true})
	m.wantContent(m.note("Road", "Marrowgate is open."), "Marrowgate is open.")
}

func TestPruningARunRemovesTheChunksThatOnlyItHeld(t *testing.T) {
	m := open(t, obedient)
	m.run(spec(""), fmt.Sprintf("%q", strings.Repeat("wolverine ", 5000)))
	call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Hour), Delete: true})
	m.redact("nothing more")
	m.wantNowhereOnDisk("wolverine")
}
