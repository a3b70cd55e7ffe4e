package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/jsonval"
)

// Tool is something that a model may call.
type Tool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Schema      *jsonschema.Schema `json:"parameters"`
}

// ToolCall is a model's request to use a tool. Its JSON is a stored format.
type ToolCall struct {
	// ID ties it to its result in a conversation. The caller assigns it.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is always JSON: text that was not JSON is kept as a string.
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
	// Carryover is what came with the model's own turn.
	Carryover Carryover `json:"carryover,omitzero"`
}

// Size returns roughly how many bytes the model has to read.
func (r Request) Size() int {
	size := len(r.System) + len(r.Prompt)
	if r.Tools != nil {
		size += len(jsonval.Encode(r.Tools))
	}
	for _, turn := range r.Turns {
		size += len(turn.Text) + len(turn.Carryover.Reasoning)
		for _, call := range turn.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	return size
}

// callPiece is a streamed piece of a call. One with a name starts a call, which the others at its index continue.
type callPiece struct {
	index               int
	id, name, arguments string
	extra               json.RawMessage
}

// wholeCall is the index of a call that comes in one piece.
const wholeCall = -1

// follows reports whether some arguments are complete, so that the piece starts others.
// It looks at the two ends first, since reading all of them at each piece takes time with the square of their length.
func (p callPiece) follows(arguments []byte) bool {
	next := strings.TrimSpace(p.arguments)
	mayStart := next == "" || next[0] == '{'
	return mayStart && bytes.HasSuffix(bytes.TrimSpace(arguments), []byte("}")) && json.Valid(arguments)
}

// assemble returns the calls that the pieces make up, and what the server attached to each.
func assemble(pieces []callPiece) (calls []ToolCall, attached []CallCarryover) {
	latestAt := map[int]int{}
	for _, piece := range pieces {
		i, begun := latestAt[piece.index]
		// Some servers give every call the index 0, and some repeat the name in every piece.
		startsAnother := begun && piece.name != "" && (piece.name != calls[i].Name || piece.follows(calls[i].Arguments))
		if !begun || piece.index == wholeCall || startsAnother {
			i = len(calls)
			latestAt[piece.index] = i
			calls = append(calls, ToolCall{Name: piece.name})
			attached = append(attached, CallCarryover{})
		}
		calls[i].Arguments = append(calls[i].Arguments, piece.arguments...)
		attached[i].ID = cmp.Or(attached[i].ID, piece.id)
		if piece.extra != nil {
			attached[i].Extra = piece.extra
		}
	}
	for i, call := range calls {
		text := cmp.Or(strings.TrimSpace(string(call.Arguments)), "{}")
		calls[i].Arguments = json.RawMessage(text)
		if !json.Valid(calls[i].Arguments) {
			calls[i].Arguments = jsonval.Encode(text)
		}
	}
	return calls, attached
}
