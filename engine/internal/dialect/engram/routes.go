package engram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

func (s Services) registerRoutes(r *op.Registry) {
	at := func(pattern string) op.Route { return op.Route{Pattern: pattern} }
	creating := func(pattern string) op.Route { return op.Route{Pattern: pattern, Status: http.StatusCreated} }
	route(r, at("GET /health"), s.health)

	route(r, creating("POST /sessions"), s.postSession)
	route(r, op.Route{Pattern: "POST /sessions/{id}/end", Lenient: true}, s.postEnd)
	route(r, creating("POST /sessions/{id}/summaries"), s.postSummary)
	route(r, at("GET /sessions/recent"), s.recentSessions)
	route(r, at("GET /sessions/{id}"), s.getSession)

	route(r, creating("POST /observations"), s.postObservation)
	route(r, at("POST /observations/passive"), s.postPassive)
	route(r, at("GET /observations/recent"), s.recentObservations)
	route(r, at("GET /observations/{id}"), s.getObservation)
	route(r, at("PATCH /observations/{id}"), s.patchObservation)
	route(r, at("DELETE /observations/{id}"), s.deleteObservation)
	route(r, at("PUT /observations/{id}/pin"), s.pin(api.Pin))
	route(r, at("DELETE /observations/{id}/pin"), s.pin(api.Unpin))
	route(r, at("POST /topic-keys/suggest"), s.suggestTopic)
	route(r, at("GET /search"), s.getSearch)
	route(r, at("GET /timeline"), s.getTimeline)

	route(r, creating("POST /prompts"), s.postPrompt)
	route(r, at("GET /prompts/recent"), s.recentPrompts)
	route(r, at("GET /prompts/search"), s.searchPrompts)

	route(r, at("GET /context"), s.getContext)
	route(r, at("GET /context/compaction"), s.getBrief)
	route(r, at("GET /project/current"), s.getCurrentProject)
	route(r, at("GET /projects"), s.listProjects)
	route(r, at("GET /stats"), s.getStats)
	route(r, at("GET /export"), s.getExport)
	route(r, at("POST /import"), s.postImport)
}

func route[In, Out any](r *op.Registry, route op.Route, body handler[In, Out]) {
	route.Statuses = map[string]int{
		api.CodeRecordNotFound:  http.StatusNotFound,
		api.CodeSessionNotFound: http.StatusNotFound,
		codeProjectMismatch:     http.StatusNotFound,
	}
	op.Handle(r, op.Op[In, Out]{Name: route.Pattern, Role: op.Agent, Route: &route}, body)
}

func requireToken(from op.Origin, action string) error {
	if from.HasToken {
		return nil
	}
	return op.Errorf(op.CodeTokenRequired,
		"to %s, send the header Authorization: Bearer TOKEN, with the token that `mimir-tui token` prints", action)
}

// author returns the origin of a write. A client that gave no name is named after the agent of its session.
func (s Services) author(ctx context.Context, from op.Origin, session string) op.Origin {
	if from.Client == op.Anonymous {
		from.Client = cmp.Or(s.Memory.AgentOf(ctx, session), from.Client)
	}
	return from
}

type health struct {
	Status         string `json:"status"`
	Service        string `json:"service"`
	Version        string `json:"version"`
	Implementation string `json:"implementation"`
	InstanceID     string `json:"instance_id"`
}

func (s Services) health(context.Context, op.Origin, op.None) (health, error) {
	return health{
		Status: "ok", Service: "engram", Version: s.Version(), Implementation: "mimir", InstanceID: s.InstanceID,
	}, nil
}

type sessionBody struct {
	startArguments
	Agent    string `json:"agent,omitempty"`
	AgentRef string `json:"agent_ref,omitempty"`
	PID      int    `json:"pid,omitempty"`
}

type sessionReply struct {
	ID      string `json:"id"`
	Status  string `json:"status"`
	Project string `json:"project,omitempty"`
}

func (s Services) postSession(ctx context.Context, from op.Origin, in sessionBody) (sessionReply, error) {
	if in.Project == "" && in.Directory == "" {
		return sessionReply{}, op.Errorf(op.CodeInvalidParams,
			"a session needs a project, or a directory that identifies the project")
	}
	started, err := s.Memory.StartSession(ctx, from, store.Session{
		ID:        in.ID,
		Project:   in.Project,
		Directory: in.Directory,
		Agent:     in.Agent,
		AgentRef:  in.AgentRef,
		PID:       in.PID,
	})
	return sessionReply{ID: started.ID, Status: "created", Project: started.Project}, err
}

// postEnd accepts an unknown session, since pi-engram ends a session even if it could not register it.
func (s Services) postEnd(ctx context.Context, from op.Origin, in endArguments) (sessionReply, error) {
	_, err := s.Memory.Summarise(ctx, s.author(ctx, from, in.ID), in.ID, in.Summary, true)
	if op.HasCode(err, api.CodeSessionNotFound) {
		err = nil
	}
	return sessionReply{ID: memory.Clean(in.ID), Status: "completed"}, err
}

type savedReply struct {
	ID        int64       `json:"id"`
	Status    string      `json:"status"`
	Outcome   api.Outcome `json:"outcome"`
	Title     string      `json:"title,omitempty"`
	CreatedAt timestamp   `json:"created_at,omitzero"`
	Warning   string      `json:"warning,omitempty"`
	succession
}

func replyTo(saved api.Saved, err error) (savedReply, error) {
	reply := savedReply{
		ID:        saved.ID,
		Status:    "saved",
		Outcome:   saved.Outcome,
		Title:     saved.Title,
		CreatedAt: timestamp(saved.CreatedAt),
		Warning:   saved.Warning,

		succession: successionOf(saved),
	}
	if saved.ID == 0 {
		reply.Status = "skipped"
		reply.Outcome = api.Skipped
	}
	return reply, err
}

func (s Services) postSummary(ctx context.Context, from op.Origin, in endArguments) (savedReply, error) {
	return replyTo(s.Memory.Summarise(ctx, from, in.ID, in.Summary, false))
}

type observationBody struct {
	SessionID string `json:"session_id"`
	Title     string `json:"title"`
	Content   string `json:"content"`
	Type      string `json:"type,omitempty"`
	ToolName  string `json:"tool_name,omitempty"`
	Project   string `json:"project,omitempty"`
	Scope     string `json:"scope,omitempty"`
	TopicKey  string `json:"topic_key,omitempty"`

	Supersedes []int64 `json:"supersedes,omitempty"`
}

func (s Services) postObservation(ctx context.Context, from op.Origin, in observationBody) (savedReply, error) {
	return replyTo(s.Memory.Save(ctx, s.author(ctx, from, in.SessionID), api.Draft{
		Title:   in.Title,
		Content: in.Content,
		Type:    in.Type,
		Tool:    in.ToolName,
		Project: in.Project,
		Scope:   in.Scope,
		Topic:   in.TopicKey,
		Session: in.SessionID,

		Supersedes: in.Supersedes,
	}))
}

type textBody struct {
	SessionID string `json:"session_id"`
	Content   string `json:"content,omitempty"`
	Project   string `json:"project,omitempty"`
	Source    string `json:"source,omitempty"`
}

func (s Services) postPassive(ctx context.Context, from op.Origin, in textBody) (memory.CaptureCounts, error) {
	return s.Memory.Capture(ctx, s.author(ctx, from, in.SessionID), api.Draft{
		Content: in.Content,
		Tool:    in.Source,
		Project: in.Project,
		Session: in.SessionID,
	})
}

type promptBody struct {
	textBody
	// EventID keeps the prompt from being stored twice if its sender gets no reply and also writes it to the spool.
	EventID string `json:"event_id,omitempty"`
}

func (s Services) postPrompt(ctx context.Context, from op.Origin, in promptBody) (savedReply, error) {
	from.CallID = api.EventCallID(in.EventID)
	return replyTo(s.Memory.SavePrompt(ctx, s.author(ctx, from, in.SessionID), api.Draft{
		Content: in.Content,
		Project: in.Project,
		Session: in.SessionID,
	}))
}

func (s Services) patchObservation(ctx context.Context, from op.Origin, in updateArguments) (observation, error) {
	if _, err := s.getObservation(ctx, from, api.RecordRef{ID: in.ID}); err != nil {
		return observation{}, err
	}
	r, err := s.edit(ctx, from, in)
	return observationOf(r), err
}

type deleteQuery struct {
	ID   int64 `json:"id"`
	Hard bool  `json:"hard,omitempty"`
}

type deletedReply struct {
	ID     int64  `json:"id"`
	Status string `json:"status"`
	// Hard is always false, since only the operator erases.
	Hard    bool   `json:"hard_delete"`
	Message string `json:"message"`
}

func (s Services) deleteObservation(ctx context.Context, from op.Origin, in deleteQuery) (deletedReply, error) {
	if in.Hard {
		if err := requireToken(from, "delete for good"); err != nil {
			return deletedReply{}, err
		}
	}
	outcome, err := s.remove(ctx, from, in.ID, in.Hard)
	return deletedReply{ID: in.ID, Status: "deleted", Message: fmt.Sprintf("Memory #%d %s", in.ID, outcome)}, err
}

func (s Services) getExport(ctx context.Context, from op.Origin, in projectArguments) (op.Download, error) {
	if err := requireToken(from, "export"); err != nil {
		return op.Download{}, err
	}
	write := func(out io.Writer) error { return writeExport(ctx, s.Memory, in.Project, out) }
	return op.Download{Name: "engram-export.json", MediaType: "application/json", Write: write}, nil
}

type importedReply struct {
	SessionsImported     int `json:"sessions_imported"`
	ObservationsImported int `json:"observations_imported"`
	PromptsImported      int `json:"prompts_imported"`
	api.Imported
}

func (s Services) postImport(ctx context.Context, from op.Origin, body json.RawMessage) (importedReply, error) {
	if err := requireToken(from, "import"); err != nil {
		return importedReply{}, err
	}
	archive, err := readExport(body)
	if err != nil {
		return importedReply{}, op.Errorf(op.CodeInvalidParams, "nothing was imported: %v", err)
	}
	report, err := s.Memory.Import(ctx, from, archive, false)
	return importedReply{
		SessionsImported:     report.Sessions,
		ObservationsImported: report.Notes + report.Deleted,
		PromptsImported:      report.Prompts,
		Imported:             report,
	}, err
}
