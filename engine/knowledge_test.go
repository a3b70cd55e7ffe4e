package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func (m *mimir) addNode(class, properties string, values ...any) string {
	m.Helper()
	return at(m.mustTool("memory_node", `{"operation":"add","type":%q,"properties":%s}`, class, fmt.Sprintf(properties, values...)), "node.id")
}

func (m *mimir) link(source, target, kind string) string {
	m.Helper()
	return at(m.mustTool("memory_edge", `{"operation":"add","source":%q,"target":%q,"type":%q}`, source, target, kind), "edge.id")
}

// confirm previews a delete, checks the preview, and goes through with it.
func (m *mimir) confirm(tool, members string, previewed ...string) any {
	m.Helper()
	preview := m.mustTool(tool, `{%s}`, members)
	m.expect(preview, append(previewed, "needsConfirmation", "true")...)
	return m.mustTool(tool, `{%s,"confirm":true,"confirmationId":%q}`, members, at(preview, "confirmationId"))
}

// column returns one member of each item of a list in a reply.
func column(reply any, list, member string) (values []string) {
	for i := 0; at(reply, fmt.Sprint(list, ".", i)) != "(absent)"; i++ {
		values = append(values, at(reply, fmt.Sprint(list, ".", i, ".", member)))
	}
	return values
}

func (m *mimir) expectColumn(reply any, list, member string, want ...string) {
	m.Helper()
	if got := column(reply, list, member); !slices.Equal(got, want) {
		m.Errorf("the %s of %s are %q, want %q", member, list, got, want)
	}
}

func TestNotesAndNodesAreTheSameRecords(t *testing.T) {
	m := open(t, obedient)
	saved := m.mustTool("mem_save", `{"title":"Pool size","content":"Twenty connections are enough.","type":"decision","project":"shop"}`)
	hit := m.mustTool("vector_search_nodes", `{"query":"how many connections?","types":["memory"]}`)
	m.expect(hit, "search_method", "fulltext", "fallback_triggered", "false", "message", "Searched by words only: no embedding model is set.",
		"results.0.type", "memory", "results.0.properties.content", "Twenty connections are enough.", "results.0.observation_id", at(saved, "id"))
	concept := m.addNode("concept", `{"name":"Backpressure","description":"Slowing a producer down"}`)
	m.link(at(hit, "results.0.id"), concept, "relates_to")
	m.expect(m.mustTool("memory_edge", `{"operation":"neighbors","node_id":%s}`, at(saved, "id")), "neighbors.0.id", concept)
	m.expect(m.mustTool("mem_search", `{"query":"slow producers","project":"shop"}`), "results.0.title", "Backpressure", "results.0.type", "concept")
	m.expect(m.mustTool("vector_search_nodes", `{"query":"producer","depth":2}`),
		"results.1.title", "Pool size", "results.1.similarity", "0", "returned", "2", "connected_nodes_count", "1")
	if !strings.HasPrefix(concept, "concept-") {
		t.Error(concept)
	}
}

func TestANodeKeepsItsJSONAndItsIdentity(t *testing.T) {
	m := open(t, obedient)
	const given = `{"big":12345678901234567890,"content":" spaced\n","list":[{"a":null}],"owner":{"team":{"name":"db"}},"title":7}`
	id := m.addNode("x'; --", given)
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":%q}`, id), "node.properties", given, "node.type", "x'; --")
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"owner_team_name":"db","title":7.0}}`), "count", "1")
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"') OR 1=1 --":1}}`), "nodes", "[]")
	m.expect(m.mustTool("memory_node", `{"operation":"update","id":%q,"properties":{"id":"other","type":"todo","list":null,"lockedBy":"me","k":"<private>x</private>"}}`, id),
		"node.id", id, "node.type", "x'; --", "node.properties.list", "(absent)", "node.properties.lockedBy", "(absent)", "node.properties.k", "[REDACTED]")
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":"nothing"}`), "node", "null", "success", "true")
	if m.addNode("todo", `{"id":"task-1"}`) != "task-1" {
		t.Error("its id was not kept")
	}
	m.refused(api.CodeNodeExists, "memory_node", `{"operation":"add","properties":{"id":"task-1"}}`)
	m.refused(api.CodeRecordNotFound, "memory_node", `{"operation":"update","id":"nothing","properties":{}}`)
	m.refused(op.CodeTooLarge, "memory_node", `{"operation":"add","properties":{"k":%q}}`, strings.Repeat("x", 1<<20))
	for _, bad := range []string{`"operation":"drop"`, `"operation":"get"`, `"operation":"add","properties":[1]`, `"operation":"update","id":"task-1"`} {
		m.refused(op.CodeInvalidParams, "memory_node", `{%s}`, bad)
	}
}

func TestABatchIsWholeOrNothingAndListsArePaged(t *testing.T) {
	m := open(t, obedient)
	nodes := func(count int) string {
		return strings.Repeat(`,{"type":"t","properties":{"title":"needle"}}`, count)[1:]
	}
	m.refused(op.CodeTooLarge, "memory_batch", `{"operation":"add_nodes","nodes":[%s]}`, nodes(1001))
	ids := column(m.mustTool("memory_batch", `{"operation":"add_nodes","nodes":[%s]}`, nodes(7)), "nodes", "id")
	_, err := m.tool("memory_batch", `{"operation":"update_nodes","updates":[{"id":%q,"properties":{"k":1}},{"id":"absent","properties":{}}]}`, ids[0])
	if err == nil || !strings.Contains(err.Error(), "updates[1]") {
		t.Error(err)
	}
	m.refused(api.CodeRecordNotFound, "memory_batch", `{"operation":"add_edges","edges":[{"source":%q,"target":%[1]q,"type":"t"},{"source":%[1]q,"target":"absent","type":"t"}]}`, ids[0])
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"k":1}}`), "count", "0")
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, ids[0]), "edges", "[]")
	m.expect(m.mustTool("memory_batch", `{"operation":"update_nodes","updates":[]}`), "count", "0")

	page := m.mustTool("memory_node", `{"operation":"query","type":"t","limit":3,"offset":3}`)
	m.expectColumn(page, "nodes", "id", ids[3:6]...)
	m.expect(page, "truncated", "true", "message", "There are more; go on with offset 6.")
	var found []string
	for offset := 0; offset < 9; offset += 3 {
		found = append(found, column(m.mustTool("memory_node", `{"operation":"search","query":"needle","options":{"limit":3,"offset":%d}}`, offset), "nodes", "id")...)
	}
	if !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(ids))) {
		t.Errorf("the pages have %v", found)
	}
}

func TestEdgesKeepTheirDirectionAndAWalkItsDepth(t *testing.T) {
	m := open(t, obedient)
	for _, id := range []string{"a", "b", "c", "d", "lone"} {
		m.addNode("concept", `{"id":%q}`, id)
	}
	for _, e := range [][3]string{{"a", "b", "calls"}, {"c", "b", "calls"}, {"c", "d", "blocks"}, {"b", "b", "calls"}, {"d", "c", "calls"}} {
		m.link(e[0], e[1], e[2])
	}
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"get","node_id":"b"}`), "edges", "source", "a", "c", "b")
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"get","node_id":"c","direction":"out"}`), "edges", "target", "b", "d")
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"get","node_id":"c","direction":"in"}`), "edges", "source", "d")
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"a","depth":2}`), "neighbors", "id", "b", "c")
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"d","depth":9,"edge_type":"blocks"}`), "neighbors", "id", "c")
	m.expectColumn(m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"a"}`), "subgraph.edges", "source", "a", "c", "b")
	m.expect(m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"lone","depth":99}`), "subgraph.nodes.0.id", "lone", "subgraph.edges", "[]", "truncated", "(absent)")
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":"absent"}`), "edges", "[]")
	for i, last := 0, "lone"; i < 12; i, last = i+1, fmt.Sprint("link", i) {
		m.addNode("concept", `{"id":"link%d"}`, i)
		m.link(last, fmt.Sprint("link", i), "calls")
	}
	m.expect(m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"lone","depth":99}`), "count", "10", "truncated", "true")
}

func TestWhatAnAgentDeletesTheOperatorRestores(t *testing.T) {
	m := open(t, obedient)
	a, b, c := m.addNode("concept", `{"id":"a"}`), m.addNode("concept", `{"title":"b"}`), m.addNode("person", `{"title":"c"}`)
	first, second := m.link(a, b, "calls"), m.link(b, c, "calls")
	edgesOfB := func(want string) {
		m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, b), "count", want)
	}
	change := func(id int64, action api.Action) int {
		return call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{id}, Action: action}).Count
	}

	token := at(m.mustTool("memory_node", `{"operation":"delete","id":"a","confirm":true}`), "confirmationId")
	m.refused(op.CodeInvalidParams, "memory_node", `{"operation":"delete","id":%q,"confirm":true,"confirmationId":%q}`, b, token)
	m.expect(m.mustTool("memory_node", `{"operation":"delete","id":"a","confirm":true,"confirmationId":%q}`, token), "deleted", "true")
	edgesOfB("1")
	change(1, api.Restore)
	m.refused(op.CodeInvalidParams, "memory_node", `{"operation":"delete","id":"a","confirm":true,"confirmationId":%q}`, token)
	edgesOfB("2")

	m.expect(m.confirm("memory_batch", fmt.Sprintf(`"operation":"delete_edges","ids":[%q,%q]`, first, second), "preview.edgeCount", "2"), "result", `{"deleted":2,"errors":[]}`)
	m.expect(m.mustTool("memory_edge", `{"operation":"delete","edge_id":%q}`, first), "deleted", "false")
	edgesOfB("0")
	change(1, api.Relink)
	edgesOfB("2")

	m.expect(m.confirm("memory_clear", `"type":"concept"`, "preview", `{"deletedEdges":2,"deletedNodes":2,"types":{"concept":2}}`), "deletedNodes", "2", "deletedEdges", "2")
	m.expectColumn(m.mustTool("memory_node", `{"operation":"query"}`), "nodes", "id", c)
	if restored := change(2, api.RestoreAll); restored != 2 {
		t.Errorf("%d were restored", restored)
	}
	edgesOfB("2")
	m.expect(m.confirm("memory_batch", fmt.Sprintf(`"operation":"delete_nodes","ids":["a",%q]`, c), "preview.nodeCount", "2"), "result.deleted", "2")
	m.refused(op.CodeInvalidParams, "memory_clear", `{"type":"all"}`)
}

func TestOneOfFiftyAgentsWinsALock(t *testing.T) {
	m := open(t, obedient)
	task, spare := m.addNode("todo", `{"title":"Migrate"}`), m.addNode("todo", `{"title":"Spare"}`)
	lock := func(operation, node, agent, more string) any {
		return m.mustTool("memory_lock", `{"operation":%q,"node_id":%q,"agent_id":%q%s}`, operation, node, agent, more)
	}
	var (
		racing  sync.WaitGroup
		winners atomic.Int64
		holders sync.Map
	)
	for i := range 50 {
		racing.Go(func() {
			reply := lock("acquire", task, fmt.Sprint("agent-", i), "")
			if holders.Store(at(reply, "lockedBy"), true); at(reply, "locked") == "true" {
				winners.Add(1)
			}
		})
	}
	racing.Wait()
	m.restart()
	winner := call(m, api.ListLocks, op.None{}).Entries[0].Lock.Holder
	holders.Range(func(named, _ any) bool {
		if named != winner || winners.Load() != 1 {
			t.Errorf("%d won, and %s was named beside %s", winners.Load(), named, winner)
		}
		return true
	})
	m.expect(lock("release", task, "other", ""), "unlocked", "false")
	m.expect(lock("acquire", task, winner, ""), "locked", "true")
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":%q}`, task), "node.properties.lockedBy", winner, "node.properties.version", "2")
	m.expectColumn(m.mustTool("memory_lock", `{"operation":"query_available","filters":{}}`), "nodes", "id", spare)

	lock("acquire", spare, "brief", `,"timeout_ms":1`)
	m.eventually(func() bool { return at(m.mustTool("memory_lock", `{"operation":"cleanup"}`), "cleaned") == "1" })
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Unlock})
	m.expect(lock("acquire", task, "next", ""), "locked", "true")
	m.refused(api.CodeRecordNotFound, "memory_lock", `{"operation":"acquire","node_id":"absent","agent_id":"a"}`)
}

func TestTodosFollowTheirStatusAndListsCountThem(t *testing.T) {
	m := open(t, obedient)
	list := at(m.mustTool("todo_list", `{"operation":"create","title":"Release"}`), "list.id")
	m.refused(api.CodeRecordNotFound, "todo", `{"operation":"create","title":"Orphan","list_id":"absent"}`)
	var todos []string
	for _, title := range []string{"Tag", "Build", "Announce"} {
		created := m.mustTool("todo", `{"operation":"create","title":%q,"description":"d","list_id":%q}`, title, list)
		m.expect(created, "status", "success", "todo.status", "pending", "todo.priority", "medium", "todo.list_id", list)
		todos = append(todos, at(created, "todo.id"))
	}
	started := m.mustTool("todo", `{"operation":"update","todo_id":%q,"status":"in_progress","description":"","properties":{"status":"x"}}`, todos[1])
	m.expect(started, "todo.status", "in_progress", "todo.description", "", "todo.started_at", at(started, "todo.updated"), "todo.completed_at", "(absent)")
	done := m.mustTool("todo", `{"operation":"complete","todo_id":%q}`, todos[0])
	m.expect(done, "todo.completed_at", at(done, "todo.updated"))
	m.mustTool("todo_list", `{"operation":"add_todo","list_id":%q,"todo_id":%q}`, list, todos[0])
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, list), "count", "3")
	got := m.mustTool("todo_list", `{"operation":"get","list_id":%q}`, list)
	m.expect(got, "stats", `{"completed":1,"completion_percentage":33,"in_progress":1,"pending":1,"total":3}`, "list.archived", "false")
	m.expectColumn(got, "todos", "title", "Tag", "Build", "Announce")
	m.expectColumn(m.mustTool("todo", `{"operation":"list","filters":{"status":"pending"}}`), "todos", "title", "Announce")

	note := m.addNode("memory", `{"title":"No todo"}`)
	m.refused(op.CodeInvalidParams, "todo", `{"operation":"delete","todo_id":%q}`, note)
	m.refused(op.CodeInvalidParams, "todo", `{"operation":"update","todo_id":%q,"status":"done"}`, todos[0])
	m.refused(op.CodeInvalidParams, "memory_batch", `{"operation":"add_edges","edges":[{"source":%q,"target":%q,"type":"contains"}]}`, list, note)

	m.expect(m.mustTool("todo_list", `{"operation":"remove_todo","list_id":%q,"todo_id":%q}`, list, todos[2]), "removed", "true")
	m.expect(m.mustTool("todo_list", `{"operation":"archive","list_id":%q,"remove_completed":true}`, list), "list.archived", "true")
	m.expect(m.mustTool("todo_list", `{"operation":"get_stats","list_id":%q}`, list), "stats.total", "1")
	m.expect(m.mustTool("todo_list", `{"operation":"delete","list_id":%q}`, list), "deleted", "true")
	m.expectColumn(m.mustTool("todo", `{"operation":"list"}`), "todos", "title", "Build", "Announce")
}

func TestEachRoleIsShownItsPartOfATask(t *testing.T) {
	m := open(t, obedient)
	task := m.addNode("todo", `{"title":"T","requirements":"R","dependencies":[1,2,3,4,5,6],"errorContext":{"why":"x"},"workerOutput":"W","research":{"deep":[1]}}`)
	context := func(role string) any {
		return m.mustTool("get_task_context", `{"taskId":%q,"agentType":%q}`, task, role)
	}
	worker := context("worker")
	m.expect(worker, "context", fmt.Sprintf(`{"dependencies":[1,2,3,4,5],"errorContext":{"why":"x"},"requirements":"R","taskId":%q,"title":"T"}`, task),
		"metrics.fieldsRemoved", `["fullSubgraph","research","workerOutput"]`, "metrics.filteredSize", fmt.Sprint(len(at(worker, "context"))))
	m.expect(context("qc"), "context.originalRequirements", "R", "context.workerOutput", "W", "context.research", "(absent)")
	m.expect(context("pm"), "context.research.deep.0", "1", "context.dependencies.5", "6", "context.fullSubgraph.nodes.0.id", task, "metrics.reductionPercent", "0")
}

func TestNodesAndLinksAreExportedAndRedacted(t *testing.T) {
	m, other := open(t, obedient), open(t, obedient)
	a, b := m.addNode("person", `{"id":"hunter2-id","login":{"hunter2":["is hunter2"]}}`), m.addNode("concept", `{"title":"B","n":1}`)
	m.mustTool("memory_node", `{"operation":"update","id":%q,"properties":{"login":null}}`, a)
	m.mustTool("memory_edge", `{"operation":"add","source":%q,"target":%q,"type":"knows_hunter2","properties":{"why":"hunter2"}}`, a, b)
	m.mustTool("memory_lock", `{"operation":"acquire","node_id":%q,"agent_id":"hunter2"}`, b)
	export := m.file("export.json", string(call(m, api.ExportMemory, api.Export{}).Document))
	for _, want := range []int{1, 0} {
		if report := call(other, api.ImportMemory, api.Import{Path: export}); report.Links != want {
			t.Errorf("%+v", report)
		}
	}
	other.expect(other.mustTool("memory_edge", `{"operation":"subgraph","node_id":%q}`, b),
		"subgraph.nodes.0.properties", `{"n":1,"title":"B"}`, "subgraph.edges.0.source", a, "subgraph.edges.0.properties.why", "hunter2")

	if erased := m.redact("hunter2"); m.filesHolding("hunter2") != nil {
		t.Errorf("%s are left after %s", m.filesHolding("hunter2"), jsonval.Encode(erased))
	}
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, b), "edges.0.properties.why", "[REDACTED]")
}

func TestAChangeThatIsSentAgainTakesEffectOnce(t *testing.T) {
	m := open(t, obedient)
	entries := m.engine.Registry.For(op.Agent)
	todo := entries[slices.IndexFunc(entries, func(e *op.Entry) bool { return e.Name == "todo" })]
	for range 2 {
		if _, err := todo.Invoke(t.Context(), op.Origin{Role: op.Agent, CallID: "same"}, []byte(`{"operation":"create","title":"Once"}`)); err != nil {
			t.Fatal(err)
		}
	}
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "1")
	if tools := slices.DeleteFunc(entries, func(e *op.Entry) bool { return e.Toolset != api.ToolsetKnowledge }); len(tools) != 13 {
		t.Errorf("there are %d tools", len(tools))
	}
}

func TestArgumentsAreHeededWhereModelsPutThem(t *testing.T) {
	m := open(t, obedient)
	m.expect(m.mustTool("memory_node", `{"operation":"add","title":"Flat","properties":{"id":5000}}`), "node.properties.title", "Flat")
	m.mustTool("memory_lock", `{"operation":"acquire","node_id":5000,"agent_id":"a"}`)
	m.mustTool("memory_node", `{"operation":"update","id":5000,"properties":{"version":1}}`)
	m.mustTool("memory_lock", `{"operation":"acquire","node_id":5000,"agent_id":"a"}`)
	m.mustTool("memory_lock", `{"operation":"release","node_id":5000,"agent_id":"a"}`)
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"version":2}}`), "nodes.0.id", "5000")

	m.mustTool("todo_list", `{"operation":"create","title":"L","properties":{"id":"l"}}`)
	for _, id := range []string{"listed", "loose"} {
		m.mustTool("todo", `{"operation":"create","title":%q,"properties":{"id":%[1]q}}`, id)
	}
	m.mustTool("todo", `{"operation":"update","todo_id":"listed","list_id":"l","status":"in_progress"}`)
	m.expect(m.mustTool("todo", `{"operation":"list","list_id":"l"}`), "count", "1", "todos.0.id", "listed")
	m.expect(m.mustTool("todo", `{"operation":"list","status":"pending"}`), "count", "1", "todos.0.id", "loose")
	if shown := call(m, api.ListTodos, op.None{}).Entries; len(shown) != 2 || shown[1].Title != "loose" {
		t.Errorf("%+v", shown)
	}
}

func TestAnUpdateTakesATitleAndContentBesideItsProperties(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("memory_node", `{"operation":"add","type":"memory","properties":{"id":"n","title":"Old","content":"old"}}`)
	m.mustTool("memory_node", `{"operation":"update","id":"n","title":"New"}`)
	m.expect(m.mustTool("memory_node", `{"operation":"update","id":"n","content":"new","properties":{"tag":"t"}}`),
		"node.properties.title", "New", "node.properties.content", "new", "node.properties.tag", "t")
}
