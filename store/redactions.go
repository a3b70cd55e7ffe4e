package store

import (
	"context"
	"iter"
	"time"
)

// Payload is a Text with its id.
type Payload struct {
	ID int64
	Text
}

// EveryPayload yields all payloads, by id.
func (v View) EveryPayload(ctx context.Context) iter.Seq2[Payload, error] {
	columns := func(p *Payload) []any { return append([]any{&p.ID}, textColumns(&p.Text)...) }
	return every(ctx, v, columns, func(p Payload) int64 { return p.ID }, `SELECT p.id, `+textFields("p")+` FROM payloads p WHERE p.id > ? ORDER BY p.id LIMIT ?`)
}

// ReplacePayload stores a redacted text.
func (t *Tx) ReplacePayload(p Payload) error {
	_, err := t.exec(`UPDATE payloads SET body = ?, salt = ?, was = ?, tag = ? WHERE id = ?`, p.Body, p.Salt, p.Was, p.Tag, p.ID)
	return err
}

// Holder says what a payload is part of.
type Holder struct {
	Payload int64
	Kind    HolderKind
	// ID is that of a run or a witness, the version of a spec, or the name of a template.
	ID   string
	Part string // the step, for an entry or an approval
}

// HolderKind is a sort of record that holds payloads.
type HolderKind string

// The kinds of holder.
const (
	HeldByInput    HolderKind = "run input"
	HeldByStep     HolderKind = "run step"
	HeldByApproval HolderKind = "approval"
	HeldByWitness  HolderKind = "witness"
	HeldBySpec     HolderKind = "spec"
	HeldByTemplate HolderKind = "template"
	HeldByScript   HolderKind = "script"
)

// Holders returns the holder of each payload.
func (v View) Holders(ctx context.Context, payloads []int64) ([]Holder, error) {
	columns := func(h *Holder) []any { return []any{&h.Payload, &h.Kind, &h.ID, &h.Part} }
	return all(ctx, v, columns, `
		WITH wanted AS (SELECT value FROM json_each(?))
		SELECT request, ?, id, '' FROM runs WHERE request IN wanted
		UNION ALL SELECT e.payload, ?, r.id, e.step FROM entries e JOIN runs r ON r.number = e.run WHERE e.payload IN wanted
		UNION ALL SELECT a.request, ?4, coalesce(r.id, substr(a.id, 1, 21)), a.step FROM approvals a LEFT JOIN runs r ON r.number = a.run WHERE a.request IN wanted
		UNION ALL SELECT a.answer, ?4, coalesce(r.id, substr(a.id, 1, 21)), a.step FROM approvals a LEFT JOIN runs r ON r.number = a.run WHERE a.answer IN wanted
		UNION ALL SELECT payload, ?, id, '' FROM witnesses WHERE payload IN wanted
		UNION ALL SELECT payload, ?, version, '' FROM specs WHERE payload IN wanted
		UNION ALL SELECT description, ?, name, '' FROM templates WHERE description IN wanted
		UNION ALL SELECT request, ?8, id, '' FROM scripts WHERE request IN wanted
		UNION ALL SELECT trace, ?8, id, '' FROM scripts WHERE trace IN wanted
		UNION ALL SELECT source, ?8, name, '' FROM snippets WHERE source IN wanted`,
		jsonList(payloads), HeldByInput, HeldByStep, HeldByApproval, HeldByWitness, HeldBySpec, HeldByTemplate, HeldByScript)
}

// ReplaceSpec gives whatever used one version another spec, and removes the first.
func (t *Tx) ReplaceSpec(version string, with Spec) error {
	id, err := t.putSpec(with)
	for _, table := range []string{"graph_versions", "templates", "runs", "run_specs"} {
		if err == nil {
			_, err = t.exec(`UPDATE OR REPLACE `+table+` SET spec = ? WHERE spec = (SELECT id FROM specs WHERE version = ?)`, id, version)
		}
	}
	if err != nil {
		return err
	}
	return t.dropUnusedSpecs()
}

// DeleteWitness removes a witness.
func (t *Tx) DeleteWitness(id string) error {
	if _, err := t.exec(`DELETE FROM payloads WHERE id = (SELECT payload FROM witnesses WHERE id = ?)`, id); err != nil {
		return err
	}
	_, err := t.exec(`DELETE FROM witnesses WHERE id = ?`, id)
	return err
}

// Name is a short text in a column of its own.
type Name struct {
	Table, Column string
	// Place says what it is, for people.
	Place string
	// Mend, where it is signed, or logs or scans rest on it, says what to do in place of rewriting it.
	Mend string
	Text string
}

// ImportedFile is the Place of the path of a file that was imported.
const ImportedFile = "imported file"

const dropGraph, dropFolder = "delete that graph and prune its runs", "rename it, or remove its folder from the index"

var nameColumns = []Name{
	{Table: "sessions", Column: "id", Place: "session"},
	{Table: "sessions", Column: "project", Place: "session"},
	{Table: "sessions", Column: "label", Place: "session"},
	{Table: "sessions", Column: "directory", Place: "session"},
	{Table: "sessions", Column: "agent", Place: "session"},
	{Table: "sessions", Column: "agent_ref", Place: "session"},
	{Table: "project_names", Column: "key", Place: "project"},
	{Table: "project_names", Column: "project", Place: "project"},
	{Table: "uncaptured_projects", Column: "project", Place: "project"},
	{Table: "repositories", Column: "path", Place: "repository"},
	{Table: "repositories", Column: "remote", Place: "repository"},
	{Table: "repositories", Column: "project", Place: "repository"},
	{Table: "root_commits", Column: "project", Place: "repository"},
	{Table: "imported_files", Column: "path", Place: ImportedFile},
	{Table: "rules", Column: "home", Place: "standing rule"},
	{Table: "rules", Column: "project", Place: "standing rule"},
	{Table: "rules", Column: "target", Place: "standing rule"},
	{Table: "rules", Column: "tool", Place: "standing rule"},
	{Table: "rules", Column: "subject", Place: "standing rule"},
	{Table: "scripts", Column: "client", Place: "script"},
	{Table: "snippets", Column: "name", Place: "the name of a script", Mend: "delete that template"},
	{Table: "undo", Column: "was", Place: "what a running script changed"},
	{Table: "undo", Column: "became", Place: "what a running script changed"},
	{Table: "locks", Column: "holder", Place: "lock"},
	{Table: "folders", Column: "path", Place: "the path of an indexed folder", Mend: dropFolder},
	{Table: "folders", Column: "options", Place: "the patterns of an indexed folder", Mend: "index it with others"},
	{Table: "files", Column: "directory || '/' || name", Place: "the path of a file in an indexed folder", Mend: dropFolder},
	{Table: "embedding", Column: "model", Place: "embedding model"},
	{Table: "redactions", Column: "author", Place: "audit entry"},
	{Table: "calls", Column: "id", Place: "idempotency key"},
	{Table: "graph_versions", Column: "name", Place: "the name of a graph", Mend: dropGraph},
	{Table: "templates", Column: "name", Place: "the name of a template", Mend: dropGraph},
	{Table: "runs", Column: "graph", Place: "the name of a run's graph", Mend: dropGraph},
	{Table: "runs", Column: "client", Place: "the name of the client that started a run", Mend: dropGraph},
	{Table: "entries", Column: "facts ->> 'model'", Place: "the name of a model that a run called", Mend: dropGraph},
}

// Names returns every distinct Name.
func (v View) Names(ctx context.Context) (names []Name, err error) {
	for _, name := range nameColumns {
		texts, err := all(ctx, v, itself[nullableText], `SELECT DISTINCT `+name.Column+` FROM `+name.Table)
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			name.Text = string(text)
			names = append(names, name)
		}
	}
	return names, nil
}

// Rename rewrites a Name that came from Names. Two rows that become one are merged.
func (t *Tx) Rename(name Name, to string) error {
	_, err := t.exec(`UPDATE OR REPLACE `+name.Table+` SET `+name.Column+` = ? WHERE `+name.Column+` = ?`, to, name.Text)
	return err
}

// ForgetRequests erases the digests of the calls that made a subject, from which
// its old text could be guessed. Their ids still stand for it, under its new name.
func (t *Tx) ForgetRequests(subjects map[string]string) error {
	pairs := make([][2]string, 0, len(subjects))
	for old, renamed := range subjects {
		pairs = append(pairs, [2]string{old, renamed})
	}
	_, err := t.exec(`
		UPDATE calls SET salt = x'', digest = x'', subject = pair.value ->> 1 FROM json_each(?) pair WHERE subject = pair.value ->> 0`, jsonList(pairs))
	return err
}

// Redaction is an audit entry. It says when and where, never what.
type Redaction struct {
	ID     int64     `json:"id"`
	At     time.Time `json:"at"`
	Author string    `json:"author"`
	Places []string  `json:"places"`
	// Scrubbed says that the old bytes are gone from the files too.
	Scrubbed bool `json:"scrubbed"`
}

// AddRedaction records a redaction that is made in this write. It stays marked
// as unfinished until Scrub has run.
func (t *Tx) AddRedaction(author string, places []string) error {
	_, err := t.exec(`INSERT INTO redactions (at, author, places) VALUES (?, ?, ?)`, millis(time.Now()), author, jsonList(places))
	return err
}

// Redactions lists the audit entries, newest first.
func (v View) Redactions(ctx context.Context, limit int) ([]Redaction, error) {
	columns := func(r *Redaction) []any {
		return []any{&r.ID, (*millis)(&r.At), &r.Author, jsonColumn{&r.Places}, &r.Scrubbed}
	}
	return all(ctx, v, columns, `SELECT id, at, author, places, scrubbed FROM redactions ORDER BY id DESC LIMIT ?`, limit)
}
