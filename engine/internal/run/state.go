package run

import (
	"cmp"
	"maps"
	"slices"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// state is every value that each key has had. A step reads the versions that
// its ancestors wrote, so what it sees never depends on timing.
type state struct {
	reducers map[string]graph.Reducer
	keys     map[string]*lineage
	size     int
	cache    *cache
	// outer gives the values of the keys that this state does not have. It may be nil.
	outer func(key string) cell
}

// lineage is the versions of one key, like the commits of one file.
type lineage struct {
	origin       *version            // from the input, or absent
	heads        []*version          // the writes that no other write has followed, oldest first
	combinations map[string]*version // by the numbers of the writes that they combine
	count        int                 // the highest number of a version
	size         int                 // what the key adds to the size of the state
}

// version is one of three things: the origin of a lineage, which has no parents; a write on top of one parent; or
// the combination of several concurrent writes, which has those as its parents and no writer.
type version struct {
	// cell has no value while the version is dropped. state.load brings that back.
	cell
	dropped bool
	pinned  bool // it is part of the live state
	shared  bool // its memory is counted with another version's

	number   int // higher than those of its parents
	parents  []*version
	writer   *step // nil for the origin and for a combination
	write    write // less its value, which is at index among the writes of source
	source   *text
	index    int
	gathered []*version  // the items of a combination that is an array of its writes
	err      error       // why a combination has no value
	reload   func() cell // gives an origin its value again; with none, the origin is never dropped
}

// newState starts from an input. Unless it is nil, reload returns that input again.
func newState(reducers map[string]graph.Reducer, c *cache, input any, reload func() any) *state {
	s := &state{reducers: reducers, keys: map[string]*lineage{}, cache: c}
	members, _ := input.(map[string]any)
	for key, value := range members {
		origin := s.seed(key, cellOf(value), true)
		if reload != nil {
			origin.reload = func() cell {
				member, _ := jsonval.Member(reload(), key)
				return cellOf(member)
			}
		}
	}
	origin := s.seed(graph.InputKey, cellOf(input), false)
	if reload != nil {
		origin.reload = func() cell { return cellOf(reload()) }
	}
	return s
}

// seed gives a key its origin.
func (s *state) seed(key string, c cell, shared bool) *version {
	origin := &version{cell: c, shared: shared}
	s.keys[key] = &lineage{origin: origin}
	s.cache.held += versionMemory
	s.cache.pin(origin)
	return origin
}

func (s *state) lineage(key string) *lineage {
	if s.keys[key] == nil {
		origin := s.seed(key, s.inherited(key).cell, true)
		origin.reload = func() cell { return s.inherited(key).cell }
	}
	return s.keys[key]
}

func (s *state) inherited(key string) *version {
	if s.outer == nil {
		return &version{}
	}
	return &version{cell: s.outer(key)}
}

// close lets go of the values of a flow that is over.
func (s *state) close() {
	for _, l := range s.keys {
		if l.origin.reload != nil {
			s.cache.unpin(l.origin)
		}
		for _, head := range l.heads {
			s.cache.unpin(head)
		}
	}
}

// visible reports whether a step's writes can be seen.
type visible func(writer *step) bool

func everything(*step) bool { return true }

// until sees the first n steps that finished.
func until(n int) visible {
	return func(writer *step) bool { return writer.finishOrder > 0 && writer.finishOrder <= n }
}

// upTo sees a step's ancestors and the step itself. Before it has finished, its
// only writes are the edits of a fork.
func upTo(reader *step) visible {
	return func(writer *step) bool { return writer == reader || writer.unit.precedes(reader.unit) }
}

// read returns the version of a key that results from the visible writes.
func (s *state) read(key string, sees visible) *version { return s.load(s.find(key, sees)) }

// find is read for a caller that does not need the value.
func (s *state) find(key string, sees visible) *version {
	l := s.keys[key]
	if l == nil {
		return s.inherited(key)
	}
	latest := l.latest(sees)
	switch len(latest) {
	case 0:
		return l.origin
	case 1:
		return latest[0]
	default:
		return s.combinationOf(key, latest)
	}
}

// seenBy returns the version of a key that a step which has not finished reads.
func (s *state) seenBy(reader *step, key string) *version {
	if v := s.keys[key].shortcut(reader, key); v != nil {
		return s.load(v)
	}
	return s.read(key, upTo(reader))
}

// shortcut finds what a reader sees in the two common cases, or else nil. It keeps
// each branch of a wide fan-out from looking through the writes of all the rest.
func (l *lineage) shortcut(reader *step, key string) *version {
	if l == nil || len(l.heads) == 0 || reader.amendment.exists {
		return nil
	}
	v := l.heads[len(l.heads)-1]
	parents := reader.unit.parents
	writer := v.writer
	switch {
	case writer == reader:
	case writer.unit.turn == reader.unit.turn && slices.Equal(writer.unit.parents, parents):
		// The last writer is the reader's sibling, so the reader sees what that writer saw.
		for v.writer == writer {
			v = v.parents[0]
		}
		return v
	case len(parents) == 1 && parents[0].step != nil:
		return parents[0].step.lastWrite(key)
	}
	return nil
}

// lastWrite returns the version in which a step left a key, unless it wrote none or only an alias.
func (s *step) lastWrite(key string) *version {
	for _, v := range slices.Backward(s.versions) {
		if v.write.Alias == key {
			break
		}
		if v.write.Key == key {
			return v
		}
	}
	return nil
}

// latest returns the visible writes that no other visible write follows.
func (l *lineage) latest(sees visible) []*version {
	var found, earlier, hidden []*version
	for _, head := range l.heads {
		if sees(head.writer) {
			found = append(found, head)
		} else if parent := head.parents[0]; parent != l.origin {
			hidden = append(hidden, parent)
		}
	}
	if len(hidden) == 0 {
		return found
	}

	// Walk back from the hidden writes to the first visible ones.
	visited := map[*version]bool{}
	for len(hidden) > 0 {
		v := hidden[len(hidden)-1]
		hidden = hidden[:len(hidden)-1]
		if visited[v] {
			continue
		}
		visited[v] = true
		if v.writer != nil && sees(v.writer) {
			earlier = append(earlier, v)
		} else {
			hidden = append(hidden, v.parents...)
		}
	}

	// A write that lies under a hidden write may lie under a visible write too, and is then not among the latest.
	slices.SortFunc(earlier, func(a, b *version) int { return byNumber(b, a) })
	for _, v := range earlier {
		if !slices.ContainsFunc(found, func(later *version) bool { return upTo(later.writer)(v.writer) }) {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, byNumber)
	return found
}

func byNumber(a, b *version) int { return cmp.Compare(a.number, b.number) }

// commit adds the writes of a step's text, and returns their versions.
func (s *state) commit(writer *step, source *text) []*version {
	var versions []*version
	for i, w := range s.cache.load(source).Writes {
		// A value with an alias is counted there, where it stays when the next node replaces the input.
		added := s.add(&version{writer: writer, write: w, source: source, index: i, shared: w.Alias != ""})
		versions = append(versions, added)
		if w.Alias != "" {
			twin := w
			twin.Key = w.Alias
			twin.Alias = w.Key
			s.add(&version{writer: writer, write: twin, source: source, index: i})
		}
	}
	return versions
}

// add puts a version on top of the one that its step sees.
func (s *state) add(v *version) *version {
	l := s.lineage(v.write.Key)
	base := s.removeSeenHeads(l, v)
	if v.write.isDelta() {
		s.load(base)
	}

	l.count++
	v.number = l.count
	v.parents = []*version{base}
	bothMerge := base.write.Verb == graph.VerbMerge && v.write.Verb == graph.VerbMerge
	if bothMerge && base.source == v.source && !base.pinned {
		// Nobody has seen the step's own earlier merge, so a copy of the object for each merge is not needed.
		v.cell = base.mergeInPlace(v.write)
		base.drop()
	} else {
		v.cell = base.apply(v.write)
	}
	v.write.Value = jsonval.Value{}
	base.growable = false
	l.heads = append(l.heads, v)
	s.cache.held += versionMemory
	s.cache.pin(v)

	s.size -= l.size
	l.size = v.size
	if v.shared {
		l.size = 0
	}
	s.size += l.size
	return v
}

// removeSeenHeads removes the heads that a new version follows, and returns the version that its writer sees.
func (s *state) removeSeenHeads(l *lineage, v *version) *version {
	if base := l.shortcut(v.writer, v.write.Key); base != nil { // no other head is visible to the writer
		if at, isHead := slices.BinarySearchFunc(l.heads, base, byNumber); isHead {
			s.cache.unpin(base)
			l.heads = slices.Delete(l.heads, at, at+1)
		}
		return base
	}

	sees := upTo(v.writer)
	base := s.find(v.write.Key, sees)
	for _, head := range l.heads {
		if sees(head.writer) {
			s.cache.unpin(head)
		}
	}
	l.heads = slices.DeleteFunc(l.heads, func(head *version) bool { return sees(head.writer) })
	return base
}

// snapshot returns every key that has a value, and the first fault among them.
func (s *state) snapshot(sees visible) (values map[string]any, err error) {
	values = map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if v := s.read(key, sees); v.err != nil {
			err = cmp.Or(err, v.err)
		} else if v.present {
			values[key] = v.value
		}
	}
	return values, err
}
