package redact

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"mimir/engine/internal/redact/hostfile"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// A file that is in use when it is redacted waits in the store, with the keyed digests of that redaction's texts.

const (
	// userInterval is how often the users of the waiting files are looked at.
	userInterval = time.Second
	// failurePause is how long a file waits after it could not be rewritten, and busyPause after its agent was writing.
	failurePause = 10 * time.Minute
	busyPause    = 10 * time.Second
)

func (r *Redactor) rewriteLater(ctx context.Context, file store.AgentFile, digests []secret.Digest) error {
	waiting := store.UnredactedFile{AgentFile: file, Key: r.storedKey(), Digests: jsonval.Encode(digests)}
	defer r.deferrals.Notify()
	return r.Store.Write(ctx, func(tx *store.Tx) error { return tx.AddUnredactedFile(waiting) })
}

// obstacle is why a waiting file could not be rewritten at the last try.
type obstacle struct {
	users []user
	until time.Time
}

func (o obstacle) stands() bool {
	return time.Now().Before(o.until) || slices.ContainsFunc(o.users, user.isThere)
}

// FinishFiles rewrites each waiting file once it is no longer in use, until ctx is done.
func (r *Redactor) FinishFiles(ctx context.Context, report func(error)) {
	obstacles := map[int64]obstacle{} // by the id of the waiting file
	for ctx.Err() == nil {
		seen := r.deferrals.Revision()
		waiting, err := r.Store.UnredactedFiles(ctx)
		report(err)
		for _, file := range waiting {
			if obstacles[file.ID].stands() {
				continue
			}
			if obstacles[file.ID], err = r.finishFile(ctx, file); err != nil {
				obstacles[file.ID] = obstacle{until: time.Now().Add(failurePause)}
				report(err)
			}
		}

		pause := userInterval
		if len(waiting) == 0 {
			pause = time.Hour
		}
		timed, cancel := context.WithTimeout(ctx, pause)
		r.deferrals.Wait(timed, seen)
		cancel()
	}
}

// finishFile rewrites a waiting file, unless there is an obstacle. A file that has gone needs nothing.
func (r *Redactor) finishFile(ctx context.Context, waiting store.UnredactedFile) (obstacle, error) {
	target, err := r.targetOf(waiting)
	if err != nil {
		return obstacle{}, err
	}
	resume, err := r.History.Pause(ctx)
	if err != nil {
		return obstacle{}, err
	}
	defer resume()

	users := newUserFinder(r.Store)
	for _, file := range filesIn(store.AgentFolder{Agent: waiting.Agent, Path: waiting.Folder}) {
		if file.Path != waiting.Path {
			continue
		}
		if found := users.of(ctx, file, sightingsIn(ctx, file, target)); len(found) > 0 {
			return obstacle{users: found}, nil
		}
		err := rewriteAndCheck(ctx, file, target)
		if errors.Is(err, hostfile.ErrBusy) {
			return obstacle{until: time.Now().Add(busyPause)}, nil
		}
		if err != nil {
			return obstacle{}, err
		}
	}
	defer r.Feed.Publish(op.TopicStatus)
	return obstacle{}, r.Store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteUnredactedFile(waiting.ID) })
}

func (r *Redactor) targetOf(waiting store.UnredactedFile) (hostfile.Target, error) {
	key, isKnown := r.keyFor(waiting.Key)
	if !isKnown {
		return hostfile.Target{}, errors.New("the integrity key of its redaction is lost; redact the text again")
	}
	var digests []secret.Digest
	err := json.Unmarshal(waiting.Digests, &digests)
	matcher := secret.NewMatcher(key)
	matcher.Add(digests...)
	return hostfile.Target{Find: matcher.Find, Longest: longestOf(digests)}, err
}

func longestOf(digests []secret.Digest) (longest int) {
	for _, digest := range digests {
		longest = max(longest, digest.Length)
	}
	return longest
}
