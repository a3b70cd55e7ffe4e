package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Payload is a Text with its id.
type Payload struct {
	ID int64
	Text
}

// PayloadsAfter yields the payloads whose ids are above id, sorted by id. The caller may not query meanwhile.
func (v View) PayloadsAfter(ctx context.Context, id int64) iter.Seq2[Payload, error] {
	columns := func(p *Payload) []any { return []any{&p.ID} }
	query := `
		SELECT p.id, ` + chunkedTextFields + ` FROM payloads p` + joinChunks + `WHERE p.id > ? ORDER BY p.id, pc.position`
	textOf := func(p *Payload) *Text { return &p.Text }
	// Each page takes a new reader, so that none is held for long.
	return func(yield func(Payload, error) bool) {
		for {
			count := 0
			for p, err := range queryWithTexts(ctx, v, columns, textOf, query, id) {
				if !yield(p, err) || err != nil {
					return
				}
				id = p.ID
				count++
				if count == pageSize {
					break
				}
			}
			if count < pageSize {
				return
			}
		}
	}
}

// PartPayloads returns the ids of the payloads of a run's finished parts, among which are its agents' turns.
func (v View) PartPayloads(ctx context.Context, runID string) ([]int64, error) {
	return queryAll(ctx, v, oneColumn[int64], `
		SELECT e.payload FROM entries e JOIN runs r ON r.number = e.run
		WHERE r.id = ? AND e.kind = 'done' AND e.payload IS NOT NULL`, runID)
}

// Payload returns a payload by its id.
func (v View) Payload(ctx context.Context, id int64) (Payload, error) {
	p := Payload{ID: id}
	columns := func(p *Payload) []any { return textColumns(&p.Text) }
	found, err := queryAll(ctx, v, columns, `SELECT `+textFields("p")+` FROM payloads p WHERE p.id = ?`, id)
	if err != nil {
		return p, err
	}
	if len(found) == 0 {
		return p, ErrNotFound
	}
	p.Text = found[0].Text
	return p, nil
}

// ReplacePayload stores a redacted text, in chunks if the old text was in chunks.
func (t *Tx) ReplacePayload(p Payload) error {
	var chunked bool
	err := t.scan(`SELECT body = '' FROM payloads WHERE id = ?`, []any{p.ID}, &chunked)
	if errors.Is(err, ErrNotFound) { // it has been pruned
		return nil
	}
	if err != nil {
		return err
	}
	body := p.Body
	if chunked {
		body = inlineBody(p.Body)
	}
	_, err = t.exec(`
		UPDATE payloads SET body = ?, salt = ?, was = ?, tag = ? WHERE id = ?`, body, p.Salt, p.Was, p.Tag, p.ID)
	if err != nil || !chunked {
		return err
	}
	if _, err := t.exec(`DELETE FROM payload_chunks WHERE payload = ?`, p.ID); err != nil {
		return err
	}
	return t.putChunks(p.ID, p.Body)
}

// Holder says what a payload is part of.
type Holder struct {
	Payload int64
	Kind    HolderKind
	// ID is the id of a run or a witness, the version of a spec, or the name of a template.
	ID   string
	Part string // the step, for an entry or an approval
	Run  string // the run in which a script ran, if any
	// IsReply says that the holder is a log entry with a model's reply.
	IsReply bool
}

// HolderKind is a sort of record that holds payloads.
type HolderKind string

// The kinds of holder.
const (
	HeldByInput          HolderKind = "run input"
	HeldByStep           HolderKind = "run step"
	HeldByRequest        HolderKind = "approval"
	HeldByAnswer         HolderKind = "answer to an approval"
	HeldByWitness        HolderKind = "witness"
	HeldBySpec           HolderKind = "spec"
	HeldBySource         HolderKind = "spec as it was written"
	HeldByTemplate       HolderKind = "template"
	HeldByScript         HolderKind = "script"
	HeldByTrace          HolderKind = "calls and output of script"
	HeldByScriptTemplate HolderKind = "script template"
)

// Holders returns the holder of each payload.
func (v View) Holders(ctx context.Context, payloads []int64) ([]Holder, error) {
	const approvals = `coalesce(r.id, substr(a.id, 1, 21)), a.step, '', 0
		FROM approvals a LEFT JOIN runs r ON r.number = a.run`
	columns := func(h *Holder) []any { return []any{&h.Payload, &h.Kind, &h.ID, &h.Part, &h.Run, &h.IsReply} }
	return queryAll(ctx, v, columns, `
		WITH wanted AS (SELECT value FROM json_each(?))
		SELECT request, ?, id, '', '', 0 FROM runs WHERE request IN wanted
		UNION ALL SELECT e.payload, ?, r.id, e.step, '',
			e.kind IN ('done', 'finish') AND e.facts ->> 'code' IS NULL
				AND coalesce(e.facts ->> 'model', e.facts ->> 'completion_tokens') IS NOT NULL
			FROM entries e JOIN runs r ON r.number = e.run WHERE e.payload IN wanted
		UNION ALL SELECT a.request, ?, `+approvals+` WHERE a.request IN wanted
		UNION ALL SELECT a.answer, ?, `+approvals+` WHERE a.answer IN wanted
		UNION ALL SELECT payload, ?, id, '', '', 0 FROM witnesses WHERE payload IN wanted
		UNION ALL SELECT payload, ?, version, '', '', 0 FROM specs WHERE payload IN wanted
		UNION ALL SELECT description, ?, name, '', '', 0 FROM templates WHERE description IN wanted
		UNION ALL SELECT request, ?, id, '', run, 0 FROM scripts WHERE request IN wanted
		UNION ALL SELECT trace, ?, id, '', run, 0 FROM scripts WHERE trace IN wanted
		UNION ALL SELECT source, ?, name, '', '', 0 FROM snippets WHERE source IN wanted
		UNION ALL SELECT source, ?, '', '', '', 0 FROM specs WHERE source IN wanted`,
		jsonList(payloads), HeldByInput, HeldByStep, HeldByRequest, HeldByAnswer, HeldByWitness, HeldBySpec,
		HeldByTemplate, HeldByScript, HeldByTrace, HeldByScriptTemplate, HeldBySource)
}

// ReplaceSpec makes everything that used the spec with this version use another spec, and removes the old spec.
func (t *Tx) ReplaceSpec(version string, with Spec) error {
	id, err := t.putSpec(with)
	if err != nil {
		return err
	}
	for _, table := range []string{"graph_versions", "templates", "runs", "run_specs"} {
		_, err := t.exec(`
			UPDATE OR REPLACE `+table+` SET spec = ? WHERE spec = (SELECT id FROM specs WHERE version = ?)`, id, version)
		if err != nil {
			return err
		}
	}
	return t.dropUnusedSpecs()
}

// DeleteWitness removes a witness.
func (t *Tx) DeleteWitness(id string) error {
	return t.execEach([]string{
		`DELETE FROM payloads WHERE id = (SELECT payload FROM witnesses WHERE id = ?)`,
		`DELETE FROM witnesses WHERE id = ?`,
	}, id)
}

// ForgetRequests erases the request digests of the calls that made some subjects, because the redacted text could
// be guessed from them. subjects maps each old id to its new id, to which the calls refer from then on.
func (t *Tx) ForgetRequests(subjects map[string]string) error {
	pairs := make([][2]string, 0, len(subjects))
	for old, renamed := range subjects {
		pairs = append(pairs, [2]string{old, renamed})
	}
	_, err := t.exec(`
		UPDATE calls SET salt = x'', digest = x'', subject = pair.value ->> 1 FROM json_each(?) pair
		WHERE subject = pair.value ->> 0`, jsonList(pairs))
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
	_, err := t.exec(`
		INSERT INTO redactions (at, author, places) VALUES (?, ?, ?)`, millis(time.Now()), author, jsonList(places))
	return err
}

// Redactions lists the audit entries, newest first.
func (v View) Redactions(ctx context.Context, limit int) ([]Redaction, error) {
	columns := func(r *Redaction) []any {
		return []any{&r.ID, (*millis)(&r.At), &r.Author, jsonColumn{&r.Places}, &r.Scrubbed}
	}
	return queryAll(ctx, v, columns, `
		SELECT id, at, author, places, scrubbed FROM redactions ORDER BY id DESC LIMIT ?`, limit)
}

// RedactedText is the keyed digest of a text that was redacted.
type RedactedText struct {
	// Key made the digest. An earlier version stored only the id of the integrity key from which it is derived.
	Key    []byte
	Sum    []byte
	Length int
	Hint   uint16
}

// RedactedTexts lists the digests by which writes are filtered.
func (v View) RedactedTexts(ctx context.Context) ([]RedactedText, error) {
	columns := func(t *RedactedText) []any { return []any{&t.Key, &t.Sum, &t.Length, &t.Hint} }
	return queryAll(ctx, v, columns, `SELECT key, sum, length, hint FROM redacted_texts`)
}

// AddRedactedText stores a digest, so that its text is filtered out of later writes.
func (t *Tx) AddRedactedText(text RedactedText) error {
	_, err := t.exec(`INSERT OR IGNORE INTO redacted_texts (key, sum, length, hint) VALUES (?, ?, ?, ?)`,
		text.Key, text.Sum, text.Length, text.Hint)
	return err
}

// DeleteRedactedText removes a digest, if it is stored.
func (t *Tx) DeleteRedactedText(text RedactedText) error {
	_, err := t.exec(`DELETE FROM redacted_texts WHERE sum = ?`, text.Sum)
	return err
}

// DigestKeys lists each Key of a RedactedText or an UnredactedFile once.
func (v View) DigestKeys(ctx context.Context) ([][]byte, error) {
	return queryAll(ctx, v, oneColumn[[]byte], `SELECT key FROM redacted_texts UNION SELECT key FROM unredacted_files`)
}

// ReplaceDigestKey changes the Key of every RedactedText and UnredactedFile that has the old one.
func (t *Tx) ReplaceDigestKey(old, key []byte) error {
	for _, table := range []string{"redacted_texts", "unredacted_files"} {
		if _, err := t.exec(`UPDATE `+table+` SET key = ? WHERE key = ?`, key, old); err != nil {
			return err
		}
	}
	return nil
}

// RewriteRevision replaces the texts of a revision, if it is still stored.
func (t *Tx) RewriteRevision(r Revision) error {
	_, err := t.exec(`UPDATE revisions SET author = ?, type = ?, title = ?, properties = ?, content = ? WHERE id = ?`,
		r.Author, r.Type, r.Title, r.Properties, r.Content, r.ID)
	return err
}

// RewriteLink replaces the texts of a link, unless they have changed since old was read.
func (t *Tx) RewriteLink(old, redacted Link) error {
	_, err := t.exec(`UPDATE links SET type = ?, author = ?, properties = ? WHERE id = ? AND type = ? AND properties = ?`,
		redacted.Type, redacted.Author, redacted.Properties, old.ID, old.Type, old.Properties)
	return err
}
