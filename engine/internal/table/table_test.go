package table

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mimir/engine/jsonval"
)

func read(t *testing.T, name, text string) (Table, error) {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(folder, name, Needs{Suffices: func([]string) bool { return true }})
}

func TestATableGivesTheSameRowsHoweverItWasSaved(t *testing.T) {
	const want = `[{"Ticket_ID":"007","body":"a, b\nc; d"},{"Ticket_ID":"8","body":""}]`
	const clean = "Ticket ID,body\n007,\"a, b\nc; d\"\n8,\n"
	for _, c := range []struct{ way, name, text string }{
		{"clean", "t.csv", clean},
		{"mark and CRLF", "t.csv", "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		{"semicolons", "t.csv", "Ticket ID;body\n007;\"a, b\nc; d\"\n8;\n"},
		{"a declared separator", "t.csv", "sep=;\nTicket ID;body\n007;\"a, b\nc; d\"\n8;\n"},
		{"tabs", "t.txt", "Ticket ID\tbody\n007\t\"a, b\nc; d\"\n8\t"},
		{"empty rows", "t.csv", "\n,\nTicket ID,body\n\n007,\"a, b\nc; d\"\n,\n8,\n,\n"},
		{"a title", "t.csv", "Tickets of March\n\n" + clean},
		{"a padded title and empty columns", "t.csv", "Tickets,,\nTicket ID,body,\n007,\"a, b\nc; d\",\n8,,\n"},
		{"a title as wide as the table", "t.csv", "Support queue,March 2026\n" + clean},
		{"a title wider than the table", "t.csv", "Open, closed, and pending\n" + clean},
		{"a title in merged cells", "t.csv", "Tickets,Tickets\n" + clean},
		{"several titles", "t.csv", "Acme,Support\nQueue\nExported:,2026-03-01\n\n" + clean},
		{"titles like rows, set apart", "t.csv", "Report,Tickets\nOwner,Anna\n\n" + clean},
		{"more titles than rows", "t.csv", strings.Repeat("Tickets\n", 11) + "Ticket ID;body\n007;\"a, b\nc; d\"\n8;\n"},
		{"many wide titles", "t.csv", strings.Repeat("Exported:,by Anna\n", 11) + clean},
		{"joined files", "t.csv", "Ticket ID,body\n007,\"a, b\nc; d\"\nTicket ID,body\n8,\n"},
		{"typed with spaces", "t.csv", "Ticket ID, body\n007, \"a, b\nc; d\"\n8, \n"},
		{"spaces except before a quote", "t.csv", "Ticket ID, body\n007,\"a, b\nc; d\"\n8, \n"},
		{"JSON", "t.json", want},
		{"JSON Lines", "t.jsonl", strings.ReplaceAll(want[1:len(want)-1], "},{", "}\n\n{")},
	} {
		got, err := read(t, c.name, c.text)
		if rows := string(jsonval.Encode(got.Rows)); rows != want || err != nil {
			t.Errorf("%s: got %s and the error %v, want %s", c.way, rows, err, want)
		}
	}
}

func TestATableThatIsAmbiguousIsRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"t.csv", "id,body\n1,a\n2,b, c\n3,d\n", "line 3 has 3 cells"},
		{"t.csv", "id,body,by\n1,a,x\nmore\n2,b,y\n", "line 3 has one cell"},
		{"t.csv", "id,body\n1,a\n2,\"b\n3,c\n", "line 3: a cell begins with a quote"},
		{"t.csv", "id,body\n1,5\" disk\n2,\"b\n3,c\n", "line 3: a cell begins with a quote"},
		{"t.csv", "a b,a.b\n1,2\n", "would both be {a_b}"},
		{"t.csv", "a,b;c\n1,2;3\n", "could be separated by"},
		{"t.csv", "Lauf,Nord\nWeg,Zeit\n1,2\n3,4\n", "line 1 or line 2 could be the header"},
		{"t.csv", "Person,Amount 2025\nAlice,no price\nBob,12\nCy,13\n", "line 1 or line 2"},
		{"t.csv", "region,2024,2025\nnorth,pending,open\nsouth,1,2\neast,3,4\n", "line 1 or line 2"},
		{"t.csv", "text\nHello, world\nBye, now\nYes, ok\n", "line 1 or line 2"},
		{"t.csv", "text\n\nHello, world\nRoom, 12\nGate, 13\n", "line 1 or line 3"},
		{"t.csv", "Support export,by Anna\nwho,text\nAda,a b\nAlan,c\n", "line 1 or line 2"},
		{"t.csv", "Report,Tickets\nOwner,Anna\n\nwho,text\nAda,a b\n", "line 1 or line 4"},
		{"t.csv", "id,body\n", "has no rows"},
		{"t.csv", "id\n" + strings.Repeat("1\n", MaxRows+1), "over 10,000 rows"},
		{"t.json", `{"tickets": [{"id": 1}]}`, `an array of objects at "tickets"`},
		{"t.xlsx", "PK", "save its sheet as CSV"},
	} {
		if _, err := read(t, c.name, c.text); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.40q: got the error %v, want %q in it", c.text, err, c.want)
		}
	}
}

func TestTheFirstLineOfACleanTableIsItsHeader(t *testing.T) {
	for _, text := range []string{
		"name,city\nAda,London\nAlan,Wilmslow\n",
		"id,body\nfirst,a\n2,b\n3,c\n",
		"Kunde,Betrag\nMeier,offen\nSchulz,3\nKoch,4\n",
		"country,2019,2020\nFrance,n/a,unknown\nSpain,1,2\nItaly,3,4\n",
		"name,age,score\nAda,withheld,absent\nAlan,41,7\nGrace,85,9\n",
		"field,type\nname,text\nage,number\n",
		"english,synonym\nname,title\ndate,time\n",
		"Kunde,Betrag\n\nMeier,offen\nSchulz,3\nKoch,4\n",
		"pupil,2026-03-01\nAda,absent\nAlan,1\nGrace,2\n",
		"Wort\nname\n1\n2\n",
	} {
		got, err := read(t, "t.csv", text)
		want, _, _ := strings.Cut(text, "\n")
		if header := strings.Join(got.Columns, ","); header != want || err != nil {
			t.Errorf("%q: got the header %q and the error %v, want %q", text, header, err, want)
		}
	}
}

func TestTitlesAboveASingleRowAreLeftOut(t *testing.T) {
	for _, text := range []string{
		"Report,Tickets\nOwner,Anna\n\nid,text\n001,a b\n",
		"Tickets\nExported 2026-03-01\nid;text\n001;a b\n",
	} {
		const want = `[{"id":"001","text":"a b"}]`
		got, err := read(t, "t.csv", text)
		if rows := string(jsonval.Encode(got.Rows)); rows != want || err != nil {
			t.Errorf("%q: got %s and the error %v, want %s", text, rows, err, want)
		}
	}
}

func outcomesOf(outcomes ...Outcome) Outcomes { return func(at int) Outcome { return outcomes[at] } }

func TestRowsAreWrittenBackAsTheyWereTyped(t *testing.T) {
	rows, err := read(t, "t.csv", "\ufeffid;Error\n007;=A1\n2;5\" disk\n3;\n")
	if err != nil {
		t.Fatal(err)
	}
	texts := outcomesOf(Outcome{Result: "=HYPERLINK(1)"}, Outcome{Result: "-5"}, Outcome{Error: "@bad"})
	objects := outcomesOf(Outcome{Result: map[string]any{"kind": " +1 a"}},
		Outcome{Result: map[string]any{}}, Outcome{Error: "no"})
	for _, c := range []struct {
		format   Format
		outcomes Outcomes
		want     string
	}{
		{CSV, texts, "\ufeffid;Error;result;error_2\n007;=A1;'=HYPERLINK(1);\n2;\"5\"\" disk\";-5;\n3;;;'@bad\n"},
		{TSV, objects, "\ufeffid\tError\tresult.kind\terror_2\n007\t=A1\t' +1 a\t\n"},
		{JSONLines, texts, `{"id":"007","Error":"=A1","result":"=HYPERLINK(1)","error_2":null}` + "\n"},
	} {
		var got strings.Builder
		if err := rows.Write(&got, c.format, c.outcomes); err != nil || !strings.HasPrefix(got.String(), c.want) {
			t.Errorf("%s: got %q and the error %v, want it to start with %q", c.format, &got, err, c.want)
		}
	}
}

func TestAnOutputThatChangedDuringTheRunIsKept(t *testing.T) {
	rows := Table{Rows: []any{"a"}}
	outcomes := outcomesOf(Outcome{Result: "b"})
	path := filepath.Join(t.TempDir(), "out.json")
	began := time.Now().Add(-time.Hour)
	for range 2 {
		if got, err := rows.Save(path, outcomes, began.After, "run-1"); got != path || err != nil {
			t.Fatalf("got %s and the error %v, want %s", got, err, path)
		}
	}
	_ = os.WriteFile(path, []byte("mine"), 0o600)
	got, err := rows.Save(path, outcomes, began.After, "run-1")
	if kept, _ := os.ReadFile(path); filepath.Base(got) != "out.run-1.json" || string(kept) != "mine" || err != nil {
		t.Errorf("got %s, %q and the error %v, want out.run-1.json beside the user's file", got, kept, err)
	}
}
