package memory

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/secret"
	"mimir/store"
)

// maxNameBytes bounds the short fields, such as a project or a session's id.
const maxNameBytes = 4096

var privateTag = regexp.MustCompile(`(?i)<\s*(/?)\s*private(?:\s[^<>]*)?>`)

// Clean returns text as it may be stored, searched for or echoed: valid UTF-8,
// trimmed, and with a mark in place of each private span. Spans nest, and one
// that is never closed hides all that follows.
func Clean(text string) string {
	kept, _ := withoutPrivate(text, false)
	return strings.TrimSpace(kept)
}

// Warning tells a writer who may only have mentioned the tag that it hid the rest.
func Warning(texts ...string) string {
	for _, text := range texts {
		if _, unclosed := withoutPrivate(text, false); unclosed != "" {
			return "A private tag was never closed, so nothing after it was stored. If that was not meant, write it without its angle brackets and save again."
		}
	}
	return ""
}

// withoutClosedSpans is for a file, where a tag that is never closed is a mention of one. Its lines keep their numbers.
func withoutClosedSpans(text string) string {
	kept, unclosed := withoutPrivate(text, true)
	const mostMentions = 100 // each costs a pass over the rest
	for mentions := 0; mentions < mostMentions && unclosed != ""; mentions++ {
		tag := privateTag.FindString(unclosed)
		rest, next := withoutPrivate(unclosed[len(tag):], true)
		kept, unclosed = kept[:strings.LastIndex(kept, api.RedactedMark)]+tag+rest, next
	}
	return kept
}

// withoutPrivate also returns the span that was never closed, if there is one.
func withoutPrivate(text string, keepLines bool) (_, unclosed string) {
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // one mark for each broken byte, as in an export of the same text
	}
	var kept strings.Builder
	depth, from, opened := 0, 0, 0
	for _, tag := range privateTag.FindAllStringSubmatchIndex(text, -1) {
		switch opens := tag[2] == tag[3]; {
		case opens && depth == 0:
			kept.WriteString(text[from:tag[0]] + api.RedactedMark)
			depth, from, opened = 1, tag[0], tag[0]
		case opens:
			depth++
		case depth > 0:
			if keepLines {
				kept.WriteString(strings.Repeat("\n", strings.Count(text[from:tag[1]], "\n")))
			}
			depth, from = depth-1, tag[1]
		}
	}
	if depth > 0 {
		return kept.String(), text[opened:]
	}
	return kept.String() + text[from:], ""
}

// texts lists every field of a record that somebody wrote.
func texts(r *store.Record) []*string {
	return []*string{&r.Title, &r.Content, &r.Type, &r.Project, &r.Topic, &r.Session, &r.Tool, &r.Author, &r.Class, &r.Name}
}

// cleaned returns a record as it may be stored.
func cleaned(r store.Record) (_ store.Record, err error) {
	for _, field := range texts(&r) {
		*field = Clean(*field)
	}
	r.Scope, r.Topic = scopeOf(r.Scope), topicKey(r.Topic)
	if size := max(len(r.Title), len(r.Content)); size > api.MaxNoteBytes {
		return r, op.Errorf(op.CodeTooLarge, "the text has %d bytes and the limit is 1 MiB (%d bytes); split it into several notes", size, api.MaxNoteBytes)
	}
	if r.Kind != store.KindPrompt {
		r.Class = cmp.Or(r.Class, api.ClassMemory)
	}
	r.Properties, err = cleanProperties(r.Properties)
	return r, cmp.Or(err, checkNames(r.Type, r.Project, r.Session, r.Tool, r.Class, r.Name, r.Topic))
}

// masked takes likely secrets out of what nobody chose to have remembered word for word.
func masked(r store.Record) store.Record {
	if r.Kind != store.KindNote || r.Type == store.SummaryType {
		r.Content = secret.Mask(r.Content, api.RedactedMark)
	}
	return r
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxNameBytes {
			return op.Errorf(op.CodeTooLarge, "%.20q… is over the limit of 4 KiB for a name, an id or a path", name)
		}
	}
	return nil
}

// scopeOf takes any word that is not another scope for the usual one, as Engram does.
func scopeOf(typed string) string {
	if scope := strings.ToLower(strings.TrimSpace(typed)); scope == store.ScopePersonal || scope == store.ScopeGlobal {
		return scope
	}
	return store.ScopeProject
}

// cut returns at most so many bytes of a text, and no part of a character.
func cut(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
