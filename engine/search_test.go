package engine_test

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
)

// searchIDs returns the ids that a search finds, best first.
func (m *mimir) searchIDs(in api.Search) (ids []int64) {
	m.Helper()
	for _, hit := range call(m, api.SearchMemory, in).Hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

// saveNote saves a note in the project "p", and returns its id.
func (m *mimir) saveNote(title, content string) int64 {
	m.Helper()
	return call(m, api.SaveNote, api.Draft{Title: title, Content: content, Project: "p", Session: title}).ID
}

func TestWordsAreFoundInEveryForm(t *testing.T) {
	t.Run("among the latest notes", func(t *testing.T) { findWordsInEveryForm(t, "") })
	t.Run("in a segment", func(t *testing.T) { findWordsInEveryForm(t, strings.Repeat("filler ", 10_000)) })
}

// findWordsInEveryForm saves its notes and then a filler, unless that is empty, before it searches.
func findWordsInEveryForm(t *testing.T, filler string) {
	t.Helper()
	m := open(t, obedient)
	for content, queries := range map[string][]string{
		"Authentication uses rotating tokens": {"auth", "token", "rotate", "authenticati", "AUTHENTICATED", "ro"},
		"La migración del café":               {"migracion", "cafe", "cafe\u0301"},
		"parseHTTPHeader trims":               {"http header", "parse_http_header", "parsehttpheader", "header"},
		"set max_open_conns":                  {"maxOpenConns", "conns", "max-open-conns"},
		"see internal/billing/tax.go":         {"billing/tax.go", "tax.go", "internal/billing"},
		"数据库连接池已满":                            {"连接池", "连接", "池", "为什么连接池满了"},
		"サーバーへの接続が切れる":                        {"接続", "サーバー"},
		"Исправлена ошибка кэша":              {"ошибки", "кэш"},
		"the C++ renderer":                    {"c++", "C++?"},
		"Staging has logging":                 {"stagi", "stagin", "logg", "loggi", "loggin"},
		"we bought it":                        {"what did they buy"},
		"Die Datenbankverbindung bricht ab":   {"Verbindung", "Verbindungen", "Datenbank"},
		"Der Schlüssel für die Prüfung":       {"Pruefung", "schluessel", "Prüfungen"},
		"Ask Mueller about the Haeuser":       {"Müller"},
		"Ein Speicher ohne Größe":             {"Speichergrenze"},
		"A conexão caiu":                      {"conexões", "conexoes"},
		"Veritabanı yedeği alındı":            {"yedek"},
		"الخادم متوقف":                        {"خادم", "والخادم"},
		"نسخة احتياطية":                       {"النسخة"},
		"Les journaux sont chiffrés":          {"journal", "chiffrer"},
		"Hemos desplegado el servicio":        {"desplegar"},
		"Palvelimet ovat alhaalla":            {"palvelimen"},
		"Built on ASP.NET":                    {"dotnet", ".NET"},
		"the nodejs worker":                   {"Node.js"},
		"drain the k8s pool first":            {"kubernetes"},
	} {
		id := m.saveNote(fmt.Sprint(len(content), "."), content)
		defer func() {
			for _, query := range queries {
				got := m.searchIDs(api.Search{Query: query})
				wantSlice(t, fmt.Sprintf("the first hit for %q in %q", query, content), got[:min(len(got), 1)], []int64{id})
			}
		}()
	}
	if filler != "" {
		m.saveNote("Filler", filler)
	}
}

func TestEnglishWordsAreNotConfusedByOtherStemmers(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Passport renewal", "Take care of the transport.")
	m.saveNote("Passport", "example.net")
	for _, query := range []string{"port", "cars", "dotnet"} {
		wantSlice(t, "hits for "+query, m.searchIDs(api.Search{Query: query + "?"}), nil)
	}
}

func TestQuotesMakeAPhraseAndMetadataOnlyFilters(t *testing.T) {
	m := open(t, obedient)
	together := m.saveNote("One", "the connection pool is full")
	apart := m.saveNote("Two", "pool the money for a connection")
	decided := call(m, api.SaveNote, api.Draft{
		Title:   "Three",
		Content: "a connection",
		Type:    "decision",
		Project: "other",
		Scope:   "personal",
	}).ID
	everywhere := call(m, api.SaveNote, api.Draft{
		Title:   "Four",
		Content: "be terse",
		Project: "other",
		Scope:   "global",
	}).ID
	for search, want := range map[api.Search][]int64{
		{Query: `"connection pool"`}:                {together},
		{Query: `connection pool`, EveryWord: true}: {together, apart},
		{Query: `connection pool`}:                  {together, apart, decided},
		{Query: "decision"}:                         nil,
		{Query: "connection", Type: "decision"}:     {decided},
		{Query: "connection", Scope: "personal"}:    {decided},
		{Query: "connection", Project: "OTHER"}:     {decided},
		{Query: "terse", Project: "p"}:              {everywhere},
	} {
		if got := m.searchIDs(search); !slices.Equal(got, want) {
			t.Errorf("%+v finds %v, want %v", search, got, want)
		}
	}
	said := at(m.mustTool("mem_search", `{"query":"money","project":"other"}`), "result")
	wantPrefix(t, "the reply", said, "No memories found")
	wantContains(t, "the reply", said, "have some: p.")
}

func TestNoTextIsAnInvalidQuery(t *testing.T) {
	m := open(t, obedient)
	id := m.saveNote("Needle", "needle OR NOT near")
	pieces := []string{
		`"`, `'`, "*", "-", "^", "(", ")", ":", "title:", " OR ", " AND ", " NOT ", " NEAR/3 ", "\x00", "\xff", "§",
		"¶", "接", "e\u0301", "\u0301", "🧠", "\\", "%", " ", "a", "ﷺ", "½", "ｰ", "ﾞ",
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 1500 {
		var query strings.Builder
		for range random.IntN(8) {
			query.WriteString(pieces[random.IntN(len(pieces))])
		}
		m.searchIDs(api.Search{Query: query.String()})
		if !slices.Contains(m.searchIDs(api.Search{Query: query.String() + " needle"}), id) {
			t.Errorf("%q hides the word after it, want #%d found", query.String(), id)
		}
	}
	got := m.searchIDs(api.Search{Query: strings.Repeat("needle haystack ", 100_000)})
	wantSlice(t, "the hits for a very long query", got, []int64{id})
}

func TestASnippetShowsTheMatchInALongNote(t *testing.T) {
	m := open(t, obedient)
	m.saveNote("Long", strings.Repeat("filler words here. ", 20_000)+"The Zanzibar gateways time out.")
	hit := call(m, api.SearchMemory, api.Search{Query: "zanzibar gateway"}).Hits[0]
	wantContains(t, "the snippet", hit.Snippet, "Zanzibar gateways")
	wantAtMost(t, "bytes of the snippet", len(hit.Snippet), 320)
	wantSlice(t, "the matched words", hit.Matched, []string{"Zanzibar", "gateways"})
}

func TestAnOldNoteIsFoundAmongThousandsWithItsWords(t *testing.T) {
	m := open(t, obedient)
	notes := []string{`{"id":1,"session_id":"first","title":"Old","content":"the cache timeout is a minute"}`}
	for i := range 4000 {
		notes = append(notes,
			fmt.Sprintf(
				`{"id":%d,"session_id":"s%[1]d","title":"New","content":"about the %s"}`,
				i+2,
				[]string{"cache", "timeout"}[i%2],
			))
	}
	call(m, api.ImportMemory, api.Import{Path: m.tempFile("many.json", `{"observations":[`+strings.Join(notes, ",")+`]}`)})
	got := m.searchIDs(api.Search{Query: "what is the cache timeout?"})
	wantEqual(t, "the first hit", got[0], 1)
}

func TestTheIndexFollowsEveryChange(t *testing.T) {
	m := open(t, obedient)
	random := rand.New(rand.NewPCG(5, 6))
	holds := map[int64]string{}
	filler := strings.Repeat(" padding", 600) // so that segments are sealed, merged and rebuilt
	for step := range 700 {
		word := fmt.Sprintf("w%cx", 'a'+random.IntN(12))
		id := int64(1 + random.IntN(step/3+1))
		switch _, live := holds[id]; {
		case !live || step%3 == 0:
			holds[m.saveNote(fmt.Sprint(step), word+filler)] = word
		case step%7 == 0:
			call(m, api.ChangeRecords, api.RecordChange{IDs: []int64{id}, Action: api.Delete})
			delete(holds, id)
		case step%100 == 1:
			m.mustTool("mem_delete", `{"id":%d,"hard_delete":true}`, id)
			call(m, api.Decide, api.Decision{ID: m.awaitPending(1)[0].ID, Approve: true})
			delete(holds, id)
		default:
			holds[call(m, api.EditRecord, api.RecordEdit{ID: id, Content: new(word + filler)}).ID] = word
		}
		if step%10 != 0 {
			continue
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(holds)), func(id int64) bool { return holds[id] != word })
		if got := m.searchIDs(api.Search{
			Query:   word,
			Project: "p",
			Limit:   1000,
		}); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("after step %d, %s finds %v, want %v", step, word, got, want)
		}
	}
}

func TestALargeImportLeavesFewSegmentsThatFindEveryNote(t *testing.T) {
	const count = 5000 // which a long job indexes in four or five segments
	prose := modeltest.NewProse()
	notes := make([]datedNote, count)
	for i := range notes {
		notes[i] = datedNote{daysAgo: 1, title: fmt.Sprint("serial", i+1, "x"), content: "heron " + prose.Text(90, 90)}
	}
	notes[count/2].content += " Die Datenbankverbindung ist zu langsam, und das ist nicht gut."
	m := open(t, obedient)
	m.importDated(notes...)

	db, _ := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	defer db.Close()
	var largest int
	if err := db.QueryRowContext(t.Context(), `SELECT max(size) FROM segments`).Scan(&largest); err != nil {
		t.Fatal(err)
	}
	wantAtLeast(t, "the size of the largest segment", largest, 3<<19)
	for id := int64(1); id <= count; id += 97 {
		wantEqual(t, "the first hit for a title", m.searchIDs(api.Search{Query: notes[id-1].title})[0], id)
	}
	wantSlice(t, "the hits for a word form", m.searchIDs(api.Search{Query: "Verbindung"}), []int64{count/2 + 1})

	m.applyAction(count/2+1, api.Delete)
	wantEqual(t, "the hits for a deleted note", len(m.searchIDs(api.Search{Query: "Verbindung"})), 0)
}
