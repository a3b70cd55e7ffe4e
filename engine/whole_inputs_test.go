package engine_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

// passing has workers give this answer, and reviewers pass it.
func passing(answer string) modeltest.Script {
	return func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if reviews(call) {
			return say(`{"passed":true,"score":95,"feedback":"Good."}`)
		}
		return modeltest.Reply{Text: []string{answer}}
	}
}

func (m *mimir) expectSent(text string, want int) {
	m.Helper()
	if got := m.model.Count(text); got != want {
		m.Errorf("%.60q is in %d calls, want %d", text, got, want)
	}
}

func TestAContextFileIsGivenWhole(t *testing.T) {
	text := strings.Repeat("0123456789", 4000) + "the end"
	f := crew(t, passing("Read."), map[string]string{"long.txt": text})
	f.run(spec("", llm("a", "Go.", `"context_file":"long.txt"`)), "")
	f.expectSent(text, 1)
}

func TestAnAnswerReachesItsReviewerAndItsDependantWhole(t *testing.T) {
	answer := strings.Repeat("0123456789", 6000)
	f := crew(t, passing(answer), nil)
	f.workflow(`{"id":"a","prompt":"Write."}`, `{"id":"b","prompt":"Use it.","dependencies":["a"]}`)
	f.expectSent("<answer>\n"+answer+"\n</answer>", 2)
	f.expectSent("The output of a:\n"+answer+"\n\nTask: b", 2)
}

func TestAnAssignmentThatIsTooLargeIsNotBuilt(t *testing.T) {
	f := crew(t, passing(strings.Repeat("0123456789", 6000)), nil)
	prompt := strings.Repeat("{Previous task output: a}", 100)
	id, _ := f.workflow(`{"id":"a","prompt":"Write."}`,
		fmt.Sprintf(`{"id":"b","prompt":%q,"dependencies":["a"]}`, prompt))
	f.expect(f.finish(api.RunID(id)), "error_code", op.CodeTooLarge)
}

func TestAWorkflowThatTheStudioSavedRuns(t *testing.T) {
	saved, err := os.ReadFile("testdata/studio-workflow.json")
	if err != nil {
		t.Fatal(err)
	}
	f := crew(t, passing("Twelve."), nil)
	f.expect(f.run(string(saved), ""), "status", "completed", "final_state.shape.output", "STAMPED 1")
	f.expectSent("Task: Sum up\n\nSTAMPED 1", 2)

	_, err = graph.Compile([]byte(strings.Replace(string(saved), `"lambdaId": "stamp"`, `"lambdaId": "stomp"`, 1)))
	if err == nil || !strings.Contains(err.Error(), `there is no lambda "stomp"`) {
		t.Errorf("an unknown lambda: got %v, want a refusal that names it", err)
	}
}

func TestALambdaRunsHoweverItGivesItsFunction(t *testing.T) {
	f := crew(t, passing(""), nil)
	for source, want := range map[string]string{
		"// no export default here\nfunction transform(input: LambdaInput) { return 'ran' }": "ran",
		"module.exports = function (input) { return 'ran' }":                                 "ran",
		"exports.transform = (input) => 'ran'":                                               "ran",
		"export default function transform(input) { return 'ran' }":                          "ran",
		"function main(input) { return 'ran' }":                                              "(absent)",
	} {
		started := f.mustTool("execute_workflow",
			`{"tasks":[{"id":"a","taskType":"transformer","lambdaId":"l"}],"lambdas":[{"id":"l","script":%q}]}`, source)
		if got := at(f.finish(at(started, "run_id")), "state.results.a.output"); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestTheClassifierGoesByTheLabelAndNotByAWordWithinIt(t *testing.T) {
	m := open(t, func(_ context.Context, call modeltest.Call) modeltest.Reply {
		_, label, _ := strings.Cut(call.Prompt, "Message:\n")
		return say(label)
	})
	for label, want := range map[string]string{
		"question about debugging": "question", "feature (not a bug)": "feature", "**Bug**": "bug", "bug_report": "bug",
		"A question about a bug": "question", "It is not a bug but a feature.": "feature", "Probably a bug": "bug",
		"Other (not a bug)": "general", "This isn't a bug": "general", "debugging": "general",
		`{"label":"feature"}`: "feature",
	} {
		source := api.Source{Graph: "classifier_router", Input: string(jsonval.Encode(label))}
		ended := m.finish(call(m, api.StartRun, api.Start{Source: source}).Run.ID)
		if got := at(ended, "state.__route__"); got != want+"_handler" {
			t.Errorf("%s: got %s, want %s_handler", label, got, want)
		}
	}
}

func TestAPlanOfFillerIsRefused(t *testing.T) {
	const plan = `{"overview":{"goal":"..."},"tasks":[{"id":"task-1","title":"...","agentRoleDescription":"...",
		"prompt":"...","verificationCriteria":["..."],"dependencies":[],"parallelGroup":1}]}`
	f := crew(t, modeltest.Play(say(plan)), nil)
	ended := f.run(spec("", node("a", "planner", "")), `"Add a flag"`)
	if got := at(ended, "error"); !strings.Contains(got, "too small") {
		t.Errorf("got the error %s, want one that calls the model too small", got)
	}
}

func TestAVerdictOfFillerPassesNothing(t *testing.T) {
	const verdict = `{"passed":true,"score":95,"feedback":"why","issues":["what is wrong"]}`
	f := crew(t, modeltest.Play(say(verdict)), nil)
	_, status := f.workflow(`{"id":"a","prompt":"Write."}`)
	f.expect(status, "status", "failed")
}

func TestNoPreambleHasAnAnswerToCopy(t *testing.T) {
	for _, preamble := range call(open(t, obedient), api.ListPreambles, op.None{}).Preambles {
		if strings.Contains(preamble.BuiltIn, `{"`) {
			t.Errorf("the preamble of the %s holds JSON, want none", preamble.Kind)
		}
	}
}
