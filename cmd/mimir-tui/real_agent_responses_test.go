//go:build real

package main

// OpenAI's Responses API, which Codex speaks.

import (
	"encoding/json"
	"net/http"
	"strings"
)

var codexTools = agentTools{
	command: func(line string) modelCall {
		return modelCall{name: "exec_command", arguments: map[string]string{
			"cmd":                 line,
			"sandbox_permissions": "require_escalated",
			"justification":       "It has to write.",
		}}
	},
	write: func(path, text string) modelCall {
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+")
		patch := "*** Begin Patch\n*** Add File: " + path + "\n" + added + "\n*** End Patch\n"
		return modelCall{name: "apply_patch", rawInput: patch}
	},
	mimir: func(tool string, arguments json.RawMessage) modelCall {
		return modelCall{namespace: "mcp__mimir", name: tool, arguments: arguments}
	},
}

type responsesRequest struct {
	Input []struct {
		Type    string
		Role    string
		Content contentParts
	}
	Tools []json.RawMessage
	Text  struct{ Format json.RawMessage } // a schema for the reply, which only the request for a title has
}

type responsesItem struct {
	Type      string       `json:"type"`
	ID        string       `json:"id,omitempty"`
	Role      string       `json:"role,omitempty"`
	Content   contentParts `json:"content,omitzero"`
	CallID    string       `json:"call_id,omitempty"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Input     string       `json:"input,omitempty"`
}

type responsesUsage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	TotalTokens  int `json:"total_tokens"`
}

type responsesReply struct {
	ID    string         `json:"id"`
	Usage responsesUsage `json:"usage,omitzero"`
}

type responsesEvent struct {
	Type     string         `json:"type"`
	Response responsesReply `json:"response,omitzero"`
	Item     responsesItem  `json:"item,omitzero"`
}

func (r responsesRequest) turn() (turn agentTurn) {
	for _, item := range r.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			turn.results++
		}
		if item.Role == "user" {
			for _, part := range item.Content {
				turn.addUserText(part.Text)
			}
		}
	}
	return turn
}

func (r responsesRequest) wantsTitle() bool { return r.Text.Format != nil }

func (r responsesRequest) isSide() bool {
	hasTools := len(r.Tools) > 0
	for _, item := range r.Input {
		if item.Type == "additional_tools" {
			hasTools = true
		}
	}
	return r.wantsTitle() || !hasTools
}

func (r responsesRequest) answer(w http.ResponseWriter, reply modelReply) {
	if r.wantsTitle() {
		reply.text = encodeJSON(map[string]string{"title": reply.text})
	}
	id := newModelID("resp")
	usage := responsesUsage{
		InputTokens:  inputTokensPerReply,
		OutputTokens: outputTokensPerReply,
		TotalTokens:  inputTokensPerReply + outputTokensPerReply,
	}
	for _, event := range []responsesEvent{
		{Type: "response.created", Response: responsesReply{ID: id}},
		{Type: "response.output_item.done", Item: responsesItemOf(reply)},
		{Type: "response.completed", Response: responsesReply{ID: id, Usage: usage}},
	} {
		sendEvent(w, event.Type, event)
	}
}

func responsesItemOf(reply modelReply) responsesItem {
	call := reply.call
	switch {
	case call == nil:
		content := contentParts{{Type: "output_text", Text: reply.text}}
		return responsesItem{Type: "message", ID: newModelID("msg"), Role: "assistant", Content: content}
	case call.rawInput != "":
		return responsesItem{Type: "custom_tool_call", CallID: newModelID("call"), Name: call.name, Input: call.rawInput}
	default:
		return responsesItem{
			Type:      "function_call",
			CallID:    newModelID("call"),
			Namespace: call.namespace,
			Name:      call.name,
			Arguments: encodeJSON(call.arguments),
		}
	}
}
