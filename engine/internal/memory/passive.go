package memory

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	passiveType        = "passive"
	learningTitleBytes = 60
	titleCutMark       = "..."
)

// boldWords matches bold text, and no pattern such as **/*.go.
var boldWords = regexp.MustCompile(`(^|\s)\*\*(\pL[^*]*[^*\s/(])\*\*($|[\s:,.])`)

// CaptureCounts counts what a passive capture found.
type CaptureCounts struct {
	Extracted  int `json:"extracted"`
	Saved      int `json:"saved"`
	Duplicates int `json:"duplicates"`
}

// Capture saves each item under the last heading of learnings in a draft's content.
func (m *Memory) Capture(ctx context.Context, from op.Origin, draft api.Draft) (counts CaptureCounts, err error) {
	draft.Type = passiveType
	note, err := m.prepare(ctx, from, store.KindNote, draft)
	items := learnings(note.Content)
	counts.Extracted = len(items)
	if err != nil || len(items) == 0 {
		return counts, err
	}

	err = m.write(ctx, from, func(w writer) error {
		if err := w.touchSession(&note, from.Folder); err != nil {
			return err
		}
		for _, item := range items {
			note.Title = learningTitle(item)
			note.Content = item
			saved, err := w.saveLearning(note)
			if err != nil {
				return err
			}
			if saved {
				counts.Saved++
			}
		}
		return nil
	})
	counts.Duplicates = counts.Extracted - counts.Saved
	return counts, err
}

// saveLearning stores an item unless the project has it word for word. An item that corrects the case or
// the spacing of an earlier item revises that one.
func (w writer) saveLearning(note store.Record) (saved bool, _ error) {
	alike, err := w.RecordsLike(w.ctx, note.Project, note.Kind, search.Digest(note.Content))
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(alike, func(old store.Record) bool { return old.Content == note.Content }) {
		return false, nil
	}
	for _, old := range alike {
		if old.Type == passiveType {
			next := old
			next.Title = note.Title
			next.Content = note.Content
			_, err = w.revise(old, next)
			return true, err
		}
	}
	_, err = w.add(note)
	return true, err
}

// learningTitle returns the start of an item's first line.
func learningTitle(item string) string {
	line, _, _ := strings.Cut(item, "\n")
	title := strings.TrimSpace(boldWords.ReplaceAllString(line, "$1$2$3"))
	if len(title) <= learningTitleBytes {
		return title
	}
	return truncate(title, learningTitleBytes) + titleCutMark
}

// CutTitle returns what is left of a title that Mimir made by cutting a learning short.
func CutTitle(recordType, title string) (start string, isCut bool) {
	start, isCut = strings.CutSuffix(title, titleCutMark)
	return start, isCut && recordType == passiveType && len(start) > learningTitleBytes-utf8.UTFMax
}
