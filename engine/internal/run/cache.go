package run

import (
	"fmt"
	"hash/maphash"
	"slices"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// heavyBytes is the memory from which a text or a value is worth dropping. A lighter one is kept, and counted.
const heavyBytes = 512

// cache keeps a run's memory in step with its live state, and not with its past.
//
// A heavy text of the log may be dropped once it is on disk, and is read back when somebody needs it. A heavy
// version of a key may be dropped once no open flow has it as its latest, and is worked out again from the texts.
// Texts and versions are dropped oldest first, and only when their queue is over budget, so a small run never drops
// anything. The run's lock guards the cache.
type cache struct {
	// read returns the stored payload at a location.
	read     func(logLocation) (string, error)
	texts    queue[*text]
	versions queue[*version]
	// budget is how much each of the two queues may hold.
	budget int
	// held is the memory that cannot be dropped.
	held int
	// fault is why a text could not be read back. Nothing that was read since can be trusted.
	fault error
}

// logLocation is where a text is stored. The zero value is nowhere.
type logLocation struct {
	run int64
	seq int
	sum uint64 // of the payload, so that one that was altered meanwhile is not built on
}

var checksumSeed = maphash.MakeSeed()

func locationOf(run int64, seq int, payload string) logLocation {
	return logLocation{run: run, seq: seq, sum: maphash.String(checksumSeed, payload)}
}

// queue is first in, first out, and knows the memory of its items.
type queue[T any] struct {
	items  []queued[T]
	memory int
}

type queued[T any] struct {
	item   T
	memory int
}

func (q *queue[T]) push(item T, memory int) {
	q.items = append(q.items, queued[T]{item: item, memory: memory})
	q.memory += memory
}

// shrink drops the oldest items until the rest fit a budget, or only keep items are left.
func (q *queue[T]) shrink(budget, keep int, drop func(T)) {
	for q.memory > budget && len(q.items) > keep {
		drop(q.items[0].item)
		q.memory -= q.items[0].memory
		q.items = q.items[1:]
	}
}

// stored notes where a text has been written, which lets it be dropped.
func (c *cache) stored(t *text, location logLocation) {
	if t.memory < heavyBytes {
		return
	}
	known := t.location != logLocation{}
	t.location = location
	if !known {
		c.keepText(t)
	}
}

// keepText leaves the newest text whole, since its caller is about to use it.
func (c *cache) keepText(t *text) {
	c.texts.push(t, t.memory)
	c.texts.shrink(c.budget, 1, (*text).drop)
}

// drop keeps only what the scheduler and the outline read.
func (t *text) drop() {
	t.System = ""
	t.Prompt = ""
	t.Reasoning = ""
	t.Partial = ""
	t.Value = jsonval.Value{}
	t.Carryover = jsonval.Value{}
	t.Writes = nil
	t.dropped = true
}

// load returns a copy of a text, whole.
func (c *cache) load(t *text) text {
	if !t.dropped {
		return *t
	}
	whole, err := c.readBack(t.location)
	if err != nil {
		c.fault = fmt.Errorf("entry %d of its log cannot be read back: %w", t.location.seq, err)
		return *t
	}
	whole.location = t.location
	*t = *whole
	c.keepText(t)
	return *whole
}

func (c *cache) readBack(location logLocation) (*text, error) {
	payload, err := c.read(location)
	if err != nil {
		return nil, err
	}
	if locationOf(location.run, location.seq, payload) != location {
		return nil, errDamaged
	}
	return decodeText(payload)
}

// pin counts a version as part of the live state.
func (c *cache) pin(v *version) {
	v.pinned = true
	if !v.shared {
		c.held += v.memory
	}
}

// unpin lets a heavy version be dropped.
func (c *cache) unpin(v *version) {
	if !v.pinned || v.memory < heavyBytes {
		return
	}
	v.pinned = false
	if !v.shared {
		c.held -= v.memory
	}
	c.versions.push(v, v.memory)
}

// trim drops what is over the budget. No caller may hold a version across it.
func (c *cache) trim() {
	c.texts.shrink(c.budget, 0, (*text).drop)
	c.versions.shrink(c.budget, 0, (*version).drop)
}

func (v *version) drop() {
	v.value = nil
	v.growable = false
	v.dropped = true
}

// load makes a version hold its value.
func (s *state) load(v *version) *version {
	if v.dropped {
		v.cell = s.compute(v)
		v.dropped = false
		s.cache.versions.push(v, v.memory)
	}
	return v
}

// compute returns what a version holds, and keeps none of the versions that it goes through on the way.
func (s *state) compute(v *version) cell {
	var deltas []*version
	for v.dropped && v.writer != nil && v.write.isDelta() {
		deltas = append(deltas, v)
		v = v.parents[0]
	}

	var c cell
	switch {
	case !v.dropped:
		c = v.borrowed()
	case v.writer != nil:
		c = c.apply(s.writeOf(v))
	case v.parents != nil:
		c, _ = s.combine(v) // any error is in v.err already
	default:
		c = v.reload()
	}

	// The first merge copies the object. The merges that follow it can change that copy.
	isOwnObject := false
	for _, delta := range slices.Backward(deltas) {
		w := s.writeOf(delta)
		if isOwnObject && w.Verb == graph.VerbMerge {
			c = c.mergeInPlace(w)
		} else {
			c = c.apply(w)
		}
		isOwnObject = w.Verb == graph.VerbMerge
	}
	return c
}

// writeOf returns the write that made a version, with its value.
func (s *state) writeOf(v *version) write {
	w := v.write
	if writes := s.cache.load(v.source).Writes; v.index < len(writes) { // or else the cache has a fault
		w.Value = writes[v.index].Value
	}
	return w
}
