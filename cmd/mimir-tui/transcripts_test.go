package main

import (
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/transcripttest"
)

// withTranscripts gives a user two sessions of Claude Code's, from before Mimir was there. The first is long.
func (u *user) withTranscripts() (long *transcripttest.Session) {
	long = transcripttest.New(u, u.home, "login-1", "/gone/shop", time.Now().AddDate(0, 0, -9))
	long.Asks("Why does login hang? Try hunter2-staging").Replies("The refresh took a \x1b]0;planted\a lock twice")
	for range 40 {
		long.Runs("make test", "ok")
	}
	transcripttest.New(u, u.home, "cart-1", "/gone/shop", time.Now().Add(-time.Minute)).
		Asks("Add discount codes").Writes("cart.go").Replies("Added").Save()
	return long.Save()
}

func TestTranscriptsAreImportedOnlyAfterAYes(t *testing.T) {
	u := newUser(t, echo)
	u.withTranscripts()
	wantContains(t, u.run("setup", "claude-code", "--yes").stderr, "`mimir-tui sessions import` imports them")
	wantContains(t, u.run("doctor").stdout, "are not imported")
	unasked := u.run("sessions", "import")
	wantExit(t, unasked, 1)
	wantInOrder(t, unasked.stdout, "Claude Code", "2", ".claude")
	wantContains(t, u.run("sessions", "search", "discount").stderr, "only what hooks reported")

	asked := u.attach(u.command("setup", "claude-code", "--allow-memory=false"), 100, 30)
	asked.waitFor("Turn that on? [y/N]")
	asked.press("n\r", "Import them? [y/N]")
	asked.press("y\r", "of 2 sessions.")
	found := query[api.HistoryFound](u, "sessions", "search", "discount", "codes")
	wantEqual(t, "the hit", found.Hits[0].Session, "cart-1")
	wantContains(t, u.mustRun("sessions", "search", "--file", "cart.go", "--since", "7d"), "cart-1")
	wantContains(t, u.mustRun("sessions", "search", "login", "--since", "7d"), "No session has that.")
	wantExit(t, u.run("sessions", "search", "login", "--since", "3m"), 2)
	wantAbsent(t, u.mustRun("sessions", "search", "refresh"), "\x1b")

	wantInOrder(t, u.mustRun("usage", "--by", "model"), "opus", "43.0k", "unknown", "[prices]", "mimir-tui stop")
	u.write("config/mimir/config.toml", "[prices]\nopus = { input = 10, output = 0, cache_read = 1 }\n")
	u.mustRun("stop")
	wantInOrder(t, u.mustRun("usage", "--by", "project"), "shop", "$0.430")
	wantContains(t, u.mustRun("sessions", "prune", "--older-than", "7d", "--yes"), "Deleted the history of 1 session")
}

func TestLeavingOutAnImportedProjectSaysWhatStays(t *testing.T) {
	u := newUser(t, echo)
	u.withTranscripts()
	transcripttest.New(u, u.home, "blog-1", "/gone/blog", time.Now().Add(-time.Hour)).Asks("Write a post").Save()
	wantAbsent(t, u.run("sessions", "import", "--yes", "--leave-out", "blog").stderr, "still has")
	wantInOrder(t, u.run("sessions", "import", "--leave-out", "shop").stderr,
		"still has the history of 2 sessions of shop", "sessions prune --project shop --older-than 0d")
}

func TestTheConsoleImportsSearchesSumsAndRedactsHistory(t *testing.T) {
	u := newUser(t, echo)
	long := u.withTranscripts()
	u.write("config/mimir/config.toml", "[prices]\nopus = { input = 10, output = 0 }\n")
	c := u.console(100, 30)
	c.waitFor("Import and search the transcripts of Claude Code")
	c.press("i", "Import your agents' transcripts?")
	c.press("y", "of 2 sessions.")

	c.press("F", "search history:")
	c.press("refre", "History: refre", "1 session", "lock twice", "match 1/", "45.1k tokens · $0.410")
	wantAbsent(t, c.written(), "\x1b]0;planted")
	c.press("\r")
	c.press("b", "Recovery brief")
	c.press("\x1b", "[Conversation]")
	c.press("\x1b", "Add discount codes")

	c.press("$", "Usage of the last 30 days", "$0.430")
	c.press("]", "PROJECT", "shop")

	c.press("3", "[3 Memory]")
	c.press("X", "Redact a text")
	c.press("hunter2-staging\r", "[ ] 1", "session login-1")
	c.press("t", "[x] 1")
	c.pressUntil("y", "erased from 2 places")
	wantAbsent(t, u.read(strings.TrimPrefix(long.Path, u.home)), "hunter2")
}
