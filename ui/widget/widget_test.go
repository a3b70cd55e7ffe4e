package widget

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

func TestTheCursorKeepsItsItemAndNoticesAnother(t *testing.T) {
	l := List[string]{ID: func(s string) string { return s }}
	l.Restart([]string{"a", "b"})
	l.Move(1)

	l.Replace([]string{"new", "a", "b"})
	if got, _ := l.Selected(); got != "b" {
		t.Errorf("got the cursor on %q, want b", got)
	}
	if l.JustChanged() {
		t.Error("got JustChanged while the cursor kept its item, want not")
	}

	l.Replace([]string{"new", "a", "c"})
	if !l.JustChanged() {
		t.Error("got no JustChanged after another item took the cursor, want it")
	}
}

func TestAPickerPrefersWhatStartsSoAndSaysWhenNothingMatches(t *testing.T) {
	s := &Shell{}
	s.Pick("Theme")([]Choice{{Name: "terminal"}, {Name: "mine"}})
	for _, step := range [][2]string{{"min", "▸ mine"}, {"zz", "Nothing matches."}} {
		s.Dialog.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(step[0])})
		if shown := ansi.Strip(s.Dialog.View(80, 24)); !strings.Contains(shown, step[1]) {
			t.Errorf("after %q, want %q:\n%s", step[0], step[1], shown)
		}
	}
}

func TestWrappingHidesNothing(t *testing.T) {
	text := "日本語のテキスト and a-very-long-hyphenated-word-" + strings.Repeat("x", 50) + " -- 🙂🙂 end"
	for width := 2; width < 40; width++ {
		lines := Wrap(text, width)
		for _, line := range lines {
			if ansi.StringWidth(line) > width {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
		if got := strings.ReplaceAll(strings.Join(lines, ""), " ", ""); got != strings.ReplaceAll(text, " ", "") {
			t.Errorf("at %d: %s", width, got)
		}
	}
}

func TestMarkdownAndCodeHideNoWord(t *testing.T) {
	const source = "# w1\n\nw2 **w3** `w4` [w5](w6 \"w7\") ![w8](w9) <w10> <http://w11> [w12][w13]\n\n" +
		"[w13]: w14 'w15'\n[w16]: w17\n\n<!-- w18 -->\n\n" +
		"> - w19\n>   1. w20\n\n```w21 w22\nw23 \"w24\" // w25\n```\n\n    w26\n\n" +
		"| w27 | w28 |\n|---|---|\n\nw29\n===\n<div>\nw30\n</div>"
	s := &Shell{}
	for _, drawn := range []string{s.Markdown(source, 30, []string{"w2"}), s.Code(source), s.Diff(source)} {
		for i := 1; i <= 30; i++ {
			if !regexp.MustCompile(fmt.Sprintf(`\bw%d\b`, i)).MatchString(ansi.Strip(drawn)) {
				t.Errorf("w%d is missing from:\n%s", i, drawn)
			}
		}
	}
}

func TestAPagerOfGrowingTextShowsWhatAFreshOneWould(t *testing.T) {
	var growing Pager
	s := &Shell{}
	var written strings.Builder
	for _, more := range []string{"one two three four", " five\n", "\nsix", " seven eight nine ten\nel", "even\n"} {
		written.WriteString(more)
		text := written.String()
		got := growing.Section(s, "x", text, true, 12, 4).Lines
		want := new(Pager).Section(s, "x", text, true, 12, 4).Lines
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestJoinedEmojiTakeTheSameCellsHoweverTheyAreCounted(t *testing.T) {
	const line = "a 👩‍👩‍👧 b ❤️ c 🇯🇵 d 👍🏽 e 1️⃣ 接続|"
	drawn := simplifyEmoji(line)
	want := ansi.StringWidth(line)
	if got := ansi.StringWidth(drawn); got != want {
		t.Errorf("%q counted by graphemes: got %d cells, want %d", drawn, got, want)
	}
	if got := ansi.StringWidthWc(drawn); got != want {
		t.Errorf("%q counted by characters: got %d cells, want %d", drawn, got, want)
	}
	if strings.ContainsFunc(drawn, isEmojiModifier) {
		t.Errorf("got %q, want no modifier in it", drawn)
	}
}

func TestAMarkdownTableIsDrawnAndHidesNoCell(t *testing.T) {
	const table = "| Item | Price |\n|---|--:|\n| Tea and `cake` | 4 |\n"
	for _, c := range []struct {
		source string
		width  int
		want   string
	}{
		{table, 40, "Item         │ Price\n─────────────┼──────\nTea and cake │     4"},
		{table, 16, "Item     │ Price\n─────────┼──────\nTea and  │     4\ncake     │"},
		{table, 12, "Item: Tea\nand cake\nPrice: 4"},
		{table + "| a | b | secret |", 40, "| Item | Price |\n|---|--:|\n| Tea and cake | 4 |\n| a | b | secret |"},
	} {
		if got := ansi.Strip((&Shell{}).Markdown(c.source, c.width, nil)); got != c.want {
			t.Errorf("%q in %d cells: got\n%s\nwant\n%s", c.source, c.width, got, c.want)
		}
	}
}

func TestAWrappedLineGoesOnUnderItsText(t *testing.T) {
	for line, want := range map[string]string{
		"one two three four":             "one two\nthree four",
		"\x1b[32m+ one two three\x1b[0m": "+ one two\n  three",
		"   7 one two three":             "   7 one\n     two\n     three",
	} {
		if got := ansi.Strip(strings.Join(WrapHanging(line, 10), "\n")); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
