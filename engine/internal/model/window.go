package model

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	ollama "github.com/ollama/ollama/api"
)

const (
	// minWindow is the smallest context that Ollama picks for itself.
	minWindow = 4096
	// replyRoom is the tokens left for a reply that has no cap. A reply that needs more raises the window.
	replyRoom = 1024
	// windowFreshness is how long Ollama's report on a loaded model is trusted.
	windowFreshness = time.Second
)

// errWindowRaised asks for the request again, since it ran out of a context that is now larger.
var errWindowRaised = errors.New("the context window was raised")

// windows chooses the context window of each call to Ollama.
//
// Ollama loads a model again whenever its window changes. So a call uses the window that the model is loaded with,
// whoever chose it, or leaves the choice to Ollama. The window is raised only for a call that does not fit.
type windows struct {
	client *ollama.Client
	// largest bounds what Mimir asks for. isChosen says that the user set it.
	largest  int
	isChosen bool

	mu      sync.Mutex
	byModel map[string]*window
}

type window struct {
	// tokens is zero while the choice is left to Ollama.
	tokens    int
	calls     int
	checkedAt time.Time
}

// acquire returns the window for a call of this many tokens, or zero to leave it to Ollama. Call release afterwards.
func (w *windows) acquire(ctx context.Context, model string, needed int) (tokens int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.byModel[model]
	if current == nil {
		current = &window{}
		w.byModel[model] = current
	}
	// While calls are in flight, Ollama may still show the window that one of them is about to replace.
	if current.calls == 0 && time.Since(current.checkedAt) > windowFreshness {
		current.tokens = cmp.Or(w.loaded(ctx, model), current.tokens)
		current.checkedAt = time.Now()
	}
	current.calls++
	if needed > cmp.Or(current.tokens, minWindow) || (current.tokens == 0 && w.isChosen) {
		current.tokens = max(current.tokens, w.sizeFor(needed))
	}
	return current.tokens
}

func (w *windows) release(model string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byModel[model].calls--
}

// raise makes the model's window larger than one that ran out, and reports whether it could.
func (w *windows) raise(model string, exhausted, needed int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	current := w.byModel[model]
	current.tokens = max(current.tokens, exhausted, w.sizeFor(max(needed, 2*exhausted)))
	current.checkedAt = time.Now()
	return current.tokens > exhausted
}

// sizeFor returns a window for this many tokens, as far as that is allowed.
func (w *windows) sizeFor(needed int) int {
	tokens := minWindow
	for tokens < needed {
		tokens *= 2
	}
	return min(tokens, w.largest)
}

// loaded returns the window that a model is loaded with, or zero.
func (w *windows) loaded(ctx context.Context, model string) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	running, err := w.client.ListRunning(ctx)
	if err != nil {
		return 0 // the call itself will show what is wrong
	}
	for _, m := range running.Models {
		if isNameOf(model, m.Name) {
			return m.ContextLength
		}
	}
	return 0
}
