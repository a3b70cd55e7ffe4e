package engram

import (
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// timestamp is a time as Engram writes it: UTC, to the second, with no zone.
type timestamp time.Time

func (stamp timestamp) String() string               { return time.Time(stamp).UTC().Format(time.DateTime) }
func (stamp timestamp) IsZero() bool                 { return time.Time(stamp).IsZero() }
func (stamp timestamp) MarshalText() ([]byte, error) { return []byte(stamp.String()), nil }

// timeLayouts are the forms of time that an import accepts.
var timeLayouts = []string{
	time.DateTime,
	time.RFC3339,
	"2006-01-02T15:04:05",
	"2006-01-02 15:04:05Z07:00",
	time.DateOnly,
}

// UnmarshalText reads empty text, which old rows have, as the zero time.
// Any other text that it cannot parse is an error, because guessing at a deleted_at could bring a deleted note back.
func (stamp *timestamp) UnmarshalText(raw []byte) error {
	text := strings.TrimSpace(string(raw))
	if text == "" {
		*stamp = timestamp{}
		return nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			*stamp = timestamp(t.UTC())
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time such as 2026-01-31 23:59:00; fix it in a copy of the file", text)
}

type observation struct {
	ID         int64     `json:"id"`
	SyncID     string    `json:"sync_id"`
	SessionID  string    `json:"session_id"`
	Type       string    `json:"type"`
	Title      string    `json:"title"`
	Content    string    `json:"content"`
	ToolName   string    `json:"tool_name,omitempty"`
	Project    string    `json:"project,omitempty"`
	Scope      string    `json:"scope"`
	TopicKey   string    `json:"topic_key,omitempty"`
	Revisions  int       `json:"revision_count"`
	Duplicates int       `json:"duplicate_count"`
	LastSeenAt timestamp `json:"last_seen_at,omitzero"`
	CreatedAt  timestamp `json:"created_at"`
	UpdatedAt  timestamp `json:"updated_at"`
	DeletedAt  timestamp `json:"deleted_at,omitzero"`
	Pinned     bool      `json:"pinned"`
	Author     string    `json:"author,omitempty"`
	// SupersededBy is for a reader. An import goes by the file's links.
	SupersededBy int64 `json:"superseded_by,omitempty"`
	// NodeType, NodeID and Properties are set only for a note that was written as a node.
	NodeType   string           `json:"node_type,omitempty"`
	NodeID     string           `json:"node_id,omitempty"`
	Properties store.Properties `json:"properties,omitempty"`
	// History is only in an export, newest first.
	History []revision `json:"revisions,omitempty"`
}

type revision struct {
	Number     int              `json:"number"`
	WrittenAt  timestamp        `json:"written_at"`
	Author     string           `json:"author"`
	Type       string           `json:"type"`
	Title      string           `json:"title"`
	Content    string           `json:"content"`
	Properties store.Properties `json:"properties,omitempty"`
}

func observationOf(r api.Record) observation {
	if r.Class == api.ClassMemory {
		r.Class = ""
	}
	return observation{
		SupersededBy: r.SupersededBy,
		NodeType:     r.Class,
		NodeID:       r.Name,
		Properties:   r.Properties,
		ID:           r.ID,
		SyncID:       r.UID,
		SessionID:    r.Session,
		Type:         r.Type,
		Title:        r.Title,
		Content:      r.Content,
		ToolName:     r.Tool,
		Project:      r.Project,
		Scope:        r.Scope,
		TopicKey:     r.Topic,
		Revisions:    r.Revision,
		Duplicates:   r.Duplicates,
		Pinned:       r.Pinned,
		Author:       r.Author,
		LastSeenAt:   timestamp(r.SeenAt),
		CreatedAt:    timestamp(r.CreatedAt),
		UpdatedAt:    timestamp(r.UpdatedAt),
		DeletedAt:    timestamp(r.DeletedAt),
	}
}

func (o observation) record(kind store.RecordKind) store.Record {
	return store.Record{
		Class:      o.NodeType,
		Name:       o.NodeID,
		Properties: o.Properties,
		ID:         o.ID,
		UID:        o.SyncID,
		Kind:       kind,
		Session:    o.SessionID,
		Type:       o.Type,
		Title:      o.Title,
		Content:    o.Content,
		Tool:       o.ToolName,
		Project:    o.Project,
		Scope:      o.Scope,
		Topic:      o.TopicKey,
		Revision:   o.Revisions,
		Duplicates: o.Duplicates,
		Pinned:     o.Pinned,
		Author:     o.Author,
		SeenAt:     time.Time(o.LastSeenAt),
		CreatedAt:  time.Time(o.CreatedAt),
		UpdatedAt:  time.Time(o.UpdatedAt),
		DeletedAt:  time.Time(o.DeletedAt),
	}
}

type prompt struct {
	ID        int64     `json:"id"`
	SyncID    string    `json:"sync_id"`
	SessionID string    `json:"session_id"`
	Content   string    `json:"content"`
	Project   string    `json:"project,omitempty"`
	CreatedAt timestamp `json:"created_at"`
	Author    string    `json:"author,omitempty"`
}

func promptOf(r api.Record) prompt {
	return prompt{
		ID:        r.ID,
		SyncID:    r.UID,
		SessionID: r.Session,
		Content:   r.Content,
		Project:   r.Project,
		CreatedAt: timestamp(r.CreatedAt),
		Author:    r.Author,
	}
}

func (p prompt) record() store.Record {
	return store.Record{
		ID:        p.ID,
		UID:       p.SyncID,
		Kind:      store.KindPrompt,
		Session:   p.SessionID,
		Content:   p.Content,
		Project:   p.Project,
		CreatedAt: time.Time(p.CreatedAt),
		Author:    p.Author,
	}
}

type session struct {
	ID        string    `json:"id"`
	Project   string    `json:"project"`
	Directory string    `json:"directory"`
	StartedAt timestamp `json:"started_at"`
	EndedAt   timestamp `json:"ended_at,omitzero"`
	Summary   string    `json:"summary,omitempty"`
	Agent     string    `json:"agent,omitempty"`
	AgentRef  string    `json:"agent_ref,omitempty"`
}

func sessionOf(s store.Session, summary string) session {
	return session{
		ID:        s.ID,
		Project:   s.Project,
		Directory: s.Directory,
		StartedAt: timestamp(s.StartedAt),
		EndedAt:   timestamp(s.EndedAt),
		Summary:   summary,
		Agent:     s.Agent,
		AgentRef:  s.AgentRef,
	}
}
