package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

type datedNote struct {
	daysAgo        int
	title, content string
}

func daysAgo(days int) time.Time { return time.Now().UTC().AddDate(0, 0, -days) }

// importDated gives an empty store some notes of the project p, each of its own session. Their ids count from 1.
func (m *mimir) importDated(notes ...datedNote) {
	m.Helper()
	m.importTyped(notes, slices.Repeat([]string{"config"}, len(notes)))
}

func (m *mimir) importTyped(notes []datedNote, types []string) {
	m.Helper()
	var observations []map[string]any
	for i, note := range notes {
		at := daysAgo(note.daysAgo).Format(time.DateTime)
		observations = append(observations, map[string]any{
			"id": i + 1, "session_id": fmt.Sprint("session-", i), "project": "p", "type": types[i],
			"title": note.title, "content": note.content, "created_at": at, "updated_at": at,
		})
	}
	document := jsonval.Encode(map[string]any{"observations": observations})
	call(m, api.ImportMemory, api.Import{Path: m.tempFile("notes.json", string(document))})
}

var stagingNotes = []datedNote{
	{600, "Staging region", "Staging is in the us-east-1 region, like the staging database."},
	{300, "Staging region", "The staging region is us-west-2."},
	{7, "Staging moved", "We moved staging to eu-west-1."},
	{2, "Production region", "Production is in the ap-south-1 region."},
	{1, "Staging logs", "Staging keeps its logs for a week."},
}

func TestTheNoteThatHeldAtTheTimeOfTheQuestionComesFirst(t *testing.T) {
	m := open(t, obedient)
	m.importDated(stagingNotes...)
	for question, want := range map[string]int64{
		"which region is staging in":                                   3,
		"what is the current staging region?":                          3,
		"which region was staging in before":                           2,
		"which region did staging use to be in":                        2,
		"which region was staging in originally":                       1,
		"staging region in " + daysAgo(450).Format("January 2006"):     1,
		"which region is production in":                                4,
		"which region was staging in a year ago":                       1,
		"staging region before " + daysAgo(100).Format("January 2006"): 2,
		"us-east-1":                       1,
		"how long does staging keep logs": 5,
	} {
		wantEqual(t, fmt.Sprintf("the first hit for %q", question), m.searchIDs(api.Search{Query: question})[0], want)
	}
}

func TestAnEarlierAnswerIsMarkedAsOlderWithDates(t *testing.T) {
	m := open(t, obedient)
	m.importDated(stagingNotes...)
	date := func(days int) string { return daysAgo(days).Format(time.DateOnly) }
	const arguments = `{"query":"which region is staging in","project":"p"}`
	m.wantReply("mem_search", arguments, "[1] #3",
		fmt.Sprintf("This note is older (%s) than #3 (%s).", date(600), date(7)))
	m.expect(m.mustTool("mem_search", arguments), "results.1.older_than", "3")
	m.expect(m.mustTool("vector_search_nodes", `{"query":"which region is staging in"}`), "results.1.older_than", "3")

	for _, hit := range call(m, api.SearchMemory, api.Search{Query: "which region is staging in"}).Hits {
		wantEqual(t, fmt.Sprintf("#%d is marked as older", hit.ID), hit.OlderThan != nil, hit.ID <= 2)
	}
}

func TestALaterMentionDoesNotOutrankTheNoteOnASubject(t *testing.T) {
	m := open(t, obedient)
	m.importDated(
		datedNote{90, "Connection pool", "The connection pool holds 20 connections, and waits 5 s for one."},
		datedNote{1, "Flaky checkout test", "It failed when two suites shared a connection pool. Each has its own port."})
	for _, query := range []string{"pool", "connection pool"} {
		hits := call(m, api.SearchMemory, api.Search{Query: query}).Hits
		wantEqual(t, fmt.Sprintf("the first hit for %q", query), hits[0].ID, 1)
		wantEqual(t, "its warning", hits[0].Staleness(time.UTC), "")
	}
}

func TestASaveNamesWhatItMayReplaceAndSupersedesOnlyWhatItIsTold(t *testing.T) {
	m := open(t, obedient)
	m.importDated(stagingNotes[0], stagingNotes[3], stagingNotes[4])
	m.mustTool("mem_pin", `{"id":1}`)
	const save = `{"title":"Staging moved","content":"We moved staging to eu-west-1.","project":"p"%s}`
	reply := m.mustTool("mem_save", save, "")
	m.expect(reply, "may_replace.0.id", "1", "may_replace.1", "(absent)")
	wantContains(t, "the reply", at(reply, "result"), `- #1 "Staging region"`)
	m.wantReply("mem_context", `{"project":"p"}`, "us-east-1")

	m.expect(m.mustTool("mem_save", save, `,"supersedes":[1]`), "id", "4", "superseded.0", "1", "may_replace", "(absent)")
	wantLacks(t, "the context", m.wantReply("mem_context", `{"project":"p"}`, "### Pinned\n- [manual] **Staging moved**"),
		"us-east-1")
	wantLacks(t, "the brief", call(m, api.RecoverSession, api.Ref{ID: "session-0"}).Text, "us-east-1")
	m.wantReply("mem_get_observation", `{"id":1}`, "It is superseded by #4.", "us-east-1")
	m.wantReply("mem_search", `{"query":"us-east","project":"p"}`, "[1] #4", "[2] #1", "This note is superseded by #4.")
	wantEqual(t, "the first hit about the past", m.searchIDs(api.Search{Query: "previous staging region"})[0], 1)
	wantSlice(t, "superseded notes", m.searchIDs(api.Search{Superseded: true}), []int64{1})

	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
	m.wantReply("mem_context", `{"project":"p"}`, "us-east-1")
}

func TestASuccessionThatMakesNoSenseIsRefusedAndStoresNothing(t *testing.T) {
	m := open(t, obedient)
	m.importDated(stagingNotes[:2]...)
	m.wantRefused(api.CodeRecordNotFound, "mem_save", `{"title":"t","content":"c","project":"p","supersedes":[1,99]}`)
	m.wantRefused(api.CodeRecordNotFound, "mem_save", `{"title":"t","content":"c","supersedes":[3]}`)
	wantEqual(t, "notes", len(m.searchIDs(api.Search{})), 2)
	wantEqual(t, "the successor of the first", m.record(1).SupersededBy, 0)

	call(m, api.SupersedeNotes, api.Succession{Notes: []int64{1}, Successor: 2})
	for _, circle := range []api.Succession{{Notes: []int64{2}, Successor: 1}, {Notes: []int64{2}, Successor: 2}} {
		_, err := try(m, api.SupersedeNotes, circle)
		wantCode(t, fmt.Sprintf("%+v", circle), err, op.CodeInvalidParams)
	}
	m.wantRefused(op.CodeInvalidParams, "memory_edge", `{"operation":"add","source":2,"target":1,"type":"superseded_by"}`)
}

func TestANoteHoldsAgainOnceNothingReplacesIt(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("mem_save", `{"title":"One","content":"a","topic_key":"letter"}`)
	m.mustTool("mem_save", `{"title":"Two","content":"b","supersedes":[1]}`)
	m.mustTool("mem_save", `{"title":"Three","content":"c","supersedes":[2]}`)
	m.mustTool("mem_save", `{"title":"Four","content":"e","supersedes":[3]}`)
	m.mustTool("mem_delete", `{"id":2}`)
	m.mustTool("mem_delete", `{"id":3}`)
	m.wantReply("mem_search", `{"query":"one"}`, "[1] #4")
	m.mustTool("mem_delete", `{"id":4}`)
	wantEqual(t, "the successor once all are deleted", m.record(1).SupersededBy, 0)

	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{2}, Action: api.Restore})
	wantEqual(t, "the successor once that is restored", m.record(1).SupersededBy, 2)
	m.mustTool("mem_save", `{"title":"One","content":"d","topic_key":"letter"}`)
	wantEqual(t, "the successor after a save under its topic", m.record(1).SupersededBy, 0)
}

func TestASuccessionSurvivesAnExport(t *testing.T) {
	m := open(t, obedient)
	m.importDated(stagingNotes[:2]...)
	call(m, api.SupersedeNotes, api.Succession{Notes: []int64{1}, Successor: 2})
	other := open(t, obedient)
	exported := call(m, api.ExportMemory, api.Export{}).Document
	call(other, api.ImportMemory, api.Import{Path: m.tempFile("x.json", string(exported))})
	wantEqual(t, "the successor", other.record(1).SupersededBy, 2)
}

func TestTheFirst200CharactersOfAContextSayWhatMatters(t *testing.T) {
	m := open(t, obedient)
	start := func() string {
		text := jsonval.Encode(map[string]string{"context": m.wantReply("mem_context", `{"project":"p"}`)})
		return string(text[:200])
	}
	m.saveNote("Staging", "It is in eu-west-1, behind the VPN.")
	wantContains(t, "the start with a note", start(), "It is in eu-west-1, behind the VPN.")
	m.mustTool("mem_session_summary", `{"content":"The parser is done. Next, write the type checker.","project":"p"}`)
	wantContains(t, "the start with a summary", start(), "The parser is done. Next, write the type checker.")
	m.mustTool("mem_pin", `{"id":1}`)
	wantContains(t, "the start with a pinned note", start(), "It is in eu-west-1, behind the VPN.")
}

func TestALaterNoteLeadsOnlyIfItIsAboutTheSameThing(t *testing.T) {
	const region = "Staging region|Staging is in the us-east-1 region."
	for _, c := range []struct {
		older, newer, question string
		want                   int64
	}{
		{"Database host|The database host is 10.0.3.15.", "Cache moved|The cache host moved to 10.0.4.20.",
			"what is the database host", 1},
		{"Code freeze|The code freeze starts on 2027-01-15.", "Code owners|Code owners were changed on 2026-05-10.",
			"when does the code freeze start", 1},
		{"Python version|We use Python 3.11.4.", "Upgraded Ruff|Upgraded ruff, the Python linter, to 0.6.2.",
			"which python version do we use", 1},
		{region, "Staging backups|Staging backups are now copied to eu-west-2.", "which region is staging in", 1},
		{"Test command|Run the tests with go test ./...", "Flaky tests|Removed the sleep so the tests run without flakes.",
			"how do I run the tests", 1},
		{"Backup schedule|Backups run nightly at 02:00 UTC.",
			"Backup incident|The backups did not run on Monday because the disk was full.", "when do backups run", 1},
		{"Booking horizon|Patients can book up to 90 days ahead.",
			"Staff booking horizon|Reception can book up to 18 months ahead.", "booking horizon", 1},
		{"Gateway keepalive|The gateway sends a ping every 25 seconds, and closes the connection after two missed replies.",
			"Message size|The gateway closes any connection that sends a frame over 64 KiB.", "gateway keepalive", 1},
		{"Cart lifetime|Carts expire from Redis after 7 days. The cart sweeper runs at midnight.",
			"Cart lifetime|Carts expire from Redis after 21 days.", "when does the cart sweeper run", 1},
		{"Feature flags|Feature flags are defined in flags.yaml.",
			"Feature flag cache|Feature flags from flags.yaml are cached for 60 seconds.", "where are feature flags defined", 1},
		{"Booking horizon|Customers can book 30 days ahead.", "Staff booking horizon|Staff can now book 90 days ahead.",
			"what is the booking horizon", 1},

		{region, "Staging moved|We moved staging to Frankfurt.", "which region is staging in", 2},
		{region, "Infrastructure|Staging lives in eu-west-1 since last week.", "which region is staging in", 2},
		{"Staging-Region|Staging läuft in der Region us-east-1.", "Umzug|Wir haben Staging nach eu-west-1 umgezogen.",
			"in welcher Region läuft Staging", 2},
		{"Package manager|The frontend uses npm.", "Tooling|We switched the frontend from npm to pnpm.",
			"which package manager does the frontend use", 2},
		{"Initial setup|For the initial setup run make bootstrap.", "Initial setup|For the initial setup run just init.",
			"initial setup", 2},
		{"Booking horizon|Patients can book up to 90 days ahead.",
			"New booking horizon|Patients can book up to 180 days ahead.", "booking horizon", 2},
		{"Go toolchain version|All services build with Go 1.22, pinned in go.mod and the builder image.",
			"Builds use Go 1.24|go.mod and the builder image specify Go 1.24 for every service.", "go toolchain version", 2},
		{"Default branch|The default branch is master.", "Git default branch|The default branch is main.",
			"what is the default branch", 2},
		{"Pool size|The database connection pool holds 20 connections.",
			"Pool exhaustion|Checkout timed out. Raised the database connection pool to 50 connections.",
			"how big is the database connection pool", 2},
	} {
		m := open(t, obedient)
		var notes []datedNote
		for i, note := range []string{c.older, c.newer} {
			title, content, _ := strings.Cut(note, "|")
			notes = append(notes, datedNote{daysAgo: 300 - 290*i, title: title, content: content})
		}
		m.importDated(notes...)
		first := call(m, api.SearchMemory, api.Search{Query: c.question}).Hits[0]
		wantEqual(t, fmt.Sprintf("the first hit for %q after %q", c.question, c.newer), first.ID, c.want)
		wantEqual(t, "its warning", first.Staleness(time.UTC), "")
	}
}

func TestAnEditElsewhereInAnOutdatedNoteDoesNotMakeItCurrent(t *testing.T) {
	m := open(t, obedient)
	m.importDated(datedNote{400, "Audit logs", "Audit logs are kept for 35 days. See the runbok."},
		datedNote{30, "Audit logs", "Audit logs are kept for 95 days."})
	question := api.Search{Query: "how long are audit logs kept"}
	m.mustTool("mem_update", `{"id":1,"find":"runbok","replace":"runbook"}`)
	wantSlice(t, "the hits after a typo was fixed", m.searchIDs(question), []int64{2, 1})
	m.mustTool("mem_update", `{"id":1,"find":"35","replace":"120"}`)
	wantSlice(t, "the hits after the fact was changed", m.searchIDs(question), []int64{1, 2})
}

func TestASuccessorMustBeFoundWhereverTheOldNoteIs(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("mem_save", `{"title":"Rule","content":"Never force-push.","scope":"global","project":"p"}`)
	m.mustTool("mem_save", `{"title":"Port","content":"8080","project":"p"}`)
	for _, place := range []string{
		`"project":"p","supersedes":[1]`, `"project":"q","supersedes":[2]`,
		`"project":"p","scope":"personal","supersedes":[2]`,
	} {
		m.wantRefused(op.CodeInvalidParams, "mem_save", `{"title":"t","content":"c",%s}`, place)
	}
	m.mustTool("mem_save", `{"title":"t","content":"c","project":"q","scope":"global","supersedes":[1,2]}`)
}

func TestARepeatedSaveLeavesItsNoteSuperseded(t *testing.T) {
	m := open(t, obedient)
	const first = `{"title":"Deploys","content":"We use capistrano."}`
	m.mustTool("mem_save", first)
	m.mustTool("mem_save", `{"title":"Deploys","content":"We use argo.","supersedes":[1]}`)
	m.wantReply("mem_save", first, "It stays superseded by #2.")
}

func TestNoImportClosesACircleOfSuccessions(t *testing.T) {
	m := open(t, obedient)
	other := open(t, obedient)
	share := func() {
		folder := t.TempDir()
		call(m, api.ExportMarkdown, api.MarkdownExport{Folder: folder})
		call(other, api.ImportMemory, api.Import{Path: folder})
	}
	m.importDated(stagingNotes[:2]...)
	call(m, api.SupersedeNotes, api.Succession{Notes: []int64{1}, Successor: 2})
	share()
	call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{1}, Action: api.Restore})
	call(m, api.SupersedeNotes, api.Succession{Notes: []int64{2}, Successor: 1})
	share()
	wantLacks(t, "the context", other.wantReply("mem_context", `{"project":"p"}`, "us-east-1"), "us-west-2")
}

func TestTwoFilesOfOneNameInDifferentFoldersAreTwoNotes(t *testing.T) {
	m := open(t, obedient)
	herons := m.tempFile("notes.md", "Herons wade in the pond at dawn.")
	otters := m.tempFile("notes.md", "The release is cut by a tag.")
	clone := m.tempFile("notes.md", "Herons wade in the pond at dusk.")
	for _, path := range []string{herons, otters, herons, otters, clone} {
		call(m, api.ImportMemory, api.Import{Path: path, Project: "p"})
	}
	wantEqual(t, "notes", len(m.searchIDs(api.Search{})), 2)
	wantContains(t, "the first note", m.record(1).Content, "at dusk")
	wantEqual(t, "the revision of the second", m.record(2).Revision, 1)
}
