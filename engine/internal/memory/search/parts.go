package search

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/jsonval"
	"mimir/store"
)

// The bytes of a part. The longest is about what a small embedding model reads.
const shortestPart, longestPart = 500, 1600

// split parts a text where its structure does: before a heading or a declaration
// if there is one, or else at an empty line, a line's end or a space.
func split(text string) (parts []store.Span) {
	for start := 0; start < len(text) || len(parts) == 0; {
		end := len(text)
		if end-start > longestPart {
			end = bestCut(text, start+shortestPart, start+longestPart)
		}
		parts, start = append(parts, store.Span{Part: len(parts), Start: start, End: end}), end
	}
	return parts
}

// bestCut returns the last of the strongest breaks between two bytes.
func bestCut(text string, from, to int) int {
	cut, strongest := 0, 0
	for at := from; at <= to; at++ {
		if text[at-1] == '\n' {
			if strength := breakAt(text, at); strength >= strongest {
				cut, strongest = at, strength
			}
		}
	}
	if cut > 0 {
		return cut
	}
	if space := strings.LastIndexByte(text[from:to], ' '); space >= 0 {
		return from + space + 1
	}
	for !utf8.RuneStart(text[to]) {
		to--
	}
	return to
}

// breakAt rates the start of a line. The less indented it is after a gap, the more begins there.
func breakAt(text string, at int) int {
	const deepest = 8
	line := text[at:min(len(text), at+2*deepest)]
	bare := strings.TrimLeft(line, " \t")
	afterGap := strings.HasSuffix(text[:at], "\n\n")
	switch {
	case bare == "" || bare[0] == '\n' || bare[0] == '}':
		return 0
	case !afterGap:
		return 1
	case strings.HasPrefix(line, "#"):
		return 3 + deepest
	}
	return 2 + deepest - min(len(line)-len(bare), deepest)
}

// Body returns what a record says beside its title: its content, and a line for each property.
func Body(r store.Record) string {
	if r.Properties == "" || r.Kind == store.KindFile {
		return r.Content
	}
	decoded, _ := jsonval.Decode([]byte(r.Properties)) // the store holds only objects
	properties, _ := decoded.(map[string]any)
	lines := []string{r.Content}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if properties[name] != "" {
			lines = append(lines, name+": "+jsonval.Text(properties[name]))
		}
	}
	return strings.TrimLeft(strings.Join(lines, "\n"), "\n")
}

// Passages returns the texts that are embedded for one slot of a record.
func Passages(r store.Record, part store.Span) (texts []string) {
	body, parts := Body(r), []store.Span{part}
	if r.Kind != store.KindFile {
		parts = split(body)
	}
	for _, p := range parts {
		if text := strings.TrimSpace(Line(r.Title, shortestPart) + "\n" + body[p.Start:p.End]); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
