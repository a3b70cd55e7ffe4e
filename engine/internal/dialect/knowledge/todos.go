package knowledge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

const pending, inProgress, completed = "pending", "in_progress", "completed"

// fields is the arguments that a todo and a list share.
type fields struct {
	Title       *string   `json:"title,omitempty"`
	Description *string   `json:"description,omitempty"`
	Priority    string    `json:"priority,omitempty" jsonschema:"low, medium (the default) or high."`
	Properties  op.Object `json:"properties,omitzero" jsonschema:"Any others."`
	Filters     op.Object `json:"filters,omitzero" jsonschema:"For list: the values that properties must have."`
	page
}

// changes returns the named fields that are given, and the other properties.
func (f fields) changes(status string) (given, others map[string]any, _ error) {
	others, err := members("properties", f.Properties)
	priority, badPriority := oneOf("priority", f.Priority, "", "low", "medium", "high")
	status, badStatus := oneOf("status", status, "", pending, inProgress, completed)
	given = map[string]any{"priority": priority, "status": status}
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == "" })
	if f.Description != nil {
		given["description"] = *f.Description
	}
	if f.Title != nil {
		given["title"], err = *f.Title, cmp.Or(err, needs("title", *f.Title))
	}
	return given, others, cmp.Or(err, badPriority, badStatus)
}

// create lets the other properties win over the named fields, and those over the usual values.
func (f fields) create(e memory.Editor, class, status string, properties map[string]any) (store.Record, error) {
	given, others, err := f.changes(status)
	properties["description"], properties["priority"] = "", "medium"
	maps.Copy(properties, given)
	maps.Copy(properties, others)
	title, _ := properties["title"].(string)
	if err := cmp.Or(err, needs("title", title)); err != nil {
		return store.Record{}, err
	}
	if class == api.ClassTodo {
		stamp(properties, store.Record{}, e.Now())
	}
	return e.Add(class, properties)
}

// update lets the named fields win.
func (f fields) update(e memory.Editor, target id, class, status string) (store.Record, error) {
	given, changes, err := f.changes(status)
	old, missing := e.Graph().Node(string(target), class)
	if err := cmp.Or(err, missing); err != nil {
		return old, err
	}
	if maps.Copy(changes, given); class == api.ClassTodo {
		stamp(changes, old, e.Now())
	}
	return e.Update(old, changes)
}

// stamp adds to some changes the times that follow from a new status, unless they have them.
func stamp(changes map[string]any, old store.Record, now time.Time) {
	before := api.Members(old.Properties)
	status, changed := changes["status"].(string)
	if !changed || status == before["status"] {
		return
	}
	times := map[string]map[string]any{
		pending:    {"started_at": nil, "completed_at": nil},
		inProgress: {"started_at": firstOf(before["started_at"], iso(now)), "completed_at": nil},
		completed:  {"completed_at": iso(now)},
	}[status]
	for name, at := range times {
		changes[name] = firstOf(changes[name], at)
	}
}

func firstOf(value, otherwise any) any {
	if value != nil {
		return value
	}
	return otherwise
}

// item is a todo or a list, flat. A writer may have given any of its fields any value.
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
	p := n.Properties
	flat := item{
		ID: n.ID, Title: firstOf(p["title"], ""), Description: firstOf(p["description"], ""), Priority: firstOf(p["priority"], "medium"),
		Created: n.Created, Updated: n.Updated, StartedAt: p["started_at"], CompletedAt: p["completed_at"], ArchivedAt: p["archived_at"],
	}
	if n.Type == api.ClassTodoList {
		flat.Archived = firstOf(p["archived"], false)
	} else {
		flat.Status = firstOf(p["status"], pending)
	}
	return flat
}

type todoArguments struct {
	Operation string `json:"operation" jsonschema:"create, get, update, complete, delete or list."`
	TodoID    id     `json:"todo_id,omitempty"`
	Status    string `json:"status,omitempty" jsonschema:"pending (the default), in_progress or completed."`
	ListID    id     `json:"list_id,omitempty" jsonschema:"The list to put it in, or for list, to look in."`
	fields
}

func (in todoArguments) named() string { return in.Operation }

var todoOperations = map[string]func(call, todoArguments) (reply, error){
	"create": call.createTodo, "update": call.updateTodo,
	"get": func(c call, in todoArguments) (reply, error) {
		r, err := c.Node(string(in.TodoID), api.ClassTodo)
		return c.todoOf(only(r, cmp.Or(needs("todo_id", in.TodoID), err)))
	},
	"complete": func(c call, in todoArguments) (reply, error) {
		return c.updateTodo(todoArguments{TodoID: in.TodoID, Status: completed})
	},
	"delete": func(c call, in todoArguments) (reply, error) {
		return c.deleteItem("todo_id", in.TodoID, api.ClassTodo)
	},
	"list": call.listTodos,
}

func (c call) listTodos(in todoArguments) (reply, error) {
	status, err := oneOf("status", in.Status, "", pending, inProgress, completed)
	var held []store.Link
	if err == nil && in.ListID != "" {
		var list store.Record
		if list, err = c.Node(string(in.ListID), api.ClassTodoList); err == nil {
			held, err = c.LinksOf(store.LinkFilter{Type: api.Contains, NotIn: true, Limit: -1}, list.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	nodes, cut, err := c.query(api.ClassTodo, in.Filters, in.page, func(n node, _ store.Lock) bool {
		inList := in.ListID == "" || slices.ContainsFunc(held, func(l store.Link) bool { return l.Target == n.Observation })
		return inList && (status == "" || itemOf(n).Status == status)
	})
	return &struct {
		envelope
		Count int    `json:"count"`
		Todos []item `json:"todos"`
	}{cut, len(nodes), dialect.ListOf(nodes, itemOf)}, err
}

type oneTodo struct {
	envelope
	Todo struct {
		item
		ListID *string `json:"list_id"` // of the first list that has it
	} `json:"todo"`
}

func (c call) todoOf(effect memory.Effect, err error) (reply, error) {
	written, err := c.writtenOne(effect, err)
	if err != nil {
		return nil, err
	}
	links, err := c.LinksOf(store.LinkFilter{Type: api.Contains, NotOut: true, Limit: named}, effect.Nodes...)
	holders, failed := c.Nodes(dialect.ListOf(links, func(l store.Link) int64 { return l.Source })...)
	var out oneTodo
	out.Todo.item = itemOf(*written.Node)
	for _, holder := range holders {
		if holder.Class == api.ClassTodoList && out.Todo.ListID == nil {
			out.Todo.ListID = new(api.NodeID(holder))
		}
	}
	return &out, cmp.Or(err, failed)
}

func (c call) createTodo(in todoArguments) (reply, error) {
	return c.todoOf(c.apply(func(e memory.Editor) (memory.Effect, error) {
		return in.enlist(e)(in.create(e, api.ClassTodo, in.Status, map[string]any{"status": pending}))
	}))
}

// enlist puts a todo that was just written into the list that is named, if one is.
func (in todoArguments) enlist(e memory.Editor) func(store.Record, error) (memory.Effect, error) {
	return func(todo store.Record, err error) (memory.Effect, error) {
		if err != nil || in.ListID == "" {
			return only(todo, err)
		}
		list, err := e.Graph().Node(string(in.ListID), api.ClassTodoList)
		if err == nil {
			_, err = e.Link(list, todo, api.Contains, nil)
		}
		return only(todo, err)
	}
}

func (c call) updateTodo(in todoArguments) (reply, error) {
	if err := needs("todo_id", in.TodoID); err != nil {
		return nil, err
	}
	return c.todoOf(c.apply(func(e memory.Editor) (memory.Effect, error) {
		return in.enlist(e)(in.update(e, in.TodoID, api.ClassTodo, in.Status))
	}))
}

func (c call) deleteItem(argument, target id, class string) (reply, error) {
	_, err := c.apply(func(e memory.Editor) (memory.Effect, error) { return remove(e, target, class) })
	if op.HasCode(err, api.CodeRecordNotFound) {
		return &deleted{}, needs(argument, target)
	}
	return &deleted{Deleted: true}, err
}
