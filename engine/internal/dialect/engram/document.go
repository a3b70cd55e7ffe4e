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
	// exportVersion is the format version that both generations of Engram import.
	exportVersion = "0.1.0"
	// mimirFormat is the version of what Mimir adds to an export: all summaries, revisions, authors, nodes and links.
	mimirFormat = 1
)

type document struct {
	Version      string        `json:"version"`
	Mimir        int           `json:"mimir,omitempty"`
	ExportedAt   timestamp     `json:"exported_at"`
	Sessions     []session     `json:"sessions"`
	Observations []observation `json:"observations"`
	Prompts      []prompt      `json:"prompts"`
	Summaries    []observation `json:"summaries"`
	Links        []link        `json:"links,omitempty"`
	// Relations are not imported. They are only counted, so that the report can say how many were skipped.
	Relations []struct{} `json:"relations,omitempty"`
}

type link struct {
	Source     string           `json:"source"`
	Target     string           `json:"target"`
	Type       string           `json:"type"`
	Author     string           `json:"author,omitempty"`
	CreatedAt  timestamp        `json:"created_at"`
	Properties store.Properties `json:"properties,omitempty"`
}

var errNotAnExport = errors.New("it is not an export of Engram or of Mimir")

// readExport parses an export of Engram or of Mimir.
func readExport(text []byte) (memory.Archive, error) {
	var doc document
	if err := json.Unmarshal(text, &doc); err != nil {
		return memory.Archive{}, explainJSONError(text, err)
	}

	// Engram writes null for an empty list, so an export with no lists is recognised by its header.
	hasHeader := doc.Version != "" && !doc.ExportedAt.IsZero()
	hasLists := doc.Sessions != nil || doc.Observations != nil || doc.Prompts != nil
	if !hasHeader && !hasLists {
		return memory.Archive{}, fmt.Errorf("%w: it has no sessions, observations or prompts", errNotAnExport)
	}
	if doc.Mimir > mimirFormat {
		return memory.Archive{}, errors.New("a newer Mimir wrote it; upgrade Mimir to import it")
	}
	return doc.archive()
}

// explainJSONError rewords an error from decoding text, so that it says what is wrong with the file.
func explainJSONError(text []byte, err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(mismatch.Field, "the whole")
		return fmt.Errorf("%w, in which %s cannot be a JSON %s", errNotAnExport, field, mismatch.Value)
	}
	syntaxErr, ok := errors.AsType[*json.SyntaxError](err)
	switch {
	case !ok:
		return err
	case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return errors.New("it is neither an Engram database nor an export, which is JSON")
	case strings.HasPrefix(syntaxErr.Error(), "unexpected end"):
		return errors.New("it is cut short; copy or export it again")
	}
	line := 1 + bytes.Count(text[:syntaxErr.Offset], []byte("\n"))
	return fmt.Errorf("its JSON is broken at line %d: %w", line, err)
}

// archive converts the document to the form that memory imports.
func (d document) archive() (memory.Archive, error) {
	archive := memory.Archive{Relations: len(d.Relations), Links: dialect.ListOf(d.Links, link.stored)}
	if err := addObservations(&archive, store.KindNote, d.Observations); err != nil {
		return archive, err
	}
	if err := addObservations(&archive, store.KindSummary, d.Summaries); err != nil {
		return archive, err
	}

	for i, p := range d.Prompts {
		if p.SessionID == "" && p.Content == "" {
			return archive, fmt.Errorf("%w: its prompt %d has no session or content", errNotAnExport, i+1)
		}
		archive.Records = append(archive.Records, memory.ArchivedRecord{Record: p.record()})
	}

	for _, s := range d.Sessions {
		archive.Sessions = append(archive.Sessions, s.stored())
		// Engram keeps a summary only in its session. Mimir's own exports have it in Summaries too.
		if d.Mimir == 0 && memory.IsSummary(memory.Clean(s.Summary)) {
			archive.Records = append(archive.Records, memory.ArchivedRecord{Record: s.summaryRecord()})
		}
	}
	return archive, nil
}

func addObservations(archive *memory.Archive, kind store.RecordKind, observations []observation) error {
	for i, o := range observations {
		if o.SessionID == "" && o.Title == "" && o.Content == "" {
			return fmt.Errorf("%w: its observation %d has no session, title or content", errNotAnExport, i+1)
		}
		history := dialect.ListOf(o.History, revision.stored)
		archive.Records = append(archive.Records, memory.ArchivedRecord{Record: o.record(kind), Revisions: history})
	}
	return nil
}

func (l link) stored() store.NamedLink {
	return store.NamedLink{
		From: l.Source,
		To:   l.Target,
		Link: store.Link{Type: l.Type, Author: l.Author, CreatedAt: time.Time(l.CreatedAt), Properties: l.Properties},
	}
}

func (r revision) stored() store.Revision {
	return store.Revision{
		Number:     r.Number,
		WrittenAt:  time.Time(r.WrittenAt),
		Author:     r.Author,
		Type:       r.Type,
		Title:      r.Title,
		Content:    r.Content,
		Properties: r.Properties,
	}
}

func (s session) stored() store.Session {
	return store.Session{
		ID:        s.ID,
		Project:   s.Project,
		Directory: s.Directory,
		Agent:     s.Agent,
		AgentRef:  s.AgentRef,
		StartedAt: time.Time(s.StartedAt),
		EndedAt:   time.Time(s.EndedAt),
	}
}

func (s session) summaryRecord() store.Record {
	return store.Record{
		Kind:      store.KindSummary,
		Session:   s.ID,
		Project:   s.Project,
		Content:   s.Summary,
		CreatedAt: time.Time(cmp.Or(s.EndedAt, s.StartedAt)),
	}
}
