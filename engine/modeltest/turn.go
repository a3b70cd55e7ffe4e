package modeltest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// dialect is how a protocol writes the parts of a reply. A part that is nil is not written.
type dialect struct {
	contentType string
	begin       func(t *turn)
	reasoning   func(t *turn, chunk string)
	text        func(t *turn, chunk string)
	call        func(t *turn, index int, call ToolCall)
	end         func(t *turn)
}

// turn is a reply that is being written.
type turn struct {
	Reply
	w        http.ResponseWriter
	request  *request
	position int
	// A chunk of the script's is one token.
	promptTokens, thinkingTokens, textTokens int
	// output is the finished items of a reply through the Responses API.
	output []object
}

// chat returns the handler of a route that takes Ollama's or OpenAI's chat request.
func (s *Server) chat(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { s.answer(w, read(r), s.profile.rules, d) }
}

func (s *Server) answer(w http.ResponseWriter, r *request, rules []rule, d dialect) {
	r.server = s
	if refused := firstBroken(rules, r); refused != nil {
		s.refuse(w, refused)
		return
	}
	call := r.call()
	reply := s.ask(r.http.Context(), call)
	if reply.Status != 0 {
		w.Header().Set("Retry-After", reply.RetryAfter)
		w.WriteHeader(reply.Status)
		if reply.Error != "" {
			send(w, s.errorBody(r, &refusal{status: reply.Status, message: reply.Error}))
		}
		return
	}
	t := &turn{Reply: reply, w: w, request: r, position: call.position(), promptTokens: call.promptTokens()}
	t.thinkingTokens = len(t.Reasoning)
	t.textTokens = len(t.Text)
	if s.profile.thinks {
		t.think(call.Effort)
		t.applyCap(call.MaxTokens)
		s.recordReasoning(t.position, strings.Join(t.Reasoning, ""))
	}
	if reply.CutShort && call.MaxTokens > 0 {
		t.textTokens = call.MaxTokens - t.thinkingTokens
	}
	t.write(d)
}

func (s *Server) errorBody(r *request, refused *refusal) any {
	switch {
	case s.profile.errorBody != nil:
		return s.profile.errorBody(refused)
	case r.http.URL.Path == "/api/chat":
		return bareError(refused)
	}
	return openAIError(refused)
}

// ask records a call, and has the script answer it. A profile has already judged the model's name by its own rules.
func (s *Server) ask(ctx context.Context, call Call) Reply {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	known := s.profile.rules != nil || slices.Contains(s.models, call.Model)
	s.mu.Unlock()
	if !known {
		return Reply{Status: http.StatusNotFound, Error: fmt.Sprintf("model '%s' not found", call.Model)}
	}
	return s.script(ctx, call)
}

// think gives the reply its reasoning, unless the script gave it some or the request turned it off.
func (t *turn) think(effort string) {
	switch {
	case effort == "none" || effort == "false":
		t.Reasoning = nil
		t.thinkingTokens = 0
	case t.Reasoning == nil:
		t.Reasoning = []string{"Let me think ", fmt.Sprintf("about turn %d.", t.position+1)}
		t.thinkingTokens = ThinkingTokens
	}
}

// applyCap cuts the reply where the thinking and the text together reach the limit.
func (t *turn) applyCap(limit int) {
	if limit <= 0 || t.thinkingTokens+len(t.Text)+len(t.Calls) <= limit {
		return
	}
	t.CutShort = true
	t.Calls = nil
	t.thinkingTokens = min(t.thinkingTokens, limit)
	t.textTokens = min(len(t.Text), limit-t.thinkingTokens)
	t.Text = t.Text[:t.textTokens]
}

func (t *turn) write(d dialect) {
	if d.contentType != "" {
		t.w.Header().Set("Content-Type", d.contentType)
	}
	if d.begin != nil {
		d.begin(t)
	}
	if d.reasoning != nil {
		for _, chunk := range t.Reasoning {
			d.reasoning(t, chunk)
		}
	}
	gone := t.request.http.Context().Done()
	for _, chunk := range t.Text {
		d.text(t, chunk)
		if t.Pace == 0 {
			continue
		}
		select {
		case <-time.After(t.Pace):
		case <-gone:
			return
		}
	}
	if t.Hold != nil {
		select {
		case <-t.Hold:
		case <-gone:
		}
	}
	if t.Broken {
		return
	}
	for i, call := range t.Calls {
		d.call(t, i, call)
	}
	d.end(t)
}

func (t *turn) replyTokens() int { return t.thinkingTokens + t.textTokens }

// stopReason is the finish reason of the servers that have none for tool calls.
func (t *turn) stopReason() string {
	if t.CutShort {
		return "length"
	}
	return "stop"
}

func (t *turn) finishReason() string {
	if len(t.Calls) > 0 && !t.CutShort {
		return "tool_calls"
	}
	return t.stopReason()
}

// callID is nine letters and digits, and differs for each call of a conversation.
func (t *turn) callID(index int) string { return fmt.Sprintf("t%04dc%03d", t.position, index) }
