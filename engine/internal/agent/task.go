package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// The stages of a task. Their keys end in the number of the attempt.
const (
	WorkStage   = "work"
	ReviewStage = "review"
)

// Result is what a task that completed leaves in the state. Its JSON is a stored format.
type Result struct {
	Output     jsonval.Value `json:"output"`
	Attempts   int           `json:"attempts,omitempty"`
	Review     *Verdict      `json:"review,omitempty"`
	Notice     string        `json:"notice,omitempty"`
	DurationMS int64         `json:"duration_ms"`
}

// task is a step of a task node.
type task struct {
	site
	*graph.Task
	// inputs is the result of each dependency.
	inputs map[string]Result
	// assignment is what its workers and reviewers are told to do.
	assignment string
}

// RunTask runs a task node.
func (r Runner) RunTask(ctx context.Context, s *run.Step, config *graph.Task) (result Result, err error) {
	t := task{site: r.inCheckout(s), Task: config, inputs: map[string]Result{}}
	results, _ := s.Get(graph.ResultsKey)
	for _, id := range config.Dependencies {
		earlier, _ := jsonval.Member(results, id)
		var input Result
		if err := json.Unmarshal(jsonval.Encode(earlier), &input); err != nil {
			return result, fmt.Errorf("the result of %s cannot be read: %w", id, err)
		}
		t.inputs[id] = input
	}
	if config.Transformer {
		result, err = t.transform(ctx)
	} else {
		err = r.atSite(ctx, s, func(here site) (_ *int, err error) {
			if err := here.confirmRepeat(ctx); err != nil {
				return nil, err
			}
			t.site = here
			result, err = t.attempts(ctx)
			return nil, err
		})
	}
	if parts := s.Parts(); len(parts) > 0 {
		result.DurationMS = time.Since(parts[0].Began).Milliseconds()
	}
	return result, err
}

// attempts has a worker do the task and a reviewer judge the work, until the work passes or no attempt is left.
func (t task) attempts(ctx context.Context) (_ Result, err error) {
	if t.assignment, err = t.writeAssignment(); err != nil {
		return Result{}, err
	}
	modelName, notice, err := t.workerModel(ctx)
	if err != nil {
		return Result{}, err
	}

	lastFailure := ""
	for attempt := 1; attempt <= t.Attempts; attempt++ {
		part := run.Part{Key: fmt.Sprint(WorkStage, attempt), Name: fmt.Sprint("attempt ", attempt)}
		if attempt == 1 {
			part.Note = notice
		}
		prompt := t.assignment + t.conflictInstruction() + retryInstruction(lastFailure)
		work, err := t.runStage(ctx, part, func(keyPrefix string) (run.Outcome, error) {
			return t.work(ctx, keyPrefix, model.Request{Model: modelName, Prompt: prompt})
		})
		if err != nil {
			return Result{}, err
		}
		if work.Failed {
			lastFailure = work.Note
			continue
		}

		verdict, err := t.review(ctx, attempt, work.Text)
		if err != nil || verdict.Passed {
			output := jsonval.Value{Any: work.Text}
			return Result{Output: output, Attempts: attempt, Review: &verdict, Notice: notice}, err
		}
		lastFailure = verdict.String()
	}
	summary := textual.Shorten(strings.Join(strings.Fields(lastFailure), " "), 500)
	return Result{}, op.Errorf(api.CodeTaskFailed, "attempt %d of %[1]d failed: %s", t.Attempts, summary)
}

// work is the conversation of one worker.
func (t task) work(ctx context.Context, keyPrefix string, request model.Request) (run.Outcome, error) {
	workAs := t.workAsOwnAgent
	if t.workerHost() != "" {
		workAs = t.workAsHost
	}
	output, err := workAs(ctx, keyPrefix, request)
	if err == nil && filler.MatchString(output) {
		err = op.Errorf(api.CodeEmptyReply, "the worker's whole answer was %q", output)
	}
	if err == nil {
		err = t.requireResolved()
	}
	return run.Outcome{Text: output}, err
}

func (t task) workerHost() string {
	if t.step.DryRun() {
		return ""
	}
	return t.HostOfWorker(t.Host, "", t.ToolAccess)
}

func (t task) workAsOwnAgent(ctx context.Context, keyPrefix string, request model.Request) (string, error) {
	talk, err := t.newConversation(ctx, keyPrefix, t.ToolAccess, request.With(t.ModelOptions))
	if err != nil {
		return "", err
	}
	if err := talk.setPreamble(worker, t.Role); err != nil {
		return "", err
	}
	return talk.answer(ctx)
}

// workAsHost goes on in the session of the last attempt.
func (t task) workAsHost(ctx context.Context, keyPrefix string, request model.Request) (string, error) {
	instructions, err := t.preamble(worker, t.Role, false)
	if err != nil {
		return "", err
	}
	talk := t.newHosted(t.workerHost(), keyPrefix, t.ToolAccess, t.ModelOptions)
	defer talk.close(ctx)
	talk.model = request.Model
	for _, p := range t.step.Parts() {
		if strings.HasPrefix(p.Key, WorkStage) {
			talk.sessionID = cmp.Or(p.Session, talk.sessionID)
		}
	}
	return talk.answer(ctx, withInstructions(request.Prompt, instructions))
}

func retryInstruction(lastFailure string) string {
	if lastFailure == "" {
		return ""
	}
	return "\n\nAn earlier attempt at this task failed, and what it changed is still in place. Fix this:\n" + lastFailure
}

// agentFailures are the errors that an agent brings on itself, which cost the task an attempt. Any other error, such
// as a server that is down, fails the step.
var agentFailures = []string{
	api.CodeAgentLimit, api.CodeEmptyReply, api.CodeReplyTruncated, api.CodePromptTooLong, api.CodeStreamBroken,
	api.CodeTimeout, api.CodeMergeConflict,
}

// runStage runs a worker or a reviewer as one part of the step. The keys of its own parts start with keyPrefix.
func (t task) runStage(
	ctx context.Context, part run.Part, work func(keyPrefix string) (run.Outcome, error),
) (run.Outcome, error) {
	part.Kind = api.PartStage
	return t.step.Part(ctx, part, func() (run.Outcome, error) {
		outcome, err := work(part.Key + ".")
		if err != nil && slices.Contains(agentFailures, op.AsError(err, "").Code) {
			return run.Outcome{Failed: true, Note: err.Error(), Text: err.Error()}, nil
		}
		return outcome, err
	})
}

// workerModel follows the task's recommendation only if the server has that model.
func (t task) workerModel(ctx context.Context) (name, notice string, err error) {
	if t.workerHost() != "" {
		return t.step.Amendment().Model, "", nil
	}
	chosen := cmp.Or(t.step.Amendment().Model, t.WorkerModel)
	followsRecommendation := chosen == "" && t.Model != "" && !t.step.DryRun()
	if followsRecommendation {
		found, err := t.step.Do(ctx, "model", func() (any, error) { return t.recommended(ctx, t.Model), nil })
		if err != nil {
			return "", "", err
		}
		chosen = jsonval.Text(found)
	}
	name, err = t.modelFor(ctx, t.step, chosen)
	if followsRecommendation && chosen == "" {
		notice = fmt.Sprintf("%.60s is not installed, so %s stands in", t.Model, name)
	}
	return name, notice, err
}

// recommended returns a model's name, with or without its provider, as the server has it; or else nothing.
func (r Runner) recommended(ctx context.Context, name string) string {
	_, bare, _ := strings.Cut(name, "/")
	for _, candidate := range []string{name, cmp.Or(bare, name)} {
		if _, err := r.Models.Resolve(ctx, candidate); err == nil {
			return candidate
		}
	}
	return "" // if nothing answers, the call will say so
}

// writeAssignment returns the prompt with the whole output of each dependency at its marker, or else before it.
func (t task) writeAssignment() (string, error) {
	var (
		before       strings.Builder
		replacements []string
	)
	prompt := cmp.Or(t.step.Amendment().Prompt, t.Prompt)
	size := len(prompt)
	replace := func(marker, text string) {
		replacements = append(replacements, marker, text)
		size += strings.Count(prompt, marker) * len(text)
	}
	if input, _ := t.step.Get(graph.InputKey); input != nil {
		replace("{input}", jsonval.Text(input))
	}
	for _, id := range t.Dependencies {
		output := jsonval.Pretty(t.inputs[id].Output.Any)
		if marker := graph.OutputMarker(id); strings.Contains(prompt, marker) {
			replace(marker, output)
		} else {
			fmt.Fprintf(&before, "The output of %s:\n%s\n\n", id, output)
		}
		if size+before.Len() > jsonval.MaxBytes {
			break
		}
	}
	if size+before.Len() > jsonval.MaxBytes {
		return "", op.Errorf(op.CodeTooLarge, "the prompt, with the input and the outputs of the dependencies, "+
			"is over the limit of 4 MiB; have a transformer pick out what the task needs")
	}
	text := before.String() + "Task: " + t.Title + "\n\n" + strings.NewReplacer(replacements...).Replace(prompt)
	if len(t.Criteria) > 0 {
		text += "\n\nIt is done when:\n- " + strings.Join(t.Criteria, "\n- ")
	}
	return text, nil
}
