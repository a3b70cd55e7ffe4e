package search

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/jsonval"
	"mimir/store"
)

// The size of a part of a text. The maximum is about what a small embedding model reads.
const (
	minPartBytes = 500
	maxPartBytes = 1600
)

// split divides a text into parts along its structure: before a heading or a declaration if there is one, or else at
// an empty line, a line's end or a space. An empty text has one empty part.
func split(text string) (parts []store.Span) {
	for start := 0; start < len(text) || len(parts) == 0; {
		end := len(text)
		if end-start > maxPartBytes {
			end = bestCut(text, start+minPartBytes, start+maxPartBytes)
		}
		parts = append(parts, store.Span{Part: len(parts), Start: start, End: end})
		start = end
	}
	return parts
}

// bestCut returns the last of the strongest breaks between two offsets.
func bestCut(text string, from, to int) int {
	var cut, strongest int
	for at := from; at <= to; at++ {
		if text[at-1] != '\n' {
			continue
		}
		if strength := breakStrength(text, at); strength >= strongest {
			cut = at
			strongest = strength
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

// breakStrength rates the start of a line as a place to cut. After an empty line, a heading is best, and then the
// line that is least indented.
func breakStrength(text string, at int) int {
	const maxIndent = 8
	line := text[at:min(len(text), at+2*maxIndent)]
	unindented := strings.TrimLeft(line, " \t")
	afterEmptyLine := strings.HasSuffix(text[:at], "\n\n")
	switch {
	case unindented == "" || unindented[0] == '\n' || unindented[0] == '}':
		return 0
	case !afterEmptyLine:
		return 1
	case strings.HasPrefix(line, "#"):
		return 3 + maxIndent
	}
	return 2 + maxIndent - min(len(line)-len(unindented), maxIndent)
}

// Body returns a record's text apart from its title: its content, and a line for each property.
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
	body := Body(r)
	parts := []store.Span{part}
	if r.Kind != store.KindFile {
		parts = split(body)
	}
	for _, p := range parts {
		if text := strings.TrimSpace(Line(r.Title, minPartBytes) + "\n" + body[p.Start:p.End]); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
