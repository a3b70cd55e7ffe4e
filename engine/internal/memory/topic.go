package memory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	maxSlugBytes = 100
	// slugWords is how many words of its content name a note that has no title.
	slugWords = 8
)

func topicKey(typed string) string {
	key := strings.Join(strings.Fields(strings.ToLower(typed)), "-")
	return strings.ReplaceAll(key, strings.ToLower(api.RedactedMark), api.RedactedMark)
}

// family groups topic keys. It is known by a note's type, or else by a word of its text.
type family struct {
	name         string
	types, hints string
}

var families = []family{
	{"bug", "bug bugfix fix incident hotfix", "bug fix fixed panic crash error regression incident hotfix"},
	{"architecture", "architecture design adr refactor", "architecture design adr boundary refactor"},
	{"decision", "decision", "decision decided chose choose tradeoff"},
	{"pattern", "pattern convention guideline", "pattern convention guideline naming"},
	{"config", "config setup infra infrastructure ci", "config setup environment env docker pipeline"},
	{"discovery", "discovery investigation root_cause root-cause", "discovery investigate investigation found"},
	{"learning", "learning learn", "learned learning"},
	{"session", "session_summary", ""},
}

var (
	notInWord = regexp.MustCompile(`[^\p{L}\p{M}\p{N}]+`)
	// slugPart is a run of letters and symbols, such as "c++". Punctuation counts only where it starts a word,
	// as in ".env", "-1" and "!=".
	slugPart = regexp.MustCompile(`(?:(?:^|\s)[.!-]+)?[\p{L}\p{M}\p{N}\p{Sm}\p{Sc}\p{So}#%&*@^]+`)
)

// slug returns a text as a part of a topic key, or nothing for a blank text. Texts that say different things
// get different slugs: where the slug cannot hold all of the text, it ends in a digest of it.
func slug(text string, maxParts int) string {
	text = norm.NFC.String(strings.ToLower(text))
	parts := slugPart.FindAllString(text, maxParts+1)
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	joined := strings.Join(parts[:min(len(parts), maxParts)], "-")
	if text == "" || joined != "" && len(parts) <= maxParts && len(joined) <= maxSlugBytes {
		return joined
	}
	digest := fmt.Sprintf("-%.4x", search.Digest(text))
	return strings.TrimRight(cut(cmp.Or(joined, "general"), maxSlugBytes-len(digest)), "-") + digest
}

// SuggestTopic returns a key under which later saves revise this note.
func SuggestTopic(noteType, title, content string) string {
	title = Clean(title)
	content = Clean(content)
	opening := strings.ToLower(cut(title, maxNameBytes) + " " + cut(content, maxNameBytes))
	name := familyOf(strings.ToLower(Clean(noteType)), notInWord.Split(opening, -1))
	subject := slug(title, maxSlugBytes)
	if subject == "" {
		subject = cmp.Or(slug(content, slugWords), "general")
	}
	return name + "/" + strings.TrimPrefix(subject, name+"-")
}

// checkTopicIsFree refuses an edit that would give a note the topic of another, which later saves would replace.
func (w writer) checkTopicIsFree(old, next store.Record) error {
	if next.Topic == old.Topic && next.Project == old.Project && next.Scope == old.Scope {
		return nil
	}
	other, taken, err := optional(w.NoteOnTopic(w.ctx, next.Project, next.Scope, next.Topic))
	if !taken {
		return err
	}
	return op.Errorf(api.CodeTopicTaken,
		"memory #%d already has the topic key %.200q there; update that note, or choose another key",
		other.ID, next.Topic)
}

func familyOf(noteType string, words []string) string {
	for _, f := range families {
		if slices.Contains(strings.Fields(f.types), noteType) {
			return f.name
		}
	}
	for _, f := range families {
		if slices.ContainsFunc(strings.Fields(f.hints), func(hint string) bool { return slices.Contains(words, hint) }) {
			return f.name
		}
	}
	if noteType == defaultType {
		noteType = ""
	}
	return cmp.Or(slug(noteType, maxSlugBytes), "topic")
}
