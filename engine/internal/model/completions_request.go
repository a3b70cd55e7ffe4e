package model

import (
	"encoding/json"
)

type completionRequest struct {
	Model               string              `json:"model"`
	Messages            []completionMessage `json:"messages"`
	Tools               []completionTool    `json:"tools,omitempty"`
	Temperature         *float64            `json:"temperature,omitempty"`
	MaxTokens           int                 `json:"max_tokens,omitempty"`
	MaxCompletionTokens int                 `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string              `json:"reasoning_effort,omitempty"`
	ResponseFormat      responseFormat      `json:"response_format,omitzero"`
	Stream              bool                `json:"stream"`
	StreamOptions       streamOptions       `json:"stream_options,omitzero"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type responseFormat struct {
	Type       string      `json:"type"`
	JSONSchema namedSchema `json:"json_schema,omitzero"`
}

type namedSchema struct {
	Name   string          `json:"name,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	Strict *bool           `json:"strict,omitempty"`
}

type completionTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

type completionMessage struct {
	Role string `json:"role"`
	// Content is a text, a list of contentPart, or nil beside tool calls.
	Content          any               `json:"content"`
	ToolCalls        []completionCall  `json:"tool_calls,omitempty"`
	ToolCallID       string            `json:"tool_call_id,omitempty"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        string            `json:"reasoning,omitempty"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details,omitempty"`
}

type contentPart struct {
	Type     string        `json:"type"`
	Text     string        `json:"text,omitempty"`
	Thinking []contentPart `json:"thinking,omitempty"`
}

type completionCall struct {
	Index    int    `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string        `json:"name"`
		Arguments argumentsText `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// unsignedCall is what Gemini takes on a call that it did not sign, such as one that another model made.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func newCompletionRequest(request wireRequest) completionRequest {
	body := completionRequest{
		Model:           request.Model,
		Messages:        completionMessages(request),
		Temperature:     request.Temperature,
		ReasoningEffort: request.Effort,
		Stream:          request.isStreamed(),
	}
	body.StreamOptions.IncludeUsage = body.Stream && !request.quirks.has(noStreamOptions)
	if request.quirks.has(wantsMaxCompletionTokens) {
		body.MaxCompletionTokens = request.MaxTokens
	} else {
		body.MaxTokens = request.MaxTokens
	}
	for _, tool := range request.Tools {
		body.Tools = append(body.Tools, completionTool{Type: "function", Function: tool})
	}
	switch {
	case request.Schema != nil:
		body.ResponseFormat.Type = "json_schema"
		body.ResponseFormat.JSONSchema = namedSchema{Name: "reply", Schema: request.Schema}
		if request.quirks.has(wantsStrictSchema) {
			body.ResponseFormat.JSONSchema.Strict = new(true)
		}
	case request.JSON:
		body.ResponseFormat.Type = "json_object"
	}
	return body
}

func completionMessages(request wireRequest) (messages []completionMessage) {
	if request.System != "" {
		messages = append(messages, completionMessage{Role: "system", Content: request.System})
	}
	messages = append(messages, completionMessage{Role: string(User), Content: request.Prompt})
	for _, turn := range request.Turns {
		message := completionMessage{Role: string(turn.Role), Content: turn.Text, ToolCallID: turn.CallID}
		if turn.Role == Assistant {
			message.addCalls(turn, request.quirks)
			message.addReasoning(turn, request.quirks)
		}
		messages = append(messages, message)
	}
	return messages
}

func (m *completionMessage) addCalls(turn Turn, known quirks) {
	if turn.Text == "" && len(turn.Calls) > 0 {
		m.Content = nil // Anthropic refuses an empty text
	}
	for i, call := range turn.Calls {
		sent := completionCall{ID: call.ID, Type: "function", ExtraContent: turn.Carryover.Call(i).Extra}
		sent.Function.Name = call.Name
		sent.Function.Arguments = argumentsText(call.object())
		if i == 0 && sent.ExtraContent == nil && known.has(wantsSignature) { // it signs only the first of a turn
			sent.ExtraContent = json.RawMessage(unsignedCall)
		}
		m.ToolCalls = append(m.ToolCalls, sent)
	}
}

func (m *completionMessage) addReasoning(turn Turn, known quirks) {
	carried := turn.Carryover
	m.ReasoningDetails = carried.Details
	switch {
	case carried.Field == fieldReasoningContent || known.has(wantsReasoningBack):
		m.ReasoningContent = &carried.Reasoning
	case carried.Field == fieldReasoning:
		m.Reasoning = carried.Reasoning
	case carried.Field == fieldThinking && carried.Reasoning != "":
		parts := []contentPart{{Type: "thinking", Thinking: []contentPart{{Type: "text", Text: carried.Reasoning}}}}
		if turn.Text != "" {
			parts = append(parts, contentPart{Type: "text", Text: turn.Text})
		}
		m.Content = parts
	}
}
