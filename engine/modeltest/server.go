// Package modeltest is a scripted model behind a real HTTP server. Start gives a lenient server that speaks both
// Ollama's protocol and OpenAI's. StartProfile gives one that has the rules and the behaviour of a real product.
package modeltest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Model is the one chat model that the lenient server has at first.
const Model = "scripted:latest"

// Server is a running model server.
type Server struct {
	URL     string
	profile Profile
	script  Script
	http    *httptest.Server

	mu            sync.Mutex
	calls         []Call
	refusals      []string
	models        []string
	sentReasoning map[int][]string // the reasoning that was sent, by the position of its turn
	windows       map[string]int   // the context size of each model that Ollama has loaded
	loads         int
	embedder      Embedder
	embedded      []string
}

// Start runs a lenient server until the test ends. Its address plus /openai is a server that is not Ollama.
func Start(tb testing.TB, script Script) *Server {
	tb.Helper()
	return StartProfile(tb, lenient, script)
}

// StartProfile runs a server until the test ends. Its URL has the form that the product tells its users to set.
func StartProfile(tb testing.TB, profile Profile, script Script) *Server {
	tb.Helper()
	s := &Server{
		profile:       profile,
		script:        script,
		models:        append(slices.Clone(profile.otherModels), profile.Model),
		sentReasoning: map[int][]string{},
		windows:       map[string]int{},
	}
	routes := http.NewServeMux()
	profile.routes(s, routes)
	s.http = httptest.NewServer(routes)
	tb.Cleanup(func() {
		s.Kill()
		s.http.Close()
	})
	s.URL = s.http.URL + profile.path
	return s
}

// StopListening refuses new connections, and leaves open those that it has.
func (s *Server) StopListening() { _ = s.http.Listener.Close() }

// Kill cuts off the calls in flight and refuses more, as if its process had died.
func (s *Server) Kill() {
	s.StopListening()
	s.http.CloseClientConnections()
}

// DeadURL returns the address of a server that has been shut down.
func DeadURL(tb testing.TB) string {
	tb.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	return server.URL
}

// SetModels replaces the models, largest first. One with "embed" in its name cannot chat.
func (s *Server) SetModels(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.models = names
}

func (s *Server) modelNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.models)
}

// Calls returns the calls so far, less those that broke a rule of the profile.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Count returns how many prompts so far held the text.
func (s *Server) Count(text string) int {
	return len(slices.DeleteFunc(s.Calls(), func(c Call) bool { return !strings.Contains(c.Prompt, text) }))
}

// Refusals returns what the server said to each request that broke a rule of the profile.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

type object = map[string]any

func encode(value any) []byte {
	text, _ := json.Marshal(value) // maps of plain values
	return text
}

// send writes a value as a line of JSON.
func send(w http.ResponseWriter, value any) {
	flush(w, string(encode(value))+"\n")
}

func flush(w http.ResponseWriter, text string) {
	_, _ = w.Write([]byte(text))
	_ = http.NewResponseController(w).Flush()
}
