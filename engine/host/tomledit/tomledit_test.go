package tomledit

import (
	"errors"
	"testing"
)

func TestSetString(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{name: "empty file", want: "model = \"b\"\n"},
		{name: "comment after the value", text: "model = 'a' # why\n", want: "model = \"b\" # why\n"},
		{name: "other letter case", text: "MODEL = \"a\"\n", want: "model = \"b\"\n"},
		{name: "no final line end", text: "x = 1", want: "x = 1\nmodel = \"b\"\n"},
		{name: "nan elsewhere", text: "x = nan\n", want: "x = nan\nmodel = \"b\"\n"},
		{
			name: "same key in a table",
			text: "x = 1\n\n# desk\n[t]\nmodel = \"a\"\n",
			want: "x = 1\nmodel = \"b\"\n\n# desk\n[t]\nmodel = \"a\"\n",
		},
	} {
		got, err := SetString(c.text, "model", "b")
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSetStringRefusesAnUnsafeEdit(t *testing.T) {
	for _, text := range []string{"model = 5\n", "model = \"\"\"a\"\"\"\n", "notify = '''\nmodel = \"a\"\n'''\n"} {
		if got, err := SetString(text, "model", "b"); !errors.Is(err, ErrLayout) {
			t.Errorf("%q: got %q and %v, want ErrLayout", text, got, err)
		}
	}
}

func TestSectionSet(t *testing.T) {
	values := Table{"k": "new", "tools": Table{"a": Table{"on": true}}}
	const body = "k = 'new'\n\n[p.n.tools.a]\non = true\n"
	const byHand = "[p.n]\nk   = \"new\"\ntools.a.on = true\n"
	for _, c := range []struct{ name, text, want string }{
		{name: "empty file", want: "[p.n]\n" + body},
		{name: "added at the end", text: "[p.other]\nk = 1\n", want: "[p.other]\nk = 1\n\n[p.n]\n" + body},
		{name: "same values", text: byHand, want: byHand},
		{
			name: "comments",
			text: "# above\n[p.\"n\"]\nk = 'old' # inside\n\n# next\n[q]\n",
			want: "# above\n[p.n]\n# inside\n" + body + "\n# next\n[q]\n",
		},
	} {
		got, err := Section{Parent: "p", Name: "n"}.Set(c.text, values)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSectionRemove(t *testing.T) {
	for _, c := range []struct {
		text, want string
		wantErr    error
	}{
		{text: "x = 1\n", want: "x = 1\n"},
		{text: "x = 1\n\n[p.n]\nk = 1\n[p.n.sub]\nk = 2\n", want: "x = 1\n"},
		{text: "[p.n]\nk = 1\n# next\n[p.next]\n", want: "# next\n[p.next]\n"},
		{text: "p = { n = { k = 1 } }\n", wantErr: ErrLayout},
		{text: "p.n.k = 1\n", wantErr: ErrLayout},
	} {
		got, err := Section{Parent: "p", Name: "n"}.Remove(c.text)
		if !errors.Is(err, c.wantErr) {
			t.Errorf("%q: got error %v, want %v", c.text, err, c.wantErr)
		}
		if got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}
