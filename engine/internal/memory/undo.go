package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// The kinds of change that a script can make. They, and the JSON of marks, are a stored format.
const (
	undoRecord  = "record"
	undoLink    = "link"
	undoLock    = "lock"
	undoNothing = "lasting" // it cannot be undone, and Was says what it is
)

// marks is all that can change about a subject, but for the text that its revisions keep. One that did not exist has none.
type marks struct {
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

func (w writer) marksOf(kind string, subject int64) (string, error) {
	var (
		m   marks
		err error
	)
	switch kind {
	case undoRecord:
		var r store.Record
		r, m.Exists, err = optional(w.Record(w.ctx, subject))
		m.Revision, m.Duplicates, m.DeletedAt, m.Pinned, m.Project, m.Scope, m.Topic = r.Revision, r.Duplicates, toMillis(r.DeletedAt), r.Pinned, r.Project, r.Scope, r.Topic
	case undoLink:
		var links []store.Link
		if links, err = w.LinksByID(w.ctx, []int64{subject}); len(links) > 0 {
			m.Exists, m.DeletedAt = true, toMillis(links[0].DeletedAt)
		}
	case undoLock:
		var lock store.Lock
		lock, err = Graph{w.ctx, w.View}.Lock(subject)
		m.Revision, m.Holder, m.Since, m.ExpiresAt = lock.Version, lock.Holder, toMillis(lock.Since), toMillis(lock.ExpiresAt)
	}
	return string(jsonval.Encode(m)), err
}

// noted makes a change, and if a script asked for it, notes how to undo it. A subject that is new gets its id from the change.
func (w writer) noted(kind string, subject *int64, change func() error) (err error) {
	if w.script == 0 {
		return change()
	}
	u := store.Undo{Kind: kind}
	if u.Was, err = w.marksOf(kind, *subject); err == nil {
		err = change()
	}
	if u.Subject = *subject; err == nil {
		u.Became, err = w.marksOf(kind, u.Subject)
	}
	if err != nil {
		return err
	}
	return w.AddUndo(w.script, u)
}

// These hide the store's own, so that no write of a script's goes unnoted.

func (w writer) AddRecord(r *store.Record, index store.Index) error {
	return w.noted(undoRecord, &r.ID, func() error { return w.filteredTx.AddRecord(r, index) })
}

func (w writer) ReplaceRecord(r store.Record, index store.Index) error {
	return w.noted(undoRecord, &r.ID, func() error { return w.filteredTx.ReplaceRecord(r, index) })
}

func (w writer) PutLink(l *store.Link) error {
	return w.noted(undoLink, &l.ID, func() error { return w.filteredTx.PutLink(l) })
}

func (w writer) PutLock(l store.Lock) error {
	return w.noted(undoLock, &l.Record, func() error { return w.filteredTx.PutLock(l) })
}

// NoteLasting records that a script is about to do something that cannot be undone.
func (m *Memory) NoteLasting(ctx context.Context, script int64, what string) error {
	return m.store.Write(ctx, func(tx *store.Tx) error { return tx.AddUndo(script, store.Undo{Kind: undoNothing, Was: what}) })
}

// Undo puts back what a script changed, where that is still as the script left it. Then it calls end in the
// last write, with how many things were put back and a line for each that stays.
func (m *Memory) Undo(
	ctx context.Context, script int64, end func(tx *store.Tx, undone int, stay []string) error,
) error {
	subjects, err := m.store.UndoSubjects(ctx, script)
	if err != nil {
		return err
	}
	defer m.AfterRestore(ctx)
	var (
		undone int
		stay   []string
	)
	return m.inBatches(ctx, op.Origin{Client: "undo"}, len(subjects)+1, func(w writer, i int) error {
		if i == len(subjects) {
			slices.Reverse(stay)
			return end(w.Tx, undone, shortened(stay))
		}
		why, err := w.undoSubject(script, subjects[i])
		if why == "" {
			undone++
		} else {
			stay = append(stay, why)
		}
		return err
	})
}

func shortened(lines []string) []string {
	const named = 20
	if len(lines) <= named {
		return lines
	}
	return append(lines[:named], fmt.Sprintf("%d more", len(lines)-named))
}

// undoSubject undoes all that a script did to one subject, or returns why that stays.
//
// Several running scripts may have changed the subject, and if they all fail it must end as it began, whichever
// fails first. So a script whose change lies under another's hands its changes to that one, to be undone with its
// own. And a script that is undone tells the one before it that the subject is as that one left it.
func (w writer) undoSubject(script int64, subject store.Undo) (why string, _ error) {
	if subject.Kind == undoNothing {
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
			why = nameOf(subject) + ", which another script has changed since, and undoes if it fails too"
			return why, w.HandOverUndos(changes[first], later.Script)
		}
	}
	whole := merged(changes[first:])
	if why, err = w.undo(whole); why != "" || err != nil {
		return why, err
	}
	if err := w.DropUndos(whole); err != nil || first == 0 {
		return "", err
	}
	if whole.Became, err = w.marksOf(whole.Kind, whole.Subject); err != nil {
		return "", err
	}
	return "", w.AddUndo(changes[first-1].Script, whole)
}

// merged makes one change of several to one subject. Where another writer came between, it has no Became.
func merged(changes []store.Undo) store.Undo {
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

func nameOf(u store.Undo) string {
	formats := map[string]string{undoRecord: "#%d", undoLink: "edge-%d", undoLock: "the lock on #%d"}
	return fmt.Sprintf(formats[u.Kind], u.Subject)
}

// undo returns why a change stays, if it does.
func (w writer) undo(u store.Undo) (why string, _ error) {
	var was marks
	now, err := w.marksOf(u.Kind, u.Subject)
	name := nameOf(u)
	switch {
	case err != nil:
		return "", err
	case now == "{}":
		return name + ", which was erased for good", nil
	case now != u.Became || json.Unmarshal([]byte(u.Was), &was) != nil:
		return name + ", which another has changed since", nil //nolint:nilerr // what cannot be read was redacted, which is such a change
	case u.Kind == undoRecord:
		return w.undoRecord(u.Subject, was)
	case u.Kind == undoLock:
		lock, err := Graph{w.ctx, w.View}.Lock(u.Subject)
		if lock.Holder, lock.Since, lock.ExpiresAt = was.Holder, fromMillis(was.Since), fromMillis(was.ExpiresAt); err == nil {
			err = w.PutLock(lock)
		}
		return "", err
	}
	links, err := w.LinksByID(w.ctx, []int64{u.Subject})
	if err != nil {
		return "", err
	}
	if links[0].DeletedAt = fromMillis(was.DeletedAt); !was.Exists {
		links[0].DeletedAt = w.now
	}
	return "", w.PutLink(&links[0])
}

// undoRecord deletes one that is new, and gives any other a revision that says what it said.
func (w writer) undoRecord(id int64, was marks) (why string, _ error) {
	now, err := w.Record(w.ctx, id)
	revisions, failed := w.Revisions(w.ctx, id)
	if err := cmp.Or(err, failed); err != nil {
		return "", err
	}
	next := now
	if !was.Exists {
		next.DeletedAt = w.now
		return "", w.replace(next)
	}
	for _, r := range revisions { // newest first, and there is none where the text stayed
		if r.Number >= was.Revision {
			next.Type, next.Title, next.Content, next.Properties = r.Type, r.Title, r.Content, r.Properties
		}
	}
	next.Duplicates, next.DeletedAt, next.Pinned = was.Duplicates, fromMillis(was.DeletedAt), was.Pinned
	next.Project, next.Scope, next.Topic = was.Project, was.Scope, was.Topic
	if next.Live() && w.displaced(next) != next {
		return fmt.Sprintf("#%d, whose id or topic another has taken", id), nil
	}
	if now.Revision == was.Revision {
		return "", w.replace(next)
	}
	_, err = w.revise(now, next)
	return "", err
}
