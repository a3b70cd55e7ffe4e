// Package modeltest is a scripted model behind a real HTTP server that speaks
// both Ollama's protocol and OpenAI's.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Model is the one chat model that a server has at first.
const Model = "scripted:latest"

// Call is a request that the server received.
type Call struct {
	Model, Prompt string
	System        string
	// Messages is the conversation less the system prompt, and Prompt all of its text.
	Messages      []Message
	Tools         []string
	Temperature   float64
	JSON          bool
	Schema        string
	MaxTokens     int
	Context       int // Ollama's num_ctx
	Authorization string
}

// Message is one turn of a conversation.
type Message struct{ Role, Content string }

// ToolCall has its arguments as JSON.
type ToolCall struct{ Name, Arguments string }

// Reply is what the server does with a call.
type Reply struct {
	Reasoning []string // chunks, sent first
	Text      []string
	Calls     []ToolCall
	Pace      time.Duration // between the chunks of Text
	// Hold keeps the stream open after its chunks, until it is closed.
	Hold     <-chan struct{}
	CutShort bool // it ends at the token cap
	Broken   bool // it ends without its last message

	Status     int // refuses the call, with Error and RetryAfter
	Error      string
	RetryAfter string
}

// Say is a reply of this text, a word at a time.
func Say(text string) Reply { return Reply{Text: strings.SplitAfter(text, " ")} }

// Use is a reply that calls one tool.
func Use(name, arguments string) Reply { return Reply{Calls: []ToolCall{{name, arguments}}} }

// Script answers a call. It may block until ctx is done.
type Script func(ctx context.Context, call Call) Reply

// Play gives a conversation these replies in turn, and the last from then on.
func Play(replies ...Reply) Script {
	return func(_ context.Context, call Call) Reply {
		said := slices.DeleteFunc(slices.Clone(call.Messages), func(m Message) bool { return m.Role != "assistant" })
		return replies[min(len(said), len(replies)-1)]
	}
}

// Server is a running model server.
type Server struct {
	URL    string
	script Script
	http   *httptest.Server

	mu       sync.Mutex
	calls    []Call
	models   []string
	embedder Embedder
	embedded []string
}

// Start runs a server until the test ends. Its address plus /openai is a server
// that is not Ollama.
func Start(tb testing.TB, script Script) *Server {
	tb.Helper()
	s := &Server{script: script, models: []string{Model}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/version", func(w http.ResponseWriter, _ *http.Request) { send(w, "", object{"version": "0.24.0"}) })
	routes.HandleFunc("GET /api/tags", s.list)
	routes.HandleFunc("GET /openai/v1/models", s.list)
	routes.HandleFunc("POST /api/show", s.show)
	routes.HandleFunc("POST /api/pull", s.pull)
	routes.HandleFunc("POST /api/chat", s.chat(ollama))
	routes.HandleFunc("POST /openai/v1/chat/completions", s.chat(openAI))
	routes.HandleFunc("POST /api/embed", s.embed)
	routes.HandleFunc("POST /openai/v1/embeddings", s.embed)
	s.http = httptest.NewServer(routes)
	tb.Cleanup(func() {
		s.Kill()
		s.http.Close()
	})
	s.URL = s.http.URL
	return s
}

// StopListening refuses new connections, and leaves open those that it has.
func (s *Server) StopListening() { _ = s.http.Listener.Close() }

// Kill cuts off the calls in flight and refuses more, as if its process had died.
func (s *Server) Kill() {
	s.StopListening()
	s.http.CloseClientConnections()
}

// DeadURL returns the address of a server that has been shut down.
func DeadURL(tb testing.TB) string {
	tb.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	return server.URL
}

// SetModels replaces the models, largest first. One with "embed" in its name cannot chat.
func (s *Server) SetModels(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.models = names
}

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Count returns how many prompts so far held the text.
func (s *Server) Count(text string) int {
	return len(slices.DeleteFunc(s.Calls(), func(c Call) bool { return !strings.Contains(c.Prompt, text) }))
}

type object = map[string]any

type request struct {
	Model          string
	Messages       []Message
	Tools          []struct{ Function struct{ Name string } }
	Format         json.RawMessage
	Temperature    float64
	MaxTokens      int `json:"max_tokens"`
	ResponseFormat struct {
		Type       string
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	} `json:"response_format"`
	Options struct {
		Temperature float64
		MaxTokens   int `json:"num_predict"`
		Context     int `json:"num_ctx"`
	}
}

func read(r *http.Request) (body request) {
	_ = json.NewDecoder(r.Body).Decode(&body) // an empty request names no model, and is refused for that
	return body
}

func send(w http.ResponseWriter, prefix string, message any) {
	line, _ := json.Marshal(message) // maps of plain values
	if prefix != "" {
		line = append(line, '\n')
	}
	_, _ = fmt.Fprintf(w, "%s%s\n", prefix, line)
	_ = http.NewResponseController(w).Flush()
}

func (s *Server) list(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	models := []object{}
	for i, name := range s.models {
		models = append(models, object{"id": name, "name": name, "digest": name, "size": (len(s.models) - i) << 30})
	}
	send(w, "", object{"models": models, "data": models})
}

func (s *Server) show(w http.ResponseWriter, r *http.Request) {
	capability := "completion"
	if strings.Contains(read(r).Model, "embed") {
		capability = "embedding"
	}
	send(w, "", object{"capabilities": []string{capability}})
}

func (s *Server) pull(w http.ResponseWriter, r *http.Request) {
	name := read(r).Model
	if strings.Contains(name, "missing") {
		send(w, "", object{"error": "pull model manifest: file does not exist"})
		return
	}
	send(w, "", object{"status": "pulling weights", "total": 1000, "completed": 1000})
	s.mu.Lock()
	s.models = append(s.models, name)
	s.mu.Unlock()
	send(w, "", object{"status": "success"})
}

// dialect is how a protocol words the parts of a reply.
type dialect struct {
	prefix  string
	chunk   func(text, reasoning string) object
	call    func(i int, call ToolCall) []object
	end     func(reason string, promptTokens, replyTokens int) []object
	refusal func(message string) object
}

var ollama = dialect{
	chunk: func(text, reasoning string) object {
		return object{"message": object{"content": text, "thinking": reasoning}}
	},
	call: func(_ int, call ToolCall) []object {
		return []object{{"message": object{"tool_calls": []object{{"function": object{"name": call.Name, "arguments": json.RawMessage(call.Arguments)}}}}}}
	},
	end: func(reason string, promptTokens, replyTokens int) []object {
		return []object{{"done": true, "done_reason": reason, "prompt_eval_count": promptTokens, "eval_count": replyTokens}}
	},
	refusal: func(message string) object { return object{"error": message} },
}

var openAI = dialect{
	prefix: "data: ",
	chunk: func(text, reasoning string) object {
		return object{"choices": []object{{"delta": object{"content": text, "reasoning_content": reasoning}}}}
	},
	call: func(i int, call ToolCall) (pieces []object) {
		for _, function := range []object{{"name": call.Name}, {"arguments": call.Arguments[:1]}, {"arguments": call.Arguments[1:]}} {
			pieces = append(pieces, object{"choices": []object{{"delta": object{"tool_calls": []object{{"index": i, "function": function}}}}}})
		}
		return pieces
	},
	end: func(reason string, promptTokens, replyTokens int) []object {
		return []object{
			{"choices": []object{{"finish_reason": reason}}},
			{"usage": object{"prompt_tokens": promptTokens, "completion_tokens": replyTokens}},
		}
	},
	refusal: func(message string) object { return object{"error": object{"message": message}} },
}

// chat counts a token for each word of the prompt and each chunk of the reply.
func (s *Server) chat(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		call, reply := s.answer(r)
		if reply.Status != 0 {
			w.Header().Set("Retry-After", reply.RetryAfter)
			if w.WriteHeader(reply.Status); reply.Error != "" {
				send(w, "", d.refusal(reply.Error))
			}
			return
		}
		for _, reasoning := range reply.Reasoning {
			send(w, d.prefix, d.chunk("", reasoning))
		}
		for _, text := range reply.Text {
			if send(w, d.prefix, d.chunk(text, "")); reply.Pace == 0 {
				continue
			}
			select {
			case <-time.After(reply.Pace):
			case <-r.Context().Done():
				return
			}
		}
		if reply.Hold != nil {
			select {
			case <-reply.Hold:
			case <-r.Context().Done():
			}
		}
		if reply.Broken {
			return
		}
		reason, tokens := "stop", len(reply.Reasoning)+len(reply.Text)
		if reply.CutShort {
			reason, tokens = "length", call.MaxTokens
		}
		var last []object
		for i, call := range reply.Calls {
			last = append(last, d.call(i, call)...)
		}
		for _, message := range append(last, d.end(reason, len(strings.Fields(call.Prompt)), tokens)...) {
			send(w, d.prefix, message)
		}
	}
}

func (s *Server) answer(r *http.Request) (Call, Reply) {
	body := read(r)
	call := Call{
		Model: body.Model, JSON: body.Format != nil || body.ResponseFormat.Type != "",
		Temperature: body.Temperature + body.Options.Temperature, Schema: string(body.ResponseFormat.JSONSchema.Schema),
		MaxTokens: cmp.Or(body.MaxTokens, body.Options.MaxTokens), Context: body.Options.Context,
		Authorization: r.Header.Get("Authorization"),
	}
	if strings.HasPrefix(string(body.Format), "{") {
		call.Schema = string(body.Format)
	}
	for _, message := range body.Messages {
		if message.Role == "system" {
			call.System += message.Content
		} else {
			call.Prompt, call.Messages = call.Prompt+message.Content, append(call.Messages, message)
		}
	}
	for _, tool := range body.Tools {
		call.Tools = append(call.Tools, tool.Function.Name)
	}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	known := slices.Contains(s.models, call.Model)
	s.mu.Unlock()
	if !known {
		return call, Reply{Status: http.StatusNotFound, Error: fmt.Sprintf("model '%s' not found", call.Model)}
	}
	return call, s.script(r.Context(), call)
}
