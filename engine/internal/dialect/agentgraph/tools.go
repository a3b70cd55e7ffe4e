// Package agentgraph holds the tools that agents call. They keep the names and
// shapes of agent-graph-mcp, and no other package knows those.
package agentgraph

import (
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/approval"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Services holds the parts of the engine that the tools use.
type Services struct {
	Store     *store.Store
	Notary    *receipt.Notary
	Filter    *secret.Filter
	Graphs    *catalog.Catalog
	Runs      *run.Manager
	Approvals *approval.Queue
	Start     func(context.Context, op.Origin, run.StartRequest) (api.Run, error)
	// CheckCaller refuses a run that would do what its caller may not.
	CheckCaller func(context.Context, op.Origin, run.StartRequest) error
	// Admit refuses a plan that could never finish here.
	Admit func(*graph.Plan) error
	// Check says what would go wrong in a run, and which models it would call.
	Check     func(ctx context.Context, from op.Origin, plan *graph.Plan, file string, input any) ([]api.Finding, []string)
	Status    func(context.Context) (api.Status, error)
	MaxGraphs func(op.Origin) int

	NodeTypes []graph.NodeType
	Temporary bool // the store is deleted when the process ends
	HasAPIKey bool
}

// Register adds every tool.
func Register(r *op.Registry, s Services) {
	s.registerGraphTools(r)
	s.registerRunTools(r)
	s.registerApprovalTools(r)
	s.registerWitnessTools(r)
	s.registerTemplateTools(r)
	add(r, "graph_status", reads, s.status,
		"Describe the server, or a graph, a run, its events, its receipt or the templates.")
}

func (s Services) registerGraphTools(r *op.Registry) {
	add(r, "graph_create", adds, s.createGraph,
		"Store or validate a workflow graph, from a spec or a template. "+specPrimer)
	add(r, "graph_list", reads, forAnyone(s.listGraphs),
		"List the stored graphs.")
	add(r, "graph_inspect", reads, forAnyone(s.inspectGraph),
		"Show a stored graph: its nodes, edges, warnings and a Mermaid diagram.")
	add(r, "graph_render", reads, forAnyone(s.renderGraph),
		"Draw a stored graph, in Mermaid or as JSON.")
	add(r, "graph_policy_check", asksServer, s.checkPolicy,
		"Say what would go wrong in a run, without starting one: keys that nothing supplies, "+
			"unreachable nodes, missing subgraphs or models, an oversize input.")
}

func (s Services) registerRunTools(r *op.Registry) {
	add(r, "graph_execute", starts, warnOfInput(s, s.execute),
		"Run a graph or template and wait for its result, data.final_state. "+waitPrimer)
	add(r, "graph_run_start", starts, warnOfInput(s, s.startRun),
		"Start a run of a graph or template and return its run_id at once.")
	add(r, "graph_run_wait", reads, s.waitForRun,
		"Wait for a run. "+waitPrimer)
	add(r, "graph_run_get", reads, forAnyone(s.getRun),
		"Show a run as it stands: status, state, steps and result.")
	add(r, "graph_run_state", reads, forAnyone(s.getState),
		"Read a run's state, or one part of it.")
	add(r, "graph_run_events", reads, forAnyone(s.getEvents),
		"Read a page of a run's events. Pass next_cursor to get the next.")
	add(r, "graph_run_cancel", ends, forAnyone(s.cancelRun),
		"End a run now. Finished steps stay, and its open approvals are withdrawn.")
	add(r, "graph_run_checkpoint", adds, forAnyone(s.checkpoint),
		"Show a run's checkpoint. A run that is going and has none is held at one, "+
			"once its steps under way finish, until graph_run_resume.")
	add(r, "graph_run_resume", resumes, s.resume,
		"Let a run go on from its checkpoint, once every approval of that checkpoint is granted.")
	add(r, "graph_run_receipt", reads, forAnyone(s.getReceipt),
		"Verify a run against its signatures, and return its receipt.")
}

func (s Services) registerApprovalTools(r *op.Registry) {
	add(r, "graph_approval_request", adds, forAnyone(s.requestApproval),
		"Ask the operator whether a checkpointed run may be resumed. "+approvalPrimer)
	add(r, "graph_approval_list", readsGates, forAnyone(s.listApprovals),
		"List approvals, newest first. "+approvalPrimer)
	add(r, "graph_approval_get", readsGates, forAnyone(s.getApproval),
		"Show an approval. "+approvalPrimer)
}

func (s Services) registerWitnessTools(r *op.Registry) {
	add(r, "graph_source_witness_capture", captures, s.captureWitness,
		"Store a source text under a signed id, which the claims of an evidence_required node must cite.")
	add(r, "graph_source_witness_get", reads, forAnyone(s.getWitness),
		"Verify a witness and return its text.")
}

func (s Services) registerTemplateTools(r *op.Registry) {
	add(r, "graph_template_list", reads, forAnyone(s.listTemplates),
		"List the templates: built-in graphs and those that the operator promoted.")
	add(r, "graph_template_instantiate", reads, forAnyone(s.instantiate),
		"Return a template's spec under a new name, to edit and pass to graph_create.")
	add(r, "graph_template_candidates", reads, forAnyone(s.listCandidates),
		"List the stored graphs that have run, with how the operator rated them.")
	add(r, "graph_template_outcomes", reads, forAnyone(s.listOutcomes),
		"List how the runs of a template or a candidate turned out, newest first.")
}

// What a tool does to the world.
var (
	reads      = op.Info{}
	asksServer = op.Info{OpenWorld: true}
	readsGates = op.Info{Strict: true}
	adds       = op.Info{Changes: true, Idempotent: true}
	captures   = op.Info{Changes: true}
	starts     = op.Info{Changes: true, OpenWorld: true}
	resumes    = op.Info{Changes: true, Idempotent: true, OpenWorld: true}
	ends       = op.Info{Changes: true, Idempotent: true, Destructive: true}
)

const (
	waitPrimer = "It returns when the run ends, when it pauses for the operator, or after 50 s with timed_out: true. " +
		"In the last two cases the run goes on; call graph_run_wait again."
	approvalPrimer = "Only the operator can decide one, in the Mimir console."
)

// envelope is the reply of every tool. Every member that agent-graph-mcp has is always present.
type envelope struct {
	OK           bool   `json:"ok"`
	Status       orNull `json:"status"` // always null; the real one is in data
	Data         any    `json:"data"`
	Error        orNull `json:"error"`
	ErrorCode    orNull `json:"error_code"`
	GraphID      orNull `json:"graph_id"`
	GraphVersion orNull `json:"graph_version"`
	RunID        orNull `json:"run_id"`
	// Warning, which agent-graph-mcp does not have, says what was removed from the call's text.
	Warning string `json:"warning,omitempty"`
}

// orNull is a string that is null when it is empty.
type orNull string

func (s orNull) MarshalJSON() ([]byte, error) {
	if s == "" {
		return []byte("null"), nil
	}
	return jsonval.Encode(string(s)), nil
}

func reply(data any) envelope { return envelope{OK: true, Data: data} }

func (e envelope) ofGraph(name, version string) envelope {
	e.GraphID = orNull(name)
	e.GraphVersion = orNull(version)
	return e
}

func (e envelope) ofRun(r api.Run) envelope {
	e.RunID = orNull(r.ID)
	return e.ofGraph(r.Graph, r.Version)
}

// handler is the body of a tool whose arguments are In.
type handler[In any] = func(context.Context, op.Origin, In) (envelope, error)

// add registers one tool. info says what the tool does to the world.
func add[In any](r *op.Registry, name string, info op.Info, body handler[In], description string) {
	info.Name = name
	info.Description = description
	info.Toolset = api.ToolsetGraph
	info.Role = op.Agent
	info.Result = "final_state"
	info.Refusal = refusal
	op.Handle(r, op.Op[In, envelope](info), body)
}

// refusal is the reply of a tool that failed.
func refusal(err *op.Error) any {
	return envelope{Error: orNull(err.Message), ErrorCode: orNull(err.Code)}
}

// forAnyone adapts a tool that does the same whoever calls it.
func forAnyone[In any](body func(context.Context, In) (envelope, error)) handler[In] {
	return func(ctx context.Context, _ op.Origin, in In) (envelope, error) { return body(ctx, in) }
}

// canonical returns a copy of a record as plain values, whose encoding has sorted keys.
func canonical(record any) any {
	value, _ := jsonval.Decode(jsonval.Encode(record)) // Encode gives valid JSON
	return value
}

// digest returns a record's keyed digest, which anyone who has the key can recompute.
func (s Services) digest(record any) string {
	return s.Notary.Digest(jsonval.Encode(canonical(record)))
}

// checkIdempotencyKey refuses a key that would bring a redacted text back into the store.
func (s Services) checkIdempotencyKey(key string) error {
	if err := s.Filter.CheckName("idempotency_key", key); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	return nil
}

// callOf identifies a changing call by the agent's own key, or else by the id
// that the bridge gave it.
func callOf(from op.Origin, key string, request ...any) store.Call {
	if key != "" {
		return store.NewCall(store.ScopeIdempotencyKey, key, jsonval.Encode(request))
	}
	return store.NewCall(store.ScopeGraphTool, from.CallID, jsonval.Encode(request))
}

func (s Services) storageClass(durable string) string {
	if s.Temporary {
		return "volatile"
	}
	return durable
}
