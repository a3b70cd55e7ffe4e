package engine_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine"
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

// redact erases texts from the store, with no preview.
func (m *mimir) redact(texts ...string) api.Copies {
	m.Helper()
	return call(m, api.Redact, api.Redaction{Texts: texts, Confirm: true})
}

// wantSoundAndRedacted checks that a run verifies, and that the verdict counts some redactions.
func (m *mimir) wantSoundAndRedacted(id string) {
	m.Helper()
	verdict := call(m, api.VerifyRun, api.Ref{ID: id})
	if !verdict.IsIntact() {
		m.Errorf("got %+v, want the run to verify", verdict)
	}
	if verdict.Redacted == 0 {
		m.Errorf("got %+v, want some texts redacted", verdict)
	}
}

func TestATextIsErasedInEverySpelling(t *testing.T) {
	m := open(t, obedient)
	const secret = `pâss "wörd"/42 x`
	for i, spelling := range []string{
		secret,
		strings.ToUpper(secret),
		"pa\u0302ss\n\t\"wo\u0308rd\"/42 x",
		`p\u00e2ss\n\"w\u00f6rd\"\/42 x`,
		"p%C3%A2ss+%22w%C3%B6rd%22%2F42%20x",
	} {
		m.saveNote(fmt.Sprint(i), "<"+spelling+">")
	}
	m.wantReply("mem_save", `{"title":"Keyed","content":"<x>","topic_key":"config/pâss-wörd-42-x"}`)
	m.wantReply("mem_capture_passive",
		`{"content":"## Learnings\n- The title is cut in the middle of it, so pâss \"wörd\"/42 x"}`)
	m.wantReply("mem_update", `{"id":7,"content":"Now only the title has it."}`)

	m.saveNote("Quoted key", "Suggested topic_key: topic/db-pâss-wörd-42-x")
	preview := call(m, api.Redact, api.Redaction{Texts: []string{secret}})
	wantEqual(t, "copies in the preview", len(preview.Copies), 9)
	wantEqual(t, "whether the preview erased", preview.Erased, false)
	wantEqual(t, "the note after the preview", m.record(1).Content, "<"+secret+">")

	m.redact(secret)
	for id := range int64(5) {
		wantEqual(t, fmt.Sprintf("the content of #%v", id+1), m.record(id+1).Content, "<[REDACTED]>")
	}
	m.wantNowhereOnDisk("wörd", "pâss")

	for _, text := range []string{"abc", "  a  ", "redacted"} {
		_, err := try(m, api.Redact, api.Redaction{Texts: []string{text}, Confirm: true})
		wantCode(t, fmt.Sprintf("redacting %v", text), err, op.CodeInvalidParams)
	}
}

func TestARedactedRecordGoesWithItsRevisionsAndItsCopiesInRuns(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Address", "She lives at 12 Quillfeather Lane.")
	run := m.start(spec("", node("a", "call", `"operation":"mem_get_observation","arguments":{"id":1}`)), "")
	m.finish(run)
	m.wantReply("mem_update", `{"id":1,"content":"She has moved to Marrowgate."}`)

	call(m, api.Redact, api.Redaction{Records: []int64{1}, Confirm: true})
	m.wantRefused(api.CodeRecordNotFound, "mem_get_observation", `{"id":1}`)
	m.wantSoundAndRedacted(run)

	audit := call(m, api.ListRedactions, api.Limit{Limit: 9}).Redactions
	m.wantNowhereOnDisk("quillfeath", "marrowgat")
	if len(audit) != 1 {
		t.Fatalf("got the audit %+v, want one entry", audit)
	}
	wantSlice(t, "the places in the audit", audit[0].Places, []string{"note #1", "run step " + run + " › a"})
}

func TestLiveRunsGoOnFromTheirRedactedLogs(t *testing.T) {
	m := open(t, obedient)
	m.saveGraph("child",
		spec("a>ask>z", llm("a", "say hunter2 and {input}"), gate("ask", ""), llm("z", "say got {input}")))
	waiting := m.start(
		spec("a", node("a", "subgraph", `"graph_name":"child","output_key":"__input__"`)),
		`{"hunter2":"pin 483920","pin":483920}`,
	)
	calling := m.start(spec("", llm("a", "{input}", `"system":"hunter2"`)), `"hang"`)
	apart := m.start(spec("", llm("a", "hang")), "")
	asked := m.awaitApproval(waiting, "a/ask")
	m.await(calling, "a:streaming")
	m.await(apart, "a:streaming")

	m.redact("hunter2", "483920")
	m.await(calling, "a:streaming")
	const left = `[REDACTED] and {"[REDACTED]":"pin [REDACTED]","pin":[REDACTED]}`
	now := m.awaitApproval(waiting, "a/ask")
	wantEqual(t, "the approval's id", now.ID, asked.ID)
	wantEqual(t, "the value shown", api.Display(now.Value), left)

	call(m, api.Decide, api.Decision{ID: asked.ID, Approve: true})
	m.expect(m.finish(waiting), "final_state", "got "+left)

	calls := m.model.Calls()
	if got := len(calls); got != 5 {
		t.Fatalf("model calls: got %v, want 5", got)
	}
	wantEqual(t, "the system prompt of the repeated call", calls[3].System, api.RedactedMark)

	m.restart()
	m.wantSoundAndRedacted(waiting)
	m.wantSoundAndRedacted(calling)
	m.wantNowhereOnDisk("hunter2", "483920")
}

func TestASecretThatAnErrorCutShortIsErased(t *testing.T) {
	m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		return modeltest.Reply{Status: 400, Error: call.Prompt}
	})
	m.run(spec("", llm("a", strings.Repeat("x", 280)+" {input}")), fmt.Sprintf("%q", githubToken))
	m.redact(githubToken)
	m.wantNowhereOnDisk(githubToken[:10])
}

func TestRedactingMimirsOwnWordsBreaksNoRun(t *testing.T) {
	m := open(t, obedient)
	id := m.signedRun()
	for word := range strings.FieldsSeq(
		"input value version witness sha256 approve draft child prompt text/plain edited proposed writes",
	) {
		m.redact(word)
		verdict := call(m, api.VerifyRun, api.Ref{ID: id})
		if got := verdict.State; got != api.Verified {
			t.Fatalf("the verdict after redacting %v: got %v, want %v", word, got, api.Verified)
		}
		if got := at(m.finish(id), "status"); got != "completed" {
			t.Fatalf("the status after redacting %v: got %v, want %v", word, got, "completed")
		}
	}
	if stuck := m.redact("child").Stuck; len(stuck) == 0 {
		t.Error("got nothing stuck, want the name of the graph, which cannot be rewritten")
	}
}

func TestRedactionMakesNoAlteredRunVerify(t *testing.T) {
	for _, holder := range []string{"entries", "specs", "witnesses"} {
		m := open(t, obedient)
		id := m.signedRun()
		m.tamper(`UPDATE payloads SET body = replace(replace(body, 'proposed', 'forged proposed'), 'opens', ` +
			`'forged opens') WHERE id IN (SELECT payload FROM ` + holder + `)`)
		m.redact("forged", "opens")
		wantEqual(t, fmt.Sprintf("the verdict on altered %v after a redaction", holder),
			call(m, api.VerifyRun, api.Ref{ID: id}).State, api.Altered)
		m.wantNowhereOnDisk("forged")
	}
}

func TestARedactionThatACrashCutShortIsFinishedAtTheNextStart(t *testing.T) {
	m := open(t, obedient)
	m.tamper(`INSERT INTO redactions (at, author, places) VALUES (1, 'cli', '[]');
		PRAGMA secure_delete = off;
		CREATE TABLE old (x);
		INSERT INTO old VALUES (printf('%.9000c', '.') || 'leftover');
		DROP TABLE old`)
	isScrubbed := func() bool { return call(m, api.ListRedactions, api.Limit{Limit: 1}).Redactions[0].Scrubbed }
	if !m.watchUntil(waitLimit, isScrubbed) {
		t.Fatalf("the redaction is unfinished after %v, want it scrubbed", waitLimit)
	}
	m.wantNowhereOnDisk("leftover")
}

func TestAScanFindsSecretsInNotesRevisionsAndRuns(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Deploy", "use the old key")
	m.tamper(`UPDATE records SET content = 'use ` + githubToken + `'`) // as an earlier version stored it
	m.wantReply("mem_update", `{"id":1,"content":"use the vault"}`)

	clean := m.signedRun()
	run := m.start(spec(""), `{"note":"first line\n`+githubToken+`","api_key":"9fQ2xLr7Vb3Nw8Kd"}`)
	m.finish(run)
	suspects := call(m, api.ScanForSecrets, api.Scan{}).Suspects
	if len(suspects) != 2 {
		t.Fatalf("got %+v, want 2 suspects, and none in %s", suspects, clean)
	}
	wantEqual(t, "the first suspect's rule", suspects[0].Rule, "github-pat")
	wantSlice(t, "the first suspect's places", suspects[0].Places, []string{"revision 1 of #1", "run input " + run})

	m.redact(suspects[0].Text, suspects[1].Text)
	wantEqual(t, "suspects after the redaction", len(call(m, api.ScanForSecrets, api.Scan{}).Suspects), 0)
}

func TestTheOperatorCanAllowARedactedTextAgain(t *testing.T) {
	m := open(t, obedient)
	m.redact("marrowgate")
	call(m, api.Redact, api.Redaction{Texts: []string{"Marrowgate"}, Confirm: true, AllowAgain: true})
	m.wantContent(m.saveNote("Road", "Marrowgate is open."), "Marrowgate is open.")
}

func TestPruningARunRemovesTheChunksThatOnlyItHeld(t *testing.T) {
	m := open(t, obedient)
	m.run(spec(""), fmt.Sprintf("%q", strings.Repeat("wolverine ", 5000)))
	call(m, api.PruneRuns, api.Prune{Before: time.Now().Add(time.Hour), Delete: true})
	m.redact("nothing more")
	m.wantNowhereOnDisk("wolverine")
}

// loseKey restarts Mimir without the key that it had, and returns that key.
func (m *mimir) loseKey() []byte {
	m.Helper()
	m.stop()
	path := filepath.Join(m.config.DataDir, "integrity.key")
	key := m.contentOf(path)
	if err := os.Remove(path); err != nil {
		m.Fatal(err)
	}
	m.restart()
	return []byte(key)
}

// nameKey restarts Mimir with a key that is kept outside its data folder.
func (m *mimir) nameKey(key []byte) {
	m.Helper()
	m.config.IntegrityKey = filepath.Join(m.TempDir(), "key")
	if err := os.WriteFile(m.config.IntegrityKey, key, 0o600); err != nil {
		m.Fatal(err)
	}
	m.restart()
}

// storeKeyIDs stops Mimir, and leaves the digests as earlier versions did: with only the id of their integrity key.
func (m *mimir) storeKeyIDs() {
	m.Helper()
	m.stop()
	key := []byte(m.contentOf(filepath.Join(m.config.DataDir, "integrity.key")))
	m.alterStore(fmt.Sprintf(`UPDATE redacted_texts SET key = x'%x'`, idOfKey(key)))
}

func idOfKey(key []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("key id"))
	return mac.Sum(nil)[:4]
}

func TestARedactedTextStaysOutWhenTheIntegrityKeyIsLost(t *testing.T) {
	m := open(t, obedient)
	m.redact("marrowgate")
	m.loseKey()
	m.wantContent(m.saveNote("Road", "Marrowgate is open."), "[REDACTED] is open.")

	call(m, api.Redact, api.Redaction{Texts: []string{"marrowgate"}, Confirm: true, AllowAgain: true})
	m.wantContent(m.saveNote("Gate", "Marrowgate is shut."), "Marrowgate is shut.")
}

// wantNoFilterKeyInStore fails if the store's files have the key for digests that comes from an integrity key.
func (m *mimir) wantNoFilterKeyInStore(integrityKey []byte) {
	m.Helper()
	mac := hmac.New(sha256.New, integrityKey)
	mac.Write([]byte("subkey for redacted texts"))
	paths, _ := filepath.Glob(filepath.Join(m.config.DataDir, "mimir.db*"))
	for _, path := range paths {
		if strings.Contains(m.contentOf(path), string(mac.Sum(nil))) {
			m.Errorf("%s has the key of the digests, want only its id", path)
		}
	}
}

func TestAnOutsideKeyStaysOutOfTheStoreAndIsNeededToStart(t *testing.T) {
	m := open(t, obedient)
	key := []byte(strings.Repeat("k", 32))
	m.nameKey(key)
	m.redact("marrowgate")
	m.restart()
	m.wantContent(m.saveNote("Road", "Marrowgate is open."), "[REDACTED] is open.")
	m.stop()
	m.wantNoFilterKeyInStore(key)

	m.config.IntegrityKey = ""
	_, err := engine.Open(t.Context(), m.config)
	if want := "name its file with --integrity-key"; !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got the error %v, want %q in it", err, want)
	}

	m.config.LostIntegrityKeys = []string{hex.EncodeToString(idOfKey(key))}
	m.restart()
	wantEqual(t, "the lost keys", len(call(m, api.CheckStore, op.None{}).LostFilterKeys), 1)
}

func TestAKeyThatIsMovedOutOfTheDataFolderLeavesTheStoreToo(t *testing.T) {
	m := open(t, obedient)
	m.redact("marrowgate")
	key := m.loseKey()
	m.nameKey(key)
	m.wantContent(m.saveNote("Road", "Marrowgate is open."), "[REDACTED] is open.")

	call(m, api.Redact, api.Redaction{Texts: []string{"fenwick"}, Confirm: true})
	call(m, api.Redact, api.Redaction{Texts: []string{"fenwick"}, Confirm: true, AllowAgain: true})
	m.wantContent(m.saveNote("Inn", "Fenwick is shut."), "Fenwick is shut.")
	m.stop()
	m.wantNoFilterKeyInStore(key)
}

func TestAnEarlierVersionsDigestsOutliveTheirKeyAfterOneStart(t *testing.T) {
	m := open(t, obedient)
	m.redact("marrowgate")
	m.storeKeyIDs()
	m.restart()
	m.loseKey()
	m.wantContent(m.saveNote("Road", "Marrowgate is open."), "[REDACTED] is open.")
}
