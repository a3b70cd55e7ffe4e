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

// Services is what the tools work through.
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
	Temporary bool // the store goes when the process does
	HasAPIKey bool
}

// Register adds every tool.
func Register(r *op.Registry, s Services) {
	add(r, adds, "graph_create", "Store or validate a workflow graph, from a spec or a template. "+specPrimer, s.createGraph)
	add(r, reads, "graph_list", "List the stored graphs.", plain(s.listGraphs))
	add(r, reads, "graph_inspect", "Show a stored graph: its nodes, edges, warnings and a Mermaid diagram.", plain(s.inspectGraph))
	add(r, reads, "graph_render", "Draw a stored graph, in Mermaid or as JSON.", plain(s.renderGraph))
	add(r, asksServer, "graph_policy_check", "Say what would go wrong in a run, without starting one: keys that nothing supplies, "+
		"unreachable nodes, missing subgraphs or models, an oversize input.", s.checkPolicy)

	add(r, starts, "graph_execute", "Run a graph or template and wait for its result, data.final_state. "+waitPrimer, warnOfInput(s, s.execute))
	add(r, starts, "graph_run_start", "Start a run of a graph or template and return its run_id at once.", warnOfInput(s, s.startRun))
	add(r, reads, "graph_run_wait", "Wait for a run. "+waitPrimer, s.waitForRun)
	add(r, reads, "graph_run_get", "Show a run as it stands: status, state, steps and result.", plain(s.getRun))
	add(r, reads, "graph_run_state", "Read a run's state, or one part of it.", plain(s.getState))
	add(r, reads, "graph_run_events", "Read a page of a run's events. Pass next_cursor to get the next.", plain(s.getEvents))
	add(r, ends, "graph_run_cancel", "End a run now. Finished steps stay, and its open approvals are withdrawn.", plain(s.cancelRun))
	add(r, adds, "graph_run_checkpoint", "Show a run's checkpoint. A run that is going and has none is held at one, "+
		"once its steps under way finish, until graph_run_resume.", plain(s.checkpoint))
	add(r, resumes, "graph_run_resume", "Let a run go on from its checkpoint, once every approval of that checkpoint is granted.", s.resume)
	add(r, reads, "graph_run_receipt", "Verify a run against its signatures, and return its receipt.", plain(s.getReceipt))

	add(r, adds, "graph_approval_request", "Ask the operator whether a checkpointed run may be resumed. "+approvalPrimer, plain(s.requestApproval))
	add(r, readsGates, "graph_approval_list", "List approvals, newest first. "+approvalPrimer, plain(s.listApprovals))
	add(r, readsGates, "graph_approval_get", "Show an approval. "+approvalPrimer, plain(s.getApproval))

	add(r, captures, "graph_source_witness_capture", "Store a source text under a signed id, which the claims of an evidence_required node must cite.", s.captureWitness)
	add(r, reads, "graph_source_witness_get", "Verify a witness and return its text.", plain(s.getWitness))

	add(r, reads, "graph_template_list", "List the templates: built-in graphs and those that the operator promoted.", plain(s.listTemplates))
	add(r, reads, "graph_template_instantiate", "Return a template's spec under a new name, to edit and pass to graph_create.", plain(s.instantiate))
	add(r, reads, "graph_template_candidates", "List the stored graphs that have run, with how the operator rated them.", plain(s.listCandidates))
	add(r, reads, "graph_template_outcomes", "List how the runs of a template or a candidate turned out, newest first.", plain(s.listOutcomes))

	add(r, reads, "graph_status", "Describe the server, or a graph, a run, its events, its receipt or the templates.", s.status)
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

// envelope is the reply of every tool. All of the peer's members are always present.
type envelope struct {
	OK           bool   `json:"ok"`
	Status       orNull `json:"status"` // always null; the real one is in data
	Data         any    `json:"data"`
	Error        orNull `json:"error"`
	ErrorCode    orNull `json:"error_code"`
	GraphID      orNull `json:"graph_id"`
	GraphVersion orNull `json:"graph_version"`
	RunID        orNull `json:"run_id"`
	// Warning, which the peer does not have, says what was taken out of the call's text.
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
	e.GraphID, e.GraphVersion = orNull(name), orNull(version)
	return e
}

func (e envelope) ofRun(r api.Run) envelope {
	e.RunID = orNull(r.ID)
	return e.ofGraph(r.Graph, r.Version)
}

func add[In any](r *op.Registry, info op.Info, name, description string, body func(context.Context, op.Origin, In) (envelope, error)) {
	info.Name, info.Description, info.Toolset, info.Role = name, description, api.ToolsetGraph, op.Agent
	info.Result = "final_state"
	info.Refusal = func(err *op.Error) any { return envelope{Error: orNull(err.Message), ErrorCode: orNull(err.Code)} }
	op.Handle(r, op.Op[In, envelope](info), body)
}

// plain adapts a tool that does the same whoever calls it.
func plain[In any](body func(context.Context, In) (envelope, error)) func(context.Context, op.Origin, In) (envelope, error) {
	return func(ctx context.Context, _ op.Origin, in In) (envelope, error) { return body(ctx, in) }
}

// canonical returns a copy of a record as plain values, whose encoding has sorted keys.
func canonical(record any) any {
	value, _ := jsonval.Decode(jsonval.Encode(record)) // Encode gives valid JSON
	return value
}

// digest returns a record's keyed digest, which whoever has the key can work out again.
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
