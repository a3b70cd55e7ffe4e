package modeltest

import (
	"net/http"
	"strings"
)

// ollamaRoutes adds all of Ollama's routes but the one for chat.
func (s *Server) ollamaRoutes(routes *http.ServeMux) {
	routes.HandleFunc("GET /api/version", func(w http.ResponseWriter, _ *http.Request) {
		send(w, object{"version": "0.24.0"})
	})
	routes.HandleFunc("GET /api/tags", s.tags)
	routes.HandleFunc("GET /api/ps", s.running)
	routes.HandleFunc("POST /api/show", s.show)
	routes.HandleFunc("POST /api/pull", s.pull)
	routes.HandleFunc("POST /api/embed", s.embed)
}

// Load has Ollama hold a model with a context size, as a request from another client would.
func (s *Server) Load(model string, window int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.windows[model] != window {
		s.windows[model] = window
		s.loads++
	}
}

// Loads returns how often Ollama has loaded a model, which it does again whenever the context size changes.
func (s *Server) Loads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loads
}

func (s *Server) tags(w http.ResponseWriter, _ *http.Request) {
	names := s.modelNames()
	models := []object{}
	for i, name := range names {
		models = append(models, object{"name": name, "model": name, "digest": name, "size": (len(names) - i) << 30})
	}
	send(w, object{"models": models})
}

func (s *Server) running(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	models := []object{}
	for name, window := range s.windows {
		models = append(models, object{"name": name, "model": name, "context_length": window})
	}
	send(w, object{"models": models})
}

func (s *Server) show(w http.ResponseWriter, r *http.Request) {
	capabilities := []string{"completion"}
	if strings.Contains(read(r).Model, "embed") {
		capabilities = []string{"embedding"}
	} else if s.profile.thinks {
		capabilities = append(capabilities, "tools", "thinking")
	}
	send(w, object{"capabilities": capabilities})
}

func (s *Server) pull(w http.ResponseWriter, r *http.Request) {
	name := read(r).Model
	if strings.Contains(name, "missing") {
		send(w, object{"error": "pull model manifest: file does not exist"})
		return
	}
	send(w, object{"status": "pulling weights", "total": 1000, "completed": 1000})
	s.mu.Lock()
	s.models = append(s.models, name)
	s.mu.Unlock()
	send(w, object{"status": "success"})
}
