//go:build capture

package main

import (
	"context"
	"fmt"
	"html"
	"image/color"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// svg draws the screen cell by cell.
func (t *terminal) svg(paper, ink string) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	const cellWidth, cellHeight, margin = 9, 18, 12
	hex := func(c color.Color) string {
		if c == nil {
			return ink
		}
		r, g, b, _ := c.RGBA()
		return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
	}
	const opening = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" ` +
		`font-family="DejaVu Sans Mono,Menlo,monospace" font-size="15" xml:space="preserve">` +
		"\n<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=%q/>\n"
	picture := fmt.Appendf(nil, opening,
		t.screen.Width()*cellWidth+2*margin, t.screen.Height()*cellHeight+2*margin, paper)
	for y := range t.screen.Height() {
		for x := 0; x < t.screen.Width(); {
			first := t.screen.CellAt(x, y).Style
			from := x
			var text, places string
			for ; x < t.screen.Width() && t.screen.CellAt(x, y).Style.Equal(&first); x++ {
				if content := t.screen.CellAt(x, y).Content; content != "" {
					text += content
					places = fmt.Sprint(places, " ", margin+x*cellWidth)
				}
			}
			fill := hex(first.Fg)
			weight := ""
			if first.Attrs&uv.AttrBold != 0 {
				weight = ` font-weight="bold"`
			}
			if first.Attrs&uv.AttrReverse != 0 {
				picture = fmt.Appendf(picture, `<rect x="%d" y="%d" width="%d" height="%d" fill=%q/>`, margin+from*cellWidth,
					margin+y*cellHeight, (x-from)*cellWidth, cellHeight, fill)
				fill = paper
			}
			text = strings.TrimRight(text, " ")
			if text != "" { // spaces stay, for viewers that use only the first place
				places = strings.Join(strings.Fields(places)[:utf8.RuneCountInString(text)], " ")
				picture = fmt.Appendf(picture, `<text x=%q y="%d" fill=%q%s>%s</text>`, places, margin+y*cellHeight+14, fill,
					weight, html.EscapeString(text))
			}
		}
		picture = append(picture, '\n')
	}
	return append(picture, "</svg>\n"...)
}

var findings = []string{
	"The write path is the bottleneck: every booking waits for its own fsync, so the disk bounds throughput. Group " +
		"commit would lift that, and it changes nothing that a caller can see.",
	"Two requests can both find the last seat free, since the check and the insert are in different transactions. A " +
		"unique index on the seat and the date closes that gap with no lock.",
	"The mail server is called inside the transaction, so a slow one holds a connection for seconds. An outbox table " +
		"would free the pool and send each confirmation at least once.",
}

// scene has agents at work on invented tasks, with a scripted model.
func scene(t *testing.T) *user {
	t.Helper()
	u := newUser(t, func(ctx context.Context, call modeltest.Call) modeltest.Reply {
		if call.Schema != "" {
			return triageModel(ctx, call)
		}
		reply := modeltest.Say(findings[len(call.Prompt)%len(findings)])
		reply.Pace = time.Duration(10+len(call.Prompt)%7*9) * time.Millisecond
		if strings.Contains(call.Prompt, "assess co") {
			reply.Text = reply.Text[:len(reply.Text)-3]
			reply.Hold = ctx.Done()
		}
		return reply
	})
	u.env = append(u.env, "COLORTERM=truecolor", "MIMIR_HOOK_WAIT=500")
	u.model.SetModels("scripted")
	u.mustRun("memory", "import", engramDatabase)
	u.saveChangingNotes()
	u.mustRun("run", "plan_critique_refine", "--input", "Move the job queue")
	planned := query[api.Runs](u, "runs", "list").Runs[0].ID
	u.mustRun("runs", "fork", planned, "refine", "--prompt", "Shorten this: {draft}")
	u.mustRun("graphs", "create", sweepFile)
	u.mustRun("graphs", "create", u.write("triage.yaml", codeBlock(t, "guide-triage.md", "yaml")))
	tickets := codeBlock(t, "guide-triage.md", "csv") + "004,It would be nice to pay by invoice.\n"
	u.mustRun("run", "triage", "--each", u.write("tickets.csv", tickets), "--detach")
	u.awaitApprovals(2)
	u.write("shop/db/pool.go", "package db\n\nfunc Open() {}\n")
	u.write("shop/.env", "PORT=8080\n")
	u.mustRun("folders", "add", u.home+"/shop")
	u.mustRun("code", "run", u.write("todos.ts", `for (const title of ["Raise the pool size", "Run the tests"]) {
  await Mimir.todo({ operation: "create", title });
}
return "planned";`))
	u.mustRun("run", reviewFile, "--input", `{"topic":"caching"}`, "--detach")
	u.awaitApprovals(3)
	u.mustRun("run", "sweep", "--input", "the booking service", "--detach")
	return u
}

func TestCapture(t *testing.T) {
	u := scene(t)
	first := u.console(110, 40)
	_, started := u.startHook("claude-code", "UserPromptSubmit", `,"prompt":"Raise the pool size, then run the tests"`)
	started()
	allowed := u.askToRun("claude-code", "go test ./...")
	u.mustRun("approvals", "approve", u.awaitApprovals(4)[3].ID, "--always")
	allowed()
	u.askPermission("claude-code", "Edit", `{"file_path":"`+u.home+`/shop/db/pool.go",`+
		`"old_string":"func Open() {\n\tdb.SetMaxOpenConns(10)\n}",`+
		`"new_string":"func Open() {\n\tdb.SetMaxOpenConns(20)\n\tdb.SetConnMaxIdleTime(time.Minute)\n}"}`)
	u.awaitApprovals(4)
	u.askToRun("codex", `git add -A && git commit -m "Raise the pool size"`)
	u.awaitApprovals(5)
	u.agent().callText("ask_operator",
		`{"question":"Which store should the job queue use?","choices":["Postgres","Redis"],"timeout_ms":0}`)
	first.waitFor("Approvals (6)", "waits for 2 of 8")

	var captures sync.WaitGroup
	for theme := range paperAndInk {
		if os.Getenv("CAPTURE_DIR") != "" {
			captures.Go(func() { captureEveryPane(u, theme, 80, 24) })
			captures.Go(func() { captureEveryPane(u, theme, 160, 48) })
		}
	}
	captures.Wait()
	c := u.console(110, 30, "--theme", "dark")
	c.waitFor("tok/s")
	mustSucceed(t, os.WriteFile("../../docs/console.svg", c.svg(paperAndInk["dark"][0], paperAndInk["dark"][1]), 0o644))
}

var paperAndInk = map[string][2]string{"dark": {"#1b1f27", "#d7dce5"}, "light": {"#ffffff", "#1f2328"}}

func captureEveryPane(u *user, theme string, width, height uint16) {
	c := u.console(width, height, "--theme", theme)
	for _, shot := range []struct{ name, keys, shown string }{
		{"runs", "1", "tok/s"},
		{"rows", "/triage\r", "row 3 ask"},
		{"table", escape + "z", "plan_critique_refine"},
		{"compare", "/critique\r  D", "Compare run A with run B"},
		{"start", escape + "ntriage\r", "Run triage"},
		{"tickets", escape + "2", "row 3 ask"},
		{"form", "e", "(•) feature"},
		{"gate", escape + "/review\r", "If approved"},
		{"edit", escape + "/pool.go\r", "SetConnMaxIdleTime"},
		{"memory", escape + "3/token rotation\r", "Around it"},
		{"note", "n", "New note"},
		{"review", escape + "]", "These may disagree"},
		{"folders", "]]]]", ".env"},
		{"sessions", "4", "[Conversation]"},
		{"code", "5", "planned"},
		{"triage", "6/triage\r", "otherwise"},
		{"graphs", escape + "/parallel_council\r", "optimist"},
		{"endpoints", "H", "Models"},
		{"rules", "R", "Rule 1"},
		{"clients", "W", "Via"},
		{"usage", "$", "Usage of"},
		{"help", "2?", "Lists and text"},
		{"palette", "?:", "Commands"},
	} {
		keys, isAfterEscape := strings.CutPrefix(shot.keys, escape)
		if isAfterEscape {
			c.press(escape)
		}
		<-time.After(600 * time.Millisecond) // which also lets the guard on deciding keys pass
		c.press(keys, shot.shown)
		<-time.After(300 * time.Millisecond) // for whatever is still being read
		path := fmt.Sprintf("%s/%s-%s-%d.svg", os.Getenv("CAPTURE_DIR"), shot.name, theme, width)
		mustSucceed(u, os.WriteFile(path, c.svg(paperAndInk[theme][0], paperAndInk[theme][1]), 0o644))
	}
}
