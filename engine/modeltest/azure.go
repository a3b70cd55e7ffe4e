package modeltest

import "net/http"

const deployment = "team-chat"

// Azure is one of OpenAI's reasoning models at a classic address. The deployment's name says nothing of the model,
// and is not in the list of models.
var Azure = Profile{
	Name:      "Azure",
	Model:     deployment,
	Key:       key,
	path:      "/openai/deployments/" + deployment + "?api-version=2025-04-01-preview",
	thinks:    true,
	rules:     reasoningModelRules,
	errorBody: openAIError,
	routes: func(s *Server, routes *http.ServeMux) {
		d := completions()
		d.begin = func(t *turn) {
			filtered := []object{{"prompt_index": 0, "content_filter_results": object{}}}
			t.data(object{"id": "", "object": "", "choices": []object{}, "prompt_filter_results": filtered})
			completions().begin(t)
		}
		catalog := func(w http.ResponseWriter, _ *http.Request) {
			send(w, object{"object": "list", "data": []object{{"id": "dall-e-3"}, {"id": "gpt-4o"}, {"id": "gpt-5"}}})
		}
		routes.HandleFunc("POST /openai/deployments/"+deployment+"/chat/completions", s.azure(s.completionsRoute(d)))
		routes.HandleFunc("GET /openai/models", s.azure(catalog))
		routes.HandleFunc("/", azureNotFound)
	},
}

// azure lets through the requests that have a version of the API, and the key in Azure's own header.
func (s *Server) azure(next http.HandlerFunc) http.HandlerFunc {
	const denied = "Access denied due to invalid subscription key or wrong API endpoint."
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Get("api-version") == "":
			azureNotFound(w, r)
		case r.Header.Get("Api-Key") != key:
			s.refuse(w, &refusal{status: http.StatusUnauthorized, message: denied, code: "401"})
		default:
			next(w, r)
		}
	}
}

func azureNotFound(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotFound)
	send(w, object{"error": object{"code": "404", "message": "Resource not found"}})
}
