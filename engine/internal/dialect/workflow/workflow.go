// Package workflow offers task lists with the names and reply shapes of M.I.M.I.R: four tools, and
// the HTTP routes for executions, their event streams and their deliverables.
package workflow

import (
	"context"
	"net/http"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Services is what the tools work through.
type Services struct {
	Graphs *catalog.Catalog
	Store  *store.Store
	Runs   *run.Manager
	Start  func(context.Context, op.Origin, run.StartRequest) (api.Run, error)
	// Warnings says what would go wrong in a run.
	Warnings func(context.Context, op.Origin, *graph.Plan) []string
}

// Register adds the tools and the routes.
func Register(r *op.Registry, s Services) {
	tool(r, op.Info{
		Name:      "execute_workflow",
		Changes:   true,
		OpenWorld: true,
		Description: "Have agents carry out tasks in your folder, each checked by a reviewer " +
			"and retried with its feedback. It returns at once. " +
			"Their commands, writes and fetches wait for the user's approval.",
	}, s.execute)
	tool(r, op.Info{
		Name:        "get_execution_status",
		Description: "Return the status of a workflow and its tasks, with scores and tokens.",
	}, s.status)
	tool(r, op.Info{
		Name:        "get_execution_results",
		Description: "Return the outputs and failure reports of a workflow's tasks so far.",
	}, s.results)
	tool(r, op.Info{
		Name:        "cancel_execution",
		Changes:     true,
		Destructive: true,
		Description: "End a workflow now, and kill its commands.",
	}, s.cancel)

	start := routeInfo("POST /api/execute-workflow")
	start.Strict = true // otherwise a misspelt dry_run would start a real run
	// A plan from M.I.M.I.R has these fields beside its tasks.
	start.Ignored = []string{"projectPlan", "parallelGroups", "overview", "reasoning", "version"}
	op.Handle(r, op.Op[executeArguments, acknowledgement](start), s.execute)
	route(r, "POST /api/cancel-execution/{execution_id}", s.cancel)
	route(r, "GET /api/execution-state/{execution_id}", s.state)
	route(r, "GET /api/execution-stream/{execution_id}", s.stream)
	route(r, "GET /api/executions", s.list)
	route(r, "GET /api/executions/{execution_id}", s.status)
	route(r, "GET /api/deliverables/{execution_id}", s.results)
	route(r, "GET /api/deliverables/{execution_id}/download", s.archive)
	route(r, "GET /api/execution-deliverables/{execution_id}", s.results)
	route(r, "GET /api/execution-deliverable/{execution_id}/{filename}", s.file)

	op.Handle(r, api.GetDeliverables, func(ctx context.Context, _ op.Origin, ref api.Ref) (api.Deliverables, error) {
		_, files, err := s.deliverables(ctx, executionReference{ID: ref.ID})
		return api.Deliverables{Files: files}, err
	})
}

type refusal struct {
	Success bool   `json:"success"`
	Error   string `json:"error"`
	Code    string `json:"error_code"`
}

func tool[In, Out any](r *op.Registry, info op.Info, body func(context.Context, op.Origin, In) (Out, error)) {
	info.Toolset = api.ToolsetAgents
	info.Role = op.Agent
	info.Refusal = func(err *op.Error) any { return refusal{Error: err.Message, Code: err.Code} }
	op.Handle(r, op.Op[In, Out](info), body)
}

var statuses = map[string]int{
	api.CodeRunNotFound:    http.StatusNotFound,
	api.CodeGraphInvalid:   http.StatusBadRequest,
	api.CodeNotCancellable: http.StatusBadRequest,
	api.CodeScriptInvalid:  http.StatusBadRequest,
}

func route[In, Out any](r *op.Registry, pattern string, body func(context.Context, op.Origin, In) (Out, error)) {
	op.Handle(r, op.Op[In, Out](routeInfo(pattern)), body)
}

func routeInfo(pattern string) op.Info {
	route := &op.Route{Pattern: pattern, Statuses: statuses, Guarded: true}
	return op.Info{Name: pattern, Toolset: api.ToolsetAgents, Role: op.Agent, Route: route}
}

type executeArguments struct {
	Tasks   []op.Object `json:"tasks" jsonschema:"Each has id, title, prompt and agentRoleDescription, and may have dependencies (ids), parallelGroup (equal numbers run together), verificationCriteria, qcRole, qcThreshold, maxRetries (attempts in all), estimatedToolCalls, recommendedModel, tools and codeMode; or taskType transformer with a lambdaScript that defines transform(input)."`
	Lambdas []op.Object `json:"lambdas,omitempty" jsonschema:"The scripts that tasks name by lambdaId, each with id and script."`
	DryRun  bool        `json:"dry_run,omitempty" jsonschema:"Rehearse, calling no model."`
}

type acknowledgement struct {
	Success  bool     `json:"success"`
	ID       string   `json:"executionId"`
	RunID    string   `json:"run_id"`
	Message  string   `json:"message"`
	Warnings []string `json:"warnings,omitempty"`
}

func (s Services) execute(ctx context.Context, from op.Origin, in executeArguments) (acknowledgement, error) {
	list := map[string][]op.Object{"tasks": append([]op.Object{}, in.Tasks...), "lambdas": in.Lambdas}
	plan, err := graph.CompileTasks(jsonval.Encode(list))
	if err != nil {
		return acknowledgement{}, catalog.Invalid(err, "")
	}
	if plan, err = s.Graphs.Filtered(plan); err != nil {
		return acknowledgement{}, err
	}

	call := store.NewCall(store.ScopeWorkflow, from.CallID, nil)
	started, err := s.Start(ctx, from, run.StartRequest{Plan: plan, DryRun: in.DryRun, Call: call})
	return acknowledgement{
		Success:  true,
		ID:       api.ExecutionID(started.ID),
		RunID:    started.ID,
		Warnings: s.Warnings(ctx, from, plan),
		Message:  "The workflow has started. Call get_execution_status for its status; pass wait_ms to wait.",
	}, err
}

type executionReference struct {
	ID string `json:"execution_id"`
}

func (s Services) cancel(ctx context.Context, _ op.Origin, in executionReference) (acknowledgement, error) {
	e, err := s.find(ctx, in, 0)
	if err != nil {
		return acknowledgement{}, err
	}
	if e.Status.Ended() {
		return acknowledgement{}, op.Errorf(api.CodeNotCancellable, "%s is already %s", in.ID, e.Status)
	}
	_, err = s.Runs.Cancel(ctx, e.ID)
	return acknowledgement{
		Success: true,
		ID:      api.ExecutionID(e.ID),
		RunID:   e.ID,
		Message: "The workflow is cancelled.",
	}, err
}

// find returns an execution, after waiting until its revision differs from seenRevision. With 0 it does not wait.
func (s Services) find(ctx context.Context, in executionReference, seenRevision int64) (execution, error) {
	tasks, err := s.Runs.Tasks(ctx, api.RunID(in.ID), seenRevision)
	return execution{Tasks: tasks}, err
}

type statusArguments struct {
	executionReference
	WaitMS int64 `json:"wait_ms,omitempty" jsonschema:"Wait this long, up to 50000, for the workflow to end."`
}

func (s Services) status(ctx context.Context, _ op.Origin, in statusArguments) (report, error) {
	timeout := time.Duration(min(in.WaitMS, dialect.DefaultWait.Milliseconds())) * time.Millisecond
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e, err := s.find(ctx, in.executionReference, 0)
	for err == nil && !e.Status.Ended() && waitCtx.Err() == nil {
		e, err = s.find(waitCtx, in.executionReference, e.Revision)
	}
	if err != nil {
		return report{}, err
	}
	status := e.report()
	filter := store.ApprovalFilter{RunID: e.ID, Status: store.ApprovalPending, Limit: -1}
	pending, err := s.Store.Approvals(context.WithoutCancel(ctx), filter)
	status.Approvals = len(pending)
	return status, err
}

type page struct {
	Limit  int `json:"limit,omitempty"`
	Offset int `json:"offset,omitempty"`
}

type executionList struct {
	Executions []summary `json:"executions"`
	Returned   int       `json:"returned"`
	Offset     int       `json:"offset"`
	Limit      int       `json:"limit"`
}

func (s Services) list(ctx context.Context, _ op.Origin, in page) (executionList, error) {
	const defaultLimit, maxLimit = 50, 200
	out := executionList{
		Executions: []summary{},
		Offset:     max(in.Offset, 0),
		Limit:      dialect.PageSize(in.Limit, defaultLimit, maxLimit),
	}
	ids, err := s.Store.RunsOfGraph(ctx, graph.TasksName, out.Limit, out.Offset)
	for _, id := range ids {
		e, files, err := s.deliverables(ctx, executionReference{ID: id})
		if err != nil {
			return out, err
		}
		item := e.summary()
		item.Deliverables = describe(e, files, false)
		out.Executions = append(out.Executions, item)
	}
	out.Returned = len(out.Executions)
	return out, err
}
