package session

import "testing"

func TestOnlyAnEmptyInputBoxForAPromptPassesThePromptTest(t *testing.T) {
	for _, c := range []struct {
		name, promptSigns, screen string
		want                      bool
	}{
		{"between rules", "❯>", "── a name ──\n❯\u00a0⟦⟧\n────", true},
		{"in a border", ">*", "╭────────╮\n│ > ⟦⟧   │\n╰────────╯", true},
		{"with no sign", "", "────\n⟦⟧\n────", true},
		{"beside a sidebar", "┃", "  ┃          Context\n  ┃  ⟦⟧          12 tokens\n  ┃", true},
		{"in shell mode", ">*", "▄▄▄▄\n ! ⟦⟧\n▀▀▀▀", false},
		{"in shell mode, with no sign", "", "────\n!⟦⟧\n────", false},
		{"in a search of the history", "❯>", "────\n❯ an old prompt\n────\n  no matching prompt: ⟦⟧\n", false},
		{"in a dialog", "┃", "  ┃\n  ┃                ⟦⟧\n  ┃", false},
		{"after a draft", "❯>", "────\n❯ draft⟦⟧\n────", false},
		{"before a draft", "❯>", "────\n❯ ⟦⟧draft\n────", false},
		{"above a draft", "┃", "  ┃\n  ┃  ⟦⟧\n  ┃  draft", false},
		{"below a draft", "", "────\ndraft\n⟦⟧\n────", false},
	} {
		if got := inputBoxWith(c.promptSigns, promptTest).MatchString(c.screen); got != c.want {
			t.Errorf("the test %s: got a match %v, want %v", c.name, got, c.want)
		}
	}
}
