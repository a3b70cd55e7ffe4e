package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Verdict is a reviewer's. Its JSON is a stored format.
type Verdict struct {
	Passed   bool     `json:"passed"`
	Score    float64  `json:"score"`
	Feedback string   `json:"feedback"`
	Issues   []string `json:"issues,omitempty"`
	Fixes    []string `json:"requiredFixes,omitempty"`
}

// verdictSchema is what a reviewer is asked for.
var verdictSchema = op.SchemaFor[Verdict]()

// lenientVerdictSchema is what its answer is read by, which can do without feedback.
var lenientVerdictSchema = func() *jsonschema.Schema {
	schema := op.SchemaFor[Verdict]()
	schema.Required = []string{"passed", "score"}
	return schema
}()

// String sets it out for a worker or a person.
func (v Verdict) String() string {
	text := fmt.Sprintf("Score %.0f. %s", v.Score, v.Feedback)
	if len(v.Issues) > 0 {
		text += "\n\nIssues:\n- " + strings.Join(v.Issues, "\n- ")
	}
	if len(v.Fixes) > 0 {
		text += "\n\nRequired fixes:\n- " + strings.Join(v.Fixes, "\n- ")
	}
	return text
}

// VerdictOf reads the outcome of a review. One that broke off fails with 0.
func VerdictOf(review run.Outcome) (verdict Verdict) {
	if review.Value == nil || json.Unmarshal(jsonval.Encode(review.Value), &verdict) != nil {
		return Verdict{Feedback: "The review broke off: " + review.Note}
	}
	return verdict
}

// review has a reviewer judge the output of one attempt.
func (t task) review(ctx context.Context, attempt int, output string) (Verdict, error) {
	part := run.Part{Key: fmt.Sprint(ReviewStage, attempt), Name: fmt.Sprint("review ", attempt)}
	outcome, err := t.runStage(ctx, part, func(keyPrefix string) (run.Outcome, error) {
		verdict, err := t.askReviewer(ctx, keyPrefix, t.submission(attempt, output))
		if err != nil {
			return run.Outcome{}, err
		}
		return t.outcomeOfVerdict(verdict)
	})
	if err == nil && outcome.Value == nil { // another worker would not fix the reviewer
		err = op.Errorf(api.CodeTaskFailed, "its review broke off: %s", outcome.Note)
	}
	return VerdictOf(outcome), err
}

// outcomeOfVerdict fails a verdict whose score is under the task's threshold, whatever the reviewer said.
func (t task) outcomeOfVerdict(verdict Verdict) (run.Outcome, error) {
	summary := "passed"
	if !verdict.Passed {
		summary = "failed"
	} else if verdict.Score < float64(t.Threshold) {
		verdict.Passed = false
		summary = fmt.Sprint("under the threshold of ", t.Threshold)
	}
	value, err := jsonval.Decode(jsonval.Encode(verdict))
	note := fmt.Sprintf("score %.0f, %s", verdict.Score, summary)
	return run.Outcome{Text: verdict.String(), Value: value, Note: note, Failed: !verdict.Passed}, err
}

// submission has the worker's calls from the log, so that a claim can be held against them.
func (t task) submission(attempt int, output string) string {
	var calls strings.Builder
	for _, p := range t.step.Parts() {
		if p.Kind == api.PartTool && strings.HasPrefix(p.Key, fmt.Sprint(WorkStage, attempt, ".")) {
			subject := subjectOf(model.ToolCall{Name: p.Name, Arguments: json.RawMessage(p.Prompt)})
			fmt.Fprintf(&calls, "\n- %s %q", p.Name, subject)
			if p.Failed {
				calls.WriteString(", which failed: " + failureOf(p.Outcome))
			}
		}
	}
	if t.workerHost() != "" {
		calls.WriteString(" they are not listed, so check the files.")
	} else if calls.Len() == 0 {
		calls.WriteString(" none.")
	}
	const form = "<task>\n%s\n</task>\n\nThe worker's tool calls:%s\n\n<answer>\n%s\n</answer>\n\nReview this work."
	return fmt.Sprintf(form, t.assignment, &calls, output)
}

// failureOf returns the whole error of a call, of which its note has only the start.
func failureOf(call run.Outcome) string {
	if i := strings.LastIndex(call.Text, call.Note); i >= 0 {
		return call.Text[i:]
	}
	return call.Note
}

// askReviewer is the conversation of one reviewer, who may only read.
func (t task) askReviewer(ctx context.Context, keyPrefix, submission string) (Verdict, error) {
	access := t.ToolAccess
	access.ReadOnly = true
	if hostName := t.HostOfReviewer(t.Task); hostName != "" && !t.step.DryRun() {
		return t.askHostedReviewer(ctx, t.newHosted(hostName, keyPrefix, access, t.ModelOptions), submission)
	}
	modelName, err := t.modelFor(ctx, t.step, t.ReviewerModel)
	if err != nil {
		return Verdict{}, err
	}
	request := model.Request{Model: modelName, Prompt: submission}.With(t.ModelOptions)
	talk, err := t.newConversation(ctx, keyPrefix, access, request)
	if err != nil {
		return Verdict{}, err
	}
	if err := talk.setPreamble(reviewer, t.ReviewerRole); err != nil {
		return Verdict{}, err
	}
	answer, err := talk.answer(ctx)
	if err != nil {
		return Verdict{}, err
	}
	if verdict, isGiven := verdictIn(answer); isGiven {
		return verdict, nil
	}
	if t.step.DryRun() {
		return Verdict{Passed: true, Score: 100, Feedback: answer}, nil
	}
	return askForVerdict(ctx, talk)
}

func (t task) askHostedReviewer(ctx context.Context, talk *hosted, submission string) (Verdict, error) {
	defer talk.close(ctx)
	instructions, err := t.preamble(reviewer, t.ReviewerRole, false)
	if err != nil {
		return Verdict{}, err
	}
	answer, err := talk.answer(ctx, withInstructions("Review the task "+t.Title+".\n\n"+submission, instructions))
	if _, isGiven := verdictIn(answer); err == nil && !isGiven {
		answer, err = talk.answer(ctx, verdictInstruction)
	}
	return lastVerdict(answer), err
}

const verdictInstruction = "Give your verdict as one JSON object, with passed, a score from 0 to 100, and feedback."

// askForVerdict asks once more, with a schema. A server cannot hold a model to a schema while the model has tools.
func askForVerdict(ctx context.Context, talk *conversation) (Verdict, error) {
	talk.request.Tools = nil
	talk.request.Schema = jsonval.Encode(verdictSchema)
	talk.request.JSON = true
	talk.add(model.Turn{Role: model.User, Text: verdictInstruction})
	answer, _, err := talk.turn(ctx)
	return lastVerdict(answer), err
}

// lastVerdict reads the answer of a reviewer who will not be asked again.
func lastVerdict(answer string) Verdict {
	if verdict, isGiven := verdictIn(answer); isGiven {
		return verdict
	}
	return Verdict{Feedback: "The reviewer gave no verdict that could be read. It said: " + answer}
}

// verdictIn takes the last verdict in an answer, since an earlier one may be quoted from the worker. One with filler
// in it is no verdict.
func verdictIn(answer string) (_ Verdict, isGiven bool) {
	for _, object := range slices.Backward(model.Objects(answer)) {
		var verdict Verdict
		err := op.DecodeArguments(object, lenientVerdictSchema, &verdict)
		if err == nil && verdict.Score >= 0 && verdict.Score <= 100 {
			verdict.Score = math.Floor(verdict.Score)
			return verdict, !verdict.hasFiller()
		}
	}
	return Verdict{}, false
}
