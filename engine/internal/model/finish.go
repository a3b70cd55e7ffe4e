package model

import (
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// finishShifted is Mimir's own finish reason, for a reply during which Ollama dropped the start of the conversation.
const finishShifted = "context_shifted"

// check says what is wrong with a reply that the server calls finished. A reason that Mimir does not know is a failure.
func (c *call) check(reply Reply) error {
	model := c.request.Model
	quote := func(text string) string { return textual.Shorten(c.endpoint.transport.scrub(text), 300) }
	if refusal := strings.TrimSpace(c.refusal.String()); refusal != "" {
		return op.Errorf(api.CodeRefused, "%s refused: %s; reword the prompt, or use another model", model, quote(refusal))
	}
	if c.wasCutShort() {
		return c.checkCutShort(reply)
	}
	switch strings.ToLower(c.finish) {
	case "", "stop", "completed", "complete", "end_turn", "eos", "eos_token", "stop_sequence",
		"tool_calls", "tool_call", "tool_use", "function_call":
		if reply.Answer == "" && reply.Calls == nil {
			return op.Transientf(api.CodeEmptyReply,
				"%s gave an empty answer; reword the prompt, or give the node a config.retry", model)
		}
		return nil
	case "model_length", "model_context_window_exceeded":
		if c.request.AllowTruncated && reply.Answer != "" {
			return nil
		}
		return c.errContextFilled()
	case finishShifted:
		return c.errContextFilled()
	case "content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content":
		return op.Errorf(api.CodeRefused,
			"the server stopped the reply of %s, for the reason %q; reword the prompt, or use another model", model, c.finish)
	}
	return op.Transientf(api.CodeProvider,
		"the server stopped the reply of %s early, for the reason %q; %s", model, quote(c.finish), retryAdvice)
}

// wasCutShort goes by the count of tokens where the server gives no reason.
func (c *call) wasCutShort() bool {
	if c.finish == "" {
		return 0 < c.request.MaxTokens && c.request.MaxTokens <= c.usage.CompletionTokens
	}
	return slices.Contains([]string{"length", "max_tokens", "max_output_tokens"}, strings.ToLower(c.finish))
}

// metLowDefaultCap reports that a server cut the reply at a cap which nobody asked for, and which a request can raise.
func (c *call) metLowDefaultCap() bool {
	written := c.usage.CompletionTokens
	return c.wasCutShort() && c.request.MaxTokens == 0 && 0 < written && written < fallbackMaxTokens &&
		c.endpoint.Status().Provider != Ollama
}

func (c *call) checkCutShort(reply Reply) error {
	limit := c.request.MaxTokens
	written := c.usage.CompletionTokens
	switch {
	case c.request.AllowTruncated && reply.Answer != "":
		return nil
	case 0 < written && written < limit, limit == 0 && c.endpoint.Status().Provider == Ollama:
		return c.errContextFilled()
	case limit == 0:
		return op.Errorf(api.CodeReplyTruncated,
			"the server cut the reply after %d tokens, at its own cap or the end of the context; "+
				"ask for a shorter reply, or give the node a higher max_tokens", written)
	case c.request.hasFallbackLimit:
		return op.Errorf(api.CodeReplyTruncated,
			"the reply was cut after %d tokens; ask for a shorter reply, or give the node a higher max_tokens", limit)
	case reply.Answer == "" && reply.Calls == nil && (reply.Reasoning != "" || written > 0):
		return op.Errorf(api.CodeReplyTruncated,
			"the model spent its cap of %d tokens on reasoning; raise or remove max_tokens, or lower reasoning_effort", limit)
	}
	return op.Errorf(api.CodeReplyTruncated,
		"the reply was cut at its cap of %d tokens; raise or remove max_tokens", limit)
}

func (c *call) errContextFilled() error {
	return op.Errorf(api.CodeReplyTruncated,
		"the reply was cut after %d tokens, when it and the prompt filled the context of %s; %s",
		c.usage.CompletionTokens, c.request.Model, c.endpoint.contextAdvice())
}
