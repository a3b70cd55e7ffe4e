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
	leadBytes  = 40
	maxMatches = 500
	maxMatched = 32
)

// match is a word of a record that the query asks for.
type match struct{ start, end, word int }

func (q query) matchesIn(text string) (found []match) {
	if len(q.words) == 0 {
		return nil
	}
	for token := range words.Scan(text) {
		if i := slices.IndexFunc(q.words, func(w word) bool { return w.matches(token.Term) }); i >= 0 {
			if found = append(found, match{token.Start, token.End, i}); len(found) == maxMatches {
				break
			}
		}
	}
	return found
}

// excerpt shows why a record was found.
func (q query) excerpt(record store.Record) api.Hit {
	hit := api.Hit{Record: record}
	record.Content = Body(record)
	note := func(text string, matches []match) {
		for _, m := range matches {
			if written := text[m.start:m.end]; len(hit.Matched) < maxMatched && !slices.Contains(hit.Matched, written) {
				hit.Matched = append(hit.Matched, written)
			}
		}
	}
	inContent := q.matchesIn(record.Content)
	note(record.Title, q.matchesIn(record.Title))
	note(record.Content, inContent)
	if hit.Snippet = Line(record.Content, snippetBytes); len(record.Content) <= snippetBytes {
		return hit
	}
	if first := q.densest(inContent); first > snippetBytes/2 {
		start := first - leadBytes
		if space := strings.IndexAny(record.Content[start:first], " \n"); space >= 0 {
			start += space
		}
		hit.Snippet = "…" + Line(strings.ToValidUTF8(record.Content[start:min(len(record.Content), start+2*snippetBytes)], ""), snippetBytes)
	}
	return hit
}

// excerptOfPart leaves out the content of a file that has other parts.
func (q query) excerptOfPart(file store.Record, part store.Span) api.Hit {
	whole := file.Content
	file.Content = whole[part.Start:part.End]
	hit, first := q.excerpt(file), 1+strings.Count(whole[:part.Start], "\n")
	hit.Chunk = &api.Chunk{Index: part.Part, FirstLine: first, LastLine: first + strings.Count(strings.TrimRight(file.Content, "\n"), "\n"), Text: file.Content}
	if len(file.Content) < len(whole) {
		hit.Content = ""
	}
	return hit
}

// densest returns where the stretch begins that holds the most of the query.
func (q query) densest(matches []match) (start int) {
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
				seen[m.word], weight = true, weight+1+q.words[m.word].weight
			}
		}
		if weight > best {
			best, start = weight, first.start
		}
	}
	return start
}

// Line returns a text on one line of at most so many bytes, with a mark if it was cut.
func Line(text string, limit int) string {
	const cutMark = "…"
	var line strings.Builder
	for field := range strings.FieldsSeq(text) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		if line.WriteString(field[:min(len(field), limit+1)]); line.Len() > limit {
			end := max(0, limit-len(cutMark))
			for !utf8.RuneStart(line.String()[end]) {
				end--
			}
			return strings.TrimRight(line.String()[:end], " ") + cutMark
		}
	}
	return line.String()
}
