package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/graph"
)

// Tool is something that a model may call.
type Tool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Schema      *jsonschema.Schema `json:"parameters"`
}

// ToolCall is a model's wish to use a tool. Its JSON is a stored format.
type ToolCall struct {
	// ID ties it to its result in a conversation. It is the caller's to give.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is always JSON: what was not is kept as a string.
	Arguments json.RawMessage `json:"arguments"`
}

// object returns the arguments in the only form that servers take back.
func (c ToolCall) object() []byte {
	if len(c.Arguments) == 0 || c.Arguments[0] != '{' {
		return []byte("{}")
	}
	return c.Arguments
}

// Role is who speaks.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Result    Role = "tool"
)

// Turn is one message of a conversation. A Result names its Tool and the call.
type Turn struct {
	Role   Role       `json:"role"`
	Text   string     `json:"text"`
	Calls  []ToolCall `json:"calls,omitempty"`
	Tool   string     `json:"tool,omitempty"`
	CallID string     `json:"call_id,omitempty"`
}

// Size returns roughly how many bytes the model has to read.
func (r Request) Size() int {
	size := len(r.System) + len(r.Prompt)
	if r.Tools != nil {
		size += len(graph.Encode(r.Tools))
	}
	for _, turn := range r.Turns {
		size += len(turn.Text)
		for _, call := range turn.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return size
}

// callPiece is a streamed piece of a call. One with a name starts a call, which the others at its index continue.
type callPiece struct {
	index           int
	name, arguments string
}

// whole is the index of a call that comes in one piece.
const whole = -1

// follows reports whether some arguments are complete, so that the piece starts others.
// It looks at the two ends first, since reading all of them at each piece takes time with the square of their length.
func (p callPiece) follows(arguments []byte) bool {
	next := strings.TrimSpace(p.arguments)
	mayStart := next == "" || next[0] == '{'
	return mayStart && bytes.HasSuffix(bytes.TrimSpace(arguments), []byte("}")) && json.Valid(arguments)
}

func assemble(pieces []callPiece) (calls []ToolCall) {
	at := map[int]int{}
	for _, piece := range pieces {
		i, begun := at[piece.index]
		// Some servers give every call the index 0, and some repeat the name in every piece.
		startsAnother := begun && piece.name != "" && (piece.name != calls[i].Name || piece.follows(calls[i].Arguments))
		if !begun || piece.index == whole || startsAnother {
			i, at[piece.index], calls = len(calls), len(calls), append(calls, ToolCall{Name: piece.name})
		}
		calls[i].Arguments = append(calls[i].Arguments, piece.arguments...)
	}
	for i, call := range calls {
		text := cmp.Or(strings.TrimSpace(string(call.Arguments)), "{}")
		if calls[i].Arguments = json.RawMessage(text); !json.Valid([]byte(text)) {
			calls[i].Arguments = graph.Encode(text)
		}
	}
	return calls
}

// noTools matches how Ollama, vLLM and llama.cpp refuse tools for a model.
var noTools = regexp.MustCompile(`(?i)does not support tools|enable-auto-tool-choice|--jinja`)

// Chat makes one call and returns its whole answer. A model that its server
// gives no tools is told of them in words, and Recover finds its calls.
func (e *Endpoint) Chat(ctx context.Context, request Request, observe Observer) (Reply, error) {
	e.mu.Lock()
	toolless := e.toolless[request.Model]
	e.mu.Unlock()
	if toolless {
		return e.chat(ctx, inWords(request), observe)
	}
	reply, err := e.chat(ctx, request, observe)
	if err == nil || request.Tools == nil || !noTools.MatchString(err.Error()) {
		return reply, err
	}
	e.mu.Lock()
	e.toolless[request.Model] = true
	e.mu.Unlock()
	return e.chat(ctx, inWords(request), observe)
}

// inWords uses the tags that most open models were taught.
func inWords(request Request) Request {
	if request.Tools != nil {
		request.System += fmt.Sprintf("\n\nYou have these tools:\n<tools>%s</tools>\n\nTo call one, write only this, and wait for its result:\n%s",
			graph.Encode(request.Tools), `<tool_call>{"name": "the tool", "arguments": {"an argument": "its value"}}</tool_call>`)
	}
	turns := make([]Turn, len(request.Turns))
	for i, turn := range request.Turns {
		if turns[i] = (Turn{Role: turn.Role, Text: turn.Text}); turn.Role == Result {
			turns[i] = Turn{Role: User, Text: fmt.Sprintf("<tool_response>\n%s\n</tool_response>", turn.Text)}
		}
		for _, call := range turn.Calls {
			turns[i].Text += fmt.Sprintf("<tool_call>%s</tool_call>", graph.Encode(ToolCall{Name: call.Name, Arguments: call.Arguments}))
		}
	}
	request.Tools, request.Turns = nil, turns
	return request
}
