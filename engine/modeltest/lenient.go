package modeltest

import "net/http"

// lenient has no rules and does not think. It writes the least that a client can read.
var lenient = Profile{
	Model: Model,
	routes: func(s *Server, routes *http.ServeMux) {
		s.ollamaRoutes(routes)
		routes.HandleFunc("POST /api/chat", s.chat(ollamaDialect))
		routes.HandleFunc("GET /openai/v1/models", s.listModels(ownedBy("library")))
		routes.HandleFunc("POST /openai/v1/chat/completions", s.chat(minimalCompletions))
		routes.HandleFunc("POST /openai/v1/embeddings", s.embed)
	},
}

// minimalCompletions gives its calls no id, and ends without [DONE].
var minimalCompletions = dialect{
	reasoning: func(t *turn, chunk string) { t.bareDelta(object{"reasoning_content": chunk}) },
	text:      func(t *turn, chunk string) { t.bareDelta(object{"content": chunk}) },
	call: func(t *turn, index int, call ToolCall) {
		pieces := []object{{"name": call.Name}, {"arguments": call.Arguments[:1]}, {"arguments": call.Arguments[1:]}}
		for _, piece := range pieces {
			t.bareDelta(object{"tool_calls": []object{{"index": index, "function": piece}}})
		}
	},
	end: func(t *turn) {
		t.data(object{"choices": []object{{"finish_reason": t.stopReason()}}})
		t.data(object{"usage": object{"prompt_tokens": t.promptTokens, "completion_tokens": t.replyTokens()}})
	},
}

func (t *turn) bareDelta(delta object) { t.data(object{"choices": []object{{"delta": delta}}}) }
