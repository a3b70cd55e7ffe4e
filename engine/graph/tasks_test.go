package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"mimir/engine/jsonval"
)

// taskList reads tasks written as id, id/group, or either with :dependency after it.
func taskList(tasks string) []byte {
	var items []string
	for task := range strings.FieldsSeq(tasks) {
		parts := strings.Split(task, ":")
		id, group, grouped := strings.Cut(parts[0], "/")
		if !grouped {
			group = "null"
		}
		items = append(items, fmt.Sprintf(`{"id":%q,"prompt":"x","parallelGroup":%s,"dependencies":%s}`,
			id, group, jsonval.Encode(parts[1:])))
	}
	return []byte("{\"tasks\":[\n" + strings.Join(items, ",\n") + "]}")
}

func TestTasksRunInTheOrderOfGroupsAndDependencies(t *testing.T) {
	for tasks, want := range map[string]string{
		"a": "[]", "a b c": "[{a b} {b c}]", "a:b b": "[{b a}]", "a/2 b/1": "[{b a}]", "a/1:b b/2": "[{b a}]",
		"a/1 b/1 c/1:a d":   "[{start a} {start b} {a c} {b d} {c d}]",
		"start/0 b/0 c/1":   "[{start_ start} {start_ b} {start c} {b c}]",
		"a/1 b/2:a c/1:b d": "[{a b} {b c} {c d}]",
	} {
		plan := mustCompile(t, string(taskList(tasks)))
		if got := fmt.Sprint(plan.Edges); got != want {
			t.Errorf("%s: got the edges %s, want %s", tasks, got, want)
		}
		if len(plan.Warnings) > 0 {
			t.Errorf("%s: got the warnings %v, want none", tasks, plan.Warnings)
		}
	}
}

func TestAnInvalidTaskListIsRefused(t *testing.T) {
	const python = `{"tasks":[{"id":"a","taskType":"transformer","lambdaLanguage":"python","lambdaScript":"x"}]}`
	for text, want := range map[string]string{
		string(taskList("x:a a:b b:c c:a")):                     "a → b → c → a",
		string(taskList("a a")):                                 "id: is taken",
		string(taskList("task-1 b:task1")):                      `did you mean "task-1"`,
		`{"tasks":[]}`:                                          "has 0 items",
		`{"tasks":[{"id":"a"}]}`:                                "prompt: is required",
		`{"tasks":[{"id":"a","prompt":"x","tools":["shell"]}]}`: "is not one of workspace",
		python: "Python cannot run",
	} {
		wantError(t, text, want)
	}
}
