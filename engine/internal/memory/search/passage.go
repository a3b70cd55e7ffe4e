package search

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/likeness"
	"mimir/engine/internal/memory/words"
	"mimir/store"
)

const (
	// readNoteBytes is how much of a note is read to see how the words of a question stand in it.
	readNoteBytes = 16 << 10
	// passageSlack is how many words a passage may have beyond the question's, apart from stop words.
	passageSlack = 2
	// splitNameCost is what a passage loses by having another word between two that the question has side by side:
	// "function argument names" does not answer "function names".
	splitNameCost = 0.2
)

// reading is how the words of a question stand in one note.
type reading struct {
	record store.Record
	// fit is the share of the question's weight that the best passage has, together with the title. A passage is a few
	// words of one sentence. titleFit is the share that the title has alone.
	fit, titleFit float64
	// covered has the words of the question that count towards fit.
	covered wordSet
	// hasNeighbours says that two neighbours of the question stand side by side, in either order.
	hasNeighbours bool
	// anywhere has the words that the title or the body has.
	anywhere wordSet
	// answer has the sentence with the best passage, or else the first.
	answer likeness.Statement
	// askedWeight is the weight of the words that the note has in questions of its own.
	askedWeight float64
}

func (r *reading) text() string { return r.answer.Title + "\n" + r.record.Content }

func (r *reading) answerTerms() likeness.Note {
	return likeness.Note{Title: joinTerms(termsOf(r.answer.Title, 0)), Body: joinTerms(termsOf(r.answer.Sentence, 0))}
}

// wordSet has a bit for each word of a query. A query that needs more bits is not read.
type wordSet uint64

const maxReadWords = 64

// noWord stands for a word of a text that the query does not have.
const noWord = -1

// sentence is the words of a sentence that are no stop words, each as its place in the query or as noWord.
type sentence struct {
	text  string
	words []int
}

// read finds a note's best passage.
func (q query) read(record store.Record) *reading {
	body := Body(record)
	body = body[:min(len(body), readNoteBytes)]
	title := record.Title[:min(len(record.Title), readNoteBytes)]
	likely := languagesOf(record, body)

	r := &reading{record: record, answer: likeness.FirstStatement(title, body)}
	var inTitle, asked wordSet
	for _, s := range q.sentences(title, likely) {
		inTitle |= setOf(s.words)
		r.hasNeighbours = r.hasNeighbours || hasNeighbours(s.words)
	}
	r.anywhere = inTitle
	r.covered = inTitle
	r.titleFit = q.shareOf(inTitle)
	r.fit = r.titleFit

	width := len(q.words) + passageSlack
	for _, s := range q.sentences(body, likely) {
		if strings.Contains(s.text[len(strings.TrimRight(s.text, sentenceClosers)):], "?") {
			asked |= setOf(s.words)
		}
		r.anywhere |= setOf(s.words)
		r.hasNeighbours = r.hasNeighbours || hasNeighbours(s.words)
		cost := 0.0
		if splitsName(s.words) {
			cost = splitNameCost
		}
		for first := range s.words {
			covered := inTitle | setOf(s.words[first:min(first+width, len(s.words))])
			if fit := q.shareOf(covered) - cost; fit >= r.fit && s.words[first] != noWord {
				r.fit = fit
				r.covered = covered
				r.answer.Sentence = s.text
			}
		}
	}
	r.askedWeight = q.weightOfSet(asked)
	return r
}

// sentenceClosers may follow the last word of a sentence.
const sentenceClosers = ".!?\"')]*”’ \t\r\n"

// sentences returns the sentences of a text that have any word of the query.
func (q query) sentences(text string, likely words.Languages) (found []sentence) {
	var current []int
	start := 0
	endSentence := func(end int) {
		if setOf(current) != 0 {
			found = append(found, sentence{text: text[start:end], words: slices.Clone(current)})
		}
		current = current[:0]
		start = end
	}

	previousEnd := 0
	for token := range words.Scan(text) {
		if token.Start > previousEnd && endsSentence(text[previousEnd:token.Start]) {
			endSentence(token.Start)
		}
		previousEnd = max(previousEnd, token.End)
		if isQualifier(token.Term) {
			continue
		}
		place := q.placeOf(text, token, likely)
		isFiller := token.Extra || words.IsCommon(token.Folded)
		if place != noWord || !isFiller {
			current = append(current, place)
		}
	}
	endSentence(len(text))
	return found
}

// endsSentence reports whether the text between two words ends a sentence. The dot of a file's name does not.
func endsSentence(between string) bool {
	return strings.ContainsAny(between, "\n。！？") || (strings.ContainsAny(between, ".!?") && strings.Contains(between, " "))
}

// isQualifier reports whether a term says only how firmly or since when something holds. Two notes that state one rule
// differ in such words by chance.
func isQualifier(term string) bool {
	switch term {
	case "alway", "all", "everi", "usual", "current", "now", "still", "today", "latest", "actual", "realli", "pleas":
		return true
	}
	return false
}

func setOf(places []int) (set wordSet) {
	for _, place := range places {
		if place != noWord {
			set |= 1 << place
		}
	}
	return set
}

// weightOfSet adds up the weights of some words. Each has a weight of its own beside its rarity, since a passage that
// lacks even the commonest word of a question is about something else.
func (q query) weightOfSet(set wordSet) (weight float64) {
	for i, w := range q.words {
		if set&(1<<i) != 0 && !w.extra && !isQualifier(w.term) {
			weight += 1 + w.weight
		}
	}
	return weight
}

// shareOf returns the share of the query's weight that some of its words have.
func (q query) shareOf(set wordSet) float64 {
	weight := q.weightOfSet(set)
	if weight == 0 {
		return 0
	}
	return weight / q.weightOfSet(^wordSet(0))
}

func hasNeighbours(places []int) bool {
	for i := 1; i < len(places); i++ {
		if min(places[i-1], places[i]) != noWord && max(places[i-1]-places[i], places[i]-places[i-1]) == 1 {
			return true
		}
	}
	return false
}

// splitsName reports whether a sentence has two neighbours of the query only with one other word between them.
func splitsName(places []int) bool {
	var together, split wordSet
	for i, place := range places {
		rest := places[i+1:]
		switch {
		case place == noWord:
		case len(rest) > 0 && rest[0] == place+1:
			together |= 1 << place
		case len(rest) > 1 && rest[0] == noWord && rest[1] == place+1:
			split |= 1 << place
		}
	}
	return split&^together != 0
}
