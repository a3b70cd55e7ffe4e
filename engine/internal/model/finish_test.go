package model

import (
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// serveUnfinishedStreams gives no finish reason in a stream, and answers any other request with whole.
func serveUnfinishedStreams(t *testing.T, whole string) *rawServer {
	t.Helper()
	const usage = `{"usage":{"prompt_tokens":5,"completion_tokens":1,"cost":0.25}}`
	return serveRaw(t, OpenAI, func(_, request string) (int, string) {
		if strings.Contains(request, `"stream":true`) {
			return 200, events(half, usage, "[DONE]")
		}
		return 200, whole
	})
}

func wholeReply(finishReason string) string {
	return `{"choices":[{"message":{"content":"half and half"},"finish_reason":` + finishReason + `}],` +
		`"usage":{"prompt_tokens":5,"completion_tokens":3,"cost":0.5}}`
}

func TestAStreamWithNoFinishReasonIsAskedForAgainInOnePiece(t *testing.T) {
	for _, finishReason := range []string{`"stop"`, "null"} {
		server := serveUnfinishedStreams(t, wholeReply(finishReason))
		reply, err := server.Chat(t.Context(), plain, unobserved)
		wantEqual(t, "the error", err, nil)
		wantEqual(t, "the answer", reply.Answer, "half and half")
		wantEqual(t, "the tokens of both requests", reply.PromptTokens+reply.CompletionTokens, 14)
		wantEqual(t, "the cost of both requests", reply.Cost, 0.75)
	}
}

func TestAModelThatTwiceGaveNoFinishReasonIsNoLongerStreamed(t *testing.T) {
	server := serveUnfinishedStreams(t, wholeReply(`"stop"`))
	for _, wantRequests := range []int{2, 4, 5} {
		_, err := server.Chat(t.Context(), plain, unobserved)
		wantEqual(t, "the error", err, nil)
		wantEqual(t, "the requests so far", len(server.posted()), wantRequests)
	}
}

func TestAReplyThatMayBeCutOffNeverPasses(t *testing.T) {
	capped := plain
	capped.MaxTokens = 3
	for name, c := range map[string]struct{ whole, code string }{
		"a server that only streams":       {events(half, "[DONE]"), api.CodeStreamBroken},
		"a whole reply that says so":       {wholeReply(`"length"`), api.CodeReplyTruncated},
		"a whole reply that fills its cap": {wholeReply("null"), api.CodeReplyTruncated},
	} {
		reply, err := serveUnfinishedStreams(t, c.whole).Chat(t.Context(), capped, unobserved)
		if !op.HasCode(err, c.code) {
			t.Errorf("%s: got %q and %v, want %s", name, reply.Answer, err, c.code)
		}
	}
}

func TestAnEventWithNoTypeDoesNotEndAStreamOfResponses(t *testing.T) {
	server := serveBody(t, 200, events(`{"type":"response.output_text.delta","delta":"half"}`, `{}`, "[DONE]"))
	server.remember(plain.Model, needsResponses)
	reply, err := server.Chat(t.Context(), plain, unobserved)
	if !op.HasCode(err, api.CodeStreamBroken) {
		t.Errorf("got %q and %v, want %s", reply.Answer, err, api.CodeStreamBroken)
	}
}
