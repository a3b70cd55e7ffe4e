package review

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mimir/engine/internal/memory/likeness"
	"mimir/engine/op"
	"mimir/store"
)

const (
	// patience is how long a review waits for a survey. It then lists what is known so far.
	patience = 600 * time.Millisecond
	// lateLifetime is how long a survey that outlasted its review is fresh enough for the next.
	lateLifetime = 5 * time.Second
	// maxSurveyedPairs is how many of a project's most alike pairs a survey keeps.
	maxSurveyedPairs = 20_000
)

// Reviewer reviews the notes of one store.
type Reviewer struct {
	Store *store.Store
	Feed  *op.Feed

	// mu guards all that follows. At most one survey runs at a time.
	mu sync.Mutex
	// projects has the last result for each project, by its stored name. The map is replaced, and never changed.
	projects map[string]surveyedProject
	running  *survey
	// lateEnd is when the last survey ended, if no review had waited that long and none has come since.
	lateEnd time.Time
	// wasSlow says that the last survey outlasted a review's patience.
	wasSlow  bool
	isClosed bool
}

// survey is one pass over all projects.
type survey struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	// isLate says that a review has stopped waiting for it.
	isLate bool
}

type surveyedProject struct {
	stamp    store.ProjectStamp
	pairs    []pair
	mentions []mention
	gone     []goneFiles
}

type pair struct {
	older, newer int64
	similarity   float64
}

// latestSurvey starts a survey, and returns its result if that comes soon. Otherwise it returns what is known so far.
func (r *Reviewer) latestSurvey(ctx context.Context) (_ map[string]surveyedProject, isUnderWay bool, _ error) {
	s, wait := r.startSurvey()
	if s != nil {
		select {
		case <-s.done:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case s == nil:
		return r.projects, false, nil
	case s == r.running:
		s.isLate = true
		return r.projects, true, nil
	case errors.Is(s.err, context.Canceled): // by Forget, whose caller then has the review read again
		return r.projects, true, nil
	}
	return r.projects, false, s.err
}

// startSurvey returns the running survey, or else a new one, and how long to wait for it. It returns none if a late
// result is waiting. Without that, a console that reads again at the end of each survey would start one after another.
func (r *Reviewer) startSurvey() (_ *survey, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasLateResult := time.Since(r.lateEnd) < lateLifetime
	r.lateEnd = time.Time{}
	if r.isClosed || (hasLateResult && r.running == nil) {
		return nil, 0
	}
	if r.running == nil {
		ctx, cancel := context.WithCancel(context.Background())
		r.running = &survey{cancel: cancel, done: make(chan struct{})}
		go r.run(ctx, r.running)
	}
	if r.wasSlow && len(r.projects) > 0 { // each key of the operator would wait, for much the same list
		return r.running, patience / 6
	}
	return r.running, patience
}

func (r *Reviewer) run(ctx context.Context, s *survey) {
	defer close(s.done)
	defer s.cancel()
	began := time.Now()
	err := r.surveyProjects(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	s.err = err
	r.running = nil
	r.wasSlow = time.Since(began) > patience
	if s.isLate && err == nil {
		r.lateEnd = time.Now()
		r.Feed.Publish(op.TopicMemory)
	}
}

// Forget drops all that surveys have kept, which may hold a path that was since redacted.
func (r *Reviewer) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil {
		r.running.cancel()
	}
	r.projects = nil
	r.lateEnd = time.Time{}
}

// Close ends any survey, and waits for that.
func (r *Reviewer) Close() {
	r.mu.Lock()
	r.isClosed = true
	running := r.running
	r.mu.Unlock()
	if running != nil {
		running.cancel()
		<-running.done
	}
}

func (r *Reviewer) surveyProjects(ctx context.Context) error {
	stamps, err := r.Store.ProjectStamps(ctx)
	if err != nil {
		return err
	}
	folders, err := foldersByProject(ctx, r.Store.View)
	if err != nil {
		return err
	}

	r.mu.Lock()
	earlier := r.projects
	r.mu.Unlock()
	stillThere := map[string]surveyedProject{}
	for _, stamp := range stamps {
		if known, isKnown := earlier[stamp.Project]; isKnown {
			stillThere[stamp.Project] = known
		}
	}
	r.update(ctx, func(map[string]surveyedProject) map[string]surveyedProject { return stillThere })

	const mostAtOnce = 4 // each holds a project's terms in memory
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, stamp := range stamps {
		group.Go(func() error { return r.surveyProject(ctx, stamp, earlier[stamp.Project], folders[stamp.Project]) })
	}
	return group.Wait()
}

// update replaces the results, unless the survey has been cancelled.
func (r *Reviewer) update(ctx context.Context, change func(map[string]surveyedProject) map[string]surveyedProject) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() == nil {
		r.projects = change(r.projects)
	}
}

func (r *Reviewer) surveyProject(
	ctx context.Context, stamp store.ProjectStamp, surveyed surveyedProject, folders []string,
) (err error) {
	if surveyed.stamp != stamp {
		if surveyed, err = r.compareNotes(ctx, stamp); err != nil {
			return err
		}
	}
	surveyed.gone = findGoneFiles(ctx, surveyed.mentions, folders)
	r.update(ctx, func(projects map[string]surveyedProject) map[string]surveyedProject {
		projects = maps.Clone(projects)
		projects[stamp.Project] = surveyed
		return projects
	})
	return context.Cause(ctx)
}

// compareNotes finds a project's alike notes, and the files that its notes name.
func (r *Reviewer) compareNotes(ctx context.Context, stamp store.ProjectStamp) (surveyedProject, error) {
	surveyed := surveyedProject{stamp: stamp}
	ids := make([]int64, 0, stamp.Notes)
	notes := make([]likeness.Note, 0, stamp.Notes)
	err := r.Store.LongSnapshot(ctx, func(view store.View) error {
		for fact, err := range view.FactsOf(ctx, stamp.Project) {
			if err != nil {
				return err
			}
			ids = append(ids, fact.ID)
			notes = append(notes, likeness.Note{Title: fact.TitleTerms, Body: fact.BodyTerms, Type: fact.Type})
			if paths := pathsIn(fact.Text); paths != nil {
				surveyed.mentions = append(surveyed.mentions, mention{note: fact.ID, revision: fact.Revision, paths: paths})
			}
		}
		return nil
	})
	if err != nil {
		return surveyed, err
	}

	alike := likeness.Pairs(ctx, notes)
	for _, p := range alike[:min(len(alike), maxSurveyedPairs)] {
		surveyed.pairs = append(surveyed.pairs, pair{older: ids[p.Earlier], newer: ids[p.Later], similarity: p.Similarity})
	}
	return surveyed, context.Cause(ctx)
}
