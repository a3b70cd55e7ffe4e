package embedding

import (
	"context"
	"fmt"
	"time"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

const (
	// patience is how long a search waits for its vector. The call goes on, which may be loading the model.
	patience = 1500 * time.Millisecond
	// rest is how long after a failure no search waits at all.
	rest          = 5 * time.Second
	keptQuestions = 256
	questionBytes = 1600
)

// question is a vector that has been asked for.
type question struct {
	done   chan struct{}
	asked  time.Time
	vector []float32
	fault  error
}

// Meaning returns a question as a vector, or else none. The caveat says why not, or what the vectors do not cover.
func (e *Embedder) Meaning(ctx context.Context, text string) (_ search.Meaning, caveat string) {
	vector, err := e.vectorOf(ctx, e.cues().question+search.Line(text, questionBytes))
	if err == nil {
		err = e.usable(ctx, len(vector))
	}
	if err != nil {
		return search.Meaning{}, fmt.Sprintf("Searched by words only: %v.", err)
	}
	if status, _ := e.Status(ctx); status.Backlog > 0 { // a search that cannot read will say so
		caveat = fmt.Sprintf("%d texts are not embedded yet, and were searched by words only.", status.Backlog)
	}
	return search.Meaning{Vector: vector, Sketches: &e.sketches}, caveat
}

type excuse string

func (e excuse) Error() string { return string(e) }

func (e *Embedder) usable(ctx context.Context, dimensions int) error {
	state, err := e.Store.Embedding(ctx)
	switch {
	case err != nil:
		return err
	case state.Model != e.identity() || state.Dimensions != 0 && state.Dimensions != dimensions:
		e.Feed.Publish(op.TopicMemory) // which wakes the queue
		return excuse("memory is yet to be embedded with " + e.Model)
	case !e.running():
		return e.sketches.Sync(ctx, e.Store.View, false)
	case !e.sketches.Ready():
		return excuse("the vectors are still being loaded")
	}
	return nil
}

func (e *Embedder) vectorOf(ctx context.Context, text string) ([]float32, error) {
	if e.Model == "" {
		return nil, excuse("no embedding model is set")
	}
	q, err := e.ask(ctx, text)
	if err != nil {
		return nil, err
	}
	select {
	case <-q.done:
		return q.vector, q.fault
	case <-time.After(time.Until(q.asked.Add(patience))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-q.done:
		return q.vector, q.fault
	default:
		err = excuse(e.Model + " is slow to answer")
		e.note(err)
		return nil, err
	}
}

// ask starts the call for a question, unless it was asked lately or the model is resting.
func (e *Embedder) ask(ctx context.Context, text string) (*question, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if q := e.questions[text]; q != nil {
		return q, nil
	}
	if e.problem != nil && time.Since(e.failedAt) < rest {
		return nil, e.problem
	}
	if len(e.questions) >= keptQuestions || e.questions == nil {
		e.questions = map[string]*question{}
	}
	q := &question{done: make(chan struct{}), asked: time.Now()}
	e.questions[text] = q
	if e.life != nil {
		ctx = e.life
	}
	go func() {
		defer close(q.done)
		vectors, err := e.call(ctx, text)
		if q.fault = err; err == nil {
			q.vector = vectors[0]
			return
		}
		e.note(err)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.questions, text)
	}()
	return q, nil
}

func (e *Embedder) running() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.life != nil
}
