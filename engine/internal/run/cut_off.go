package run

import (
	"context"
	"slices"

	"mimir/engine/api"
)

// WasCutOffInOrigin reports that, in the run which this one retries or forks, this step's call or script was cut off
// after it may have had an effect.
func (s *Step) WasCutOffInOrigin(ctx context.Context) (wasCutOff bool) {
	s.run.eachOrigin(ctx, func(origin *run) (goOn bool) {
		origin.mu.Lock()
		defer origin.mu.Unlock()
		earlier := origin.steps[s.Path()]
		if earlier == nil || !slices.ContainsFunc(earlier.parts, func(p *part) bool { return p.acts > 0 }) {
			return true // nothing was sent in that run
		}
		wasCutOff = earlier.status != api.StepCompleted && slices.ContainsFunc(earlier.parts, (*part).hasUnknownEffect)
		return false
	})
	return wasCutOff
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
