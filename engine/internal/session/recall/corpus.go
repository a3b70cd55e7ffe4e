package recall

import (
	"context"
	"maps"
	"math"
	"slices"

	"mimir/store"
)

// corpus is what ranking needs to know of every indexed event and every session. A loaded one is never changed.
type corpus struct {
	// segments has the ids of the segments that it was made from.
	segments []int64
	// starts has, by a segment's first id, the place in events at which its directory begins.
	starts map[int64]int

	events   []indexedEvent
	sessions []indexedSession
	// places has the place of each session by its digest.
	places map[uint64]int
}

// none is the place of a neighbour that an event does not have.
const none = -1

type indexedEvent struct {
	id                      int64
	session, words, minutes int32
	// previous and next are the places of its neighbours in its session.
	previous, next int32
}

type indexedSession struct {
	words int
	// last is the place of its latest event.
	last int32
}

// snapshot is the index as one search sees it.
type snapshot struct {
	*corpus
	view store.View
	tail *segment
}

func (x *Index) snapshot(ctx context.Context, view store.View) (snapshot, error) {
	segments, err := view.EventSegments(ctx)
	if err != nil {
		return snapshot{}, err
	}
	loaded, err := x.load(ctx, view, segments)
	if err != nil {
		return snapshot{}, err
	}
	tail, err := build(ctx, view, firstOfTail(segments), math.MaxInt64, fullBytes)
	if err != nil || tail.events == 0 {
		return snapshot{corpus: loaded, view: view, tail: tail}, err
	}

	withTail := &corpus{
		starts:   maps.Clone(loaded.starts),
		events:   append(make([]indexedEvent, 0, len(loaded.events)+tail.events), loaded.events...),
		sessions: slices.Clone(loaded.sessions),
		places:   maps.Clone(loaded.places),
	}
	withTail.add(tail.First, tail.directory)
	return snapshot{corpus: withTail, view: view, tail: tail}, nil
}

// load returns the corpus of some segments, which is that of the last search unless they have changed.
func (x *Index) load(ctx context.Context, view store.View, segments []store.EventSegment) (*corpus, error) {
	c := &corpus{starts: map[int64]int{}, places: map[uint64]int{}}
	for _, s := range segments {
		c.segments = append(c.segments, s.ID)
	}
	if loaded := x.loaded.Load(); loaded != nil && slices.Equal(loaded.segments, c.segments) {
		return loaded, nil
	}
	for _, s := range segments {
		directory, err := view.EventDirectory(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		c.add(s.First, directory)
	}
	x.loaded.Store(c)
	return c, nil
}

// add appends the events of a segment's directory.
//
//nolint:gosec // places, words and minutes are far below 2^31
func (c *corpus) add(first int64, directory numbers) {
	c.starts[first] = len(c.events)
	id := first - 1
	for len(directory) > 0 {
		id += int64(directory.nextInt())
		digest := directory.next()
		place, isKnown := c.places[digest]
		if !isKnown {
			place = len(c.sessions)
			c.places[digest] = place
			c.sessions = append(c.sessions, indexedSession{last: none})
		}

		session := &c.sessions[place]
		event := indexedEvent{id: id, session: int32(place), previous: session.last, next: none}
		event.words = int32(directory.next())
		event.minutes = int32(directory.next())
		session.words += int(event.words)
		session.last = int32(len(c.events))
		if event.previous != none {
			c.events[event.previous].next = session.last
		}
		c.events = append(c.events, event)
	}
}

// lists returns the concatenated posting lists of a range of terms, with both ends included.
func (s snapshot) lists(ctx context.Context, from, to string) ([]byte, error) {
	stored, err := s.view.EventPostings(ctx, from, to)
	return append(stored, s.tail.listsBetween(from, to)...), err
}
