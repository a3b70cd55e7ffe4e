package modeltest

import (
	"fmt"
	"net/http"
)

// LMStudio answers a route that it does not have with a 200 and an error.
var LMStudio = Profile{
	Name:        "LM Studio",
	Model:       "qwen/qwen3-8b",
	path:        "/v1",
	otherModels: []string{"text-embedding-nomic-embed-text-v1.5"},
	thinks:      true,
	errorBody:   bareError,
	routes: func(s *Server, routes *http.ServeMux) {
		d := completions()
		d.reasoning = reasoningContent
		d.call = callInPieces("")
		routes.HandleFunc("GET /v1/models", s.listModels(ownedBy("organization_owner")))
		routes.HandleFunc("POST /v1/chat/completions", s.completionsRoute(d))
		routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			send(w, object{"error": fmt.Sprintf("Unexpected endpoint or method. (%s %s)", r.Method, r.URL.Path)})
		})
	},
	rules: []rule{
		knownModel(http.StatusBadRequest, "Invalid model identifier %q. Please specify a valid downloaded model."),
		when(asksFor("json_object"), badRequest("'response_format.type' must be 'json_schema' or 'text'")),
		fitsWindow("Trying to keep the first %d tokens when context the overflows. However, the model is loaded with "+
			"context length of only %d tokens, which is not enough.", ""),
	},
}

func bareError(r *refusal) any { return object{"error": r.message} }
