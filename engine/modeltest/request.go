package modeltest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// The roles of messages.
const (
	system    = "system"
	developer = "developer"
	user      = "user"
	assistant = "assistant"
	tool      = "tool"
)

// request holds a chat request in either Ollama's form or OpenAI's. A request to the Responses API is converted.
type request struct {
	Model    string
	Messages []message
	Tools    []struct{ Function function }

	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Temperature         *float64
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	ReasoningEffort     string `json:"reasoning_effort"`
	ResponseFormat      struct {
		Type       string
		JSONSchema schemaFormat `json:"json_schema"`
	} `json:"response_format"`

	Format  json.RawMessage
	Think   json.RawMessage
	Options struct {
		Temperature float64
		MaxTokens   int `json:"num_predict"`
		Context     int `json:"num_ctx"`
	}

	responses responsesRequest
	body      []byte
	http      *http.Request
	server    *Server
}

type function struct {
	Name       string
	Parameters json.RawMessage
	Strict     *bool
}

type schemaFormat struct {
	Name   string
	Schema json.RawMessage
	Strict *bool
}

type message struct {
	Role       string
	Content    content
	ToolCalls  []sentCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`

	Thinking         string
	ReasoningContent *string                       `json:"reasoning_content"`
	ReasoningDetails []struct{ Type, Data string } `json:"reasoning_details"`
}

// sentCall is a tool call that comes back in a conversation.
type sentCall struct {
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
	ExtraContent struct {
		Google struct {
			ThoughtSignature string `json:"thought_signature"`
		}
	} `json:"extra_content"`
}

// content is a string or a list of parts.
type content struct {
	text    string
	present bool
}

func (c *content) UnmarshalJSON(data []byte) error {
	c.present = string(data) != "null"
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text
	}
	return err
}

// read takes what it can. A request that is not JSON names no model, and is refused for that.
func read(r *http.Request) *request {
	parsed := &request{http: r}
	parsed.body, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(parsed.body, parsed)
	return parsed
}

// fields returns the request's own fields, whether or not any server knows them.
func (r *request) fields() (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(r.body, &fields)
	return fields
}

func (r *request) has(field string) bool { return r.fields()[field] != nil }

func (r *request) effort() string {
	return cmp.Or(r.ReasoningEffort, strings.Trim(string(r.Think), `"`))
}

// turns returns the model's own messages. The index of each is its position.
func (r *request) turns() (turns []message) {
	for _, m := range r.Messages {
		if m.Role == assistant {
			turns = append(turns, m)
		}
	}
	return turns
}

func (r *request) call() Call {
	call := Call{
		Model:         r.Model,
		Temperature:   r.Options.Temperature,
		JSON:          r.Format != nil || r.ResponseFormat.Type != "",
		Schema:        string(r.ResponseFormat.JSONSchema.Schema),
		MaxTokens:     cmp.Or(r.MaxTokens, r.MaxCompletionTokens, r.Options.MaxTokens),
		Effort:        r.effort(),
		Context:       r.Options.Context,
		Path:          r.http.URL.Path,
		Authorization: r.http.Header.Get("Authorization"),
	}
	if r.Temperature != nil {
		call.Temperature = *r.Temperature
	}
	if strings.HasPrefix(string(r.Format), "{") {
		call.Schema = string(r.Format)
	}
	for _, m := range r.Messages {
		if m.Role == system || m.Role == developer {
			call.System += m.Content.text
			continue
		}
		call.Prompt += m.Content.text
		call.Messages = append(call.Messages, Message{Role: m.Role, Content: m.Content.text})
	}
	for _, declared := range r.Tools {
		call.Tools = append(call.Tools, declared.Function.Name)
	}
	return call
}

func (c Call) promptTokens() int { return len(strings.Fields(c.Prompt)) }
