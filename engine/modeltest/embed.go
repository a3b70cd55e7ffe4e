package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
)

// Embedder gives a text its vector, or else the status that refuses the whole call. It may block until ctx is done.
type Embedder func(ctx context.Context, model, text string) (vector []float32, status int)

// SetEmbedder scripts the embedding models. Until then there is none.
func (s *Server) SetEmbedder(embedder Embedder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.embedder = embedder
}

// Embedded returns the texts that have been given a vector.
func (s *Server) Embedded() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.embedded)
}

// embed answers in both protocols at once, and in OpenAI's with the last text first.
func (s *Server) embed(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Model string
		Input []string
	}
	_ = json.NewDecoder(r.Body).Decode(&body) // an empty request gets an empty reply
	s.mu.Lock()
	embedder := s.embedder
	s.mu.Unlock()
	var (
		vectors [][]float32
		data    []object
	)
	for i, text := range body.Input {
		var vector []float32
		status := http.StatusNotFound
		if embedder != nil {
			vector, status = embedder(r.Context(), body.Model, text)
		}
		if vector == nil {
			w.WriteHeader(cmp.Or(status, http.StatusInternalServerError))
			send(w, object{"error": "model says no"})
			return
		}
		vectors = append(vectors, vector)
		data = slices.Insert(data, 0, object{"index": i, "embedding": vector})
	}
	s.mu.Lock()
	s.embedded = append(s.embedded, body.Input...)
	s.mu.Unlock()
	if r.URL.Path == "/api/embed" {
		send(w, object{"embeddings": vectors})
	} else {
		send(w, object{"data": data})
	}
}
