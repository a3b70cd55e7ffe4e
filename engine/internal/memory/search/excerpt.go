package search

import (
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/memory/words"
	"mimir/store"
)

const (
	snippetBytes = 300
	// leadBytes is how much is shown ahead of the first match.
	leadBytes = 40
	// maxMatches bounds the matches that are considered for a snippet, and maxMatched the words that a hit lists.
	maxMatches = 500
	maxMatched = 32
)

// match is an occurrence of a query's word in a text.
type match struct {
	start, end int // its bytes in the text
	word       int // the index in query.words
}

func (q query) matchesIn(text string, likely words.Languages) (found []match) {
	if len(q.words) == 0 {
		return nil
	}
	for token := range words.Scan(text) {
		i := q.placeOf(text, token, likely)
		if i == noWord {
			continue
		}
		found = append(found, match{start: token.Start, end: token.End, word: i})
		if len(found) == maxMatches {
			break
		}
	}
	return found
}

// placeOf returns the place in the query of the word that a token of a text matches, or else noWord.
func (q query) placeOf(text string, token words.Token, likely words.Languages) int {
	var forms []string
	if !token.Extra {
		forms = words.Forms(text[token.Start:token.End], likely)
	}
	for i := range q.words {
		if q.words[i].matches(token.Term, forms) {
			return i
		}
	}
	return noWord
}

// excerpt returns a hit that shows why a record was found: the words that matched, and a snippet around them.
func (q query) excerpt(record store.Record) api.Hit {
	body := Body(record)
	likely := languagesOf(record, body)
	bodyMatches := q.matchesIn(body, likely)

	hit := api.Hit{Record: record}
	hit.Matched = appendMatched(hit.Matched, record.Title, q.matchesIn(record.Title, likely))
	hit.Matched = appendMatched(hit.Matched, body, bodyMatches)
	hit.Snippet = q.snippet(body, bodyMatches)
	return hit
}

// appendMatched adds each matched word once, as the text spells it.
func appendMatched(matched []string, text string, matches []match) []string {
	for _, m := range matches {
		written := text[m.start:m.end]
		if len(matched) < maxMatched && !slices.Contains(matched, written) {
			matched = append(matched, written)
		}
	}
	return matched
}

// snippet returns the start of a text on one line, or a later stretch if the best matches are there.
func (q query) snippet(text string, matches []match) string {
	if len(text) <= snippetBytes {
		return Line(text, snippetBytes)
	}
	first := q.densestMatch(matches)
	if first <= snippetBytes/2 {
		return Line(text, snippetBytes)
	}
	start := first - leadBytes
	if space := strings.IndexAny(text[start:first], " \n"); space >= 0 {
		start += space
	}
	stretch := text[start:min(len(text), start+2*snippetBytes)]
	return "…" + Line(strings.ToValidUTF8(stretch, ""), snippetBytes)
}

// excerptOfPart is excerpt for one part of a file. If the file has other parts, the hit has no Content.
func (q query) excerptOfPart(file store.Record, part store.Span) api.Hit {
	whole := file.Content
	file.Content = whole[part.Start:part.End]
	hit := q.excerpt(file)

	firstLine := 1 + strings.Count(whole[:part.Start], "\n")
	lastLine := firstLine + strings.Count(strings.TrimRight(file.Content, "\n"), "\n")
	hit.Chunk = &api.Chunk{Index: part.Part, FirstLine: firstLine, LastLine: lastLine, Text: file.Content}
	if len(file.Content) < len(whole) {
		hit.Content = ""
	}
	return hit
}

// densestMatch returns the start of the match from which a snippet would cover the most of the query.
func (q query) densestMatch(matches []match) (start int) {
	best := 0.0
	seen := make([]bool, len(q.words))
	for i, first := range matches {
		clear(seen)
		weight := 0.0
		for _, m := range matches[i:] {
			if m.end > first.start+snippetBytes-leadBytes {
				break
			}
			if !seen[m.word] {
				seen[m.word] = true
				weight = weight + 1 + q.words[m.word].weight
			}
		}
		if weight > best {
			best = weight
			start = first.start
		}
	}
	return start
}

// Line returns a text on one line of at most limit bytes, ending in an ellipsis if it was cut.
func Line(text string, limit int) string {
	const cutMark = "…"
	var line strings.Builder
	for field := range strings.FieldsSeq(text) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(field[:min(len(field), limit+1)])
		if line.Len() > limit {
			end := max(0, limit-len(cutMark))
			for !utf8.RuneStart(line.String()[end]) {
				end--
			}
			return strings.TrimRight(line.String()[:end], " ") + cutMark
		}
	}
	return line.String()
}
