//go:build real

package main

// Anthropic's Messages API, which Claude Code speaks.

import (
	"encoding/json"
	"net/http"
)

var claudeTools = agentTools{
	command: func(line string) modelCall {
		return modelCall{name: "Bash", arguments: map[string]string{"command": line}}
	},
	write: func(path, text string) modelCall {
		return modelCall{name: "Write", arguments: map[string]string{"file_path": path, "content": text}}
	},
	mimir: func(tool string, arguments json.RawMessage) modelCall {
		return modelCall{name: "mcp__mimir__" + tool, arguments: arguments}
	},
}

type messagesRequest struct {
	Model    string
	Messages []roleMessage
	Tools    []json.RawMessage
}

type messagesReply struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Role    string          `json:"role"`
	Model   string          `json:"model"`
	Content []messagesBlock `json:"content"`
	Usage   messagesUsage   `json:"usage"`
}

type messagesBlock struct {
	Type  string  `json:"type"`
	Text  *string `json:"text,omitempty"`
	ID    string  `json:"id,omitempty"`
	Name  string  `json:"name,omitempty"`
	Input any     `json:"input,omitempty"`
}

type messagesUsage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

type messagesDelta struct {
	Type        string `json:"type,omitempty"`
	Text        string `json:"text,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
	StopReason  string `json:"stop_reason,omitempty"`
}

type messagesEvent struct {
	Type    string        `json:"type"`
	Index   int           `json:"index"`
	Message messagesReply `json:"message,omitzero"`
	Block   messagesBlock `json:"content_block,omitzero"`
	Delta   messagesDelta `json:"delta,omitzero"`
	Usage   messagesUsage `json:"usage,omitzero"`
}

func (r messagesRequest) turn() agentTurn { return latestTurn(r.Messages) }

func (r messagesRequest) isSide() bool { return len(r.Tools) == 0 }

func (r messagesRequest) answer(w http.ResponseWriter, reply modelReply) {
	message := messagesReply{
		ID:      newModelID("msg"),
		Type:    "message",
		Role:    "assistant",
		Model:   r.Model,
		Content: []messagesBlock{},
		Usage:   messagesUsage{InputTokens: inputTokensPerReply, OutputTokens: outputTokensPerReply},
	}
	emptyBlock := messagesBlock{Type: "text", Text: new("")}
	delta := messagesDelta{Type: "text_delta", Text: reply.text}
	stopReason := "end_turn"
	if call := reply.call; call != nil {
		emptyBlock = messagesBlock{Type: "tool_use", ID: newModelID("toolu"), Name: call.name, Input: struct{}{}}
		delta = messagesDelta{Type: "input_json_delta", PartialJSON: encodeJSON(call.arguments)}
		stopReason = "tool_use"
	}
	for _, event := range []messagesEvent{
		{Type: "message_start", Message: message},
		{Type: "content_block_start", Block: emptyBlock},
		{Type: "content_block_delta", Delta: delta},
		{Type: "content_block_stop"},
		{Type: "message_delta", Delta: messagesDelta{StopReason: stopReason}, Usage: message.Usage},
		{Type: "message_stop"},
	} {
		sendEvent(w, event.Type, event)
	}
}
