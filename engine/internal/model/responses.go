package model

import (
	"cmp"
	"context"
	"encoding/json"
)

type responsesRequest struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions,omitempty"`
	// Input has inputMessage, inputCall and inputResult values, and reasoning items as they came.
	Input           []any           `json:"input"`
	Tools           []responsesTool `json:"tools,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	MaxOutputTokens int             `json:"max_output_tokens,omitempty"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format responsesFormat `json:"format"`
	} `json:"text,omitzero"`
	Stream bool `json:"stream"`
	// Store is false, so the server keeps no conversation, and Include asks for the reasoning to send back.
	Store   bool     `json:"store"`
	Include []string `json:"include"`
}

type responsesFormat struct {
	Type string `json:"type"`
	namedSchema
}

type responsesTool struct {
	Type string `json:"type"`
	Tool
	// Strict is false, since a strict tool can have no optional argument.
	Strict bool `json:"strict"`
}

type inputMessage struct {
	Role    Role   `json:"role"`
	Content string `json:"content"`
}

type inputCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type inputResult struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	Output string `json:"output"`
}

func newResponsesRequest(request wireRequest) responsesRequest {
	body := responsesRequest{
		Model:           request.Model,
		Instructions:    request.System,
		Input:           responsesInput(request),
		Temperature:     request.Temperature,
		MaxOutputTokens: request.MaxTokens,
		Stream:          request.isStreamed(),
		Include:         []string{"reasoning.encrypted_content"},
	}
	body.Reasoning.Effort = request.Effort
	for _, tool := range request.Tools {
		body.Tools = append(body.Tools, responsesTool{Type: "function", Tool: tool})
	}
	switch {
	case request.Schema != nil:
		schema := namedSchema{Name: "reply", Schema: request.Schema, Strict: new(request.quirks.has(wantsStrictSchema))}
		body.Text.Format = responsesFormat{Type: "json_schema", namedSchema: schema}
	case request.JSON:
		body.Text.Format.Type = "json_object"
	}
	return body
}

func responsesInput(request wireRequest) []any {
	input := []any{inputMessage{Role: User, Content: request.Prompt}}
	for _, turn := range request.Turns {
		if turn.Role == Result {
			input = append(input, inputResult{Type: "function_call_output", CallID: turn.CallID, Output: turn.Text})
			continue
		}
		for _, item := range turn.Carryover.Items {
			input = append(input, item)
		}
		if turn.Text != "" {
			input = append(input, inputMessage{Role: turn.Role, Content: turn.Text})
		}
		for _, call := range turn.Calls {
			arguments := string(call.object())
			input = append(input, inputCall{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: arguments})
		}
	}
	return input
}

// responsesEvent is one event of a stream. A server that does not stream sends the response alone.
type responsesEvent struct {
	Type     string          `json:"type"`
	Delta    json.RawMessage `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response json.RawMessage `json:"response"`
}

type response struct {
	Status            string                  `json:"status"`
	Error             json.RawMessage         `json:"error"`
	IncompleteDetails struct{ Reason string } `json:"incomplete_details"`
	Output            []json.RawMessage       `json:"output"`
	Usage             struct {
		InputTokens  int `json:"input_tokens"`
		OutputTokens int `json:"output_tokens"`
	} `json:"usage"`
}

type outputItem struct {
	Type             string                           `json:"type"`
	CallID           string                           `json:"call_id"`
	Name             string                           `json:"name"`
	Arguments        argumentsText                    `json:"arguments"`
	Content          []struct{ Text, Refusal string } `json:"content"`
	EncryptedContent string                           `json:"encrypted_content"`
}

func (p *openAIProvider) respond(ctx context.Context, request wireRequest, emit func(chunk) error) error {
	address := route(p.root, "responses")
	if p.deployment != "" { // Azure serves it for all deployments together
		address.Path = azureDeployment.ReplaceAllString(p.root.Path, "/openai/responses")
		request.Model = p.deployment
	}
	reader := responsesReader{transport: p.transport}
	return p.transport.stream(ctx, address, newResponsesRequest(request), func(data []byte) error {
		next, err := reader.read(data)
		if err != nil {
			return err
		}
		return emit(next)
	})
}

// responsesReader turns events into chunks. Text is taken as it streams, and all else when it is whole.
type responsesReader struct {
	transport    *transport
	textStreamed bool
	items        []json.RawMessage
}

func (r *responsesReader) read(data []byte) (next chunk, err error) {
	if string(data) == "[DONE]" {
		return next, nil
	}
	var event responsesEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return next, err
	}
	switch event.Type {
	case "response.output_text.delta":
		r.textStreamed = true
		err = json.Unmarshal(event.Delta, &next.text)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		err = json.Unmarshal(event.Delta, &next.reasoning)
	case "response.function_call_arguments.delta":
		next.alive = true
	case "response.output_item.done":
		r.items = append(r.items, event.Item)
		next.heldBytes = len(event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		return r.readResponse(event.Response)
	case "":
		next, err = r.readResponse(data)
		if r.textStreamed && next.finish == "" { // it is no whole response, and may only keep the connection open
			return chunk{}, err
		}
	case "error":
		err = r.transport.refusal(0, data)
	}
	return next, err
}

func (r *responsesReader) readResponse(data []byte) (chunk, error) {
	var ended response
	if err := json.Unmarshal(data, &ended); err != nil {
		return chunk{}, err
	}
	if !isBlankJSON(ended.Error) {
		return chunk{}, r.transport.refusal(0, ended.Error)
	}
	last := chunk{
		done:         true,
		finish:       cmp.Or(ended.IncompleteDetails.Reason, ended.Status),
		promptTokens: ended.Usage.InputTokens,
		replyTokens:  ended.Usage.OutputTokens,
	}
	if len(ended.Output) > 0 {
		r.items = ended.Output
	}
	for _, item := range r.items {
		if err := r.addItem(&last, item); err != nil {
			return chunk{}, err
		}
	}
	return last, nil
}

func (r *responsesReader) addItem(last *chunk, data json.RawMessage) error {
	var item outputItem
	if err := json.Unmarshal(data, &item); err != nil {
		return err
	}
	switch item.Type {
	case "reasoning":
		if item.EncryptedContent != "" { // without it, the item names something that the server has not kept
			last.items = append(last.items, data)
		}
	case "function_call":
		call := callPiece{index: wholeCall, id: item.CallID, name: item.Name, arguments: string(item.Arguments)}
		last.calls = append(last.calls, call)
	case "message":
		for _, part := range item.Content {
			last.refusal += part.Refusal
			if !r.textStreamed {
				last.text += part.Text
			}
		}
	}
	return nil
}
