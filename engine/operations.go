package engine

import (
	"cmp"
	"context"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect/agentgraph"
	"mimir/engine/internal/dialect/inbox"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// maxListed bounds a list, whatever limit is asked for.
const maxListed = 10_000

// registerOperations fills the registry. Clients list the tools in this order.
func (e *Engine) registerOperations() {
	e.registerRunOperations()
	e.registerApprovalOperations()
	e.registerRuleOperations()
	e.registerOwnerOperations()
	e.registerModelOperations()
	e.registerGraphOperations()
	agentgraph.Register(e.Registry, agentgraph.Services{
		Store: e.store, Notary: e.notary, Filter: &e.filter, Graphs: e.graphs, Runs: e.runs, Approvals: e.approvals,
		Start: e.start, CheckCaller: e.checkCaller, Admit: e.admit, Check: e.check,
		Status: e.status, MaxGraphs: e.maxGraphs, NodeTypes: e.nodeTypes,
		Temporary: e.config.Temporary, HasAPIKey: e.config.Model.APIKey != "",
	})
	e.registerMemoryOperations()
	e.registerSessionOperations()
	e.registerHistoryOperations()
	e.registerKnowledgeOperations()
	e.registerAgentOperations()
	e.registerScriptOperations()
	inbox.Register(e.Registry, e.inbox())
}

func (e *Engine) inbox() inbox.Services {
	return inbox.Services{
		Approvals: e.approvals, Memory: e.memory, Board: e.board, Recover: e.recoverSession,
		Temporary: e.config.Temporary,
	}
}

// handler is the body of an operation.
type handler[In, Out any] = func(context.Context, op.Origin, In) (Out, error)

// forAnyone adapts a function that does the same whoever calls it.
func forAnyone[In, Out any](fn func(context.Context, In) (Out, error)) handler[In, Out] {
	return func(ctx context.Context, _ op.Origin, in In) (Out, error) { return fn(ctx, in) }
}

// byID adapts a function that takes only an id.
func byID[Out any](fn func(context.Context, string) (Out, error)) handler[api.Ref, Out] {
	return func(ctx context.Context, _ op.Origin, ref api.Ref) (Out, error) { return fn(ctx, ref.ID) }
}

// withLimit adapts a function that lists things, and bounds its limit.
func withLimit[Out any](fn func(context.Context, int) (Out, error)) handler[api.Limit, Out] {
	return func(ctx context.Context, _ op.Origin, in api.Limit) (Out, error) { return fn(ctx, bounded(in.Limit)) }
}

// withNoInput adapts a function that takes nothing.
func withNoInput[Out any](fn func(context.Context) (Out, error)) handler[op.None, Out] {
	return func(ctx context.Context, _ op.Origin, _ op.None) (Out, error) { return fn(ctx) }
}

// withNoReply adapts a function that returns only an error.
func withNoReply[In any](fn func(context.Context, In) error) handler[In, op.None] {
	return func(ctx context.Context, _ op.Origin, in In) (op.None, error) { return op.None{}, fn(ctx, in) }
}

func bounded(limit int) int { return max(0, min(limit, maxListed)) }

// callOf identifies a call of the operator's, so that sending it again changes nothing more.
func callOf(from op.Origin, request any) store.Call {
	return store.NewCall(store.ScopeOperator, from.CallID, jsonval.Encode(request))
}

// operation returns the operation of this name, if a call node may invoke it.
func (e *Engine) operation(name string) (*op.Entry, error) {
	var names []string
	for _, entry := range e.Registry.For(op.Agent) {
		if entry.Name == name && !entry.Unlisted {
			return entry, nil
		}
		names = append(names, entry.Name)
	}
	names = append(names, graph.WorkspaceTools...)
	advice := cmp.Or(textual.Suggest(name, names), "; name one of the MCP tools, a workspace tool, or SERVER.tool")
	return nil, op.Errorf(api.CodeNoOperation, "no operation %q is open to agents%s", name, advice)
}

// checkCall says why a call node could not call a tool. It starts no server.
func (e *Engine) checkCall(call *graph.Call) (err error) {
	switch {
	case graph.IsOutsideTool(call.Operation):
		err = e.servers.Check(call.Operation)
	case call.IsOfWorkspace():
		err = files.CheckNames(call.Operation, jsonval.Encode(call.Arguments))
	default:
		_, err = e.operation(call.Operation)
	}
	return err
}

// checkServers says why a node could not use the outside servers that it names. It starts none.
func (e *Engine) checkServers(v *graph.Vertex) error {
	for _, name := range v.Tools() {
		if err := e.servers.Check(name); err != nil && graph.IsOutsideTool(name) {
			return err
		}
	}
	return nil
}
