// Package transcript has what the readers of agents' transcripts share: the entries that they yield, the cursor from
// which they go on, and the reading of a file of JSON lines.
package transcript

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"mimir/engine/api"
)

// Entry is an event or a use of tokens, as a host recorded it.
type Entry struct {
	// ID is the same whenever the entry is read again, also from a copy of its file. It is made of no text of the session.
	ID string
	At time.Time
	Place

	// Kind is empty for an entry that only has Usage.
	Kind api.EventKind
	Text string
	// Tool and Input describe a call. Call is the host's id for it, which its result shares.
	Tool   string
	Input  api.ToolInput
	Call   string
	Failed bool

	Usage *Usage
}

// Place says which session an entry belongs to.
type Place struct {
	Session string `json:"session,omitempty"`
	Folder  string `json:"folder,omitempty"`
	Branch  string `json:"branch,omitempty"`
	// Subagent says that the entry is of an agent that the session started.
	Subagent bool `json:"subagent,omitempty"`
}

// Usage is what one reply of a model used.
type Usage struct {
	Model string
	api.Tokens
	// Cost is in dollars, and zero if the host does not know it.
	Cost float64
	// IsTotal says that Cost is that of the session's use of the model so far. Such a total has Tokens only if it
	// also covers the session that this one was forked from, and they are then all that it covers.
	IsTotal bool
}

// Cursor is how far a transcript has been read. It is stored as JSON, and the zero value is the start.
type Cursor struct {
	// Offset is a number of bytes, or for a database a time.
	Offset int64 `json:"offset"`
	// Check is a checksum of the bytes before the offset, which shows that a file was rewritten.
	Check uint32 `json:"check,omitempty"`
	// Lines counts the lines that were read, and Skipped those of them that were broken or unknown.
	Lines   int `json:"lines"`
	Skipped int `json:"skipped"`
	State
}

// State is what earlier lines of a file say about later ones.
type State struct {
	Place
	// Thread is the host's id of the file's own conversation, which for a subagent is not its session.
	Thread string `json:"thread,omitempty"`
	Model  string `json:"model,omitempty"`
	// IsFork says that the file began with a copy of another session.
	IsFork bool `json:"fork,omitempty"`
	// Total is the running total of a host that reports no use for each reply, and HasUses says that it does.
	Total   api.Tokens `json:"total,omitzero"`
	HasUses bool       `json:"has_uses,omitempty"`
	// At is the time of the latest entry, and Unnamed counts the entries of that time that had no id.
	At      time.Time `json:"at,omitzero"`
	Unnamed int       `json:"unnamed,omitempty"`
}

// Call returns the entry of a tool's call.
func Call(id, tool string, input api.ToolInput) Entry {
	return Entry{ID: idWith("call", id), Kind: api.EventCall, Call: id, Tool: tool, Input: input}
}

// Result returns the entry of what a call returned.
func Result(id, text string, failed bool) Entry {
	return Entry{ID: idWith("result", id), Kind: api.EventResult, Call: id, Text: text, Failed: failed}
}

// Said returns an entry that has only a text, such as a prompt or a reply. The id may be empty.
func Said(kind api.EventKind, id, text string) Entry {
	return Entry{ID: idWith(string(kind), id), Kind: kind, Text: text}
}

// Used returns the entry of a reply's usage. The id must be unique among all of the host's sessions, so that a reply
// that was copied into a fork counts once.
func Used(id string, usage Usage) Entry { return Entry{ID: idWith("usage", id), Usage: &usage} }

func idWith(prefix, id string) string {
	if id == "" {
		return ""
	}
	return prefix + " " + id
}

// Content is a message's content, which the hosts give as a string or as a list of blocks.
type Content[Block any] struct {
	Text   string
	Blocks []Block
}

// UnmarshalJSON implements json.Unmarshaler. A block of a new kind may use a known name for a member of another type,
// which is then left empty, so that the blocks beside it are still read.
func (c *Content[Block]) UnmarshalJSON(data []byte) error {
	var into any = &c.Text
	if data[0] == '[' {
		into = &c.Blocks
	}
	err := json.Unmarshal(data, into)
	if _, isOfOneMember := errors.AsType[*json.UnmarshalTypeError](err); isOfOneMember {
		return nil
	}
	return err
}

// TextBlock is a block of which only the text matters. An image has none.
type TextBlock struct{ Text string }

// Text is a content of which only the text matters.
type Text struct{ Content[TextBlock] }

func (t Text) String() string {
	if t.Blocks == nil {
		return t.Text
	}
	var texts []string
	for _, block := range t.Blocks {
		if block.Text != "" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Count counts a line, which was skipped if its parser returned an error.
func (c *Cursor) Count(parseErr error) {
	c.Lines++
	if parseErr != nil {
		c.Skipped++
	}
}
