package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// OllamaWindow is the context size that Ollama picks for a request that names none.
const OllamaWindow = 32768

// Ollama is its own API with a model that thinks. The real server takes a conversation whose thinking is missing, and
// the model then does worse. This one refuses it, so that a test can tell.
var Ollama = Profile{
	Name:      "Ollama",
	Model:     "qwen3:8b",
	thinks:    true,
	errorBody: bareError,
	routes: func(s *Server, routes *http.ServeMux) {
		s.ollamaRoutes(routes)
		routes.HandleFunc("POST /api/chat", s.chat(ollamaDialect))
	},
	rules: []rule{
		knownModel(http.StatusNotFound, "model '%s' not found"),
		eachCall(argumentsAreAnObject),
		reasoningComesBack(thinkingIsIntact, badRequest("the thinking of a turn did not come back with its calls")),
		loadWithinWindow,
	},
}

var ollamaDialect = dialect{
	contentType: "application/x-ndjson",
	reasoning:   func(t *turn, chunk string) { t.ollamaMessage(object{"content": "", "thinking": chunk}) },
	text:        func(t *turn, chunk string) { t.ollamaMessage(object{"content": chunk}) },
	call: func(t *turn, index int, call ToolCall) {
		function := object{"index": index, "name": call.Name, "arguments": json.RawMessage(call.Arguments)}
		t.ollamaMessage(object{"tool_calls": []object{{"function": function}}})
	},
	end: func(t *turn) {
		send(t.w, object{
			"done":              true,
			"done_reason":       t.stopReason(),
			"prompt_eval_count": t.promptTokens,
			"eval_count":        t.replyTokens(),
		})
	},
}

func (t *turn) ollamaMessage(message object) { send(t.w, object{"message": message}) }

func argumentsAreAnObject(call sentCall) *refusal {
	var arguments object
	if json.Unmarshal(call.Function.Arguments, &arguments) != nil {
		return badRequest("Value looks like object, but can't find closing '}' symbol")
	}
	return nil
}

func thinkingIsIntact(s *Server, position int, turn message) bool {
	return s.hasSentReasoning(position, turn.Thinking)
}

// loadWithinWindow loads the model with the context size of the request, which the prompt then has to fit.
func loadWithinWindow(r *request) *refusal {
	window := cmp.Or(r.Options.Context, OllamaWindow)
	r.server.Load(r.Model, window)
	if r.call().promptTokens() > min(window, WindowTokens) {
		return badRequest("the input length exceeds the context length")
	}
	return nil
}
