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

// family is the first part of a topic key. It is chosen by a note's type, or else by a hint word in its text.
type family struct {
	name         string
	types, hints string // space-separated
}

var families = []family{
	{
		name:  "bug",
		types: "bug bugfix fix incident hotfix",
		hints: "bug fix fixed panic crash error regression incident hotfix",
	},
	{name: "architecture", types: "architecture design adr refactor", hints: "architecture design adr boundary refactor"},
	{name: "decision", types: "decision", hints: "decision decided chose choose tradeoff"},
	{name: "pattern", types: "pattern convention guideline", hints: "pattern convention guideline naming"},
	{name: "config", types: "config setup infra infrastructure ci", hints: "config setup environment env docker pipeline"},
	{
		name:  "discovery",
		types: "discovery investigation root_cause root-cause",
		hints: "discovery investigate investigation found",
	},
	{name: "learning", types: "learning learn", hints: "learned learning"},
	{name: "session", types: "session_summary"},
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
	holdsAllText := joined != "" && len(parts) <= maxParts && len(joined) <= maxSlugBytes
	if text == "" || holdsAllText {
		return joined
	}
	suffix := fmt.Sprintf("-%.4x", search.Digest(text))
	return strings.TrimRight(truncate(cmp.Or(joined, "general"), maxSlugBytes-len(suffix)), "-") + suffix
}

// SuggestTopic returns a key under which later saves revise this note.
func SuggestTopic(noteType, title, content string) string {
	title = Clean(title)
	content = Clean(content)
	opening := strings.ToLower(truncate(title, maxNameBytes) + " " + truncate(content, maxNameBytes))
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
	if noteType == store.DefaultType {
		noteType = ""
	}
	return cmp.Or(slug(noteType, maxSlugBytes), "topic")
}
