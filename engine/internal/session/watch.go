package session

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/session/tmux"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// watchInterval is how often the spool is drained, and an agent with a pending request is probed. All other
	// sessions are looked at on every second round.
	watchInterval = 500 * time.Millisecond
	probeTimeout  = time.Second
	// maxProbes is how many agents are probed at once, so that one that hangs does not hold up the rest.
	maxProbes = 8
	// disagreementTime is how long a probe must disagree with a session's events before it is believed. Until then, the
	// event that explains the difference may be on its way.
	disagreementTime = 900 * time.Millisecond
)

// watcher has the state of Watch, which only its goroutine touches.
type watcher struct {
	*Board
	// hasLooked is false until the first round, in which a missing process was lost while no Mimir ran.
	hasLooked bool
	// disagreements has, by session, a probe's finding that its events do not bear out.
	disagreements map[string]disagreement
}

type disagreement struct {
	found api.Activity
	// changedAt is the session's own at the time. A later change of activity starts the wait again.
	changedAt, since time.Time
}

// Watch stores spooled events, and adds the events that hooks do not report, until ctx is done.
func (b *Board) Watch(ctx context.Context) {
	w := watcher{Board: b}
	tick := time.Tick(watchInterval)
	for round := 0; ; round++ {
		b.Drain(ctx)
		isDue := round%2 == 0 || len(b.Approvals.Blockers()) > 0
		if isDue && !b.IsBusy() && b.Spool.IsEmpty() {
			if err := w.look(ctx, round%2 == 0); err != nil && ctx.Err() == nil {
				b.Log.Warn("the live sessions could not be checked", "error", err)
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// look ends the sessions whose agents have gone, and probes those that are in a turn. Without atAll, it only probes
// those with a pending request.
func (w *watcher) look(ctx context.Context, atAll bool) error {
	sessions, err := w.Store.WatchedSessions(ctx)
	if err != nil {
		return err
	}
	blockers := w.Approvals.Blockers()
	var inTurn []store.Session
	for _, s := range sessions {
		_, hasRequest := blockers[s.ID]
		isAtRest := s.Activity == api.ActivityYourTurn || s.Activity == api.ActivityFailed
		switch {
		case !atAll && !hasRequest:
		case memory.IsAbandoned(s):
			if err := w.end(ctx, s); err != nil {
				return err
			}
		case hasRequest || !isAtRest:
			inTurn = append(inTurn, s)
		}
	}
	w.hasLooked = true
	return w.probeAll(ctx, inTurn, atAll)
}

func (w *watcher) end(ctx context.Context, s store.Session) error {
	if w.hasLooked && s.ProcessStart != "" {
		return w.observe(ctx, s, api.EventKilled, "", time.Now())
	}
	return w.observe(ctx, s, api.EventLost, "", s.HeardAt)
}

// observe records an event that Mimir found out by itself.
func (b *Board) observe(ctx context.Context, s store.Session, kind api.EventKind, text string, at time.Time) error {
	if at.Before(s.ChangedAt) {
		at = s.ChangedAt
	}
	event := api.AgentEvent{ID: rand.Text(), Kind: kind, At: at, Agent: s.Agent, Session: s.ID, Text: text}
	return b.store(ctx, Prepare(event, op.Origin{Folder: s.Directory}, b.Secrets))
}

// finding is what a probe found, if isKnown.
type finding struct {
	host.Report
	isKnown  bool
	probedAt time.Time
}

func (w *watcher) probeAll(ctx context.Context, sessions []store.Session, mayCorrect bool) error {
	findings := make([]finding, len(sessions))
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for i, s := range sessions {
		probes.Go(func() (err error) {
			findings[i], err = w.probe(ctx, s)
			return err
		})
	}
	if err := probes.Wait(); err != nil || !mayCorrect {
		return err
	}

	earlier := w.disagreements
	w.disagreements = map[string]disagreement{}
	blockers := w.Approvals.Blockers()
	for i, s := range sessions {
		found := findings[i]
		if _, hasRequest := blockers[s.ID]; hasRequest || !found.isKnown || found.Activity == s.Activity {
			continue
		}
		known := earlier[s.ID]
		if known.found != found.Activity || !known.changedAt.Equal(s.ChangedAt) {
			known = disagreement{found: found.Activity, changedAt: s.ChangedAt, since: found.probedAt}
		}
		w.disagreements[s.ID] = known
		if found.probedAt.Sub(known.since) < disagreementTime {
			continue
		}
		if err := w.observe(ctx, s, eventsFor[found.Activity], found.Text, known.since); err != nil {
			return err
		}
	}
	return nil
}

// eventsFor has the event that gives a session each activity that a probe can find.
var eventsFor = map[api.Activity]api.EventKind{
	api.ActivityWorking:  api.EventWorking,
	api.ActivityBlocked:  api.EventWaiting,
	api.ActivityYourTurn: api.EventIdle,
	api.ActivityFailed:   api.EventFailure,
}

// probe asks a session's agent what it is doing, if it can be asked, and withdraws the requests that it is past.
func (b *Board) probe(ctx context.Context, s store.Session) (finding, error) {
	prober, canBeProbed := all.Named[host.Probed](s.Agent)
	if _, isDriven := b.drivenSession(s.ID); !canBeProbed || isDriven {
		return finding{}, nil
	}
	timed, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found := finding{probedAt: time.Now()}
	found.Report, found.isKnown = prober.Probe(timed, runningOf(s))
	if !found.isKnown {
		return found, nil
	}
	return found, b.Approvals.NoteProbe(ctx, s.ID, found.Activity == api.ActivityBlocked, found.Since, found.probedAt)
}

// Check withdraws the requests of a session that its agent is past by now. It comes before each decision.
func (b *Board) Check(ctx context.Context, id string) error {
	b.Drain(ctx)
	s, err := b.Store.Session(ctx, id)
	switch {
	case err != nil:
		return nil //nolint:nilerr // with no session, the request's own hook is all there is to go by
	case memory.IsAbandoned(s):
		return b.Approvals.NoteSessionEnd(ctx, id)
	}
	_, err = b.probe(ctx, s)
	return err
}

// runningOf describes a session's agent to its host. Mimir's own environment stands in for one that cannot be read.
func runningOf(s store.Session) host.Running {
	running := host.Running{Session: s.ID, Environment: os.Environ()}
	if s.ProcessStart == "" {
		return running
	}
	running.PID = s.PID
	if environment := proc.EnvironmentOf(s.PID); len(environment) > 0 {
		running.Environment = environment
	}
	running.Title = func(ctx context.Context) string {
		pane, _ := tmux.PaneOf(ctx, s.PID, []string{"PATH=" + os.Getenv("PATH")})
		return pane.Title
	}
	return running
}
