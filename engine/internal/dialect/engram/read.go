package engram

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	// How much of a title and of a name goes into a line.
	titleBytes = 200
	nameBytes  = 80

	usualHits, mostHits             = 10, 20
	usualNeighbours, mostNeighbours = 5, 100
	usualContext, mostContext       = 16 << 10, 64 << 10
	mostListed                      = 500

	codeProjectMismatch = "PROJECT_MISMATCH"
)

// reach is the arguments that say which projects a read covers.
type reach struct {
	Project     string `json:"project,omitempty" jsonschema:"Leave it out for the current project."`
	AllProjects bool   `json:"all_projects,omitempty"`
	Scope       string `json:"scope,omitempty" jsonschema:"project, personal or global. Leave it out for all."`
}

func (s Services) placeOf(ctx context.Context, from op.Origin, in reach) (memory.Place, error) {
	if in.AllProjects || in.Project == "" && strings.EqualFold(strings.TrimSpace(in.Scope), store.ScopePersonal) {
		return memory.Place{Source: "all_projects"}, nil
	}
	return s.Memory.Place(ctx, from, in.Project)
}

type searchArguments struct {
	Query     string `json:"query" jsonschema:"A question or some words. Double quotes make a phrase."`
	Type      string `json:"type,omitempty"`
	Limit     int    `json:"limit,omitempty" jsonschema:"10 by default, and at most 20."`
	MatchMode string `json:"match_mode,omitempty" jsonschema:"any (the default), or all for only the notes that have every word."`
	reach
}

type found struct {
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
}

// WithoutRepeats implements op.Repeating. The snippets are in the text too.
func (f found) WithoutRepeats() any {
	f.Results = dialect.ListOf(f.Results, func(r result) result {
		r.Snippet = ""
		return r
	})
	return f
}

// find differs from Memory.Search in that a blank query finds nothing.
func (s Services) find(ctx context.Context, in searchArguments, project string, prompts bool) (api.Found, error) {
	if memory.Clean(in.Query) == "" {
		return api.Found{}, nil
	}
	return s.Memory.Search(ctx, api.Search{
		Query: in.Query, Project: project, Type: in.Type, Scope: in.Scope, Prompts: prompts,
		EveryWord: strings.EqualFold(in.MatchMode, "all"), Limit: dialect.PageSize(in.Limit, usualHits, mostHits),
	})
}

func (s Services) search(ctx context.Context, from op.Origin, in searchArguments) (found, error) {
	place, err := s.placeOf(ctx, from, in.reach)
	if err != nil {
		return found{}, err
	}
	answer, err := s.find(ctx, in, place.Project, false)
	lines := []string{fmt.Sprintf("Found %d memories:", len(answer.Hits)), memory.Caution}
	for i, hit := range answer.Hits {
		lines = append(lines, "", fmt.Sprintf("[%d] %s", i+1, headline(hit.Record)), "    "+hit.Snippet, fmt.Sprintf("    %s | project: %s | scope: %s | by: %s",
			moment(hit.UpdatedAt), search.Line(hit.Project, nameBytes), hit.Scope, search.Line(hit.Author, nameBytes)))
	}
	if len(answer.Hits) == 0 {
		lines = []string{fmt.Sprintf("No memories found for %q%s.%s", search.Line(memory.Clean(in.Query), titleBytes), inProject(place.Project), pointTo(answer.Elsewhere))}
	}
	if answer.Hybrid && answer.ByWords == 0 {
		lines = append(lines, "", "None has a word of the query. They are only the nearest in meaning, and may be beside the point.")
	}
	if answer.Caveat != "" {
		lines = append(lines, "", answer.Caveat)
	}
	results := dialect.ListOf(answer.Hits, func(h api.Hit) result {
		return result{h.ID, h.UID, search.Line(api.Label(h.Record), titleBytes), h.Type, active, h.Scope, h.Pinned, h.Project, h.Snippet}
	})
	return found{replyAt(place, lines...), results, answer.Elsewhere, answer.Hybrid}, err
}

func headline(r api.Record) string {
	return fmt.Sprintf("#%d (%s) — %s", r.ID, search.Line(cmp.Or(r.Type, string(r.Kind)), nameBytes), search.Line(api.Label(r), titleBytes))
}

func inProject(project string) string {
	if project == "" {
		return ""
	}
	return " in project " + search.Line(project, nameBytes)
}

func pointTo(projects []string) string {
	if len(projects) == 0 {
		return ""
	}
	return " Other projects have some: " + search.Line(strings.Join(projects, ", "), 400) + ". Name one as project."
}

// amounts is the arguments that say how much context is wanted.
type amounts struct {
	Limit    int  `json:"limit,omitempty" jsonschema:"How many recent notes; 20 by default."`
	MaxBytes int  `json:"max_bytes,omitempty" jsonschema:"16384 by default, and at most 65536."`
	Compact  bool `json:"compact,omitempty" jsonschema:"Give titles only."`
	reach
}

func (in amounts) recall(project string) memory.Recall {
	return memory.Recall{
		Project: project, Scope: in.Scope, Pinned: 20, Sessions: 5, Prompts: 10, Notes: dialect.PageSize(in.Limit, 20, mostListed),
		Compact: in.Compact, MaxBytes: dialect.PageSize(in.MaxBytes, usualContext, mostContext),
	}
}

func (s Services) context(ctx context.Context, from op.Origin, in amounts) (envelope, error) {
	place, err := s.placeOf(ctx, from, in.reach)
	if err != nil {
		return envelope{}, err
	}
	all, err := s.totals(ctx, "")
	if err != nil {
		return envelope{}, err
	}
	recall := in.recall(place.Project)
	foot := fmt.Sprintf("\n---\nIn all: %d sessions, %d observations, %d projects", all.Sessions, all.Observations, len(all.Projects))
	if recall.MaxBytes < 4*len(foot) {
		foot = ""
	}
	recall.MaxBytes -= len(foot)
	text, err := s.Memory.Context(ctx, recall)
	if text == "" {
		return replyAt(place, "No memories yet"+inProject(place.Project)+"."+pointTo(without(all.Projects, place.Project))), err
	}
	return replyAt(place, text+foot), err
}

type getArguments struct {
	ID      int64  `json:"id"`
	Offset  int    `json:"offset,omitempty" jsonschema:"With limit, read only a part, counted in characters."`
	Limit   int    `json:"limit,omitempty"`
	Find    string `json:"find,omitempty" jsonschema:"Read only around the first place that has this text."`
	Context int    `json:"context,omitempty" jsonschema:"How many characters on each side of find."`
}

// part returns what is wanted of a content, and says which part that is unless it is all.
func (in getArguments) part(content string) (text, which string, _ error) {
	letters := []rune(content)
	from := min(max(in.Offset, 0), len(letters))
	to := from + dialect.PageSize(in.Limit, len(letters), len(letters))
	if in.Find != "" {
		before, _, has := strings.Cut(content, in.Find)
		if !has {
			return "", "", op.Errorf(op.CodeInvalidParams, "memory #%d does not hold the text to find, in which case matters", in.ID)
		}
		at, margin := len([]rune(before)), dialect.PageSize(in.Context, 300, len(letters))
		from, to = max(0, at-margin), at+len([]rune(in.Find))+margin
	}
	if to = min(to, len(letters)); to-from == len(letters) {
		return content, "", nil
	}
	return string(letters[from:to]), fmt.Sprintf("characters %d to %d of %d", from, to, len(letters)), nil
}

type read struct {
	envelope
	ID     int64  `json:"id"`
	SyncID string `json:"sync_id"`
}

func (s Services) get(ctx context.Context, from op.Origin, in getArguments) (read, error) {
	r, err := s.Memory.Get(ctx, in.ID)
	if err != nil {
		return read{}, err
	}
	content, part, err := in.part(search.Body(r))
	lines := []string{
		fmt.Sprintf("#%d [%s] %s", r.ID, search.Line(cmp.Or(r.Type, string(r.Kind)), nameBytes), search.Line(r.Title, api.MaxNoteBytes)),
		memory.Caution, textual.Fenced("", content),
	}
	for _, fact := range [][2]string{
		{"Part", part}, {"Session", r.Session}, {"Project", r.Project}, {"Scope", r.Scope}, {"Topic", r.Topic}, {"Tool", r.Tool}, {"Author", r.Author},
		{"Duplicates", fmt.Sprint(r.Duplicates)}, {"Revisions", fmt.Sprint(r.Revision)}, {"Created", moment(r.CreatedAt).String()},
	} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+search.Line(fact[1], titleBytes))
		}
	}
	return read{s.replyOn(ctx, from, r.Project, lines...), r.ID, r.UID}, err
}

type timelineArguments struct {
	ID      int64  `json:"observation_id"`
	Before  int    `json:"before,omitempty" jsonschema:"5 by default, as is after."`
	After   int    `json:"after,omitempty"`
	Project string `json:"project,omitempty"`
}

func (s Services) around(ctx context.Context, from op.Origin, in timelineArguments) (detail api.RecordDetail, session api.Session, err error) {
	if detail.Record, err = s.Memory.Get(ctx, in.ID); err != nil {
		return detail, session, err
	}
	if in.Project != "" {
		if project, err := s.Memory.Project(ctx, from, in.Project); err != nil || project != detail.Project {
			return detail, session, cmp.Or(err, error(op.Errorf(codeProjectMismatch, "memory #%d is of project %q; leave project out", in.ID, detail.Project)))
		}
	}
	detail, err = s.Memory.Detail(ctx, in.ID, dialect.PageSize(in.Before, usualNeighbours, mostNeighbours), dialect.PageSize(in.After, usualNeighbours, mostNeighbours))
	if err == nil {
		session, err = s.Memory.Session(ctx, detail.Session)
	}
	return detail, session, err
}

func (s Services) timeline(ctx context.Context, from op.Origin, in timelineArguments) (envelope, error) {
	detail, session, err := s.around(ctx, from, in)
	if err != nil {
		return envelope{}, err
	}
	neighbour := func(r api.Record) string { return headline(r) + ": " + search.Line(r.Content, 150) }
	lines := []string{
		fmt.Sprintf("Session: %s%s, started %s", search.Line(session.ID, titleBytes), inProject(session.Project), moment(session.StartedAt)),
		fmt.Sprintf("Total observations in session: %d", session.Notes), memory.Caution, "",
	}
	lines = append(lines, dialect.ListOf(detail.Before, neighbour)...)
	lines = append(lines, ">>> "+headline(detail.Record)+": "+search.Line(detail.Content, 500)+" <<<")
	return s.replyOn(ctx, from, detail.Project, append(lines, dialect.ListOf(detail.After, neighbour)...)...), nil
}
