package embedding

import (
	"context"
	"fmt"
	"time"

	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

const (
	// maxVectorWait is how long a search waits for its vector. The call goes on after that, since it may be loading
	// the model.
	maxVectorWait = 1500 * time.Millisecond
	// failureCooldown is how long after a failure searches do not call the model at all.
	failureCooldown    = 5 * time.Second
	maxCachedQuestions = 256
	maxQuestionBytes   = 1600
)

// question is a call for the vector of a search's text. Its vector and err may be read once done is closed.
type question struct {
	done   chan struct{}
	asked  time.Time
	vector []float32
	err    error
}

// EmbedQuestion returns the vector of a question. The caveat says why there is no vector, or what the stored
// vectors do not cover yet.
func (e *Embedder) EmbedQuestion(ctx context.Context, text string) (_ search.QuestionVector, caveat string) {
	vector, err := e.vectorOf(ctx, e.prefixes().question+search.Line(text, maxQuestionBytes))
	if err != nil {
		return search.QuestionVector{}, wordsOnlyCaveat(err)
	}
	if err := e.checkUsable(ctx, len(vector)); err != nil {
		return search.QuestionVector{}, wordsOnlyCaveat(err)
	}
	if status, _ := e.Status(ctx); status.Backlog > 0 { // if the store fails here, the search itself reports it
		caveat = fmt.Sprintf("%d texts are not embedded yet, and were searched by words only.", status.Backlog)
	}
	return search.QuestionVector{Vector: vector, Sketches: &e.sketches}, caveat
}

func wordsOnlyCaveat(cause error) string { return fmt.Sprintf("Searched by words only: %v.", cause) }

// unavailableError says why a search cannot use vectors for now.
type unavailableError string

func (e unavailableError) Error() string { return string(e) }

// checkUsable returns an error unless the stored vectors can be compared with a new vector of this size.
func (e *Embedder) checkUsable(ctx context.Context, dimensions int) error {
	state, err := e.Store.Embedding(ctx)
	switch {
	case err != nil:
		return err
	case state.Model != e.identity() || (state.Dimensions != 0 && state.Dimensions != dimensions):
		e.Feed.Publish(op.TopicMemory) // to wake Run
		return unavailableError("memory has not yet been embedded with " + e.Model)
	case !e.running(): // so nothing else loads the sketches
		return e.sketches.Sync(ctx, e.Store.View, false)
	case !e.sketches.Ready():
		return unavailableError("the vectors are still being loaded")
	}
	return nil
}

func (e *Embedder) vectorOf(ctx context.Context, text string) ([]float32, error) {
	if e.Model == "" {
		return nil, unavailableError("no embedding model is set")
	}
	q, err := e.ask(ctx, text)
	if err != nil {
		return nil, err
	}
	select {
	case <-q.done:
		return q.vector, q.err
	case <-time.After(time.Until(q.asked.Add(maxVectorWait))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The first select may have chosen the timer although the answer was there too.
	select {
	case <-q.done:
		return q.vector, q.err
	default:
		err = unavailableError(e.Model + " is slow to answer")
		e.setProblem(err)
		return nil, err
	}
}

// ask returns the cached call for a text, or starts a new call unless the model has just failed.
func (e *Embedder) ask(ctx context.Context, text string) (*question, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if q := e.questions[text]; q != nil && !q.isOutdated(int(e.dimensions.Load())) {
		return q, nil
	}
	if e.problem != nil && time.Since(e.failedAt) < failureCooldown {
		return nil, e.problem
	}
	if len(e.questions) >= maxCachedQuestions || e.questions == nil {
		e.questions = map[string]*question{}
	}
	q := &question{done: make(chan struct{}), asked: time.Now()}
	e.questions[text] = q
	if e.runCtx != nil {
		ctx = e.runCtx // so that the call outlives the search
	}
	go e.answer(ctx, q, text)
	return q, nil
}

// answer calls the model for a question. A failed question is dropped from the cache, so that it is asked again.
func (e *Embedder) answer(ctx context.Context, q *question, text string) {
	defer close(q.done)
	vectors, err := e.call(ctx, text)
	if err == nil {
		q.vector = vectors[0]
		return
	}
	q.err = err
	e.setProblem(err)
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.questions, text)
}

func (e *Embedder) running() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runCtx != nil
}

// isOutdated reports that the question has a vector of another size than the model last gave, as it does once the
// model's name has come to stand for another model.
func (q *question) isOutdated(dimensions int) bool {
	select {
	case <-q.done:
		return len(q.vector) != dimensions
	default:
		return false
	}
}
