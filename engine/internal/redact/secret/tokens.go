package secret

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// minTokenBytes is shorter than any provider's token.
const minTokenBytes = 16

// privateKey matches a whole key in PEM form, also inside a JSON string. Its body can hold no shell syntax, so
// that masking it hides no command.
var privateKey = regexp.MustCompile(
	`-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----[\w\s+/=:,.\\-]{64,}?KEY(?: BLOCK)?-----`)

// token is where a text holds a provider's token, and the id of the rule that matched.
type token struct {
	Span
	rule string
}

// findTokens uses only the exact rules: those for tokens whose own prefix says what they are. It does not guess
// from the words around a value, so it suits text that must otherwise be kept as it is.
func findTokens(text string) []token {
	var tokens []token
	if strings.Contains(text, "PRIVATE KEY") {
		for _, match := range privateKey.FindAllStringIndex(text, -1) {
			tokens = append(tokens, token{Span: Span{Start: match[0], End: match[1]}, rule: "private-key"})
		}
	}
	for candidate := range candidates(text) {
		tokens = append(tokens, tokensInWord(text[candidate.Start:candidate.End], candidate.Start)...)
	}
	return tokens
}

// tokensInWord finds the tokens in a word that starts at offset in its text.
func tokensInWord(word string, offset int) []token {
	var tokens []token
	lower := strings.ToLower(word)
	for _, r := range rules() {
		if strings.Contains(r.ID, "generic") || !r.hasKeywordIn(lower) {
			continue
		}
		for _, groups := range pattern(r.Regex).FindAllStringSubmatch(word, -1) {
			secret := r.secretOf(groups)
			if len(secret) >= minTokenBytes && r.hasKeywordIn(strings.ToLower(secret)) && looksRandom(secret) {
				start := offset + strings.Index(word, secret)
				tokens = append(tokens, token{Span: Span{Start: start, End: start + len(secret)}, rule: r.ID})
			}
		}
	}
	return tokens
}

func (r rule) hasKeywordIn(lower string) bool {
	return slices.ContainsFunc(r.Keywords, func(keyword string) bool { return strings.Contains(lower, keyword) })
}

// candidates yields the words that could hold a token, without any punctuation at their end.
func candidates(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for start := 0; start < len(text); start++ {
			if text[start] == '\\' { // the n of \n is no part of the word after it
				start++
				continue
			}
			end := start
			for end < len(text) && isTokenByte(text[end]) {
				end++
			}
			word := strings.TrimRight(text[start:end], ".:")
			if len(word) >= minTokenBytes && looksRandom(word) {
				if !yield(Span{Start: start, End: start + len(word)}) {
					return
				}
			}
			start = max(start, end-1)
		}
	}
}

func isTokenByte(b byte) bool {
	isAlphanumeric := ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z') || ('0' <= b && b <= '9')
	return isAlphanumeric || strings.IndexByte("_-./+=:~", b) >= 0
}

// looksRandom tells a token from a long name, which has no digits and few capitals.
func looksRandom(word string) bool {
	capitals := 0
	for i := range len(word) {
		if '0' <= word[i] && word[i] <= '9' {
			return true
		}
		if 'A' <= word[i] && word[i] <= 'Z' {
			capitals++
		}
	}
	return capitals > len(word)/4
}

func tokenSpans(text string) []Span {
	var spans []Span
	for _, found := range findTokens(text) {
		spans = append(spans, found.Span)
	}
	return spans
}

// WithoutPrivateKeys returns a text with a Mark in place of each private key in PEM form.
func WithoutPrivateKeys(text string) string {
	if !strings.Contains(text, "PRIVATE KEY") {
		return text
	}
	return privateKey.ReplaceAllLiteralString(text, Mark)
}

// WithoutTokens returns a text with a Mark in place of each provider's token.
func WithoutTokens(text string) string { return Erase(text, tokenSpans(text)) }
