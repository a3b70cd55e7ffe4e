package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tiktoken-go/tokenizer/codec"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

func tokensOf(text string) int {
	count, _ := codec.NewO200kBase().Count(text)
	return count
}

func TestScriptsFromTheCommandLine(t *testing.T) {
	u := newUser(t, echo)
	file := u.write("double.ts", "console.log('working')\r\nconst n: number = input.n\r\nif (!n) throw new Error('no n')\r\nreturn { twice: n * 2 }\r\n")
	if r := u.try("code", "run", file, "--input", `{"n":2}`); r.stdout != "{\n  \"twice\": 4\n}\n" || !strings.HasPrefix(r.stderr, "working\n") || r.code != 0 {
		t.Errorf("%+v", r)
	}
	u.do("code", "save", "double", file)
	first := query[api.Scripts](u, "code", "list").Scripts[0].ID
	for want, args := range map[string][]string{
		`0 "twice": 4`: {"replay", first}, `0 "twice": 6`: {"replay", first, "--input", `{"n":3}`}, "1 line 3": {"run", "double", "--input", "{}"},
		"2 line 1": {"run", u.write("bad.ts", "Mimir.nope()")}, "2 absent.ts": {"run", "absent.ts"}, "1 switched off": {"run", file, "--code-mode=false"},
		"0 memoryNode(args": {"types"}, "0 working": {"show", first},
	} {
		if r := u.try(append([]string{"code"}, args...)...); fmt.Sprint(r.code) != want[:1] || !strings.Contains(r.stdout+r.stderr, want[2:]) {
			t.Errorf("%v: want %s, got %+v", args, want, r)
		}
	}
	u.env = append(u.env, "PCTX_ENABLED=false")
	if listed, err := u.agent("--tools", "code").ListTools(t.Context(), nil); err != nil || len(listed.Tools) > 0 {
		t.Errorf("%+v, %v", listed, err)
	}
}

func TestTheCodePaneStepsThroughALiveScriptAndReplaysIt(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(120, 40)
	c.press("5", "templates", "checklist")
	source := "const made = await Mimir.todo({operation: 'create', title: input ?? 'First'})\nconsole.log('asking now')\n" +
		"if (!input) await Mimir.askOperator({question: 'Go on?'})\nreturn made.todo.title + '!'"
	_, wait := u.begin(source, "code", "run", "-")
	c.see("running", "─ Printed", "● askOperator")
	c.press("]", "Call 1 of 2", "▶  1", `"title": "First"`)
	c.press("]", "Call 2 of 2", "▶  3", "Printed before it")
	c.press("[[c", "are undone")
	c.press("y", "1, 100% failed", "were undone (1)")
	if r := wait(); r.code != exitFailed {
		t.Errorf("%+v", r)
	}
	c.press("r", "Input:")
	c.press("Second\r", "Second!", "2, 50% failed", "an estimate")
	c.press("s", "Save as a template")
	c.press("mine\r", "saved mine")
	c.see("│    mine")
}

// bill counts a conversation as a model server does: each turn reads all that came before, and writes its own.
type bill struct {
	agent
	context, total, turns int
}

func (u *user) billed(toolset string) *bill {
	const request = "Mark each pending todo about the release as completed, and say how many there were."
	a := u.agent("--tools", toolset)
	b := &bill{agent: a, context: tokensOf(a.InitializeResult().Instructions + request)}
	for tool := range a.Tools(u.Context(), nil) {
		b.context += tokensOf(tool.Name + tool.Description + string(jsonval.Encode(tool.InputSchema)))
	}
	return b
}

func (b *bill) write(text string) {
	b.context += tokensOf(text)
	b.total, b.turns = b.total+b.context, b.turns+1
}

func (b *bill) use(tool, arguments string) string {
	b.write(tool + arguments)
	result, err := b.CallTool(b.t.Context(), toolCall(tool, "%s", arguments))
	if err != nil || result.IsError {
		b.t.Fatalf("%s: %v %s", tool, err, jsonval.Encode(result))
	}
	for _, content := range result.Content {
		b.context += tokensOf(content.(*sdk.TextContent).Text)
	}
	return result.Content[0].(*sdk.TextContent).Text
}

// TestAScriptCostsATenthOfTwentyCalls gives the figures of docs/benchmarks.md when run with -v.
func TestAScriptCostsATenthOfTwentyCalls(t *testing.T) {
	skipIfShort(t)
	u := newUser(t, echo)
	const list = `{"operation":"list","filters":{"status":"pending"}}`
	seed := func(count int) {
		for i := range count {
			u.agent().call("todo", `{"operation":"create","title":"Release step %d","description":"Check that part %[1]d of the release builds and is signed."}`, i)
		}
	}
	for _, operations := range []int{1, 5, 10, 20} {
		seed(operations - 1)
		direct := u.billed("knowledge")
		var pending struct{ Todos []struct{ ID string } }
		_ = json.Unmarshal([]byte(direct.use("todo", list)), &pending)
		for _, todo := range pending.Todos {
			direct.use("todo", fmt.Sprintf(`{"operation":"complete","todo_id":%q}`, todo.ID))
		}
		direct.write("Done.")

		seed(operations - 1)
		scripted := u.billed("code")
		scripted.use(api.FunctionsTool, "{}")
		scripted.use(api.FunctionsTool, `{"functions":["todo"]}`)
		done := scripted.use(api.RunCodeTool, `{"code":`+string(jsonval.Encode("const { todos } = await Mimir.todo("+list+");\n"+
			"for (const { id } of todos) await Mimir.todo({ operation: \"complete\", todo_id: id });\nreturn todos.length;"))+"}")
		scripted.write("Done.")

		saved := 100 - 100*float64(scripted.total)/float64(direct.total)
		t.Logf("%2d operations: %6d direct, %5d scripted, %.1f%% saved; each token once: %d and %d", operations, direct.total, scripted.total, saved, direct.context, scripted.context)
		if done != fmt.Sprint(operations-1) || direct.turns != operations+1 || operations >= 20 && saved < 90 {
			t.Errorf("%d operations in %d turns, and the script did %s more: %.1f%% saved", operations, direct.turns, done, saved)
		}
	}
}
