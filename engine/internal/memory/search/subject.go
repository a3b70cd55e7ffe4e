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
	sampledTitles, fewestTitles = 200, 60
	offSubjectShare             = 0.3
)

// Gist returns the text that is to be embedded for a question, and the subjects that were taken out of it.
func (q Question) Gist(ctx context.Context, view store.View) (gist string, subjects []string, _ error) {
	if q.Fusion.ByRank || !slices.Contains(q.Shelves, store.NotesShelf) {
		return q.Text, nil, nil
	}
	titles, err := view.LatestTitles(ctx, q.Project, sampledTitles)
	if err != nil || len(titles) < fewestTitles {
		return q.Text, nil, err
	}
	asked := parse(q.Text).words
	for _, w := range asked {
		if 3*holding(titles, w.term) >= len(titles) {
			subjects = append(subjects, w.term)
		}
	}
	if len(subjects) == 0 || len(subjects) == len(asked) {
		return q.Text, nil, nil
	}
	return without(q.Text, subjects), subjects, nil
}

func holding(titles []string, term string) (count int) {
	for _, title := range titles {
		whole, _ := occurrences(title, term)
		count += min(whole, 1)
	}
	return count
}

// without drops from a text each word that is no more than these terms, with its punctuation.
func without(text string, terms []string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(text), func(field string) bool {
		tokens := slices.Collect(words.Scan(field))
		return len(tokens) > 0 && !slices.ContainsFunc(tokens, func(t words.Token) bool { return !slices.Contains(terms, t.Term) })
	}), " ")
}

// fit is the share of its nearness that a record with this title keeps.
func fit(title string, subjects []string) float64 {
	share := 1.0
	for _, subject := range subjects {
		if whole, _ := occurrences(title, subject); whole == 0 {
			share *= offSubjectShare
		}
	}
	return share
}
