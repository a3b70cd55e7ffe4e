// Package past has the tool with which agents search the history of sessions.
package past

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/session/history"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

const (
	defaultHits = 5
	maxHits     = 20
	// wholeBytes is the length up to which an event is quoted whole.
	wholeBytes = 800
	nameBytes  = 100
	briefBytes = 12 << 10
)

// Services is what the tool works through.
type Services struct {
	Store   *store.Store
	Memory  *memory.Memory
	History *history.History
	Recover func(ctx context.Context, from op.Origin, session string, maxBytes int) (api.Brief, error)
}

// Register adds the tool.
func Register(r *op.Registry, s Services) {
	op.Handle(r, op.Op[arguments, reply]{
		Name:        api.HistoryTool,
		Description: "Search what was asked, said and run in earlier sessions of the user's coding agents.",
		Toolset:     api.ToolsetHistory,
		Role:        op.Agent,
		Strict:      true,
		Result:      "result",
	}, s.answer)
}

type arguments struct {
	Query       string `json:"query,omitempty" jsonschema:"A question or some words."`
	File        string `json:"file,omitempty" jsonschema:"Only the sessions that used this file."`
	Session     string `json:"session,omitempty" jsonschema:"A hit's session, to get its brief instead."`
	AllProjects bool   `json:"all_projects,omitempty"`
	Limit       int    `json:"limit,omitempty"`
}

type reply struct {
	Result string `json:"result"`
	// Sessions has the ids of the hits, the best first.
	Sessions []string `json:"sessions"`
}

func (r reply) Text() string { return r.Result }

func (s Services) answer(ctx context.Context, from op.Origin, in arguments) (reply, error) {
	own, err := s.Memory.Project(ctx, from, "")
	if err != nil {
		return reply{}, err
	}
	if in.Session != "" {
		return s.brief(ctx, from, in, own)
	}

	query := api.HistoryQuery{Question: in.Query, File: in.File, Limit: dialect.PageSize(in.Limit, defaultHits, maxHits)}
	if !in.AllProjects {
		query.Project = cmp.Or(own, store.NoProject)
	}
	found, err := s.History.SearchFrom(ctx, from, query, s.Memory.SessionOf(ctx, from, own))
	if err != nil && !op.HasCode(err, api.CodeProjectNotFound) { // the caller's project may have had no session yet
		return reply{}, err
	}
	if len(found.Hits) == 0 {
		return reply{Result: describeNothing(query.Project), Sessions: []string{}}, nil
	}
	return s.quote(ctx, found.Hits)
}

func describeNothing(project string) string {
	if project == "" {
		return "No session has that."
	}
	return fmt.Sprintf("No session of project %s has that. With all_projects, the others are searched too.",
		search.Line(project, nameBytes))
}

func (s Services) brief(ctx context.Context, from op.Origin, in arguments, ownProject string) (reply, error) {
	id, err := s.Memory.ResolveSession(ctx, from, in.Session)
	if err != nil {
		return reply{}, err
	}
	session, err := s.Memory.Session(ctx, id)
	if err != nil {
		return reply{}, err
	}
	if session.Project != ownProject && !in.AllProjects {
		return reply{}, op.Errorf(op.CodeInvalidParams, "that session is of another project; set all_projects to read it")
	}
	brief, err := s.Recover(ctx, from, id, briefBytes)
	return reply{Result: brief.Text, Sessions: []string{id}}, err
}

// quote says of each hit who wrote it, where and when, and fences its text.
func (s Services) quote(ctx context.Context, hits []api.HistoryHit) (quoted reply, _ error) {
	events, err := s.Store.EventsByID(ctx, dialect.ListOf(hits, func(hit api.HistoryHit) int64 { return hit.Event }))
	texts := map[int64]string{}
	for _, event := range events {
		if len(event.Text) <= wholeBytes {
			texts[event.ID] = event.Text
		}
	}

	paragraphs := []string{memory.Caution}
	for i, hit := range hits {
		paragraphs = append(paragraphs, fmt.Sprintf("[%d] Session %s of %s, project %s, titled %q\n%s, %s:\n%s",
			i+1, search.Line(hit.Session, 2*nameBytes), search.Line(hit.Agent, nameBytes),
			search.Line(cmp.Or(hit.Project, store.NoProject), nameBytes), search.Line(hit.Title, nameBytes),
			cmp.Or(speakers[hit.Kind], "The agent replied"), hit.At.UTC().Format("2006-01-02 15:04 UTC"),
			textual.Fenced("", cmp.Or(texts[hit.Event], hit.Snippet))))
		quoted.Sessions = append(quoted.Sessions, hit.Session)
	}
	quoted.Result = strings.Join(paragraphs, "\n\n")
	return quoted, err
}

var speakers = map[api.EventKind]string{
	api.EventPrompt:  "The user asked",
	api.EventSummary: "The agent summarised",
	api.EventCall:    "The agent called a tool",
	api.EventResult:  "A tool failed",
	api.EventFailure: "The turn failed",
}
