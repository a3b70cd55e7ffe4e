package modeltest

import "net/http"

// DeepSeek serves its API with and without /v1, and wants reasoning_content back even when it was empty.
var DeepSeek = Profile{
	Name:        "DeepSeek",
	Model:       "deepseek-v4-flash",
	Key:         key,
	otherModels: []string{"deepseek-v4-pro"},
	thinks:      true,
	errorBody:   openAIError,
	routes: func(s *Server, routes *http.ServeMux) {
		d := completions()
		d.begin = func(t *turn) {
			flush(t.w, ": keep-alive\n\n")
			t.delta(object{"role": assistant, "content": nil, "reasoning_content": ""})
		}
		d.reasoning = reasoningContent
		d.end = endWithUsage
		handle := func(pattern string, handler http.HandlerFunc) {
			routes.HandleFunc(pattern, s.bearer(http.StatusUnauthorized, "Authentication Fails", handler))
		}
		for _, prefix := range []string{"", "/v1"} {
			handle("GET "+prefix+"/models", s.listModels(ownedBy("deepseek")))
			handle("POST "+prefix+"/chat/completions", s.completionsRoute(d))
		}
		handle("/", http.NotFound)
	},
	rules: []rule{
		knownModel(http.StatusBadRequest, "Model Not Exist: %s"),
		when(asksFor("json_schema"), badRequest("This response_format type is unavailable now")),
		when(omitsTheWordJSON, badRequest(
			"Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'.")),
		openAICallsAreAnswered,
		reasoningComesBack(reasoningContentIsIntact,
			badRequest("The `reasoning_content` in the thinking mode must be passed back to the API.")),
		fitsWindow("This model's maximum context length is %[2]d tokens. However, you requested %[1]d tokens.", ""),
	},
}

func reasoningContentIsIntact(s *Server, position int, turn message) bool {
	return turn.ReasoningContent != nil && s.hasSentReasoning(position, *turn.ReasoningContent)
}
