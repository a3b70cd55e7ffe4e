package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"mimir/engine/jsonval"
)

// Carryover is what a server wants sent back with a turn, exactly as it came. Its JSON is a stored format.
type Carryover struct {
	// Reasoning came in the member that Field names. Some servers want it back even when it is empty.
	Field     string `json:"field,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	// Details is OpenRouter's reasoning_details, and Items the reasoning items of the Responses API.
	Details []reasoningDetail `json:"details,omitempty"`
	Items   []json.RawMessage `json:"items,omitempty"`
	// Calls has an entry for each tool call of the turn.
	Calls []CallCarryover `json:"calls,omitempty"`
	// Dropped says that a redaction removed the rest. A server would refuse the turn's calls without it, so they go
	// back as text.
	Dropped bool `json:"dropped,omitempty"`
}

// CallCarryover is what a server attached to one tool call.
type CallCarryover struct {
	ID string `json:"id,omitempty"`
	// Extra is Gemini's extra_content, which holds its thought signature.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// The values of Carryover.Field.
const (
	fieldReasoningContent = "reasoning_content"
	fieldReasoning        = "reasoning"
	fieldThinking         = "thinking" // Mistral's part of the content
)

// Call returns what came with the turn's call at this index, if anything did.
func (c Carryover) Call(index int) CallCarryover {
	if index >= len(c.Calls) {
		return CallCarryover{}
	}
	return c.Calls[index]
}

// IsSealed reports whether the provider may have signed or encrypted a part, in which nothing can be searched for.
func (c Carryover) IsSealed() bool {
	hasExtra := slices.ContainsFunc(c.Calls, func(call CallCarryover) bool { return call.Extra != nil })
	return hasExtra || len(c.Details) > 0 || len(c.Items) > 0
}

// reasoningDetail keeps the members that Mimir does not know, since they must go back too.
type reasoningDetail map[string]json.RawMessage

// joinDetails puts the streamed fragments of each text or summary together again.
func joinDetails(fragments []reasoningDetail) (details []reasoningDetail) {
	var text strings.Builder
	for i, fragment := range fragments {
		if i == 0 || !fragment.continues(details[len(details)-1]) {
			details = append(details, reasoningDetail{})
			text.Reset()
		}
		detail := details[len(details)-1]
		for name, value := range fragment {
			if isBlankJSON(detail[name]) {
				detail[name] = value
			}
		}
		member := fragment.textMember()
		var piece string
		if json.Unmarshal(fragment[member], &piece) == nil {
			text.WriteString(piece)
		}
		if member != "" && (i+1 == len(fragments) || !fragments[i+1].continues(detail)) {
			detail[member] = jsonval.Encode(text.String())
		}
	}
	return details
}

// textMember names the member that is streamed in pieces. Encrypted reasoning has none.
func (d reasoningDetail) textMember() string {
	switch string(d["type"]) {
	case `"reasoning.text"`:
		return "text"
	case `"reasoning.summary"`:
		return "summary"
	}
	return ""
}

// continues is false after a signature, which ends the text that it signs.
func (d reasoningDetail) continues(earlier reasoningDetail) bool {
	isSameBlock := d.textMember() == earlier.textMember() && bytes.Equal(d["index"], earlier["index"])
	return d.textMember() != "" && isSameBlock && isBlankJSON(earlier["signature"])
}

func isBlankJSON(value json.RawMessage) bool {
	return len(value) == 0 || string(value) == "null" || string(value) == `""`
}

// ShortCallID makes an id of nine letters and digits, which every server takes.
func ShortCallID(seed string) string { return fmt.Sprintf("c%08x", crc32.ChecksumIEEE([]byte(seed))) }

func (t *Turn) shortenCallIDs() {
	if t.CallID != "" {
		t.CallID = ShortCallID(t.CallID)
	}
	t.Calls = slices.Clone(t.Calls)
	for i := range t.Calls {
		t.Calls[i].ID = ShortCallID(t.Calls[i].ID)
	}
}
