package engine_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

func TestOneOfFiftyAgentsWinsALock(t *testing.T) {
	m := open(t, obedient)
	task := m.addNode("todo", `{"title":"Migrate"}`)
	spare := m.addNode("todo", `{"title":"Spare"}`)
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
			holders.Store(at(reply, "lockedBy"), true)
			if at(reply, "locked") == "true" {
				winners.Add(1)
			}
		})
	}
	racing.Wait()
	m.restart()
	winner := call(m, api.ListLocks, op.None{}).Entries[0].Lock.Holder
	holders.Range(func(named, _ any) bool {
		wantEqual(t, "the winner that was named", named.(string), winner)
		wantEqual(t, "winners", winners.Load(), 1)
		return true
	})
	m.expect(lock("release", task, "other", ""), "unlocked", "false")
	m.expect(lock("acquire", task, winner, ""), "locked", "true")
	m.expect(m.mustTool("memory_node", `{"operation":"get","id":%q}`, task),
		"node.properties.lockedBy", winner,
		"node.properties.version", "2",
	)
	m.wantColumn(m.mustTool("memory_lock", `{"operation":"query_available","filters":{}}`), "nodes", "id", spare)

	lock("acquire", spare, "brief", `,"timeout_ms":1`)
	m.eventually(func() bool { return at(m.mustTool("memory_lock", `{"operation":"cleanup"}`), "cleaned") == "1" })
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Unlock})
	m.expect(lock("acquire", task, "next", ""), "locked", "true")
	m.wantRefused(api.CodeRecordNotFound, "memory_lock", `{"operation":"acquire","node_id":"absent","agent_id":"a"}`)
}

func TestTodosFollowTheirStatusAndListsCountThem(t *testing.T) {
	m := open(t, obedient)
	list := at(m.mustTool("todo_list", `{"operation":"create","title":"Release"}`), "list.id")
	m.wantRefused(api.CodeRecordNotFound, "todo", `{"operation":"create","title":"Orphan","list_id":"absent"}`)

	var todos []string
	for _, title := range []string{"Tag", "Build", "Announce"} {
		created := m.mustTool("todo", `{"operation":"create","title":%q,"description":"d","list_id":%q}`, title, list)
		m.expect(created, "status", "success", "todo.status", "pending", "todo.priority", "medium", "todo.list_id", list)
		todos = append(todos, at(created, "todo.id"))
	}
	started := m.mustTool("todo",
		`{"operation":"update","todo_id":%q,"status":"in_progress","description":"","properties":{"status":"x"}}`, todos[1])
	m.expect(started,
		"todo.status", "in_progress",
		"todo.description", "",
		"todo.started_at", at(started, "todo.updated"),
		"todo.completed_at", "(absent)",
	)

	done := m.mustTool("todo", `{"operation":"complete","todo_id":%q}`, todos[0])
	m.expect(done, "todo.completed_at", at(done, "todo.updated"))

	m.mustTool("todo_list", `{"operation":"add_todo","list_id":%q,"todo_id":%q}`, list, todos[0])
	m.expect(m.mustTool("memory_edge", `{"operation":"get","node_id":%q}`, list), "count", "3")

	got := m.mustTool("todo_list", `{"operation":"get","list_id":%q}`, list)
	m.expect(got,
		"stats", `{"completed":1,"completion_percentage":33,"in_progress":1,"pending":1,"total":3}`,
		"list.archived", "false",
	)
	m.wantColumn(got, "todos", "title", "Tag", "Build", "Announce")
	m.wantColumn(m.mustTool("todo", `{"operation":"list","filters":{"status":"pending"}}`), "todos", "title", "Announce")

	note := m.addNode("memory", `{"title":"No todo"}`)
	m.wantRefused(op.CodeInvalidParams, "todo", `{"operation":"delete","todo_id":%q}`, note)
	m.wantRefused(op.CodeInvalidParams, "todo", `{"operation":"update","todo_id":%q,"status":"done"}`, todos[0])
	m.wantRefused(op.CodeInvalidParams, "memory_batch",
		`{"operation":"add_edges","edges":[{"source":%q,"target":%q,"type":"contains"}]}`, list, note)

	reply := m.mustTool("todo_list", `{"operation":"remove_todo","list_id":%q,"todo_id":%q}`, list, todos[2])
	m.expect(reply, "removed", "true")
	reply = m.mustTool("todo_list", `{"operation":"archive","list_id":%q,"remove_completed":true}`, list)
	m.expect(reply, "list.archived", "true")
	m.expect(m.mustTool("todo_list", `{"operation":"get_stats","list_id":%q}`, list), "stats.total", "1")
	m.expect(m.mustTool("todo_list", `{"operation":"delete","list_id":%q}`, list), "deleted", "true")
	m.wantColumn(m.mustTool("todo", `{"operation":"list"}`), "todos", "title", "Build", "Announce")
}

func TestEachRoleIsShownItsPartOfATask(t *testing.T) {
	m := open(t, obedient)
	task := m.addNode("todo",
		`{"title":"T","requirements":"R","dependencies":[1,2,3,4,5,6],"errorContext":{"why":"x"},`+
			`"workerOutput":"W","research":{"deep":[1]}}`)
	context := func(role string) any {
		return m.mustTool("get_task_context", `{"taskId":%q,"agentType":%q}`, task, role)
	}
	worker := context("worker")
	m.expect(worker,
		"context", fmt.Sprintf(
			`{"dependencies":[1,2,3,4,5],"errorContext":{"why":"x"},"requirements":"R","taskId":%q,"title":"T"}`,
			task,
		),
		"metrics.fieldsRemoved", `["fullSubgraph","research","workerOutput"]`,
		"metrics.filteredSize", fmt.Sprint(len(at(worker, "context"))),
	)
	m.expect(context("qc"),
		"context.originalRequirements", "R",
		"context.workerOutput", "W",
		"context.research", "(absent)",
	)
	m.expect(context("pm"),
		"context.research.deep.0", "1",
		"context.dependencies.5", "6",
		"context.fullSubgraph.nodes.0.id", task,
		"metrics.reductionPercent", "0",
	)
}
