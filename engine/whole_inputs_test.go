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

// alwaysPasses has workers give this answer, and reviewers pass it.
func alwaysPasses(answer string) modeltest.Script {
	return func(_ context.Context, call modeltest.Call) modeltest.Reply {
		if isReview(call) {
			return say(`{"passed":true,"score":95,"feedback":"Good."}`)
		}
		return modeltest.Reply{Text: []string{answer}}
	}
}

// wantSent checks how many of the model's calls contained a text.
func (m *mimir) wantSent(text string, want int) {
	m.Helper()
	if got := m.model.Count(text); got != want {
		m.Errorf("%.60q is in %d calls, want %d", text, got, want)
	}
}

func TestAContextFileIsGivenWhole(t *testing.T) {
	text := strings.Repeat("0123456789", 4000) + "the end"
	f := openForAgents(t, alwaysPasses("Read."), map[string]string{"long.txt": text})
	f.run(spec("", llm("a", "Go.", `"context_file":"long.txt"`)), "")
	f.wantSent(text, 1)
}

func TestAnAnswerReachesItsReviewerAndItsDependantWhole(t *testing.T) {
	answer := strings.Repeat("0123456789", 6000)
	f := openForAgents(t, alwaysPasses(answer), nil)
	f.runWorkflow(`{"id":"a","prompt":"Write."}`, `{"id":"b","prompt":"Use it.","dependencies":["a"]}`)
	f.wantSent("<answer>\n"+answer+"\n</answer>", 2)
	f.wantSent("The output of a:\n"+answer+"\n\nTask: b", 2)
}

func TestAnAssignmentThatIsTooLargeIsNotBuilt(t *testing.T) {
	f := openForAgents(t, alwaysPasses(strings.Repeat("0123456789", 6000)), nil)
	prompt := strings.Repeat("{Previous task output: a}", 100)
	id, _ := f.runWorkflow(`{"id":"a","prompt":"Write."}`,
		fmt.Sprintf(`{"id":"b","prompt":%q,"dependencies":["a"]}`, prompt))
	f.expect(f.finish(api.RunID(id)), "error_code", op.CodeTooLarge)
}

func TestAWorkflowThatTheStudioSavedRuns(t *testing.T) {
	saved, err := os.ReadFile("testdata/studio-workflow.json")
	if err != nil {
		t.Fatal(err)
	}
	f := openForAgents(t, alwaysPasses("Twelve."), nil)
	f.expect(f.run(string(saved), ""), "status", "completed", "final_state.shape.output", "STAMPED 1")
	f.wantSent("Task: Sum up\n\nSTAMPED 1", 2)

	_, err = graph.Compile([]byte(strings.Replace(string(saved), `"lambdaId": "stamp"`, `"lambdaId": "stomp"`, 1)))
	wantErrorWith(t, "an unknown lambda", err, `there is no lambda "stomp"`)
}

func TestALambdaRunsHoweverItGivesItsFunction(t *testing.T) {
	f := openForAgents(t, alwaysPasses(""), nil)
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
	f := openForAgents(t, modeltest.Play(say(plan)), nil)
	ended := f.run(spec("", node("a", "planner", "")), `"Add a flag"`)
	if got := at(ended, "error"); !strings.Contains(got, "too small") {
		t.Errorf("got the error %s, want one that calls the model too small", got)
	}
}

func TestAVerdictOfFillerPassesNothing(t *testing.T) {
	const verdict = `{"passed":true,"score":95,"feedback":"why","issues":["what is wrong"]}`
	f := openForAgents(t, modeltest.Play(say(verdict)), nil)
	_, status := f.runWorkflow(`{"id":"a","prompt":"Write."}`)
	f.expect(status, "status", "failed")
}

func TestNoPreambleHasAnAnswerToCopy(t *testing.T) {
	for _, preamble := range call(open(t, obedient), api.ListPreambles, op.None{}).Preambles {
		wantLacks(t, fmt.Sprintf("the preamble of the %v", preamble.Kind), preamble.BuiltIn, `{"`)
	}
}
