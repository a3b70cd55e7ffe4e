package api

import (
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// The operations that keep memory true.
var (
	SupersedeNotes    = changes[Succession, Saved]("memory_supersede", "Make one note the successor of others.")
	ReviewMemory      = reads[ReviewQuery, Review]("memory_review", "List the notes that may no longer be true or of use.")
	ResolveReviewItem = changes[Resolution, Resolved]("memory_review_resolve", "Resolve an item of a review.")
	UndoResolution    = changes[Resolved, op.None]("memory_review_undo", "Take a resolution back.")
	ListAuthors       = reads[ReviewQuery, Authors]("memory_authors", "List who wrote the most notes.")

	SetOpeningRecall = changes[OpeningRecallChange, OpeningRecall]("memory_opening_recall",
		"Set whether a new session is given its project's memory unasked, and return what it would be given.")
)

// SupersededBy is the type of the link from a note to its successor.
const SupersededBy = store.SupersededBy

// Succession makes one note the successor of others.
type Succession struct {
	Notes     []int64 `json:"notes"`
	Successor int64   `json:"successor"`
}

// Reader is a session or a run that was given a note, or that wrote it.
type Reader struct {
	store.Reader
	// Agent and Name are those of the session.
	Agent string `json:"agent,omitempty"`
	Name  string `json:"name,omitempty"`
	Live  bool   `json:"live,omitempty"`
	// IsBehind says that the note has changed since the reader last heard of it.
	IsBehind bool `json:"behind,omitempty"`
}

// Author is someone who wrote the current text of some notes.
type Author = store.Author

// Authors is who wrote the most notes.
type Authors struct {
	Authors []Author `json:"authors"`
}

// OpeningRecallChange turns the recall at a session's start on or off. With no answer it changes nothing.
type OpeningRecallChange struct {
	On *bool `json:"on,omitempty"`
}

// OpeningRecall says whether a new session is given memory unasked, and what one in the caller's project would be
// given.
type OpeningRecall struct {
	On          bool   `json:"on"`
	WasAnswered bool   `json:"answered"`
	Project     string `json:"project"`
	Text        string `json:"text"`
}

// ReviewQuery names a project, or none for all.
type ReviewQuery struct {
	Project string `json:"project,omitempty"`
}

// ReviewReason says why a note is up for review. It is a stored format.
type ReviewReason string

// The reasons, in the order in which a review lists them.
const (
	LikelyConflict ReviewReason = "conflict"
	NearDuplicate  ReviewReason = "duplicate"
	NamesGoneFile  ReviewReason = "missing_file"
	LongUnread     ReviewReason = "unread"
)

// ReviewItem is a note, or a pair of notes, that the operator should look at. A note's content is cut to its start.
type ReviewItem struct {
	Reason ReviewReason `json:"reason"`
	// Note is the older note of a pair.
	Note  Record  `json:"note"`
	Newer *Record `json:"newer,omitempty"`
	// Files are those that are gone.
	Files []string `json:"files,omitempty"`
	// LastRead is zero if no agent is known to have read the note.
	LastRead time.Time `json:"last_read,omitzero"`
}

// Review is the answer to a ReviewQuery.
type Review struct {
	Items []ReviewItem `json:"items"`
	// Cut says that there are more items, which appear as these are resolved.
	Cut bool `json:"cut,omitempty"`
	// Comparing says that notes are still being compared. The change feed tells when that is done.
	Comparing bool `json:"comparing,omitempty"`
}

// ReviewAction is what the operator does about an item.
type ReviewAction string

// The actions.
const (
	KeepNotes     ReviewAction = "keep"      // both notes stay, and the item goes
	MergeNotes    ReviewAction = "merge"     // the other note gains what only the note says, and supersedes it
	SupersedeNote ReviewAction = "supersede" // the other note supersedes the note
	DeleteNote    ReviewAction = "delete"
)

// Resolution resolves an item.
type Resolution struct {
	Action ReviewAction `json:"action"`
	Reason ReviewReason `json:"reason"`
	// Note is the note that goes, and Other is the note of a pair that stays.
	Note  int64 `json:"note"`
	Other int64 `json:"other,omitempty"`
	// Revisions is the sum of the revisions that the operator saw. The resolution is refused if a note has changed since.
	Revisions int `json:"revisions"`
}

// Resolved is a resolution, with what it takes to undo it.
type Resolved struct {
	Resolution
	// Merged is the revision that a merge gave the other note, or zero if that gained nothing.
	Merged int `json:"merged,omitempty"`
	// PassedPin says that the other note took over the pin.
	PassedPin bool `json:"passed_pin,omitempty"`
}
