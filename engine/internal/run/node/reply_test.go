package node

import "testing"

func TestJSONIsFoundOnlyWhereThereIsNoDoubt(t *testing.T) {
	const object = `{"a":1}`
	block := func(language, body string) string { return "```" + language + "\n" + body + "\n```" }
	quotesFence := `{"a":"` + "```" + `"}`
	twoBlocks := "Either " + block("json", object) + " or " + block("json", `{"a":2}`)
	for answer, want := range map[string]string{
		block("json", object):                                object,
		"Sure.\n" + block("json", object) + "\nThat is all.": object,
		block("json", object) + "\n" + block("sh", "ls"):     object,
		"Here:\n" + block("json", quotesFence) + "\nDone.":   quotesFence,
		"Not " + object + " but something else.":             "Not " + object + " but something else.",
		twoBlocks:                                            twoBlocks,
	} {
		if got := jsonIn(answer, true); got != want {
			t.Errorf("%q: got %q, want %q", answer, got, want)
		}
	}
}
