package store

import (
	"context"
	"encoding/json"
	"time"
)

// ScriptPrefix starts the id of every execution of a script.
const ScriptPrefix = "script-"

// ScriptStatus is the state of an execution.
type ScriptStatus string

// The statuses of an execution.
const (
	ScriptRunning   ScriptStatus = "running"
	ScriptCompleted ScriptStatus = "completed"
	ScriptFailed    ScriptStatus = "failed"
)

// Script is one execution of a script.
type Script struct {
	Number    int64        `json:"-"`
	ID        string       `json:"id"`
	RunID     string       `json:"run_id,omitempty"`
	Step      string       `json:"step,omitempty"`
	Client    string       `json:"client"`
	CreatedAt time.Time    `json:"created_at"`
	Status    ScriptStatus `json:"status"`
	ErrorCode string       `json:"error_code,omitempty"`
	TookMS    int64        `json:"took_ms"`
	CallCount int          `json:"call_count"`
	Traffic
	ScriptRequest
}

// Traffic is an estimate of what a model reads and writes for some work: as direct calls, and as a script.
type Traffic struct {
	DirectTokens int `json:"direct_tokens"`
	ScriptTokens int `json:"script_tokens"`
}

// Saved returns the tokens that the script saved, which is negative if it cost more.
func (t Traffic) Saved() int { return t.DirectTokens - t.ScriptTokens }

// ScriptRequest is what an execution was started with.
type ScriptRequest struct {
	Source   string          `json:"source"`
	Input    json.RawMessage `json:"input,omitempty"`
	Template string          `json:"template,omitempty"`
	// Folder and Project are those of the caller. A replay uses the same.
	Folder  string `json:"folder,omitempty"`
	Project string `json:"project,omitempty"`
}

const scriptFields = `s.number, s.id, s.run, s.step, s.client, s.created_at, s.status, s.error_code, s.took_ms,
	s.calls, s.direct_tokens, s.script_tokens`

const fromScripts = ` FROM scripts s JOIN payloads p ON p.id = s.request `

var (
	selectScripts = `SELECT ` + scriptFields + `, ` + bodyOf("p") + fromScripts
	// listScripts leaves out the inputs, each of which may have megabytes.
	listScripts = `SELECT ` + scriptFields + `, json_remove(` + bodyOf("p") + `, '$.input')` + fromScripts
)

func scriptColumns(s *Script) []any {
	return []any{
		&s.Number, &s.ID, &s.RunID, &s.Step, &s.Client, (*millis)(&s.CreatedAt),
		&s.Status, &s.ErrorCode, &s.TookMS, &s.CallCount,
		&s.DirectTokens, &s.ScriptTokens, jsonColumn{&s.ScriptRequest},
	}
}

// AddScript stores an execution that begins, with its ScriptRequest as JSON, and returns its number.
func (t *Tx) AddScript(s Script, request []byte) (int64, error) {
	payload, err := t.putLongPayload(NewText(request))
	if err != nil {
		return 0, err
	}
	return t.insert(`
		INSERT INTO scripts (id, run, step, client, created_at, request, status) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		s.ID, s.RunID, s.Step, s.Client, millis(s.CreatedAt), payload, s.Status)
}

// EndScript stores how an execution ended, and deletes its undo log.
func (t *Tx) EndScript(s Script, trace []byte) error {
	payload, err := t.putLongPayload(NewText(trace))
	if err != nil {
		return err
	}
	_, err = t.exec(`
		UPDATE scripts SET (status, error_code, took_ms, calls, direct_tokens, script_tokens, trace)
			= (?, ?, ?, ?, ?, ?, ?)
		WHERE number = ?`,
		s.Status, s.ErrorCode, s.TookMS, s.CallCount, s.DirectTokens, s.ScriptTokens, payload, s.Number)
	if err != nil {
		return err
	}
	_, err = t.exec(`DELETE FROM undo WHERE script = ?`, s.Number)
	return err
}

// Script returns the execution whose id starts as given.
func (v View) Script(ctx context.Context, id string) (Script, error) {
	from, to := idRange(ScriptPrefix, id)
	return queryOne(ctx, v, scriptColumns, selectScripts+`WHERE s.id >= ? AND s.id < ? LIMIT 2`, from, to)
}

// ScriptTrace decodes what an execution did, if it has ended.
func (v View) ScriptTrace(ctx context.Context, number int64, into any) error {
	columns := func(*struct{}) []any { return []any{jsonColumn{into}} }
	query := `SELECT ` + bodyOf("p") + ` FROM scripts s LEFT JOIN payloads p ON p.id = s.trace WHERE s.number = ?`
	_, err := queryOne(ctx, v, columns, query, number)
	return err
}

// Scripts lists the newest executions, with only the start of each source and no input.
func (v View) Scripts(ctx context.Context, limit int) ([]Script, error) {
	return queryAll(ctx, v, scriptColumns, `SELECT `+scriptFields+`, (
			SELECT json_object('source', substr(body ->> 'source', 1, 400), 'template', body ->> 'template')
			FROM (SELECT `+bodyOf("p")+` AS body))
		`+fromScripts+`ORDER BY s.number DESC LIMIT ?`, limit)
}

// ScriptsOfRun lists the executions of a run, oldest first, without their inputs.
func (v View) ScriptsOfRun(ctx context.Context, id string) ([]Script, error) {
	return queryAll(ctx, v, scriptColumns, listScripts+`WHERE s.run = ? AND s.run != '' ORDER BY s.number`, id)
}

// RunningScripts lists the executions that have not ended, newest first, without their inputs.
func (v View) RunningScripts(ctx context.Context) ([]Script, error) {
	return queryAll(ctx, v, scriptColumns, listScripts+`WHERE s.status = 'running' ORDER BY s.number DESC`)
}

// ScriptTotals sums up the executions that have ended.
type ScriptTotals struct {
	Count  int   `json:"count"`
	Failed int   `json:"failed"`
	TookMS int64 `json:"took_ms"`
	Traffic
}

// ScriptTotals returns the totals of all ended executions in the store.
func (v View) ScriptTotals(ctx context.Context) (ScriptTotals, error) {
	columns := func(t *ScriptTotals) []any {
		return []any{&t.Count, &t.Failed, &t.TookMS, &t.DirectTokens, &t.ScriptTokens}
	}
	return queryOne(ctx, v, columns, `
		SELECT count(*), count(*) FILTER (WHERE status = 'failed'), coalesce(sum(took_ms), 0),
		coalesce(sum(direct_tokens), 0), coalesce(sum(script_tokens), 0)
		FROM scripts WHERE status != 'running'`)
}

// Undo is one change that a script made: how its subject was, and what it became.
type Undo struct {
	Script      int64
	Kind        string
	Subject     int64
	Was, Became string
}

// AddUndo records a change that a script made.
func (t *Tx) AddUndo(script int64, u Undo) error {
	_, err := t.exec(`
		INSERT INTO undo (script, kind, subject, was, became) VALUES (?, ?, ?, ?, ?)`,
		script, u.Kind, u.Subject, u.Was, u.Became)
	return err
}

// UndoSubjects returns the first change that a script made to each subject, the latest first.
// Changes that have no subject are told apart by Was.
func (v View) UndoSubjects(ctx context.Context, script int64) ([]Undo, error) {
	return queryAll(ctx, v, undoColumns, selectUndos+`WHERE id IN (
		SELECT min(id) FROM undo WHERE script = ? GROUP BY kind, subject, iif(subject = 0, was, '')) ORDER BY id DESC`,
		script)
}

// UndosOf returns the changes that all running scripts have made to a subject, in the order made.
func (v View) UndosOf(ctx context.Context, kind string, subject int64) ([]Undo, error) {
	return queryAll(ctx, v, undoColumns, selectUndos+`WHERE kind = ? AND subject = ? ORDER BY id`, kind, subject)
}

const selectUndos = `SELECT script, kind, subject, was, became FROM undo `

func undoColumns(u *Undo) []any { return []any{&u.Script, &u.Kind, &u.Subject, &u.Was, &u.Became} }

// ReassignUndos reassigns to another script all the changes that have like's script, kind and subject.
func (t *Tx) ReassignUndos(like Undo, to int64) error {
	_, err := t.exec(`UPDATE undo INDEXED BY undo_of_subject SET script = ? WHERE script = ? AND kind = ? AND subject = ?`,
		to, like.Script, like.Kind, like.Subject)
	return err
}

// DropUndos deletes all the changes that have like's script, kind and subject.
func (t *Tx) DropUndos(like Undo) error {
	_, err := t.exec(`DELETE FROM undo INDEXED BY undo_of_subject WHERE script = ? AND kind = ? AND subject = ?`,
		like.Script, like.Kind, like.Subject)
	return err
}

// ScriptTemplate is a script that is kept under a name.
type ScriptTemplate struct{ Name, Source string }

// ScriptTemplates lists the templates, sorted by name.
func (v View) ScriptTemplates(ctx context.Context) ([]ScriptTemplate, error) {
	columns := func(s *ScriptTemplate) []any { return []any{&s.Name, &s.Source} }
	return queryAll(ctx, v, columns, `
		SELECT name, body ->> 'source' FROM snippets JOIN payloads ON id = source ORDER BY name`)
}

// PutScriptTemplate stores a template, replacing any with its name. If the source is empty, it only deletes
// the old template.
func (t *Tx) PutScriptTemplate(s ScriptTemplate) error {
	err := t.execEach([]string{
		`DELETE FROM payloads WHERE id = (SELECT source FROM snippets WHERE name = ?)`,
		`DELETE FROM snippets WHERE name = ?`,
	}, s.Name)
	if err != nil {
		return err
	}
	if s.Source == "" {
		return nil
	}
	source, err := t.putPayload(NewText([]byte(jsonText(ScriptRequest{Source: s.Source}))))
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT INTO snippets (name, source) VALUES (?, ?)`, s.Name, source)
	return err
}
