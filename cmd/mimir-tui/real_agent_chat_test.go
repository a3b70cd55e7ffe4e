//go:build real

package main

// OpenAI's chat completions, which Pi and OpenCode speak.

import (
	"encoding/json"
	"io"
	"net/http"
)

var piTools = agentTools{
	command: func(line string) modelCall {
		return modelCall{name: "bash", arguments: map[string]string{"command": line}}
	},
	write: func(path, text string) modelCall {
		return modelCall{name: "write", arguments: map[string]string{"path": path, "content": text}}
	},
	mimir: func(tool string, arguments json.RawMessage) modelCall {
		return modelCall{name: tool, arguments: arguments} // the package gives Pi the tools for memory
	},
}

var openCodeTools = agentTools{
	command: func(line string) modelCall {
		return modelCall{name: "bash", arguments: map[string]string{"command": line, "description": "Runs a command"}}
	},
	write: func(path, text string) modelCall {
		return modelCall{name: "write", arguments: map[string]string{"filePath": path, "content": text}}
	},
	mimir: func(tool string, arguments json.RawMessage) modelCall {
		return modelCall{name: "mimir_" + tool, arguments: arguments}
	},
}

type chatRequest struct {
	Messages []roleMessage
	Tools    []json.RawMessage
}

type chatChunk struct {
	ID      string       `json:"id"`
	Choices []chatChoice `json:"choices"`
	Usage   chatUsage    `json:"usage"`
}

type chatChoice struct {
	Index        int       `json:"index"`
	Delta        chatDelta `json:"delta"`
	FinishReason string    `json:"finish_reason"`
}

type chatDelta struct {
	Role      string     `json:"role"`
	Content   string     `json:"content,omitempty"`
	ToolCalls []chatCall `json:"tool_calls,omitempty"`
}

type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type chatUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
}

func (r chatRequest) turn() agentTurn { return latestTurn(r.Messages) }

func (r chatRequest) isSide() bool { return len(r.Tools) == 0 }

func (chatRequest) answer(w http.ResponseWriter, reply modelReply) {
	choice := chatChoice{Delta: chatDelta{Role: "assistant", Content: reply.text}, FinishReason: "stop"}
	if call := reply.call; call != nil {
		function := chatFunction{Name: call.name, Arguments: encodeJSON(call.arguments)}
		choice.Delta.ToolCalls = []chatCall{{ID: newModelID("call"), Type: "function", Function: function}}
		choice.FinishReason = "tool_calls"
	}
	sendEvent(w, "", chatChunk{
		ID:      newModelID("chat"),
		Choices: []chatChoice{choice},
		Usage:   chatUsage{PromptTokens: inputTokensPerReply, CompletionTokens: outputTokensPerReply},
	})
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
