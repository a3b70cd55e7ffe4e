package modeltest

import (
	"fmt"
	"net/http"
)

// The sizes that all profiles share.
const (
	// ThinkingTokens is how long a model thinks by default: more than the caps that clients commonly send.
	ThinkingTokens = 4200
	// WindowTokens is the longest prompt that a model takes. Each word is a token.
	WindowTokens = 20000
)

// key is the one that every hosted profile takes.
const key = "key-of-the-profile"

// Profile is the rules and the behaviour of one product, as its documentation and its users report them.
type Profile struct {
	Name string
	// Model and Key are what a user has to set, beside the server's URL.
	Model, Key string

	path        string   // what follows the host in the URL
	otherModels []string // listed before Model
	thinks      bool
	routes      func(*Server, *http.ServeMux)
	rules       []rule             // of its chat route, in the order that they are checked
	errorBody   func(*refusal) any // nil only for the lenient server
}

// Profiles returns a profile of each product, and of each kind of model that has rules of its own.
func Profiles() []Profile {
	return []Profile{
		OpenAI, OpenAIToolsWithoutReasoning, OpenAIToolsThroughResponses, OpenAIResponsesOnly,
		Azure, Anthropic, Gemini, DeepSeek, OpenRouter, Mistral, LMStudio, LlamaCpp, Ollama,
	}
}

// rule returns the refusal of a request that breaks it, or nil.
type rule func(*request) *refusal

// refusal is an error before it is put in a product's own shape.
type refusal struct {
	status      int
	message     string
	param, code string
	body        any // when set, it is sent as it is
}

func badRequest(format string, values ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, values...)}
}

// about names the parameter at fault, and the kind of fault.
func (r *refusal) about(param, code string) *refusal {
	r.param = param
	r.code = code
	return r
}

func (r *refusal) withStatus(status int) *refusal {
	r.status = status
	return r
}

func firstBroken(rules []rule, r *request) *refusal {
	for _, check := range rules {
		if refused := check(r); refused != nil {
			return refused
		}
	}
	return nil
}

// refuse answers a request that broke a rule.
func (s *Server) refuse(w http.ResponseWriter, refused *refusal) {
	s.mu.Lock()
	s.refusals = append(s.refusals, refused.message)
	s.mu.Unlock()
	body := refused.body
	if body == nil {
		body = s.profile.errorBody(refused)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refused.status)
	send(w, body)
}

// bearer lets through the requests that have the key as a bearer token.
func (s *Server) bearer(status int, message string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			s.refuse(w, &refusal{status: status, message: message})
			return
		}
		next(w, r)
	}
}

// listModels answers with a list in OpenAI's form, each entry made from a model's name.
func (s *Server) listModels(entry func(name string) object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		entries := []object{}
		for _, name := range s.modelNames() {
			entries = append(entries, entry(name))
		}
		send(w, object{"object": "list", "data": entries})
	}
}

func ownedBy(owner string) func(string) object {
	return func(name string) object { return object{"id": name, "object": "model", "owned_by": owner} }
}

// orNull is how JSON says that a text is absent.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
