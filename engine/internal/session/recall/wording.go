package recall

import "regexp"

// This file has what the wording of a question says beside its words. It knows only English, and costs other languages
// nothing.

// whenBonus is what an event gains by placing something in time, if the question asks when. A rare word is worth about
// 6.
const whenBonus = 2.0

var (
	asksWhen  = regexp.MustCompile(`(?i)^\s*(?:when|how long)\b`)
	tellsWhen = regexp.MustCompile(`(?i)\b(?:yesterday|today|tomorrow|tonight|ago|recently|` +
		`(?:last|next|this) (?:night|week|weekend|month|year|spring|summer|fall|autumn|winter|[a-z]+day))\b`)
	// framing only shapes a question, and its answer does not repeat it.
	framing = regexp.MustCompile(`(?i)\b(what|which) (?:kinds?|types?|sorts?) of\b`)
)

func withoutFraming(question string) string { return framing.ReplaceAllString(question, "$1") }

// answerBonus returns what a text gains by being of the kind that a question asks for.
func answerBonus(question string) func(text string) float64 {
	const readBytes = 1 << 10
	isAboutTime := asksWhen.MatchString(question)
	return func(text string) float64 {
		if isAboutTime && tellsWhen.MatchString(text[:min(len(text), readBytes)]) {
			return whenBonus
		}
		return 0
	}
}
