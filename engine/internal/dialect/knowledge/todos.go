package knowledge

import (
	"maps"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

// The statuses of a todo.
const (
	pending    = "pending"
	inProgress = "in_progress"
	completed  = "completed"
)

// itemFields holds the arguments that todos and lists share.
type itemFields struct {
	Title       *string   `json:"title,omitempty"`
	Description *string   `json:"description,omitempty"`
	Priority    string    `json:"priority,omitempty" jsonschema:"low, medium (the default) or high."`
	Properties  op.Object `json:"properties,omitzero" jsonschema:"Any others."`
	Filters     op.Object `json:"filters,omitzero" jsonschema:"For list: the values that properties must have."`
	page
}

// changes validates the fields. It returns the properties that were given as arguments of their own, such as
// title, and separately those that were given in the properties argument.
func (f itemFields) changes(status string) (explicit, others map[string]any, _ error) {
	others, err := objectArgument("properties", f.Properties)
	if err != nil {
		return nil, nil, err
	}

	explicit = map[string]any{}
	if f.Title != nil {
		if err := requireArguments("title", *f.Title); err != nil {
			return nil, nil, err
		}
		explicit["title"] = *f.Title
	}
	if f.Description != nil {
		explicit["description"] = *f.Description
	}

	priority, err := oneOf("priority", f.Priority, "", "low", "medium", "high")
	if err != nil {
		return nil, nil, err
	}
	if priority != "" {
		explicit["priority"] = priority
	}

	status, err = oneOf("status", status, "", pending, inProgress, completed)
	if err != nil {
		return nil, nil, err
	}
	if status != "" {
		explicit["status"] = status
	}
	return explicit, others, nil
}

// create adds a todo or a list. The properties argument overrides arguments such as title, which override the defaults.
func (f itemFields) create(e memory.Editor, class, status string, properties map[string]any) (store.Record, error) {
	explicit, others, err := f.changes(status)
	if err != nil {
		return store.Record{}, err
	}
	properties["description"] = ""
	properties["priority"] = "medium"
	maps.Copy(properties, explicit)
	maps.Copy(properties, others)

	title, _ := properties["title"].(string)
	if err := requireArguments("title", title); err != nil {
		return store.Record{}, err
	}
	if class == api.ClassTodo {
		addStatusTimes(properties, store.Record{}, e.Now())
	}
	return e.Add(class, properties)
}

// update changes a todo or a list. Unlike in create, arguments such as title override the properties argument.
func (f itemFields) update(e memory.Editor, target id, class, status string) (store.Record, error) {
	explicit, changes, err := f.changes(status)
	if err != nil {
		return store.Record{}, err
	}
	old, err := e.Graph().Node(string(target), class)
	if err != nil {
		return store.Record{}, err
	}
	maps.Copy(changes, explicit)
	if class == api.ClassTodo {
		addStatusTimes(changes, old, e.Now())
	}
	return e.Update(old, changes)
}

// addStatusTimes adds to changes the started_at and completed_at that follow from a new status.
// A time that changes already holds is kept. A nil value removes the property.
func addStatusTimes(changes map[string]any, old store.Record, now time.Time) {
	before := api.PropertyMap(old.Properties)
	status, changed := changes["status"].(string)
	if !changed || status == before["status"] {
		return
	}

	setDefault := func(name string, value any) { changes[name] = firstOf(changes[name], value) }
	switch status {
	case pending:
		setDefault("started_at", nil)
		setDefault("completed_at", nil)
	case inProgress:
		setDefault("started_at", firstOf(before["started_at"], isoTime(now)))
		setDefault("completed_at", nil)
	case completed:
		setDefault("completed_at", isoTime(now))
	}
}

// firstOf returns value, or the fallback if value is nil.
func firstOf(value, otherwise any) any {
	if value != nil {
		return value
	}
	return otherwise
}

// item is a todo or a list, with its properties as top-level fields.
// Those are untyped, since a writer may have stored any value in them.
type item struct {
	ID          string `json:"id"`
	Title       any    `json:"title"`
	Description any    `json:"description"`
	Status      any    `json:"status,omitempty"`
	Priority    any    `json:"priority"`
	Archived    any    `json:"archived,omitempty"`
	Created     string `json:"created"`
	Updated     string `json:"updated"`
	StartedAt   any    `json:"started_at,omitempty"`
	CompletedAt any    `json:"completed_at,omitempty"`
	ArchivedAt  any    `json:"archived_at,omitempty"`
}

func itemOf(n node) item {
	properties := n.Properties
	out := item{
		ID:          n.ID,
		Title:       firstOf(properties["title"], ""),
		Description: firstOf(properties["description"], ""),
		Priority:    firstOf(properties["priority"], "medium"),
		Created:     n.Created,
		Updated:     n.Updated,
		StartedAt:   properties["started_at"],
		CompletedAt: properties["completed_at"],
		ArchivedAt:  properties["archived_at"],
	}
	if n.Type == api.ClassTodoList {
		out.Archived = firstOf(properties["archived"], false)
	} else {
		out.Status = firstOf(properties["status"], pending)
	}
	return out
}

type todoArguments struct {
	Operation string `json:"operation" jsonschema:"create, get, update, complete, delete or list."`
	TodoID    id     `json:"todo_id,omitempty"`
	Status    string `json:"status,omitempty" jsonschema:"pending (the default), in_progress or completed."`
	ListID    id     `json:"list_id,omitempty" jsonschema:"The list to put it in, or for list, to look in."`
	itemFields
}

func (in todoArguments) operationName() string { return in.Operation }

var todoOperations = map[string]func(call, todoArguments) (reply, error){
	"create":   call.createTodo,
	"update":   call.updateTodo,
	"get":      call.getTodo,
	"complete": call.completeTodo,
	"delete":   call.deleteTodo,
	"list":     call.listTodos,
}

func (c call) listTodos(in todoArguments) (reply, error) {
	status, err := oneOf("status", in.Status, "", pending, inProgress, completed)
	if err != nil {
		return nil, err
	}
	var listed []int64
	if in.ListID != "" {
		list, err := c.Node(string(in.ListID), api.ClassTodoList)
		if err != nil {
			return nil, err
		}
		if listed, err = todosIn(c.Graph, list); err != nil {
			return nil, err
		}
	}

	nodes, outcome, err := c.query(api.ClassTodo, in.Filters, in.page, func(n node, _ store.Lock) bool {
		inList := in.ListID == "" || slices.Contains(listed, n.Observation)
		return inList && (status == "" || itemOf(n).Status == status)
	})
	return &todosReply{envelope: outcome, Count: len(nodes), Todos: dialect.ListOf(nodes, itemOf)}, err
}

type todosReply struct {
	envelope
	Count int    `json:"count"`
	Todos []item `json:"todos"`
}

func (c call) getTodo(in todoArguments) (reply, error) {
	todo, err := requiredNode(c.Graph, "todo_id", in.TodoID, api.ClassTodo)
	if err != nil {
		return nil, err
	}
	return c.showTodo(effectOn(todo))
}

func (c call) completeTodo(in todoArguments) (reply, error) {
	return c.updateTodo(todoArguments{TodoID: in.TodoID, Status: completed})
}

func (c call) deleteTodo(in todoArguments) (reply, error) {
	return c.deleteItem("todo_id", in.TodoID, api.ClassTodo)
}

type todoReply struct {
	envelope
	Todo struct {
		item
		ListID *string `json:"list_id"` // the first list that contains the todo
	} `json:"todo"`
}

// showTodo returns the reply that shows the todo that effect names.
func (c call) showTodo(effect memory.Effect) (reply, error) {
	written, err := c.showNode(effect)
	if err != nil {
		return nil, err
	}
	const maxContainers = 10
	links, err := c.LinksOf(store.LinkFilter{Type: api.Contains, NotOut: true, Limit: maxContainers}, effect.Nodes...)
	if err != nil {
		return nil, err
	}

	containers, err := c.Nodes(dialect.ListOf(links, func(l store.Link) int64 { return l.Source })...)
	if err != nil {
		return nil, err
	}

	var out todoReply
	out.Todo.item = itemOf(*written.Node)
	for _, container := range containers {
		if container.Class == api.ClassTodoList {
			out.Todo.ListID = new(api.NodeID(container))
			break
		}
	}
	return &out, nil
}

func (c call) createTodo(in todoArguments) (reply, error) {
	return c.writeTodo(in.ListID, func(e memory.Editor) (store.Record, error) {
		return in.create(e, api.ClassTodo, in.Status, map[string]any{"status": pending})
	})
}

// writeTodo creates or updates a todo and, in the same transaction, adds it to a list unless listID is empty.
func (c call) writeTodo(listID id, write func(memory.Editor) (store.Record, error)) (reply, error) {
	effect, err := c.applyToNode(func(e memory.Editor) (store.Record, error) {
		todo, err := write(e)
		if err != nil || listID == "" {
			return todo, err
		}
		list, err := e.Graph().Node(string(listID), api.ClassTodoList)
		if err != nil {
			return todo, err
		}
		_, err = e.Link(list, todo, api.Contains, nil)
		return todo, err
	})
	if err != nil {
		return nil, err
	}
	return c.showTodo(effect)
}

func (c call) updateTodo(in todoArguments) (reply, error) {
	if err := requireArguments("todo_id", in.TodoID); err != nil {
		return nil, err
	}
	return c.writeTodo(in.ListID, func(e memory.Editor) (store.Record, error) {
		return in.update(e, in.TodoID, api.ClassTodo, in.Status)
	})
}

// deleteItem deletes a todo or a list. If there is no such item, the reply says that nothing was deleted.
func (c call) deleteItem(argument, target id, class string) (reply, error) {
	_, err := c.apply(func(e memory.Editor) (memory.Effect, error) { return remove(e, target, class) })
	if op.HasCode(err, api.CodeRecordNotFound) {
		return &deleteReply{}, requireArguments(argument, target)
	}
	return &deleteReply{Deleted: true}, err
}
