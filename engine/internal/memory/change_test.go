package memory

import (
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

var noteToEdit = store.Record{Kind: store.KindNote, Title: "t", Content: "a b a", Revision: 2}

func TestApplyEditChangesContent(t *testing.T) {
	for _, c := range []struct {
		name string
		edit api.RecordEdit
		want string
	}{
		{"new content", api.RecordEdit{Content: new(" c "), Revision: 2}, "c"},
		{"every match", api.RecordEdit{Find: "a", Replace: "x"}, "x b x"},
		{"another field", api.RecordEdit{Title: new("u")}, "a b a"},
	} {
		got, err := applyEdit(noteToEdit, c.edit)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		if got.Content != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got.Content, c.want)
		}
	}
}

func TestApplyEditRefuses(t *testing.T) {
	for _, c := range []struct {
		name     string
		edit     api.RecordEdit
		wantCode string
	}{
		{"an old revision", api.RecordEdit{Title: new("u"), Revision: 1}, api.CodeEditConflict},
		{"no field", api.RecordEdit{}, op.CodeInvalidParams},
		{"content with find", api.RecordEdit{Content: new("a"), Find: "a", Replace: "x"}, op.CodeInvalidParams},
		{"find in another case", api.RecordEdit{Find: "A"}, op.CodeInvalidParams},
		{"a blank title", api.RecordEdit{Title: new(" ")}, op.CodeInvalidParams},
		{"replacing everything with nothing", api.RecordEdit{Find: "a b a"}, op.CodeInvalidParams},
	} {
		if _, err := applyEdit(noteToEdit, c.edit); !op.HasCode(err, c.wantCode) {
			t.Errorf("%s: got the error %v, want the code %s", c.name, err, c.wantCode)
		}
	}
}
