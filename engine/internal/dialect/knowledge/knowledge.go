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
	AddFolder    func(context.Context, op.Origin, api.FolderOrder) (api.Folder, error)
	RemoveFolder func(context.Context, op.Origin, api.FolderPath) (api.Removed, error)
	Folders      func(context.Context) (api.Folders, error)
	Skips        func(ctx context.Context, path string, limit int) (api.Skips, error)
}

// call is one use of a tool.
type call struct {
	Services
	memory.Graph
	ctx    context.Context
	from   op.Origin
	tokens *tokens
}

func (c call) apply(change func(memory.Editor) (memory.Effect, error)) (memory.Effect, error) {
	return c.Memory.Apply(c.ctx, c.from, change)
}

// Register adds the tools.
func Register(r *op.Registry, s Services) {
	t := toolset{r, s, &tokens{}}
	tool(t, removes, "memory_node", "Add, get, update, delete, query or search the nodes of the knowledge graph. Notes from mem_save and indexed files are nodes too. "+
		"A delete first returns a preview and a confirmationId.", operations(nodeOperations))
	tool(t, removes, "memory_edge", "Link two nodes, unlink them, or read a node's edges, its neighbors or its subgraph.", operations(edgeOperations))
	tool(t, removes, "memory_batch", "Add, update or delete up to 1,000 nodes or edges: all of them, or none. A delete first returns a preview and a confirmationId.", operations(batchOperations))
	tool(t, writes, "memory_lock", "Claim a node for a time, so that two agents do not take one task. It never waits, and no write checks a lock.", operations(lockOperations))
	tool(t, removes, "memory_clear", "Delete every node of a type, or ALL, in every project. It first returns a preview and a confirmationId.", call.clear)
	tool(t, searches, "vector_search_nodes", "Search notes, todos, other nodes and indexed files with a question, by words and by meaning. A file's hit has its best lines.", call.search)
	tool(t, reads, "get_embedding_stats", "Count what is embedded, and what waits to be.", call.stats)
	tool(t, removes, "todo", "Create, get, update, complete, delete or list todos.", operations(todoOperations))
	tool(t, removes, "todo_list", "Keep todos in lists, and see how far each has come.", operations(listOperations))
	tool(t, sets, "index_folder", "Make a folder's files searchable, and keep them so as they change. It returns at once; list_folders shows the progress. "+
		"Called again, it scans with the new options.", call.indexFolder)
	tool(t, reads, "list_folders", "List the indexed folders, with their progress and what was skipped.", call.listFolders)
	tool(t, removes, "remove_folder", "Take a folder's files out of the index. The disk is not touched.", call.removeFolder)
	tool(t, reads, "get_task_context", "Return what one role needs to know of a task, from that node's properties.", call.taskContext)
}

const nodeShape, edgeShape = "{id, type, properties}", "{id, source, target, type}"

// replies has the shape of each tool's whose shape depends on its operation.
var replies = map[string]string{
	"memory_node":  "add, get, update: {node: " + nodeShape + "}; query, search: {count, nodes}; delete: {confirmationId} and then {deleted}",
	"memory_edge":  "add: {edge: " + edgeShape + "}; get: {count, edges}; neighbors: {count, neighbors}; subgraph: {subgraph: {nodes, edges}}; delete: {deleted}",
	"memory_batch": "{count, nodes: " + nodeShape + "[]} or {count, edges}; a delete: {confirmationId} and then {result: {deleted}}",
	"memory_lock":  "acquire: {locked, lockedBy}; release: {unlocked}; query_available: {count, nodes}; cleanup: {cleaned}",
	"memory_clear": "{confirmationId, preview} and then {deletedNodes, deletedEdges}",
	"todo":         "{todo: {id, title, description, status, priority}}; list: {count, todos}; delete: {deleted}",
	"todo_list":    "{list: {id, title}}; get: {list, todos, stats}; list: {count, lists}; get_stats: {stats: {total, completed, in_progress, pending}}",
}

// What a tool does to the world.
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

func tool[In, Out any](t toolset, info op.Info, name, description string, body func(call, In) (Out, error)) {
	info.Name, info.Description, info.Toolset, info.Role = name, description, api.ToolsetKnowledge, op.Agent
	info.Returns = replies[name]
	info.Refusal = func(err *op.Error) any { return refuse(name, err) }
	op.Handle(t.registry, op.Op[In, Out](info), func(ctx context.Context, from op.Origin, in In) (Out, error) {
		out, err := body(call{t.services, t.services.Memory.Graph(ctx), ctx, from, t.tokens}, in)
		if written, isReply := any(out).(reply); isReply && info.Changes && err == nil {
			written.warn(t.services.Memory.WarningFor(in))
		}
		return out, err
	})
}

// reply is any tool's, once its envelope is filled in.
type reply interface {
	seal(operation string)
	warn(warning string)
}

// envelope has the marks of success of both of the peer's forms.
type envelope struct {
	Success   bool   `json:"success"`
	Status    string `json:"status"`
	Operation string `json:"operation,omitempty"`
	// Truncated says that a limit left something out, and Message which.
	Truncated bool   `json:"truncated,omitempty"`
	Message   string `json:"message,omitempty"`
	// Warning says what was taken out of the call's text before it was stored.
	Warning string `json:"warning,omitempty"`
}

func (e *envelope) warn(warning string) { e.Warning = warning }

var succeeded = envelope{Success: true, Status: "success"}

func (e *envelope) seal(operation string) {
	e.Success, e.Status, e.Operation = true, succeeded.Status, operation
}

func said(format string, args ...any) envelope {
	e := succeeded
	e.Message = fmt.Sprintf(format, args...)
	return e
}

func cutIf(cut bool, format string, args ...any) envelope {
	if !cut {
		return succeeded
	}
	e := said(format, args...)
	e.Truncated = true
	return e
}

// operations makes one body of those of a tool's operations.
func operations[In interface{ named() string }](bodies map[string]func(call, In) (reply, error)) func(call, In) (reply, error) {
	return func(c call, in In) (reply, error) {
		name := strings.ToLower(strings.TrimSpace(in.named()))
		if bodies[name] == nil {
			return nil, invalid("operation must be one of %s, not %.40q", strings.Join(slices.Sorted(maps.Keys(bodies)), ", "), in.named())
		}
		out, err := bodies[name](c, in)
		if err != nil {
			return nil, err
		}
		out.seal(name)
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

// refuse puts a code in error for the folder tools, as the peer does, and the cause for the rest.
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

// needs names the first argument that is blank, of pairs of a name and its value.
func needs[T ~string](pairs ...T) error {
	for i := 0; i+1 < len(pairs); i += 2 {
		if strings.TrimSpace(string(pairs[i+1])) == "" {
			return invalid("this operation needs the argument %s", pairs[i])
		}
	}
	return nil
}

// oneOf returns a word as it is allowed, whatever its case, or with none given the usual one.
func oneOf(argument, given, usual string, allowed ...string) (string, error) {
	if given = strings.TrimSpace(given); given == "" {
		return usual, nil
	}
	if i := slices.IndexFunc(allowed, func(word string) bool { return strings.EqualFold(word, given) }); i >= 0 {
		return allowed[i], nil
	}
	return "", invalid("%s must be one of %s, not %.40q", argument, strings.Join(allowed, ", "), given)
}
