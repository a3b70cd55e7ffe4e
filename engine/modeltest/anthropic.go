package modeltest

import (
	"net/http"
	"slices"
	"strings"
)

// Anthropic is its OpenAI-compatible endpoint, which hides the model's thinking.
// The list of models belongs to its own API, and wants that API's headers.
var Anthropic = Profile{
	Name:        "Anthropic",
	Model:       "claude-sonnet-5",
	Key:         key,
	path:        "/v1/",
	otherModels: []string{"claude-opus-5", "claude-haiku-4-5"},
	thinks:      true,
	errorBody:   openAIError,
	routes: func(s *Server, routes *http.ServeMux) {
		d := completions()
		d.call = callInPieces("toolu_")
		chat := s.bearer(http.StatusUnauthorized, "Invalid Anthropic API Key", s.completionsRoute(d))
		routes.HandleFunc("POST /v1/chat/completions", chat)
		routes.HandleFunc("GET /v1/models", s.anthropicModels)
	},
	rules: []rule{
		knownModel(http.StatusNotFound, "model: %s"),
		when(setsTemperature, badRequest("`temperature` is deprecated for this model.")),
		when(asksFor("json_object"), badRequest("response_format.type: Input should be 'json_schema'")),
		anthropicFormat,
		when(hasBlankMessage, badRequest("messages: text content blocks must be non-empty")),
		when(hasCallsButNoTools, badRequest(
			"Requests which include `tool_use` or `tool_result` blocks must define `tools`.")),
		callsAreAnswered("messages: `tool_use` ids were found without `tool_result` blocks immediately after: %s.",
			"messages: unexpected `tool_use_id` found in `tool_result` blocks: %s."),
		fitsWindow("prompt is too long: %d tokens > %d maximum", ""),
	},
}

func (s *Server) anthropicModels(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, kind, message string) {
		body := object{"type": "error", "error": object{"type": kind, "message": message}}
		s.refuse(w, &refusal{status: status, message: message, body: body})
	}
	switch {
	case r.Header.Get("X-Api-Key") != key:
		refuse(http.StatusUnauthorized, "authentication_error", "Invalid bearer token")
	case r.Header.Get("Anthropic-Version") == "":
		refuse(http.StatusBadRequest, "invalid_request_error", "anthropic-version: header is required")
	default:
		s.listModels(func(name string) object { return object{"type": "model", "id": name} })(w, r)
	}
}

func anthropicFormat(r *request) *refusal {
	format := r.ResponseFormat.JSONSchema
	switch {
	case r.ResponseFormat.Type != "json_schema":
		return nil
	case format.Strict == nil:
		return badRequest("response_format.json_schema.strict: Field required")
	case !*format.Strict:
		return badRequest("response_format.json_schema.strict: Input should be True")
	}
	if fault := findFault(format.Schema, anthropicSchemaFault); fault != "" {
		return badRequest("response_format.json_schema.schema: %s", fault)
	}
	return nil
}

func anthropicSchemaFault(s schema) string {
	bound := s.firstOf("maximum", "minimum")
	switch {
	case s.isOpenObject():
		return "For 'object' type, 'additionalProperties' must be explicitly set to false"
	case bound != "":
		return "For 'integer' type, property '" + bound + "' is not supported"
	case s["maxItems"] != nil:
		return "For 'array' type, property 'maxItems' is not supported"
	}
	return ""
}

func hasBlankMessage(r *request) bool {
	blank := func(m message) bool { return m.Role == user && strings.TrimSpace(m.Content.text) == "" }
	return hasEmptyTurn(r) || slices.ContainsFunc(r.Messages, blank)
}

func hasCallsButNoTools(r *request) bool {
	return len(r.Tools) == 0 && slices.ContainsFunc(r.Messages, func(m message) bool { return len(m.ToolCalls) > 0 })
}
