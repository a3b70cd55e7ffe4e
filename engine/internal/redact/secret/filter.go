package secret

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"mimir/engine/jsonval"
)

// Filter removes private spans and redacted texts from text that is about to be stored. Its zero value knows no
// redacted text. It is safe for concurrent use.
type Filter struct {
	matchers atomic.Pointer[[]*Matcher]
}

// SetRedacted replaces the texts that count as redacted.
func (f *Filter) SetRedacted(matchers []*Matcher) { f.matchers.Store(&matchers) }

func (f *Filter) redacted() []*Matcher {
	if matchers := f.matchers.Load(); matchers != nil {
		return *matchers
	}
	return nil
}

func (f *Filter) redactedSpans(text string) []Span {
	var spans []Span
	for _, matcher := range f.redacted() {
		spans = append(spans, matcher.Find(text)...)
	}
	return spans
}

// WithoutRedacted removes the redacted texts, and leaves private spans alone.
func (f *Filter) WithoutRedacted(text string) string { return Erase(text, f.redactedSpans(text)) }

// FilterAuthored filters a text that somebody wrote for Mimir. In it, an unclosed private tag hides the rest.
func (f *Filter) FilterAuthored(text string) string { return f.WithoutRedacted(WithoutPrivate(text)) }

// FilterRelayed filters a text that Mimir only passes on, such as a model's reply.
// In it, an unpaired tag hides nothing.
func (f *Filter) FilterRelayed(text string) string {
	return f.WithoutRedacted(WithoutClosedSpans(text))
}

// WithoutRedactedInFile is WithoutRedacted for the text of a file, whose lines keep their numbers.
func (f *Filter) WithoutRedactedInFile(text string) string {
	return erase(text, f.redactedSpans(text), true)
}

// CleanFile takes the private spans and providers' tokens out of the text of a file, whose lines keep their numbers.
func CleanFile(text string) string {
	return erase(text, slices.Concat(pairTags(text).closed, tokenSpans(text)), true)
}

// MayChange is false only for a text, or a JSON document, that FilterAuthored and FilterRelayed would leave alone.
func (f *Filter) MayChange(text string) bool {
	if mentionsPrivate(text) {
		return true
	}
	return slices.ContainsFunc(f.redacted(), func(m *Matcher) bool { return m.Holds(text) })
}

// FilterAuthoredValue is FilterAuthored for every piece of a value. A value in which nothing changes is not copied.
func (f *Filter) FilterAuthoredValue(value any) any { return f.rewriteValue(value, f.FilterAuthored) }

// FilterRelayedValue is FilterAuthoredValue for a value that Mimir only passes on.
func (f *Filter) FilterRelayedValue(value any) any { return f.rewriteValue(value, f.FilterRelayed) }

func (f *Filter) rewriteValue(value any, rewrite func(string) string) any {
	if !jsonval.AnyText(value, f.MayChange) {
		return value
	}
	return jsonval.RewriteData(value, rewrite)
}

// FilterAuthoredJSON is FilterAuthored for the data of a JSON document.
func (f *Filter) FilterAuthoredJSON(document []byte, layout *jsonval.Layout) []byte {
	if !f.MayChange(string(document)) {
		return document
	}
	return []byte(layout.Rewrite(string(document), f.FilterAuthored))
}

// FilterRelayedJSON is FilterRelayed for the data of a JSON document.
func (f *Filter) FilterRelayedJSON(document string, layout *jsonval.Layout) string {
	if !f.MayChange(document) {
		return document
	}
	return layout.Rewrite(document, f.FilterRelayed)
}

// ExplainNote is Explain for the texts of a note, from which memory also removes providers' tokens.
func (f *Filter) ExplainNote(texts ...string) string {
	var ruleIDs []string
	for _, text := range texts {
		for _, found := range findTokens(WithoutPrivate(text)) {
			if !slices.Contains(ruleIDs, found.rule) {
				ruleIDs = append(ruleIDs, found.rule)
			}
		}
	}
	if ruleIDs == nil {
		return f.Explain(texts...)
	}
	masked := fmt.Sprintf("A key or token (%s) was masked as %s; note where it is kept instead.",
		strings.Join(ruleIDs, ", "), Mark)
	return strings.TrimSpace(f.Explain(texts...) + " " + masked)
}

// Explain tells a writer what FilterAuthored removes from these texts. It returns "" if FilterAuthored changes nothing.
func (f *Filter) Explain(texts ...string) string {
	hasUnclosedTag := func(text string) bool { return pairTags(text).unclosed >= 0 }
	hasRedacted := func(text string) bool { return len(f.redactedSpans(WithoutPrivate(text))) > 0 }

	var sentences []string
	if slices.ContainsFunc(texts, hasUnclosedTag) {
		sentences = append(sentences, "A private tag was never closed, so nothing after it was stored. "+
			"If that was not meant, write it without its angle brackets and save again.")
	} else if slices.ContainsFunc(texts, HasPrivate) {
		sentences = append(sentences, "A private span was taken out, and "+Mark+" stands in its place.")
	}
	if slices.ContainsFunc(texts, hasRedacted) {
		sentences = append(sentences, "A text that the operator has redacted was replaced by "+Mark+".")
	}
	return strings.Join(sentences, " ")
}

// ExplainValue is Explain for every string in a value.
func (f *Filter) ExplainValue(value any) string { return f.Explain(Strings(value)...) }

// Strings lists every piece of data in a value: its strings, its numbers and the names of its members.
func Strings(value any) []string {
	var texts []string
	jsonval.AnyText(value, func(text string) bool {
		texts = append(texts, text)
		return false
	})
	return texts
}
