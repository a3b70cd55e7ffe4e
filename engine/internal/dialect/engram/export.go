package engram

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// pieceBytes is the size at which a piece of an export ends. A piece exceeds it by at most one record or one revision.
const pieceBytes = 2 << 20

// exportLists names the lists of an export, in order.
var exportLists = []string{"sessions", "observations", "prompts", "summaries", "links"}

// ExportPiece returns the next piece of an export, which Engram can import too.
// No state is kept between pieces, so memory use stays bounded and a slow reader blocks nothing.
func ExportPiece(ctx context.Context, m *memory.Memory, in api.Export) (api.Exported, error) {
	project, view, err := m.ForExport(ctx, in.Project)
	if err != nil {
		return api.Exported{}, err
	}
	e := exporter{view: view, project: project}
	if in.From != nil {
		e.at = *in.From
	} else {
		fmt.Fprintf(&e.text, "{\n  \"version\": %q,\n  \"mimir\": %d,\n  \"exported_at\": %q",
			exportVersion, mimirFormat, timestamp(time.Now()))
	}
	if e.at.List < 0 {
		return api.Exported{}, op.Errorf(op.CodeInvalidParams, "from must be the position that the previous piece returned")
	}

	for e.at.List < len(exportLists) && !e.full() {
		if err := e.writeList(ctx, exportLists[e.at.List]); err != nil {
			return api.Exported{}, err
		}
	}
	if e.at.List < len(exportLists) {
		e.piece.Next = &e.at
	} else {
		e.text.WriteString("\n}\n")
	}
	e.piece.Document = e.text.Bytes()
	return e.piece, nil
}

func writeExport(ctx context.Context, m *memory.Memory, project string, out io.Writer) error {
	in := api.Export{Project: project}
	for {
		piece, err := ExportPiece(ctx, m, in)
		if err != nil {
			return err
		}
		if _, err := out.Write(piece.Document); err != nil || piece.Next == nil {
			return err
		}
		in.From = piece.Next
	}
}

// exporter writes one piece of an export.
type exporter struct {
	view    store.View
	project string
	at      api.ExportPosition
	text    bytes.Buffer
	piece   api.Exported
}

func (e *exporter) full() bool { return e.text.Len() >= pieceBytes }

// writeList writes items until the piece is full or the list ends.
// If the list ends, it moves the position to the next list.
func (e *exporter) writeList(ctx context.Context, name string) (err error) {
	if !e.at.HasItems { // a piece never ends before the first item of a list
		fmt.Fprintf(&e.text, ",\n  %q: [", name)
	}
	switch name {
	case "sessions":
		err = e.writeSessions(ctx)
	case "observations":
		err = e.writeRecords(ctx, store.KindNote)
	case "prompts":
		err = e.writeRecords(ctx, store.KindPrompt)
	case "summaries":
		err = e.writeRecords(ctx, store.KindSummary)
	default:
		err = e.writeLinks(ctx)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if e.at.HasItems {
		e.text.WriteString("\n  ")
	}

	e.text.WriteString("]")
	e.at = api.ExportPosition{List: e.at.List + 1}
	return nil
}

func (e *exporter) writeItem(item any) {
	if e.at.HasItems {
		e.text.WriteString(",")
	}
	e.at.HasItems = true
	e.writeIndented("    ", item)
}

func (e *exporter) writeIndented(indent string, value any) {
	e.text.WriteString("\n" + indent)
	_ = json.Indent(&e.text, jsonval.Encode(value), indent, "  ") // Encode gives valid JSON
}

// writeSessions, writeLinks and writeRecords return store.ErrNotFound at the end of their list.

func (e *exporter) writeSessions(ctx context.Context) error {
	for {
		s, err := e.view.SessionAfter(ctx, e.project, e.at.Session)
		if err != nil {
			return err
		}
		e.writeItem(sessionOf(s.Session, s.Summary))
		e.at.Session = s.ID
		e.piece.Sessions++
		if e.full() {
			return nil
		}
	}
}

func (e *exporter) writeLinks(ctx context.Context) error {
	for {
		l, err := e.view.LinkAfter(ctx, e.project, e.at.ID)
		if err != nil {
			return err
		}
		e.writeItem(link{
			Source:     l.From,
			Target:     l.To,
			Type:       l.Type,
			Author:     l.Author,
			CreatedAt:  timestamp(l.CreatedAt),
			Properties: l.Properties,
		})
		e.at.ID = l.ID
		if e.full() {
			return nil
		}
	}
}

func (e *exporter) writeRecords(ctx context.Context, kind store.RecordKind) error {
	if e.at.Revision != 0 {
		if err := e.writeRevisions(ctx); err != nil || e.full() {
			return err
		}
	}

	for r, err := range e.view.LiveRecordsAfter(ctx, e.project, kind, e.at.ID) {
		if err != nil {
			return err
		}
		e.at.ID = r.ID
		switch kind {
		case store.KindPrompt:
			e.piece.Prompts++
			e.writeItem(promptOf(r))
		case store.KindNote:
			e.piece.Notes++
			e.writeItem(observationOf(r))
		default:
			e.writeItem(observationOf(r))
		}
		if kind != store.KindPrompt && r.Revision > 1 {
			err = e.writeRevisions(ctx)
		}
		if err != nil || e.full() {
			return err
		}
	}
	return store.ErrNotFound
}

// writeRevisions adds the revisions of the record that was written last, or continues them in a new piece.
// To add them it reopens the record's JSON object, by removing the closing brace.
func (e *exporter) writeRevisions(ctx context.Context) error {
	const recordEnd = "\n    }"
	for {
		r, err := e.view.RevisionBefore(ctx, e.at.ID, e.at.Revision)
		if errors.Is(err, store.ErrNotFound) {
			break
		}
		if err != nil {
			return err
		}
		if e.at.Revision == 0 {
			e.text.Truncate(e.text.Len() - len(recordEnd))
			e.text.WriteString(",\n      \"revisions\": [")
		} else {
			e.text.WriteString(",")
		}
		e.writeIndented("        ",
			revision{
				Number:     r.Number,
				WrittenAt:  timestamp(r.WrittenAt),
				Author:     r.Author,
				Type:       r.Type,
				Title:      r.Title,
				Content:    r.Content,
				Properties: r.Properties,
			})
		e.at.Revision = r.ID
		if e.full() {
			return nil
		}
	}
	if e.at.Revision != 0 {
		e.text.WriteString("\n      ]" + recordEnd)
	}
	e.at.Revision = 0
	return nil
}
