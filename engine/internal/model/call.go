package model

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// chunk is one piece of a stream, in a form that is the same for every provider.
type chunk struct {
	text, reasoning, refusal string
	calls                    []callPiece
	// reasoningField, details and items go into the Carryover.
	reasoningField string
	details        []reasoningDetail
	items          []json.RawMessage
	// alive says that the model wrote something that the provider will hand over later, and heldBytes how much.
	alive     bool
	heldBytes int

	done bool
	// finish is the server's word for why the reply ended.
	finish       string
	promptTokens int
	replyTokens  int
	cost         *float64
	generating   time.Duration // as the server timed it, if it did
}

func (next chunk) size() int {
	size := len(next.text) + len(next.reasoning) + len(next.refusal) + next.heldBytes
	for _, piece := range next.calls {
		size += len(piece.id) + len(piece.name) + len(piece.arguments) + len(piece.extra) + 1
	}
	return size
}

// detailsSize has a limit of its own, since details repeat the reasoning with many bytes round each token.
func (next chunk) detailsSize() (size int) {
	const perDetail = 64
	for _, detail := range next.details {
		size += perDetail
		for name, value := range detail {
			size += len(name) + len(value)
		}
	}
	return size
}

// call is one request in flight.
type call struct {
	endpoint *Endpoint
	request  wireRequest
	observe  Observer
	// spent is the usage of earlier requests for the same reply.
	spent api.Usage

	text      thinkSplitter
	reasoning trimmedText
	refusal   strings.Builder
	pieces    []callPiece
	// exactReasoning is the reasoning as it came, and carryover the rest of what must go back.
	exactReasoning strings.Builder
	carryover      Carryover

	usage                     api.Usage
	priced                    bool
	chunks, size, detailsSize int
	done                      bool
	finish                    string
	generating                time.Duration

	clock
}

func newCall(e *Endpoint, request wireRequest, spent api.Usage, observe Observer) *call {
	c := &call{endpoint: e, request: request, observe: observe, spent: spent, clock: clock{sent: time.Now()}}
	c.usage.Adapted = strings.Join(request.changes, "; ")
	c.text.mayQuoteTags = request.mentionsThinkTags()
	return c
}

// hasBegun reports whether the server has accepted the request.
func (c *call) hasBegun() bool { return c.chunks > 0 || c.done }

func (c *call) receive(next chunk) error {
	c.size += next.size()
	c.detailsSize += next.detailsSize()
	if c.size > jsonval.MaxBytes || c.detailsSize > maxResponseBytes {
		return op.Errorf(op.CodeTooLarge, "the reply passed the limit of 4 MiB; set max_tokens to end it sooner")
	}
	c.reasoning.write(next.reasoning)
	if next.reasoning != "" {
		c.text.mayQuoteTags = true // this server takes the reasoning out itself
	}
	c.text.write(next.text)
	c.refusal.WriteString(next.refusal)
	c.pieces = append(c.pieces, next.calls...)
	c.keepCarryover(next)
	c.keepUsage(next)
	c.done = c.done || next.done
	c.finish = cmp.Or(next.finish, c.finish)
	if next.size() > 0 || next.alive || next.details != nil {
		c.chunks++
		c.endpoint.recordChunk(c)
	}
	if c.hasBegun() {
		c.observe(api.StepStreaming, c.progress())
	}
	return nil
}

func (c *call) keepCarryover(next chunk) {
	c.exactReasoning.WriteString(next.reasoning)
	if next.reasoning != "" || c.carryover.Field == "" {
		c.carryover.Field = next.reasoningField
	}
	c.carryover.Details = append(c.carryover.Details, next.details...)
	c.carryover.Items = append(c.carryover.Items, next.items...)
}

func (c *call) keepUsage(next chunk) {
	c.usage.PromptTokens = cmp.Or(next.promptTokens, c.usage.PromptTokens)
	c.usage.CompletionTokens = cmp.Or(next.replyTokens, c.usage.CompletionTokens)
	c.generating = cmp.Or(next.generating, c.generating)
	if next.cost != nil {
		c.usage.Cost = *next.cost
		c.priced = true
	}
}

func (c *call) totalUsage() api.Usage {
	usage := c.usage
	usage.PromptTokens += c.spent.PromptTokens
	usage.CompletionTokens += c.spent.CompletionTokens
	usage.Cost += c.spent.Cost
	// Until the server counts them, a chunk stands for a token in the speed alone.
	tokens := cmp.Or(c.usage.CompletionTokens, c.chunks-1)
	if took := cmp.Or(c.generating, c.last.Sub(c.first)); took > 50*time.Millisecond {
		usage.TokensPerSecond = float64(int(10*float64(tokens)/took.Seconds())) / 10
	}
	return usage
}

// progress is the reply as a watcher sees it. It copies no text until the reply is whole.
func (c *call) progress() Reply {
	answer, thought := c.text.split(c.done)
	reply := Reply{Answer: answer, Priced: c.priced, Usage: c.totalUsage()}
	reply.Reasoning = cmp.Or(thought, c.reasoning.String())
	if c.done {
		reply.Reasoning = strings.TrimSpace(c.reasoning.untrimmed() + thought)
	}
	return reply
}

func (c *call) reply() Reply {
	reply := c.progress()
	reply.Carryover = c.carryover
	reply.Carryover.Reasoning = c.exactReasoning.String()
	reply.Carryover.Details = joinDetails(c.carryover.Details)
	reply.Calls, reply.Carryover.Calls = assemble(c.pieces)
	return reply
}
