package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// addNode adds a node to the knowledge graph, and returns its id.
func (m *mimir) addNode(class, properties string, values ...any) string {
	m.Helper()
	return at(m.mustTool("memory_node", `{"operation":"add","type":%q,"properties":%s}`,
		class, fmt.Sprintf(properties, values...)), "node.id")
}

// link adds an edge to the knowledge graph, and returns its id.
func (m *mimir) link(source, target, kind string) string {
	m.Helper()
	return at(m.mustTool("memory_edge",
		`{"operation":"add","source":%q,"target":%q,"type":%q}`, source, target, kind), "edge.id")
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

// wantColumn checks one member of each item of a list in a reply.
func (m *mimir) wantColumn(reply any, list, member string, want ...string) {
	m.Helper()
	if got := column(reply, list, member); !slices.Equal(got, want) {
		m.Errorf("the %s of %s are %q, want %q", member, list, got, want)
	}
}

func TestNotesAndNodesAreTheSameRecords(t *testing.T) {
	m := open(t, obedient)
	saved := m.mustTool("mem_save",
		`{"title":"Pool size","content":"Twenty connections are enough.","type":"decision","project":"shop"}`)
	hit := m.mustTool("vector_search_nodes", `{"query":"how many connections?","types":["memory"]}`)
	m.expect(hit,
		"search_method", "fulltext",
		"fallback_triggered", "false",
		"message", "Searched by words only: no embedding model is set.",
		"results.0.type", "memory",
		"results.0.properties.content", "Twenty connections are enough.",
		"results.0.observation_id", at(saved, "id"),
	)

	concept := m.addNode("concept", `{"name":"Backpressure","description":"Slowing a producer down"}`)
	m.link(at(hit, "results.0.id"), concept, "relates_to")
	reply := m.mustTool("memory_edge", `{"operation":"neighbors","node_id":%s}`, at(saved, "id"))
	m.expect(reply, "neighbors.0.id", concept)
	m.expect(m.mustTool("mem_search", `{"query":"slow producers","project":"shop"}`),
		"results.0.title", "Backpressure",
		"results.0.type", "concept",
	)
	m.expect(m.mustTool("vector_search_nodes", `{"query":"producer","depth":2}`),
		"results.1.title", "Pool size",
		"results.1.similarity", "0",
		"returned", "2",
		"connected_nodes_count", "1",
	)
	wantPrefix(t, "the concept's id", concept, "concept-")
}

func TestANodeKeepsItsJSONAndItsIdentity(t *testing.T) {
	m := open(t, obedient)
	const given = `{"big":12345678901234567890,"content":" spaced\n","list":[{"a":null}],` +
		`"owner":{"team":{"name":"db"}},"title":7}`
	id := m.addNode("x'; --", given)
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":%q}`, id), "node.properties", given, "node.type", "x'; --")
	reply := m.mustTool("memory_node", `{"operation":"query","filters":{"owner_team_name":"db","title":7.0}}`)
	m.expect(reply, "count", "1")
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"') OR 1=1 --":1}}`), "nodes", "[]")
	reply = m.mustTool("memory_node",
		`{"operation":"update","id":%q,"properties":{"id":"other","type":"todo","list":null,"lockedBy":"me",`+
			`"k":"<private>x</private>"}}`,
		id,
	)
	m.expect(reply,
		"node.id", id,
		"node.type", "x'; --",
		"node.properties.list", "(absent)",
		"node.properties.lockedBy", "(absent)",
		"node.properties.k", "[REDACTED]",
	)
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":"nothing"}`), "node", "null", "success", "true")
	wantEqual(t, "the id of a node that was given an id", m.addNode("todo", `{"id":"task-1"}`), "task-1")
	m.wantRefused(api.CodeNodeExists, "memory_node", `{"operation":"add","properties":{"id":"task-1"}}`)
	m.wantRefused(api.CodeRecordNotFound, "memory_node", `{"operation":"update","id":"nothing","properties":{}}`)
	m.wantRefused(op.CodeTooLarge, "memory_node", `{"operation":"add","properties":{"k":%q}}`, strings.Repeat("x", 1<<20))

	for _, bad := range []string{
		`"operation":"drop"`,
		`"operation":"get"`,
		`"operation":"add","properties":[1]`,
		`"operation":"update","id":"task-1"`,
	} {
		m.wantRefused(op.CodeInvalidParams, "memory_node", `{%s}`, bad)
	}
}

func TestABatchIsWholeOrNothingAndListsArePaged(t *testing.T) {
	m := open(t, obedient)
	nodes := func(count int) string {
		return strings.Repeat(`,{"type":"t","properties":{"title":"needle"}}`, count)[1:]
	}
	m.wantRefused(op.CodeTooLarge, "memory_batch", `{"operation":"add_nodes","nodes":[%s]}`, nodes(1001))

	ids := column(m.mustTool("memory_batch", `{"operation":"add_nodes","nodes":[%s]}`, nodes(7)), "nodes", "id")
	_, err := m.tool("memory_batch",
		`{"operation":"update_nodes","updates":[{"id":%q,"properties":{"k":1}},{"id":"absent","properties":{}}]}`, ids[0])
	wantErrorWith(t, "the batch", err, "updates[1]")
	m.wantRefused(api.CodeRecordNotFound, "memory_batch",
		`{"operation":"add_edges","edges":[{"source":%q,"target":%[1]q,"type":"t"},`+
			`{"source":%[1]q,"target":"absent","type":"t"}]}`,
		ids[0],
	)
	m.expect(m.mustTool("memory_node", `{"operation":"query","filters":{"k":1}}`), "count", "0")
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, ids[0]), "edges", "[]")
	m.expect(m.mustTool("memory_batch", `{"operation":"update_nodes","updates":[]}`), "count", "0")

	page := m.mustTool("memory_node", `{"operation":"query","type":"t","limit":3,"offset":3}`)
	m.wantColumn(page, "nodes", "id", ids[3:6]...)
	m.expect(page, "truncated", "true", "message", "There are more; go on with offset 6.")

	var found []string
	for offset := 0; offset < 9; offset += 3 {
		found = append(found,
			column(m.mustTool("memory_node",
				`{"operation":"search","query":"needle","options":{"limit":3,"offset":%d}}`, offset), "nodes", "id")...)
	}
	wantSlice(t, "the nodes on all the pages", slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(ids)))
}

func TestEdgesKeepTheirDirectionAndAWalkItsDepth(t *testing.T) {
	m := open(t, obedient)
	for _, id := range []string{"a", "b", "c", "d", "lone"} {
		m.addNode("concept", `{"id":%q}`, id)
	}
	for _, e := range [][3]string{
		{"a", "b", "calls"},
		{"c", "b", "calls"},
		{"c", "d", "blocks"},
		{"b", "b", "calls"},
		{"d", "c", "calls"},
	} {
		m.link(e[0], e[1], e[2])
	}
	m.wantColumn(m.mustTool("memory_edge", `{"operation":"get","node_id":"b"}`), "edges", "source", "a", "c", "b")
	reply := m.mustTool("memory_edge", `{"operation":"get","node_id":"c","direction":"out"}`)
	m.wantColumn(reply, "edges", "target", "b", "d")
	m.wantColumn(m.mustTool("memory_edge", `{"operation":"get","node_id":"c","direction":"in"}`), "edges", "source", "d")
	reply = m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"a","depth":2}`)
	m.wantColumn(reply, "neighbors", "id", "b", "c")
	reply = m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"d","depth":9,"edge_type":"blocks"}`)
	m.wantColumn(reply, "neighbors", "id", "c")
	reply = m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"a"}`)
	m.wantColumn(reply, "subgraph.edges", "source", "a", "c", "b")
	m.expect(m.mustTool("memory_edge", `{"operation":"subgraph","node_id":"lone","depth":99}`),
		"subgraph.nodes.0.id", "lone",
		"subgraph.edges", "[]",
		"truncated", "(absent)",
	)
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":"absent"}`), "edges", "[]")

	last := "lone"
	for i := range 12 {
		m.addNode("concept", `{"id":"link%d"}`, i)
		m.link(last, fmt.Sprint("link", i), "calls")
		last = fmt.Sprint("link", i)
	}
	m.expect(m.mustTool("memory_edge", `{"operation":"neighbors","node_id":"lone","depth":99}`),
		"count", "10",
		"truncated", "true",
	)
}

func TestWhatAnAgentDeletesTheOperatorRestores(t *testing.T) {
	m := open(t, obedient)
	a := m.addNode("concept", `{"id":"a"}`)
	b := m.addNode("concept", `{"title":"b"}`)
	c := m.addNode("person", `{"title":"c"}`)
	first := m.link(a, b, "calls")
	second := m.link(b, c, "calls")
	edgesOfB := func(want string) {
		m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, b), "count", want)
	}
	change := func(id int64, action api.RecordAction) int {
		return call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{id}, Action: action}).Count
	}

	token := at(m.mustTool("memory_node", `{"operation":"delete","id":"a","confirm":true}`), "confirmationId")
	m.wantRefused(op.CodeInvalidParams, "memory_node",
		`{"operation":"delete","id":%q,"confirm":true,"confirmationId":%q}`, b, token)
	reply := m.mustTool("memory_node", `{"operation":"delete","id":"a","confirm":true,"confirmationId":%q}`, token)
	m.expect(reply, "deleted", "true")

	edgesOfB("1")
	change(1, api.Restore)
	m.wantRefused(op.CodeInvalidParams, "memory_node",
		`{"operation":"delete","id":"a","confirm":true,"confirmationId":%q}`, token)

	edgesOfB("2")

	reply = m.confirm("memory_batch",
		fmt.Sprintf(`"operation":"delete_edges","ids":[%q,%q]`, first, second), "preview.edgeCount", "2")
	m.expect(reply, "result", `{"deleted":2,"errors":[]}`)
	m.expect(m.mustTool("memory_edge", `{"operation":"delete","edge_id":%q}`, first), "deleted", "false")

	edgesOfB("0")
	change(1, api.Relink)
	edgesOfB("2")

	reply = m.confirm("memory_clear", `"type":"concept"`,
		"preview", `{"deletedEdges":2,"deletedNodes":2,"types":{"concept":2}}`)
	m.expect(reply, "deletedNodes", "2", "deletedEdges", "2")
	m.wantColumn(m.mustTool("memory_node", `{"operation":"query"}`), "nodes", "id", c)
	wantEqual(t, "restored records", change(2, api.RestoreAll), 2)

	edgesOfB("2")
	reply = m.confirm("memory_batch",
		fmt.Sprintf(`"operation":"delete_nodes","ids":["a",%q]`, c), "preview.nodeCount", "2")
	m.expect(reply, "result.deleted", "2")
	m.wantRefused(op.CodeInvalidParams, "memory_clear", `{"type":"all"}`)
}

func TestNodesAndLinksAreExportedAndRedacted(t *testing.T) {
	m := open(t, obedient)
	other := open(t, obedient)
	a := m.addNode("person", `{"id":"hunter2-id","login":{"hunter2":["is hunter2"]}}`)
	b := m.addNode("concept", `{"title":"B","n":1}`)
	m.mustTool("memory_node", `{"operation":"update","id":%q,"properties":{"login":null}}`, a)
	m.mustTool("memory_edge",
		`{"operation":"add","source":%q,"target":%q,"type":"knows_hunter2","properties":{"why":"hunter2"}}`, a, b)
	m.mustTool("memory_lock", `{"operation":"acquire","node_id":%q,"agent_id":"hunter2"}`, b)
	export := m.tempFile("export.json", string(call(m, api.ExportMemory, api.Export{}).Document))
	for _, want := range []int{1, 0} {
		report := call(other, api.ImportMemory, api.Import{Path: export})
		wantEqual(t, "imported links", report.Links, want)
	}
	other.expect(other.mustTool("memory_edge", `{"operation":"subgraph","node_id":%q}`, b),
		"subgraph.nodes.0.properties", `{"n":1,"title":"B"}`,
		"subgraph.edges.0.source", a,
		"subgraph.edges.0.properties.why", "hunter2",
	)

	m.redact("hunter2")
	m.wantNowhereOnDisk("hunter2")
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, b), "edges.0.properties.why", "[REDACTED]")
}

func TestAChangeThatIsSentAgainTakesEffectOnce(t *testing.T) {
	m := open(t, obedient)
	entries := m.engine.Registry.For(op.Agent)
	todo := entries[slices.IndexFunc(entries, func(e *op.Entry) bool { return e.Name == "todo" })]
	for range 2 {
		if _, err := todo.Invoke(
			t.Context(),
			op.Origin{Role: op.Agent, CallID: "same"},
			[]byte(`{"operation":"create","title":"Once"}`),
		); err != nil {
			t.Fatal(err)
		}
	}
	m.expect(m.mustTool("todo", `{"operation":"list"}`), "count", "1")

	tools := slices.DeleteFunc(entries, func(e *op.Entry) bool { return e.Toolset != api.ToolsetKnowledge })
	wantEqual(t, "knowledge tools", len(tools), 13)
}

func TestArgumentsAreHeededWhereModelsPutThem(t *testing.T) {
	m := open(t, obedient)
	reply := m.mustTool("memory_node", `{"operation":"add","title":"Flat","properties":{"id":5000}}`)
	m.expect(reply, "node.properties.title", "Flat")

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

	shown := call(m, api.ListTodos, op.None{}).Entries
	if got := len(shown); got != 2 {
		t.Fatalf("todos shown: got %v, want 2", got)
	}
	wantEqual(t, "the second todo", shown[1].Title, "loose")
}

func TestAnUpdateTakesATitleAndContentBesideItsProperties(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("memory_node", `{"operation":"add","type":"memory","properties":{"id":"n","title":"Old","content":"old"}}`)
	m.mustTool("memory_node", `{"operation":"update","id":"n","title":"New"}`)
	m.expect(m.mustTool("memory_node", `{"operation":"update","id":"n","content":"new","properties":{"tag":"t"}}`),
		"node.properties.title", "New",
		"node.properties.content", "new",
		"node.properties.tag", "t",
	)
}
