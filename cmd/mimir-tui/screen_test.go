package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/modeltest"
)

const (
	awkward = "接続プール 👩‍👩‍👧 ❤️ 🇯🇵 👍🏽 e\u0301 مرحبا"
	// hostile would clear the screen, set the title, write the clipboard and reverse the text.
	hostile = "\x1b[2J\x1b]0;PWNED\a\x1b]52;c;UFdORUQ=\a\x1b[7z\u009b31m\u202e"
)

// fillPanes fills every pane with text that is hard to draw.
func fillPanes(u *user) agent {
	text := string(jsonval.Encode(strings.Repeat(awkward+hostile+" ", 12) + "\n\t" + strings.Repeat("界", 300)))
	short := jsonval.Encode(awkward + hostile)
	u.write("shop/.git/config", "")
	a := u.agent()
	a.callText("mem_session_start", `{"id":%s,"project":%[1]s}`, short)
	a.callText("mem_save", `{"title":%s,"content":%[1]s,"type":%s,"session_id":%[2]s}`, text, short)
	a.call("todo_list", `{"operation":"create","title":%s,"properties":{"id":"list",%[1]s:[%[1]s]}}`, text)
	a.call("todo", `{"operation":"create","title":%s,"list_id":"list"}`, text)
	a.call("memory_edge", `{"operation":"add","source":1,"target":"list","type":%s}`, short)
	a.call("memory_lock", `{"operation":"acquire","node_id":"list","agent_id":%s}`, short)
	code := "/* " + awkward + hostile + " */ console.log(input); await Mimir.memSearch({query: input}); return input"
	a.callText(api.RunCodeTool, `{"code":%s,"input":%s}`, jsonval.Encode(code), short)

	name := "shop/" + strings.ReplaceAll(awkward+hostile, "/", "")
	u.write(name+".txt", strings.Repeat(awkward+hostile+" plain text\n", 12))
	u.write(name+".pem", "")
	u.mustRun("folders", "add", u.home+"/shop")

	a.call("graph_execute", `{"graph_id":"parallel_council","input":%s,"approve_before":"judge"}`, text)
	permission := toolCall("permission_prompt", `{"tool_name":%s,"input":{"command":%s,%[1]s:[1]}}`, short, text)
	go func() { _, _ = a.CallTool(u.Context(), permission) }()
	u.mustRun("approvals", "approve", u.awaitApprovals(2)[1].ID, "--always")
	a.callText("ask_operator", `{"question":%s,"choices":[%s,"b"],"timeout_ms":0}`, text, short)
	return a
}

// borderFault names the first row whose border is out of place.
func (t *terminal) borderFault(width, height int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	cell := func(x, y int) string { return t.screen.CellAt(x, y).Content }
	if cell(0, 1) != "╭" {
		return "there is no frame"
	}
	for y := 1; y < height-1; y++ {
		ends := cell(0, y) + cell(width-1, y)
		switch ends {
		case "╭╮", "││", "├┤", "│┤":
		case "╰╯":
			return ""
		default:
			return fmt.Sprintf("row %d ends in %q", y, ends)
		}
	}
	return "the frame has no end"
}

func TestNoBorderBreaksAndNoEscapeGetsThroughAtAnySize(t *testing.T) {
	u := newUser(t, func(context.Context, modeltest.Call) modeltest.Reply {
		return modeltest.Say(strings.Repeat(awkward+hostile+" ", 30))
	})
	fillPanes(u)
	c := u.console(80, 24)
	for _, screen := range []keyStep{
		{"1", "Output"},
		{"\r", "esc back"},
		{escape, "enter steps"},
		{"2G", "› "},
		{"k", "› question"},
		{"a", "type to narrow"},
		{escape, "a answer"},
		{"3", "╭ #"},
		{"/接続", "keep"},
		{"\r", "| narrow"},
		{"]", "[Review]"},
		{"]", "[Todos]"},
		{"]", "[Locks]"},
		{"]", "[Files]"},
		{"]", "may hold"},
		{"]", "[Notes]"},
		{"4", "recovery"},
		{"b", "Recovery brief"},
		{"5", "Printed"},
		{"]", "Call 1 of 1"},
		{"6", "○ "},
		{"R", "Rule 1"},
		{"W", "Via"},
		{"H", "Address"},
		{"W", "Via"},
		{"?", "Keys"},
		{escape, "Y copy"},
		{":", "Commands"},
		{escape, "Y copy"},
	} {
		c.resize(120, 40)
		c.pressUntil(screen.key, screen.shown)
		for _, size := range [][2]int{{60, 15}, {61, 16}, {80, 24}, {133, 41}, {250, 70}} {
			c.resize(size[0], size[1])
			what := fmt.Sprintf("%q at %v has whole borders", screen.key, size)
			c.eventually(what, func() bool { return c.borderFault(size[0], size[1]) == "" })
		}
	}
	c.press("1\r", "waits for your decision")
	c.press("k", "接続")
	for _, pane := range []string{"1", "2", "3", "4", "5", "R"} {
		before := strings.Count(c.written(), "\x1b]52;")
		c.press(pane + "Y")
		c.eventually("it has copied", func() bool { return strings.Count(c.written(), "\x1b]52;") > before })
		copied := c.clipboard()
		if strings.ContainsAny(copied, "\x1b\a\u009b\u202e") {
			t.Errorf("pane %s: copied %q, want no control characters", pane, copied)
		}
		wantContains(t, copied, "👩")
	}
	for _, sequence := range []string{"\x1b]0;", "\x1b]52;c;UFdORUQ=", "\x1b[7z", "\u009b", "\u202e", "\u200d"} {
		if strings.Contains(c.written(), sequence) {
			t.Errorf("got %q on the terminal, want it never written", sequence)
		}
	}
}

func TestAKeyPressedAsAnApprovalArrivesDoesNotApproveIt(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(80, 24)
	a := u.agent()
	c.press("2", "Nothing waits")
	// The key is sent by whatever draws the approval, so no machine is too slow to meet that moment.
	c.typeWhenDrawn("Drop the table?", "a")
	a.callText("ask_operator", `{"question":"Drop the table?","timeout_ms":0}`)
	c.waitFor("only just appeared")
	// Nor does a key that is pressed as the approval is uncovered.
	for _, cover := range []struct{ key, shown, uncover string }{{"1", "[1 Runs]", "2"}, {"?", "Lists and text", "?"}} {
		c.pressUntil("d", "Reject Drop")
		c.press(escape, "a approve")
		c.press(cover.key, cover.shown)
		c.press(cover.uncover+"a", "only just appeared")
	}
	c.resize(50, 12)
	c.waitFor("at least")
	c.press("a")
	c.resize(80, 24)
	c.pressUntil("d", "Reject Drop")
	u.awaitApprovals(1)
}

func TestQuestionsAreAnsweredOneAtATimeOrManyTogether(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(100, 30)
	a := u.agent()
	var ids []string
	for _, question := range []string{
		`"Is __init__.py right?","choices":["Redis 2","Postgres"]`, `"Its name?","kind":"text"`, `"First?"`,
		`"Second?"`,
	} {
		value, _ := jsonval.Decode([]byte(a.callText("ask_operator", `{"question":%s,"timeout_ms":0}`, question)))
		ids = append(ids, reply{value}.at("id"))
	}
	c.press("2", "Approvals (4)]", "│ Is __init__.py", "1. Redis")
	c.pressUntil("a", "type to narrow")
	c.press("2\r", "Approvals (3)]")
	c.pressUntil("a", "enter send")
	c.press("Heron\r", "Approvals (2)]")
	c.press("  ", "2 marked")
	c.press("a", "Approve 2 approvals?", "First?", "Second?")
	c.pressUntil("y", "approved 2 approvals")
	for i, want := range []string{"Postgres", "Heron", "yes", "yes"} {
		if got := a.callText("ask_operator_wait", `{"id":%q}`, ids[i]); !strings.Contains(got, `"answer":"`+want+`"`) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	c.press("W", "test-agent", "ask_operator_wait", "8 calls")
}

func TestJumpsLeadFromAnApprovalToItsRunItsSessionAndWhatItSaved(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	a.callText("mem_session_start", `{"id":"the-sitting"}`)
	a.callText("mem_save", `{"title":"By the agent","content":"x"}`)
	a.call("graph_create", `{"spec":{"name":"keeper","entry":"keep","edges":[{"from":"keep","to":"ask"}],"nodes":[
		{"id":"keep","type":"call","config":{"operation":"mem_save","arguments":{"title":"By the run","content":"y"}}},
		{"id":"ask","type":"human_approval"}]}}`)
	run := a.call("graph_execute", `{"graph_id":"keeper"}`).at("run_id")
	c := u.console(120, 30)
	c.press("2", "keeper › ask")
	c.press("M", "[3 Memory]", "By the run", "─ 1 ╮")
	c.waitFor("by " + run)
	c.press("o", "[1 Runs]", "needs you")
	c.press("O", "[4 Sessions]", "saved By the agent")
	c.press("M", "[3 Memory]", "By the agent")
	c.press("\x7f", "[4 Sessions]")
	c.press("y", "clipboard")
	wantEqual(t, "the clipboard", c.clipboard(), "the-sitting")
}

func TestThePaletteLeadsToTheKeysOfOtherPanes(t *testing.T) {
	c := newUser(t, echo).console(100, 24)
	c.press(":", "Commands")
	c.press("redact", "Memory: redact")
	c.press("\r", "[3 Memory]", `x is the key for "redact"`)
}

func TestThePaletteTheMouseAndTheSearchOfLongText(t *testing.T) {
	u := newUser(t, echo)
	c := u.console(100, 24)
	c.press(":graphs", "▸ Graphs")
	c.press("\r", "╭ Graphs")
	c.click("parallel_council", "╭ parallel_council template", "├─╮", "join", "No problems found")
	c.press("\x06output_key", "match 1/")
	c.press("\r\x0e", "match 2/")
	c.press("\x1b[<64;5;5M", "╭ council_deliberation") // the wheel, over the list
	c.press("\x1b[<65;5;5M", "╭ parallel_council")
	c.press("r", "Run parallel_council")
	c.press("x\r", "[1 Runs]", "completed")
	c.click("Events", "[Events]")
	c.click("3 Memory", "[3 Memory]")
}

func TestAReadOnlyConsoleChangesNothing(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("run", "parallel_council", "--input", "x", "--approve-before", "fanout", "--detach")
	u.mustRun("memory", "save", "Kept", "as it is")
	c := u.console(100, 30, "--read-only")
	for _, keys := range []string{"1c", "1n", "2a", "2d", "3d", "3x", "3X", "Bn", "2:approve\r", "m"} {
		c.press("4", "[4 Sessions]", "? help")
		for _, key := range keys {
			c.press(string(key))
		}
		c.waitFor("this console is read-only")
	}
	u.awaitApprovals(1)
	wantEqual(t, "notes", len(query[api.Found](u, "memory", "search").Hits), 1)
}

func TestThemesSwitchLiveAndYieldToWhatTheTerminalHas(t *testing.T) {
	const ownAccent = "38;2;18;52;86"
	u := newUser(t, echo)
	u.write("config/mimir/themes/Mine.toml", "\ufeffbase = \"nord\"\r\naccent = \"#123456\"\r\n")
	u.write("config/mimir/themes/broken.toml", `acent = "#123456"`)
	u.env = append(u.env, "COLORTERM=truecolor")
	c := u.console(80, 24)
	c.press("Tbroken", `no role "acent"`)
	c.press("\x15mine", "▸ mine")
	c.eventually("it is previewed", func() bool { return strings.Contains(c.written(), ownAccent) })
	c.press("\r", "the choice is saved")
	wantFile(u, "config/mimir/config.toml", "theme = \"mine\"\n")
	for _, env := range [][]string{{"NO_COLOR=1"}, {"NO_COLOR=", "COLORTERM=", "TERM=xterm"}} {
		u.env = append(u.env, env...)
		c := u.console(80, 24)
		c.waitFor("Welcome")
		drawn := c.written()
		noColour := slices.Contains(env, "NO_COLOR=1")
		wantAbsent(t, drawn, "38;") // 256 colours or more
		wantEqual(t, fmt.Sprint("that cyan is drawn with ", env), strings.Contains(drawn, "36m"), !noColour)
		wantContains(t, drawn, "\x1b[1m") // bold
	}
}
