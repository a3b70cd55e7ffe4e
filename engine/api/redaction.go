package api

import (
	"mimir/engine/op"
	"mimir/store"
)

// The operations that make Mimir forget.
var (
	Redact = changes[Redaction, Copies]("redact",
		"List every copy of some text or records, and once confirmed erase them.")
	ScanForSecrets = reads[op.None, Suspects]("secret_scan", "Find likely keys and tokens in all that is stored.")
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
}

// Copies is where something is stored, or was until it was erased.
type Copies struct {
	Copies []Copy `json:"copies"`
	// Stuck names the places in the store that hold it and cannot be rewritten.
	Stuck []string `json:"stuck"`
	// OutOfReach names the places outside the store that may hold it.
	OutOfReach []string `json:"out_of_reach"`
	Erased     bool     `json:"erased"`
}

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

// Suspects is the outcome of a scan.
type Suspects struct {
	Suspects []Suspect `json:"suspects"`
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
