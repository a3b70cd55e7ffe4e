package engram

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/store"
)

const (
	// exportVersion is the one that both generations of Engram import.
	exportVersion = "0.1.0"
	// ownFormat numbers what Mimir adds to an export: every summary, revisions, authors, nodes and links.
	ownFormat = 1
)

type document struct {
	Version      string        `json:"version"`
	Mimir        int           `json:"mimir,omitempty"`
	ExportedAt   moment        `json:"exported_at"`
	Sessions     []session     `json:"sessions"`
	Observations []observation `json:"observations"`
	Prompts      []prompt      `json:"prompts"`
	Summaries    []observation `json:"summaries"`
	Links        []link        `json:"links,omitempty"`
	// Relations are only counted, to say that they are left behind.
	Relations []struct{} `json:"relations,omitempty"`
}

type link struct {
	Source     string           `json:"source"`
	Target     string           `json:"target"`
	Type       string           `json:"type"`
	Author     string           `json:"author,omitempty"`
	CreatedAt  moment           `json:"created_at"`
	Properties store.Properties `json:"properties,omitempty"`
}

var errForeign = errors.New("it is not an export of Engram or of Mimir")

func readExport(text []byte) (memory.Archive, error) {
	var d document
	err := json.Unmarshal(text, &d)
	if fault, broken := errors.AsType[*json.SyntaxError](err); broken {
		switch {
		case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
			return memory.Archive{}, errors.New("it is neither an Engram database nor an export, which is JSON")
		case strings.HasPrefix(fault.Error(), "unexpected end"):
			return memory.Archive{}, errors.New("it is cut short; copy or export it again")
		}
		return memory.Archive{}, fmt.Errorf("its JSON is broken at line %d: %w", 1+bytes.Count(text[:fault.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return memory.Archive{}, fmt.Errorf("%w, in which %s cannot be a JSON %s", errForeign, cmp.Or(mismatch.Field, "the whole"), mismatch.Value)
	}
	empty := d.Version != "" && !d.ExportedAt.IsZero() // Engram writes null for a list of nothing
	switch {
	case err != nil:
		return memory.Archive{}, err
	case d.Sessions == nil && d.Observations == nil && d.Prompts == nil && !empty:
		return memory.Archive{}, fmt.Errorf("%w: it has no sessions, observations or prompts", errForeign)
	case d.Mimir > ownFormat:
		return memory.Archive{}, errors.New("a newer Mimir wrote it; upgrade this one")
	}
	return d.archive()
}

func (d document) archive() (memory.Archive, error) {
	archive := memory.Archive{Relations: len(d.Relations)}
	archive.Links = dialect.ListOf(d.Links, func(l link) store.NamedLink {
		return store.NamedLink{From: l.Source, To: l.Target, Link: store.Link{Type: l.Type, Author: l.Author, CreatedAt: time.Time(l.CreatedAt), Properties: l.Properties}}
	})
	for kind, observations := range map[store.RecordKind][]observation{store.KindNote: d.Observations, store.KindSummary: d.Summaries} {
		for i, o := range observations {
			if o.SessionID+o.Title+o.Content == "" {
				return archive, fmt.Errorf("%w: its observation %d has no session, title or content", errForeign, i+1)
			}
			history := dialect.ListOf(o.History, func(r revision) store.Revision {
				return store.Revision{Number: r.Number, WrittenAt: time.Time(r.WrittenAt), Author: r.Author, Type: r.Type, Title: r.Title, Content: r.Content, Properties: r.Properties}
			})
			archive.Records = append(archive.Records, memory.Archived{Record: o.record(kind), Revisions: history})
		}
	}
	for i, p := range d.Prompts {
		if p.SessionID+p.Content == "" {
			return archive, fmt.Errorf("%w: its prompt %d has no session or content", errForeign, i+1)
		}
		archive.Records = append(archive.Records, memory.Archived{Record: p.record()})
	}
	for _, s := range d.Sessions {
		archive.Sessions = append(archive.Sessions, store.Session{
			ID: s.ID, Project: s.Project, Directory: s.Directory, Agent: s.Agent, AgentRef: s.AgentRef, StartedAt: time.Time(s.StartedAt), EndedAt: time.Time(s.EndedAt),
		})
		if d.Mimir == 0 && memory.IsSummary(memory.Clean(s.Summary)) {
			archive.Records = append(archive.Records, memory.Archived{Record: store.Record{
				Kind: store.KindSummary, Session: s.ID, Project: s.Project, Content: s.Summary, CreatedAt: time.Time(cmp.Or(s.EndedAt, s.StartedAt)),
			}})
		}
	}
	return archive, nil
}
