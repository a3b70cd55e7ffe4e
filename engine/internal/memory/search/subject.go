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
const (
	sampledTitles   = 200
	minTitles       = 60
	offSubjectShare = 0.3
)

// TextToEmbed returns the text that is to be embedded for a question, and the subjects that were taken out of it.
func (q Question) TextToEmbed(ctx context.Context, view store.View) (text string, subjects []string, _ error) {
	if q.Fusion.ByRank || !slices.Contains(q.Shelves, store.NotesShelf) {
		return q.Text, nil, nil
	}
	titles, err := view.LatestTitles(ctx, q.Project, sampledTitles)
	if err != nil || len(titles) < minTitles {
		return q.Text, nil, err
	}
	asked := parse(q.Text).words
	for _, w := range asked {
		if 3*countTitlesWith(titles, w.term) >= len(titles) {
			subjects = append(subjects, w.term)
		}
	}
	if len(subjects) == 0 || len(subjects) == len(asked) {
		return q.Text, nil, nil
	}
	return withoutTerms(q.Text, subjects), subjects, nil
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

// subjectFit returns the share of its score by meaning that a record with this title keeps.
func subjectFit(title string, subjects []string) float64 {
	kept := 1.0
	for _, subject := range subjects {
		if whole, _ := occurrences(title, subject); whole == 0 {
			kept *= offSubjectShare
		}
	}
	return kept
}
