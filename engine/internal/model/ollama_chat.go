package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	ollama "github.com/ollama/ollama/api"

	"mimir/engine/jsonval"
)

// ollamaEvent is one line of a stream. Mimir posts the request itself, since Client.Chat allocates 8 MB for each call.
type ollamaEvent struct {
	ollama.ChatResponse
	Error json.RawMessage `json:"error"`
}

// errRunaway ends the stream of a model that has written a whole window, so that Ollama has dropped the prompt.
var errRunaway = errors.New("the reply outgrew the context window")

func (p *ollamaProvider) chat(ctx context.Context, request wireRequest, emit func(chunk) error) error {
	// Prose takes about four bytes a token. Where three is too hopeful, Ollama says so.
	size := request.Size()
	room := cmp.Or(request.MaxTokens, replyRoom)
	window := p.windows.acquire(ctx, request.Model, size/3+room)
	defer p.windows.release(request.Model)

	last, err := p.stream(ctx, request, window, emit)
	refusal, refused := errors.AsType[*statusError](err)
	if refused && refusal.isContextFull() {
		tooSmall := p.windowOf(ctx, request.Model, window)
		if p.windows.raise(request.Model, tooSmall, size+room) {
			return errWindowRaised
		}
	}
	if err != nil || !last.done {
		return err
	}
	overflow := p.overflowOf(ctx, request, window, last)
	if overflow.droppedPrompt {
		last.finish = finishShifted
	}
	if err := emit(last); err != nil {
		return err
	}
	if overflow.window > 0 && p.windows.raise(request.Model, overflow.window, 4*overflow.window) {
		return errWindowRaised
	}
	return nil
}

// windowOf returns the window that a call had, which Ollama may have chosen.
func (p *ollamaProvider) windowOf(ctx context.Context, model string, requested int) int {
	if requested > 0 {
		return requested
	}
	return cmp.Or(p.windows.loaded(ctx, model), minWindow)
}

// overflow says how a reply ran out of its context window. It is the zero value for a reply that fitted.
type overflow struct {
	// window is the size that was too small, or zero if the model can have no larger one.
	window int
	// droppedPrompt says that Ollama dropped the start of the conversation and went on. Otherwise it stopped.
	droppedPrompt bool
}

// overflowOf tells from a reply's token counts whether it ran out of its window. Ollama can be forbidden to drop the
// start of a conversation, but then loads the model again whenever another client uses it.
func (p *ollamaProvider) overflowOf(ctx context.Context, request wireRequest, requested int, last chunk) overflow {
	const margin = 16 // Ollama keeps a few tokens back
	used := last.promptTokens + last.replyTokens
	smallestLikelyWindow := min(cmp.Or(requested, minWindow), minWindow/2)
	if used < smallestLikelyWindow-margin || isCloudModel(request.Model) {
		return overflow{}
	}

	loaded := p.windows.loaded(ctx, request.Model)
	// A smaller window than was asked for is the model's own limit, or that of another client which came since.
	gotLessThanNeeded := loaded > 0 && loaded < min(requested, used)
	if gotLessThanNeeded && loaded == p.trainedWindow(ctx, request.Model) {
		return overflow{droppedPrompt: true}
	}

	window := cmp.Or(requested, loaded)
	passedWindow := loaded > 0 && used > window
	if passedWindow || last.finish == finishShifted {
		return overflow{window: cmp.Or(window, p.windows.largest), droppedPrompt: true}
	}

	window = cmp.Or(window, minWindow)
	reachedCap := request.MaxTokens > 0 && last.replyTokens >= request.MaxTokens
	if last.finish == "length" && !reachedCap && used >= window-margin {
		return overflow{window: window}
	}
	return overflow{}
}

// trainedWindow returns the largest window that a model can have, or zero if Ollama does not say.
func (p *ollamaProvider) trainedWindow(ctx context.Context, model string) int {
	shown, err := p.client.Show(ctx, &ollama.ShowRequest{Model: model})
	if err != nil {
		return 0
	}
	architecture, _ := shown.ModelInfo["general.architecture"].(string)
	tokens, _ := shown.ModelInfo[architecture+".context_length"].(float64)
	return int(tokens)
}

// stream emits every chunk but the last, which it returns.
func (p *ollamaProvider) stream(
	ctx context.Context, request wireRequest, window int, emit func(chunk) error,
) (last chunk, err error) {
	body, err := newOllamaRequest(request, window)
	if err != nil {
		return last, err
	}
	chunks := 0
	err = p.transport.stream(ctx, p.chatURL, body, func(data []byte) error {
		var event ollamaEvent
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if !isBlankJSON(event.Error) {
			return p.transport.refusal(0, data)
		}
		if event.Done {
			last = event.chunk()
			return nil
		}
		chunks++
		if chunks%minWindow == 0 {
			if loaded := p.windows.loaded(ctx, request.Model); 0 < loaded && loaded <= chunks {
				return errRunaway
			}
		}
		return emit(event.chunk())
	})
	if errors.Is(err, errRunaway) {
		return chunk{done: true, finish: finishShifted, replyTokens: chunks}, nil
	}
	if last.done {
		return last, nil // whatever became of the connection afterwards
	}
	return last, err
}

func (event *ollamaEvent) chunk() chunk {
	next := chunk{
		text: event.Message.Content, reasoning: event.Message.Thinking, done: event.Done, finish: event.DoneReason,
		promptTokens: event.PromptEvalCount, replyTokens: event.EvalCount, generating: event.EvalDuration,
	}
	if next.reasoning != "" {
		next.reasoningField = fieldReasoning
	}
	for _, call := range event.Message.ToolCalls {
		piece := callPiece{
			index:     wholeCall,
			id:        call.ID,
			name:      call.Function.Name,
			arguments: call.Function.Arguments.String(),
		}
		next.calls = append(next.calls, piece)
	}
	return next
}

func newOllamaRequest(request wireRequest, window int) (*ollama.ChatRequest, error) {
	body := &ollama.ChatRequest{
		Model: request.Model, Format: request.Schema, Options: map[string]any{}, Think: ollamaThink(request),
		Truncate: new(false), // left to itself, Ollama drops the start of a long prompt and says nothing
	}
	if request.JSON && request.Schema == nil {
		body.Format = json.RawMessage(`"json"`)
	}
	if request.Temperature != nil {
		body.Options["temperature"] = *request.Temperature
	}
	if request.MaxTokens > 0 {
		body.Options["num_predict"] = request.MaxTokens
	}
	if window > 0 {
		body.Options["num_ctx"] = window
	}
	if request.System != "" {
		body.Messages = append(body.Messages, ollama.Message{Role: "system", Content: request.System})
	}
	body.Messages = append(body.Messages, ollama.Message{Role: string(User), Content: request.Prompt})
	return body, addOllamaTools(body, request)
}

func ollamaThink(request wireRequest) *ollama.ThinkValue {
	switch {
	case request.Effort == "":
		return nil
	case request.Effort == effortNone:
		return &ollama.ThinkValue{Value: false}
	case request.quirks.has(noEffortLevels):
		return &ollama.ThinkValue{Value: true}
	}
	return &ollama.ThinkValue{Value: request.Effort}
}

// addOllamaTools goes through JSON, which is how the library builds its ordered maps.
func addOllamaTools(body *ollama.ChatRequest, request wireRequest) (err error) {
	for _, tool := range request.Tools {
		function := ollama.ToolFunction{Name: tool.Name, Description: tool.Description}
		err = errors.Join(err, json.Unmarshal(jsonval.Encode(tool.Schema), &function.Parameters))
		body.Tools = append(body.Tools, ollama.Tool{Type: "function", Function: function})
	}
	for _, turn := range request.Turns {
		message := ollama.Message{
			Role: string(turn.Role), Content: turn.Text, Thinking: turn.Carryover.Reasoning,
			ToolName: turn.Tool, ToolCallID: turn.CallID,
		}
		for i, call := range turn.Calls {
			function := ollama.ToolCallFunction{Index: i, Name: call.Name}
			err = errors.Join(err, json.Unmarshal(call.object(), &function.Arguments))
			message.ToolCalls = append(message.ToolCalls, ollama.ToolCall{ID: call.ID, Function: function})
		}
		body.Messages = append(body.Messages, message)
	}
	return err
}
