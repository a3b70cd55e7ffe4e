package engine_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestAScriptNeverSeesAPrivateSpanOfItsSource(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	m.wantRefused(api.CodeScriptInvalid, api.RunCodeTool, `{"code":%q}`,
		"// <private>\nconst k=\"privdelta\"\n// </private>\nreturn k")
	reply := m.runScript(`const k = "<private>privdelta</private>".replace(/<.*?>/g, "")
		console.log(k); await Mimir.memSave({title: "t", content: k}); return k`)
	m.expect(reply, "result", "[REDACTED]")
	if notice := at(reply, "notice"); !strings.Contains(notice, "private span") {
		t.Errorf("got the notice %q, want it to speak of the span", notice)
	}
	m.wantNowhereOnDisk("privdelta")
}

func TestARedactedTextDoesNotComeBackAsAPathOrAName(t *testing.T) {
	const secret = "hollowpine31"
	d := newDisk(t)
	d.sh("repo " + secret + "/shop; mkdir -p plain/" + secret + "; repo other; git -C other remote add origin host:" +
		secret)
	d.wantProject(secret+"/shop", "shop")

	d.redact(secret)

	d.wantProject(secret+"/shop", "shop")
	d.wantProject("other", "[REDACTED]")

	plain := filepath.Join(d.root, "plain", secret)
	d.mustTool("mem_session_start", `{"id":"s","directory":%q}`, plain)
	d.wantRefused(api.CodeGraphInvalid, "graph_create", `{"spec":%s}`, spec("a>"+secret))
	d.wantSpecRefused(spec("a>"+secret), "", "was redacted")
	if _, err := try(d.mimir, api.SaveScriptTemplate, api.ScriptTemplate{Name: secret, Source: "return 1"}); err == nil {
		t.Error("a template's name: got no error, want a refusal")
	}
	d.wantRefused(op.CodeInvalidParams, "graph_create", `{"spec":%s,"idempotency_key":%q}`, spec("a>END"), secret)

	d.saveGraph("plain", spec("a>END"))
	d.wantRefused(op.CodeInvalidParams, "graph_execute", `{"graph_id":"plain","idempotency_key":%q}`, secret)

	id := d.start(spec("a>END", llm("a", "say yes")), `"x"`)
	d.finish(id)
	if _, err := try(d.mimir, api.ForkRun, api.Fork{RunID: id, Step: "a", Model: secret}); err == nil {
		t.Error("a fork's model: got no error, want a refusal")
	}

	d.origin.Client = secret
	d.run(spec(""), "")
	d.decide(d.start(spec("", gate("a", "")), `"x"`), "a", api.Decision{Approve: true})
	files := d.addRoot(map[string]string{secret + ".txt": "walrus", secret + "/b.txt": "walrus", "c.txt": "walrus"})
	files.index("")
	files.awaitFilesWith("walrus", "c.txt")
	d.wantNowhereOnDisk(secret)
}

func TestAnEllipsisThatAModelOrAPersonWroteIsNoCut(t *testing.T) {
	const reply = "The plan for this afternoon is that we deploy…"
	m := open(t, modeltest.Play(say(reply)))
	m.saveNote("Key", "Deploy key for prod lives in the vault at row 9")
	id := m.start(
		spec("a>b", llm("a", "{input}"), transformNode("b", `"op":"format","path":"echo","template":"Said: {a}"`)),
		`"Tell me what we are to do about the deploy key…"`,
	)
	m.finish(id)
	call(m, api.Redact, api.Redaction{Records: []int64{1}, Confirm: true})
	m.expect(m.finish(id), "state.a", reply, "state.echo", "Said: "+reply)
	if got := call(m, api.GetStep, api.StepRef{RunID: id, Path: "a"}).Prompt; !strings.HasSuffix(got, "deploy key…") {
		t.Errorf("got the prompt %q, want it as it was sent", got)
	}
}

func TestARunNeverGoesOnWithANumberThatRedactionChanged(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	increment := func(id string, by int) string {
		return transformNode(id, fmt.Sprintf(`"op":"increment","path":"n","value":%d`, by))
	}
	id := m.start(spec("a>ask>b", increment("a", 7351), gate("ask", `"value_key":"n"`), increment("b", 1)), `{"n":10}`)
	m.awaitApproval(id, "ask")
	m.redact("7351")
	m.decide(id, "ask", api.Decision{Approve: true})
	m.wantFailure(m.finish(id), api.CodeNodeFailed, "was redacted")

	m.redact("4821")
	m.wantFailure(m.run(spec("", increment("a", 1)), `{"n":4820}`), api.CodeNodeFailed, "were redacted")
	run := m.run(spec("", node("a", "code", `"code":"return 74105*2"`)), "{}")
	m.wantFailure(run, api.CodeScriptFailed, "were redacted")
	if notice := at(m.runScript("return 74105*2"), "notice"); !strings.Contains(notice, "redacted") {
		t.Errorf("got the notice %q, want it to speak of the number", notice)
	}
}

func TestAShallowCloneHasTheProjectOfItsRepository(t *testing.T) {
	d := newDisk(t)
	d.sh(`for name in shop site; do repo $name; git -C $name commit -q --allow-empty -m more; done
		git clone -q --depth 1 "file://$PWD/shop" shallow
		git clone -q --depth 1 "file://$PWD/shop" aliased; git -C aliased remote set-url origin work:acme/store
		git clone -q --bare site site.git; git clone -q --depth 1 "file://$PWD/site.git" early`)
	d.wantProject("shop", "shop")
	d.wantProject("aliased", "shop")
	d.wantProject("shallow", "shop")
	d.wantProject("early", "site")
	d.wantProject("site", "site")
}

func TestACorrectedIndentationOrTitleIsARevision(t *testing.T) {
	m := open(t, obedient)
	m.wantReply("mem_save", `{"title":"use postgres","content":"key: 1\n  b: 2"}`, "#1, created")
	m.wantReply("mem_save", `{"title":"use postgres","content":"\n  key: 1\n  b: 2\n"}`, "#1, updated to revision 2")
	m.wantReply("mem_save", `{"title":"Use Postgres","content":"  key: 1\n  b: 2"}`, "#1, updated to revision 3")
	m.wantContent(1, "  key: 1\n  b: 2")
	if got := m.record(1).Title; got != "Use Postgres" {
		t.Errorf("got the title %q, want Use Postgres", got)
	}
}

func TestEveryToolThatChangesSomethingRefusesAnUnknownArgument(t *testing.T) {
	m := openWithoutTsc(t, obedient)
	for _, entry := range m.engine.Registry.For(op.Agent) {
		if !entry.Changes || entry.Toolset == "" || entry.Name == "permission_prompt" {
			continue
		}
		if _, err := m.tool(entry.Name, `{"rehearse":true}`); !strings.Contains(fmt.Sprint(err), `no argument "rehearse"`) {
			t.Errorf("%s: got %v, want a refusal of the argument", entry.Name, err)
		}
	}
	m.wantRefused(op.CodeInvalidParams, api.RunCodeTool, `{"code":"return 1","dry_run":true}`)
	m.wantReply("mem_save", `{"title":"t","content":"c","capture_prompt":false,"recovery_token":"x"}`, "created")
}
