package format

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"mimir/engine/api"
)

// ReviewReason names why an item is up for review, in a word or two.
func ReviewReason(reason api.ReviewReason) string {
	if reason == api.NamesGoneFile {
		return "file gone"
	}
	return string(reason)
}

// ReviewSubject names the notes of an item.
func ReviewSubject(item api.ReviewItem) string {
	title := api.Label(item.Note)
	if item.Newer == nil || api.Label(*item.Newer) == title {
		return title
	}
	return title + " · " + api.Label(*item.Newer)
}

// ReviewEvidence says what is wrong with the note of an item that has only one.
func ReviewEvidence(item api.ReviewItem) string {
	switch {
	case item.Reason == api.NamesGoneFile:
		return "Not in the project's folders: " + strings.Join(item.Files, ", ")
	case item.Reason != api.LongUnread:
		return ""
	case item.LastRead.IsZero():
		return "No agent is known to have read it."
	}
	return "An agent last read it on " + item.LastRead.Local().Format(time.DateOnly) + "."
}

// Resolution says what a resolution did.
func Resolution(r api.Resolved) string {
	switch {
	case r.Action == api.DeleteNote:
		return fmt.Sprintf("deleted #%d", r.Note)
	case r.Action == api.MergeNotes:
		return fmt.Sprintf("merged #%d into #%d", r.Note, r.Other)
	case r.Action == api.SupersedeNote:
		return fmt.Sprintf("#%d supersedes #%d", r.Other, r.Note)
	case r.Other != 0:
		return fmt.Sprintf("kept #%d and #%d", r.Note, r.Other)
	}
	return fmt.Sprintf("kept #%d", r.Note)
}

// ReaderLabel says who knows a note, since when, and whether they know it as it is now.
func ReaderLabel(r api.Reader) string {
	who := r.Run
	if who == "" {
		who = strings.TrimSpace(r.Agent + " " + cmp.Or(r.Name, fmt.Sprintf("%.13s", r.Session)))
	}
	state := If(r.Live, "live")
	switch {
	case r.IsBehind && r.Live:
		state = "will be told of the change"
	case r.IsBehind:
		state = "knows an earlier version"
	}
	return Join(who, Age(time.Since(r.At))+" ago", If(r.Wrote, "wrote it"), state)
}
