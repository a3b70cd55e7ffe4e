package engram

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

const (
	defaultHits = 10
	maxHits     = 20
)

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
