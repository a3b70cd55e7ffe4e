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

// minOwnLetters is the length from which a text of a record is its own, and is no phrase that anybody might write.
const minOwnLetters = 20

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

func checkText(text string) error {
	switch {
	case len(text) > api.MaxNoteBytes:
		return op.Errorf(op.CodeTooLarge, "the text to redact is over the limit of 1 MiB")
	case !secret.IsLongEnough(text):
		return op.Errorf(op.CodeInvalidParams,
			"the text to redact needs at least %d characters; give it with what stands beside it", secret.MinLetters)
	case strings.Contains(secret.Mark, strings.ToUpper(text)): //nolint:gocritic // that is the order meant
		return op.Errorf(op.CodeInvalidParams, "that is part of %s, the mark that stands for what was redacted", secret.Mark)
	}
	return nil
}

func (t *targets) addRecord(detail api.RecordDetail) {
	t.records = append(t.records, detail.Record)
	current := store.Revision{Title: detail.Title, Content: detail.Content, Properties: detail.Properties}
	for _, revision := range append(detail.Revisions, current) {
		t.addText(&t.texts, revision.Content)
		if detail.Kind != store.KindFile { // whose title and properties are its path
			t.addText(&t.titles, revision.Title)
			t.addProperties(api.Members(revision.Properties))
		}
	}
	t.addText(&t.titles, detail.Topic)
}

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

// addText adds a text to a list if it is long enough to be the record's own, and else to the phrases.
func (t *targets) addText(list *[]string, text string) {
	text = strings.TrimSpace(text)
	if checkText(text) != nil {
		return
	}
	if utf8.RuneCountInString(text) < minOwnLetters {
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
