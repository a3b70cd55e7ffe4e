package main

import (
	"encoding/json"
	"fmt"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tiktoken-go/tokenizer/codec"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// tokenCount counts the tokens of a text in the o200k encoding.
func tokenCount(text string) int {
	count, _ := codec.NewO200kBase().Count(text)
	return count
}

func TestScriptsFromTheCommandLine(t *testing.T) {
	u := newUser(t, echo)
	file := u.write("double.ts",
		"console.log('working')\r\nconst n: number = input.n\r\nif (!n) throw new Error('no n')\r\n"+
			"return { twice: n * 2 }\r\n")
	r := u.run("code", "run", file, "--input", `{"n":2}`)
	wantEqual(t, "the output", r.stdout, "{\n  \"twice\": 4\n}\n")
	wantPrefix(t, r.stderr, "working\n")
	wantExit(t, r, 0)

	u.mustRun("code", "save", "double", file)
	first := query[api.Scripts](u, "code", "list").Scripts[0].ID
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"replay", first}, 0, `"twice": 4`},
		{[]string{"replay", first, "--input", `{"n":3}`}, 0, `"twice": 6`},
		{[]string{"run", "double", "--input", "{}"}, exitFailed, "line 3"},
		{[]string{"run", u.write("bad.ts", "Mimir.nope()")}, exitUsage, "line 1"},
		{[]string{"run", "absent.ts"}, exitUsage, "absent.ts"},
		{[]string{"run", file, "--code-mode=false"}, exitFailed, "switched off"},
		{[]string{"types"}, 0, "memoryNode(args"},
		{[]string{"show", first}, 0, "working"},
	} {
		got := u.run(append([]string{"code"}, c.args...)...)
		wantExit(t, got, c.code)
		wantContains(t, got.stdout+got.stderr, c.want)
	}

	u.env = append(u.env, "PCTX_ENABLED=false")
	listed, err := u.agent("--tools", "code").ListTools(t.Context(), nil)
	mustSucceed(t, err)
	wantEqual(t, "tools with code mode off", len(listed.Tools), 0)
}

func TestTheCodePaneStepsThroughALiveScriptAndReplaysIt(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(120, 40)
	c.press("5", "templates", "checklist")
	source := "const made = await Mimir.todo({operation: 'create', title: input ?? 'First'})\n" +
		"console.log('asking now')\n" +
		"if (!input) await Mimir.askOperator({question: 'Go on?'})\nreturn made.todo.title + '!'"
	_, wait := u.start(source, "code", "run", "-")
	c.waitFor("running", "─ Printed", "● askOperator")
	c.press("]", "Call 1 of 2", "▶  1", `"title": "First"`)
	c.press("]", "Call 2 of 2", "▶  3", "Printed before it")
	c.press("[[c", "are undone")
	c.press("y", "1 of 1 failed", "were undone (1)")
	wantExit(t, wait(), exitFailed)
	c.press("r", "Input:")
	c.press("Second\r", "Second!", "1 of 2 failed", "an estimate")
	c.press("s", "Save as a template")
	c.press("mine\r", "saved mine")
	c.waitFor("│    mine")
}

// tokenCounter counts a conversation as a model server does: each turn reads all that came before, and writes its own.
type tokenCounter struct {
	agent
	context, total, turns int
}

// countTokens connects an agent to a toolset, and counts its instructions, its tools and the request.
func (u *user) countTokens(toolset string) *tokenCounter {
	const request = "Mark each pending todo about the release as completed, and say how many there were."
	a := u.agent("--tools", toolset)
	b := &tokenCounter{agent: a, context: tokenCount(a.InitializeResult().Instructions + request)}
	for tool := range a.Tools(u.Context(), nil) {
		b.context += tokenCount(tool.Name + tool.Description + string(jsonval.Encode(tool.InputSchema)))
	}
	return b
}

// write counts a turn in which the model writes text.
func (b *tokenCounter) write(text string) {
	b.context += tokenCount(text)
	b.total += b.context
	b.turns++
}

// use counts a turn in which the model calls a tool, and returns the tool's first text.
func (b *tokenCounter) use(tool, arguments string) string {
	b.write(tool + arguments)
	result, err := b.CallTool(b.t.Context(), toolCall(tool, "%s", arguments))
	mustSucceed(b.t, err)
	if result.IsError {
		b.t.Fatalf("%s: got %s, want success", tool, jsonval.Encode(result))
	}
	for _, content := range result.Content {
		b.context += tokenCount(content.(*sdk.TextContent).Text)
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
			u.agent().call("todo",
				`{"operation":"create","title":"Release step %d",`+
					`"description":"Check that part %[1]d of the release builds and is signed."}`, i)
		}
	}
	for _, operations := range []int{1, 5, 10, 20} {
		seed(operations - 1)
		direct := u.countTokens("knowledge")
		var pending struct{ Todos []struct{ ID string } }
		_ = json.Unmarshal([]byte(direct.use("todo", list)), &pending)
		for _, todo := range pending.Todos {
			direct.use("todo", fmt.Sprintf(`{"operation":"complete","todo_id":%q}`, todo.ID))
		}
		direct.write("Done.")

		seed(operations - 1)
		scripted := u.countTokens("code")
		scripted.use(api.FunctionsTool, "{}")
		scripted.use(api.FunctionsTool, `{"functions":["todo"]}`)
		code := "const { todos } = await Mimir.todo(" + list + ");\n" +
			"for (const { id } of todos) await Mimir.todo({ operation: \"complete\", todo_id: id });\n" +
			"return todos.length;"
		done := scripted.use(api.RunCodeTool, `{"code":`+string(jsonval.Encode(code))+"}")
		scripted.write("Done.")

		saved := 100 - 100*float64(scripted.total)/float64(direct.total)
		t.Logf("%2d operations: %6d direct, %5d scripted, %.1f%% saved; each token once: %d and %d",
			operations, direct.total, scripted.total, saved, direct.context, scripted.context)
		wantEqual(t, "todos that the script completed", done, fmt.Sprint(operations-1))
		wantEqual(t, "turns without a script", direct.turns, operations+1)
		if operations >= 20 {
			wantAtLeast(t, "the percentage of tokens saved", saved, 90)
		}
	}
}
