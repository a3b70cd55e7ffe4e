package likeness

import (
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
)

// This file reads sentences such as "We moved staging to eu-west-1", which outdate a note that has few of their words.

func setOfWords(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

var (
	// changeWords has the words, and the pairs of words, that tell of a change.
	changeWords = setOfWords(`
		no_longer any_more anymore instead_of went_from turned_off previous previously formerly moved switched changed
		migrated ported replaced raised lowered increased reduced decreased bumped upgraded downgraded renamed retired
		dropped removed reverted deprecated extended shortened lifted relocated decommissioned uninstalled
		been_deleted
		umgezogen verschoben geändert gewechselt umgestellt migriert movido movimos migrado migramos cambiado cambiamos
		trasladado mudamos movemos déplacé migré changé spostato migrato cambiato`)
	// nowWords also end most accounts of a fix, so alone they are no sign of a change.
	nowWords = setOfWords(`now jetzt ahora agora maintenant désormais adesso`)
	// prepositions end the subject of a sentence.
	prepositions = setOfWords(`to in into from on at for nach auf von zu a al en de em para vers à dans su`)
	// plainVerbs say nothing of what a sentence is about.
	plainVerbs = setOfWords(`live lives run runs use uses hold holds hosted located
		wir haben wurde läuft liegt hemos se ha está nous avons abbiamo foi`)
)

// TellsOfChange reports whether a text says that something has changed.
func TellsOfChange(text string) bool {
	previous := ""
	for _, word := range wordsIn(text) {
		if changeWords[word] || changeWords[previous+"_"+word] {
			return true
		}
		previous = word
	}
	return false
}

// MayTellOfChange is TellsOfChange for a text that other signs point to as well.
func MayTellOfChange(text string) bool {
	return TellsOfChange(text) || slices.ContainsFunc(wordsIn(text), func(word string) bool { return nowWords[word] })
}

// Statement is one sentence of a note, with the note's title.
type Statement struct{ Title, Sentence string }

// Text returns the title and the sentence.
func (s Statement) Text() string { return s.Title + "\n" + s.Sentence }

// FirstStatement returns the first sentence of a note.
func FirstStatement(title, content string) Statement {
	line, _, _ := strings.Cut(start(content), "\n")
	sentence, _, _ := strings.Cut(line, ". ")
	return Statement{Title: start(title), Sentence: sentence}
}

// subject returns the terms of what a sentence is about: its words before the first preposition or value.
func (s Statement) subject() (terms []string) {
	for field := range strings.FieldsSeq(strings.ToLower(start(s.Sentence))) {
		word := strings.Trim(field, `.,:;!?"'*`)
		if len(terms) > 0 && (prepositions[word] || strings.ContainsAny(word, "0123456789")) {
			break
		}
		if changeWords[word] || nowWords[word] || plainVerbs[word] {
			continue
		}
		for token := range words.Scan(word) {
			if !token.Extra && !words.IsCommon(token.Folded) {
				terms = append(terms, token.Term)
			}
		}
	}
	return terms
}

// HasSubjectOf reports whether a statement names all that another's sentence is about.
func (s Statement) HasSubjectOf(other Statement) bool {
	known := termSet{}
	for token := range words.Scan(start(s.Text())) {
		known[token.Term] = true
	}
	subject := other.subject()
	return len(subject) > 0 && !slices.ContainsFunc(subject, func(term string) bool { return !known.hasFormOf(term) })
}

// Updates reports whether a newer statement gives the subject of an older one another value. "We moved staging to
// eu-west-1" updates "Staging is in us-east-1", and "Staging backups moved to eu-west-2" does not.
func (s Statement) Updates(older Statement) bool {
	if GivesAnotherValue(older.Sentence, s.Sentence) {
		return older.HasSubjectOf(s) && (s.HasSubjectOf(older) || MayTellOfChange(s.Text()))
	}
	return TellsOfChange(s.Sentence) && older.HasSubjectOf(s) && s.HasSubjectOf(older)
}
