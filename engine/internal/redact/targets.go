package redact

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

// minDistinctiveLetters is the length from which a text is taken to be a copy, and not a phrase that anybody might
// write.
const minDistinctiveLetters = 20

// targets is what one redaction erases.
type targets struct {
	// texts are erased everywhere, and kept out of later writes.
	texts []string
	// records are removed.
	records []store.Record
	// titles are the long titles of the records. They are erased in what Mimir recorded of runs and scripts, and
	// not in other records, which may well have the same.
	titles []string
	// phrases are the short titles and contents of the records. They are erased only in the runs and scripts that
	// name one of the records.
	phrases []string
}

func (r *Redactor) targetsOf(ctx context.Context, in api.Redaction) (targets, error) {
	var t targets
	if len(in.Texts)+len(in.Records) == 0 {
		return t, op.Errorf(op.CodeInvalidParams, "name a text or a record to redact")
	}
	for _, text := range in.Texts {
		text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
		if err := checkText(text); err != nil {
			return t, err
		}
		t.texts = append(t.texts, text)
	}
	for _, id := range in.Records {
		detail, err := r.Memory.Detail(ctx, id, 0, 0)
		if err != nil {
			return t, err
		}
		t.addRecord(detail)
	}
	return t, nil
}

// checkText refuses a text that cannot be redacted.
func checkText(text string) error {
	switch {
	case len(text) > api.MaxNoteBytes:
		return op.Errorf(op.CodeTooLarge, "the text to redact is over the limit of 1 MiB")
	case !secret.IsLongEnough(text):
		return op.Errorf(op.CodeInvalidParams,
			"the text to redact needs at least %d characters; include some of the text around it", secret.MinLetters)
	case strings.Contains(secret.Mark, strings.ToUpper(text)): //nolint:gocritic // the arguments are not swapped
		return op.Errorf(op.CodeInvalidParams,
			"that text is part of %s, the mark that replaces redacted text; give the original text", secret.Mark)
	}
	return nil
}

// addRecord adds a record to remove, with the texts of all its revisions.
func (t *targets) addRecord(detail api.RecordDetail) {
	t.records = append(t.records, detail.Record)
	current := store.Revision{Title: detail.Title, Content: detail.Content, Properties: detail.Properties}
	for _, revision := range append(detail.Revisions, current) {
		t.addText(&t.texts, revision.Content)
		if detail.Kind != store.KindFile { // a file's title and properties are only its path
			t.addText(&t.titles, revision.Title)
			t.addProperties(api.PropertyMap(revision.Properties))
		}
	}
	t.addText(&t.titles, detail.Topic)
}

// addProperties treats a description as content, and every other property as a title.
func (t *targets) addProperties(properties map[string]any) {
	for name, value := range properties {
		if description, isText := value.(string); isText && name == "description" {
			t.addText(&t.texts, description)
			continue
		}
		for _, text := range secret.Strings(value) {
			t.addText(&t.titles, text)
		}
	}
}

// addText adds a text to list if it is long enough to be distinctive, and otherwise to the phrases.
func (t *targets) addText(list *[]string, text string) {
	text = strings.TrimSpace(text)
	if checkText(text) != nil {
		return
	}
	if utf8.RuneCountInString(text) < minDistinctiveLetters {
		list = &t.phrases
	}
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// citation matches the ways in which a call or its reply names one of the records. It is nil if there are none.
func (t *targets) citation() *regexp.Regexp {
	var names []string
	for _, record := range t.records {
		names = append(names, regexp.QuoteMeta(record.UID), regexp.QuoteMeta(api.NodeID(record))+`\b`)
		names = append(names, fmt.Sprintf(`(?:#|id\\*"?: ?)%d\b`, record.ID))
	}
	if names == nil {
		return nil
	}
	return regexp.MustCompile(strings.Join(names, "|"))
}
