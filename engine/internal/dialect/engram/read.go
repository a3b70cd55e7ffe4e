package engram

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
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

	defaultHits         = 10
	maxHits             = 20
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

type searchArguments struct {
	Query     string `json:"query" jsonschema:"A question or some words. Double quotes make a phrase."`
	Type      string `json:"type,omitempty"`
	Limit     int    `json:"limit,omitempty" jsonschema:"10 by default, and at most 20."`
	MatchMode string `json:"match_mode,omitempty" jsonschema:"any (the default), or all for only the notes that have every word."`
	projectScope
}

type searchReply struct {
	envelope
	Results   []result `json:"results"`
	Elsewhere []string `json:"other_projects,omitempty"`
	Hybrid    bool     `json:"hybrid"`
}

type result struct {
	ID      int64  `json:"id"`
	SyncID  string `json:"sync_id"`
	Title   string `json:"title"`
	Type    string `json:"type"`
	State   string `json:"state"`
	Scope   string `json:"scope"`
	Pinned  bool   `json:"pinned"`
	Project string `json:"project,omitempty"`
	Snippet string `json:"snippet,omitempty"`
	standing
}

// standing says that a hit may no longer hold. Each field is the id of another note.
type standing struct {
	SupersededBy int64 `json:"superseded_by,omitempty"`
	OlderThan    int64 `json:"older_than,omitempty"`
}

func standingOf(hit api.Hit) standing {
	s := standing{SupersededBy: hit.SupersededBy}
	if hit.OlderThan != nil {
		s.OlderThan = hit.OlderThan.ID
	}
	return s
}

// WithoutRepeats implements op.Repeating. It drops the snippets, which the reply's text also has.
func (f searchReply) WithoutRepeats() any {
	f.Results = dialect.ListOf(f.Results, func(r result) result {
		r.Snippet = ""
		return r
	})
	return f
}

// find is Memory.Search, except that a blank query finds nothing.
func (s Services) find(
	ctx context.Context, from op.Origin, in searchArguments, project string, prompts bool,
) (api.Found, error) {
	if memory.Clean(in.Query) == "" {
		return api.Found{}, nil
	}
	return s.searchFor(ctx, from, api.Search{
		Query:     in.Query,
		Project:   project,
		Type:      in.Type,
		Scope:     in.Scope,
		Prompts:   prompts,
		EveryWord: strings.EqualFold(in.MatchMode, "all"),
		Limit:     dialect.PageSize(in.Limit, defaultHits, maxHits),
	})
}

// searchFor is Memory.Search for an agent, which is then known to have read the hits.
func (s Services) searchFor(ctx context.Context, from op.Origin, in api.Search) (api.Found, error) {
	found, err := s.Memory.Search(ctx, in)
	s.Memory.RecordReads(ctx, from, dialect.ListOf(found.Hits, func(hit api.Hit) api.Record { return hit.Record })...)
	return found, err
}

func (s Services) search(ctx context.Context, from op.Origin, in searchArguments) (searchReply, error) {
	resolved, err := s.resolveProject(ctx, from, in.projectScope)
	if err != nil {
		return searchReply{}, err
	}
	answer, err := s.find(ctx, from, in, resolved.Project, false)
	if err != nil {
		return searchReply{}, err
	}
	lines := searchLines(answer, in.Query, resolved.Project)
	return searchReply{
		envelope:  replyAt(resolved, lines...),
		Results:   dialect.ListOf(answer.Hits, resultOf),
		Elsewhere: answer.Elsewhere,
		Hybrid:    answer.Hybrid,
	}, nil
}

func resultOf(hit api.Hit) result {
	return result{
		ID:      hit.ID,
		SyncID:  hit.UID,
		Title:   search.Line(api.Label(hit.Record), titleBytes),
		Type:    hit.Type,
		State:   stateActive,
		Scope:   hit.Scope,
		Pinned:  hit.Pinned,
		Project: hit.Project,
		Snippet: hit.Snippet,

		standing: standingOf(hit),
	}
}

// searchLines returns the text of the reply to mem_search.
func searchLines(answer api.Found, query, project string) []string {
	var lines []string
	if len(answer.Hits) == 0 {
		shortQuery := search.Line(memory.Clean(query), titleBytes)
		lines = append(lines,
			fmt.Sprintf("No memories found for %q%s.%s", shortQuery, inProject(project), suggestProjects(answer.Elsewhere)))
	} else {
		lines = append(lines, fmt.Sprintf("Found %d memories:", len(answer.Hits)), memory.Caution)
	}

	for i, hit := range answer.Hits {
		heading := fmt.Sprintf("[%d] %s", i+1, headline(hit.Record))
		details := fmt.Sprintf("%s | project: %s | scope: %s | by: %s",
			timestamp(hit.UpdatedAt), search.Line(hit.Project, nameBytes), hit.Scope, search.Line(hit.Author, nameBytes))
		lines = append(lines, "", heading, "    "+hit.Snippet, "    "+details)
		if warning := hit.Staleness(time.UTC); warning != "" {
			lines = append(lines, "    This note is "+warning+".")
		}
	}

	if answer.Hybrid && answer.ByWords == 0 {
		lines = append(lines, "",
			"None has a word of the query. These are only the nearest in meaning, and may be irrelevant.")
	}
	if answer.Caveat != "" {
		lines = append(lines, "", answer.Caveat)
	}
	return lines
}

func headline(r api.Record) string {
	return fmt.Sprintf("#%d (%s) — %s",
		r.ID, search.Line(cmp.Or(r.Type, string(r.Kind)), nameBytes), search.Line(api.Label(r), titleBytes))
}

func inProject(project string) string {
	if project == "" {
		return ""
	}
	return " in project " + search.Line(project, nameBytes)
}

// suggestProjects returns a sentence that suggests other projects to look in, or nothing if there are none.
func suggestProjects(projects []string) string {
	if len(projects) == 0 {
		return ""
	}
	return " Other projects have some: " + search.Line(strings.Join(projects, ", "), 400) + ". Name one as project."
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
