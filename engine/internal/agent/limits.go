package agent

import (
	"cmp"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/model"
	"mimir/engine/internal/run"
	"mimir/engine/op"
)

// bytesPerToken stands in where a server counts no tokens, and for what the server has not yet read.
const bytesPerToken = 4

// limiter holds a conversation to its limits, before each turn and each call.
type limiter struct {
	graph.ToolAccess
	calls, tokens int
	// contextTokens is how many tokens the last turn read, and contextBytes how long that text was.
	contextTokens, contextBytes int
	// repeats has the last result of each distinct call, by callKey.
	repeats map[string]repeat
}

// repeat is a result, and how often in a row a call has given it.
type repeat struct {
	result string
	times  int
}

func errLimit(format string, args ...any) error {
	return op.Errorf(api.CodeAgentLimit, format, args...)
}

func (l *limiter) beforeTurn(request model.Request) error {
	nextTokens := l.contextTokens + (request.Size()-l.contextBytes)/bytesPerToken
	if nextTokens > l.MaxContext {
		return errLimit("the conversation has grown to about %d tokens, over the limit of %d; "+
			"split the work, or read less at a time", nextTokens, l.MaxContext)
	}
	if l.tokens+nextTokens > l.MaxTokens {
		return errLimit("the agent has used %d tokens, and another turn would pass the limit of %d; split the work",
			l.tokens, l.MaxTokens)
	}
	return nil
}

func (l *limiter) afterTurn(request model.Request, turn run.Outcome) {
	l.contextBytes = request.Size()
	l.contextTokens = cmp.Or(turn.PromptTokens, l.contextBytes/bytesPerToken)
	l.tokens += l.contextTokens + cmp.Or(turn.CompletionTokens, len(turn.Text)/bytesPerToken)
}

func callKey(call model.ToolCall) string { return call.Name + string(call.Arguments) }

func (l *limiter) beforeCall(call model.ToolCall) error {
	l.calls++
	if l.calls > l.MaxCalls {
		return errLimit("the agent passed its limit of %d tool calls; split the work, or raise the limit", l.MaxCalls)
	}
	if l.repeats[callKey(call)].times >= l.MaxRepeats {
		return errLimit("the agent was going in circles: it called %.60s %d times with the same arguments and result",
			call.Name, l.MaxRepeats)
	}
	return nil
}

// afterCall returns a warning for the model, if the call is a repeat.
func (l *limiter) afterCall(call model.ToolCall, result string, hasChanged bool) string {
	if l.repeats == nil {
		l.repeats = map[string]repeat{}
	}
	last, wasMadeBefore := l.repeats[callKey(call)]
	if hasChanged && !wasMadeBefore { // after a new change, looking again makes sense
		for other := range l.repeats {
			l.repeats[other] = repeat{}
		}
	}
	if last.result != result {
		last = repeat{result: result}
	}
	last.times++
	l.repeats[callKey(call)] = last
	if last.times > 1 {
		return "\n[You made this call before, with the same result. Do something else, or give your answer.]"
	}
	return ""
}
