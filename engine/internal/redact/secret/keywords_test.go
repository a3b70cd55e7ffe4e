package secret

import (
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
)

// writeMatch writes a random text that an expression matches, or nearly so.
func writeMatch(text *strings.Builder, expression *syntax.Regexp, random *rand.Rand) {
	repeat := func(least, most int) {
		for range least + random.IntN(min(most-least, 40)+1) {
			writeMatch(text, expression.Sub[0], random)
		}
	}
	switch expression.Op {
	case syntax.OpLiteral:
		text.WriteString(string(expression.Rune))
	case syntax.OpCharClass:
		text.WriteRune(letterOf(expression.Rune, random))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteRune(letterOf([]rune{' ', '~'}, random))
	case syntax.OpAlternate:
		writeMatch(text, expression.Sub[random.IntN(len(expression.Sub))], random)
	case syntax.OpQuest:
		repeat(0, 1)
	case syntax.OpStar, syntax.OpPlus:
		repeat(1, 12)
	case syntax.OpRepeat:
		repeat(expression.Min, max(expression.Max, expression.Min))
	default:
		for _, part := range expression.Sub {
			writeMatch(text, part, random)
		}
	}
}

// letterOf picks an ASCII character from the ranges of a class.
func letterOf(ranges []rune, random *rand.Rand) rune {
	var letters []rune
	for pair := range slices.Chunk(ranges, 2) {
		for letter := pair[0]; letter <= min(pair[1], '~'); letter++ {
			letters = append(letters, letter)
		}
	}
	return letters[random.IntN(len(letters))]
}

func TestReadingOnlyRoundKeywordsMissesNothingThatARuleFindsInTheWholeText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	found := 0
	for _, r := range rules() {
		expression, err := syntax.Parse(r.Regex, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		for range 12 {
			var text strings.Builder
			text.WriteString("A key 0f some kind, and then " + strings.Repeat("more ", random.IntN(20)))
			writeMatch(&text, expression, random)
			text.WriteString("\nand the end")

			masked := Mask(text.String(), Mark)
			for _, groups := range pattern(r.Regex).FindAllStringSubmatch(text.String(), -1) {
				if secret := r.secretOf(groups); secret != "" && r.hasKeywordIn(strings.ToLower(text.String())) {
					found++
					if strings.Contains(masked, secret) {
						t.Errorf("%s: got %q, want %q masked", r.ID, masked, secret)
					}
				}
			}
		}
	}
	if found < 5*len(rules()) {
		t.Errorf("got %d secrets for %d rules, want five for each", found, len(rules()))
	}
}
