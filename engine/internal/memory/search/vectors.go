package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"mimir/store"
)

// Pack is a stored format: the vector at a length of one, as 16-bit integers with the low byte first.
func Pack(vector []float32) []byte {
	packed := make([]byte, 0, 2*len(vector))
	for _, x := range unit(vector) {
		packed = binary.LittleEndian.AppendUint16(packed, uint16(int16(math.Round(float64(x)*math.MaxInt16)))) //nolint:gosec // the bits are meant
	}
	return packed
}

func component(packed []byte, i int) float32 {
	return float32(int16(binary.LittleEndian.Uint16(packed[2*i:]))) * (1.0 / math.MaxInt16) //nolint:gosec // as in Pack
}

func unit(vector []float32) []float32 {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	scaled := make([]float32, len(vector))
	for i, x := range vector {
		scaled[i] = float32(float64(x) / cmp.Or(math.Sqrt(squares), 1))
	}
	return scaled
}

func cosine(query []float32, packed []byte) (sum float32) {
	if len(packed) != 2*len(query) {
		return -1
	}
	for i, x := range query {
		sum += x * component(packed, i)
	}
	return min(sum, 1)
}

// A sketch has two bits for each dimension, which name the nearest of these
// distances from the mean, in standard deviations. They suit a bell curve best.
var levels = [4]float32{-1.510, -0.4528, 0.4528, 1.510}

const (
	outerLevel = 0.9816 // halfway between an inner and an outer one
	sampled    = 2000   // vectors, to learn the mean and the spread
)

// Sketches is a sixteenth of each stored vector's size, in memory. Scanning them
// finds the few hundred that are worth comparing in full. The zero value is ready.
type Sketches struct {
	syncing sync.Mutex
	current atomic.Pointer[sketchbook]
}

// sketchbook is never changed where a reader can see it, only appended to.
type sketchbook struct {
	mean, spread []float32
	entries      []sketched
	codes        []byte
	// learntAt is how many entries it had when the mean was learnt.
	learntAt int
}

type sketched struct {
	id   int64
	slot int32
	// lean is its product with the mean, which the sketch need not then carry.
	lean float32
	// scale is its distance from the mean, where the usual is 1. The levels alone would hide an outlier.
	scale float32
}

// Ready reports that Sync has run.
func (s *Sketches) Ready() bool { return s.current.Load() != nil }

// Sync takes in the vectors that are new. It starts afresh when told to, and each
// time that their number has doubled, which drops the dead and follows a drift.
func (s *Sketches) Sync(ctx context.Context, view store.View, afresh bool) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	var book sketchbook
	if old := s.current.Load(); old != nil && !afresh && len(old.entries) < 2*old.learntAt {
		book = *old
	} else {
		sample, err := view.SomeVectors(ctx, sampled)
		if err != nil {
			return err
		}
		book.learn(sample)
	}
	var last int64
	if len(book.entries) > 0 {
		last = book.entries[len(book.entries)-1].id
	}
	for v, err := range view.VectorsAfter(ctx, last) {
		if err != nil {
			return err
		}
		if len(v.Packed) == 2*len(book.mean) {
			book.add(v)
		}
	}
	book.learntAt = cmp.Or(book.learntAt, len(book.entries))
	s.current.Store(&book)
	return nil
}

func (b *sketchbook) learn(sample []store.Vector) {
	if len(sample) == 0 {
		return
	}
	b.mean, b.spread = make([]float32, len(sample[0].Packed)/2), make([]float32, len(sample[0].Packed)/2)
	for i := range b.mean {
		var sum, squares float64
		for _, v := range sample {
			x := float64(component(v.Packed, i))
			sum, squares = sum+x, squares+x*x
		}
		mean := sum / float64(len(sample))
		b.mean[i], b.spread[i] = float32(mean), float32(math.Sqrt(max(squares/float64(len(sample))-mean*mean, 1e-12)))
	}
}

func (b *sketchbook) width() int { return (len(b.mean) + 3) / 4 }

func (b *sketchbook) add(v store.Vector) {
	entry, at := sketched{id: v.ID, slot: int32(v.Slot)}, len(b.codes) //nolint:gosec // a search has an array of as many slots
	b.codes = append(b.codes, make([]byte, b.width())...)
	distances := make([]float32, len(b.mean))
	for i, mean := range b.mean {
		x := component(v.Packed, i)
		distances[i] = (x - mean) / b.spread[i]
		entry.lean, entry.scale = entry.lean+mean*x, entry.scale+distances[i]*distances[i]
	}
	entry.scale = float32(math.Sqrt(float64(entry.scale) / float64(len(distances))))
	for i, distance := range distances {
		var level byte
		for _, bound := range [...]float32{-outerLevel, 0, outerLevel} {
			if distance > bound*entry.scale {
				level++
			}
		}
		b.codes[at+i/4] |= level << (i % 4 * 2)
	}
	b.entries = append(b.entries, entry)
}

// tables returns what each value of each byte of a sketch adds to its product with the query.
func (b *sketchbook) tables(query []float32) [][256]float32 {
	tables := make([][256]float32, b.width())
	for i, x := range query {
		weight, table := (x-b.mean[i])*b.spread[i], &tables[i/4]
		for code := range table {
			table[code] += weight * levels[code>>(i%4*2)&3]
		}
	}
	return tables
}

// nearest returns the ids of the vectors that seem nearest to a query, among the slots that pass.
func (s *Sketches) nearest(query []float32, passes []bool, count int) (ids []int64) {
	b := s.current.Load()
	if b == nil || len(b.mean) != len(query) {
		return nil
	}
	type guess struct {
		id    int64
		score float32
	}
	best, bar := make([]guess, 0, 2*count), float32(math.Inf(-1))
	trim := func() {
		if slices.SortFunc(best, func(a, b guess) int { return cmp.Compare(b.score, a.score) }); len(best) > count {
			best, bar = best[:count], best[count-1].score
		}
	}
	tables, width := b.tables(query), b.width()
	for i, entry := range b.entries {
		if int(entry.slot) >= len(passes) || !passes[entry.slot] {
			continue
		}
		if score := entry.lean + entry.scale*lookUp(tables, b.codes[i*width:][:width]); score > bar {
			if best = append(best, guess{entry.id, score}); len(best) == 2*count {
				trim()
			}
		}
	}
	trim()
	for _, g := range best {
		ids = append(ids, g.id)
	}
	return ids
}

// lookUp keeps four sums, since each addition would otherwise wait for the last.
func lookUp(tables [][256]float32, codes []byte) float32 {
	var a, b, c, d float32
	for ; len(codes) >= 4 && len(tables) >= 4; tables, codes = tables[4:], codes[4:] {
		a, b, c, d = a+tables[0][codes[0]], b+tables[1][codes[1]], c+tables[2][codes[2]], d+tables[3][codes[3]]
	}
	for i, code := range codes {
		a += tables[i][code]
	}
	return a + b + c + d
}
