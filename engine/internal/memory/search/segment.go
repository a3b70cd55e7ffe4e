package search

import (
	"context"
	"encoding/binary"
	"iter"
	"math"
	"strings"

	"mimir/store"
)

const (
	// tailSize is how much a search reads unindexed, at most: about a hundred notes. During a long job it is bulkSize.
	tailSize = 48 << 10
	// fullSize is where a segment stops growing, which bounds how long a rebuild holds up other writes.
	fullSize = 4 << 20
	// bulkSize is how much must come at once to be worth a segment as it is. To merge those would index each three times.
	bulkSize = 640 << 10
	// mostStale is how many of a segment's slots may be stale before it is rebuilt.
	mostStale = 256
	// mostStaleInBulk takes its place during a long job, which would rebuild one segment many times over.
	mostStaleInBulk = 4096
)

// Tidy indexes the latest records once there are enough, and is called at the
// end of each write. A new segment takes in those before it that are not much
// larger, so there are few, and a record is indexed only a few times.
// It rebuilds one stale segment at most, so that no write takes long.
func Tidy(ctx context.Context, tx *store.Tx, inBulk bool) error {
	if inBulk {
		return tidy(ctx, tx, tidiness{leastStale: mostStaleInBulk, mostRebuilt: 1, leastSealed: bulkSize})
	}
	return tidy(ctx, tx, tidiness{leastStale: mostStale, mostRebuilt: 1, leastSealed: tailSize})
}

// Expunge is Tidy that leaves no term and no vector of any text which was changed or removed.
func Expunge(ctx context.Context, tx *store.Tx) error {
	if err := tx.DropOldVectors(); err != nil {
		return err
	}
	return tidy(ctx, tx, tidiness{leastStale: 1, mostRebuilt: math.MaxInt, leastSealed: tailSize})
}

// tidiness says how much work one call of tidy does.
type tidiness struct {
	// A segment with leastStale stale slots is rebuilt, but no more than mostRebuilt segments are.
	leastStale, mostRebuilt int
	// leastSealed is the size from which the records that no segment covers get one.
	leastSealed int
}

func tidy(ctx context.Context, tx *store.Tx, wanted tidiness) error {
	worn, err := tx.StaleSegments(ctx, wanted.leastStale)
	for i := 0; i < min(len(worn), wanted.mostRebuilt) && err == nil; i++ {
		err = build(ctx, tx, worn[i])
	}
	for err == nil {
		var next store.Segment
		if next, err = tx.Tail(ctx, fullSize); next.Size < wanted.leastSealed {
			break
		}
		err = seal(ctx, tx, next)
	}
	return err
}

func seal(ctx context.Context, tx *store.Tx, next store.Segment) error {
	sealed, err := tx.Segments(ctx)
	if err != nil {
		return err
	}
	bulk := next.Size >= bulkSize
	for i := len(sealed) - 1; i >= 0 && !bulk && sealed[i].Size < 2*next.Size && sealed[i].Size+next.Size <= fullSize; i-- {
		next.First, next.Size = sealed[i].First, next.Size+sealed[i].Size
	}
	return build(ctx, tx, next)
}

// A list is a stored format. For each slot it has the distance from the one
// before as a varint, and then a byte that is the weighed count in 1/countSteps.
// A zero ends it, so lists can be joined.
const countSteps = 16

// list is one that is being built.
type list struct {
	bytes           []byte
	last, slot      int
	inTitle, inBody float64
}

func build(ctx context.Context, tx *store.Tx, segment store.Segment) error {
	records, err := tx.TermsIn(ctx, segment)
	if err != nil {
		return err
	}
	words := 1
	for _, r := range records {
		words += r.Words
	}
	usualLength := float64(words) / float64(len(records)+1)
	lists := [len(shelfMarks)]map[string]*list{{}, {}, {}}
	for _, r := range records {
		post(lists[r.Shelf], r, usualLength)
	}
	encoded := map[string][]byte{}
	for shelf, byTerm := range lists {
		for term, l := range byTerm {
			encoded[shelfMarks[shelf]+term] = append(l.bytes, 0)
		}
	}
	return tx.PutSegment(segment, encoded)
}

// post adds a record to the list of each of its terms.
func post(lists map[string]*list, r store.Slotted, usualLength float64) {
	met := make([]*list, 0, min(r.Words+3, 256))
	meet := func(term string) *list {
		l := lists[term]
		if l == nil {
			l = &list{}
			lists[term] = l
		}
		if l.slot != r.Slot {
			l.slot, l.inTitle, l.inBody, met = r.Slot, 0, 0, append(met, l)
		}
		return l
	}
	for term := range strings.FieldsSeq(r.Title) {
		meet(term).inTitle++
	}
	for term := range strings.FieldsSeq(r.Body) {
		meet(term).inBody++
	}
	for term := range strings.FieldsSeq(r.Facets) {
		meet(term)
	}
	for _, l := range met {
		count := min(math.Ceil(countSteps*weighed(l.inTitle, l.inBody, r.Words, usualLength)), math.MaxUint8)
		l.bytes, l.last = append(binary.AppendUvarint(l.bytes, uint64(r.Slot-l.last)), byte(count)), r.Slot //nolint:gosec // slots come in order
	}
}

// postings yields each slot of some joined lists, with its weighed count.
func postings(lists []byte) iter.Seq2[int, float32] {
	return func(yield func(int, float32) bool) {
		for slot := 0; len(lists) > 1; {
			distance, length := binary.Uvarint(lists)
			if distance == 0 {
				slot, lists = 0, lists[1:]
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
