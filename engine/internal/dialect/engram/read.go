package engram

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	// The lengths to which a title and a name are shortened in a line of text.
	titleBytes = 200
	nameBytes  = 80

	defaultNeighbours   = 5
	maxNeighbours       = 100
	defaultContextBytes = 16 << 10
	maxContextBytes     = 64 << 10
	maxListed           = 500

	codeProjectMismatch = "PROJECT_MISMATCH"
)

// projectScope holds the arguments that say which projects a read covers.
type projectScope struct {
	Project     string `json:"project,omitempty" jsonschema:"Leave it out for the current project."`
	AllProjects bool   `json:"all_projects,omitempty"`
	Scope       string `json:"scope,omitempty" jsonschema:"project, personal or global. Leave it out for all."`
}

func (s Services) resolveProject(ctx context.Context, from op.Origin, in projectScope) (memory.ResolvedProject, error) {
	isPersonal := strings.EqualFold(strings.TrimSpace(in.Scope), store.ScopePersonal)
	if in.AllProjects || (in.Project == "" && isPersonal) {
		return memory.ResolvedProject{Source: "all_projects"}, nil
	}
	return s.Memory.ResolveProject(ctx, from, in.Project)
}

// contextArguments holds the arguments that say how much context to return.
type contextArguments struct {
	Limit    int  `json:"limit,omitempty" jsonschema:"How many recent notes; 20 by default."`
	MaxBytes int  `json:"max_bytes,omitempty" jsonschema:"16384 by default, and at most 65536."`
	Compact  bool `json:"compact,omitempty" jsonschema:"Give titles only."`
	projectScope
}

func (in contextArguments) recall(project string) memory.Recall {
	return memory.Recall{
		Project:  project,
		Scope:    in.Scope,
		Pinned:   20,
		Sessions: 5,
		Prompts:  10,
		Notes:    dialect.PageSize(in.Limit, 20, maxListed),
		Compact:  in.Compact,
		MaxBytes: dialect.PageSize(in.MaxBytes, defaultContextBytes, maxContextBytes),
	}
}

func (s Services) context(ctx context.Context, from op.Origin, in contextArguments) (envelope, error) {
	resolved, err := s.resolveProject(ctx, from, in.projectScope)
	if err != nil {
		return envelope{}, err
	}
	all, err := s.totals(ctx, "")
	if err != nil {
		return envelope{}, err
	}

	recall := in.recall(resolved.Project)
	footer := fmt.Sprintf("\n---\nIn all: %d sessions, %d observations, %d projects",
		all.Sessions, all.Observations, len(all.Projects))
	if recall.MaxBytes < 4*len(footer) { // the footer may take at most a quarter of the space
		footer = ""
	}

	recall.MaxBytes -= len(footer)
	text, err := s.Memory.Context(ctx, from, recall)
	if text == "" {
		return replyAt(resolved, "No memories yet"+inProject(resolved.Project)+"."+
			suggestProjects(without(all.Projects, resolved.Project))), err
	}
	return replyAt(resolved, text+footer), err
}

type getArguments struct {
	ID      int64  `json:"id"`
	Offset  int    `json:"offset,omitempty" jsonschema:"With limit, read only a part, counted in characters."`
	Limit   int    `json:"limit,omitempty"`
	Find    string `json:"find,omitempty" jsonschema:"Read only around the first place that has this text."`
	Context int    `json:"context,omitempty" jsonschema:"How many characters on each side of find."`
}

// part returns the part of a note's content that the arguments ask for.
// Unless that is all of the content, it also returns a label that says which characters those are.
func (in getArguments) part(content string) (text, label string, _ error) {
	runes := []rune(content)
	start := min(max(in.Offset, 0), len(runes))
	end := start + dialect.PageSize(in.Limit, len(runes), len(runes))
	if in.Find != "" {
		before, _, isFound := strings.Cut(content, in.Find)
		if !isFound {
			return "", "", op.Errorf(op.CodeInvalidParams, "memory #%d does not contain that text; find is case-sensitive",
				in.ID)
		}
		matchStart := utf8.RuneCountInString(before)
		margin := dialect.PageSize(in.Context, 300, len(runes))
		start = max(0, matchStart-margin)
		end = matchStart + utf8.RuneCountInString(in.Find) + margin
	}

	end = min(end, len(runes))
	if end-start == len(runes) {
		return content, "", nil
	}
	return string(runes[start:end]), fmt.Sprintf("characters %d to %d of %d", start, end, len(runes)), nil
}

type observationReply struct {
	envelope
	ID     int64  `json:"id"`
	SyncID string `json:"sync_id"`
}

func (s Services) get(ctx context.Context, from op.Origin, in getArguments) (observationReply, error) {
	record, err := s.Memory.Get(ctx, in.ID)
	if err != nil {
		return observationReply{}, err
	}
	content, partLabel, err := in.part(search.Body(record))
	if err != nil {
		return observationReply{}, err
	}

	s.Memory.RecordReads(ctx, from, record)

	noteType := search.Line(cmp.Or(record.Type, string(record.Kind)), nameBytes)
	heading := fmt.Sprintf("#%d [%s] %s", record.ID, noteType, search.Line(record.Title, api.MaxNoteBytes))
	lines := []string{heading}
	if record.SupersededBy != 0 {
		lines = append(lines, fmt.Sprintf("This note no longer holds. It is superseded by #%d.", record.SupersededBy))
	}
	lines = append(lines, memory.Caution, textual.Fenced("", content))
	addField := func(name, value string) {
		if value != "" {
			lines = append(lines, name+": "+search.Line(value, titleBytes))
		}
	}
	addField("Part", partLabel)
	addField("Session", record.Session)
	addField("Project", record.Project)
	addField("Scope", record.Scope)
	addField("Topic", record.Topic)
	addField("Tool", record.Tool)
	addField("Author", record.Author)
	addField("Duplicates", fmt.Sprint(record.Duplicates))
	addField("Revisions", fmt.Sprint(record.Revision))
	addField("Created", timestamp(record.CreatedAt).String())
	return observationReply{
		envelope: s.replyForProject(ctx, from, record.Project, lines...),
		ID:       record.ID,
		SyncID:   record.UID,
	}, nil
}

type timelineArguments struct {
	ID      int64  `json:"observation_id"`
	Before  int    `json:"before,omitempty" jsonschema:"5 by default, as is after."`
	After   int    `json:"after,omitempty"`
	Project string `json:"project,omitempty"`
}

// loadTimeline returns a record with the notes that were saved just before and after it, and its session.
func (s Services) loadTimeline(
	ctx context.Context, from op.Origin, in timelineArguments,
) (api.RecordDetail, api.Session, error) {
	if err := s.checkProject(ctx, from, in); err != nil {
		return api.RecordDetail{}, api.Session{}, err
	}
	before := dialect.PageSize(in.Before, defaultNeighbours, maxNeighbours)
	after := dialect.PageSize(in.After, defaultNeighbours, maxNeighbours)
	detail, err := s.Memory.Detail(ctx, in.ID, before, after)
	if err != nil {
		return api.RecordDetail{}, api.Session{}, err
	}
	s.Memory.RecordReads(ctx, from, slices.Concat(detail.Before, []api.Record{detail.Record}, detail.After)...)
	session, err := s.Memory.Session(ctx, detail.Session)
	return detail, session, err
}

// checkProject returns an error if the record does not exist, or is not in the project that the arguments name.
func (s Services) checkProject(ctx context.Context, from op.Origin, in timelineArguments) error {
	record, err := s.Memory.Get(ctx, in.ID)
	if err != nil || in.Project == "" {
		return err
	}
	project, err := s.Memory.Project(ctx, from, in.Project)
	if err != nil {
		return err
	}
	if project != record.Project {
		return op.Errorf(codeProjectMismatch, "memory #%d is in project %q; omit the project argument", in.ID, record.Project)
	}
	return nil
}

func (s Services) timeline(ctx context.Context, from op.Origin, in timelineArguments) (envelope, error) {
	detail, session, err := s.loadTimeline(ctx, from, in)
	if err != nil {
		return envelope{}, err
	}
	describe := func(r api.Record, contentBytes int) string {
		line := headline(r) + ": " + search.Line(r.Content, contentBytes)
		if r.SupersededBy != 0 {
			line += fmt.Sprintf(" (superseded by #%d)", r.SupersededBy)
		}
		return line
	}
	neighbour := func(r api.Record) string { return describe(r, 150) }
	lines := []string{
		fmt.Sprintf("Session: %s%s, started %s",
			search.Line(session.ID, titleBytes), inProject(session.Project), timestamp(session.StartedAt)),
		fmt.Sprintf("Total observations in session: %d", session.Notes), memory.Caution, "",
	}
	lines = append(lines, dialect.ListOf(detail.Before, neighbour)...)
	lines = append(lines, ">>> "+describe(detail.Record, 500)+" <<<")
	lines = append(lines, dialect.ListOf(detail.After, neighbour)...)
	return s.replyForProject(ctx, from, detail.Project, lines...), nil
}
