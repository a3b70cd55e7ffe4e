package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	briefBytes     = 16 << 10
	earlierPrompts = 3
)

// Work is what a session's events, its folder and the queue show of its work. Each string is to be one line of a list.
type Work struct {
	// Prompts and Summary are those that only a transcript has. They have no ids.
	Prompts []store.Record
	Summary store.Record

	// Files and Commands have the latest last.
	Files, Commands []string
	LastReply       api.SessionEvent
	Tree, Open      []string
	// Approvals and Runs are those that are still open, the newest first.
	Approvals, Runs []string
}

// Brief returns what an agent needs to resume a session: its last summary, what was asked, done and saved, and what is
// still open.
func (m *Memory) Brief(
	ctx context.Context, from op.Origin, s api.SessionDetail, work Work, maxBytes int,
) (api.Brief, error) {
	maxBytes = min(cmp.Or(maxBytes, briefBytes), briefBytes)
	o := outline{head: fmt.Sprintf("## Recovery brief\n\nSession %s of %s, last active %s.\n%s",
		search.Line(s.ID, 200), search.Line(describeLocation(s.Session), 400), formatTime(s.SeenAt), Caution)}

	summary, _, err := optional(m.store.LastSummary(ctx, s.ID))
	if err != nil {
		return api.Brief{}, err
	}
	if work.Summary.UpdatedAt.After(summary.UpdatedAt) {
		summary = work.Summary
	}
	savedSection := "Saved"
	if summary.Content != "" {
		savedSection = "Saved since"
		o.add("Last summary", 0, "("+Origin(summary)+")\n"+quoteUpTo(summary, maxBytes*3/8))
	} else {
		o.add("Last summary", 0, "None was saved.")
	}

	prompts, err := m.typedPrompts(ctx, s.ID)
	if err != nil {
		return api.Brief{}, err
	}
	prompts = append(prompts, work.Prompts...)
	slices.SortStableFunc(prompts, func(a, b store.Record) int { return a.CreatedAt.Compare(b.CreatedAt) })
	o.addPrompts(prompts, summary, maxBytes/8)
	o.addWork(work, maxBytes/8)

	notesSince := slices.DeleteFunc(slices.Clone(s.Records), func(r store.Record) bool {
		return r.Kind != store.KindNote || r.Type == store.SummaryType || r.SupersededBy != 0 || precedes(r, summary)
	})
	for i, note := range notesSince {
		o.addNote(savedSection, 1+len(notesSince)-i, note, noteLine(note, 300))
	}

	o.addOpenWork(work)

	if s.Project != "" {
		pinned, recent, err := m.pinnedAndRecent(ctx, Recall{Project: s.Project, Pinned: 10, Notes: 10 + len(notesSince)})
		if err != nil {
			return api.Brief{}, err
		}
		for i, r := range withoutRecords(append(pinned, recent...), append(notesSince, summary)) {
			o.addNote("Also in this project", 5+2*i, r, noteLine(r, 200))
		}
	}
	text, given := o.render(maxBytes, "history and memory")
	m.RecordReads(ctx, from, given...)
	return api.Brief{Session: s.ID, Text: text}, nil
}

func (o *outline) addOpenWork(work Work) {
	for i, line := range work.Approvals {
		o.add("Open approvals", 1+i, "- "+search.Line(line, 300))
	}
	for i, line := range work.Runs {
		o.add("Open runs", 1+i, "- "+search.Line(line, 300))
	}
}

// addWork adds what was done. Of a long list, the latest items are the last to be left out.
func (o *outline) addWork(work Work, replyBytes int) {
	for i, file := range work.Files {
		o.add("Files changed", (len(work.Files)-i)/4, "- "+search.Line(file, 200))
	}
	for i, line := range work.Commands {
		o.add("Commands", len(work.Commands)-1-i, "- "+search.Line(line, 600))
	}
	if reply := work.LastReply; reply.Text != "" {
		quoted := textual.Fenced("", textual.ShortenMiddle(reply.Text, replyBytes))
		o.add("Last reply", -1, "("+formatTime(reply.At)+")\n"+quoted)
	}
	for i, line := range work.Tree {
		o.add("The work tree now", i/2, "- "+search.Line(line, 200))
	}
	for i, line := range work.Open {
		o.add("Still open", i/4, "- "+search.Line(line, 300))
	}
}

// typedPrompts returns a session's first prompts and its latest, oldest first. Earlier versions stored the
// messages of an agent's host as prompts, and those are left out.
func (m *Memory) typedPrompts(ctx context.Context, session string) ([]store.Record, error) {
	prompts, err := m.store.SessionPrompts(ctx, session, sessionRecords/2)
	for i := range prompts {
		prompts[i].Content = TypedText(prompts[i].Content)
	}
	return slices.DeleteFunc(prompts, func(r store.Record) bool { return r.Content == "" }), err
}

// addPrompts adds what the user asked since the summary, and the last few prompts before it, since a summary that
// a model wrote may have lost what the user wanted. The first and the latest prompt are never left out.
func (o *outline) addPrompts(prompts []store.Record, summary store.Record, requestBytes int) {
	firstSince := slices.IndexFunc(prompts, func(r store.Record) bool { return !precedes(r, summary) })
	if firstSince < 0 {
		firstSince = len(prompts)
	}
	for i, prompt := range prompts {
		section := "Asked since"
		if summary.Content == "" {
			section = "Asked"
		} else if i < firstSince {
			section = "Asked before the summary"
		}
		switch {
		case i == 0 || i == len(prompts)-1:
			o.add(section, -1, promptLine(prompt, requestBytes))
		case i >= firstSince:
			o.add(section, 1+len(prompts)-i, promptLine(prompt, 600))
		case i >= firstSince-earlierPrompts:
			o.add(section, 4, promptLine(prompt, 300))
		}
	}
}

// precedes reports whether a record was written before a summary. It compares ids where the times cannot tell: an
// import knows only seconds, and a clock may have been set back.
func precedes(r, summary store.Record) bool {
	if r.UpdatedAt.Equal(summary.UpdatedAt) || summary.UpdatedAt.After(time.Now()) {
		return r.ID < summary.ID
	}
	return r.UpdatedAt.Before(summary.UpdatedAt)
}

func describeLocation(s api.Session) string {
	project := "project " + s.Project
	if s.Project == "" {
		project = "no project"
	}
	return strings.TrimSuffix(project+", in "+s.Directory, ", in ")
}

func quoteUpTo(r store.Record, limit int) string {
	if len(r.Content) <= limit {
		return textual.Fenced("", r.Content)
	}
	if r.ID == 0 {
		return textual.Fenced("", textual.ShortenMiddle(r.Content, limit))
	}
	return fmt.Sprintf("%s\n[truncated] Memory #%d has the full text.",
		textual.Fenced("", truncate(r.Content, limit)), r.ID)
}
