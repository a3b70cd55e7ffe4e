package api

import (
	"fmt"
	"time"

	"mimir/engine/op"
	"mimir/store"
)

// The operations on memory.
var (
	SearchMemory = reads[Search, Found]("memory_search",
		"Rank records against a question. With no question, list the latest records.")
	GetRecord     = reads[RecordRef, RecordDetail]("memory_get", "Return a record with its revisions and neighbours.")
	SaveNote      = changes[Draft, Saved]("memory_save", "Save a note.")
	EditRecord    = changes[RecordEdit, Record]("memory_edit", "Change a record, and keep its old text as a revision.")
	ChangeRecords = changes[RecordChange, Changed]("memory_change", "Pin, unpin, delete, restore or unlock records.")
	ListProjects  = reads[op.None, Projects]("project_list", "List the projects, largest first.")
	MergeProjects = changes[Merge, Moved]("project_merge", "Move projects into another, and keep their names as aliases.")
	SetCapture    = changes[Capture, Capture]("project_capture", "Set whether a project's prompts are kept.")
	ImportMemory  = changes[Import, Imported]("memory_import", "Import an Engram database, or an export.")
	ExportMemory  = reads[Export, Exported]("memory_export", "Return the next piece of an export of memory.")
)

// MaxNoteBytes is the most that a record's title or content may hold.
const MaxNoteBytes = 1 << 20

// Record is one item of memory: a note, a prompt, a summary or an indexed file.
type Record = store.Record

// Revision is what a record said before a change.
type Revision = store.Revision

// The kinds of record.
const (
	KindNote   = store.KindNote
	KindPrompt = store.KindPrompt
	KindFile   = store.KindFile
)

// SummaryType is the Type of a session's summary, whether its Kind is summary or note.
const SummaryType = store.SummaryType

// Scopes lists the scopes of a record.
func Scopes() []string { return []string{store.ScopeProject, store.ScopePersonal, store.ScopeGlobal} }

// RecordRef names a record.
type RecordRef struct {
	ID int64 `json:"id"`
}

// Search is a question with its filters. An empty filter matches everything.
type Search struct {
	Query   string `json:"query,omitempty"`
	Project string `json:"project,omitempty"`
	Type    string `json:"type,omitempty"`
	Scope   string `json:"scope,omitempty"`
	// Session and Run keep only the records that a session or a run wrote.
	Session string `json:"session,omitempty"`
	Run     string `json:"run,omitempty"`
	// Author, OlderThan and NewerThan keep only the records whose current text is by that author, and of that age.
	Author    string        `json:"author,omitempty"`
	OlderThan time.Duration `json:"older_than,omitempty"`
	NewerThan time.Duration `json:"newer_than,omitempty"`
	// Superseded keeps only the superseded notes. Current leaves them out of a list, but not out of a search.
	Superseded bool `json:"superseded,omitempty"`
	Current    bool `json:"current,omitempty"`
	// Order and Offset are for a list. The hits for a question come best first.
	Order  RecordOrder `json:"order,omitempty"`
	Offset int         `json:"offset,omitempty"`
	// Prompts, Files and Deleted search the prompts, the indexed files or the deleted records instead of the notes.
	Prompts   bool `json:"prompts,omitempty"`
	Files     bool `json:"files,omitempty"`
	Deleted   bool `json:"deleted,omitempty"`
	EveryWord bool `json:"every_word,omitempty"`
	// Brief leaves each hit's content out.
	Brief bool `json:"brief,omitempty"`
	Limit int  `json:"limit,omitempty"`
}

// RecordOrder is an order of a list of records.
type RecordOrder = store.RecordOrder

// RecordOrders lists the orders, the default first.
func RecordOrders() []RecordOrder {
	return []RecordOrder{store.NewestFirst, store.OldestFirst, store.LongestUnread, store.ByTitle, store.ByAuthor}
}

// Found is the answer to a Search.
type Found struct {
	Hits []Hit `json:"hits"`
	// Total counts the records on all pages of a list. It is set only for a Brief list.
	Total int `json:"total,omitempty"`
	// Elsewhere names the projects that have hits, when the project that was searched has none.
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Candidates counts the records that were ranked. ByWords and ByMeaning count the records in each ranking.
	Candidates int `json:"candidates,omitempty"`
	ByWords    int `json:"by_words,omitempty"`
	ByMeaning  int `json:"by_meaning,omitempty"`
	// Hybrid says that vectors were used, and FellBack that they should have been and could not be.
	Hybrid   bool `json:"hybrid,omitempty"`
	FellBack bool `json:"fell_back,omitempty"`
	// Caveat says why only words counted, or what the vectors do not cover yet.
	Caveat string `json:"caveat,omitempty"`
}

// Hit is a record that was found.
type Hit struct {
	Record
	Ranking
	Snippet string `json:"snippet"`
	// Matched is the words that matched, as the record spells them.
	Matched []string `json:"matched,omitempty"`
	// Chunk is the best part of a file.
	Chunk *Chunk `json:"chunk,omitempty"`
	// OlderThan is a later note that answers the question as well. SaidSince is then since when this note has its answer.
	OlderThan *NoteRef  `json:"older_than,omitempty"`
	SaidSince time.Time `json:"said_since,omitzero"`
}

// Staleness says why a hit may no longer hold, with dates in a time zone. It is empty if nothing suggests that.
func (h Hit) Staleness(zone *time.Location) string {
	if h.SupersededBy != 0 {
		return fmt.Sprintf("superseded by #%d", h.SupersededBy)
	}
	if h.OlderThan == nil {
		return ""
	}
	own := h.SaidSince.In(zone)
	later := h.OlderThan.UpdatedAt.In(zone)
	layout := time.DateOnly
	if own.Format(layout) == later.Format(layout) {
		layout = time.DateTime
	}
	return fmt.Sprintf("older (%s) than #%d (%s)", own.Format(layout), h.OlderThan.ID, later.Format(layout))
}

// NoteRef names a note, with the time of its last change.
type NoteRef struct {
	ID        int64     `json:"id"`
	Title     string    `json:"title,omitempty"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Ranking explains a record's position in the results. A rank is zero if the record is not in that ranking.
type Ranking struct {
	Score      float64 `json:"score"`
	WordRank   int     `json:"word_rank,omitempty"`
	VectorRank int     `json:"vector_rank,omitempty"`
	Relevance  float64 `json:"relevance,omitempty"`
	// Similarity is (1 + cosine) / 2.
	Similarity float64 `json:"similarity,omitempty"`
}

// Chunk is a part of a file. Matched counts the parts of the same file that were ranked.
type Chunk struct {
	Index     int    `json:"index"`
	FirstLine int    `json:"first_line"`
	LastLine  int    `json:"last_line"`
	Matched   int    `json:"matched"`
	Text      string `json:"text"`
}

// RecordDetail is a record with what surrounds it.
type RecordDetail struct {
	Record
	Revisions []Revision `json:"revisions"` // newest first
	// Before and After are its neighbours in its session, oldest first.
	Before []Record `json:"before"`
	After  []Record `json:"after"`
	// Links has the first 200 links. Deleted links come last.
	Links     []Linked `json:"links"`
	MoreLinks bool     `json:"more_links,omitempty"`
	Lock      Lock     `json:"lock,omitzero"`
	Todos     Tally    `json:"todos,omitzero"`
	// Readers has the latest sessions and runs that know the note, the latest first.
	Readers  []Reader  `json:"readers,omitempty"`
	LastRead time.Time `json:"last_read,omitzero"`
}

// Draft is a record to be saved. With no project it takes its session's, or else the caller's.
type Draft struct {
	Title   string `json:"title"`
	Content string `json:"content"`
	Type    string `json:"type,omitempty"`
	Project string `json:"project,omitempty"`
	Scope   string `json:"scope,omitempty"`
	Topic   string `json:"topic,omitempty"`
	Session string `json:"session,omitempty"`
	Tool    string `json:"tool,omitempty"`
	// Supersedes has the ids of the notes that this one replaces.
	Supersedes []int64 `json:"supersedes,omitempty"`
}

// Outcome is what a save did.
type Outcome string

// The outcomes of a save.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"   // the note on that topic has a new revision
	Duplicate Outcome = "duplicate" // the same was saved a moment ago
	Skipped   Outcome = "skipped"   // the project keeps no prompts
)

// Saved is a record as a save left it.
type Saved struct {
	Record
	Outcome Outcome `json:"outcome"`
	Warning string  `json:"warning,omitempty"`
	// Superseded has the notes that the save was told to supersede. MayReplace is only a guess, and those are untouched.
	Superseded []int64   `json:"superseded,omitempty"`
	MayReplace []NoteRef `json:"may_replace,omitempty"`
	// Reached counts the records that a change to several records affected. Record is the last of them.
	Reached int `json:"-"`
}

// RecordEdit changes the fields that it gives.
type RecordEdit struct {
	ID int64 `json:"id"`
	// Revision, if given, refuses the edit when the record has changed since that revision.
	Revision int     `json:"revision,omitempty"`
	Title    *string `json:"title,omitempty"`
	Content  *string `json:"content,omitempty"`
	Type     *string `json:"type,omitempty"`
	Project  *string `json:"project,omitempty"`
	Scope    *string `json:"scope,omitempty"`
	Topic    *string `json:"topic,omitempty"`
	// Find is replaced wherever the content has it.
	Find    string `json:"find,omitempty"`
	Replace string `json:"replace,omitempty"`
}

// RecordAction is a change that leaves a record's text alone.
type RecordAction string

// The actions on a record.
const (
	Pin        RecordAction = "pin"
	Unpin      RecordAction = "unpin"
	Delete     RecordAction = "delete"
	Restore    RecordAction = "restore"     // undoes a delete, or else makes a superseded note current
	RestoreAll RecordAction = "restore_all" // also restores the other records that the same call deleted
	Relink     RecordAction = "relink"      // restores a record's most recently deleted links
	Unlock     RecordAction = "unlock"
)

var pastParticiples = map[RecordAction]string{
	Pin:        "pinned",
	Unpin:      "unpinned",
	Delete:     "deleted",
	Restore:    "restored",
	RestoreAll: "restored",
	Relink:     "restored",
	Unlock:     "unlocked",
}

// Done returns the action's past participle.
func (a RecordAction) Done() string { return pastParticiples[a] }

// RecordChange applies an action to some records, atomically.
type RecordChange struct {
	IDs    []int64      `json:"ids"`
	Action RecordAction `json:"action"`
}

// Changed counts the records, or for Relink the links, that a RecordChange affected.
type Changed struct {
	Count int `json:"count"`
}

// Project sums up what is remembered of one project.
type Project struct {
	Name        string   `json:"name"`
	Notes       int      `json:"notes"`
	Prompts     int      `json:"prompts"`
	Sessions    int      `json:"sessions"`
	Directories []string `json:"directories"`
	Types       []string `json:"types"`
	Uncaptured  bool     `json:"uncaptured"` // its prompts are not kept
}

// Projects is every project, largest first.
type Projects struct {
	Projects []Project `json:"projects"`
	// Current is the project of the caller's folder, which may hold nothing yet.
	Current string `json:"current"`
	// Engram is the path of an Engram database that has not been imported.
	Engram string `json:"engram,omitempty"`
}

// NoProject is how a list shows the records that have no project, and how a filter or a Merge names them.
const NoProject = store.NoProject

// Merge moves projects into another.
type Merge struct {
	From []string `json:"from"`
	To   string   `json:"to"`
}

// Moved counts what a Merge moved.
type Moved struct {
	Notes    int `json:"notes"`
	Prompts  int `json:"prompts"`
	Sessions int `json:"sessions"`
}

// Capture sets whether a project's prompts are kept.
type Capture struct {
	Project string `json:"project"`
	On      bool   `json:"on"`
	// Prompts, in the reply, counts the prompts that the project has.
	Prompts int `json:"prompts,omitempty"`
}

// Import names a file, or a folder of Markdown files, by its absolute path.
type Import struct {
	Path   string `json:"path"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Project is the project of the Markdown notes that name none. The default is the caller's project.
	Project string `json:"project,omitempty"`
}

// Imported counts what an import added.
type Imported struct {
	Notes     int `json:"notes"`
	Deleted   int `json:"deleted"` // notes that were imported as deleted, not counted in Notes
	Prompts   int `json:"prompts"`
	Summaries int `json:"summaries"`
	Sessions  int `json:"sessions"`
	// Updated counts the records that were here, and got a revision from the file.
	Updated int `json:"updated"`
	// Known counts the records that were here already, and Purged the records that were once here and were redacted.
	Known  int `json:"known"`
	Purged int `json:"purged"`
	// Ambiguous counts the records that were left out because, with no id or time, they may be ones that were redacted.
	Ambiguous int `json:"ambiguous"`
	// Cleaned counts the records from which a private span, a likely secret or a broken character was removed.
	Cleaned int `json:"cleaned"`
	// Renumbered counts the notes whose id was taken.
	Renumbered int `json:"renumbered"`
	// Links counts the links that were added, and Unlinked the links that were skipped because an end is missing.
	Links    int `json:"links"`
	Unlinked int `json:"links_skipped"`
	// Skipped counts the Markdown files that are not notes: empty files, indexes of links and symbolic links.
	Skipped int `json:"files_skipped,omitempty"`
	// Relations counts Engram's links between notes, which are left behind.
	Relations int  `json:"relations_skipped"`
	DryRun    bool `json:"dry_run"`
}

// Progress is how far an import has come.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Export names the project to export, or none for all.
type Export struct {
	Project string `json:"project,omitempty"`
	// From is the Next of the piece before, and nil for the first.
	From *ExportPosition `json:"from,omitempty"`
}

// ExportPosition is where a piece of an export ended: in which list, and after which item of it.
type ExportPosition struct {
	List     int    `json:"list,omitempty"`
	HasItems bool   `json:"has_items,omitempty"`
	ID       int64  `json:"id,omitempty"`
	Session  string `json:"session,omitempty"`
	// Revision is the last revision that was written, while a record has more to write.
	Revision int64 `json:"revision,omitempty"`
}

// Exported is a piece of an export's text, with counts of what the piece holds. Next is nil in the last.
type Exported struct {
	Document []byte          `json:"document,omitempty"`
	Next     *ExportPosition `json:"next,omitempty"`
	Notes    int             `json:"notes"`
	Prompts  int             `json:"prompts"`
	Sessions int             `json:"sessions"`
}
