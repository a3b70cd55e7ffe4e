//go:build real

package main

// Gemini's API, which Gemini CLI speaks.

import (
	"encoding/json"
	"net/http"
)

var geminiTools = agentTools{
	command: func(line string) modelCall {
		return modelCall{name: "run_shell_command", arguments: map[string]string{"command": line}}
	},
	write: func(path, text string) modelCall {
		return modelCall{name: "write_file", arguments: map[string]string{"file_path": path, "content": text}}
	},
	mimir: func(tool string, arguments json.RawMessage) modelCall {
		return modelCall{name: "mcp_mimir_" + tool, arguments: arguments}
	},
}

type geminiRequest struct {
	Contents []geminiContent
	Tools    []json.RawMessage
}

// geminiWholeRequest is a request whose reply is not streamed.
type geminiWholeRequest struct{ geminiRequest }

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text             string          `json:"text,omitempty"`
	FunctionCall     *geminiCall     `json:"functionCall,omitempty"`
	FunctionResponse json.RawMessage `json:"functionResponse,omitempty"`
}

type geminiCall struct {
	Name string `json:"name"`
	Args any    `json:"args"`
}

type geminiReply struct {
	Candidates []geminiCandidate `json:"candidates"`
	Usage      geminiUsage       `json:"usageMetadata"`
}

type geminiCandidate struct {
	Content      geminiContent `json:"content"`
	FinishReason string        `json:"finishReason"`
}

type geminiUsage struct {
	PromptTokens    int `json:"promptTokenCount"`
	CandidateTokens int `json:"candidatesTokenCount"`
	TotalTokens     int `json:"totalTokenCount"`
}

func (r geminiRequest) turn() (turn agentTurn) {
	for _, content := range r.Contents {
		if content.Role != "user" {
			continue
		}
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				turn.results++
			}
			turn.addUserText(part.Text)
		}
	}
	return turn
}

func (r geminiRequest) isSide() bool { return len(r.Tools) == 0 }

func (geminiRequest) answer(w http.ResponseWriter, reply modelReply) {
	sendEvent(w, "", geminiReplyOf(reply))
}

func (geminiWholeRequest) answer(w http.ResponseWriter, reply modelReply) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(geminiReplyOf(reply))
}

func geminiReplyOf(reply modelReply) geminiReply {
	part := geminiPart{Text: reply.text}
	if call := reply.call; call != nil {
		part.FunctionCall = &geminiCall{Name: call.name, Args: call.arguments}
	}
	content := geminiContent{Role: "model", Parts: []geminiPart{part}}
	return geminiReply{
		Candidates: []geminiCandidate{{Content: content, FinishReason: "STOP"}},
		Usage: geminiUsage{
			PromptTokens:    inputTokensPerReply,
			CandidateTokens: outputTokensPerReply,
			TotalTokens:     inputTokensPerReply + outputTokensPerReply,
		},
	}
}
