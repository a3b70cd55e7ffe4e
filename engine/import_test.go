package engine_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// fixture returns a copy of a file that Engram wrote, and its bytes.
func (m *mimir) fixture(name string) (path, text string) {
	m.Helper()
	file, err := os.ReadFile("testdata/engram/" + name)
	if err != nil {
		m.Fatal(err)
	}
	return m.tempFile(name, string(file)), string(file)
}

// exported returns an export without its time, and without the ids that a store gives out by itself.
func (m *mimir) exported() (document map[string]any) {
	m.Helper()
	if err := json.Unmarshal(call(m, api.ExportMemory, api.Export{}).Document, &document); err != nil {
		m.Fatal(err)
	}
	delete(document, "exported_at")
	for _, list := range []string{"prompts", "summaries"} {
		for _, record := range document[list].([]any) {
			delete(record.(map[string]any), "id")
		}
	}
	return document
}

func TestEngramsDatabaseAndExportGiveTheSame24NotesOnce(t *testing.T) {
	var exports []map[string]any
	for _, names := range [][]string{{"engram.db", "export.json"}, {"export.json", "engram.db"}} {
		m := open(t, obedient)
		path, before := m.fixture(names[0])
		dryRun := call(m, api.ImportMemory, api.Import{Path: path, DryRun: true})
		wantEqual(t, fmt.Sprintf("notes in a dry run of %v", names[0]), dryRun.Notes, 24)
		wantEqual(t, "notes stored by the dry run", len(m.searchIDs(api.Search{})), 0)
		want := api.Imported{Notes: 24, Deleted: 1, Prompts: 6, Summaries: 2, Sessions: 4}
		report := call(m, api.ImportMemory, api.Import{Path: path})
		report.Cleaned = 0
		wantEqual(t, fmt.Sprintf("the report of %v", names[0]), report, want)
		exports = append(exports, m.exported())
		for _, name := range names {
			again, _ := m.fixture(name)
			report := call(m, api.ImportMemory, api.Import{Path: again})
			wantEqual(t, fmt.Sprintf("known records of %v after %v", name, names[0]), report.Known, 33)
			wantDeepEqual(t, fmt.Sprintf("the export after %v", name), m.exported(), exports[0])
		}
		beside, _ := os.ReadDir(filepath.Dir(path))
		after, _ := os.ReadFile(path)
		wantEqual(t, fmt.Sprintf("the text of %v after the import", names[0]), string(after), before)
		wantEqual(t, "files in its folder", len(beside), 1)
		m.wantReply("mem_search", `{"query":"why did we choose JWT?"}`, "[1] #1 (architecture)")
		wantEqual(t, "whether the deleted note is live", m.record(6).Live(), false)
		wantSuffix(t, "the note with an unclosed span", m.record(23).Content, api.RedactedMark)
	}
}

func TestAnExportImportsToTheSameAndBringsBackNothingRedacted(t *testing.T) {
	m := open(t, obedient)
	other := open(t, obedient)
	path, _ := m.fixture("engram.db")
	call(m, api.ImportMemory, api.Import{Path: path})
	m.wantReply("mem_update", `{"id":2,"content":"Now on Postgres 17."}`)

	m.mustTool("mem_pin", `{"id":2}`)
	m.wantReply("mem_session_end", `{"id":"harbor-001","summary":"A second summary."}`)

	export := m.tempFile("own.json", string(call(m, api.ExportMemory, api.Export{}).Document))
	call(other, api.ImportMemory, api.Import{Path: export})
	wantDeepEqual(t, "the export after a round trip", m.exported(), other.exported())
	wantEqual(t, "revisions of #2", len(other.record(2).Revisions), 1)

	call(m, api.Redact, api.Redaction{Records: []int64{2}, Texts: []string{"harbour kiosks"}, Confirm: true})
	for _, file := range []string{path, export} {
		report := call(m, api.ImportMemory, api.Import{Path: file})
		wantEqual(t, fmt.Sprintf("purged records of %v", file), report.Purged, 1)
		m.wantNowhereOnDisk("Postgres 1", "harbour kiosks")
	}
}

func TestASecondImportBringsBackNoRedactedSession(t *testing.T) {
	m := open(t, obedient)
	path, _ := m.fixture("engram.db")
	call(m, api.ImportMemory, api.Import{Path: path})
	m.redact("lantern-00")
	report := call(m, api.ImportMemory, api.Import{Path: path})
	wantEqual(t, "the report", report, api.Imported{Known: 33})
	m.wantNowhereOnDisk("lantern-00")
}

// engramDatabase makes a SQLite file from SQL statements, and returns its path.
func (m *mimir) engramDatabase(statements string) (path string) {
	m.Helper()
	path = filepath.Join(m.TempDir(), "engram.db")
	db, err := sql.Open("sqlite3", path)
	if err == nil {
		m.Cleanup(func() { _ = db.Close() })
		_, err = db.ExecContext(m.Context(), statements)
	}
	if err != nil {
		m.Fatal(err)
	}
	return path
}

func TestTheOldestLayoutIsImportedWithWhatIsOnlyInItsLog(t *testing.T) {
	m := open(t, obedient)
	path := m.engramDatabase(`PRAGMA journal_mode = WAL;
		CREATE TABLE sessions (id, project, directory, started_at, ended_at, summary);
		CREATE TABLE observations (content, id, session_id, type, title, project, created_at);
		INSERT INTO observations VALUES ('one', NULL, 'gone', '', '', NULL, ''),
			('two', 4, 'gone', 'x', 't', '', NULL),
			(x'74ff', 4, 'gone', 'x', 't', 'p', NULL)`)
	report := call(m, api.ImportMemory, api.Import{Path: filepath.Dir(path)})
	wantEqual(t, "imported notes", report.Notes, 3)
	wantEqual(t, "imported sessions", report.Sessions, 1)
	wantEqual(t, "the content of #5", m.record(5).Content, "t\uFFFD")

	report = call(m, api.ImportMemory, api.Import{Path: path})
	wantEqual(t, "known records in a second import", report.Known, 3)
}

func TestATruncatedOrForeignFileImportsNothingAndSaysWhy(t *testing.T) {
	m := open(t, obedient)
	_, database := m.fixture("engram.db")
	_, export := m.fixture("export.json")
	badDates := strings.ReplaceAll(export, "2026-12-25", "25/12/2026")
	noColon := strings.Replace(export, `"id": 2,`, `"id" 2,`, 1)
	latin1 := strings.Replace(export, "harbour", "caf\xe9", 1)
	oversized := strings.Replace(export, "harbour", strings.Repeat("x", 1<<20), 1)
	for path, want := range map[string]string{
		m.tempFile("half.db", database[:len(database)/2]):              "damaged or cut short",
		m.tempFile("half.json", export[:len(export)/2]):                "cut short",
		m.tempFile("broken.json", noColon):                             "broken at line",
		m.tempFile("latin.json", latin1):                               "not UTF-8",
		m.tempFile("dates.json", badDates):                             "is not a time",
		m.tempFile("export.json.gz", "\x1f\x8b\x08\x00"):               "unpack it",
		m.tempFile("empty.json", ""):                                   "empty",
		m.tempFile("notes.txt", "# Notes"):                             "neither an Engram database nor an export",
		m.tempFile("package.json", `{"name":"x","version":"1.0.0"}`):   "not an export",
		m.tempFile("weather.json", `{"observations":[{"celsius":4}]}`): "not an export",
		m.tempFile("list.json", `[1]`):                                 "not an export",
		m.tempFile("newer.json", `{"mimir":2,"observations":[]}`):      "newer Mimir",
		m.tempFile("big.json", oversized):                              "limit is 1 MiB",
		m.engramDatabase(`CREATE TABLE other (x)`):                     "not Engram's",
		filepath.Join(m.config.DataDir, "mimir.db"):                    "own store",
		filepath.Join(t.TempDir(), "absent"):                           "no such file",
	} {
		_, err := try(m, api.ImportMemory, api.Import{Path: path})
		wantErrorWith(t, "importing "+filepath.Base(path), err, want)
		if err != nil && op.AsError(err, "").Code == "" {
			t.Errorf("importing %s: got %v with no code, want a code", filepath.Base(path), err)
		}
	}
	m.wantReply("mem_stats", `{}`, "Sessions: 0", "Observations: 0", "Prompts: 0")
}

func TestAnImportReportsNeitherTrimmingNorANoteThatHadNoID(t *testing.T) {
	m := open(t, obedient)
	file := filepath.Join(t.TempDir(), "notes.json")
	_ = os.WriteFile(file,
		[]byte(`{"observations":[{"title":"b","content":"x"},{"id":1,"title":"a ","content":"ends in a line\n"}]}`), 0o600)
	report := call(m, api.ImportMemory, api.Import{Path: file})
	wantEqual(t, "imported notes", report.Notes, 2)
	wantEqual(t, "cleaned records", report.Cleaned, 0)
	wantEqual(t, "renumbered records", report.Renumbered, 0)
}

func TestUnrelatedFilesWithoutIDsOrTimesReplaceNoneOfEachOthersRecords(t *testing.T) {
	for name, fields := range map[string]string{
		"neither":     ``,
		"only an id":  `"id":1,`,
		"only a time": `"created_at":"2026-01-01 00:00:00",`,
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, obedient)
			var files []string
			for _, subject := range []string{"billing", "search", "login"} {
				files = append(files, m.tempFile("notes.json", fmt.Sprintf(
					`{"observations":[{%[1]s"title":"Decision","content":"about %[2]s"}],"prompts":[{%[1]s"content":"fix %[2]s"}]}`,
					fields, subject)))
			}
			for _, file := range files {
				dryRun := call(m, api.ImportMemory, api.Import{Path: file, DryRun: true})
				wantEqual(t, "new notes in a dry run", dryRun.Notes, 1)
				report := call(m, api.ImportMemory, api.Import{Path: file})
				wantEqual(t, "new notes", report.Notes, 1)
				wantEqual(t, "new prompts", report.Prompts, 1)
			}

			m.mustTool("mem_update", `{"id":1,"content":"about invoices"}`)
			call(m, api.Redact, api.Redaction{Texts: []string{"login"}, Confirm: true})
			for _, file := range files {
				wantEqual(t, "the second import", call(m, api.ImportMemory, api.Import{Path: file}), api.Imported{Known: 2})
			}
			m.wantReply("mem_stats", `{}`, "Observations: 3", "Prompts: 3")
		})
	}
}

func TestAnImportSaysWhenARecordCannotBeToldFromARedactedOne(t *testing.T) {
	m := open(t, obedient)
	importNote := func(fields string) api.Imported {
		return call(m, api.ImportMemory, api.Import{Path: m.tempFile("notes.json", `{"observations":[{`+fields+`}]}`)})
	}
	importNote(`"title":"Billing","content":"by invoice"`)
	call(m, api.Redact, api.Redaction{Records: []int64{1}, Confirm: true})

	const other = `"title":"Search","content":"by words"`
	wantEqual(t, "the report with no id or time", importNote(other), api.Imported{Ambiguous: 1})
	wantEqual(t, "new notes with both", importNote(other+`,"id":7,"created_at":"2026-01-01 00:00:00"`).Notes, 1)
}
