package store

import (
	"slices"
	"testing"
)

func TestRedactionHasClassifiedEveryColumnOfText(t *testing.T) {
	s, err := Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	inSchema, err := all(t.Context(), s, itself[string], `
		SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' AND upper(c.type) NOT IN ('INTEGER', 'REAL', 'BLOB')`)
	if err != nil || len(inSchema) == 0 {
		t.Fatalf("got the columns %v and the error %v", inSchema, err)
	}
	var classified []string
	for _, column := range Columns() {
		classified = append(classified, column.Table+"."+column.Name)
	}
	for _, name := range inSchema {
		if !slices.Contains(classified, name) {
			t.Errorf("%s can hold text, and Columns does not say how redaction treats it", name)
		}
	}
	for _, name := range classified {
		if !slices.Contains(inSchema, name) {
			t.Errorf("Columns lists %s, which is no column of text", name)
		}
	}
}
