package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

const (
	effortNone = "none"
	// fallbackMaxTokens goes to a server that refuses a request with no max_tokens, or that then applies
	// a low limit of its own.
	fallbackMaxTokens = 16384
)

// wireRequest is a request as it goes to one model at one server.
type wireRequest struct {
	Request
	quirks quirks
	// changes says what was asked for and is not sent. It never quotes the server.
	changes []string
	// hasFallbackLimit says that MaxTokens is fallbackMaxTokens, and not the spec's.
	hasFallbackLimit bool
}

func (r wireRequest) hasTools() bool { return len(r.Tools) > 0 }
func (r wireRequest) hasTurns() bool { return len(r.Turns) > 0 }

func (r wireRequest) isStreamed() bool { return !r.quirks.has(noStreaming | needsWholeReplies) }

func (r wireRequest) hasCalls() bool {
	return slices.ContainsFunc(r.Turns, func(turn Turn) bool { return len(turn.Calls) > 0 })
}

// usesResponses reports whether the request goes to OpenAI's Responses API, and not to chat completions.
func (r wireRequest) usesResponses() bool {
	isAskedFor := r.quirks.has(needsResponses) || (r.quirks.has(toolsNeedResponses) && r.hasTools())
	return isAskedFor && !r.quirks.has(noResponses)
}

// adapt changes a request so that a model with these quirks takes it.
func adapt(request Request, known quirks) wireRequest {
	r := wireRequest{Request: request, quirks: known}
	r.adaptConversation()
	r.adaptSampling()
	r.adaptFormat()
	if known.has(noSystemPrompt) && r.System != "" {
		r.Prompt = r.System + "\n\n" + r.Prompt
		r.System = ""
	}
	return r
}

func (r *wireRequest) adaptConversation() {
	if r.quirks.has(noTools) || (r.quirks.has(callsNeedTools) && !r.hasTools()) {
		r.Request = withToolsAsText(r.Request)
	}
	r.Turns = withUserTurnsJoined(withDroppedTurnsAsText(r.Turns))
	if !r.quirks.has(noReasoningBack | wantsShortCallIDs) {
		return
	}
	r.Turns = slices.Clone(r.Turns)
	for i := range r.Turns {
		turn := &r.Turns[i]
		if r.quirks.has(noReasoningBack) {
			turn.Carryover = Carryover{}
		}
		if r.quirks.has(wantsShortCallIDs) {
			turn.shortenCallIDs()
		}
	}
}

func (r *wireRequest) adaptSampling() {
	if r.quirks.has(noTemperature) && r.Temperature != nil {
		r.Temperature = nil
		r.changes = append(r.changes, "the model refuses the temperature, so it was left out")
	}
	if r.quirks.has(needsMaxTokens) && r.MaxTokens == 0 {
		r.MaxTokens = fallbackMaxTokens
		r.hasFallbackLimit = true
	}
	switch {
	case r.quirks.has(toolsNeedNoEffort) && r.hasTools() && !r.usesResponses() && r.Effort != effortNone:
		r.Effort = effortNone
		r.changes = append(r.changes, "the model takes tools only with reasoning off, so it was switched off")
	case r.quirks.has(noEffort) && r.Effort != "":
		r.Effort = ""
		r.changes = append(r.changes, "the model refuses the reasoning effort, so it was left out")
	case r.quirks.has(noEffortLevels) && r.Effort != "" && r.Effort != effortNone:
		r.changes = append(r.changes, "the model lacks that level of reasoning effort, so it reasoned as it usually does")
	}
}

// adaptFormat steps down from a schema to JSON mode to an instruction. The caller checks the reply in any case.
func (r *wireRequest) adaptFormat() {
	const askForJSON = "Reply with JSON only."
	switch {
	case r.Schema != nil && r.quirks.has(noSchema):
		r.instruct(fmt.Sprintf("%s It must fit this JSON Schema:\n%s", askForJSON, r.Schema))
		r.JSON = !r.quirks.has(noJSONMode) && describesObject(r.Schema) // JSON mode allows only an object
		r.Schema = nil
		r.changes = append(r.changes, "the server refuses the schema, so the prompt asked for it")
	case r.Schema == nil && r.JSON && r.quirks.has(noJSONMode):
		r.instruct(askForJSON)
		r.JSON = false
		r.changes = append(r.changes, "the server has no JSON mode, so the prompt asked for JSON")
	case r.JSON && r.quirks.has(wantsJSONWord):
		r.Prompt += "\n\n" + askForJSON // the Responses API does not look in the system prompt
	}
}

func (r *wireRequest) instruct(instruction string) {
	r.System = strings.TrimSpace(r.System + "\n\n" + instruction)
}

func describesObject(schema json.RawMessage) bool {
	var root struct{ Type string }
	return json.Unmarshal(schema, &root) == nil && root.Type == "object"
}

// withToolsAsText describes the tools and their calls in the text, with the tags that most open models were taught.
func withToolsAsText(request Request) Request {
	const example = `<tool_call>{"name": "the tool", "arguments": {"an argument": "its value"}}</tool_call>`
	if request.Tools != nil {
		request.System += fmt.Sprintf(
			"\n\nYou have these tools:\n<tools>%s</tools>\n\nTo call one, write only this, and wait for its result:\n%s",
			jsonval.Encode(request.Tools), example)
	}
	turns := make([]Turn, len(request.Turns))
	for i, turn := range request.Turns {
		turns[i] = turn.asText()
	}
	request.Tools = nil
	request.Turns = turns
	return request
}

// withDroppedTurnsAsText rewrites as text each turn whose reasoning was dropped, and the results of its calls.
func withDroppedTurnsAsText(turns []Turn) []Turn {
	if !slices.ContainsFunc(turns, func(turn Turn) bool { return turn.Carryover.Dropped }) {
		return turns
	}
	turns = slices.Clone(turns)
	isDropped := false
	for i, turn := range turns {
		if turn.Role != Result {
			isDropped = turn.Carryover.Dropped
		}
		if isDropped {
			turns[i] = turn.asText()
		}
	}
	return turns
}

// withUserTurnsJoined is for the chat templates that refuse two of the user's turns in a row.
func withUserTurnsJoined(turns []Turn) []Turn {
	var joined []Turn
	for i, turn := range turns {
		if i > 0 && turn.Role == User && turns[i-1].Role == User {
			joined[len(joined)-1].Text += "\n" + turn.Text
		} else {
			joined = append(joined, turn)
		}
	}
	return joined
}

func (t Turn) asText() Turn {
	if t.Role == Result {
		return Turn{Role: User, Text: fmt.Sprintf("<tool_response>\n%s\n</tool_response>", t.Text)}
	}
	var text strings.Builder
	text.WriteString(t.Text)
	for _, call := range t.Calls {
		written := jsonval.Encode(ToolCall{Name: call.Name, Arguments: call.Arguments})
		fmt.Fprintf(&text, "<tool_call>%s</tool_call>", written)
	}
	return Turn{Role: t.Role, Text: text.String()}
}
