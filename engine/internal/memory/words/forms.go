package words

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"golang.org/x/text/unicode/norm"
)

// A form is a second term for a word: its stem in a language other than English, or a tail of a compound. A text is
// indexed with the forms of the languages that it seems to be in. A query is too short to tell, so it asks for the
// forms of every language. English text has no forms, and so no foreign stemmer confuses its words.

// No word starts with any of these marks.
const (
	// ExtrasMark stands between a text's terms in their order, and the terms that have no place in that order.
	ExtrasMark = "§"
	stemMark   = "~"
	tailMark   = "^"
)

const (
	// minFormLetters is the length of the shortest word that has forms, and of the shortest stem.
	minFormLetters = 3
	// A compound's parts have at least minPartLetters. Of a tail, only the first maxTailLetters are kept.
	minPartLetters = 4
	maxTailLetters = 10
	// A word of longWordLetters is taken for a compound in any text, since English has next to none so long.
	longWordLetters = 16
	// A text that may be in any language is most often English, where "port" must not find "passport".
	doubtfulCompoundLetters = 10
)

// Forms returns the forms under which a word of a text is indexed. The word is as it is written, and likely has the
// languages of the text. The caller must not change the result.
func Forms(written string, likely Languages) []string {
	if likely == 0 && len(written) < longWordLetters && isASCII(written) {
		return nil
	}
	key := formsKey{written: written, likely: likely}
	cachedForms.Lock()
	defer cachedForms.Unlock()
	forms, isKnown := cachedForms.known[key]
	if !isKnown {
		if len(cachedForms.known) >= maxCachedForms {
			clear(cachedForms.known)
		}
		key.written = strings.Clone(written) // or the cache would hold on to the whole text
		forms = formsOf(key.written, likely)
		cachedForms.known[key] = forms
	}
	return forms
}

type formsKey struct {
	written string
	likely  Languages
}

var cachedForms = struct {
	sync.Mutex
	known map[formsKey][]string
}{known: map[formsKey][]string{}}

const maxCachedForms = 1 << 14

func formsOf(written string, likely Languages) (forms []string) {
	word := lowerCase(written)
	letters := utf8.RuneCountInString(word)
	mayBeCompound := likely != everyLanguage || letters >= doubtfulCompoundLetters
	byLetters := languagesOfLetters(word)
	if likely&byLetters == 0 { // a foreign word, or a text whose language was not told
		likely |= byLetters
	}
	if letters >= longWordLetters && likely&compoundingLanguages == 0 {
		likely |= compoundingLanguages
	}

	for _, stem := range stemsIn(word, likely) {
		forms = append(forms, stemMark+stem)
	}
	if len(forms) > 0 && mayBeCompound && likely&compoundingLanguages != 0 {
		forms = append(forms, tailsOf(word)...)
	}
	return forms
}

// lowerCase keeps a word's accents, which the stemmers need.
func lowerCase(written string) string {
	return strings.ToLower(norm.NFC.String(written))
}

// stemsIn returns the distinct stems that a word has in those of some languages that are written in its script.
func stemsIn(word string, set Languages) (stems []string) {
	first, _ := utf8.DecodeRuneInString(word)
	if utf8.RuneCountInString(word) < minFormLetters || len(word) > maxTermBytes {
		return nil
	}
	for i, l := range languages {
		if !set.has(i) || !unicode.Is(l.script, first) {
			continue
		}
		stem := l.stemOf(word)
		if utf8.RuneCountInString(stem) >= minFormLetters && !slices.Contains(stems, stem) {
			stems = append(stems, stem)
		}
	}
	return stems
}

func (l language) stemOf(word string) string {
	if l.respell != nil {
		word = l.respell(word)
	}
	env := snowballstem.NewEnv(word)
	l.stem(env)
	return fold(env.Current())
}

// tailsOf returns each end of a compound that could begin with one of its parts, and the whole. With no dictionary,
// that is every end which leaves room for a part before it.
func tailsOf(word string) (tails []string) {
	letters := []rune(fold(umlauts.Replace(word)))
	if len(letters) < 2*minPartLetters {
		return nil
	}
	for start := 0; start+minPartLetters <= len(letters); start++ {
		if start == 0 || start >= minPartLetters-1 {
			tails = append(tails, tailMark+string(letters[start:min(start+maxTailLetters, len(letters))]))
		}
	}
	return tails
}

// Alternatives is what else a word of a query may be indexed under.
type Alternatives struct {
	// Terms has the word's stems in every language, and the terms of its other spellings and names.
	Terms []string
	// TailPrefix, unless it is empty, starts the tails of the compounds that have the word as a part.
	TailPrefix string
}

// AlternativesOf returns the alternatives for a word of a query, which is given as it is written too.
func AlternativesOf(written string, token Token) (a Alternatives) {
	a.Terms = slices.Clone(otherNames[token.Term])
	if token.Extra || Unspaced(token.Term) {
		return a
	}
	word := lowerCase(written)
	for _, stem := range stemsIn(word, everyLanguage) {
		a.Terms = append(a.Terms, stemMark+stem)
	}
	if spelledOut := umlautsSpelledOut.Replace(word); spelledOut != word {
		a.Terms = append(a.Terms, stem(fold(spelledOut)))
	}
	a.TailPrefix = tailPrefixOf(word)
	return a
}

var umlautsSpelledOut = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue")

// tailPrefixOf returns the start of the tails that begin with a word in any of its forms.
func tailPrefixOf(word string) string {
	part := []rune(fold(umlauts.Replace(word)))
	// A stemmer of another language may cut deep into a word, and most of the word must be left.
	shortest := max(minPartLetters, len(part)-longestEnding, len(part)*2/3)
	stems := stemsIn(word, compoundingLanguages)
	if len(part) < minPartLetters || len(stems) == 0 {
		return ""
	}
	for _, stem := range stems {
		length := utf8.RuneCountInString(stem)
		if length >= shortest && strings.HasPrefix(string(part), stem) {
			part = part[:length]
		}
	}
	return tailMark + string(part[:min(len(part), maxTailLetters)])
}

// longestEnding is that of "Verbindungen".
const longestEnding = 5

// PartsOf returns the forms of the words that a compound may begin or end with. They find a text that has the words
// apart. A word that is too short for a compound has none.
func PartsOf(written string) (forms []string) {
	const shortestPart = minPartLetters + 1 // shorter ones are found in too many words by chance
	letters := []rune(lowerCase(written))
	for cut := minPartLetters; cut <= len(letters)-minPartLetters && len(letters) <= maxTermBytes; cut++ {
		for _, part := range [][]rune{letters[:cut], letters[cut:]} {
			if len(part) < shortestPart {
				continue
			}
			for _, stem := range stemsIn(string(part), compoundingLanguages) {
				forms = append(forms, stemMark+stem)
			}
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// IsWord reports whether a stored term stands for a word as it was written: it is no form, and no mark.
func IsWord(term string) bool {
	return !strings.HasPrefix(term, stemMark) && !strings.HasPrefix(term, tailMark) && term != ExtrasMark
}

// HasForms reports whether any of some space-separated terms is a form.
func HasForms(terms string) bool { return strings.Contains(terms, stemMark) }

// otherNames has, for the term of a name, the terms of the other names of the same thing.
var otherNames = func() map[string][]string {
	others := map[string][]string{}
	for group := range strings.FieldsSeq(`
		kubernetes/k8s postgres/postgresql javascript/js typescript/ts mongodb/mongo database/db repository/repo
		internationalization/i18n localization/l10n accessibility/a11y`) {
		name, otherName, _ := strings.Cut(group, "/")
		others[stem(name)] = []string{stem(otherName)}
		others[stem(otherName)] = []string{stem(name)}
	}
	return others
}()
