package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// responsesRequest is a request to OpenAI's Responses API.
type responsesRequest struct {
	Model, Instructions string
	Input               input
	Tools               []function
	Temperature         *float64
	MaxOutputTokens     int `json:"max_output_tokens"`
	Reasoning           struct{ Effort string }
	Include             []string
	Text                struct {
		Format struct {
			Type string
			schemaFormat
		}
	}
}

// input is a list of items, or a string that stands for one message.
type input []item

func (in *input) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]item)(in))
	}
	*in = input{{Role: user}}
	return json.Unmarshal(data, &(*in)[0].Content)
}

type item struct {
	Type, ID, Role, Name string
	Content, Output      content
	Arguments, Summary   json.RawMessage
	CallID               string `json:"call_id"`
	EncryptedContent     string `json:"encrypted_content"`
}

// responses answers /v1/responses, always as a stream. It stores nothing.
func (s *Server) responses(w http.ResponseWriter, r *http.Request) {
	converted := &request{http: r}
	converted.body, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(converted.body, &converted.responses) // what cannot be read names no model
	converted.convertResponses()
	s.answer(w, converted, responsesRules, responsesDialect)
}

// convertResponses fills in the fields that the request would have in Chat Completions.
func (r *request) convertResponses() {
	from := r.responses
	r.Model = from.Model
	r.Temperature = from.Temperature
	r.MaxTokens = from.MaxOutputTokens
	r.ReasoningEffort = from.Reasoning.Effort
	r.ResponseFormat.Type = from.Text.Format.Type
	r.ResponseFormat.JSONSchema = from.Text.Format.schemaFormat
	for _, declared := range from.Tools {
		r.Tools = append(r.Tools, struct{ Function function }{declared})
	}
	r.Messages = []message{{Role: system, Content: content{text: from.Instructions}}}
	for _, next := range from.Input {
		switch {
		case next.Type == "reasoning":
			r.modelsTurn().Thinking = next.EncryptedContent
		case next.Type == "function_call":
			turn := r.modelsTurn()
			turn.ToolCalls = append(turn.ToolCalls, sentCall{ID: next.CallID})
		case next.Type == "function_call_output":
			r.Messages = append(r.Messages, message{Role: tool, Content: next.Output, ToolCallID: next.CallID})
		case next.Role == assistant:
			r.modelsTurn().Content = next.Content
		default:
			r.Messages = append(r.Messages, message{Role: next.Role, Content: next.Content})
		}
	}
}

// modelsTurn returns the message that gathers the items which the model wrote in one reply.
func (r *request) modelsTurn() *message {
	if r.Messages[len(r.Messages)-1].Role != assistant {
		r.Messages = append(r.Messages, message{Role: assistant})
	}
	return &r.Messages[len(r.Messages)-1]
}

var responsesRules = []rule{
	openAIModel,
	onlyFields("model input instructions tools tool_choice parallel_tool_calls stream temperature top_p "+
		"max_output_tokens reasoning text store include truncation user", unknownParameter),
	when(setsTemperature, badRequest("Unsupported parameter: 'temperature' is not supported with this model.").
		about("temperature", "")),
	knownEffort("reasoning.effort"),
	when(hasNestedTool, badRequest("Missing required parameter: 'tools[0].name'.").about("tools[0].name", "")),
	when(inputOmitsTheWordJSON, badRequest(
		"Response input messages must contain the word 'json' in some form to use 'text.format' of type 'json_object'.",
	).about("input", "")),
	openAIFormat("text.format"),
	openAITools,
	reasoningItemsAreWhole,
	// The real API lets a call without an id of its own pass, and the model then starts its thinking again.
	reasoningComesBack(encryptedContentIsIntact,
		badRequest("Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item: 'rs_1'.")),
	callsAreAnswered("No tool output found for function call %s.",
		"No tool call found for function call output with call_id %s."),
	when(func(r *request) bool { return r.call().promptTokens() > WindowTokens }, badRequest(
		"Your input exceeds the context window of this model. Please adjust your input and try again.",
	).about("input", "context_length_exceeded")),
}

func hasNestedTool(r *request) bool {
	return slices.ContainsFunc(r.responses.Tools, func(f function) bool { return f.Name == "" })
}

// inputOmitsTheWordJSON does not look in the instructions, which are the first message.
func inputOmitsTheWordJSON(r *request) bool {
	inputOnly := *r
	inputOnly.Messages = r.Messages[1:]
	return omitsTheWordJSON(&inputOnly)
}

func reasoningItemsAreWhole(r *request) *refusal {
	for i, next := range r.responses.Input {
		if next.Type != "reasoning" {
			continue
		}
		if !strings.HasPrefix(string(next.Summary), "[") {
			param := fmt.Sprintf("input[%d].summary", i)
			return badRequest("Missing required parameter: '%s'.", param).about(param, "missing_required_parameter")
		}
		if next.EncryptedContent == "" {
			const format = "Item with id '%s' not found. Items are not persisted when `store` is set to false."
			return badRequest(format, next.ID).withStatus(http.StatusNotFound)
		}
	}
	return nil
}

func encryptedContentIsIntact(s *Server, position int, turn message) bool {
	return turn.Thinking == signature(position) || s.hasSentReasoning(position, "")
}
