package knowledge

import (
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
	itemFields
}

func (in listArguments) operationName() string { return in.Operation }

var listOperations = map[string]func(call, listArguments) (reply, error){
	"get":         call.getList,
	"get_stats":   call.listStats,
	"archive":     call.archive,
	"add_todo":    call.addTodo,
	"remove_todo": call.removeTodo,
	"create":      call.createList,
	"update":      call.updateList,
	"delete":      call.deleteList,
	"list":        call.listLists,
}

type listReply struct {
	envelope
	List item `json:"list"`
}

// showList returns the reply that shows the list that effect names.
func (c call) showList(effect memory.Effect) (*listReply, error) {
	written, err := c.showNode(effect)
	if err != nil {
		return nil, err
	}
	return &listReply{List: itemOf(*written.Node)}, nil
}

// changeList applies a change to a list, and returns the reply that shows the list.
func (c call) changeList(change func(memory.Editor) (store.Record, error)) (reply, error) {
	effect, err := c.applyToNode(change)
	if err != nil {
		return nil, err
	}
	return c.showList(effect)
}

func (c call) createList(in listArguments) (reply, error) {
	return c.changeList(func(e memory.Editor) (store.Record, error) {
		return in.create(e, api.ClassTodoList, "", map[string]any{"archived": false})
	})
}

func (c call) updateList(in listArguments) (reply, error) {
	return c.changeList(func(e memory.Editor) (store.Record, error) {
		if err := requireArguments("list_id", in.ListID); err != nil {
			return store.Record{}, err
		}
		return in.update(e, in.ListID, api.ClassTodoList, "")
	})
}

func (c call) deleteList(in listArguments) (reply, error) {
	return c.deleteItem("list_id", in.ListID, api.ClassTodoList)
}

type listsReply struct {
	envelope
	Count int    `json:"count"`
	Lists []item `json:"lists"`
}

func (c call) listLists(in listArguments) (reply, error) {
	nodes, status, err := c.query(api.ClassTodoList, in.Filters, in.page, nil)
	return &listsReply{envelope: status, Count: len(nodes), Lists: dialect.ListOf(nodes, itemOf)}, err
}

// list returns the list that list_id names.
func (in listArguments) list(g memory.Graph) (store.Record, error) {
	return requiredNode(g, "list_id", in.ListID, api.ClassTodoList)
}

// todosIn returns the ids of a list's todos, each once, in the order in which they were added.
func todosIn(g memory.Graph, list store.Record) ([]int64, error) {
	links, err := g.LinksOf(store.LinkFilter{Type: api.Contains, NotIn: true, Limit: -1}, list.ID)
	ids := make([]int64, 0, len(links))
	seen := map[int64]bool{}
	for _, link := range links {
		if !seen[link.Target] {
			seen[link.Target] = true
			ids = append(ids, link.Target)
		}
	}
	return ids, err
}

type progress struct {
	store.Tally
	Pending    int `json:"pending"`
	Percentage int `json:"completion_percentage"`
}

func (c call) progressOf(list store.Record) (progress, error) {
	tally, err := c.Tally(list.ID)
	return progress{
		Tally:      tally,
		Pending:    tally.Total - tally.Completed - tally.InProgress,
		Percentage: roundedPercentage(tally.Completed, tally.Total),
	}, err
}

// roundedPercentage rounds to the nearest whole number, with halves going up. Zero of zero is 0.
func roundedPercentage(part, total int) int {
	return (200*part + total) / max(2*total, 1)
}

type listWithTodos struct {
	listReply
	Todos []item   `json:"todos"`
	Stats progress `json:"stats"`
}

func (c call) getList(in listArguments) (reply, error) {
	list, err := in.list(c.Graph)
	if err != nil {
		return nil, err
	}
	out, err := c.showList(effectOn(list))
	if err != nil {
		return nil, err
	}

	ids, err := todosIn(c.Graph, list)
	if err != nil {
		return nil, err
	}

	offset := max(in.Offset, 0)
	remaining := ids[min(offset, len(ids)):]
	limit := dialect.PageSize(in.Limit, defaultListLimit, maxListLimit)
	todos, _, err := c.loadNodes(remaining[:min(len(remaining), limit)])
	if err != nil {
		return nil, err
	}

	stats, err := c.progressOf(list)
	out.envelope = truncatedIf(len(todos) < len(remaining), "There are more; go on with offset %d.", offset+len(todos))
	return &listWithTodos{listReply: *out, Todos: dialect.ListOf(todos, itemOf), Stats: stats}, err
}

type listStatsReply struct {
	envelope
	ListID string   `json:"list_id"`
	Stats  progress `json:"stats"`
}

func (c call) listStats(in listArguments) (reply, error) {
	list, err := in.list(c.Graph)
	if err != nil {
		return nil, err
	}
	stats, err := c.progressOf(list)
	return &listStatsReply{ListID: api.NodeID(list), Stats: stats}, err
}

func (c call) archive(in listArguments) (reply, error) {
	return c.changeList(func(e memory.Editor) (store.Record, error) {
		list, err := in.list(e.Graph())
		if err != nil {
			return store.Record{}, err
		}
		if in.RemoveCompleted {
			if err := removeCompleted(e, list); err != nil {
				return store.Record{}, err
			}
		}
		return e.Update(list, map[string]any{"archived": true, "archived_at": isoTime(e.Now())})
	})
}

func removeCompleted(e memory.Editor, list store.Record) error {
	ids, err := todosIn(e.Graph(), list)
	if err != nil {
		return err
	}
	todos, err := e.Graph().Nodes(ids...)
	if err != nil {
		return err
	}

	for _, todo := range todos {
		if api.PropertyMap(todo.Properties)["status"] != completed {
			continue
		}
		if err := e.Delete(todo.ID); err != nil {
			return err
		}
	}
	return nil
}

type membershipReply struct {
	envelope
	ListID  id     `json:"list_id"`
	TodoID  id     `json:"todo_id"`
	EdgeID  string `json:"edge_id,omitempty"`
	Removed *bool  `json:"removed,omitempty"`
}

// changeMembership applies a change to the list and the todo that the arguments name.
func (c call) changeMembership(
	in listArguments, change func(e memory.Editor, list, todo store.Record) (memory.Effect, error),
) (memory.Effect, error) {
	return c.apply(func(e memory.Editor) (memory.Effect, error) {
		list, err := in.list(e.Graph())
		if err != nil {
			return memory.Effect{}, err
		}
		todo, err := requiredNode(e.Graph(), "todo_id", in.TodoID, api.ClassTodo)
		if err != nil {
			return memory.Effect{}, err
		}
		return change(e, list, todo)
	})
}

func (c call) addTodo(in listArguments) (reply, error) {
	effect, err := c.changeMembership(in, func(e memory.Editor, list, todo store.Record) (memory.Effect, error) {
		link, err := e.Link(list, todo, api.Contains, nil)
		return memory.Effect{Links: []int64{link.ID}}, err
	})
	if err != nil {
		return nil, err
	}
	return &membershipReply{ListID: in.ListID, TodoID: in.TodoID, EdgeID: edgeID(effect.Links[0])}, nil
}

func (c call) removeTodo(in listArguments) (reply, error) {
	effect, err := c.changeMembership(in, unlinkTodo)
	return &membershipReply{ListID: in.ListID, TodoID: in.TodoID, Removed: &effect.Done}, err
}

// unlinkTodo takes a todo out of a list. The effect's Done says whether the todo was in the list.
func unlinkTodo(e memory.Editor, list, todo store.Record) (memory.Effect, error) {
	links, err := e.Graph().LinksOf(store.LinkFilter{Type: api.Contains, NotOut: true, Limit: -1}, todo.ID)
	if err != nil {
		return memory.Effect{}, err
	}
	links = slices.DeleteFunc(links, func(l store.Link) bool { return l.Source != list.ID })
	return memory.Effect{Done: len(links) > 0}, e.Unlink(links...)
}
