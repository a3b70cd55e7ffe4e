package acp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"mimir/engine/api"
	"mimir/engine/host"
)

// maxQueued bounds the events that wait while the driver does.
const maxQueued = 10_000

// Event is something that happened in a turn. It is one of the types below.
type Event any

type (
	// Text is a piece of the agent's reply.
	Text string
	// Thought is a piece of its reasoning.
	Thought string
	// CallBegan is a call of a tool whose arguments are known.
	CallBegan struct{ Call }
	// CallEnded is the end of such a call.
	CallEnded struct {
		Call
		Output string
		Failed bool
	}
	// Progress says how many tokens the model's context now has, and what the session has cost in dollars, if that is
	// known.
	Progress struct {
		ContextTokens int
		Cost          *float64
	}
	// Failing says that the turn has failed, and that its last text is the cause.
	Failing struct{}
	// TurnEnded is the last event of a turn.
	TurnEnded struct {
		Reason sdk.StopReason
		// Tokens is zero if the agent does not say.
		Tokens api.Tokens
		Err    error
	}
)

// The reasons for the end of a turn that are no failure.
const (
	Finished  = sdk.StopReasonEndTurn
	Cancelled = sdk.StopReasonCancelled
)

// Call is a call of a tool, in the terms of rules and approvals.
type Call struct {
	ID, Tool string
	Input    api.ToolInput
}

// Request is the event in which an agent asks for a permission. Answer it once.
type Request struct {
	Call
	// Withdrawn is closed if the agent no longer waits.
	Withdrawn <-chan struct{}

	options []sdk.PermissionOption
	answer  chan sdk.RequestPermissionOutcome
}

// optionOf returns the agent's first option of a kind, or nil.
func (r Request) optionOf(kind sdk.PermissionOptionKind) *sdk.RequestPermissionOutcomeSelected {
	at := slices.IndexFunc(r.options, func(o sdk.PermissionOption) bool { return o.Kind == kind })
	if at < 0 {
		return nil
	}
	return &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: r.options[at].OptionId}
}

// CanBeAllowed reports whether the agent offers to go ahead just this once. Any wider yes would turn its prompts off.
func (r Request) CanBeAllowed() bool { return r.optionOf(sdk.PermissionOptionKindAllowOnce) != nil }

// Answer allows or denies the one call.
func (r Request) Answer(isAllowed bool) {
	kind := sdk.PermissionOptionKindRejectOnce
	if isAllowed {
		kind = sdk.PermissionOptionKindAllowOnce
	}
	if selected := r.optionOf(kind); selected != nil {
		r.answer <- sdk.RequestPermissionOutcome{Selected: selected}
	} else {
		r.Dismiss()
	}
}

// Dismiss answers a request in a turn that has been cancelled.
func (r Request) Dismiss() { r.answer <- dismissal() }

func dismissal() sdk.RequestPermissionOutcome {
	return sdk.RequestPermissionOutcome{Cancelled: &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"}}
}

// Prompt begins a turn, and returns at once.
func (a *Agent) Prompt(text string) {
	ended := make(chan struct{})
	a.mu.Lock()
	a.turnEnded = ended
	a.calls = map[string]*openCall{}
	a.mu.Unlock()

	prompt := sdk.PromptRequest{SessionId: a.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}}
	go func() { // it ends with the connection at the latest
		defer close(ended)
		answer, err := sdk.SendRequest[sdk.PromptResponse](
			a.connection, context.Background(), sdk.AgentMethodSessionPrompt, prompt)
		end := TurnEnded{Reason: answer.StopReason, Tokens: tokensOf(answer.Usage)}
		if err != nil {
			end.Err = a.explain(err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.add(end)
		a.turnEnded = nil
	}()
}

// tokensOf goes by the total, since agents differ in whether their input has the tokens from the cache.
func tokensOf(usage *sdk.Usage) (tokens api.Tokens) {
	if usage == nil {
		return tokens
	}
	count := func(number *int64) int {
		if number == nil {
			return 0
		}
		return int(max(*number, 0))
	}
	tokens.Output = count(&usage.OutputTokens)
	tokens.CacheRead = count(usage.CachedReadTokens)
	tokens.CacheWrite = count(usage.CachedWriteTokens)
	tokens.Input = count(&usage.InputTokens)
	if rest := int(usage.TotalTokens) - tokens.Output - tokens.CacheRead - tokens.CacheWrite; rest >= 0 {
		tokens.Input = rest
	}
	return tokens
}

// Cancel asks the agent to end its turn. It does not wait for that.
func (a *Agent) Cancel() {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		cancel := sdk.CancelNotification{SessionId: a.session}
		_ = a.connection.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, cancel) // the turn ends too
	}()
	awaitBriefly(sent)
}

// Next returns the next event of the turn. It fails if the agent is silent for too long.
func (a *Agent) Next(ctx context.Context, patience time.Duration) (Event, error) {
	for {
		if event := a.take(); event != nil {
			return event, nil
		}
		if err := a.await(ctx, a.news, patience); err != nil {
			return nil, err
		}
	}
}

// Woken is the event that Wake causes.
type Woken struct{}

// Wake makes Next return, if the agent is in a turn. Any goroutine may call it.
func (a *Agent) Wake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(Woken{})
}

func (a *Agent) take() Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) == 0 {
		return nil
	}
	event := a.queue[0]
	a.queue = a.queue[1:]
	return event
}

// add queues an event of the turn. It is called with mu held.
func (a *Agent) add(event Event) {
	if a.turnEnded == nil {
		return
	}
	a.queue = append(a.queue, event)
	if len(a.queue) > maxQueued {
		a.output.fail(errors.New("it sent updates faster than they can be stored"))
	}
	select {
	case a.news <- struct{}{}:
	default:
	}
}

func (a *Agent) turn() (ended <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turnEnded
}

// handle takes what the agent sends. Mimir offers no files and no terminals, so an agent uses its own tools.
func (a *Agent) handle(ctx context.Context, method string, parameters json.RawMessage) (any, *sdk.RequestError) {
	switch method {
	case sdk.ClientMethodSessionUpdate:
		defer a.output.noteHandled()
		a.handleUpdate(parameters)
		return nil, nil
	case sdk.ClientMethodSessionRequestPermission:
		return a.handleRequest(ctx, parameters)
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (a *Agent) handleRequest(ctx context.Context, parameters json.RawMessage) (any, *sdk.RequestError) {
	var asked struct {
		Call    callUpdate             `json:"toolCall"`
		Options []sdk.PermissionOption `json:"options"`
	}
	if err := json.Unmarshal(parameters, &asked); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	withdrawn := make(chan struct{})
	defer close(withdrawn)
	request := Request{Withdrawn: withdrawn, options: asked.Options, answer: make(chan sdk.RequestPermissionOutcome, 1)}

	outcome := dismissal()
	if turnEnded := a.queueRequest(request, asked.Call); turnEnded != nil {
		select {
		case outcome = <-request.answer:
		case <-turnEnded:
		case <-a.closing:
		case <-ctx.Done():
		}
	}
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}

// queueRequest returns nil outside a turn.
func (a *Agent) queueRequest(request Request, update callUpdate) (turnEnded <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var asked host.ToolCall
	known := a.calls[update.ID]
	if known != nil {
		asked = known.ToolCall
	}
	update.applyTo(&asked)
	if known != nil {
		known.ToolCall = asked
		a.begin(known)
	}
	request.Call = a.describe(asked)
	a.add(request)
	return a.turnEnded
}
