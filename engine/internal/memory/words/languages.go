package words

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/irish"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
)

// language is a language whose stems are forms. English and Russian are not among them: their stems are the terms.
type language struct {
	script *unicode.RangeTable
	stem   func(*snowballstem.Env) bool
	// respell, unless it is nil, evens out what the stemmer does not. It is given a word in lower case.
	respell func(word string) string
	// letters are those beyond ASCII that the language uses.
	letters string
	// commonWords are frequent in the language, and rare in English and in code.
	commonWords string
	// compounds says that the language writes compound nouns as one word.
	compounds bool
}

var languages = []language{
	{script: unicode.Arabic, stem: arabic.Stem, respell: withoutArabicArticle},
	{script: unicode.Tamil, stem: tamil.Stem},
	{
		script: unicode.Latin, stem: danish.Stem, letters: "æøå", compounds: true,
		commonWords: "og er til af på ikke det den med som har skal fra kan en et vi blev efter",
	},
	{
		script: unicode.Latin, stem: dutch.Stem, letters: "ëï", compounds: true,
		commonWords: "de het een van en niet voor op dat zijn wordt worden naar bij te ook moet aan",
	},
	{
		script: unicode.Latin, stem: finnish.Stem, letters: "äö", compounds: true,
		commonWords: "ja ei ovat oli että kun tai myös mutta jos joka tämä ole nyt",
	},
	{
		script: unicode.Latin, stem: french.Stem, letters: "àâçéèêëîïôùûœ",
		commonWords: "le la les de des du un une et est sont dans pour pas que qui sur avec au aux nous en",
	},
	{
		script: unicode.Latin, stem: german.Stem, respell: umlauts.Replace, letters: "äöüß", compounds: true,
		commonWords: "der die das den dem des ein eine einen und ist sind nicht mit für auf von zu wird werden wir im " +
			"bei nach aus zur zum wurde",
	},
	{
		script: unicode.Latin, stem: hungarian.Stem, letters: "áéíóöőúüű", compounds: true,
		commonWords: "az és nem egy hogy van meg csak már kell vagy volt ez minden után",
	},
	{
		script: unicode.Latin, stem: irish.Stem, letters: "áéíóú",
		commonWords: "agus na ar tá ag le sa ní bhí leis chun níl",
	},
	{
		script: unicode.Latin, stem: italian.Stem, letters: "àèéìòù",
		commonWords: "il lo la le gli di del della dei che è e un una con non sono nel nella al alla da si",
	},
	{
		script: unicode.Latin, stem: norwegian.Stem, letters: "æøå", compounds: true,
		commonWords: "og er til av på ikke det den med som har skal fra kan en et vi ble etter",
	},
	{
		script: unicode.Latin, stem: portuguese.Stem, respell: withPortugueseSingular, letters: "áàâãçéêíóôõú",
		commonWords: "o os de da das dos que não para com um uma em é são foi na ao por e se",
	},
	{
		script: unicode.Latin, stem: romanian.Stem, respell: cedillas.Replace, letters: "ăâîșțşţ",
		commonWords: "și şi în de la cu pe este sunt nu un o pentru din să se",
	},
	{
		script: unicode.Latin, stem: spanish.Stem, letters: "áéíóúüñ",
		commonWords: "el la los las de del que y en un una es por para con se al está lo",
	},
	{
		script: unicode.Latin, stem: swedish.Stem, letters: "åäö", compounds: true,
		commonWords: "och är att av på inte det den med som har ska från kan en ett vi för",
	},
	{
		script: unicode.Latin, stem: turkish.Stem, letters: "çğıöşü",
		commonWords: "ve bir bu için ile de da değil olarak sonra gibi daha çok ama yok veya",
	},
}

// The replacer tries its pairs in order, so the first three keep the "ue" of "Quelle", "neue" and "dauern".
var umlauts = strings.NewReplacer("que", "que", "eue", "eue", "aue", "aue", "ae", "ä", "oe", "ö", "ue", "ü")

// cedillas has the letters that the Romanian stemmer expects in place of those with a comma below.
var cedillas = strings.NewReplacer("ș", "ş", "ț", "ţ")

// withPortugueseSingular gives "conexões" and "conexao" the ending of "conexão".
func withPortugueseSingular(word string) string {
	for _, ending := range []string{"ões", "ães", "ãos", "oes", "ao"} {
		if start, found := strings.CutSuffix(word, ending); found {
			return start + "ão"
		}
	}
	return word
}

// withoutArabicArticle drops the article, with any conjunction or preposition that is joined to it.
func withoutArabicArticle(word string) string {
	const shortestNoun = 2
	for _, article := range []string{"وبال", "وال", "بال", "كال", "فال", "ولل", "ال", "لل"} {
		if noun, found := strings.CutPrefix(word, article); found && utf8.RuneCountInString(noun) >= shortestNoun {
			return noun
		}
	}
	return word
}

// Languages is a set of languages. Each bit stands for the language with that index.
type Languages uint32

func languagesWhere(test func(language) bool) (set Languages) {
	for i, l := range languages {
		if test(l) {
			set |= 1 << i
		}
	}
	return set
}

func (set Languages) has(index int) bool { return set&(1<<index) != 0 }

var (
	everyLanguage        = languagesWhere(func(language) bool { return true })
	compoundingLanguages = languagesWhere(func(l language) bool { return l.compounds })
)

// englishBit stands for English in languagesOfCommonWord.
var englishBit Languages = 1 << len(languages)

var languagesOfCommonWord = func() map[string]Languages {
	sets := map[string]Languages{}
	for i, l := range languages {
		for word := range strings.FieldsSeq(l.commonWords) {
			sets[word] |= 1 << i
		}
	}
	const english = "the and to of is are for with that this from it not be by at or you my use has have"
	for word := range strings.FieldsSeq(english) {
		sets[word] |= englishBit
	}
	return sets
}()

const (
	// sampledBytes is how much of each part LanguagesOf reads.
	sampledBytes = 16 << 10
	// A text of up to shortTextWords words may well have no common word. A longer one is code or data.
	shortTextWords = 12
)

// LanguagesOf returns the languages that the parts of a text may be in, going by their common words. A short text with
// no such word may be in any. The stems of a wrong language do little harm, so a doubtful language is included.
func LanguagesOf(parts ...string) Languages {
	counts, total := countCommonWords(parts)
	english := counts[len(languages)]
	mostForeign := slices.Max(counts[:len(languages)])
	if english+mostForeign == 0 && total <= shortTextWords {
		return everyLanguage
	}
	var likely Languages
	for i, count := range counts[:len(languages)] {
		standsOut := 4*count > english && 50*count > total
		if standsOut && 2*count > mostForeign {
			likely |= 1 << i
		}
	}
	return likely
}

// countCommonWords counts the common words of each language, and last those of English. It also counts all words.
func countCommonWords(parts []string) (counts []int, total int) {
	counts = make([]int, len(languages)+1)
	for _, part := range parts {
		for field := range strings.FieldsSeq(part[:min(len(part), sampledBytes)]) {
			set := languagesOfCommonWord[strings.ToLower(strings.TrimRight(field, ".,;:!?"))]
			for i := 0; set>>i != 0; i++ {
				if set.has(i) {
					counts[i]++
				}
			}
			total++
		}
	}
	return counts, total
}

// languagesOfLetters returns the languages that have all the letters of a word in lower case. It returns none for a
// word in ASCII, which says nothing.
func languagesOfLetters(word string) Languages {
	if isASCII(word) {
		return 0
	}
	first, _ := utf8.DecodeRuneInString(word)
	return languagesWhere(func(l language) bool {
		isForeign := func(r rune) bool { return r >= utf8.RuneSelf && !strings.ContainsRune(l.letters, r) }
		return unicode.Is(l.script, first) && (l.script != unicode.Latin || !strings.ContainsFunc(word, isForeign))
	})
}

func isASCII(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf })
}
