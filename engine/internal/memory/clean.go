package memory

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// maxNameBytes bounds the short fields, such as a project or a session's id.
const maxNameBytes = 4096

// Clean returns text as it may be stored, searched for or echoed: valid UTF-8, trimmed, and with a mark in place
// of each private span.
func Clean(text string) string { return strings.TrimSpace(withoutPrivate(text)) }

// trimContent trims a text. If the text has several lines, the first line keeps its indentation, which only makes
// sense beside that of the other lines.
func trimContent(text string) string {
	trimmed := strings.TrimSpace(text)
	if !strings.Contains(trimmed, "\n") {
		return trimmed
	}
	leading, _, _ := strings.Cut(text, trimmed)
	return leading[len(strings.TrimRight(leading, " \t")):] + trimmed
}

func withoutPrivate(text string) string {
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // one mark for each broken byte, as in an export of the same text
	}
	return secret.WithoutPrivate(text)
}

// Warning tells the caller what memory removes from these texts. It is empty if they are stored whole.
func (m *Memory) Warning(texts ...string) string { return m.filter.ExplainNote(texts...) }

// texts lists every field of a record that holds text from a caller.
func texts(r *store.Record) []*string {
	return []*string{
		&r.Title, &r.Content, &r.Type, &r.Project, &r.Topic, &r.Session, &r.Tool, &r.Author, &r.Class, &r.Name,
	}
}

// cleanRecord returns a record as it may be stored, or an error if a field is over its limit.
func cleanRecord(r store.Record) (_ store.Record, err error) {
	content := trimContent(withoutPrivate(r.Content))
	for _, field := range texts(&r) {
		*field = Clean(*field)
	}
	r.Content = content
	for _, field := range []*string{&r.Title, &r.Content, &r.Topic} {
		*field = secret.WithoutTokens(*field)
	}
	r.Scope = normalScope(r.Scope)
	r.Topic = topicKey(r.Topic)

	if size := max(len(r.Title), len(r.Content)); size > api.MaxNoteBytes {
		return r, op.Errorf(op.CodeTooLarge,
			"the text has %d bytes and the limit is 1 MiB (%d bytes); split it into several notes", size, api.MaxNoteBytes)
	}
	if r.Kind != store.KindPrompt {
		r.Class = cmp.Or(r.Class, api.ClassMemory)
	}
	if r.Properties, err = cleanProperties(r.Properties); err != nil {
		return r, err
	}
	return r, checkNames(r.Type, r.Project, r.Session, r.Tool, r.Class, r.Name, r.Topic)
}

// maskSecrets masks likely secrets in prompts and summaries, which nobody chose to store word for word.
func maskSecrets(r store.Record) store.Record {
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

// normalScope returns the scope that a word names. Any unknown word means the project scope, as in Engram.
func normalScope(typed string) string {
	if scope := strings.ToLower(strings.TrimSpace(typed)); scope == store.ScopePersonal || scope == store.ScopeGlobal {
		return scope
	}
	return store.ScopeProject
}

// truncate returns at most limit bytes of a text, without splitting a character.
func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// WarningFor is Warning for all the texts in the arguments of a call.
func (m *Memory) WarningFor(arguments any) string {
	value, _ := jsonval.Decode(jsonval.Encode(arguments)) // Encode gives valid JSON
	return m.Warning(secret.Strings(value)...)
}
