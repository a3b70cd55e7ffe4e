package run

import (
	"context"
	"slices"

	"mimir/engine/api"
)

// Effect is a call that must not be made twice unasked, such as one that sends a message.
type Effect struct {
	// Call names the tool, and what it was called with.
	Call string
	// IsOfScript says that a script made the call, which therefore stands however the script's part ends.
	IsOfScript bool
}

// EarlierEffects is the calls that a step made in a run which this one retries or forks.
type EarlierEffects struct {
	RunID string
	Calls []string
	// WereCutOff says that it is not known how the last of them ended.
	WereCutOff bool
}

// ActWith is Act for an effect that a retry or a fork has to know of.
func (s *Step) ActWith(ctx context.Context, effect Effect) error {
	return s.logAct(ctx, entry{facts: facts{OfScript: effect.IsOfScript}, text: &text{Message: effect.Call}})
}

// EarlierEffects returns this step's effects in the nearest of the run's origins in which it had any.
func (s *Step) EarlierEffects(ctx context.Context) (earlier EarlierEffects, areAny bool) {
	s.run.eachOrigin(ctx, func(origin *run) (goOn bool) {
		origin.mu.Lock()
		defer origin.mu.Unlock()
		if same := origin.steps[s.Path()]; same != nil {
			earlier = same.effects()
			earlier.RunID = origin.record.ID
		}
		return len(earlier.Calls) == 0
	})
	return earlier, len(earlier.Calls) > 0
}

// effects leaves out a call that is a part of its own, and of which the tool said that it failed.
func (s *step) effects() (found EarlierEffects) {
	for _, p := range s.parts {
		isCutOff := p.hasUnknownEffect()
		for _, act := range p.effects {
			if act.OfScript || isCutOff || p.end.Code == "" {
				found.Calls = append(found.Calls, act.text.Message)
				found.WereCutOff = isCutOff
			}
		}
	}
	return found
}

func (p *part) hasUnknownEffect() bool {
	codes := []string{api.CodeCallCutOff, api.CodeScriptCutOff, api.CodeRejected} // the last, of the question to repeat it
	return p.acts > 0 && (p.isOpen() || slices.Contains(codes, p.end.Code))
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
