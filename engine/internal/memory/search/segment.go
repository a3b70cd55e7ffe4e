package search

import (
	"context"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"mimir/engine/internal/memory/words"
	"mimir/store"
)

const (
	// tailSize is how much a search reads unindexed, at most: about a hundred notes. During a long job it is bulkSize.
	tailSize = 48 << 10
	// fullSize is where a segment stops growing, which bounds how long a rebuild holds up other writes.
	fullSize = 4 << 20
	// bulkSize is the size from which a new segment is not merged with earlier ones. Merging segments that large would
	// index each record three times.
	bulkSize = 640 << 10
	// mergedSize is the most that such segments are merged into afterwards, in one write.
	mergedSize = 3 << 20
	// maxStale is how many of a segment's slots may be stale before it is rebuilt.
	maxStale = 256
	// maxStaleInBulk takes its place during a long job, which would rebuild one segment many times over.
	maxStaleInBulk = 4096
)

// Tidy is called at the end of each write, and turns the tail into a segment once the tail is large enough. A new
// segment absorbs the segments before it that are not much larger, so there are few segments, and a record is indexed
// only a few times. Tidy rebuilds at most one stale segment, so that no write takes long.
func Tidy(ctx context.Context, tx *store.Tx, inBulk bool) error {
	if inBulk {
		return tidy(ctx, tx, tidyLimits{minStale: maxStaleInBulk, maxRebuilt: 1, minSealedSize: bulkSize})
	}
	return tidy(ctx, tx, tidyLimits{minStale: maxStale, maxRebuilt: 1, minSealedSize: tailSize})
}

// Expunge is Tidy that leaves no term and no vector of any text which was changed or removed.
func Expunge(ctx context.Context, tx *store.Tx) error {
	if err := tx.DropOldVectors(); err != nil {
		return err
	}
	return tidy(ctx, tx, tidyLimits{minStale: 1, maxRebuilt: math.MaxInt, minSealedSize: tailSize})
}

// tidyLimits says how much work one call of tidy does.
type tidyLimits struct {
	// A segment with minStale stale slots is rebuilt, but no more than maxRebuilt segments are.
	minStale, maxRebuilt int
	// minSealedSize is the size from which the records that no segment covers get one.
	minSealedSize int
}

func tidy(ctx context.Context, tx *store.Tx, wanted tidyLimits) error {
	stale, err := tx.StaleSegments(ctx, wanted.minStale)
	if err != nil {
		return err
	}
	for _, segment := range stale[:min(len(stale), wanted.maxRebuilt)] {
		if err := build(ctx, tx, segment); err != nil {
			return err
		}
	}
	for {
		tail, err := tx.Tail(ctx, fullSize)
		if err != nil || tail.Size < wanted.minSealedSize {
			return err
		}
		if err := seal(ctx, tx, tail); err != nil {
			return err
		}
	}
}

// seal makes a segment of the tail, together with the latest segments that are small enough to merge with it.
func seal(ctx context.Context, tx *store.Tx, next store.Segment) error {
	if next.Size >= bulkSize {
		return build(ctx, tx, next)
	}
	sealed, err := tx.Segments(ctx)
	if err != nil {
		return err
	}
	for _, previous := range slices.Backward(sealed) {
		if previous.Size >= 2*next.Size || previous.Size+next.Size > fullSize {
			break
		}
		next.First = previous.First
		next.Size += previous.Size
	}
	return build(ctx, tx, next)
}

// MergeBulkSegments merges the first few adjacent segments that a long job has left, since a search looks up each word
// in every segment. It reports whether there were any.
func MergeBulkSegments(ctx context.Context, tx *store.Tx) (hasMerged bool, _ error) {
	segments, err := tx.Segments(ctx)
	if err != nil {
		return false, err
	}
	for first := range segments {
		if adjacent := mergeableStartOf(segments[first:]); len(adjacent) > 1 {
			return true, tx.MergeSegments(ctx, adjacent)
		}
	}
	return false, nil
}

// mergeableStartOf returns the first segments, for as long as each is a long job's and they fit in mergedSize.
func mergeableStartOf(segments []store.Segment) []store.Segment {
	size := 0
	for i, segment := range segments {
		size += segment.Size
		if segment.Size < bulkSize || size > mergedSize {
			return segments[:i]
		}
	}
	return segments
}

// A posting list is a stored format. For each slot it has the distance from the slot before as a varint, and then a
// byte that is the weighted count in units of 1/countSteps. A zero ends a list, so lists can be concatenated.
const countSteps = 16

// postingList is the posting list of one term, while it is being built.
type postingList struct {
	bytes []byte
	// lastSlot is the last slot in bytes.
	lastSlot int
	// slot is the slot that is being counted, and inTitle and inBody are the term's counts in it.
	slot            int
	inTitle, inBody float64
}

// build makes the posting lists of a segment, and stores them.
func build(ctx context.Context, tx *store.Tx, segment store.Segment) error {
	records, err := tx.TermsIn(ctx, segment)
	if err != nil {
		return err
	}
	totalWords := 1
	for _, r := range records {
		totalWords += r.Words
	}
	averageLength := float64(totalWords) / float64(len(records)+1)
	lists := [len(shelfMarks)]map[string]*postingList{{}, {}, {}}
	for _, r := range records {
		addPostings(lists[r.Shelf], r, averageLength)
	}

	encoded := map[string][]byte{}
	for shelf, byTerm := range lists {
		for term, l := range byTerm {
			encoded[shelfMarks[shelf]+term] = append(l.bytes, 0)
		}
	}
	if err := tx.PutSegment(segment, encoded); err != nil || !slices.ContainsFunc(records, hasForms) {
		return err
	}
	return tx.MarkForms(segment)
}

func hasForms(r store.SlotTerms) bool { return words.HasForms(r.Title) || words.HasForms(r.Body) }

// addPostings adds a slot to the posting list of each of its terms.
func addPostings(lists map[string]*postingList, r store.SlotTerms, averageLength float64) {
	touched := make([]*postingList, 0, min(r.Words+3, 256))
	listOf := func(term string) *postingList {
		l := lists[term]
		if l == nil {
			l = &postingList{}
			lists[term] = l
		}
		if l.slot != r.Slot {
			l.slot = r.Slot
			l.inTitle = 0
			l.inBody = 0
			touched = append(touched, l)
		}
		return l
	}
	for term := range strings.FieldsSeq(r.Title) {
		listOf(term).inTitle++
	}
	for term := range strings.FieldsSeq(r.Body) {
		listOf(term).inBody++
	}
	for term := range strings.FieldsSeq(r.Facets) {
		listOf(term) // a facet has a count of zero
	}

	for _, l := range touched {
		count := min(math.Ceil(countSteps*weightedCount(l.inTitle, l.inBody, r.Words, averageLength)), math.MaxUint8)
		l.bytes = binary.AppendUvarint(l.bytes, uint64(r.Slot-l.lastSlot)) //nolint:gosec // slots come in order
		l.bytes = append(l.bytes, byte(count))
		l.lastSlot = r.Slot
	}
}

// postings yields each slot of some concatenated posting lists, with its weighted count.
func postings(lists []byte) iter.Seq2[int, float32] {
	return func(yield func(int, float32) bool) {
		for slot := 0; len(lists) > 1; {
			distance, length := binary.Uvarint(lists)
			if distance == 0 { // the end of one list
				slot = 0
				lists = lists[1:]
				continue
			}
			slot += int(distance) //nolint:gosec // we wrote it
			if !yield(slot, float32(lists[length])/countSteps) {
				return
			}
			lists = lists[length+1:]
		}
	}
}
