// Package engram offers memory with the names and shapes of Engram: its tools, its HTTP routes
// and its files. It takes the arguments of both of Engram's generations, and no
// other package knows their shapes.
package engram

import (
	"context"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// Services is what the tools and routes work through.
type Services struct {
	Memory  *memory.Memory
	Recover func(ctx context.Context, from op.Origin, session string, maxBytes int) (api.Brief, error)
	Version func() string
	// InstanceID is what a client compares with the output of `instance-id`, to know that this is its own store.
	InstanceID string
	// RequestErasure asks the operator to erase a deleted record.
	RequestErasure func(ctx context.Context, from op.Origin, r api.Record) (asked bool, err error)
}

// Register adds every tool and route.
func Register(r *op.Registry, s Services) {
	toolAndRoute(r, saves, "mem_save", "Remember something for later sessions: a decision, a fix and its cause, "+
		"a discovery, a convention or a preference. "+
		"Give a title that can be searched for, and content that says what, why and where. "+
		"A save with the topic_key of an earlier note revises that note. "+
		"Text inside <private></private> is never stored.", s.save)
	toolAndRoute(r, reads, "mem_search",
		"Search memory with a question or some words. It returns ids and snippets, best first; "+
			"mem_get_observation gives a whole note.", s.search)
	toolAndRoute(r, reads, "mem_context",
		"Recall where a project stands: pinned notes, the last sessions and recent notes. "+
			"Call it as work starts, and after a compaction.", s.context)
	toolAndRoute(r, reads, "mem_get_observation", "Read a note in full, by its id.", s.get)
	tool(r, writes, "mem_update", "Change the given fields of a note. The old text stays as a revision.", s.update)
	tool(r, removes, "mem_delete", "Delete a note. The operator can restore it; hard_delete also asks them to erase it.",
		s.delete)
	tool(r, reads, "mem_suggest_topic_key", "Suggest a topic_key, under which later saves revise one note.",
		s.suggestTopic)
	tool(r, sets, "mem_pin", "Keep a note at the top of mem_context.", s.pin(api.Pin))
	tool(r, sets, "mem_unpin", "Undo mem_pin.", s.pin(api.Unpin))
	tool(r, reads, "mem_timeline", "Show the notes that were saved just before and after a note in its session.",
		s.timeline)
	tool(r, writes, "mem_capture_passive",
		"Save each item under the heading '## Key Learnings' in a text as a note of its own.", warning(s, s.capture))

	toolAndRoute(r, saves, "mem_save_prompt", "Remember what the user asked. Likely keys and tokens are masked.",
		s.savePrompt)
	toolAndRoute(r, saves, "mem_session_summary", "Sum up this session for the next: its goal, "+
		"what was found and done, the next steps and the files that matter. "+
		"Call it before you finish. Earlier summaries are kept.", s.summarise)
	tool(r, sets, "mem_session_start", "Register a session, or resume one.", s.startSession)
	tool(r, sets, "mem_session_end", "End a session, with a summary if there is one.", warning(s, s.endSession))

	tool(r, reads, "mem_current_project", "Name the project of the working folder, which is used where none is given.",
		s.currentProject)
	tool(r, reads, "mem_list_projects", "List the projects, largest first.", s.listProjects)
	tool(r, removes, "mem_merge_projects", "Merge different spellings of one project's name.",
		s.mergeProjects)
	tool(r, reads, "mem_stats", "Count the sessions, notes and prompts, of one project or of all.", s.stats)

	s.registerRoutes(r)
}

// The effects that a tool can have.
var (
	reads   = op.Info{}
	writes  = op.Info{Changes: true}
	saves   = op.Info{Changes: true, Ignored: []string{"capture_prompt", "project_choice_reason", "recovery_token"}}
	sets    = op.Info{Changes: true, Idempotent: true}
	removes = op.Info{Changes: true, Idempotent: true, Destructive: true}
)

type handler[In, Out any] = func(context.Context, op.Origin, In) (Out, error)

func tool[In, Out any](r *op.Registry, info op.Info, name, description string, body handler[In, Out]) {
	info.Name = name
	info.Description = description
	info.Toolset = api.ToolsetMemory
	info.Role = op.Agent
	info.Refusal = refuse
	info.Result = "result"
	op.Handle(r, op.Op[In, Out](info), body)
}

// warning wraps a tool, so that its reply warns of any text that was removed before storing.
func warning[In, Out any, Reply interface {
	*Out
	warn(warning string)
}](s Services, body handler[In, Out]) handler[In, Out] {
	return func(ctx context.Context, from op.Origin, in In) (Out, error) {
		out, err := body(ctx, from, in)
		Reply(&out).warn(s.Memory.WarningFor(in))
		return out, err
	}
}

// toolAndRoute adds a tool that is also an HTTP route, which the Pi package calls.
func toolAndRoute[In, Out any](r *op.Registry, info op.Info, name, description string, body handler[In, Out]) {
	tool(r, info, name, description, body)
	route(r, op.Route{Pattern: "POST /tools/" + name}, body)
}

// envelope is what most tools return. Clients of Engram's first generation read Result as the reply's text.
// Clients of the second also read the other fields.
type envelope struct {
	Result        string `json:"result"`
	Project       string `json:"project"`
	ProjectSource string `json:"project_source"`
	ProjectPath   string `json:"project_path"`
}

func (e envelope) Text() string { return e.Result }

func (e *envelope) warn(warning string) { e.Result = strings.TrimSpace(e.Result + "\n" + warning) }

// replyAt returns an envelope for a project that has been resolved, with the lines as its result.
func replyAt(resolved memory.ResolvedProject, lines ...string) envelope {
	return envelope{
		Result:        strings.Join(lines, "\n"),
		Project:       resolved.Project,
		ProjectSource: resolved.Source,
		ProjectPath:   resolved.Path,
	}
}

// replyForProject returns the envelope for a call about a record or a session.
// It reports the project of that record or session, which need not be the caller's.
func (s Services) replyForProject(ctx context.Context, from op.Origin, project string, lines ...string) envelope {
	resolved, err := s.Memory.ResolveProject(ctx, from, "")
	if err != nil || resolved.Project != project {
		resolved = memory.ResolvedProject{Project: project, Source: memory.Explicit}
	}
	return replyAt(resolved, lines...)
}

type refusal struct {
	Code    string `json:"error_code"`
	Message string `json:"message"`
}

func refuse(err *op.Error) any {
	switch err.Code {
	case api.CodeSessionNotFound:
		return refusal{Code: "unknown_session", Message: err.Message}
	case api.CodeProjectNotFound:
		return refusal{Code: "unknown_project", Message: err.Message}
	}
	return refusal{Code: strings.ToLower(err.Code), Message: err.Message}
}
