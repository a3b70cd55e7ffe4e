package store

import (
	"slices"
	"testing"
)

func TestRedactionHasClassifiedEveryColumnOfText(t *testing.T) {
	s := openStore(t, t.TempDir())
	inSchema, err := queryAll(t.Context(), s, oneColumn[string], `
		SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' AND upper(c.type) NOT IN ('INTEGER', 'REAL', 'BLOB')`)
	if err != nil {
		t.Fatal(err)
	}
	if len(inSchema) == 0 {
		t.Fatal("got no columns of text in the schema, want some")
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
