// Package search ranks records against a question. An inverted index gives every
// record a rough score by its words, and the best are then scored in full. Vectors
// are ranked in the same two steps, and the two rankings are fused.
//
// A slot is the index's number for one version of a note, or of a part of a file. A slot goes stale when its record
// changes. A segment holds the posting lists of a range of slots, and the tail is the newest slots, which no segment
// covers yet and which a search reads directly. A shelf is one of the separately searched collections: notes, prompts
// and files. A facet is a term that stands for a field's value, such as a project, and is used to filter.
//
// The index is Mimir's own, in SQLite's rows. FTS4 takes about 0.2 µs for each
// record that holds a word, which is 60 ms for a question to 100,000 notes.
package search

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
	"mimir/store"
)

// No word starts with any of these marks, so no text can pose as a facet, or as a term of another shelf.
const facetMark = "§"

var shelfMarks = [...]string{store.NotesShelf: "", store.PromptsShelf: "¶", store.FilesShelf: "·"}

// liveFacet is the facet that every live slot has.
var liveFacet = facet("", "")

// Index returns the terms that a record is found by.
func Index(r store.Record) store.Index {
	_, subject, _ := strings.Cut(r.Topic, "/") // the topic's family is a type, which is for filtering
	topic, _ := termsOf(subject, 0)
	facets := strings.Join(facetsOf(r), " ")

	text := Body(r)
	index := store.Index{Digest: []byte{}, Queue: queueOf(r)}
	parts := []store.Span{{End: len(text)}}
	if r.Kind == store.KindFile {
		parts = split(text)
	} else {
		index.Digest = Digest(r.Content)
	}

	for _, part := range parts {
		partText := text[part.Start:part.End]
		likely := languagesOf(r, partText)
		title, titleExtras := termsOf(r.Title, likely)
		body, extras := termsOf(partText, likely)
		terms := store.Terms{Span: part, Facets: facets}
		terms.Title = joinTerms(title, titleExtras)
		terms.Body = joinTerms(body, append(extras, topic...))
		terms.Words = len(title) + len(body)
		index.Parts = append(index.Parts, terms)
	}
	return index
}

func facetsOf(r store.Record) []string {
	return []string{
		liveFacet, facet("project", r.Project), facet("type", r.Type), facet("scope", r.Scope), facet("class", r.Class),
	}
}

// WordsOnly is the Tool of a file that is not to be embedded.
const WordsOnly = "words only"

func queueOf(r store.Record) store.Queue {
	switch {
	case r.Kind == store.KindPrompt || (r.Kind == store.KindFile && r.Tool == WordsOnly):
		return store.Unqueued
	case r.Kind == store.KindFile:
		return store.FilesQueue
	}
	return store.NotesQueue
}

// Digest is the same for two contents that differ only in case and spacing.
func Digest(content string) []byte {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(strings.ToLower(content)), " ")))
	return sum[:]
}

// languagesOf returns the languages that a record's text, or a part of it, may be in. A file's title is only its path.
func languagesOf(r store.Record, text string) words.Languages {
	if r.Kind == store.KindFile {
		return words.LanguagesOf(text)
	}
	return words.LanguagesOf(r.Title, text)
}

// termsOf returns the terms of a text's words in order, and the terms that have no place in that order.
func termsOf(text string, likely words.Languages) (ordered, extras []string) {
	ordered = make([]string, 0, len(text)/5)
	for token := range words.Scan(text) {
		if token.Extra {
			extras = append(extras, token.Term)
			continue
		}
		ordered = append(ordered, token.Term)
		extras = append(extras, words.Forms(text[token.Start:token.End], likely)...)
	}
	return ordered, extras
}

// joinTerms joins terms with spaces. The extras go behind a mark, so that no phrase runs on into them.
func joinTerms(ordered, extras []string) string {
	if len(extras) > 0 {
		return strings.TrimLeft(strings.Join(ordered, " ")+" "+words.ExtrasMark+" "+strings.Join(extras, " "), " ")
	}
	return strings.Join(ordered, " ")
}

func facet(name, value string) string {
	sum := sha256.Sum256([]byte(name + " " + strings.ToLower(value)))
	return fmt.Sprintf("%s%x", facetMark, sum[:6])
}

// Filter narrows a search. Empty fields match everything.
type Filter struct {
	// Project lets in the global notes of other projects too.
	Project, Type, Scope string
	Classes              []string
	// EveryWord leaves out the records that lack any word of the query.
	EveryWord bool
}

// passes reports whether a record that the index did not find would pass, whatever words it has.
func (f Filter) passes(r store.Record) bool {
	has := facetsOf(r)
	for _, group := range f.facets(false) {
		if !slices.ContainsFunc(group, func(facet string) bool { return slices.Contains(has, facet) }) {
			return false
		}
	}
	return true
}

// facets returns groups of facets. A record passes if it has one facet of each group. With strict there is always at
// least one group, which leaves out the slots that are dead or of another shelf.
func (f Filter) facets(strict bool) (groups [][]string) {
	if len(f.Classes) > 0 {
		var classes []string
		for _, class := range f.Classes {
			classes = append(classes, facet("class", class))
		}
		groups = append(groups, classes)
	}
	if f.Project != "" {
		groups = append(groups, []string{facet("project", store.AsStored(f.Project)), facet("scope", store.ScopeGlobal)})
	}
	if f.Type != "" {
		groups = append(groups, []string{facet("type", f.Type)})
	}
	if f.Scope != "" {
		groups = append(groups, []string{facet("scope", f.Scope)})
	}
	if strict && groups == nil {
		return [][]string{{liveFacet}}
	}
	return groups
}
