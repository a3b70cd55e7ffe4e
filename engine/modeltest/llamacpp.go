package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
)

// LlamaCpp is llama-server, which has one model and answers to any name.
// It sends the arguments of a call as an object, as some of its builds do.
var LlamaCpp = Profile{
	Name:   "llama.cpp",
	Model:  "Qwen3-8B-Q4_K_M.gguf",
	thinks: true,
	errorBody: func(r *refusal) any {
		kind := cmp.Or(r.code, "invalid_request_error")
		return object{"error": object{"code": r.status, "message": r.message, "type": kind}}
	},
	routes: func(s *Server, routes *http.ServeMux) {
		d := completions()
		d.reasoning = reasoningContent
		d.call = func(t *turn, index int, call ToolCall) {
			whole := wholeCall(t.callID(index), call.Name, json.RawMessage(call.Arguments))
			whole["index"] = index
			t.delta(object{"tool_calls": []object{whole}})
		}
		routes.HandleFunc("GET /v1/models", s.listModels(ownedBy("llamacpp")))
		routes.HandleFunc("POST /v1/chat/completions", s.completionsRoute(d))
	},
	rules: []rule{
		fitsWindow("request (%d tokens) exceeds the available context size (%d tokens), try increasing it",
			"exceed_context_size_error"),
	},
}
