package run

import (
	"cmp"
	"slices"
	"strconv"

	"mimir/engine/graph"
	"mimir/engine/jsonval"
)

// combinationOf returns the one version in which these concurrent writes come together.
func (s *state) combinationOf(key string, writes []*version) *version {
	l := s.keys[key]
	var name []byte
	for _, v := range writes {
		name = append(strconv.AppendInt(name, int64(v.number), 36), ' ')
	}
	if known := l.combinations[string(name)]; known != nil {
		return known
	}
	l.count++
	combination := &version{number: l.count, parents: writes, write: write{Key: key}}
	allSet := !slices.ContainsFunc(writes, func(v *version) bool { return v.write.Verb != graph.VerbSet })
	if key == graph.InputKey && s.reducers[key] == "" && allSet {
		combination.gathered = slices.SortedFunc(slices.Values(writes), func(a, b *version) int {
			return cmp.Compare(a.writer.vertex.Position, b.writer.vertex.Position)
		})
	}
	combination.cell, combination.err = s.combine(combination)
	if l.combinations == nil {
		l.combinations = map[string]*version{}
	}
	l.combinations[string(name)] = combination
	s.cache.held += versionMemory + len(name) + 16*len(writes)
	s.cache.pin(combination)
	s.cache.unpin(combination)
	return combination
}

// combine works out the value of a combination.
func (s *state) combine(combination *version) (cell, error) {
	if combination.gathered == nil {
		return s.fold(s.reducers[combination.write.Key], combination.parents)
	}
	array := cellOf([]any{})
	for _, item := range combination.gathered {
		if array.size+item.size > maxStateBytes {
			return cell{}, errStateTooLarge()
		}
		value := jsonval.Value{Any: s.compute(item).value}
		array = array.apply(write{Verb: graph.VerbAppend, Value: value, size: item.write.size})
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
		frontier = frontier[:len(frontier)-1]
		if newest.writer != nil {
			since = append(since, newest)
		}
		for _, parent := range newest.parents {
			if at, known := slices.BinarySearchFunc(frontier, parent, byNumber); !known {
				frontier = slices.Insert(frontier, at, parent)
			}
		}
	}
	slices.SortFunc(since, func(a, b *version) int {
		return cmp.Or(
			cmp.Compare(a.writer.depth, b.writer.depth),
			cmp.Compare(a.writer.vertex.Position, b.writer.vertex.Position),
			byNumber(a, b),
		)
	})

	c := s.compute(frontier[0])
	err := frontier[0].err
	for i := 0; i < len(since) && err == nil; i++ {
		c, err = c.reduce(reducer, s.writeOf(since[i]))
		if c.size > maxStateBytes {
			return cell{}, errStateTooLarge()
		}
	}
	return c, err
}
