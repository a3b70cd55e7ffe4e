package modeltest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// OpenAI's reasoning models, which differ in how they take tools.
var (
	// OpenAI takes tools through Chat Completions.
	OpenAI = openAIProfile("OpenAI", "gpt-5")
	// OpenAIToolsWithoutReasoning takes tools there only with a reasoning_effort of "none".
	OpenAIToolsWithoutReasoning = openAIProfile("OpenAI, tools without reasoning", toolsWithoutReasoning)
	// OpenAIToolsThroughResponses has no such effort, so it takes tools only through the Responses API.
	OpenAIToolsThroughResponses = openAIProfile("OpenAI, tools through Responses", toolsThroughResponses)
	// OpenAIResponsesOnly is not served through Chat Completions at all.
	OpenAIResponsesOnly = openAIProfile("OpenAI, Responses only", responsesOnly)
)

const (
	toolsWithoutReasoning = "gpt-5.6-luna"
	toolsThroughResponses = "gpt-6-astra"
	responsesOnly         = "gpt-5.5-pro"
)

func openAIProfile(name, model string) Profile {
	return Profile{
		Name:        name,
		Model:       model,
		Key:         key,
		path:        "/v1",
		otherModels: []string{"whisper-1", "gpt-5-pro", "text-embedding-3-small", "gpt-4o-mini", "dall-e-3"},
		thinks:      true,
		rules:       slices.Concat([]rule{openAIModel, chatModel}, reasoningModelRules),
		errorBody:   openAIError,
		routes: func(s *Server, routes *http.ServeMux) {
			handle := func(pattern string, handler http.HandlerFunc) {
				routes.HandleFunc(pattern, s.bearer(http.StatusUnauthorized, "Incorrect API key provided.", handler))
			}
			handle("GET /v1/models", s.listModels(ownedBy("system")))
			handle("POST /v1/chat/completions", s.completionsRoute(completions()))
			handle("POST /v1/responses", s.responses)
		},
	}
}

func openAIError(r *refusal) any {
	details := object{"message": r.message, "param": orNull(r.param), "code": orNull(r.code)}
	if r.status < http.StatusInternalServerError {
		details["type"] = "invalid_request_error"
	}
	return object{"error": details}
}

var (
	openAIModel = knownModel(http.StatusNotFound, "The model `%s` does not exist or you do not have access to it.")

	chatModel = when(func(r *request) bool { return r.Model == responsesOnly }, badRequest(
		"This is not a chat model and thus not supported in the v1/chat/completions endpoint. "+
			"Did you mean to use v1/completions?").withStatus(http.StatusNotFound).about("model", ""))

	openAICallsAreAnswered = callsAreAnswered(
		"An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
			"The following tool_call_ids did not have response messages: %s",
		"Invalid parameter: 'tool_call_id' of '%s' not found in 'tool_calls' of previous message.")
)

// reasoningModelRules hold at Azure too.
var reasoningModelRules = []rule{
	onlyFields("model messages tools tool_choice parallel_tool_calls stream stream_options temperature top_p seed "+
		"max_tokens max_completion_tokens reasoning_effort response_format store user", unknownParameter),
	when(sends("max_tokens"), badRequest(
		"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
	).about("max_tokens", "unsupported_parameter")),
	defaultTemperature,
	knownEffort("reasoning_effort"),
	toolsAndEffort,
	when(omitsTheWordJSON, badRequest(
		"'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'.",
	).about("messages", "")),
	openAIFormat("response_format"),
	openAITools,
	when(lacksContent, badRequest("Invalid value for 'content': expected a string, got null.")),
	eachCall(openAICall),
	openAICallsAreAnswered,
	fitsWindow("This model's maximum context length is %[2]d tokens. However, your messages resulted in %[1]d tokens. "+
		"Please reduce the length of the messages.", "context_length_exceeded"),
}

func unknownParameter(field string) *refusal {
	return badRequest("Unknown parameter: '%s'.", field).about(field, "unknown_parameter")
}

func defaultTemperature(r *request) *refusal {
	if !setsTemperature(r) {
		return nil
	}
	const format = "Unsupported value: 'temperature' does not support %v with this model. " +
		"Only the default (1) value is supported."
	return badRequest(format, *r.Temperature).about("temperature", "unsupported_value")
}

func knownEffort(param string) rule {
	return func(r *request) *refusal {
		efforts := []string{"low", "medium", "high"}
		if r.Model == toolsWithoutReasoning {
			efforts = slices.Insert(efforts, 0, "none")
		}
		if r.ReasoningEffort == "" || slices.Contains(efforts, r.ReasoningEffort) {
			return nil
		}
		const format = "Unsupported value: '%s' does not support '%s' with this model. " +
			"Supported values are: '%s', and 'high'."
		others := strings.Join(efforts[:len(efforts)-1], "', '")
		return badRequest(format, param, r.ReasoningEffort, others).about(param, "unsupported_value")
	}
}

// toolsAndEffort gives both models the same advice, although only one of them takes "none".
func toolsAndEffort(r *request) *refusal {
	restricted := r.Model == toolsWithoutReasoning || r.Model == toolsThroughResponses
	if !restricted || len(r.Tools) == 0 || r.ReasoningEffort == "none" {
		return nil
	}
	const format = "Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. " +
		"To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	return badRequest(format, r.Model).about("reasoning_effort", "")
}

func lacksContent(r *request) bool {
	return slices.ContainsFunc(r.Messages, func(m message) bool { return !m.Content.present && len(m.ToolCalls) == 0 })
}

func openAICall(call sentCall) *refusal {
	const longestID = 40
	if len(call.ID) > longestID {
		const format = "Invalid 'tool_calls[0].id': string too long. Expected a string with maximum length %d."
		return badRequest(format, longestID).about("", "string_above_max_length")
	}
	if !strings.HasPrefix(string(call.Function.Arguments), `"`) {
		return badRequest("Invalid type for 'tool_calls[0].function.arguments': expected a string.")
	}
	return nil
}

func openAIFormat(param string) rule {
	return func(r *request) *refusal {
		format := r.ResponseFormat.JSONSchema
		if r.ResponseFormat.Type != "json_schema" {
			return nil
		}
		if format.Name == "" {
			return badRequest("Missing required parameter: '%s.name'.", param).about(param+".name", "")
		}
		if fault := openAISchemaFault(format.Schema, isTrue(format.Strict)); fault != "" {
			return badRequest("Invalid schema for response_format '%s': %s", format.Name, fault).about(param, "")
		}
		return nil
	}
}

func openAITools(r *request) *refusal {
	for i, declared := range r.Tools {
		f := declared.Function
		if fault := openAISchemaFault(f.Parameters, isTrue(f.Strict)); fault != "" {
			param := fmt.Sprintf("tools[%d].function.parameters", i)
			return badRequest("Invalid schema for function '%s': %s", f.Name, fault).
				about(param, "invalid_function_parameters")
		}
	}
	return nil
}

func openAISchemaFault(text []byte, strict bool) string {
	atRoot := true
	return findFault(text, func(s schema) string {
		root := atRoot
		atRoot = false
		switch {
		case root && !s.is("object"):
			return fmt.Sprintf(`schema must be a JSON Schema of 'type: "object"', got 'type: "%v"'.`, s["type"])
		case root && s["properties"] == nil:
			return "In context=(), object schema missing properties."
		case s.is("array") && s["items"] == nil:
			return "In context=(), array schema missing items."
		case strict && s.isOpenObject():
			return "In context=(), 'additionalProperties' is required to be supplied and to be false."
		case strict && s.optionalProperty() != "":
			return "In context=(), 'required' is required to be supplied and to be an array including every key in " +
				"properties. Missing '" + s.optionalProperty() + "'."
		}
		return ""
	})
}
