package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/agent/acp"
	"mimir/engine/internal/run"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// shownBytes is how much of a turn's activity and reasoning the run keeps. The session has the rest.
const shownBytes = 32 << 10

// hostTurn is one prompt of a host's, up to its answer.
type hostTurn struct {
	*hosted
	key string
	// requests counts the requests for a permission, in all tries at this turn.
	requests int
	// decided has what the operator decided of the requests that an interruption cut off.
	decided []decision

	// reply is what the host has said since its last call, and activity is what came before that.
	reply               strings.Builder
	activity, reasoning string
	// lastReply is the latest reply that a call followed.
	lastReply string
	isFailing bool
	openCalls map[string]bool
	// notes are for the host. They wait until none of its calls is under way, and then the turn is cancelled.
	notes       []string
	isCancelled bool
	// denial says what was denied, unless the host has gone on by itself since.
	denial string

	usage api.Usage
	// sessionCost is the last cost that the host has told in this turn, which counts its earlier turns too.
	sessionCost *float64
	// hasCalledModel says that the model has answered since the host last told the size of its context.
	hasCalledModel bool
}

// run sends the prompt, and follows the turn to its end.
func (t *hostTurn) run(ctx context.Context, prompt string) (run.Outcome, error) {
	r := t.running
	t.openCalls = map[string]bool{}
	if err := t.beginUsage(ctx); err != nil {
		return run.Outcome{}, err
	}
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") { // a host would take it for one of its own commands
		prompt = "Your task: " + prompt
	}
	r.board.Record(ctx, api.AgentEvent{Kind: api.EventPrompt, Text: prompt})
	r.board.AcceptMessages()
	r.Prompt(prompt)
	t.show(api.StepWaiting)

	for {
		event, err := r.Next(ctx, cmp.Or(t.options.Timeout, longestSilence))
		if err != nil {
			t.endReply(ctx)
			return run.Outcome{}, err
		}
		if end, isEnd := event.(acp.TurnEnded); isEnd {
			return t.finish(ctx, end)
		}
		if err := t.handle(ctx, event); err != nil {
			return run.Outcome{}, err
		}
		if !t.isCancelled && len(t.openCalls) == 0 && (len(t.notes) > 0 || r.board.HasMessages()) {
			t.cancel()
		}
		t.show(api.StepStreaming)
	}
}

func (t *hostTurn) cancel() {
	t.isCancelled = true
	t.running.Cancel()
}

func (t *hostTurn) handle(ctx context.Context, event acp.Event) error {
	switch event := event.(type) {
	case acp.Text:
		if t.reply.Len()+len(event) > jsonval.MaxBytes {
			return errors.New("its reply passed the limit of 4 MiB")
		}
		t.reply.WriteString(string(event))
		t.hasCalledModel = true
	case acp.Thought:
		t.reasoning = lastOf(t.reasoning + string(event))
	case acp.CallBegan:
		return t.beginCall(ctx, event.Call)
	case acp.CallEnded:
		return t.endCall(ctx, event)
	case acp.Request:
		return t.decide(ctx, event)
	case acp.Failing:
		t.isFailing = true
	case acp.Progress:
		return t.noteProgress(ctx, event)
	}
	return nil
}

func lastOf(text string) string {
	return strings.ToValidUTF8(text[max(len(text)-shownBytes, 0):], "")
}

func (t *hostTurn) show(phase api.StepStatus) {
	t.step.Observe(phase, t.activity+t.reply.String(), t.reasoning, "", t.usage)
}

// endReply stores what the host has said, now that it does something else.
func (t *hostTurn) endReply(ctx context.Context) {
	if said := strings.TrimSpace(t.reply.String()); said != "" {
		t.running.board.Record(ctx, api.AgentEvent{Kind: api.EventReply, Text: said})
		t.activity = lastOf(t.activity + said + "\n\n")
		t.lastReply = said
		t.denial = ""
	}
	t.reply.Reset()
}

func eventOf(kind api.EventKind, call acp.Call) api.AgentEvent {
	input := op.Object{RawMessage: jsonval.Encode(call.Input)}
	return api.AgentEvent{Kind: kind, Tool: call.Tool, Call: call.ID, Input: input}
}

func (t *hostTurn) summaryOf(call acp.Call) string {
	return strings.TrimSpace(call.Tool + " " + textual.Shorten(call.Input.Summary(t.folder()), 160))
}

func (t *hostTurn) beginCall(ctx context.Context, call acp.Call) error {
	t.endReply(ctx)
	t.denial = ""
	t.hasCalledModel = true
	t.openCalls[call.ID] = true
	t.activity = lastOf(t.activity + "› " + t.summaryOf(call) + "\n\n")
	t.running.board.Record(ctx, eventOf(api.EventCall, call))
	t.calls++
	if t.access.HasOwnMaxCalls && t.calls > t.access.MaxCalls {
		return errLimit("%s passed its limit of %d tool calls; split the work, or raise the limit",
			t.running.Title, t.access.MaxCalls)
	}
	return t.chargeStatus(ctx)
}

func (t *hostTurn) endCall(ctx context.Context, ended acp.CallEnded) error {
	delete(t.openCalls, ended.ID)
	event := eventOf(api.EventResult, ended.Call)
	event.Text = ended.Output
	event.Failed = ended.Failed
	t.running.board.Record(ctx, event)
	if ended.Failed {
		return nil
	}
	return t.noteEdits(ended.Call)
}

// finish returns the outcome of a turn that the host has ended.
func (t *hostTurn) finish(ctx context.Context, end acp.TurnEnded) (run.Outcome, error) {
	r := t.running
	t.endReply(ctx)
	for _, message := range r.board.LastMessages() {
		t.notes = append(t.notes, "The operator says: "+message)
	}
	status, err := r.status(ctx)
	t.endUsage(end.Tokens, status)
	t.show(api.StepRunning)
	if t.isCancelled && !r.HasEnded() { // some hosts answer a cancel with an error
		end.Err = nil
		status.Failure = ""
	}
	if err := cmp.Or(end.Err, err); err != nil {
		return run.Outcome{}, err
	}

	if t.denial != "" && len(t.notes) == 0 { // some hosts end their turn at a denial
		t.notes = append(t.notes, t.denial)
	}
	switch {
	case len(t.notes) > 0:
		next := strings.Join(t.notes, "\n\n") + "\n\nGo on with your task."
		return run.Outcome{Text: t.lastReply, Carryover: next}, nil
	case status.Failure != "":
		return run.Outcome{}, errors.New(status.Failure)
	case t.isFailing:
		return run.Outcome{}, errors.New(textual.Shorten(strings.Join(strings.Fields(t.lastReply), " "), 1000))
	case end.Reason != acp.Finished:
		return run.Outcome{}, fmt.Errorf("it stopped early, for the reason %.60q: %.500s", end.Reason, t.lastReply)
	case t.activity == "":
		return run.Outcome{}, errors.New("it ended its turn with no reply and no tool call; try it in its own terminal")
	}
	return run.Outcome{Text: t.lastReply}, nil
}
