package run

import (
	"slices"

	"mimir/engine/graph"
)

// An item of a map holds one of the map's max_parallelism places while it has work to do. It gives the place up
// when all that is open in it waits for a person, and takes one again before its next step starts. Places are not
// logged: a run that is read back has none taken.

// isItem reports whether the flow is an item of a map.
func (f *flow) isItem() bool { return f.parent != nil && f.parent.children.items > 0 }

// outer returns the flow around this one, or nil for the run itself.
func (f *flow) outer() *flow {
	if f.parent == nil {
		return nil
	}
	return f.parent.flow
}

// hasFreePlace reports whether a map may work on one more item.
func (s *step) hasFreePlace() bool {
	config, isMap := s.vertex.Config.(*graph.Map)
	return !isMap || s.children.placed < config.MaxParallelism
}

// takePlaces gives a place to every item around a flow that lacks one, or else to none.
func (f *flow) takePlaces() bool {
	for around := f; around != nil; around = around.outer() {
		if around.isItem() && !around.placed && !around.parent.hasFreePlace() {
			return false
		}
	}
	for around := f; around != nil; around = around.outer() {
		around.takePlace()
	}
	return true
}

func (f *flow) takePlace() {
	if f.isItem() && !f.placed {
		f.placed = true
		f.parent.children.placed++
	}
}

func (f *flow) leavePlace() {
	if f.placed {
		f.placed = false
		f.parent.children.placed--
		f.parent.children.wakeMap()
	}
}

// asks reports that the step waits for the operator.
func (s *step) asks() bool { return s.live != nil && s.live.idle() && s.live.asked() != "" }

// freePlaces takes the places from the items that only wait for a person, and reports whether there were any.
func (r *run) freePlaces() bool {
	if !slices.ContainsFunc(r.ready, func(s *step) bool { return s.flow.parent != nil && s.asks() }) {
		return false
	}
	working := map[*flow]bool{}
	for _, s := range r.ready {
		waitsForChildren := s.live != nil && s.live.idle() && s.children.open > 0
		if s.asks() || waitsForChildren {
			continue
		}
		for around := s.flow; around != nil && !working[around]; around = around.outer() {
			working[around] = true
		}
	}
	freed := false
	for _, s := range r.ready {
		if s.flow.placed && !working[s.flow] {
			s.flow.leavePlace()
			freed = true
		}
	}
	return freed
}
