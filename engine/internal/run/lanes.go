package run

import (
	"slices"

	"mimir/engine/graph"
)

// A map has max_parallelism lanes, and an item holds one while it has work to do. The item releases its lane when
// all that is open in it waits for a person, and takes one again before its next step starts. Lanes are not logged:
// a run that is read back has none taken.

// isItem reports whether the flow is an item of a map.
func (f *flow) isItem() bool { return f.parent != nil && f.parent.children.items > 0 }

// outer returns the flow around this one, or nil for the run itself.
func (f *flow) outer() *flow {
	if f.parent == nil {
		return nil
	}
	return f.parent.flow
}

// hasFreeLane reports whether a map may work on one more item.
func (s *step) hasFreeLane() bool {
	config, isMap := s.vertex.Config.(*graph.Map)
	return !isMap || s.children.lanesUsed < config.MaxParallelism
}

// takeLanes gives a lane to every item around a flow that lacks one. If one of their maps has no free lane, it gives
// none, and reports false.
func (f *flow) takeLanes() bool {
	for around := f; around != nil; around = around.outer() {
		if around.isItem() && !around.hasLane && !around.parent.hasFreeLane() {
			return false
		}
	}
	for around := f; around != nil; around = around.outer() {
		around.takeLane()
	}
	return true
}

func (f *flow) takeLane() {
	if f.isItem() && !f.hasLane {
		f.hasLane = true
		f.parent.children.lanesUsed++
	}
}

func (f *flow) releaseLane() {
	if f.hasLane {
		f.hasLane = false
		f.parent.children.lanesUsed--
		f.parent.children.wakeMap()
	}
}

// waitsForOperator reports whether the step is parked on an approval.
func (s *step) waitsForOperator() bool {
	return s.live != nil && s.live.idle() && s.live.pendingApproval() != ""
}

// releaseIdleLanes takes the lanes from the items that only wait for a person, and reports whether there were any.
func (r *run) releaseIdleLanes() bool {
	if !slices.ContainsFunc(r.ready, func(s *step) bool { return s.flow.parent != nil && s.waitsForOperator() }) {
		return false
	}

	working := map[*flow]bool{}
	for _, s := range r.ready {
		waitsForChildren := s.live != nil && s.live.idle() && s.children.open > 0
		if s.waitsForOperator() && !s.live.hasProcess || waitsForChildren {
			continue
		}
		for around := s.flow; around != nil && !working[around]; around = around.outer() {
			working[around] = true
		}
	}

	freed := false
	for _, s := range r.ready {
		if s.flow.hasLane && !working[s.flow] {
			s.flow.releaseLane()
			freed = true
		}
	}
	return freed
}
