// Package knowledge is memory in the dialect of M.I.M.I.R: its 13 tools for nodes,
// edges, locks, todos, search and folders. No other package knows their shapes.
package knowledge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
)

// Services is what the tools work through.
type Services struct {
	Memory       *memory.Memory
	Embedding    func(context.Context) (api.Embedding, error)
	AddFolder    func(context.Context, op.Origin, api.AddFolderRequest) (api.Folder, error)
	RemoveFolder func(context.Context, op.Origin, api.FolderPath) (api.Removed, error)
	Folders      func(context.Context) (api.Folders, error)
	Skips        func(ctx context.Context, path string, limit int) (api.Skips, error)
}

// call is one call of a tool, with everything that the tool's body needs.
type call struct {
	Services
	memory.Graph
	ctx    context.Context
	from   op.Origin
	tokens *tokens
}

// apply makes a change in one transaction, and returns the ids and counts of what it changed.
func (c call) apply(change func(memory.Editor) (memory.Effect, error)) (memory.Effect, error) {
	return c.Memory.Apply(c.ctx, c.from, change)
}

// Register adds the tools.
func Register(r *op.Registry, s Services) {
	t := toolset{registry: r, services: s, tokens: &tokens{}}
	tool(t, removes, "memory_node", "Add, get, update, delete, query or search the nodes of the knowledge graph. "+
		"Notes from mem_save and indexed files are nodes too. "+
		"A delete first returns a preview and a confirmationId.", byOperation(nodeOperations))
	tool(t, removes, "memory_edge", "Link two nodes, unlink them, or read a node's edges, its neighbors or its subgraph.",
		byOperation(edgeOperations))
	tool(t, removes, "memory_batch",
		"Add, update or delete up to 1,000 nodes or edges: all of them, or none. "+
			"A delete first returns a preview and a confirmationId.", byOperation(batchOperations))
	tool(t, writes, "memory_lock",
		"Claim a node for a time, so that two agents do not take one task. It never waits, and no write checks a lock.",
		byOperation(lockOperations))
	tool(t, removes, "memory_clear",
		"Delete every node of a type, or ALL, in every project. It first returns a preview and a confirmationId.", call.clear)
	tool(t, searches, "vector_search_nodes",
		"Search notes, todos, other nodes and indexed files with a question, by words and by meaning. "+
			"A file's hit has its best lines.", call.search)
	tool(t, reads, "get_embedding_stats", "Count the embedded nodes and the backlog.", call.stats)
	tool(t, removes, "todo", "Create, get, update, complete, delete or list todos.", byOperation(todoOperations))
	tool(t, removes, "todo_list", "Keep todos in lists, and see each list's progress.", byOperation(listOperations))
	tool(t, sets, "index_folder", "Make a folder's files searchable, and reindex them as they change. "+
		"It returns at once; list_folders shows the progress. "+
		"Called again, it scans with the new options.", call.indexFolder)
	tool(t, reads, "list_folders", "List the indexed folders, with their progress and what was skipped.", call.listFolders)
	tool(t, removes, "remove_folder", "Take a folder's files out of the index. The disk is not touched.",
		call.removeFolder)
	tool(t, reads, "get_task_context", "Return what one role needs to know of a task, from that node's properties.",
		call.taskContext)
}

const (
	nodeShape = "{id, type, properties}"
	edgeShape = "{id, source, target, type}"
)

// replyShapes describes the replies of the tools whose reply depends on the operation.
var replyShapes = map[string]string{
	"memory_node": "add, get, update: {node: " + nodeShape +
		"}; query, search: {count, nodes}; delete: {confirmationId} and then {deleted}",
	"memory_edge": "add: {edge: " + edgeShape +
		"}; get: {count, edges}; neighbors: {count, neighbors}; subgraph: {subgraph: {nodes, edges}}; delete: {deleted}",
	"memory_batch": "{count, nodes: " + nodeShape +
		"[]} or {count, edges}; a delete: {confirmationId} and then {result: {deleted}}",
	"memory_lock": "acquire: {locked, lockedBy}; release: {unlocked}; query_available: {count, nodes}; " +
		"cleanup: {cleaned}",
	"memory_clear": "{confirmationId, preview} and then {deletedNodes, deletedEdges}",
	"todo":         "{todo: {id, title, description, status, priority}}; list: {count, todos}; delete: {deleted}",
	"todo_list": "{list: {id, title}}; get: {list, todos, stats}; list: {count, lists}; " +
		"get_stats: {stats: {total, completed, in_progress, pending}}",
}

// The effects that a tool can have.
var (
	reads    = op.Info{}
	searches = op.Info{OpenWorld: true}
	writes   = op.Info{Changes: true}
	sets     = op.Info{Changes: true, Idempotent: true}
	removes  = op.Info{Changes: true, Destructive: true}
)

type toolset struct {
	registry *op.Registry
	services Services
	tokens   *tokens
}

// tool registers a tool. If the tool changes memory, its reply warns of any text that was removed before storing.
func tool[In, Out any](t toolset, info op.Info, name, description string, body func(call, In) (Out, error)) {
	info.Name = name
	info.Description = description
	info.Toolset = api.ToolsetKnowledge
	info.Role = op.Agent
	info.Returns = replyShapes[name]
	info.Refusal = func(err *op.Error) any { return refuse(name, err) }

	op.Handle(t.registry, op.Op[In, Out](info), func(ctx context.Context, from op.Origin, in In) (Out, error) {
		c := call{Services: t.services, Graph: t.services.Memory.Graph(ctx), ctx: ctx, from: from, tokens: t.tokens}
		out, err := body(c, in)
		if written, isReply := any(out).(reply); isReply && info.Changes && err == nil {
			written.warn(t.services.Memory.WarningFor(in))
		}
		return out, err
	})
}

// reply is the reply of any operation. Embedding envelope implements it.
type reply interface {
	markSuccess(operation string)
	warn(warning string)
}

// envelope is the part that all replies share. M.I.M.I.R marks success in two ways, so it has both.
type envelope struct {
	Success   bool   `json:"success"`
	Status    string `json:"status"`
	Operation string `json:"operation,omitempty"`
	// Truncated says that a limit left something out, and Message says which limit.
	Truncated bool   `json:"truncated,omitempty"`
	Message   string `json:"message,omitempty"`
	// Warning says what was taken out of the call's text before it was stored.
	Warning string `json:"warning,omitempty"`
}

func (e *envelope) warn(warning string) { e.Warning = warning }

var succeeded = envelope{Success: true, Status: "success"}

func (e *envelope) markSuccess(operation string) {
	e.Success = true
	e.Status = succeeded.Status
	e.Operation = operation
}

// withMessage returns a successful envelope with a message.
func withMessage(format string, args ...any) envelope {
	e := succeeded
	e.Message = fmt.Sprintf(format, args...)
	return e
}

// truncatedIf returns a successful envelope. If truncated is set, the envelope says so and has the message.
func truncatedIf(truncated bool, format string, args ...any) envelope {
	if !truncated {
		return succeeded
	}
	e := withMessage(format, args...)
	e.Truncated = true
	return e
}

// byOperation returns the body of a tool that chooses among several bodies by its operation argument.
func byOperation[In interface{ operationName() string }](
	bodies map[string]func(call, In) (reply, error),
) func(call, In) (reply, error) {
	return func(c call, in In) (reply, error) {
		name := strings.ToLower(strings.TrimSpace(in.operationName()))
		if bodies[name] == nil {
			return nil, invalid("operation must be one of %s, not %.40q",
				strings.Join(slices.Sorted(maps.Keys(bodies)), ", "), in.operationName())
		}
		out, err := bodies[name](c, in)
		if err != nil {
			return nil, err
		}
		out.markSuccess(name)
		return out, nil
	}
}

type refusal struct {
	Success bool   `json:"success"`
	Status  string `json:"status"`
	Error   string `json:"error"`
	Message string `json:"message"`
	Code    string `json:"error_code"`
}

// refuse returns the reply to a failed call. As in M.I.M.I.R, the error field holds a code for the folder
// tools, and the message for the others.
func refuse(tool string, err *op.Error) refusal {
	r := refusal{Status: "error", Error: err.Message, Message: err.Message, Code: err.Code}
	if strings.HasSuffix(tool, "_folder") {
		r.Error = strings.ToLower(err.Code)
	}
	return r
}

func invalid(format string, args ...any) error {
	return op.Errorf(op.CodeInvalidParams, format, args...)
}

// requireArguments takes pairs of an argument's name and its value, and returns an error that names the first
// blank argument.
func requireArguments[T ~string](pairs ...T) error {
	for i := 0; i+1 < len(pairs); i += 2 {
		if strings.TrimSpace(string(pairs[i+1])) == "" {
			return invalid("this operation needs the argument %s", pairs[i])
		}
	}
	return nil
}

// oneOf returns the allowed word that matches given, ignoring case. If given is blank it returns fallback.
func oneOf(argument, given, fallback string, allowed ...string) (string, error) {
	given = strings.TrimSpace(given)
	if given == "" {
		return fallback, nil
	}
	for _, word := range allowed {
		if strings.EqualFold(word, given) {
			return word, nil
		}
	}
	return "", invalid("%s must be one of %s, not %.40q", argument, strings.Join(allowed, ", "), given)
}
