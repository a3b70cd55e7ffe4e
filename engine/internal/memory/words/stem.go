package words

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
)

// stems caches recent stems, since a few thousand words make up most text.
var stems = struct {
	sync.Mutex
	known map[string]string
}{known: map[string]string{}}

const maxCachedStems = 1 << 16

func stem(word string) string {
	if len(word) == 1 || word[0] <= '9' { // single letters and numbers, which are much of source code
		return word
	}
	stems.Lock()
	defer stems.Unlock()
	term, known := stems.known[word]
	if !known {
		if len(stems.known) >= maxCachedStems {
			clear(stems.known)
		}
		word = strings.Clone(word) // or the cache would hold on to the whole text
		term = stemOf(word)
		stems.known[word] = term
	}
	return term
}

func stemOf(word string) string {
	if base, found := irregular[word]; found {
		word = base
	}
	env := snowballstem.NewEnv(word)
	first, _ := utf8.DecodeRuneInString(word)
	switch {
	case first < utf8.RuneSelf && len(word) > 2:
		english.Stem(env)
		if term := env.Current(); !strings.ContainsAny(term, "aeiouy") && len(term) > 3 {
			return strings.TrimSuffix(term, "s") // the stemmer leaves the plural on JWTs and CDNs
		}
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	}
	return env.Current()
}

// irregular maps the English forms that no suffix rule reaches to their base.
var irregular = func() map[string]string {
	bases := map[string]string{}
	for group := range strings.FieldsSeq(`
		become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
		child/children choose/chose/chosen come/came dig/dug draw/drew/drawn drive/drove/driven eat/ate/eaten
		fall/fell/fallen feed/fed feel/felt fight/fought find/found fly/flew/flown foot/feet forget/forgot/forgotten
		freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes grow/grew/grown hang/hung hear/heard
		hide/hid/hidden hold/held index/indices keep/kept know/knew/known lead/led learn/learnt lose/lost make/made
		man/men mean/meant meet/met mouse/mice overwrite/overwrote/overwritten pay/paid person/people rebuild/rebuilt
		rewrite/rewrote/rewritten ride/rode/ridden run/ran say/said see/saw/seen seek/sought sell/sold send/sent
		shoot/shot show/shown sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood
		steal/stole/stolen stick/stuck swim/swam take/took/taken teach/taught tell/told think/thought throw/threw/thrown
		understand/understood wake/woke/woken wear/wore/worn win/won woman/women write/wrote/written`) {
		forms := strings.Split(group, "/")
		for _, form := range forms[1:] {
			bases[form] = forms[0]
		}
	}
	return bases
}()

// IsCommon reports whether a folded word is a stop word: one that says too little to search for beside other words.
func IsCommon(folded string) bool { return common[folded] }

var common = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		a about also am an and any are aren as at be because been being both but by can could couldn did didn do does
		doesn doing don done each for from had has have having he her hers him his how i if in into is isn it its just
		me might much many my no nor not of on or our ours she should so some such than that the their theirs them then
		there these they this those to too us very was wasn we were what when where whether which while who whom whose
		why will with would you your yours
		de del el en la las los por que un una y le les des du et est der das und ist и в на что как не`) {
		set[word] = true
	}
	return set
}()

// IsCommonTerm is IsCommon for a word's term.
func IsCommonTerm(term string) bool { return commonTerms[term] }

var commonTerms = func() map[string]bool {
	set := map[string]bool{}
	for word := range common {
		set[stemOf(word)] = true
	}
	return set
}()

// Participle returns the term of the word's "-ing" form. The word may already end in the "i" or "in" of that ending.
func Participle(folded string) string {
	if base, found := strings.CutSuffix(folded, "in"); found {
		return stem(base + "ing")
	}
	return stem(strings.TrimSuffix(folded, "i") + "ing")
}
