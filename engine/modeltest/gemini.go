package modeltest

import (
	"net/http"
	"strings"
)

// Gemini is its OpenAI-compatible endpoint. It sends each call whole and without an index, ends a turn of calls with
// "stop", and counts its thinking only in the total.
var Gemini = Profile{
	Name:        "Gemini",
	Model:       "gemini-3-flash",
	Key:         key,
	path:        "/v1beta/openai/",
	otherModels: []string{"gemini-embedding-001", "gemini-3.1-pro", "imagen-4.0-generate-001"},
	thinks:      true,
	errorBody:   geminiError,
	routes: func(s *Server, routes *http.ServeMux) {
		handle := func(pattern string, handler http.HandlerFunc) {
			routes.HandleFunc(pattern, s.bearer(http.StatusBadRequest, "Please pass a valid API key", handler))
		}
		entry := func(name string) object { return ownedBy("google")("models/" + name) }
		handle("GET /v1beta/openai/models", s.listModels(entry))
		handle("POST /v1beta/openai/chat/completions", s.completionsRoute(geminiDialect))
	},
	rules: []rule{
		geminiModel,
		onlyFields("model messages tools tool_choice parallel_tool_calls stream stream_options temperature top_p "+
			"max_tokens max_completion_tokens reasoning_effort response_format extra_body", geminiUnknownField),
		geminiTools,
		when(func(r *request) bool { return len(r.Tools) > 0 && r.ResponseFormat.Type != "" },
			badRequest("Function calling with a response mime type: 'application/json' is unsupported")),
		callsAreAnswered("Please ensure that the number of function response parts is equal to the number of "+
			"function call parts of the function call turn. (%s)",
			"GenerateContentRequest.contents.parts.function_response.name: Name cannot be empty. (%s)"),
		reasoningComesBack(signatureIsIntact, badRequest("Function call is missing a thought_signature in "+
			"functionCall parts. This is required for tools to work correctly, and missing thought_signature may "+
			"lead to degraded model performance.")),
		fitsWindow("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", ""),
	},
}

var geminiDialect = dialect{
	contentType: eventStream,
	text:        func(t *turn, chunk string) { t.delta(object{"role": assistant, "content": chunk}) },
	call: func(t *turn, index int, call ToolCall) {
		whole := wholeCall(t.callID(index), call.Name, call.Arguments)
		if index == 0 { // of the calls in a turn, only the first is signed
			whole["extra_content"] = object{"google": object{"thought_signature": signature(t.position)}}
		}
		t.delta(object{"role": assistant, "tool_calls": []object{whole}})
	},
	end: func(t *turn) {
		var usage object
		if t.request.StreamOptions.IncludeUsage {
			total := t.promptTokens + t.replyTokens()
			usage = object{"prompt_tokens": t.promptTokens, "completion_tokens": t.textTokens, "total_tokens": total}
		}
		t.chunk(choice(object{"role": assistant}, t.stopReason()), usage)
		t.done()
	},
}

// geminiError is a list of one error.
func geminiError(r *refusal) any {
	statuses := map[int]string{
		http.StatusBadRequest:      "INVALID_ARGUMENT",
		http.StatusNotFound:        "NOT_FOUND",
		http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}
	return []object{{"error": object{"code": r.status, "message": r.message, "status": statuses[r.status]}}}
}

// geminiModel takes a name with or without the prefix that it has in the list.
func geminiModel(r *request) *refusal {
	r.Model = strings.TrimPrefix(r.Model, "models/")
	const format = "models/%s is not found for API version v1main, or is not supported for generateContent."
	return knownModel(http.StatusNotFound, format)(r)
}

func geminiUnknownField(field string) *refusal {
	return badRequest("Invalid JSON payload received. Unknown name %q: Cannot find field.", field)
}

func geminiTools(r *request) *refusal {
	unknown := func(s schema) string { return s.firstOf("$schema", "const", "examples", "propertyNames") }
	for i, declared := range r.Tools {
		if keyword := findFault(declared.Function.Parameters, unknown); keyword != "" {
			return badRequest("Invalid JSON payload received. Unknown name %q at "+
				"'tools[0].function_declarations[%d].parameters': Cannot find field.", keyword, i)
		}
	}
	return nil
}

func signatureIsIntact(_ *Server, position int, turn message) bool {
	return turn.ToolCalls[0].ExtraContent.Google.ThoughtSignature == signature(position)
}
