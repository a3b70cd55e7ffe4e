package agent

import (
	"cmp"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/op"
)

// bytesPerToken stands in where a server counts no tokens, and for what it has not yet read.
const bytesPerToken = 4

// gauge holds a conversation to its limits, before each turn and each call.
type gauge struct {
	graph.Reach
	calls, tokens int
	// context is the tokens that the last turn read, which were contextBytes long.
	context, contextBytes int
	seen                  map[string]repeat
}

type repeat struct {
	result string
	times  int
}

func limit(format string, args ...any) error { return op.Errorf(api.CodeAgentLimit, format, args...) }

func (g *gauge) beforeTurn(request model.Request) error {
	switch next := g.context + (request.Size()-g.contextBytes)/bytesPerToken; {
	case next > g.MaxContext:
		return limit("the conversation has grown to about %d tokens, over the limit of %d; split the work, or read less at a time", next, g.MaxContext)
	case g.tokens+next > g.MaxTokens:
		return limit("the agent has used %d tokens, and another turn would pass the limit of %d; split the work", g.tokens, g.MaxTokens)
	}
	return nil
}

func (g *gauge) afterTurn(request model.Request, turn run.Outcome) {
	g.contextBytes = request.Size()
	g.context = cmp.Or(turn.PromptTokens, g.contextBytes/bytesPerToken)
	g.tokens += g.context + cmp.Or(turn.CompletionTokens, len(turn.Text)/bytesPerToken)
}

func identity(call model.ToolCall) string { return call.Name + string(call.Arguments) }

func (g *gauge) beforeCall(call model.ToolCall) error {
	switch g.calls++; {
	case g.calls > g.MaxCalls:
		return limit("the agent passed its limit of %d tool calls; split the work, or raise the limit", g.MaxCalls)
	case g.seen[identity(call)].times >= g.MaxRepeats:
		return limit("the agent was going in circles: it called %.60s %d times with the same arguments and result", call.Name, g.MaxRepeats)
	}
	return nil
}

// afterCall returns a warning for the model, if the call is a repeat.
func (g *gauge) afterCall(call model.ToolCall, result string, changed bool) string {
	last, known := g.seen[identity(call)]
	if g.seen == nil {
		g.seen = map[string]repeat{}
	}
	if changed && !known { // after a new change, looking again makes sense
		for other := range g.seen {
			g.seen[other] = repeat{}
		}
	}
	if last.result != result {
		last = repeat{result: result}
	}
	last.times++
	if g.seen[identity(call)] = last; last.times > 1 {
		return "\n[You made this call before, with the same result. Do something else, or give your answer.]"
	}
	return ""
}
