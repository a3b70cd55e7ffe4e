package edit

import "testing"

func TestAJSONEditFollowsTheFilesLayoutAndCanBeUndone(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{name: "one line", text: `{"a": 1}`, want: `{"a": 1, "b": 2}`},
		{name: "tabs", text: "{\n\t\"a\": 1\n}", want: "{\n\t\"a\": 1,\n\t\"b\": 2\n}"},
		{name: "trailing comma", text: "{\n  \"a\": 1,\n}", want: "{\n  \"a\": 1,\n  \"b\": 2,\n}"},
		{name: "comment", text: "{\n  \"a\": 1 // why\n}", want: "{\n  \"a\": 1, // why\n  \"b\": 2\n}"},
		{name: "empty", text: "{}", want: "{\n  \"b\": 2\n}"},
	} {
		root, err := parseObject(c.text)
		if err != nil {
			t.Fatal(err)
		}
		root.Set("b", 2)
		if got := root.syntax.String(); got != c.want {
			t.Errorf("%s: after Set got %q, want %q", c.name, got, c.want)
		}
		root.Drop(func(entry Entry) bool { return entry.HasName("b") })
		if got := root.syntax.String(); got != c.text {
			t.Errorf("%s: after Drop got %q, want %q", c.name, got, c.text)
		}
	}
}
