package modeltest

import (
	"net/http"
	"slices"
)

// OpenRouterCost is what OpenRouter says that each call cost, in dollars.
const OpenRouterCost = 0.25

// OpenRouter stands in front of a Gemini model. It lists its models to anybody, reports the cost of each call, and
// puts the cause of a provider's error in metadata.raw.
var OpenRouter = Profile{
	Name:        "OpenRouter",
	Model:       "google/gemini-3-flash",
	Key:         key,
	path:        "/api/v1",
	otherModels: []string{"anthropic/claude-opus-5", "openai/gpt-5-mini", "mistralai/mistral-small"},
	thinks:      true,
	errorBody:   func(r *refusal) any { return object{"error": object{"message": r.message, "code": r.status}} },
	routes: func(s *Server, routes *http.ServeMux) {
		entry := func(name string) object {
			pricing := object{"prompt": "0.0000005", "completion": "0.000003"}
			return object{"id": name, "name": name, "context_length": WindowTokens, "pricing": pricing}
		}
		routes.HandleFunc("GET /api/v1/models", s.listModels(entry))
		chat := s.completionsRoute(openRouterDialect)
		routes.HandleFunc("POST /api/v1/chat/completions", s.bearer(http.StatusUnauthorized, "User not found.", chat))
	},
	rules: []rule{
		knownModel(http.StatusBadRequest, "%s is not a valid model ID"),
		openAICallsAreAnswered,
		reasoningComesBack(reasoningDetailsAreIntact,
			providerError("Gemini models require OpenRouter reasoning details to be preserved in each request.")),
		fitsWindow("This endpoint's maximum context length is %[2]d tokens. "+
			"However, you requested about %[1]d tokens.", ""),
	},
}

const encryptedDetail = "reasoning.encrypted"

// openRouterDialect streams the reasoning twice: as text, and as details that all have the index 0.
var openRouterDialect = dialect{
	contentType: eventStream,
	begin:       func(t *turn) { flush(t.w, ": OPENROUTER PROCESSING\n\n") },
	reasoning: func(t *turn, chunk string) {
		detail := object{"type": "reasoning.text", "text": chunk, "format": "google-gemini-v1", "index": 0}
		t.delta(object{"role": assistant, "content": "", "reasoning": chunk, "reasoning_details": []object{detail}})
	},
	text: func(t *turn, chunk string) {
		t.delta(object{"role": assistant, "content": chunk, "reasoning": nil, "reasoning_details": []object{}})
	},
	call: func(t *turn, index int, call ToolCall) {
		callInPieces("tool_")(t, index, call)
		if index == 0 {
			detail := object{"type": encryptedDetail, "id": "tool_" + t.callID(0), "data": signature(t.position)}
			detail["index"] = 0
			t.delta(object{"content": "", "reasoning_details": []object{detail}})
		}
	},
	end: func(t *turn) {
		t.chunk(choice(object{"content": ""}, t.finishReason()), nil)
		usage := t.usage()
		usage["cost"] = OpenRouterCost
		t.chunk(choice(object{"content": ""}, ""), usage)
		t.done()
	},
}

func providerError(cause string) *refusal {
	refused := badRequest("%s", cause)
	metadata := object{"raw": cause, "provider_name": "Google"}
	refused.body = object{"error": object{"message": "Provider returned error", "code": 400, "metadata": metadata}}
	return refused
}

func reasoningDetailsAreIntact(_ *Server, position int, turn message) bool {
	return slices.Contains(turn.ReasoningDetails, struct{ Type, Data string }{encryptedDetail, signature(position)})
}
