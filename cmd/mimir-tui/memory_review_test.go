package main

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// userFromBeforeWordForms has a store of format 13 with notes in German, Turkish and English.
func userFromBeforeWordForms(t *testing.T) *user {
	t.Helper()
	u := newUser(t, echo)
	archive, err := zip.OpenReader("testdata/before-word-forms.zip")
	mustSucceed(t, err)
	defer archive.Close()
	mustSucceed(t, os.CopyFS(u.home+"/data/mimir", archive))
	return u
}

func TestAStoreFromBeforeWordFormsIsIndexedAgainByACommand(t *testing.T) {
	wantContains(t, userFromBeforeWordForms(t).mustRun("memory", "search", "Verbindung"), "#1 Ausfall")
}

func TestAStoreFromBeforeWordFormsIsIndexedAgainByItself(t *testing.T) {
	u := userFromBeforeWordForms(t)
	u.serve()
	for question, want := range map[string]string{"Verbindung": "#1 Ausfall", "yedek": "#2 Sicherung", "caps": "#3 Pool"} {
		u.eventually(question+" finds its note", func() bool {
			return strings.Contains(u.mustRun("memory", "search", question), want)
		})
	}
	wantEqual(t, "the revision of a note", query[api.RecordDetail](u, "memory", "show", "1").Revision, 1)
}

func (u *user) saveChangingNotes() {
	u.mustRun("memory", "save", "Guest cart lifetime", "Guest carts expire from Redis after 7 days.", "--project", "shop")
	u.mustRun("memory", "save", "Race detector", "CI runs the unit tests with -race. They take nine minutes.",
		"--project", "shop")
	saved := u.mustRun("memory", "save", "Guest cart lifetime", "Guest carts expire from Redis after 21 days.",
		"--project", "shop")
	wantContains(u, saved, "It may replace #")
	u.mustRun("memory", "save", "Race detector", "CI runs unit tests with -race.", "--project", "shop")
}

func TestNotesAreSupersededAndReviewedByCommands(t *testing.T) {
	u := newUser(t, echo)
	u.saveChangingNotes()
	wantInOrder(t, u.mustRun("memory", "review"), "conflict", "#1", "#3", "duplicate", "#2", "#4")
	wantInOrder(t, u.mustRun("memory", "search", "when do guest carts expire"), "#3", "#1", "This note is older (")

	wantContains(t, u.mustRun("memory", "supersede", "1", "3"), "#3 supersedes #1.")
	wantAbsent(t, u.mustRun("memory", "review"), "conflict")
	wantInOrder(t, u.mustRun("memory", "show", "1"), "Superseded", "by #3")
	wantContains(t, u.run("memory", "supersede", "3", "1").stderr, "#1 is itself superseded by #3")
	u.mustRun("memory", "restore", "1")
	wantContains(t, u.mustRun("memory", "review"), "conflict")
	wantExit(t, u.run("memory", "search", "--older-than", "3m"), 2)
}

func TestNotesAreReviewedAndWrittenInTheConsole(t *testing.T) {
	u := newUser(t, echo)
	u.saveChangingNotes()
	c := u.console(80, 24)
	c.press("3]", "[Review]", "conflict", "duplicate", "These may disagree", "7 days", "21 days", "would go")
	c.press("B&", "merged #2 into #4", "Nothing is up for review")
	wantContains(t, u.mustRun("memory", "show", "4"), "They take nine minutes.")
	c.press("uu", "undone: #3 supersedes #1", "conflict", "duplicate")
	c.press("~d", "deleted #3")
	c.press("u", "undone: deleted #3")
	c.press("Aa", "resolved 2 items", "Nothing is up for review")

	c.press("[n", "New note")
	c.press("Guest cart lifetime\tGuest carts expire from Redis after 30 days.\t\x15shop\r", "Does it replace a note?")
	c.pressUntil("B", "#5 supersedes #3")
	c.press("|superseded\r", "╭ Superseded", "This note is superseded by #5.")
}

func TestTheConsoleListsEveryNote(t *testing.T) {
	const count = 1000
	u := newUser(t, echo)
	var notes []map[string]string
	for i := range count {
		notes = append(notes, map[string]string{
			"title": fmt.Sprint("Note ", i, "."), "content": "text", "project": "p", "author": fmt.Sprint("agent", i%500),
			"created_at": time.Now().AddDate(0, 0, i-count).UTC().Format(time.DateTime),
		})
	}
	u.mustRun("memory", "import", u.write("notes.json", string(jsonval.Encode(map[string]any{"observations": notes}))))
	c := u.console(100, 30)
	c.press("3", "▸ Note 999.", "1 of 1000")
	c.press("G", "▸ Note 0.", "1000 of 1000")
	c.press("g", "▸ Note 999.")
	for step := 1; step <= 10; step++ {
		c.press(strings.Repeat("j", 50), fmt.Sprint("▸ Note ", 999-50*step, "."), fmt.Sprint(1+50*step, " of 1000"))
	}
	c.press("=oldest\r", "oldest first", "▸ Note 0.")
	c.press("|older than a year\r", "older than 365d", "1 of 63")
	c.press("|", "Filter")
	c.press("author agent100", "2 notes")
	c.press("\r", "by agent100", "▸ Note 100.", "Note 600.")
}
