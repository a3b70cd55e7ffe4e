package knowledge

import (
	"cmp"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/store"
)

type listArguments struct {
	Operation       string `json:"operation" jsonschema:"create, get, update, archive, delete, list, add_todo, remove_todo or get_stats."`
	ListID          id     `json:"list_id,omitempty"`
	TodoID          id     `json:"todo_id,omitempty"`
	RemoveCompleted bool   `json:"remove_completed,omitempty" jsonschema:"For archive: delete its finished todos."`
	fields
}

func (in listArguments) named() string { return in.Operation }

var listOperations = map[string]func(call, listArguments) (reply, error){
	"get": call.getList, "get_stats": call.listStats, "archive": call.archive, "add_todo": call.addTodo, "remove_todo": call.removeTodo,
	"create": func(c call, in listArguments) (reply, error) {
		return c.listOf(c.apply(func(e memory.Editor) (memory.Effect, error) {
			return only(in.create(e, api.ClassTodoList, "", map[string]any{"archived": false}))
		}))
	},
	"update": func(c call, in listArguments) (reply, error) {
		return c.listOf(c.apply(func(e memory.Editor) (memory.Effect, error) {
			list, err := in.update(e, in.ListID, api.ClassTodoList, "")
			return only(list, cmp.Or(needs("list_id", in.ListID), err))
		}))
	},
	"delete": func(c call, in listArguments) (reply, error) {
		return c.deleteItem("list_id", in.ListID, api.ClassTodoList)
	},
	"list": func(c call, in listArguments) (reply, error) {
		nodes, cut, err := c.query(api.ClassTodoList, in.Filters, in.page, nil)
		return &struct {
			envelope
			Count int    `json:"count"`
			Lists []item `json:"lists"`
		}{cut, len(nodes), dialect.ListOf(nodes, itemOf)}, err
	},
}

type oneList struct {
	envelope
	List item `json:"list"`
}

func (c call) listOf(effect memory.Effect, err error) (*oneList, error) {
	written, err := c.writtenOne(effect, err)
	if err != nil {
		return nil, err
	}
	return &oneList{List: itemOf(*written.Node)}, nil
}

func (in listArguments) list(g memory.Graph) (store.Record, error) {
	list, err := g.Node(string(in.ListID), api.ClassTodoList)
	return list, cmp.Or(needs("list_id", in.ListID), err)
}

// todosIn returns a list's todos, in the order that they were put in.
func todosIn(g memory.Graph, list store.Record) ([]int64, error) {
	links, err := g.LinksOf(store.LinkFilter{Type: api.Contains, NotIn: true, Limit: -1}, list.ID)
	met := map[int64]bool{}
	return slices.DeleteFunc(dialect.ListOf(links, func(l store.Link) int64 { return l.Target }), func(id int64) (again bool) {
		again, met[id] = met[id], true
		return again
	}), err
}

type progress struct {
	store.Tally
	Pending    int `json:"pending"`
	Percentage int `json:"completion_percentage"`
}

func (c call) progressOf(list store.Record) (progress, error) {
	t, err := c.Tally(list.ID)
	return progress{t, t.Total - t.Completed - t.InProgress, (200*t.Completed + t.Total) / max(2*t.Total, 1)}, err
}

func (c call) getList(in listArguments) (reply, error) {
	list, err := in.list(c.Graph)
	shown, err := c.listOf(only(list, err))
	if err != nil {
		return nil, err
	}
	ids, err := todosIn(c.Graph, list)
	ids = ids[min(max(in.Offset, 0), len(ids)):]
	todos, _, unread := c.load(ids[:min(len(ids), dialect.PageSize(in.Limit, usualListed, mostListed))])
	stats, uncounted := c.progressOf(list)
	shown.envelope = cutIf(len(todos) < len(ids), "There are more; go on with offset %d.", max(in.Offset, 0)+len(todos))
	return &struct {
		oneList
		Todos []item   `json:"todos"`
		Stats progress `json:"stats"`
	}{*shown, dialect.ListOf(todos, itemOf), stats}, cmp.Or(err, unread, uncounted)
}

func (c call) listStats(in listArguments) (reply, error) {
	list, err := in.list(c.Graph)
	stats, failed := c.progressOf(list)
	return &struct {
		envelope
		ListID string   `json:"list_id"`
		Stats  progress `json:"stats"`
	}{ListID: api.NodeID(list), Stats: stats}, cmp.Or(err, failed)
}

func (c call) archive(in listArguments) (reply, error) {
	return c.listOf(c.apply(func(e memory.Editor) (memory.Effect, error) {
		list, err := in.list(e.Graph())
		if err == nil && in.RemoveCompleted {
			err = removeCompleted(e, list)
		}
		if err != nil {
			return memory.Effect{}, err
		}
		return only(e.Update(list, map[string]any{"archived": true, "archived_at": iso(e.Now())}))
	}))
}

func removeCompleted(e memory.Editor, list store.Record) error {
	ids, err := todosIn(e.Graph(), list)
	todos, failed := e.Graph().Nodes(ids...)
	for _, todo := range todos {
		if err = cmp.Or(err, failed); err == nil && api.Members(todo.Properties)["status"] == completed {
			err = e.Delete(todo.ID)
		}
	}
	return cmp.Or(err, failed)
}

type membership struct {
	envelope
	ListID  id     `json:"list_id"`
	TodoID  id     `json:"todo_id"`
	EdgeID  string `json:"edge_id,omitempty"`
	Removed *bool  `json:"removed,omitempty"`
}

func (c call) onMember(in listArguments, change func(e memory.Editor, list, todo store.Record) (memory.Effect, error)) (memory.Effect, error) {
	return c.apply(func(e memory.Editor) (memory.Effect, error) {
		list, noList := in.list(e.Graph())
		todo, noTodo := e.Graph().Node(string(in.TodoID), api.ClassTodo)
		if err := cmp.Or(noList, needs("todo_id", in.TodoID), noTodo); err != nil {
			return memory.Effect{}, err
		}
		return change(e, list, todo)
	})
}

func (c call) addTodo(in listArguments) (reply, error) {
	effect, err := c.onMember(in, func(e memory.Editor, list, todo store.Record) (memory.Effect, error) {
		link, err := e.Link(list, todo, api.Contains, nil)
		return memory.Effect{Links: []int64{link.ID}}, err
	})
	if err != nil {
		return nil, err
	}
	return &membership{ListID: in.ListID, TodoID: in.TodoID, EdgeID: edgeID(effect.Links[0])}, nil
}

func (c call) removeTodo(in listArguments) (reply, error) {
	effect, err := c.onMember(in, func(e memory.Editor, list, todo store.Record) (memory.Effect, error) {
		links, err := e.Graph().LinksOf(store.LinkFilter{Type: api.Contains, NotOut: true, Limit: -1}, todo.ID)
		links = slices.DeleteFunc(links, func(l store.Link) bool { return l.Source != list.ID })
		return memory.Effect{Done: len(links) > 0}, cmp.Or(err, e.Unlink(links...))
	})
	return &membership{ListID: in.ListID, TodoID: in.TodoID, Removed: &effect.Done}, err
}
