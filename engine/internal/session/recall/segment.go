package recall

import (
	"context"
	"encoding/binary"
	"hash/fnv"
	"iter"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host/all"
	"mimir/engine/internal/memory/words"
	"mimir/store"
)

// A segment's directory and its posting lists are stored formats, made of varints.
//
// The directory has four for each event: its id less that of the event before, a digest of its session's id, its count
// of words, and its time in minutes.
//
// A posting list starts with the segment's first id. For each event that has the term, it then has the distance in the
// directory from the event before, and the count. A zero ends a list, so lists can be concatenated.

// fileMark starts the term for the name of a file. No word starts with it.
const fileMark = "/"

// segment is a segment that has been built, or the tail.
type segment struct {
	store.EventSegment
	directory []byte
	lists     map[string]*postingList
	events    int
}

type postingList struct {
	bytes []byte
	// lastEvent is the place of the last event in bytes, counted from 1, and count is that of the event being added.
	lastEvent, count int
}

// build indexes the events of a range, until it has enough text.
func build(ctx context.Context, view store.View, first, last int64, enoughBytes int) (*segment, error) {
	s := &segment{EventSegment: store.EventSegment{First: first, Last: first - 1}, lists: map[string]*postingList{}}
	for event, err := range view.SearchableEvents(ctx, first, last) {
		if err != nil {
			return s, err
		}
		// The input of another tool may be a search of history, which must not find itself.
		if event.Kind != api.EventCall || all.ActionOfTool(event.Tool) != api.ActionCall {
			s.add(event)
		}
		if s.Size >= enoughBytes {
			break
		}
	}
	return s, nil
}

func (s *segment) add(event store.SessionEvent) {
	var touched []*postingList
	count := func(term string) {
		list := s.lists[term]
		if list == nil {
			list = &postingList{bytes: appendNumber(nil, s.First)}
			s.lists[strings.Clone(term)] = list
		}
		if list.count == 0 {
			touched = append(touched, list)
		}
		list.count++
	}
	length := 0
	for token := range words.Scan(event.Text) {
		count(token.Term)
		length++
	}
	for _, path := range pathsIn(event) {
		count(fileTerm(path))
	}

	s.events++
	for _, list := range touched {
		list.bytes = appendNumber(appendNumber(list.bytes, s.events-list.lastEvent), list.count)
		list.lastEvent = s.events
		list.count = 0
	}
	s.directory = appendNumber(s.directory, event.ID-s.Last)
	s.directory = binary.AppendUvarint(s.directory, sessionDigest(event.Session))
	s.directory = appendNumber(appendNumber(s.directory, length), event.At.Unix()/60)
	s.Last = event.ID
	s.Size += len(event.Text)
}

// pathsIn returns the files that a call reads or changes, or the words of a command that may be files.
func pathsIn(event store.SessionEvent) (paths []string) {
	const maxCommandBytes = 2000
	if event.Kind != api.EventCall {
		return nil
	}
	switch all.ActionOfTool(event.Tool) {
	case api.ActionEdit, api.ActionRead:
		return strings.Split(event.Text, ", ")
	case api.ActionRun:
		isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;|&<>()'\"`=:,", r) }
		for word := range strings.FieldsFuncSeq(event.Text[:min(len(event.Text), maxCommandBytes)], isSeparator) {
			if !strings.HasPrefix(word, "-") {
				paths = append(paths, word)
			}
		}
	default:
	}
	return paths
}

func fileTerm(path string) string { return fileMark + strings.ToValidUTF8(filepath.Base(path), "") }

func sessionDigest(id string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(id)) // it never fails
	return hash.Sum64()
}

func (s *segment) put(tx *store.Tx) error {
	lists := make(map[string][]byte, len(s.lists))
	for term, list := range s.lists {
		lists[term] = append(list.bytes, 0)
	}
	return tx.PutEventSegment(s.EventSegment, append([]byte{}, s.directory...), lists)
}

// listsBetween is store.View.EventPostings for the tail.
func (s *segment) listsBetween(from, to string) (lists []byte) {
	if from == to {
		if list := s.lists[from]; list != nil {
			return append(append(lists, list.bytes...), 0)
		}
		return nil
	}
	for term, list := range s.lists {
		if from <= term && term <= to {
			lists = append(append(lists, list.bytes...), 0)
		}
	}
	return lists
}

func appendNumber[N int | int64](bytes []byte, number N) []byte {
	return binary.AppendUvarint(bytes, uint64(max(number, 0)))
}

// numbers reads varints.
type numbers []byte

func (n *numbers) next() uint64 {
	number, length := binary.Uvarint(*n)
	*n = (*n)[max(length, 1):]
	return number
}

func (n *numbers) nextInt() int { return int(n.next()) } //nolint:gosec // appendNumber wrote it

// postings yields each event of some concatenated lists, by its place in a corpus, with the term's count in it.
func postings(lists numbers, c *corpus) iter.Seq2[int, int] {
	return func(yield func(event, count int) bool) {
		for len(lists) > 0 {
			event := c.starts[int64(lists.nextInt())] - 1
			for distance := lists.nextInt(); distance != 0; distance = lists.nextInt() {
				event += distance
				if !yield(event, lists.nextInt()) {
					return
				}
			}
		}
	}
}
