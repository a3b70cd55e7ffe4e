package store

import (
	"context"
	"slices"
)

// Treatment is what redaction does with a column of text.
type Treatment int

// The treatments.
const (
	// Structure holds only ids, keywords and signatures that Mimir generated.
	Structure Treatment = iota + 1
	// Content is rewritten with its record, revision, link, event or payload.
	Content
	// Derived is computed from Content, and computed again whenever that changes.
	Derived
	// Renamed holds a short text that is rewritten in place.
	Renamed
	// Reported holds a short text that cannot be rewritten, because it is signed or because logs or scans depend on
	// it. The operator is told how to remove it.
	Reported
)

// Column is a column of text. A test fails for any in the schema that Columns does not list.
type Column struct {
	Table, Name string
	Treatment   Treatment
	// Place describes, for people, what a Renamed or a Reported column holds.
	Place string
	// Fix tells the operator how to remove a text from a Reported column.
	Fix string
	// texts is the SQL for what to search, where that is not the whole column.
	texts string
}

// ImportedFile is the Place of the path of a file that was imported.
const ImportedFile = "imported file"

const (
	dropGraph  = "delete that graph and prune its runs"
	dropRuns   = "prune those runs"
	dropFolder = "rename it, or remove its folder from the index"
)

// columnList collects the result of Columns.
type columnList []Column

// add appends the named columns of a table, each with the treatment of like.
func (l *columnList) add(like Column, table string, names ...string) {
	for _, name := range names {
		like.Table = table
		like.Name = name
		*l = append(*l, like)
	}
}

// Columns says how redaction treats each column of text.
func Columns() []Column {
	return slices.Concat(structureColumns(), contentColumns(), renamedColumns(), reportedColumns())
}

func structureColumns() []Column {
	var columns columnList
	add := columns.add
	structure := Column{Treatment: Structure}
	add(structure, "payloads", "was")
	add(structure, "specs", "version", "shape")
	add(structure, "runs", "id", "parent", "rating", "status", "hold", "error_code", "changes", "changes_ledger")
	add(structure, "entries", "kind")
	add(structure, "receipts", "seal") // its steps and deciders are those of the approvals
	add(structure, "witnesses", "id")
	add(structure, "approvals", "id", "status")
	add(structure, "calls", "subject")
	add(structure, "records", "kind", "scope")
	add(structure, "totals", "kind")
	add(structure, "rules", "effect", "action")
	add(structure, "sessions", "activity", "cause", "process_start", "run")
	add(structure, "session_events", "kind")
	for _, table := range []string{"history_folders", "transcripts", "unredacted_files"} {
		add(structure, table, "agent")
	}
	add(structure, "files", "skipped")
	add(structure, "scripts", "id", "run", "status", "error_code")
	add(structure, "undo", "kind")
	add(structure, "spending", "owner", "run")
	add(structure, "repositories", "file_id", "stamp")
	add(structure, "root_commits", "hash")
	add(structure, "readers", "run")
	add(structure, "note_files", "place", "scope", "topic", "project")
	add(structure, "review_keeps", "reason")
	return columns
}

// contentColumns lists the Content columns, and the Derived columns that are computed from them.
func contentColumns() []Column {
	var columns columnList
	add := columns.add
	content := Column{Treatment: Content}
	add(content, "payloads", "body")
	add(content, "chunks", "body")
	add(content, "records", "project", "type", "topic", "session", "author", "tool", "class", "name")
	add(content, "records", "title", "properties", "content")
	add(content, "file_pieces", "body")
	add(content, "revisions", "author", "type", "title", "properties", "content")
	add(content, "links", "type", "author", "properties")
	add(content, "session_events", "call", "tool", "text")

	derived := Column{Treatment: Derived}
	add(derived, "terms", "facets", "title", "body")
	add(derived, "postings", "term")
	add(derived, "event_postings", "term")
	add(derived, "totals", "project", "type")
	return columns
}

func renamedColumns() []Column {
	var columns columnList
	add := columns.add
	renamed := func(place string) Column { return Column{Treatment: Renamed, Place: place} }
	add(renamed("the sync id of a record"), "records", "uid")
	add(renamed("the sync id of a record"), "purged", "uid")
	add(renamed("session"), "sessions", "id", "project", "label", "directory", "agent", "agent_ref", "name", "branch")
	add(renamed("session"), "sessions", "continues", "step")
	add(renamed("session"), "session_events", "session")
	add(renamed("session"), "readers", "session")
	add(renamed("session"), "usage", "session", "model")
	add(renamed("the place in a transcript"), "transcripts", "cursor")
	add(renamed("project"), "history_cutoffs", "project")
	add(renamed("project"), "project_names", "key", "project")
	add(renamed("project"), "uncaptured_projects", "project")
	add(renamed("repository"), "repositories", "path", "remote", "project")
	add(renamed(ImportedFile), "imported_files", "path")
	add(renamed("standing rule"), "rules", "home", "project", "session", "pattern", "tool", "subject")
	add(renamed("standing rule"), "rules", "repository", "target")
	add(renamed("project"), "root_commits", "project")
	add(renamed("script"), "scripts", "client", "step")
	add(renamed("what a running script changed"), "undo", "was", "became")
	add(renamed("lock"), "locks", "holder")
	add(renamed("embedding model"), "embedding", "model")
	add(renamed("audit entry"), "redactions", "author", "places")
	add(renamed("idempotency key"), "calls", "id")
	return columns
}

func reportedColumns() []Column {
	var columns columnList
	add := columns.add
	reported := func(place, fix string) Column { return Column{Treatment: Reported, Place: place, Fix: fix} }
	add(reported("the name of a script", "delete that template"), "snippets", "name")
	add(reported("the path of an indexed folder", dropFolder), "folders", "path")
	add(reported("the patterns of an indexed folder", "index the folder with other patterns"), "folders", "options")
	add(reported("the path of an agent's folder", "run `mimir-tui sessions import --stop`"), "history_folders", "path")
	add(reported("the path of a transcript that is in use", "quit its agent"), "unredacted_files", "folder", "path")
	add(reported("the name of a graph", dropGraph), "graph_versions", "name")
	add(reported("the name of a template", dropGraph), "templates", "name")
	add(reported("the name of a run's graph", dropGraph), "runs", "graph")
	add(reported("the name of the client that started a run", dropRuns), "runs", "client")
	add(reported("the name of a run's model", dropRuns), "runs", "model")
	add(reported("the name of a step", dropGraph), "entries", "step")
	add(reported("the name of a step", dropGraph), "approvals", "step", "checkpoint")
	add(reported("who decided an approval", dropRuns), "approvals", "decided_by")

	path := reported("the path of a file in an indexed folder", dropFolder)
	path.texts = `directory || '/' || name`
	add(path, "files", "directory")
	add(Column{Treatment: Derived}, "files", "name") // it is searched as part of the path

	facts := reported("a model, a server, a session or a call that a run's log names", dropRuns)
	facts.texts = `concat_ws(' ', facts ->> 'model', facts ->> 'where', facts ->> 'endpoint', facts ->> 'call',
		facts ->> 'host', facts ->> 'session')`
	add(facts, "entries", "facts")
	return columns
}

// Name is a text in a Renamed or a Reported column.
type Name struct {
	Column
	Text string
}

// Names returns the distinct texts in the Renamed and Reported columns for which wanted is true.
func (v View) Names(ctx context.Context, wanted func(Name) bool) ([]Name, error) {
	var names []Name
	for _, column := range Columns() {
		if column.Treatment != Renamed && column.Treatment != Reported {
			continue
		}
		expression := column.Name
		if column.texts != "" {
			expression = column.texts
		}
		texts, err := queryAll(ctx, v, oneColumn[nullableText], `SELECT DISTINCT `+expression+` FROM `+column.Table)
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			name := Name{Column: column, Text: string(text)}
			if wanted(name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// Rename rewrites a text of a Renamed column. Two rows that become one are merged, except that each record
// keeps a sync id of its own.
func (t *Tx) Rename(name Name, to string) error {
	value := `?`
	if name.Table == "records" {
		value = `? || '-' || id`
	}
	statement := `UPDATE OR REPLACE ` + name.Table + ` SET ` + name.Name + ` = ` + value + ` WHERE ` + name.Name + ` = ?`
	_, err := t.exec(statement, to, name.Text)
	return err
}
