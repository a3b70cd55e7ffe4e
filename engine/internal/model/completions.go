package model

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"mimir/engine/api"
	"mimir/engine/op"
)

// completionEvent is one event of a stream of chat completions, or a whole completion.
type completionEvent struct {
	Choices []struct {
		Delta        *completionDelta `json:"delta"`
		Message      *completionDelta `json:"message"`
		FinishReason string           `json:"finish_reason"`
		Error        json.RawMessage  `json:"error"`
	} `json:"choices"`
	Usage struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		TotalTokens      int `json:"total_tokens"`
		// Cost is a number at OpenRouter, and of other forms elsewhere.
		Cost json.RawMessage `json:"cost"`
	} `json:"usage"`
	Error json.RawMessage `json:"error"`
	// Object is "error" where the event itself is the error.
	Object string `json:"object"`
}

type completionDelta struct {
	Content          content           `json:"content"`
	Refusal          string            `json:"refusal"`
	Reasoning        string            `json:"reasoning"`
	ReasoningContent *string           `json:"reasoning_content"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details"`
	ToolCalls        []completionCall  `json:"tool_calls"`
}

// content is a text, or a list of parts of which some are reasoning.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct{ Text, Thinking content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text.text
		c.thinking += part.Thinking.text
	}
	return err
}

// argumentsText is the JSON text of a call's arguments. llama.cpp may send the object in place of its text.
type argumentsText string

func (a *argumentsText) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = argumentsText(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(a))
}

// errNoFinishReason says that a server ended a stream properly, and did not say why the reply ended. Some servers never
// say, but gateways also end a stream like that when the model behind them has broken off.
var errNoFinishReason = op.Transientf(api.CodeStreamBroken,
	"the stream ended with no finish reason, so the reply may be cut off; "+
		"check the model server's log, or give the node a config.retry")

func (p *openAIProvider) complete(ctx context.Context, request wireRequest, emit func(chunk) error) error {
	wasClosed := false
	hasFinished := false
	address := route(p.root, "chat/completions")
	err := p.transport.stream(ctx, address, newCompletionRequest(request), func(data []byte) error {
		if string(data) == "[DONE]" {
			wasClosed = true
			return nil
		}
		var event completionEvent
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if !isBlankJSON(event.Error) || event.Object == "error" {
			return p.transport.refusal(0, data)
		}
		if len(event.Choices) > 0 && !isBlankJSON(event.Choices[0].Error) {
			return p.transport.refusal(0, event.Choices[0].Error)
		}
		next := event.chunk()
		if event.isWhole() {
			wasClosed = true
			next.done = next.done || !request.isStreamed()
		}
		hasFinished = hasFinished || next.done
		return emit(next)
	})
	if err == nil && wasClosed && !hasFinished {
		return errNoFinishReason
	}
	return err
}

// isWhole reports whether the event has the form of a whole completion.
func (event completionEvent) isWhole() bool {
	return len(event.Choices) > 0 && event.Choices[0].Delta == nil && event.Choices[0].Message != nil
}

func (event completionEvent) chunk() chunk {
	var next chunk
	if len(event.Choices) > 0 {
		choice := event.Choices[0]
		switch {
		case choice.Delta != nil:
			next = choice.Delta.chunk()
		case choice.Message != nil:
			next = choice.Message.chunk()
			for i := range next.calls {
				next.calls[i].index = wholeCall
			}
		}
		next.finish = choice.FinishReason
		next.done = choice.FinishReason != ""
	}
	usage := event.Usage
	next.promptTokens = usage.PromptTokens
	next.replyTokens = usage.CompletionTokens
	if usage.PromptTokens > 0 { // Gemini counts its thinking only in the total
		next.replyTokens = max(usage.CompletionTokens, usage.TotalTokens-usage.PromptTokens)
	}
	if cost, err := strconv.ParseFloat(string(usage.Cost), 64); err == nil && cost >= 0 {
		next.cost = &cost
	}
	return next
}

func (delta completionDelta) chunk() chunk {
	next := chunk{text: delta.Content.text, refusal: delta.Refusal, details: delta.ReasoningDetails}
	switch {
	case delta.Content.thinking != "":
		next.reasoningField = fieldThinking
		next.reasoning = delta.Content.thinking
	case delta.ReasoningContent != nil:
		next.reasoningField = fieldReasoningContent
		next.reasoning = cmp.Or(*delta.ReasoningContent, delta.Reasoning)
	case delta.Reasoning != "":
		next.reasoningField = fieldReasoning
		next.reasoning = delta.Reasoning
	}
	for _, call := range delta.ToolCalls {
		piece := callPiece{index: call.Index, id: call.ID, name: call.Function.Name}
		piece.arguments = string(call.Function.Arguments)
		if !isBlankJSON(call.ExtraContent) {
			piece.extra = call.ExtraContent
		}
		next.calls = append(next.calls, piece)
	}
	return next
}
