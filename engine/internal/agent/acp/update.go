package acp

import (
	"cmp"
	"encoding/json"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/textual"
)

const (
	maxOutputBytes = 32 << 10
	maxOpenCalls   = 1000
)

// update is the members that Mimir reads of any kind of update. One that it cannot read is left out, since agents add
// kinds and members with each version.
type update struct {
	Kind string `json:"sessionUpdate"`
	callUpdate
	Used int `json:"used"`
	Cost struct {
		Amount   *float64 `json:"amount"`
		Currency string   `json:"currency"`
	} `json:"cost"`
}

// callUpdate has what is new about a call. A piece of text has only Content and Meta.
type callUpdate struct {
	ID        string          `json:"toolCallId"`
	Name      string          `json:"name"`
	Title     string          `json:"title"`
	ToolKind  string          `json:"kind"`
	Status    string          `json:"status"`
	Input     json.RawMessage `json:"rawInput"`
	Output    json.RawMessage `json:"rawOutput"`
	Content   json.RawMessage `json:"content"`
	Locations []struct {
		Path string `json:"path"`
	} `json:"locations"`
	Meta json.RawMessage `json:"_meta"`
}

type textBlock struct {
	Text string `json:"text"`
}

// callContent is a text or a diff.
type callContent struct {
	Type    string    `json:"type"`
	Content textBlock `json:"content"`
	Path    string    `json:"path"`
	OldText *string   `json:"oldText"`
	NewText string    `json:"newText"`
}

// openCall is a call that has not ended.
type openCall struct {
	host.ToolCall
	// began is the call as it was reported to have begun, if it was.
	began *Call
	// printed is what its terminal has shown.
	printed string
}

func (a *Agent) handleUpdate(parameters json.RawMessage) {
	var notification struct {
		Update update `json:"update"`
	}
	_ = json.Unmarshal(parameters, &notification) // see update
	u := notification.Update
	var piece textBlock
	_ = json.Unmarshal(u.Content, &piece) // a call's content is a list

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.turnEnded == nil:
	case u.Kind == "agent_message_chunk":
		if a.adapter.IsNotice == nil || !a.adapter.IsNotice(piece.Text, u.Meta, a.sessionMeta) {
			addPiece(a, Text(piece.Text))
		}
	case u.Kind == "agent_thought_chunk":
		addPiece(a, Thought(piece.Text))
	case u.Kind == "tool_call", u.Kind == "tool_call_update":
		a.updateCall(u.callUpdate)
	case u.Kind == "session_info_update":
		if a.adapter.TellsOfFailure != nil && a.adapter.TellsOfFailure(u.Meta) {
			a.add(Failing{})
		}
	case u.Kind == "usage_update":
		progress := Progress{ContextTokens: max(u.Used, 0)}
		if u.Cost.Currency == "USD" {
			progress.Cost = u.Cost.Amount
		}
		a.add(progress)
	}
}

// addPiece joins a piece of text to the last event, if that is a short one of the same type. It is called with mu held.
func addPiece[Piece Text | Thought](a *Agent, piece Piece) {
	const joinedBytes = 4 << 10
	if last := len(a.queue) - 1; last >= 0 {
		if earlier, isSame := a.queue[last].(Piece); isSame && len(earlier) < joinedBytes {
			a.queue[last] = earlier + piece
			return
		}
	}
	a.add(piece)
}

// updateCall is called with mu held.
func (a *Agent) updateCall(u callUpdate) {
	call := a.calls[u.ID]
	if call == nil {
		if u.Title == "" || len(a.calls) >= maxOpenCalls { // without a title, it is about a call that has ended
			return
		}
		call = &openCall{}
		a.calls[u.ID] = call
	}
	u.applyTo(&call.ToolCall)
	call.printed = textual.ShortenMiddle(call.printed+u.printed(), maxOutputBytes)

	// While a call is pending, the model may still be writing its arguments.
	if u.Status != "" && u.Status != "pending" || call.Name != "" && len(call.Input) > 0 {
		a.begin(call)
	}
	if u.Status != "completed" && u.Status != "failed" {
		return
	}
	var plainOutput string
	_ = json.Unmarshal(u.Output, &plainOutput) // any other output has a shape of the agent's own
	output := textual.ShortenMiddle(cmp.Or(plainOutput, call.printed, call.Text, string(u.Output)), maxOutputBytes)
	a.add(CallEnded{Call: *call.began, Output: output, Failed: u.Status == "failed"})
	delete(a.calls, u.ID)
}

// begin reports a call once. It is called with mu held.
func (a *Agent) begin(call *openCall) {
	if call.began == nil {
		call.began = new(a.describe(call.ToolCall))
		a.add(CallBegan{*call.began})
	}
}

func (a *Agent) describe(call host.ToolCall) Call {
	describe := a.adapter.Describe
	if describe == nil {
		describe = host.DescribeByKind
	}
	tool, input := describe(call)
	return Call{ID: call.ID, Tool: textual.Shorten(cmp.Or(tool, "tool"), 200), Input: input}
}

func (a *Agent) isInCall() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.calls) > 0
}

// applyTo replaces what the update has, and keeps the rest.
func (u callUpdate) applyTo(call *host.ToolCall) {
	call.ID = u.ID
	call.Name = cmp.Or(call.Name, u.Name)
	call.Title = cmp.Or(u.Title, call.Title)
	call.FirstTitle = cmp.Or(call.FirstTitle, u.Title)
	call.Kind = cmp.Or(u.ToolKind, call.Kind)
	if input := api.InputOf(u.Input); len(input) > 0 {
		call.Input = input
	}
	if u.Meta != nil {
		call.Meta = u.Meta
	}
	if len(u.Locations) > 0 {
		call.Paths = nil
	}
	for _, location := range u.Locations {
		call.Paths = append(call.Paths, location.Path)
	}

	var contents []callContent
	if json.Unmarshal(u.Content, &contents) != nil || len(contents) == 0 {
		return
	}
	var texts []string
	call.Edits = nil
	for _, content := range contents {
		if content.Type == "diff" {
			call.Edits = append(call.Edits, host.FileEdit{Path: content.Path, Before: content.OldText, After: content.NewText})
		} else if content.Content.Text != "" {
			texts = append(texts, content.Content.Text)
		}
	}
	call.Text = strings.Join(texts, "\n")
}

// printed returns what the update adds to the output of a command.
func (u callUpdate) printed() string {
	type output struct {
		Data string `json:"data"`
	}
	var meta struct {
		Output output `json:"terminal_output"`
		Delta  output `json:"terminal_output_delta"`
	}
	_ = json.Unmarshal(u.Meta, &meta) // most updates have neither
	return meta.Output.Data + meta.Delta.Data
}
