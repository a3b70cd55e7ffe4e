package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// The kinds of change that a script can make. They, and the JSON of undoState, are a stored format.
const (
	undoRecord       = "record"
	undoLink         = "link"
	undoLock         = "lock"
	undoIrreversible = "lasting" // it cannot be undone, and Was describes it
)

// undoState is all that can change about a subject (a record, a link or a lock), except for the text that a record's
// revisions keep. A subject that does not exist has the zero state.
type undoState struct {
	Exists     bool   `json:"exists,omitempty"`
	Revision   int    `json:"revision,omitempty"`
	Duplicates int    `json:"duplicates,omitempty"`
	DeletedAt  int64  `json:"deleted_at,omitempty"`
	Pinned     bool   `json:"pinned,omitempty"`
	Project    string `json:"project,omitempty"`
	Scope      string `json:"scope,omitempty"`
	Topic      string `json:"topic,omitempty"`
	Holder     string `json:"holder,omitempty"`
	Since      int64  `json:"since,omitempty"`
	ExpiresAt  int64  `json:"expires_at,omitempty"`
}

func toMillis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

func fromMillis(ms int64) (t time.Time) {
	if ms != 0 {
		t = time.UnixMilli(ms).UTC()
	}
	return t
}

// stateJSON returns the current undoState of a subject, as JSON.
func (w writer) stateJSON(kind string, subject int64) (string, error) {
	var (
		state undoState
		err   error
	)
	switch kind {
	case undoRecord:
		state, err = w.recordState(subject)
	case undoLink:
		state, err = w.linkState(subject)
	case undoLock:
		state, err = w.lockState(subject)
	}
	return string(jsonval.Encode(state)), err
}

func (w writer) recordState(id int64) (undoState, error) {
	r, exists, err := optional(w.Record(w.ctx, id))
	return undoState{
		Exists: exists, Revision: r.Revision, Duplicates: r.Duplicates, DeletedAt: toMillis(r.DeletedAt),
		Pinned: r.Pinned, Project: r.Project, Scope: r.Scope, Topic: r.Topic,
	}, err
}

func (w writer) linkState(id int64) (undoState, error) {
	links, err := w.LinksByID(w.ctx, []int64{id})
	if len(links) == 0 {
		return undoState{}, err
	}
	return undoState{Exists: true, DeletedAt: toMillis(links[0].DeletedAt)}, err
}

func (w writer) lockState(node int64) (undoState, error) {
	lock, err := w.graph().Lock(node)
	return undoState{
		Revision: lock.Version, Holder: lock.Holder, Since: toMillis(lock.Since), ExpiresAt: toMillis(lock.ExpiresAt),
	}, err
}

// withUndo makes a change and, if a script asked for it, records how to undo it. The subject's id is a pointer
// because a new subject gets its id from the change.
func (w writer) withUndo(kind string, subject *int64, change func() error) error {
	if w.script == 0 {
		return change()
	}
	before, err := w.stateJSON(kind, *subject)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	after, err := w.stateJSON(kind, *subject)
	if err != nil {
		return err
	}
	return w.AddUndo(w.script, store.Undo{Kind: kind, Subject: *subject, Was: before, Became: after})
}

// The next four methods override those of filteredTx, so that every write by a script can be undone.

func (w writer) AddRecord(r *store.Record, index store.Index) error {
	return w.withUndo(undoRecord, &r.ID, func() error { return w.filteredTx.AddRecord(r, index) })
}

func (w writer) ReplaceRecord(r store.Record, index store.Index) error {
	return w.withUndo(undoRecord, &r.ID, func() error { return w.filteredTx.ReplaceRecord(r, index) })
}

func (w writer) PutLink(l *store.Link) error {
	return w.withUndo(undoLink, &l.ID, func() error { return w.filteredTx.PutLink(l) })
}

func (w writer) PutLock(l store.Lock) error {
	return w.withUndo(undoLock, &l.Record, func() error { return w.filteredTx.PutLock(l) })
}

// RecordIrreversible records that a script is about to do something that cannot be undone.
func (m *Memory) RecordIrreversible(ctx context.Context, script int64, what string) error {
	return m.store.Write(ctx, func(tx *store.Tx) error {
		return tx.AddUndo(script, store.Undo{Kind: undoIrreversible, Was: what})
	})
}

// Undo reverts each thing that a script changed, if it is still as the script left it. In the last transaction it
// calls end, with the number of things that were reverted and a line for each thing that was kept.
func (m *Memory) Undo(
	ctx context.Context, script int64, end func(tx *store.Tx, undone int, kept []string) error,
) error {
	subjects, err := m.store.UndoSubjects(ctx, script)
	if err != nil {
		return err
	}
	defer m.afterRestore(ctx)
	var (
		undone int
		kept   []string
	)
	return m.inBatches(ctx, op.Origin{Client: "undo"}, len(subjects)+1, func(w writer, i int) error {
		if i == len(subjects) {
			slices.Reverse(kept)
			return end(w.Tx, undone, truncateList(kept))
		}
		reason, err := w.undoSubject(script, subjects[i])
		if reason == "" {
			undone++
		} else {
			kept = append(kept, reason)
		}
		return err
	})
}

func truncateList(lines []string) []string {
	const named = 20
	if len(lines) <= named {
		return lines
	}
	return append(lines[:named], fmt.Sprintf("%d more", len(lines)-named))
}

// undoSubject undoes all that a script did to one subject, or returns the reason why the change is kept.
//
// Several running scripts may have changed the subject, and if they all fail it must end as it began, whichever
// fails first. So if a later script has changed the subject too, this script hands its changes to the later script,
// to be undone with that script's own. And when a script is undone, it records for the script before it that the
// subject is again as that earlier script left it.
func (w writer) undoSubject(script int64, subject store.Undo) (reason string, _ error) {
	if subject.Kind == undoIrreversible {
		return subject.Was, nil
	}
	changes, err := w.UndosOf(w.ctx, subject.Kind, subject.Subject)
	if err != nil {
		return "", err
	}
	first := slices.IndexFunc(changes, func(u store.Undo) bool { return u.Script == script })
	if first < 0 {
		return "", nil
	}
	for _, later := range changes[first:] {
		if later.Script != script {
			reason = subjectName(subject) + ", which another script has changed since, and will undo if it fails too"
			return reason, w.ReassignUndos(changes[first], later.Script)
		}
	}

	whole := mergeChanges(changes[first:])
	if reason, err = w.undo(whole); reason != "" || err != nil {
		return reason, err
	}
	if err := w.DropUndos(whole); err != nil || first == 0 {
		return "", err
	}
	if whole.Became, err = w.stateJSON(whole.Kind, whole.Subject); err != nil {
		return "", err
	}
	return "", w.AddUndo(changes[first-1].Script, whole)
}

// mergeChanges combines several changes to one subject. If another writer came between them, the result has no Became.
func mergeChanges(changes []store.Undo) store.Undo {
	whole := changes[0]
	for _, next := range changes[1:] {
		if whole.Became != next.Was {
			whole.Became = ""
			break
		}
		whole.Became = next.Became
	}
	return whole
}

func subjectName(u store.Undo) string {
	switch u.Kind {
	case undoLink:
		return fmt.Sprintf("edge-%d", u.Subject)
	case undoLock:
		return fmt.Sprintf("the lock on #%d", u.Subject)
	}
	return fmt.Sprintf("#%d", u.Subject)
}

// undo reverts one change, or returns the reason why it is kept.
func (w writer) undo(u store.Undo) (reason string, _ error) {
	current, err := w.stateJSON(u.Kind, u.Subject)
	if err != nil {
		return "", err
	}
	if current == "{}" {
		return subjectName(u) + ", which was permanently erased", nil
	}
	// A state that cannot be decoded was redacted, which counts as a change by another writer.
	var was undoState
	decoded := json.Unmarshal([]byte(u.Was), &was) == nil
	if current != u.Became || !decoded {
		return subjectName(u) + ", which someone else has changed since", nil
	}

	switch u.Kind {
	case undoRecord:
		return w.undoRecord(u.Subject, was)
	case undoLock:
		return "", w.undoLock(u.Subject, was)
	}
	return "", w.undoLink(u.Subject, was)
}

func (w writer) undoLock(node int64, was undoState) error {
	lock, err := w.graph().Lock(node)
	if err != nil {
		return err
	}
	lock.Holder = was.Holder
	lock.Since = fromMillis(was.Since)
	lock.ExpiresAt = fromMillis(was.ExpiresAt)
	return w.PutLock(lock)
}

func (w writer) undoLink(id int64, was undoState) error {
	links, err := w.LinksByID(w.ctx, []int64{id})
	if err != nil {
		return err
	}
	link := links[0]
	link.DeletedAt = fromMillis(was.DeletedAt)
	if !was.Exists {
		link.DeletedAt = w.now
	}
	return w.PutLink(&link)
}

// undoRecord deletes a record that the script created. Any other record gets a new revision with its old text.
func (w writer) undoRecord(id int64, was undoState) (reason string, _ error) {
	current, err := w.Record(w.ctx, id)
	if err != nil {
		return "", err
	}
	next := current
	if !was.Exists {
		next.DeletedAt = w.now
		return "", w.replace(next)
	}

	revisions, err := w.Revisions(w.ctx, id)
	if err != nil {
		return "", err
	}
	// The revisions are newest first, so the oldest match wins. A change that left the text alone made no revision.
	for _, r := range revisions {
		if r.Number >= was.Revision {
			next.Type = r.Type
			next.Title = r.Title
			next.Content = r.Content
			next.Properties = r.Properties
		}
	}
	next.Duplicates = was.Duplicates
	next.DeletedAt = fromMillis(was.DeletedAt)
	next.Pinned = was.Pinned
	next.Project = was.Project
	next.Scope = was.Scope
	next.Topic = was.Topic

	if next.Live() && w.withoutTakenKeys(next) != next {
		return fmt.Sprintf("#%d, whose id or topic another note has taken", id), nil
	}
	if current.Revision == was.Revision {
		return "", w.replace(next)
	}
	_, err = w.revise(current, next)
	return "", err
}
