package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// llmChain returns a spec with an llm node for each prompt, one after another. Their ids are n1, n2 and so on.
func llmChain(prompts ...string) string {
	var nodes []string
	for _, prompt := range prompts {
		nodes = append(nodes, fmt.Sprintf("type: llm, prompt: %q", prompt))
	}
	return chainOf(nodes...) + "\nmax_parallelism: 2"
}

// refusing is echo, but fails a prompt that has "bad", and holds one that has "slow" until the gate is closed.
func refusing(gate <-chan struct{}) modeltest.Script {
	return func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if strings.Contains(call.Prompt, "slow") {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		if strings.Contains(call.Prompt, "bad") {
			return modeltest.Say("")
		}
		return echo(ctx, call)
	}
}

func TestAFailedRowLosesNoOtherAndACorrectedSpecReusesTheRest(t *testing.T) {
	u := newUser(t, refusing(nil))
	u.folder = u.home
	u.write("in.csv", "Ticket ID;text\n007;one\n008;bad\n009;three\n")
	u.write("spec.yaml", llmChain("{text} in {language}", "Sumarise {n1}"))
	ran := u.run("run", "spec.yaml", "--each", "in.csv", "--output", "out.csv", "--input", `{"language": "Welsh"}`)
	wantExit(t, ran, 0)
	wantInOrder(t, u.read("out.csv"),
		"Ticket ID;text;result;error\n007;one;re: Sumarise re: one in Welsh;\n008;bad;;", "empty", "\n009;three;re: Sum")

	id := query[api.Runs](u, "runs", "list").Runs[0].ID
	u.write("spec.yaml", llmChain("{text} in {language}", "Summarise {n1}"))
	retried := u.run("runs", "retry", id, "--spec", "spec.yaml")
	wantInOrder(t, retried.stderr, "n1  reused (2 steps) · runs again (1 step)", "n2  changed · runs again (2 steps)")
	u.awaitRun(strings.Fields(retried.stdout)[0], api.RunCompleted)
	wantContains(t, u.read("out.csv"), "007;one;re: Summarise re: one in Welsh;\n")
	wantModelCalls(u, "Sumarise re: one", 1)
	wantModelCalls(u, "one in Welsh", 3)
}

func TestAfterAKillOnlyTheUnfinishedRowsRun(t *testing.T) {
	gate := make(chan struct{})
	u := newUser(t, refusing(gate))
	u.folder = u.home
	u.write("in.jsonl", "\"slow\"\n\"second\"\n\"third\"\n")
	id := u.startSpec(llmChain("{input}"), "--each", "in.jsonl", "--output", "out.jsonl")
	u.eventually("two rows have ended", func() bool {
		return strings.Contains(u.mustRun("runs", "rows", id), "re: third")
	})
	u.mustRun("runs", "pause", id) // which is on disk only after those rows are
	u.kill(u.status().PID)
	close(gate)
	u.mustRun("runs", "resume", id)
	u.awaitRun(id, api.RunCompleted)

	wantInOrder(t, u.read("out.jsonl"), `{"input":"slow","result":"re: slow","error":null}`, "re: second", "re: third")
	wantModelCalls(u, "third", 1)
}

func TestARunThatIsCancelledWritesTheRowsThatItHas(t *testing.T) {
	u := newUser(t, refusing(nil))
	u.folder = u.home
	u.write("notes/a.md", "slow")
	u.write("notes/deep/b.md", "quick")
	u.write("notes/.hidden.md", "hidden")
	u.write("notes/picture.md", "\x89PNG\x00")
	id := u.startSpec(llmChain("{content}"), "--each", "notes/**/*.md", "--output", "out.csv")
	u.eventually("a row has ended", func() bool { return strings.Contains(u.mustRun("runs", "rows", id), "re: quick") })
	u.mustRun("runs", "cancel", id)
	u.eventually("the rows are written", func() bool { return u.read("out.csv") != "" })
	wantFile(u, "out.csv", "path,result,error\nnotes/a.md,,it was not run to its end\nnotes/deep/b.md,re: quick,\n")
}

func TestRowsThatCannotWorkAreRefusedBeforeAnyCall(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.write("in.csv", "id,Subject\n1,a\n")
	u.write("spec.yaml", llmChain("{subject}"))
	wantInOrder(t, u.run("run", "spec.yaml", "--each", "in.csv").stderr, "row 1 of in.csv", "The row has {Subject}, {id}.")
	u.write("spec.yaml", llmChain("{Subject}"))
	wantContains(t, u.run("run", "spec.yaml", "--each", "in.csv", "-o", "no/out.csv").stderr, "cannot be written")
	wantContains(t, u.run("run", "spec.yaml", "--each", "in.csv", "-o", "out.xlsx").stderr, "must end in .csv")
	wantContains(t, u.run("run", "spec.yaml", "--each", "a.md", "b.md").stderr, "in quotes")
	wantModelCalls(u, "", 0)
	printed := u.mustRun("run", "spec.yaml", "--each", "in.csv")
	wantEqual(t, "the rows with no output", printed, "id,Subject,result,error\n1,a,re: a,")
}

func TestACorrectedSpecRepeatsOnlyTheCallsThatDiffer(t *testing.T) {
	u := newUser(t, echo)
	id := u.awaitRun(u.startSpec(llmChain("first", "second", "third of {n2}")), api.RunCompleted).ID
	corrected := u.write("spec.yaml", llmChain("first", "2nd", "third of {n2}", "fourth of {n1}"))
	wantInOrder(t, u.mustRun("runs", "retry", id, "--spec", corrected, "--dry-run"),
		"n1  reused", "n2  changed · runs again", "n3  runs again only if its prompt changes", "n4  new")
	id = query[api.Run](u, "runs", "retry", id, "--spec", corrected).ID
	wantEqual(t, "the result", api.Display(u.awaitRun(id, api.RunCompleted).Result), "re: fourth of re: first")
	wantModelCalls(u, "third of re: 2nd", 1)

	u.write("spec.yaml", llmChain("1st", "2nd", "third of {n2}", "fourth of {n1}", "fifth"))
	id = query[api.Run](u, "runs", "retry", id, "--spec", corrected).ID
	wantEqual(t, "the result", api.Display(u.awaitRun(id, api.RunCompleted).Result), "re: fifth")
	wantModelCalls(u, "third of re: 2nd", 1)
	wantModelCalls(u, "fourth of re: 1st", 1)
	wantEqual(t, "the receipt", query[api.Verdict](u, "runs", "verify", id).State, api.Verified)

	u.write("spec.yaml", llmChain("1st", "2nd", "third of {n2}", "fourth of {n1}", "fifth", "sixth"))
	id = query[api.Run](u, "runs", "retry", id, "--spec", corrected).ID
	wantEqual(t, "the result of a node added at the end", u.resultOf(id), "re: sixth")
	wantModelCalls(u, "fifth", 1)
}

func TestACorrectedSpecKeepsTheGateThatTheOperatorAskedFor(t *testing.T) {
	u := newUser(t, echo)
	id := u.startSpec(llmChain("first", "second"), "--approve-before", "n2")
	u.approveNext()
	u.awaitRun(id, api.RunCompleted)
	u.mustRun("runs", "retry", id, "--spec", u.write("spec.yaml", llmChain("1st", "second")))
	u.awaitApprovalOf("approve_n2")
}

func TestARetryReplacesNeitherAnEditedOutputNorAWholeOneWithAPart(t *testing.T) {
	u := newUser(t, refusing(nil))
	u.folder = u.home
	u.write("in.csv", "text,other\none,slow\nbad,two\n")
	id := u.awaitRun(u.startSpec(llmChain("{text}"), "--each", "in.csv", "-o", "out.csv"), api.RunCompleted).ID
	written := u.read("out.csv")

	partial := query[api.Run](u, "runs", "retry", id, "--spec", u.write("spec.yaml", llmChain("{other}"))).ID
	u.eventually("a row has ended", func() bool { return strings.Contains(u.mustRun("runs", "rows", partial), "re: two") })
	u.mustRun("runs", "cancel", partial)
	u.eventually("its rows are written", func() bool { return u.read("out."+partial+".csv") != "" })
	wantFile(u, "out.csv", written)

	u.write("out.csv", written+"by hand\n")
	retried := u.awaitRun(query[api.Run](u, "runs", "retry", id).ID, api.RunCompleted).ID
	wantFile(u, "out.csv", written+"by hand\n")
	wantFile(u, "out."+retried+".csv", written)
}

func TestTheColumnsThatAGraphReadsTellTheHeaderFromATitle(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.write("in.csv", "Unsere Kunden,Vertrieb Nord\nKunde,Anliegen\nMeier,Rückruf\nSchulz,Angebot\n")
	u.write("spec.yaml", llmChain("{Anliegen}"))
	wantEqual(t, "the rows", u.run("run", "spec.yaml", "--each", "in.csv").stdout,
		"Kunde,Anliegen,result,error\nMeier,Rückruf,re: Rückruf,\nSchulz,Angebot,re: Angebot,\n")
}

func TestTheColumnsThatAScriptReadsTellTheHeaderFromATitle(t *testing.T) {
	u := newUser(t, echo)
	u.folder = u.home
	u.write("in.csv", "Unsere Kunden,Vertrieb Nord\nKunde,Anliegen\nMeier,Angebot\n")
	for _, code := range []string{
		`return input.Anliegen`, `return input["Anliegen"]`, `const {Kunde, Anliegen: text} = input; return text`,
	} {
		u.write("spec.yaml", chainOf(codeNode(code)))
		wantEqual(t, "the rows of "+code, u.run("run", "spec.yaml", "--each", "in.csv").stdout,
			"Kunde,Anliegen,result,error\nMeier,Angebot,Angebot,\n")
	}
}
