package search

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
	"mimir/store"
)

// A subject is a word that a third of the latest titles hold: a person, or a product.
// In a question's vector it would outweigh what is asked about it, and bring up
// whatever mentions it. So it is left out, and a title that lacks it counts for less.
// Among words it is too common to weigh anything, so there too a title that lacks it counts for less.
const (
	sampledTitles = 200
	minTitles     = 60
	// These are the shares of its score that a record keeps, by meaning and by words, if its title lacks a subject.
	offSubjectShare        = 0.3
	offSubjectShareByWords = 0.7
)

// TextToEmbed returns the text that is to be embedded for a question, and the subjects that were taken out of it.
func (q Question) TextToEmbed(ctx context.Context, view store.View) (text string, subjects []string, _ error) {
	if q.Fusion.ByRank || !slices.Contains(q.Shelves, store.NotesShelf) {
		return q.Text, nil, nil
	}
	asked := parse(q.Text).words
	subjects, err := subjectsAmong(ctx, view, q.Project, asked)
	if len(subjects) == 0 || len(subjects) == len(asked) {
		return q.Text, nil, err
	}
	return withoutTerms(q.Text, subjects), subjects, nil
}

// subjectsAmong returns the terms of the words that are subjects in a project.
func subjectsAmong(ctx context.Context, view store.View, project string, asked []word) (subjects []string, _ error) {
	if len(asked) == 0 {
		return nil, nil
	}
	titles, err := view.LatestTitles(ctx, project, sampledTitles)
	if err != nil || len(titles) < minTitles {
		return nil, err
	}
	for _, w := range asked {
		if 3*countTitlesWith(titles, w.term) >= len(titles) {
			subjects = append(subjects, w.term)
		}
	}
	return subjects, nil
}

// frequentWords returns the words that enough records have for them to be subjects, going by their weights.
func (q query) frequentWords() []word {
	heaviest := inverseFrequency(1_000, 5_000)
	return slices.DeleteFunc(slices.Clone(q.words), func(w word) bool { return w.weight > heaviest })
}

func countTitlesWith(titles []string, term string) (count int) {
	for _, title := range titles {
		whole, _ := occurrences(title, term)
		count += min(whole, 1)
	}
	return count
}

// withoutTerms drops from a text each word that consists only of these terms, together with its punctuation.
func withoutTerms(text string, terms []string) string {
	fields := slices.DeleteFunc(strings.Fields(text), func(field string) bool { return hasOnlyTerms(field, terms) })
	return strings.Join(fields, " ")
}

// hasOnlyTerms reports whether a text has at least one word, and no word that is not among the terms.
func hasOnlyTerms(text string, terms []string) bool {
	hasWord := false
	for token := range words.Scan(text) {
		if !slices.Contains(terms, token.Term) {
			return false
		}
		hasWord = true
	}
	return hasWord
}

// subjectFit returns the share of its score that a record with this title keeps.
func subjectFit(title string, subjects []string, shareWithout float64) float64 {
	kept := 1.0
	for _, subject := range subjects {
		if whole, _ := occurrences(title, subject); whole == 0 {
			kept *= shareWithout
		}
	}
	return kept
}
