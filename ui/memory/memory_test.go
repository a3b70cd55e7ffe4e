package memory

import (
	"cmp"
	"testing"

	"mimir/engine/api"
)

func TestTheFirstHeadingOfAnEditedNoteIsItsTitle(t *testing.T) {
	for _, test := range []struct {
		record                   api.Record
		document, title, content string
	}{
		{api.Record{Kind: api.KindNote}, "# New\nbody\n", "New", "body"},
		{api.Record{Kind: api.KindNote}, "body\n# Later", "", "body\n# Later"},
		{api.Record{Kind: api.KindPrompt}, "# New\nbody", "", "# New\nbody"},
	} {
		edit := editFromDocument(test.record, test.document)
		if got := *cmp.Or(edit.Title, new("")); got != test.title {
			t.Errorf("%q: got the title %q, want %q", test.document, got, test.title)
		}
		if got := *edit.Content; got != test.content {
			t.Errorf("%q: got the content %q, want %q", test.document, got, test.content)
		}
	}
}

func TestBreadcrumbsNameTheLastThreeRecordsPassed(t *testing.T) {
	for _, test := range []struct {
		trail []int64
		want  string
	}{
		{nil, ""},
		{[]int64{2}, "#1 › "},
		{[]int64{2, 3, 4, 5}, "#2 › #3 › #4 › "},
	} {
		if got := breadcrumbs(1, test.trail); got != test.want {
			t.Errorf("%v: got %q, want %q", test.trail, got, test.want)
		}
	}
}

func TestASnippetIsCutSoThatItsMatchIsInView(t *testing.T) {
	const snippet = "one two three four five"
	for word, want := range map[string]string{"three": snippet, "five": "…four five", "six": snippet} {
		if got := fromFirstMatch(snippet, []string{word}, 10); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
