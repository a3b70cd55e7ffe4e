package modeltest

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Call is a request that reached the script.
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
	Effort        string // the reasoning effort; Ollama's think is "true", "false" or a level
	Context       int    // Ollama's num_ctx
	Path          string
	Authorization string
}

// Message is one turn of a conversation.
type Message struct{ Role, Content string }

// ToolCall has its arguments as JSON.
type ToolCall struct{ Name, Arguments string }

// Reply is what the server does with a call.
type Reply struct {
	// Reasoning is chunks that are sent first. When it is nil, a profile thinks for ThinkingTokens.
	Reasoning []string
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
func Use(name, arguments string) Reply {
	return Reply{Calls: []ToolCall{{Name: name, Arguments: arguments}}}
}

// Script answers a call. It may block until ctx is done.
type Script func(ctx context.Context, call Call) Reply

// Play gives a conversation these replies in turn, and the last from then on.
func Play(replies ...Reply) Script {
	return func(_ context.Context, call Call) Reply {
		return replies[min(call.position(), len(replies)-1)]
	}
}

// position counts the turns that the model has already had in the conversation.
func (c Call) position() int {
	return len(slices.DeleteFunc(slices.Clone(c.Messages), func(m Message) bool { return m.Role != assistant }))
}
