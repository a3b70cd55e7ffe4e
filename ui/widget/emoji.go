package widget

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// regionalA is the first of the 26 regional indicators. Two of them make a flag.
const regionalA = 0x1f1e6

func isRegionalIndicator(r rune) bool { return regionalA <= r && r < regionalA+26 }

// isEmojiModifier reports whether a character changes the emoji before it. Terminals disagree on the resulting width.
func isEmojiModifier(r rune) bool {
	const joiner, emojiStyle, keycap = '\u200d', '\ufe0f', '\u20e3'
	isSkinTone := 0x1f3fb <= r && r <= 0x1f3ff
	isTag := 0xe0020 <= r && r <= 0xe007f
	return r == joiner || r == emojiStyle || r == keycap || isSkinTone || isTag || isRegionalIndicator(r)
}

// simplifyEmoji draws a joined emoji as its first part and a flag as its letters, in
// the cells that were counted for it, so that no terminal moves a border.
func simplifyEmoji(line string) string {
	if !strings.ContainsFunc(line, isEmojiModifier) {
		return line
	}
	var drawn strings.Builder
	state := byte(0)
	for line != "" {
		cluster, width, _, nextState := ansi.DecodeSequence(line, state, nil)
		if width > 0 { // a keycap starts with a digit, which DecodeSequence takes alone
			cluster, width = ansi.FirstGraphemeCluster(line, ansi.GraphemeWidth)
		}
		line = line[len(cluster):]
		state = nextState

		if strings.ContainsFunc(cluster, isEmojiModifier) {
			cluster = Fit(simplifyCluster([]rune(cluster)), width)
		}
		drawn.WriteString(cluster)
	}
	return drawn.String()
}

func simplifyCluster(runes []rune) string {
	switch {
	case isRegionalIndicator(runes[0]):
		return strings.Map(func(r rune) rune { return r - regionalA + 'A' }, string(runes[:min(len(runes), 2)]))
	case isEmojiModifier(runes[0]):
		return ""
	}
	return string(runes[0])
}
