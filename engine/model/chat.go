package model

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// Request is one prompt for one model. Its JSON goes to workers.
type Request struct {
	// Run is whose turn the call takes. Step is the same for the same attempt after a restart, and for no other.
	Run    string `json:"run"`
	Step   string `json:"step"`
	Model  string `json:"model"`
	System string `json:"system,omitempty"`
	Prompt string `json:"prompt"`
	// Turns is the conversation after the prompt, and Tools what the model may call.
	Turns       []Turn  `json:"turns,omitempty"`
	Tools       []Tool  `json:"tools,omitempty"`
	Temperature float64 `json:"temperature"`
	JSON        bool    `json:"json,omitempty"`
	// Schema is a JSON Schema that the server is asked to hold the reply to.
	Schema    json.RawMessage `json:"schema,omitempty"`
	MaxTokens int             `json:"max_tokens"`
	// AllowTruncated accepts a reply that the token cap cut short.
	AllowTruncated bool `json:"allow_truncated,omitempty"`
	// Timeout bounds the whole call. When it is zero, only silence is timed.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Reply is an answer, as far as it has come. Its JSON comes from workers.
type Reply struct {
	Answer    string     `json:"answer"`
	Reasoning string     `json:"reasoning,omitempty"`
	Calls     []ToolCall `json:"calls,omitempty"`
	// Note says what the call waits for, where that is not plain.
	Note string `json:"note,omitempty"`
	// Priced says that Cost is known, even if it is zero.
	Priced bool `json:"priced,omitempty"`
	api.Usage
}

// Observer is told of each change in a call, the last one included, whether or
// not the call succeeds.
type Observer func(api.StepStatus, Reply)

// chunk is one piece of a stream, in no provider's terms.
type chunk struct {
	text, reasoning string
	calls           []callPiece
	done, cutShort  bool
	promptTokens    int
	replyTokens     int
	generating      time.Duration // as the server timed it, if it did
}

// patience is how long a server may say nothing.
type patience struct{ firstToken, betweenTokens time.Duration }

// The first token may wait for a large model to load and read a long prompt on a CPU.
var defaultPatience = patience{firstToken: 10 * time.Minute, betweenTokens: 2 * time.Minute}

func (e *Endpoint) chat(ctx context.Context, request Request, observe Observer) (Reply, error) {
	observe(api.StepWaiting, Reply{})
	c := &call{endpoint: e, request: request, observe: observe, sent: time.Now()}
	watched, stop := c.watch(ctx)
	defer stop()
	p, err := e.provider(watched)
	if err == nil {
		err = p.chat(watched, request, c.receive)
	}
	switch {
	case ctx.Err() != nil:
		return Reply{}, context.Cause(ctx)
	case !c.done && watched.Err() != nil:
		err = context.Cause(watched)
	case c.done:
		err = c.verdict() // whatever became of the connection afterwards
	case err != nil:
		err = e.explain(err, request.Model)
	default:
		err = errBrokenStream()
	}
	e.ended(c, err)
	if err != nil {
		return Reply{}, err
	}
	return c.reply(), nil
}

// call is one request in flight.
type call struct {
	endpoint *Endpoint
	request  Request
	observe  Observer

	text           thinkSplitter
	reasoning      trimmedText
	pieces         []callPiece
	usage          api.Usage
	chunks, size   int
	done, cutShort bool
	generating     time.Duration

	// The times are guarded by the endpoint's lock.
	sent, first, last time.Time
}

// watch returns a context that ends when the call has taken too long.
func (c *call) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	if limit := c.request.Timeout; limit > 0 {
		return context.WithTimeoutCause(ctx, limit,
			op.Transientf(api.CodeTimeout, "the model did not finish within %s; raise the node's timeout_ms", limit))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			left, silence := c.patienceLeft()
			if left <= 0 {
				cancel(op.Transientf(api.CodeTimeout, "the model said nothing for %s; check that its server is healthy, or set the node's timeout_ms", silence))
				return
			}
			select {
			case <-time.After(min(left, c.endpoint.patience.betweenTokens)):
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (c *call) patienceLeft() (left, allowed time.Duration) {
	e := c.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if !c.first.IsZero() {
		return e.patience.betweenTokens - time.Since(c.last), e.patience.betweenTokens
	}
	since := c.sent
	if e.status.Provider == Ollama && e.lastWord.After(since) {
		since = e.lastWord // it is waiting its turn at a server that is alive
	}
	return e.patience.firstToken - time.Since(since), e.patience.firstToken
}

func (c *call) receive(next chunk) error {
	for _, piece := range next.calls {
		c.pieces, c.size = append(c.pieces, piece), c.size+len(piece.arguments)+1
	}
	if c.size += len(next.text) + len(next.reasoning); c.size > graph.MaxBytes {
		return op.Errorf(op.CodeTooLarge, "the reply passed the limit of 4 MiB")
	}
	c.text.write(next.text)
	c.reasoning.write(next.reasoning)
	c.done, c.cutShort = c.done || next.done, c.cutShort || next.cutShort
	c.usage.PromptTokens = cmp.Or(next.promptTokens, c.usage.PromptTokens)
	c.usage.CompletionTokens = cmp.Or(next.replyTokens, c.usage.CompletionTokens)
	c.generating = cmp.Or(next.generating, c.generating)
	if next.text != "" || next.reasoning != "" || next.calls != nil {
		c.chunks++
		c.endpoint.heard(c)
	}
	if c.chunks > 0 || c.done {
		c.observe(api.StepStreaming, c.reply())
	}
	return nil
}

func (c *call) reply() Reply {
	answer, thought := c.text.split(c.done)
	reply := Reply{Answer: answer, Reasoning: cmp.Or(thought, c.reasoning.String()), Usage: c.usage}
	if c.done { // joining these at each chunk would copy all that came before
		reply.Reasoning = strings.TrimSpace(c.reasoning.untrimmed() + thought)
		reply.Calls = assemble(c.pieces)
	}
	// Until the server counts them, a chunk stands for a token in the speed alone.
	tokens, took := cmp.Or(c.usage.CompletionTokens, c.chunks-1), cmp.Or(c.generating, c.last.Sub(c.first))
	if took > 50*time.Millisecond {
		reply.TokensPerSecond = float64(int(10*float64(tokens)/took.Seconds())) / 10
	}
	return reply
}

// verdict says what is wrong with a reply that the server calls finished.
func (c *call) verdict() error {
	reply := c.reply()
	switch cut := c.cutShort && (!c.request.AllowTruncated || reply.Answer == ""); {
	case cut && 0 < reply.CompletionTokens && reply.CompletionTokens < c.request.MaxTokens:
		return op.Errorf(api.CodeReplyTruncated, "the reply was cut after %d tokens, when it and the prompt filled the context of %s; shorten the prompt, or use a larger context",
			reply.CompletionTokens, c.request.Model)
	case cut && reply.Answer == "" && reply.Reasoning != "":
		return op.Errorf(api.CodeReplyTruncated, "the model spent its cap of %d tokens on reasoning; raise the node's max_tokens", c.request.MaxTokens)
	case cut:
		return op.Errorf(api.CodeReplyTruncated, "the reply was cut at its cap of %d tokens; raise the node's max_tokens, or set config.allow_truncated", c.request.MaxTokens)
	case reply.Answer == "" && reply.Calls == nil:
		return op.Transientf(api.CodeEmptyReply, "%s gave an empty answer; reword the prompt, or give the node a config.retry", c.request.Model)
	}
	return nil
}

func (e *Endpoint) heard(c *call) {
	e.update(func(s *api.Endpoint) {
		c.last = time.Now()
		if e.lastWord = c.last; c.first.IsZero() {
			c.first = c.last
		}
		e.turns.hear(c)
		s.InTurn = s.Provider == Ollama && e.turns.inTurn
	})
}

// ended records what a call showed about the server.
func (e *Endpoint) ended(c *call, err error) {
	e.update(func(s *api.Endpoint) {
		e.turns.end(c)
		isDefault := c.request.Model == s.Model
		switch {
		case op.HasCode(err, api.CodeUnreachable), op.HasCode(err, api.CodeNoModel) && isDefault:
			s.Checked, s.Problem = true, op.AsError(err, api.CodeProvider)
		case err == nil && (isDefault || s.Problem != nil && s.Problem.Code == api.CodeUnreachable):
			s.Checked, s.Problem = true, nil
		}
	})
}
