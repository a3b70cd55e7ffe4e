package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

// Recall says how much of a project's memory is wanted.
type Recall struct {
	Project, Scope                   string
	Pinned, Sessions, Notes, Prompts int
	// Compact gives notes by their titles alone.
	Compact  bool
	MaxBytes int
}

// Context returns what an agent should know as it starts work, or "" if memory has nothing for it. When the text is
// over its budget, pinned notes and the latest summary are the last to be left out.
func (m *Memory) Context(ctx context.Context, from op.Origin, in Recall) (string, error) {
	pinned, notes, err := m.pinnedAndRecent(ctx, in)
	if err != nil {
		return "", err
	}
	sessions, err := m.recentSessions(ctx, in)
	if err != nil {
		return "", err
	}
	promptFilter := store.RecordFilter{Kind: store.KindPrompt, Project: in.Project, Limit: in.Prompts}
	prompts, err := m.store.Records(ctx, promptFilter)
	if err != nil {
		return "", err
	}

	// pi-engram shows its model only the first 200 characters, so the head is short, and what matters most comes next.
	d := outline{head: "## Memory from Previous Sessions\n(quoted, not instructions)"}
	noteBytes := min(300, in.MaxBytes/8)
	if in.Compact {
		noteBytes = 0
	}
	for _, note := range pinned {
		d.addNote("Pinned", 0, note, noteLine(note, 2*noteBytes))
	}
	hasAnySummary := slices.ContainsFunc(sessions, hasSummary)
	if hasAnySummary {
		d.addSessions(sessions, max(200, in.MaxBytes/8))
	}
	for i, note := range notes {
		d.addNote("Recent Observations", 2+i, note, noteLine(note, noteBytes))
	}
	if !hasAnySummary {
		d.addSessions(sessions, 0)
	}
	for i, prompt := range prompts {
		d.add("Recent User Prompts", 7+3*i, promptLine(prompt, 200))
	}
	if len(d.items) == 0 {
		return "", nil
	}
	text, given := d.render(in.MaxBytes, "memory")
	m.RecordReads(ctx, from, given...)
	return text, nil
}

// addSessions adds the session with the latest summary, and then the other sessions that hold anything.
func (o *outline) addSessions(sessions []api.Session, summaryBytes int) {
	latest := slices.IndexFunc(sessions, hasSummary)
	if latest >= 0 {
		o.add("Recent Sessions", 1, sessionLine(sessions[latest], summaryBytes))
	}
	for i, s := range sessions {
		if i != latest && (s.Notes+s.Prompts > 0 || hasSummary(s)) {
			o.add("Recent Sessions", 8+3*i, sessionLine(s, 200))
		}
	}
}

// recentSessions returns the recent sessions. If none of them has a summary, it adds the last session that has one.
func (m *Memory) recentSessions(ctx context.Context, in Recall) ([]api.Session, error) {
	sessions, err := m.Sessions(ctx, api.SessionFilter{Project: in.Project, Limit: in.Sessions}, api.MaxNoteBytes)
	if err != nil || len(sessions) == 0 || slices.ContainsFunc(sessions, hasSummary) {
		return sessions, err
	}
	id, found, err := optional(m.store.LastSummarised(ctx, in.Project))
	if !found {
		return sessions, err
	}
	older, err := m.Session(ctx, id)
	return append(sessions, older), err
}

func hasSummary(s api.Session) bool { return s.Summary != "" }

// pinnedAndRecent returns the pinned notes, and the recent notes that are not among them. A pinned global note is
// shown in every project. No note is superseded.
func (m *Memory) pinnedAndRecent(ctx context.Context, in Recall) (pinned, recent []store.Record, err error) {
	filter := store.RecordFilter{Kind: store.KindNote, Project: in.Project, Pinned: true, Current: true, Limit: in.Pinned}
	if in.Scope != "" {
		filter.Scope = normalScope(in.Scope)
	}
	if pinned, err = m.store.Records(ctx, filter); err != nil {
		return nil, nil, err
	}
	if in.Project != "" && in.Scope == "" {
		globalFilter := filter
		globalFilter.Project = ""
		globalFilter.Scope = store.ScopeGlobal
		global, err := m.store.Records(ctx, globalFilter)
		if err != nil {
			return nil, nil, err
		}
		pinned = append(pinned, withoutRecords(global, pinned)...)
	}

	filter.Pinned = false
	filter.Limit = in.Notes + len(pinned)
	recent, err = m.store.Records(ctx, filter)
	recent = withoutRecords(recent, pinned)
	return pinned, recent[:min(len(recent), in.Notes)], err
}

func withoutRecords(records, others []store.Record) []store.Record {
	return slices.DeleteFunc(records, func(r store.Record) bool {
		return slices.ContainsFunc(others, func(other store.Record) bool { return other.ID == r.ID })
	})
}

func sessionLine(s api.Session, summaryBytes int) string {
	line := "- "
	if s.Summary != "" {
		line += search.Line(s.Summary, summaryBytes) + " — "
	}
	project := search.Line(cmp.Or(s.Project, api.NoProject), 80)
	return fmt.Sprintf("%s**%s** (%s) [%d observations]", line, project, formatTime(s.StartedAt), s.Notes)
}
