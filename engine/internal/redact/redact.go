// Package redact makes Mimir forget: it finds a text wherever it is stored, in
// memory, runs and logs, and erases it so that receipts still verify.
package redact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mimir/engine/api"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/internal/run"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// maxRounds is how often the store is rewritten before what is still there is reported.
	maxRounds = 3
	// auditedPlaces is how many places an audit entry names.
	auditedPlaces = 200
)

// Redactor erases from one data folder.
type Redactor struct {
	Store  *store.Store
	Feed   *op.Feed
	Notary *receipt.Notary
	Filter *secret.Filter
	Memory *memory.Memory
	Runs   *run.Manager
	// Forget is told, within the write, to erase from the text that is held in memory elsewhere.
	Forget func(erase func(text string) string)
	// DrainSpool stores the events of hooks that wait in files, where they could not be searched.
	DrainSpool func(context.Context)
	// RewriteLogs gives each log file what rewrite returns for it.
	RewriteLogs func(rewrite func(name, text string) string) error

	erasing   sync.Mutex // one redaction at a time sets the filter
	isErasing atomic.Bool
}

// IsErasing reports that a redaction is under way.
func (r *Redactor) IsErasing() bool { return r.isErasing.Load() }

// Redact lists every copy of what is named, and once that is confirmed erases them.
func (r *Redactor) Redact(ctx context.Context, from op.Origin, in api.Redaction) (api.Copies, error) {
	t, err := r.targetsOf(ctx, in)
	if err != nil {
		return api.Copies{}, err
	}
	q := newQuarry(r.keys()[0].Secret, t)
	if in.Confirm {
		return r.erase(ctx, q, job{author: from.Client, texts: t.texts, allowAgain: in.AllowAgain})
	}
	inLogs, err := r.coverLogs(q, false)
	if err != nil {
		return api.Copies{}, err
	}
	s, err := r.survey(ctx, q)
	if err != nil {
		return api.Copies{}, err
	}
	copies := append(append([]api.Copy{}, s.copies...), inLogs...)
	return api.Copies{Copies: copies, Stuck: append([]string{}, s.stuck...), OutOfReach: r.outOfReach(ctx, s)}, nil
}

// EraseRecord removes a record, and erases its copies from runs, scripts and log files. Nobody has seen a preview,
// so other records stay as they are, even a duplicate, and no digest is kept or removed. It calls approve within
// the write that removes the record, perhaps more than once, so the two commit together or not at all.
func (r *Redactor) EraseRecord(ctx context.Context, id int64, by string, approve func(*store.Tx) error) error {
	t, err := r.targetsOf(ctx, api.Redaction{Records: []int64{id}})
	if err != nil {
		return err
	}
	q := newQuarry(r.keys()[0].Secret, t)
	q.sparesOtherRecords = true
	report, err := r.erase(ctx, q, job{author: memory.Clean(by), approve: approve})
	if err == nil && len(report.Stuck) > 0 {
		return fmt.Errorf("the record is erased, but a copy is left in %s", strings.Join(report.Stuck, "; "))
	}
	return err
}

// job is what the first write of a redaction stores beside its changes.
type job struct {
	author     string
	texts      []string
	allowAgain bool
	inLogs     []api.Copy
	// approve, unless it is nil, is called before the changes, and can refuse them.
	approve func(*store.Tx) error
}

// erase starts by filtering new writes, so that the store can be searched while it is in use. It then rewrites
// what it found, and searches again, until a search finds nothing more to rewrite.
func (r *Redactor) erase(ctx context.Context, q *quarry, j job) (report api.Copies, err error) {
	r.erasing.Lock()
	defer r.erasing.Unlock()
	r.isErasing.Store(true)
	defer r.isErasing.Store(false)
	if !q.sparesOtherRecords { // the filter would take the text out of a note that is saved meanwhile
		if err := r.setFilter(ctx, q.texts.whole); err != nil {
			return report, err
		}
	}
	defer func() { err = cmp.Or(err, r.finish(context.WithoutCancel(ctx))) }()

	r.DrainSpool(ctx)
	// The logs go first: after a crash, nothing could say what to take out of them.
	if j.inLogs, err = r.coverLogs(q, true); err != nil {
		return report, err
	}
	s, err := r.survey(ctx, q)
	if err != nil {
		return report, err
	}
	if err := r.apply(ctx, s, &j); err != nil {
		return report, err
	}
	ctx = context.WithoutCancel(ctx) // what has begun is seen through
	report = api.Copies{Erased: true, OutOfReach: r.outOfReach(ctx, s)}
	report.Copies = append(append([]api.Copy{}, s.copies...), j.inLogs...)
	report.Stuck, err = r.verify(ctx, q)
	return report, err
}

// verify erases what was written while the store was searched, and returns the places that still hold a copy.
func (r *Redactor) verify(ctx context.Context, q *quarry) ([]string, error) {
	for round := 1; ; round++ {
		s, err := r.survey(ctx, q)
		if err != nil {
			return nil, err
		}
		if len(s.changes) == 0 || round == maxRounds {
			survivors := append([]string{}, s.stuck...)
			for _, found := range s.copies {
				survivors = append(survivors, found.Place()+", where it came back; redact it again")
			}
			return survivors, nil
		}
		if err := r.apply(ctx, s, nil); err != nil {
			return nil, err
		}
	}
}

// apply makes the changes of a survey in one write, whose time depends on the copies and not on the store.
func (r *Redactor) apply(ctx context.Context, s *survey, first *job) error {
	return r.Runs.Rewrite(ctx, func(tx *store.Tx, still func([]string) error) error {
		if err := s.coverPayloads(ctx, tx.View); err != nil {
			return err
		}
		if err := still(s.runs); err != nil {
			return err
		}
		if first != nil && first.approve != nil {
			if err := first.approve(tx); err != nil {
				return err
			}
		}
		r.Forget(s.hide)
		for _, change := range s.changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		if err := s.dropSealedReasoning(ctx, tx); err != nil {
			return err
		}
		if err := search.Expunge(ctx, tx); err != nil || first == nil {
			return err
		}
		if err := r.storeDigests(tx, first.texts, first.allowAgain); err != nil {
			return err
		}
		// There is an entry even where nothing was found: text that was deleted earlier may still lie in the
		// files, and the entry is what has them scrubbed.
		return tx.AddRedaction(first.author, placesOf(slices.Concat(s.copies, first.inLogs)))
	})
}

func placesOf(copies []api.Copy) []string {
	places := []string{}
	for _, found := range copies[:min(len(copies), auditedPlaces)] {
		places = append(places, found.Place())
	}
	if more := len(copies) - auditedPlaces; more > 0 {
		places = append(places, fmt.Sprintf("%d more", more))
	}
	return places
}

func (r *Redactor) coverLogs(q *quarry, erase bool) (copies []api.Copy, err error) {
	err = r.RewriteLogs(func(name, text string) string {
		e := q.plainEraser()
		left := e.rewrite(text)
		if left != text {
			copies = append(copies, api.Copy{Kind: "log file", Where: name, Excerpt: e.excerpt})
		}
		if erase {
			return left
		}
		return text
	})
	return copies, err
}

func (r *Redactor) finish(ctx context.Context) error {
	defer func() {
		for _, topic := range op.Topics() {
			r.Feed.Publish(topic)
		}
	}()
	if err := r.LoadFilter(ctx); err != nil {
		return err
	}
	if err := r.Memory.Scrub(ctx); err != nil {
		return fmt.Errorf("every copy was rewritten, but old bytes may remain in the store's files: %w. "+
			"Redact it again, or restart Mimir, to finish", err)
	}
	return nil
}

func (r *Redactor) outOfReach(ctx context.Context, s *survey) []string {
	const shownFiles, shownTranscripts = 20, 5
	places := []string{"backups and snapshots of the data folder", "exports of memory and of runs"}
	for _, path := range s.imports {
		places = append(places, "the imported file "+path)
	}
	for _, path := range s.files[:min(len(s.files), shownFiles)] {
		places = append(places, "the file "+s.hide(path)+" itself")
	}
	places = append(places, "source files, your shell's history, and the model server's own log")

	slices.Sort(s.sessions)
	var known []string
	for _, id := range slices.Compact(s.sessions) {
		session, err := r.Store.Session(ctx, s.hide(id))
		if err == nil && session.AgentRef != "" && len(known) < shownTranscripts {
			known = append(known, s.hide(session.AgentRef))
		}
	}
	transcripts := "the agents' own transcripts"
	if len(known) > 0 {
		transcripts += ", such as " + strings.Join(known, ", ")
	}
	return append(places, transcripts)
}
