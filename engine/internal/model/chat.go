package model

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
)

// Request is one prompt for one model. Its JSON goes to workers.
type Request struct {
	// Run is the run whose queue the call waits in.
	// Step is the same for the same attempt after a restart, and for no other.
	Run    string `json:"run"`
	Step   string `json:"step"`
	Model  string `json:"model"`
	System string `json:"system,omitempty"`
	Prompt string `json:"prompt"`
	// Turns is the conversation after the prompt, and Tools what the model may call.
	Turns []Turn `json:"turns,omitempty"`
	Tools []Tool `json:"tools,omitempty"`
	JSON  bool   `json:"json,omitempty"`
	// Schema is a JSON Schema that the server is asked to hold the reply to.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Temperature, MaxTokens and Effort are sent only if they are set, since any default is wrong for some model.
	Temperature *float64 `json:"temperature,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
	Effort      string   `json:"reasoning_effort,omitempty"`
	// AllowTruncated accepts a reply that the token cap cut short.
	AllowTruncated bool `json:"allow_truncated,omitempty"`
	// Timeout bounds the whole call. When it is zero, only silence is timed.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Reply is the answer that has arrived so far. Its JSON comes from workers.
type Reply struct {
	Answer    string     `json:"answer"`
	Reasoning string     `json:"reasoning,omitempty"`
	Calls     []ToolCall `json:"calls,omitempty"`
	Carryover Carryover  `json:"carryover,omitzero"`
	// Note says what the call waits for, if that is not obvious.
	Note string `json:"note,omitempty"`
	// Priced says that Cost is known, even if it is zero.
	Priced bool `json:"priced,omitempty"`
	api.Usage
}

// Observer is told of each change in a call, the last one included, whether or
// not the call succeeds.
type Observer func(api.StepStatus, Reply)

// Chat makes one call and returns its whole answer.
//
// It sends the plain request, changed only by the quirks that the model has shown so far. When the server refuses
// something that Mimir can do without, it sends the request again with one more quirk. It remembers the new quirks
// once the server has accepted the request, since until then they are guesses.
func (e *Endpoint) Chat(ctx context.Context, request Request, observe Observer) (Reply, error) {
	observe(api.StepWaiting, Reply{})
	var (
		// tried has every quirk that this call has guessed, and general those that hold for other requests too.
		tried, general quirks
		spent          api.Usage
		// cutShort is the call that met the server's own cap, if one did.
		cutShort *call
	)
	for {
		sent := adapt(request, e.quirksOf(request.Model)|tried)
		c := newCall(e, sent, spent, observe)
		err := e.send(ctx, c)
		if ctx.Err() != nil {
			return Reply{}, context.Cause(ctx)
		}
		if c.hasBegun() {
			e.remember(request.Model, general)
		}
		if refusal, refused := errors.AsType[*statusError](err); refused && !c.hasBegun() {
			if quirk, isGeneral := learn(refusal, sent); quirk != 0 {
				tried |= quirk
				if isGeneral {
					general |= quirk
				}
				continue
			}
		}
		if cutShort != nil && !c.hasBegun() && err != nil { // the server takes no higher cap
			return e.finish(cutShort, nil)
		}
		if err == nil && c.metLowDefaultCap() {
			cutShort = c
			tried |= needsMaxTokens
			general |= needsMaxTokens
			spent = c.totalUsage()
			continue
		}
		if errors.Is(err, errNoFinishReason) && sent.isStreamed() {
			tried |= needsWholeReplies
			general |= afterNoFinishReason(sent)
			spent = c.totalUsage()
			continue
		}
		if errors.Is(err, errWindowRaised) {
			spent = c.totalUsage()
			continue
		}
		return e.finish(c, err)
	}
}

// afterNoFinishReason returns the quirk to remember when a stream had no finish reason. Once may be an accident, so
// only the second time stops a model's streaming.
func afterNoFinishReason(sent wireRequest) quirks {
	if sent.quirks.has(omittedFinishReason) {
		return needsWholeReplies
	}
	return omittedFinishReason
}

// send makes one request, and returns the provider's error as it is.
func (e *Endpoint) send(ctx context.Context, c *call) error {
	watched, stop := c.watch(ctx)
	defer stop()
	p, err := e.provider(watched)
	if err == nil {
		err = p.chat(watched, c.request, c.receive)
	}
	_, refused := errors.AsType[*statusError](err)
	switch {
	case refused, errors.Is(err, errWindowRaised):
		return err
	case c.done:
		return nil // whatever became of the connection afterwards
	case watched.Err() != nil:
		return context.Cause(watched)
	case err == nil:
		return errBrokenStream()
	}
	return err
}

func (e *Endpoint) finish(c *call, err error) (Reply, error) {
	reply := c.reply()
	if err == nil {
		err = c.check(reply)
	} else {
		err = e.explain(err, c.request.Model)
	}
	e.update(func(s *api.Endpoint) {
		isDefault := c.request.Model == s.Model
		switch {
		case op.HasCode(err, api.CodeUnreachable), op.HasCode(err, api.CodeNoModel) && isDefault:
			s.Checked = true
			s.Problem = op.AsError(err, api.CodeProvider)
		case err == nil && (isDefault || (s.Problem != nil && s.Problem.Code == api.CodeUnreachable)):
			s.Checked = true
			s.Problem = nil
		}
	})
	if err != nil {
		return Reply{}, err
	}
	return reply, nil
}

// With returns the request with a node's options.
func (r Request) With(options graph.ModelOptions) Request {
	r.Temperature = options.Temperature
	r.Effort = options.Effort
	r.MaxTokens = options.MaxReply
	r.Timeout = options.Timeout
	return r
}
