package api

import (
	"mimir/store"
)

// The operations that make Mimir forget.
var (
	Redact = changes[Redaction, Copies]("redact",
		"List every copy of some text or records, and once confirmed erase them.")
	ScanForSecrets = reads[Scan, Suspects]("secret_scan", "Find likely keys and tokens in all that is stored.")
	ListRedactions = reads[Limit, Audit]("redaction_list", "List when and where something was redacted.")
)

// RedactedMark stands where text was taken out.
const RedactedMark = "[REDACTED]"

// Redaction names what to forget. Without Confirm it is a preview.
type Redaction struct {
	Texts []string `json:"texts,omitempty"`
	// Records are removed with their revisions, and their content is erased wherever it was copied.
	Records []int64 `json:"records,omitempty"`
	Confirm bool    `json:"confirm,omitempty"`
	// AllowAgain stores no digest of the texts, and deletes any that is stored, so later writes may contain them.
	AllowAgain bool `json:"allow_again,omitempty"`
	// Transcripts also has the agents' files rewritten, followed or not. Files has only those of these paths rewritten.
	Transcripts bool     `json:"transcripts,omitempty"`
	Files       []string `json:"files,omitempty"`
}

// Copies is where something is stored, or was until it was erased.
type Copies struct {
	Copies []Copy `json:"copies"`
	// Stuck names the places in the store that hold it and cannot be rewritten.
	Stuck []string `json:"stuck"`
	// OutOfReach names the places outside the store that may hold it.
	OutOfReach []string `json:"out_of_reach"`
	Erased     bool     `json:"erased"`
	AgentCopies
}

// AgentCopies is which of the coding agents' own files hold a text.
type AgentCopies struct {
	Transcripts []AgentCopy `json:"transcripts"`
	// HasUnsearched says that some were not searched, since the operator has not agreed to have them read.
	HasUnsearched bool `json:"has_unsearched_transcripts,omitempty"`
}

// AgentCopy is a transcript, a history of prompts, a log or a copy for undoing edits that holds a text, or held it.
type AgentCopy struct {
	Agent    string     `json:"agent"`
	Path     string     `json:"path"`
	Sessions []Sighting `json:"sessions,omitempty"`
	State    FileState  `json:"state"`
	// IsInUse says that one of its sessions is live, or that its agent has it open.
	IsInUse bool `json:"in_use,omitempty"`
	// Problem says why the text cannot be erased from it, or not wholly.
	Problem string `json:"problem,omitempty"`
}

// Sighting is a session that saw a text, with the models that were sent it.
type Sighting struct {
	Session string   `json:"session"`
	Title   string   `json:"title"`
	Models  []string `json:"models"`
}

// FileState is what a redaction has done to one of the agents' files.
type FileState string

// A file that waits is rewritten once it is no longer in use.
const (
	FileHolds     FileState = "unchanged"
	FileRewritten FileState = "rewritten"
	FileWaits     FileState = "waiting"
)

// Copy is one place that holds a text.
type Copy struct {
	Kind  string `json:"kind"` // such as note, revision or run input
	Where string `json:"where"`
	// Excerpt is the place as it reads with the text taken out.
	Excerpt string `json:"excerpt"`
}

// Location names the copy in a few words.
func (c Copy) Location() string {
	if c.Where == "" {
		return c.Kind
	}
	return c.Kind + " " + c.Where
}

// Scan says where to look for secrets. The agents' files that are followed are always scanned.
type Scan struct {
	// Transcripts has the others scanned too.
	Transcripts bool `json:"transcripts,omitempty"`
}

// Suspects is the outcome of a scan.
type Suspects struct {
	Suspects []Suspect `json:"suspects"`
	// HasUnsearched says that some of the agents' files were left out, and Unreadable names those that failed.
	HasUnsearched bool     `json:"has_unsearched_transcripts,omitempty"`
	Unreadable    []string `json:"unreadable,omitempty"`
}

// Suspect is a likely key or token.
type Suspect struct {
	Rule string `json:"rule"`
	Text string `json:"text,omitempty"`
	// Hint is enough of the text to recognise it by.
	Hint   string   `json:"hint"`
	Places []string `json:"places"`
}

// Audit is the redactions, newest first.
type Audit struct {
	Redactions []store.Redaction `json:"redactions"`
}
