package engine_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// fixture returns a copy of a file that Engram wrote, and its bytes.
func (m *mimir) fixture(name string) (path, text string) {
	m.Helper()
	file, err := os.ReadFile("testdata/engram/" + name)
	if err != nil {
		m.Fatal(err)
	}
	return m.file(name, string(file)), string(file)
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
		if report := call(m, api.ImportMemory, api.Import{Path: path, DryRun: true}); report.Notes != 24 || m.found(api.Search{}) != nil {
			t.Errorf("a dry run of %s: %+v", names[0], report)
		}
		want := api.Imported{Notes: 24, Deleted: 1, Prompts: 6, Summaries: 2, Sessions: 4}
		report := call(m, api.ImportMemory, api.Import{Path: path})
		if report.Cleaned = 0; report != want {
			t.Errorf("%s: %+v", names[0], report)
		}
		exports = append(exports, m.exported())
		for _, name := range names {
			again, _ := m.fixture(name)
			if report := call(m, api.ImportMemory, api.Import{Path: again}); report.Known != 33 || !reflect.DeepEqual(m.exported(), exports[0]) {
				t.Errorf("%s after %s: %+v", name, names[0], report)
			}
		}
		beside, _ := os.ReadDir(filepath.Dir(path))
		if after, _ := os.ReadFile(path); string(after) != before || len(beside) != 1 {
			t.Errorf("%s or its folder was changed", names[0])
		}
		m.said("mem_search", `{"query":"why did we choose JWT?"}`, "[1] #1 (architecture)")
		if m.record(6).Live() || !strings.HasSuffix(m.record(23).Content, api.RedactedMark) {
			t.Errorf("the deleted note is live, or the unclosed span is there: %q", m.record(23).Content)
		}
	}
}

func TestAnExportImportsToTheSameAndBringsBackNothingRedacted(t *testing.T) {
	m, other := open(t, obedient), open(t, obedient)
	path, _ := m.fixture("engram.db")
	call(m, api.ImportMemory, api.Import{Path: path})
	m.said("mem_update", `{"id":2,"content":"Now on Postgres 17."}`)
	m.mustTool("mem_pin", `{"id":2}`)
	m.said("mem_session_end", `{"id":"harbor-001","summary":"A second summary."}`)
	export := m.file("own.json", string(call(m, api.ExportMemory, api.Export{}).Document))
	if call(other, api.ImportMemory, api.Import{Path: export}); !reflect.DeepEqual(m.exported(), other.exported()) || len(other.record(2).Revisions) != 1 {
		t.Errorf("before:\n%s\nafter:\n%s", jsonval.Pretty(m.exported()), jsonval.Pretty(other.exported()))
	}
	call(m, api.Redact, api.Redaction{Records: []int64{2}, Texts: []string{"harbour kiosks"}, Confirm: true})
	for _, file := range []string{path, export} {
		if report := call(m, api.ImportMemory, api.Import{Path: file}); report.Purged != 1 || m.filesHolding("Postgres 1", "harbour kiosks") != nil {
			t.Errorf("%s: %+v", file, report)
		}
	}
}

func TestASecondImportBringsBackNoRedactedSession(t *testing.T) {
	m := open(t, obedient)
	path, _ := m.fixture("engram.db")
	call(m, api.ImportMemory, api.Import{Path: path})
	m.redact("lantern-00")
	if report := call(m, api.ImportMemory, api.Import{Path: path}); report != (api.Imported{Known: 33}) || m.filesHolding("lantern-00") != nil {
		t.Errorf("%+v", report)
	}
}

func (m *mimir) database(statements string) (path string) {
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
	path := m.database(`PRAGMA journal_mode = WAL;
		CREATE TABLE sessions (id, project, directory, started_at, ended_at, summary);
		CREATE TABLE observations (content, id, session_id, type, title, project, created_at);
		INSERT INTO observations VALUES ('one', NULL, 'gone', '', '', NULL, ''), ('two', 4, 'gone', 'x', 't', '', NULL), (x'74ff', 4, 'gone', 'x', 't', 'p', NULL)`)
	if report := call(m, api.ImportMemory, api.Import{Path: filepath.Dir(path)}); report.Notes != 3 || report.Sessions != 1 || m.record(5).Content != "t\uFFFD" {
		t.Errorf("%+v", report)
	}
	if report := call(m, api.ImportMemory, api.Import{Path: path}); report.Known != 3 {
		t.Errorf("again: %+v", report)
	}
}

func TestATruncatedOrForeignFileImportsNothingAndSaysWhy(t *testing.T) {
	m := open(t, obedient)
	_, database := m.fixture("engram.db")
	_, export := m.fixture("export.json")
	for path, want := range map[string]string{
		m.file("half.db", database[:len(database)/2]):                                         "damaged or cut short",
		m.file("half.json", export[:len(export)/2]):                                           "cut short",
		m.file("broken.json", strings.Replace(export, `"id": 2,`, `"id" 2,`, 1)):              "broken at line",
		m.file("latin.json", strings.Replace(export, "harbour", "caf\xe9", 1)):                "not UTF-8",
		m.file("dates.json", strings.ReplaceAll(export, "2026-12-25", "25/12/2026")):          "is not a time",
		m.file("export.json.gz", "\x1f\x8b\x08\x00"):                                          "unpack it",
		m.file("empty.json", ""):                                                              "empty",
		m.file("notes.md", "# Notes"):                                                         "neither an Engram database nor an export",
		m.file("package.json", `{"name":"x","version":"1.0.0"}`):                              "not an export",
		m.file("weather.json", `{"observations":[{"celsius":4}]}`):                            "not an export",
		m.file("list.json", `[1]`):                                                            "not an export",
		m.file("newer.json", `{"mimir":2,"observations":[]}`):                                 "newer Mimir",
		m.file("big.json", strings.Replace(export, "harbour", strings.Repeat("x", 1<<20), 1)): "limit is 1 MiB",
		m.database(`CREATE TABLE other (x)`):                                                  "not Engram's",
		filepath.Join(m.config.DataDir, "mimir.db"):                                           "own store",
		filepath.Join(t.TempDir(), "absent"):                                                  "no such file",
	} {
		if _, err := try(m, api.ImportMemory, api.Import{Path: path}); err == nil || !strings.Contains(err.Error(), want) || op.AsError(err, "").Code == "" {
			t.Errorf("%s: got %v, want %q", filepath.Base(path), err, want)
		}
	}
	m.said("mem_stats", `{}`, "Sessions: 0", "Observations: 0", "Prompts: 0")
}

func TestAnImportReportsNeitherTrimmingNorANoteThatHadNoID(t *testing.T) {
	m, file := open(t, obedient), filepath.Join(t.TempDir(), "notes.json")
	_ = os.WriteFile(file, []byte(`{"observations":[{"title":"b","content":"x"},{"id":1,"title":"a ","content":"ends in a line\n"}]}`), 0o600)
	if report := call(m, api.ImportMemory, api.Import{Path: file}); report.Notes != 2 || report.Cleaned != 0 || report.Renumbered != 0 {
		t.Errorf("got %+v", report)
	}
}
