package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

// A run's relatives are all the other runs that come from the same first run by retries and forks. This file finds
// the calls that they made, by the step that made a call, or by the call itself.

// Effect is a call that must not be made twice unasked, such as one that sends a message.
type Effect struct {
	// Call names the tool, and what it was called with, for a person. Digest is a keyed digest of both in full.
	Call, Digest string
	// IsOfScript says that a script made the call, which therefore stands however the script's part ends.
	IsOfScript bool
}

// EarlierEffects is some calls that a relative of this run made.
type EarlierEffects struct {
	RunID string
	Calls []string
	// WereCutOff says that it is not known how the last of them ended.
	WereCutOff bool
}

// ActWith is Act for an effect that a retry or a fork has to know of. It logs nothing if check fails. No other retry
// or fork logs an effect between the check and this one, so of two that reach the same call, the later sees the first.
func (s *Step) ActWith(ctx context.Context, effect Effect, check func() error) error {
	if err := s.logEffect(ctx, effect, check); err != nil {
		return err
	}
	return s.Sync(ctx)
}

func (s *Step) logEffect(ctx context.Context, effect Effect, check func() error) error {
	if s.run.record.Parent != "" {
		s.run.manager.loggingEffect.Lock()
		defer s.run.manager.loggingEffect.Unlock()
	}
	if err := check(); err != nil {
		return err
	}
	about := facts{OfScript: effect.IsOfScript, CallDigest: effect.Digest}
	return s.logAct(ctx, entry{facts: about, text: &text{Message: effect.Call}})
}

// EarlierEffects returns this step's effects since a time, which may be zero, in the newest relative that has any.
func (s *Step) EarlierEffects(ctx context.Context, since time.Time) (EarlierEffects, error) {
	identity := s.step.identity()
	isBefore := func(e *loggedEffect) bool { return e.at.Before(since) }
	return s.run.findEffects(ctx, func(index *effectIndex) []*loggedEffect {
		return slices.DeleteFunc(slices.Clone(index.byStep[identity]), isBefore)
	})
}

// EarlierCall returns the effects with a digest in the newest relative that has any, whichever step had them.
// isStepConfirmed says that the operator has already let this step repeat its own calls, which are then left out.
func (s *Step) EarlierCall(ctx context.Context, digest string, isStepConfirmed bool) (EarlierEffects, error) {
	identity := s.step.identity()
	isConfirmed := func(e *loggedEffect) bool { return isStepConfirmed && e.identity == identity }
	return s.run.findEffects(ctx, func(index *effectIndex) []*loggedEffect {
		made := index.byDigest[digest]
		if slices.ContainsFunc(made, isConfirmed) {
			return nil
		}
		return made
	})
}

// identity is the step's path with the digest of each map's item in place of its index. So it is the same in a run
// whose list has another order.
func (s *step) identity() string {
	f := s.flow
	if f.parent == nil {
		return s.path
	}
	return fmt.Sprintf("%s[%x]%s", f.parent.identity(), f.itemDigest, strings.TrimPrefix(s.path, f.name))
}

// itemDigest stands for an item of a map. It is not keyed, and so is never stored.
type itemDigest = [sha256.Size]byte

// loggedEffect is an "act" entry that names its call, with what is known of how the call ended.
type loggedEffect struct {
	Effect
	path, identity string
	at             time.Time
	isReused       bool
	// At most one of these is set. hasFailed says that the tool reported a failure.
	isCutOff, hasFailed bool
}

// effectIndex has a run's effects. It holds nothing else of the run, so it can be kept once the run has ended.
type effectIndex struct {
	byStep, byDigest map[string][]*loggedEffect
}

func (x *effectIndex) add(s *step, act entry) *loggedEffect {
	if x.byStep == nil {
		x.byStep = map[string][]*loggedEffect{}
		x.byDigest = map[string][]*loggedEffect{}
	}
	added := &loggedEffect{
		Effect: Effect{Call: act.text.Message, Digest: act.CallDigest, IsOfScript: act.OfScript},
		path:   s.path, identity: s.identity(), at: act.at, isReused: act.Reused, isCutOff: true,
	}
	x.byStep[added.identity] = append(x.byStep[added.identity], added)
	x.byDigest[added.Digest] = append(x.byDigest[added.Digest], added)
	return added
}

// hasReused reports that the run took over a relative's effect with its step, so that no other step repeats it.
func (x *effectIndex) hasReused(theirs loggedEffect) bool {
	return slices.ContainsFunc(x.byStep[theirs.identity], func(own *loggedEffect) bool {
		return own.isReused && own.path == theirs.path && own.Digest == theirs.Digest
	})
}

// unknownEffectCodes end a part whose call may have had its effect. A result is too large only once the call is made,
// and what is rejected after an act is the question to repeat it.
var unknownEffectCodes = []string{api.CodeCallCutOff, api.CodeScriptCutOff, op.CodeTooLarge, api.CodeRejected}

// updateEffects notes in the part's effects that it has begun again, or ended.
func (p *part) updateEffects() {
	isCutOff := p.isOpen() || slices.Contains(unknownEffectCodes, p.end.Code)
	for _, effect := range p.effects {
		effect.isCutOff = isCutOff
		effect.hasFailed = !isCutOff && p.end.Code != ""
	}
}

// findEffects returns what choose picks in the newest relative in which that is anything. It leaves out what this run
// reused, and a call that is a part of its own and of which the tool said that it failed. The caller holds no lock.
func (r *run) findEffects(ctx context.Context, choose func(*effectIndex) []*loggedEffect) (EarlierEffects, error) {
	if r.record.Parent == "" {
		return EarlierEffects{}, nil
	}
	relatives, err := r.manager.Store.RelativesOfRun(ctx, r.record.ID)
	if err != nil {
		return EarlierEffects{}, err
	}
	for _, id := range relatives {
		var chosen []loggedEffect
		r.relatives.read(ctx, r.manager, id, func(index *effectIndex) {
			for _, effect := range choose(index) {
				if effect.IsOfScript || !effect.hasFailed {
					chosen = append(chosen, *effect)
				}
			}
		})
		r.mu.Lock()
		chosen = slices.DeleteFunc(chosen, r.effects.hasReused)
		r.mu.Unlock()

		found := EarlierEffects{RunID: id}
		for _, effect := range chosen {
			found.Calls = append(found.Calls, effect.Call)
			found.WereCutOff = effect.isCutOff
		}
		if len(found.Calls) > 0 {
			return found, nil
		}
	}
	return EarlierEffects{}, context.Cause(ctx)
}

// relativesEffects keeps the effects of the relatives that have ended, so that no log is replayed for each call.
type relativesEffects struct {
	ended sync.Map // of *effectIndex, by the id of the run
}

// read calls visit with the effects of a run, unless that cannot be read.
func (c *relativesEffects) read(ctx context.Context, m *Manager, id string, visit func(*effectIndex)) {
	kept, _ := c.ended.Load(id)
	if index, isKept := kept.(*effectIndex); isKept {
		visit(index)
		return
	}
	relative, err := m.find(ctx, id)
	if err != nil {
		return
	}
	relative.mu.Lock()
	defer relative.mu.Unlock()
	index := relative.effects
	if relative.outcome != "" {
		c.ended.Store(id, &index)
	}
	visit(&index)
}

// eachOrigin visits the run that this one is a fork of, then the parent of that, and so on while they are stored. No
// lock is held meanwhile.
func (r *run) eachOrigin(ctx context.Context, visit func(*run) (goOn bool)) {
	for id := r.record.Parent; id != ""; {
		origin, err := r.manager.find(ctx, id)
		if err != nil || !visit(origin) {
			return
		}
		id = origin.record.Parent
	}
}
