// Package redact makes Mimir forget: it finds a text wherever it is stored, in
// memory, runs and logs, and erases it so that receipts still verify.
package redact

import (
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
	"mimir/engine/internal/session/history"
	"mimir/engine/internal/session/recall"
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
	Store   *store.Store
	Feed    *op.Feed
	Notary  *receipt.Notary
	Filter  *secret.Filter
	Memory  *memory.Memory
	Runs    *run.Manager
	History *history.History
	// Forget is told, within the write, to erase from the text that is held in memory elsewhere.
	Forget func(erase func(text string) string)
	// DrainSpool stores the events of hooks that wait in files, where they could not be searched.
	DrainSpool func(context.Context)
	// RewriteLogs gives each log file what rewrite returns for it.
	RewriteLogs func(rewrite func(name, text string) string) error

	erasing   sync.Mutex // one redaction at a time sets the filter
	isErasing atomic.Bool
	// deferrals changes when one of the agents' files begins to wait.
	deferrals op.Signal
}

// IsErasing reports that a redaction is under way.
func (r *Redactor) IsErasing() bool { return r.isErasing.Load() }

// Redact lists every copy of the texts and records that a request names. If the request is confirmed, it erases them.
func (r *Redactor) Redact(ctx context.Context, from op.Origin, in api.Redaction) (api.Copies, error) {
	t, err := r.targetsOf(ctx, in)
	if err != nil {
		return api.Copies{}, err
	}
	set := newTargetSet(r.digestKey(), t)
	// The agents' files go first: once a record has been removed, nothing could say what to take out of them.
	inAgentFiles, err := r.redactAgentFiles(ctx, from, in, set)
	if err != nil {
		return api.Copies{}, err
	}

	var report api.Copies
	if in.Confirm {
		first := firstWrite{author: from.Client, texts: t.texts, allowAgain: in.AllowAgain, inAgentFiles: inAgentFiles}
		report, err = r.erase(ctx, set, first)
	} else {
		report, err = r.preview(ctx, set)
	}
	report.AgentCopies = inAgentFiles
	return report, err
}

func (r *Redactor) preview(ctx context.Context, set *targetSet) (api.Copies, error) {
	inLogs, err := r.surveyLogs(set, false)
	if err != nil {
		return api.Copies{}, err
	}
	s, err := r.survey(ctx, set)
	if err != nil {
		return api.Copies{}, err
	}
	copies := append(append([]api.Copy{}, s.copies...), inLogs...)
	return api.Copies{Copies: copies, Stuck: append([]string{}, s.stuck...), OutOfReach: s.outOfReach()}, nil
}

// EraseRecord removes a record, and erases its copies from runs, scripts and log files. Nobody has seen a preview,
// so other records stay as they are, even a duplicate, and no digest is kept or removed. It calls approve within
// the write that removes the record, perhaps more than once, so the two commit together or not at all.
func (r *Redactor) EraseRecord(ctx context.Context, id int64, by string, approve func(*store.Tx) error) error {
	t, err := r.targetsOf(ctx, api.Redaction{Records: []int64{id}})
	if err != nil {
		return err
	}
	set := newTargetSet(r.digestKey(), t)
	set.sparesOtherRecords = true
	report, err := r.erase(ctx, set, firstWrite{author: memory.Clean(by), approve: approve})
	if err == nil && len(report.Stuck) > 0 {
		return fmt.Errorf("the record is erased, but a copy is left in %s", strings.Join(report.Stuck, "; "))
	}
	return err
}

// firstWrite is what the first write of a redaction stores beside its changes.
type firstWrite struct {
	author       string
	texts        []string
	allowAgain   bool
	inLogs       []api.Copy
	inAgentFiles api.AgentCopies
	// approve, unless it is nil, is called before the changes, and can refuse them.
	approve func(*store.Tx) error
}

// erase starts by filtering new writes, so that the store can be searched while it is in use. It then rewrites
// what it found, and searches again, until a search finds nothing more to rewrite.
func (r *Redactor) erase(ctx context.Context, set *targetSet, first firstWrite) (report api.Copies, err error) {
	r.erasing.Lock()
	defer r.erasing.Unlock()
	r.isErasing.Store(true)
	defer r.isErasing.Store(false)
	if !set.sparesOtherRecords { // the filter would take the text out of a note that is saved meanwhile
		if err := r.setFilter(ctx, set.texts.whole); err != nil {
			return report, err
		}
	}
	defer func() {
		finishErr := r.finish(context.WithoutCancel(ctx))
		if err == nil {
			err = finishErr
		}
	}()

	r.DrainSpool(ctx)
	// The logs go first: after a crash, nothing could say what to take out of them.
	first.inLogs, err = r.surveyLogs(set, true)
	if err != nil {
		return report, err
	}
	s, err := r.survey(ctx, set)
	if err != nil {
		return report, err
	}
	if err := r.apply(ctx, s, &first); err != nil {
		return report, err
	}

	ctx = context.WithoutCancel(ctx) // once the first write has committed, the redaction must be completed
	report = api.Copies{Erased: true, OutOfReach: s.outOfReach()}
	report.Copies = append(append([]api.Copy{}, s.copies...), first.inLogs...)
	report.Stuck, err = r.verify(ctx, set)
	return report, err
}

// verify erases what was written while the store was searched, and returns the places that still hold a copy.
func (r *Redactor) verify(ctx context.Context, set *targetSet) ([]string, error) {
	for round := 1; ; round++ {
		s, err := r.survey(ctx, set)
		if err != nil {
			return nil, err
		}
		if len(s.changes) == 0 || round == maxRounds {
			survivors := append([]string{}, s.stuck...)
			for _, found := range s.copies {
				survivors = append(survivors, found.Location()+", where the text was written again; redact it again")
			}
			return survivors, nil
		}
		if err := r.apply(ctx, s, nil); err != nil {
			return nil, err
		}
	}
}

// apply makes the changes of a survey in one write, whose duration depends on the number of copies and not on the
// size of the store. first is nil for every write after the first.
func (r *Redactor) apply(ctx context.Context, s *survey, first *firstWrite) error {
	return r.Runs.Rewrite(ctx, func(tx *store.Tx, requireHalted func([]string) error) error {
		if err := s.surveyPayloads(ctx, tx.View); err != nil {
			return err
		}
		if err := requireHalted(s.runs); err != nil {
			return err
		}
		if first != nil && first.approve != nil {
			if err := first.approve(tx); err != nil {
				return err
			}
		}

		r.Forget(s.eraseTexts)
		for _, change := range s.changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		if err := s.dropSealedReasoning(ctx, tx); err != nil {
			return err
		}
		if err := search.Expunge(ctx, tx); err != nil {
			return err
		}
		if err := recall.Expunge(ctx, tx); err != nil {
			return err
		}
		if first == nil {
			return nil
		}

		if err := r.storeDigests(ctx, tx, first.texts, first.allowAgain); err != nil {
			return err
		}
		// The audit entry is added even if nothing was found: text that was deleted earlier may still be in the
		// database files, and the entry is what causes them to be scrubbed.
		erased := slices.Concat(s.copies, first.inLogs, changedFiles(first.inAgentFiles))
		return tx.AddRedaction(first.author, placesOf(erased))
	})
}

func changedFiles(report api.AgentCopies) (changed []api.Copy) {
	for _, file := range report.Transcripts {
		if file.State != api.FileHolds {
			changed = append(changed, api.Copy{Kind: "agent's file", Where: file.Path})
		}
	}
	return changed
}

// placesOf returns the places to name in an audit entry.
func placesOf(copies []api.Copy) []string {
	places := []string{}
	for _, found := range copies[:min(len(copies), auditedPlaces)] {
		places = append(places, found.Location())
	}
	if more := len(copies) - auditedPlaces; more > 0 {
		places = append(places, fmt.Sprintf("%d more", more))
	}
	return places
}

// surveyLogs lists the log files that hold a copy. With erase, it also rewrites them.
func (r *Redactor) surveyLogs(set *targetSet, erase bool) (copies []api.Copy, err error) {
	err = r.RewriteLogs(func(name, text string) string {
		e := set.plainEraser()
		erased := e.rewrite(text)
		if erased != text {
			copies = append(copies, api.Copy{Kind: "log file", Where: name, Excerpt: e.excerpt})
		}
		if erase {
			return erased
		}
		return text
	})
	return copies, err
}

// finish reloads the filter, scrubs the old bytes from the database files, and tells every reader to read again.
func (r *Redactor) finish(ctx context.Context) error {
	defer func() {
		for _, topic := range op.Topics() {
			r.Feed.Publish(topic)
		}
	}()
	if err := r.setFilter(ctx); err != nil {
		return err
	}
	if err := r.Memory.Scrub(ctx); err != nil {
		return fmt.Errorf("every copy was rewritten, but old bytes may remain in the store's files: %w. "+
			"Redact it again, or restart Mimir, to finish", err)
	}
	return nil
}

// outOfReach lists the places outside the store that may hold a copy.
func (s *survey) outOfReach() []string {
	const shownFiles = 20
	places := []string{"backups and snapshots of the data folder", "exports of memory and of runs"}
	for _, path := range s.imports {
		places = append(places, "the imported file "+path)
	}
	for _, path := range s.files[:min(len(s.files), shownFiles)] {
		places = append(places, "the file "+s.eraseTexts(path)+" itself")
	}
	return append(places, "source files, and the git repositories that have them",
		"your shell's history, and the servers of the models that saw it",
		"the transcripts of agents that Mimir cannot read, such as Cursor")
}
