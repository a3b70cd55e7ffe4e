// Package recall finds the sessions that answer a question, by the words of their events.
//
// Its index is apart from that of the notes, so that history neither crowds them out nor slows them down. A segment is
// the inverted index of a range of events. The events after the last segment are the tail, which a search reads as they
// are.
package recall

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"mimir/store"
)

const (
	// tailBytes is how much text may wait in the tail.
	tailBytes = 16 << 10
	// fullBytes is the text at which a segment stops growing, which bounds how long its rebuilding takes.
	fullBytes = 1 << 20
)

// Index is the index of one store's events.
type Index struct {
	Store *store.Store

	// updating guards upToDateAt, which is the stamp of the events when no segment was last due.
	updating   sync.Mutex
	upToDateAt store.EventsStamp
	// loaded has the directories of the segments that the last search saw.
	loaded atomic.Pointer[corpus]
}

// Update rebuilds the stale segments, and turns the tail into a segment once it is large enough.
func (x *Index) Update(ctx context.Context) error {
	x.updating.Lock()
	defer x.updating.Unlock()
	stamp, err := x.Store.EventsStamp(ctx)
	if err != nil || stamp == x.upToDateAt { // which spares an idle Mimir from reading the tail again and again
		return err
	}
	if err := x.buildDueSegments(ctx); err != nil {
		return err
	}
	x.upToDateAt = stamp
	return nil
}

func (x *Index) buildDueSegments(ctx context.Context) error {
	for ctx.Err() == nil {
		var built *segment
		var changes int64
		err := x.Store.LongSnapshot(ctx, func(view store.View) (err error) {
			if changes, err = view.EventChanges(ctx); err != nil {
				return err
			}
			built, err = buildNext(ctx, view)
			return err
		})
		if err != nil || built == nil {
			return err
		}

		// A redaction may have come since the texts were read. The segment is then built again.
		err = x.Store.Write(ctx, func(tx *store.Tx) error {
			if now, err := tx.EventChanges(ctx); err != nil || now != changes {
				return err
			}
			return built.put(tx)
		})
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// buildNext builds a segment that is due, if any is. A new segment takes in the segments before it that are not much
// larger, so there are few segments, and an event is indexed only a few times.
func buildNext(ctx context.Context, view store.View) (*segment, error) {
	segments, err := view.EventSegments(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range segments {
		if s.IsStale {
			return rebuild(ctx, view, s)
		}
	}

	tail, err := build(ctx, view, firstOfTail(segments), math.MaxInt64, fullBytes)
	if err != nil || tail.Size < tailBytes {
		return nil, err
	}
	merged := tail.EventSegment
	for _, earlier := range slices.Backward(segments) {
		if earlier.Size >= 2*merged.Size || earlier.Size+merged.Size > fullBytes {
			break
		}
		merged.First = earlier.First
		merged.Size += earlier.Size
	}
	if merged.First == tail.First {
		return tail, nil
	}
	return rebuild(ctx, view, merged)
}

func firstOfTail(segments []store.EventSegment) int64 {
	if len(segments) == 0 {
		return 1
	}
	return segments[len(segments)-1].Last + 1
}

func rebuild(ctx context.Context, view store.View, old store.EventSegment) (*segment, error) {
	built, err := build(ctx, view, old.First, old.Last, math.MaxInt)
	built.Last = old.Last
	return built, err
}

// Expunge rebuilds every stale segment within a write, which then leaves no term of any text that was changed or
// removed.
func Expunge(ctx context.Context, tx *store.Tx) error {
	segments, err := tx.EventSegments(ctx)
	if err != nil {
		return err
	}
	for _, s := range segments {
		if !s.IsStale {
			continue
		}
		built, err := rebuild(ctx, tx.View, s)
		if err != nil {
			return err
		}
		if err := built.put(tx); err != nil {
			return err
		}
	}
	return nil
}
