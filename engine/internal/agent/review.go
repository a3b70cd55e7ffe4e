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

// A model is held to the first, and read by the second, which can do without feedback.
var verdictSchema, leastVerdict = op.SchemaFor[Verdict](), func() *jsonschema.Schema {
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

func (t task) review(ctx context.Context, attempt int, output string) (Verdict, error) {
	outcome, err := t.stage(ctx, run.Part{Key: fmt.Sprint(ReviewStage, attempt), Name: fmt.Sprint("review ", attempt)}, func(within string) (run.Outcome, error) {
		verdict, err := t.judge(ctx, within, t.submission(attempt, output))
		if err != nil {
			return run.Outcome{}, err
		}
		standing := "passed"
		if !verdict.Passed {
			standing = "failed"
		} else if verdict.Score < float64(t.Threshold) {
			verdict.Passed, standing = false, fmt.Sprint("under the threshold of ", t.Threshold)
		}
		value, err := jsonval.Decode(jsonval.Encode(verdict))
		return run.Outcome{Text: verdict.String(), Value: value, Note: fmt.Sprintf("score %.0f, %s", verdict.Score, standing), Failed: !verdict.Passed}, err
	})
	if err == nil && outcome.Value == nil { // another worker would not mend the reviewer
		err = op.Errorf(api.CodeTaskFailed, "its review broke off: %s", outcome.Note)
	}
	return VerdictOf(outcome), err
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
	if calls.Len() == 0 {
		calls.WriteString(" none.")
	}
	return fmt.Sprintf("<task>\n%s\n</task>\n\nThe worker's tool calls:%s\n\n<answer>\n%s\n</answer>\n\nReview this work.",
		t.assignment, &calls, output)
}

// failureOf returns the whole error of a call, of which its note has only the start.
func failureOf(call run.Outcome) string {
	if i := strings.LastIndex(call.Text, call.Note); i >= 0 {
		return call.Text[i:]
	}
	return call.Note
}

func (t task) judge(ctx context.Context, within, submission string) (Verdict, error) {
	name, err := t.modelFor(ctx, t.step, t.ReviewerModel)
	if err != nil {
		return Verdict{}, err
	}
	reach := t.Reach
	reach.ReadOnly = true
	talk := t.converse(t.step, within, reach, model.Request{Model: name, Prompt: submission}.With(t.ModelOptions))
	if err := talk.brief(reviewer, t.ReviewerRole); err != nil {
		return Verdict{}, err
	}
	said, err := talk.answer(ctx)
	if verdict, given := verdictIn(said); given || err != nil {
		return verdict, err
	} else if t.step.DryRun() {
		return Verdict{Passed: true, Score: 100, Feedback: said}, nil
	}
	// A server cannot hold a model to a schema while it has tools.
	talk.request.Tools, talk.request.Schema, talk.request.JSON = nil, jsonval.Encode(verdictSchema), true
	talk.add(model.Turn{Role: model.User, Text: "Give your verdict as one JSON object, with passed, a score from 0 to 100, and feedback."})
	said, _, err = talk.turn(ctx)
	if verdict, given := verdictIn(said); given || err != nil {
		return verdict, err
	}
	return Verdict{Feedback: fmt.Sprintf("The reviewer gave no verdict that could be read. It said: %s", said)}, nil
}

// verdictIn takes the last, since an earlier one may be quoted from the worker. One with filler in it is no verdict.
func verdictIn(said string) (verdict Verdict, given bool) {
	for _, object := range slices.Backward(model.Objects(said)) {
		if op.DecodeArguments(object, leastVerdict, &verdict) == nil && verdict.Score >= 0 && verdict.Score <= 100 {
			verdict.Score = math.Floor(verdict.Score)
			return verdict, !verdict.hasFiller()
		}
		verdict = Verdict{}
	}
	return verdict, false
}
