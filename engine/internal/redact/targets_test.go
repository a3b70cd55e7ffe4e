package redact

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

func TestCheckText(t *testing.T) {
	for _, c := range []struct{ text, wantCode string }{
		{text: "abcd"},
		{text: "abc", wantCode: op.CodeInvalidParams},
		{text: "ééé", wantCode: op.CodeInvalidParams},
		{text: "redact", wantCode: op.CodeInvalidParams},
		{text: "redacted notes"},
		{text: strings.Repeat("x", api.MaxNoteBytes+1), wantCode: op.CodeTooLarge},
	} {
		var got string
		if refusal, isRefused := errors.AsType[*op.Error](checkText(c.text)); isRefused {
			got = refusal.Code
		}
		if got != c.wantCode {
			t.Errorf("%.20q: got the code %q, want %q", c.text, got, c.wantCode)
		}
	}
}

func TestTheTextsOfARecordAreSortedByHowDistinctiveTheyAre(t *testing.T) {
	const (
		content = "the spare key is under the pot"
		older   = "the spare key is in the shed"
		title   = "where the spare key is kept"
	)
	for _, c := range []struct {
		name      string
		record    store.Record
		revisions []store.Revision
		want      targets
	}{
		{
			name:   "long texts",
			record: store.Record{Title: title, Content: content},
			want:   targets{texts: []string{content}, titles: []string{title}},
		},
		{
			name:   "short texts are phrases, and the shortest are dropped",
			record: store.Record{Title: "key", Content: " done today ", Topic: "home/keys"},
			want:   targets{phrases: []string{"done today", "home/keys"}},
		},
		{
			name:      "revisions count, and nothing is listed twice",
			record:    store.Record{Title: title, Content: content},
			revisions: []store.Revision{{Title: title, Content: older}},
			want:      targets{texts: []string{older, content}, titles: []string{title}},
		},
		{
			name:   "a description is content, and other properties are titles",
			record: store.Record{Properties: `{"description":"` + content + `","tags":["` + title + `"]}`},
			want:   targets{texts: []string{content}, titles: []string{title}},
		},
		{
			name:   "a file's title is only its path",
			record: store.Record{Kind: store.KindFile, Title: title, Content: content},
			want:   targets{texts: []string{content}},
		},
	} {
		var got targets
		got.addRecord(api.RecordDetail{Record: c.record, Revisions: c.revisions})
		if !slices.Equal(got.texts, c.want.texts) {
			t.Errorf("%s: got the texts %q, want %q", c.name, got.texts, c.want.texts)
		}
		if !slices.Equal(got.titles, c.want.titles) {
			t.Errorf("%s: got the titles %q, want %q", c.name, got.titles, c.want.titles)
		}
		if !slices.Equal(got.phrases, c.want.phrases) {
			t.Errorf("%s: got the phrases %q, want %q", c.name, got.phrases, c.want.phrases)
		}
	}
}

func TestCitation(t *testing.T) {
	removed := targets{records: []store.Record{{ID: 12, UID: "obs-ab34", Class: "memory"}}}
	for text, want := range map[string]bool{
		`see #12.`:         true,
		`{"id": 12}`:       true,
		`"{\"id\":12}"`:    true,
		`obs-ab34`:         true,
		`node memory-ab34`: true,
		`see #123`:         false,
		`{"count": 12}`:    false,
		`memory-ab345`:     false,
	} {
		if got := removed.citation().MatchString(text); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
