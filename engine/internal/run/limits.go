package run

import (
	"cmp"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Limits that stop a runaway run before it fills the memory or the disk.
const (
	maxStateBytes = 64 << 20
	maxUnits      = 500_000
	maxLogBytes   = 512 << 20
	// maxInheritedBytes bounds the approvals that a fork copies, since a report of the fork holds them all.
	maxInheritedBytes = 64 << 20
	// maxRunMemory bounds what one run cannot drop: its steps, its live state, and what its steps are making.
	maxRunMemory = 400 << 20
	// maxTotalMemory bounds that of all unfinished runs. A run of less than smallRunMemory goes on past it.
	maxTotalMemory = 480 << 20
	smallRunMemory = 1 << 20
	// maxUnwrittenMemory is how far the log may be ahead of the disk before no more steps start.
	maxUnwrittenMemory = 32 << 20
	// cacheMemory is shared among the unfinished runs, for each of their two queues, and maxCacheMemory is the
	// largest share. A run that is paused keeps pausedCacheMemory.
	cacheMemory    = 48 << 20
	maxCacheMemory = 12 << 20
	// rowsCacheMemory is small, since nothing reads a row that has ended until all are written out.
	rowsCacheMemory   = 2 << 20
	pausedCacheMemory = 256 << 10
)

// About how many bytes the structure of a history takes, as BenchmarkHistory shows.
const (
	stepMemory    = 1100
	unitMemory    = 150
	flowMemory    = 900
	versionMemory = 400
	textMemory    = 250
	partMemory    = 800
)

// memory is what the run holds and cannot drop.
func (r *run) memory() int { return r.cache.held + r.reserved }

// reportMemory tells the manager how much memory the run holds, and returns that of all runs.
func (r *run) reportMemory() int {
	memory := r.memory()
	if r.outcome != "" || !r.registered {
		memory = 0
	}
	if memory > keptEndedMemory && r.accounted <= keptEndedMemory {
		r.manager.forgetLarge(0)
	}
	total := r.manager.memory.Add(int64(memory - r.accounted))
	r.accounted = memory
	return int(total)
}

// exceededLimit returns the limit on a whole run that this one has passed, if any.
func (r *run) exceededLimit() *op.Error {
	const fix = "; split the work into several runs"
	total := r.reportMemory()
	switch {
	case r.cache.fault != nil:
		return op.Errorf(op.CodeInternal, "the run cannot go on: %v", r.cache.fault)
	case r.units > maxUnits:
		return op.Errorf(op.CodeTooLarge, "the run passed its limit of 500,000 steps"+fix)
	case r.bytes > maxLogBytes:
		return op.Errorf(op.CodeTooLarge, "the run passed its limit of 512 MiB of log"+fix)
	case r.memory() > maxRunMemory:
		return op.Errorf(op.CodeTooLarge, "the run passed its limit of 400 MiB of memory, for its steps and their values; "+
			"lower max_parallelism, or split the work into several runs")
	case total > maxTotalMemory && r.memory() > smallRunMemory:
		return errMemoryShared()
	}
	return nil
}

func errMemoryShared() *op.Error {
	return op.Transientf(api.CodeRunCapacity,
		"the unfinished runs together passed their limit of 480 MiB of memory; try again once some have ended")
}

// Reserve counts memory that the step is about to use, until its attempt ends. If that is past a limit, it ends
// the run.
func (s *Step) Reserve(bytes int) error {
	const negligible = 4 << 10
	s.unreserved += bytes
	if s.unreserved < negligible {
		return nil
	}

	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	s.reserved += s.unreserved
	r.reserved += s.unreserved
	s.unreserved = 0
	if r.outcome != "" {
		return ErrAbandoned
	}
	if limit := r.exceededLimit(); limit != nil {
		r.reconcile()
		return limit
	}
	return nil
}

// Decode is jsonval.Decode for JSON from outside the run, which may take fifty times its bytes once it is decoded.
// It reserves that memory first.
func (s *Step) Decode(text []byte) (any, error) {
	memory := jsonval.MemoryOfJSON(text)
	if err := s.Reserve(memory); err != nil {
		s.Fail(err)
		return nil, err
	}
	s.unreserved -= memory // so that the value is not counted again when it is written
	return jsonval.Decode(text)
}

func errStateTooLarge() *op.Error {
	return op.Errorf(op.CodeTooLarge,
		"the state would pass its limit of 64 MiB; delete the keys that are no longer needed")
}

// ValueTooLarge is the error for a value that a transform would make too large.
func ValueTooLarge(key string) error {
	return op.Errorf(op.CodeTooLarge, "the value of %q would pass the limit of 4 MiB", key)
}

// checkGrowth refuses a transform's delta that takes a value past the limit. What a map or a join has put together
// is bounded by the state's limit alone.
func checkGrowth(by *step, base cell, w write) error {
	passes := base.size <= jsonval.MaxBytes && base.sizeAfter(w) > jsonval.MaxBytes
	if passes && w.isDelta() && by.vertex.Type == graph.TypeTransform {
		return ValueTooLarge(w.Key)
	}
	return nil
}

// checkDepth refuses a value that the log could not be read with.
func checkDepth(what string, size jsonval.Size) error {
	if size.Depth > jsonval.MaxDepth {
		return op.Errorf(op.CodeTooLarge, "%s is over the limit on depth: %v", what, jsonval.ErrTooDeep)
	}
	return nil
}

// check reports why a step's writes cannot be committed.
func (s *state) check(by *step, writes []write) error {
	total := s.size
	sizes := map[string]int{} // as the writes so far leave them
	for _, w := range writes {
		if err := checkDepth("the value of "+w.Key, w.size); err != nil {
			return err
		}
		if err := cmp.Or(s.checkCollision(by, w.Key, w), s.checkCollision(by, w.Alias, w)); err != nil {
			return err
		}

		before, writtenBefore := sizes[w.Key]
		base := cell{size: before}
		if !writtenBefore {
			before = s.sizeOf(w.Key) + s.sizeOf(w.Alias)
		}
		if !writtenBefore && w.isDelta() {
			seen := s.seenBy(by, w.Key)
			if seen.err != nil {
				return seen.err
			}
			base = seen.cell
		}
		if err := checkGrowth(by, base, w); err != nil {
			return err
		}

		after := base.sizeAfter(w)
		sizes[w.Key] = after
		total += after - before
		if total > maxStateBytes {
			return errStateTooLarge()
		}
	}
	return nil
}

func (s *state) sizeOf(key string) int {
	if l := s.keys[key]; l != nil {
		return l.size
	}
	return 0
}

// checkCollision refuses a write that would overwrite, or be overwritten by, the write of a concurrent step. Where
// that is certain, the spec is refused. Inside a cycle it depends on the routes taken, and so is found here.
func (s *state) checkCollision(by *step, key string, w write) error {
	l := s.keys[key]
	if l == nil || !by.flow.plan.MayCollide(key) {
		return nil
	}
	sees := upTo(by)
	collides := func(other *version) bool {
		if sees(other.writer) {
			return false
		}
		if w.isDelta() {
			return !other.write.isDelta()
		}
		return other.write.Verb != w.Verb || !jsonval.Equal(s.load(other).value, w.Value.Any)
	}
	if at := slices.IndexFunc(l.heads, collides); at >= 0 {
		return op.Errorf(api.CodeNodeFailed, "node %q wrote %q at the same time, so one value would be lost; "+
			"give each its own key, or declare a reducer for it", l.heads[at].writer.vertex.ID, key)
	}
	return nil
}
