package engram

import (
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/store"
)

// moment is a time as Engram writes it: UTC, to the second, with no zone.
type moment time.Time

func (m moment) String() string               { return time.Time(m).UTC().Format(time.DateTime) }
func (m moment) IsZero() bool                 { return time.Time(m).IsZero() }
func (m moment) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText takes no text for no time, as old rows have. To guess at any other could bring a deleted note back.
func (m *moment) UnmarshalText(raw []byte) error {
	text := strings.TrimSpace(string(raw))
	for _, layout := range []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil || text == "" {
			*m = moment(t.UTC())
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time such as 2026-01-31 23:59:00; mend it in a copy", text)
}

type observation struct {
	ID         int64  `json:"id"`
	SyncID     string `json:"sync_id"`
	SessionID  string `json:"session_id"`
	Type       string `json:"type"`
	Title      string `json:"title"`
	Content    string `json:"content"`
	ToolName   string `json:"tool_name,omitempty"`
	Project    string `json:"project,omitempty"`
	Scope      string `json:"scope"`
	TopicKey   string `json:"topic_key,omitempty"`
	Revisions  int    `json:"revision_count"`
	Duplicates int    `json:"duplicate_count"`
	LastSeenAt moment `json:"last_seen_at,omitzero"`
	CreatedAt  moment `json:"created_at"`
	UpdatedAt  moment `json:"updated_at"`
	DeletedAt  moment `json:"deleted_at,omitzero"`
	Pinned     bool   `json:"pinned"`
	Author     string `json:"author,omitempty"`
	// NodeType, NodeID and Properties are of a note that was written as a node.
	NodeType   string           `json:"node_type,omitempty"`
	NodeID     string           `json:"node_id,omitempty"`
	Properties store.Properties `json:"properties,omitempty"`
	// History is only in an export, newest first.
	History []revision `json:"revisions,omitempty"`
}

type revision struct {
	Number     int              `json:"number"`
	WrittenAt  moment           `json:"written_at"`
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
		NodeType: r.Class, NodeID: r.Name, Properties: r.Properties,
		ID: r.ID, SyncID: r.UID, SessionID: r.Session, Type: r.Type, Title: r.Title, Content: r.Content, ToolName: r.Tool, Project: r.Project,
		Scope: r.Scope, TopicKey: r.Topic, Revisions: r.Revision, Duplicates: r.Duplicates, Pinned: r.Pinned, Author: r.Author,
		LastSeenAt: moment(r.SeenAt), CreatedAt: moment(r.CreatedAt), UpdatedAt: moment(r.UpdatedAt), DeletedAt: moment(r.DeletedAt),
	}
}

func (o observation) record(kind store.RecordKind) store.Record {
	return store.Record{
		Class: o.NodeType, Name: o.NodeID, Properties: o.Properties,
		ID: o.ID, UID: o.SyncID, Kind: kind, Session: o.SessionID, Type: o.Type, Title: o.Title, Content: o.Content, Tool: o.ToolName, Project: o.Project,
		Scope: o.Scope, Topic: o.TopicKey, Revision: o.Revisions, Duplicates: o.Duplicates, Pinned: o.Pinned, Author: o.Author,
		SeenAt: time.Time(o.LastSeenAt), CreatedAt: time.Time(o.CreatedAt), UpdatedAt: time.Time(o.UpdatedAt), DeletedAt: time.Time(o.DeletedAt),
	}
}

type prompt struct {
	ID        int64  `json:"id"`
	SyncID    string `json:"sync_id"`
	SessionID string `json:"session_id"`
	Content   string `json:"content"`
	Project   string `json:"project,omitempty"`
	CreatedAt moment `json:"created_at"`
	Author    string `json:"author,omitempty"`
}

func promptOf(r api.Record) prompt {
	return prompt{r.ID, r.UID, r.Session, r.Content, r.Project, moment(r.CreatedAt), r.Author}
}

func (p prompt) record() store.Record {
	return store.Record{
		ID: p.ID, UID: p.SyncID, Kind: store.KindPrompt, Session: p.SessionID, Content: p.Content, Project: p.Project, CreatedAt: time.Time(p.CreatedAt), Author: p.Author,
	}
}

type session struct {
	ID        string `json:"id"`
	Project   string `json:"project"`
	Directory string `json:"directory"`
	StartedAt moment `json:"started_at"`
	EndedAt   moment `json:"ended_at,omitzero"`
	Summary   string `json:"summary,omitempty"`
	Agent     string `json:"agent,omitempty"`
	AgentRef  string `json:"agent_ref,omitempty"`
}

func sessionOf(s store.Session, summary string) session {
	return session{s.ID, s.Project, s.Directory, moment(s.StartedAt), moment(s.EndedAt), summary, s.Agent, s.AgentRef}
}
