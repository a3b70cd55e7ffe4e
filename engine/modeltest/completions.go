package modeltest

import (
	"net/http"
	"strings"
)

const eventStream = "text/event-stream"

// completions is a stream of Chat Completions as OpenAI writes it, with the reasoning hidden.
// The other products start from it.
func completions() dialect {
	return dialect{
		contentType: eventStream,
		begin:       func(t *turn) { t.delta(object{"role": assistant, "content": "", "refusal": nil}) },
		text:        func(t *turn, chunk string) { t.delta(object{"content": chunk}) },
		call:        callInPieces("call_"),
		end: func(t *turn) {
			t.chunk(choice(object{}, t.finishReason()), nil)
			if t.request.StreamOptions.IncludeUsage {
				t.chunk([]object{}, t.usage())
			}
			t.done()
		},
	}
}

// completionsRoute returns the handler of /chat/completions, which streams only when it is asked to.
func (s *Server) completionsRoute(streamed dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		parsed := read(r)
		if parsed.Stream {
			s.answer(w, parsed, s.profile.rules, streamed)
			return
		}
		s.answer(w, parsed, s.profile.rules, wholeCompletion)
	}
}

var wholeCompletion = dialect{
	contentType: "application/json",
	text:        func(*turn, string) {},
	call:        func(*turn, int, ToolCall) {},
	end: func(t *turn) {
		var calls []object
		for i, call := range t.Calls {
			calls = append(calls, wholeCall("call_"+t.callID(i), call.Name, call.Arguments))
		}
		reply := object{"role": assistant, "content": orNull(strings.Join(t.Text, "")), "tool_calls": calls}
		choices := []object{{"index": 0, "message": reply, "finish_reason": t.finishReason()}}
		send(t.w, object{"object": "chat.completion", "choices": choices, "usage": t.usage()})
	},
}

func wholeCall(id, name string, arguments any) object {
	return object{"id": id, "type": "function", "function": object{"name": name, "arguments": arguments}}
}

// callInPieces writes a call's id and name, and then its arguments in two halves.
func callInPieces(idPrefix string) func(*turn, int, ToolCall) {
	return func(t *turn, index int, call ToolCall) {
		first := wholeCall(idPrefix+t.callID(index), call.Name, "")
		first["index"] = index
		t.delta(object{"content": nil, "tool_calls": []object{first}})
		for _, piece := range halves(call.Arguments) {
			t.delta(object{"tool_calls": []object{{"index": index, "function": object{"arguments": piece}}}})
		}
	}
}

func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func reasoningContent(t *turn, chunk string) {
	t.delta(object{"content": nil, "reasoning_content": chunk})
}

// endWithUsage puts the usage beside the finish reason, whether or not it was asked for.
func endWithUsage(t *turn) {
	t.chunk(choice(object{"content": ""}, t.finishReason()), t.usage())
	t.done()
}

func choice(delta object, finishReason string) []object {
	return []object{{"index": 0, "delta": delta, "finish_reason": orNull(finishReason)}}
}

func (t *turn) usage() object {
	return object{
		"prompt_tokens":             t.promptTokens,
		"completion_tokens":         t.replyTokens(),
		"total_tokens":              t.promptTokens + t.replyTokens(),
		"completion_tokens_details": object{"reasoning_tokens": t.thinkingTokens},
	}
}

func (t *turn) delta(delta object) { t.chunk(choice(delta, ""), nil) }

func (t *turn) chunk(choices []object, usage object) {
	t.data(object{
		"id":      "chatcmpl-1",
		"object":  "chat.completion.chunk",
		"model":   t.request.Model,
		"choices": choices,
		"usage":   usage,
	})
}

func (t *turn) data(value object) { flush(t.w, "data: "+string(encode(value))+"\n\n") }

func (t *turn) done() { flush(t.w, "data: [DONE]\n\n") }
