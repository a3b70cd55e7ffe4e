package run

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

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
	// outer gives the keys that it has no value for. It may be nil.
	outer func(key string) cell
}

// lineage is the versions of one key, like the commits of one file.
type lineage struct {
	origin   *version   // from the input, or absent
	heads    []*version // the writes that nothing has followed, oldest first
	meetings map[string]*version
	count    int
	size     int
}

// version is a write on top of one parent, or the meeting of several writes, or the origin of a lineage.
type version struct {
	// cell has no value while the version is dropped. state.load brings that back.
	cell
	dropped bool
	pinned  bool // it is part of the live state
	shared  bool // its memory is counted with another version's

	number   int // higher than those of its parents
	parents  []*version
	by       *step // nil for the origin and for a meeting
	write    write // less its value, which is at index among the writes of source
	source   *text
	index    int
	gathered []*version  // the items of a meeting that is an array of its writes
	err      error       // why a meeting has no value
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
	return func(writer *step) bool { return writer.point > 0 && writer.point <= n }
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
	switch latest := l.latest(sees); len(latest) {
	case 0:
		return l.origin
	case 1:
		return latest[0]
	default:
		return s.meet(key, latest)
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
	if l == nil || len(l.heads) == 0 || reader.amendment.made {
		return nil
	}
	v, parents := l.heads[len(l.heads)-1], reader.unit.parents
	writer := v.by
	switch {
	case writer == reader:
	case writer.unit.turn == reader.unit.turn && slices.Equal(writer.unit.parents, parents): // so it read the same
		for v.by == writer {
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
		} else if v.write.Key == key {
			return v
		}
	}
	return nil
}

// latest returns the visible writes that no other visible write follows.
func (l *lineage) latest(sees visible) []*version {
	var found, earlier, hidden []*version
	for _, head := range l.heads {
		if sees(head.by) {
			found = append(found, head)
		} else if parent := head.parents[0]; parent != l.origin {
			hidden = append(hidden, parent)
		}
	}
	if len(hidden) == 0 {
		return found
	}
	met := map[*version]bool{}
	for len(hidden) > 0 {
		v := hidden[len(hidden)-1]
		if hidden = hidden[:len(hidden)-1]; met[v] {
			continue
		}
		if met[v] = true; v.by != nil && sees(v.by) {
			earlier = append(earlier, v)
		} else {
			hidden = append(hidden, v.parents...)
		}
	}
	// One that lies under a hidden write may lie under a visible one too.
	slices.SortFunc(earlier, func(a, b *version) int { return byNumber(b, a) })
	for _, v := range earlier {
		if !slices.ContainsFunc(found, func(later *version) bool { return upTo(later.by)(v.by) }) {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, byNumber)
	return found
}

func byNumber(a, b *version) int { return cmp.Compare(a.number, b.number) }

// meet returns the one version in which these concurrent writes come together.
func (s *state) meet(key string, writes []*version) *version {
	l := s.keys[key]
	var name []byte
	for _, v := range writes {
		name = append(strconv.AppendInt(name, int64(v.number), 36), ' ')
	}
	if known := l.meetings[string(name)]; known != nil {
		return known
	}
	l.count++
	meeting := &version{number: l.count, parents: writes, write: write{Key: key}}
	allSet := !slices.ContainsFunc(writes, func(v *version) bool { return v.write.Verb != graph.VerbSet })
	if key == graph.InputKey && s.reducers[key] == "" && allSet {
		meeting.gathered = slices.SortedFunc(slices.Values(writes), func(a, b *version) int {
			return cmp.Compare(a.by.vertex.Position, b.by.vertex.Position)
		})
	}
	meeting.cell, meeting.err = s.combine(meeting)
	if l.meetings == nil {
		l.meetings = map[string]*version{}
	}
	l.meetings[string(name)] = meeting
	s.cache.held += versionMemory + len(name) + 16*len(writes)
	s.cache.pin(meeting)
	s.cache.unpin(meeting)
	return meeting
}

// combine works out the value of a meeting.
func (s *state) combine(meeting *version) (cell, error) {
	if meeting.gathered == nil {
		return s.fold(s.reducers[meeting.write.Key], meeting.parents)
	}
	array := cellOf([]any{})
	for _, item := range meeting.gathered {
		if array.size+item.size > maxStateBytes {
			return cell{}, errStateTooLarge()
		}
		array = array.apply(write{Verb: graph.VerbAppend, Value: jsonval.Value{Any: s.workOut(item).value}, size: item.write.size})
	}
	return array, nil
}

// fold goes back to the last version that all the writes share, and reduces
// everything since onto it, by depth and then spec order.
func (s *state) fold(reducer graph.Reducer, writes []*version) (cell, error) {
	var since []*version
	frontier := slices.Clone(writes)
	for len(frontier) > 1 {
		newest := frontier[len(frontier)-1]
		if frontier = frontier[:len(frontier)-1]; newest.by != nil {
			since = append(since, newest)
		}
		for _, parent := range newest.parents {
			if at, known := slices.BinarySearchFunc(frontier, parent, byNumber); !known {
				frontier = slices.Insert(frontier, at, parent)
			}
		}
	}
	slices.SortFunc(since, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.by.depth, b.by.depth), cmp.Compare(a.by.vertex.Position, b.by.vertex.Position), byNumber(a, b))
	})
	c := s.workOut(frontier[0])
	err := frontier[0].err
	for i := 0; i < len(since) && err == nil; i++ {
		c, err = c.reduce(reducer, s.writeOf(since[i]))
		if c.size > maxStateBytes {
			return cell{}, errStateTooLarge()
		}
	}
	return c, err
}

// commit adds the writes of a step's text, and returns their versions.
func (s *state) commit(by *step, source *text) []*version {
	var versions []*version
	for i, w := range s.cache.load(source).Writes {
		// A value with an alias is counted there, where it stays when the next node replaces the input.
		versions = append(versions, s.add(&version{by: by, write: w, source: source, index: i, shared: w.Alias != ""}))
		if w.Alias != "" {
			twin := w
			twin.Key = w.Alias
			twin.Alias = w.Key
			s.add(&version{by: by, write: twin, source: source, index: i})
		}
	}
	return versions
}

// add puts a version on top of the one that its step sees.
func (s *state) add(v *version) *version {
	l := s.lineage(v.write.Key)
	base := l.shortcut(v.by, v.write.Key) // which is then the only head that this step can see
	if base == nil {
		sees := upTo(v.by)
		base = s.find(v.write.Key, sees)
		for _, head := range l.heads {
			if sees(head.by) {
				s.cache.unpin(head)
			}
		}
		l.heads = slices.DeleteFunc(l.heads, func(head *version) bool { return sees(head.by) })
	} else if at, isHead := slices.BinarySearchFunc(l.heads, base, byNumber); isHead {
		s.cache.unpin(base)
		l.heads = slices.Delete(l.heads, at, at+1)
	}
	if v.write.isDelta() {
		s.load(base)
	}
	l.count++
	v.number = l.count
	v.parents = []*version{base}
	if base.source == v.source && !base.pinned && base.write.Verb == graph.VerbMerge && v.write.Verb == graph.VerbMerge {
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
