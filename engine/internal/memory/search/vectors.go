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

// Pack returns a vector in its stored format: scaled to a length of one, as little-endian 16-bit integers.
func Pack(vector []float32) []byte {
	packed := make([]byte, 0, 2*len(vector))
	for _, x := range normalised(vector) {
		scaled := int16(math.Round(float64(x) * math.MaxInt16))
		packed = binary.LittleEndian.AppendUint16(packed, uint16(scaled)) //nolint:gosec // the bits are meant
	}
	return packed
}

func component(packed []byte, i int) float32 {
	return float32(int16(binary.LittleEndian.Uint16(packed[2*i:]))) * (1.0 / math.MaxInt16) //nolint:gosec // as in Pack
}

func normalised(vector []float32) []float32 {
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

// cosine compares a normalised query with a packed vector. Vectors of different sizes are as far apart as can be.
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
	outerLevel = 0.9816 // halfway between an inner and an outer level
	sampleSize = 2000   // how many vectors the mean and the spread are learnt from
)

// Sketches keeps in memory a sketch of each stored vector: a copy with two bits for each dimension. Scanning the
// sketches finds the few hundred vectors that are worth comparing in full. The zero value is ready to use.
//
// Searches take no lock. Sync builds a new sketchSet and swaps it in. The new set may share its arrays with the old
// one, but only appends to them, so nothing that a reader can see ever changes.
type Sketches struct {
	syncing sync.Mutex // lets one Sync run at a time
	current atomic.Pointer[sketchSet]
}

type sketchSet struct {
	// mean and spread are each dimension's mean and standard deviation.
	mean, spread []float32
	entries      []sketchEntry
	// codes has width() bytes for each entry.
	codes []byte
	// sizeWhenLearnt is how many entries the set had when the mean was learnt.
	sizeWhenLearnt int
}

type sketchEntry struct {
	id   int64
	slot int32
	// meanProduct is the vector's dot product with the mean, which the sketch then need not carry.
	meanProduct float32
	// scale is the vector's distance from the mean, where 1 is typical. The levels alone would hide an outlier.
	scale float32
}

// Ready reports whether Sync has run.
func (s *Sketches) Ready() bool { return s.current.Load() != nil }

// Sync adds the vectors that are new. It rebuilds all sketches when told to, and each time that their number has
// doubled, which drops the dead vectors and follows a drift of the mean.
func (s *Sketches) Sync(ctx context.Context, view store.View, rebuild bool) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	var set sketchSet
	if old := s.current.Load(); old != nil && !rebuild && len(old.entries) < 2*old.sizeWhenLearnt {
		set = *old
	} else {
		sample, err := view.SomeVectors(ctx, sampleSize)
		if err != nil {
			return err
		}
		set.learn(sample)
	}
	var last int64
	if len(set.entries) > 0 {
		last = set.entries[len(set.entries)-1].id
	}
	for v, err := range view.VectorsAfter(ctx, last) {
		if err != nil {
			return err
		}
		if len(v.Packed) == 2*len(set.mean) {
			set.add(v)
		}
	}
	set.sizeWhenLearnt = cmp.Or(set.sizeWhenLearnt, len(set.entries))
	s.current.Store(&set)
	return nil
}

// learn sets the mean and the spread from a sample of vectors.
func (b *sketchSet) learn(sample []store.Vector) {
	if len(sample) == 0 {
		return
	}
	dimensions := len(sample[0].Packed) / 2
	b.mean = make([]float32, dimensions)
	b.spread = make([]float32, dimensions)
	for i := range b.mean {
		var sum, squares float64
		for _, v := range sample {
			x := float64(component(v.Packed, i))
			sum += x
			squares += x * x
		}
		mean := sum / float64(len(sample))
		variance := squares/float64(len(sample)) - mean*mean
		b.mean[i] = float32(mean)
		b.spread[i] = float32(math.Sqrt(max(variance, 1e-12)))
	}
}

// width is the size of one sketch in bytes.
func (b *sketchSet) width() int { return (len(b.mean) + 3) / 4 }

func (b *sketchSet) add(v store.Vector) {
	entry := sketchEntry{id: v.ID, slot: int32(v.Slot)} //nolint:gosec // a search has an array of as many slots
	distances := make([]float32, len(b.mean))
	var squares float32
	for i, mean := range b.mean {
		x := component(v.Packed, i)
		distances[i] = (x - mean) / b.spread[i]
		entry.meanProduct += mean * x
		squares += distances[i] * distances[i]
	}
	entry.scale = float32(math.Sqrt(float64(squares) / float64(len(distances))))

	start := len(b.codes)
	b.codes = append(b.codes, make([]byte, b.width())...)
	for i, distance := range distances {
		var level byte
		for _, bound := range [...]float32{-outerLevel, 0, outerLevel} {
			if distance > bound*entry.scale {
				level++
			}
		}
		b.codes[start+i/4] |= level << (i % 4 * 2)
	}
	b.entries = append(b.entries, entry)
}

// tables returns, for each byte of a sketch, what each of its values adds to the dot product with the query.
func (b *sketchSet) tables(query []float32) [][256]float32 {
	tables := make([][256]float32, b.width())
	for i, x := range query {
		weight := (x - b.mean[i]) * b.spread[i]
		table := &tables[i/4]
		for code := range table {
			table[code] += weight * levels[code>>(i%4*2)&3]
		}
	}
	return tables
}

// estimate is a vector's similarity to a query, as judged from its sketch.
type estimate struct {
	id    int64
	score float32
}

func byEstimate(a, b estimate) int { return cmp.Compare(b.score, a.score) }

// nearest returns the ids of the vectors that seem nearest to a query, among the slots that pass. It collects up to
// twice as many as it needs, and then trims them, which raises the threshold for the rest.
func (s *Sketches) nearest(query []float32, passes []bool, count int) (ids []int64) {
	set := s.current.Load()
	if set == nil || len(set.mean) != len(query) {
		return nil
	}
	best := make([]estimate, 0, 2*count)
	threshold := float32(math.Inf(-1))
	trim := func() {
		slices.SortFunc(best, byEstimate)
		if len(best) > count {
			best = best[:count]
			threshold = best[count-1].score
		}
	}

	tables := set.tables(query)
	width := set.width()
	for i, entry := range set.entries {
		if int(entry.slot) >= len(passes) || !passes[entry.slot] {
			continue
		}
		score := entry.meanProduct + entry.scale*lookUp(tables, set.codes[i*width:][:width])
		if score > threshold {
			best = append(best, estimate{id: entry.id, score: score})
			if len(best) == 2*count {
				trim()
			}
		}
	}
	trim()
	for _, e := range best {
		ids = append(ids, e.id)
	}
	return ids
}

// lookUp adds up the table entries that a sketch's bytes select. It keeps four sums, since each addition would
// otherwise wait for the one before.
func lookUp(tables [][256]float32, codes []byte) float32 {
	var a, b, c, d float32
	for len(codes) >= 4 && len(tables) >= 4 {
		a += tables[0][codes[0]]
		b += tables[1][codes[1]]
		c += tables[2][codes[2]]
		d += tables[3][codes[3]]
		tables = tables[4:]
		codes = codes[4:]
	}
	for i, code := range codes {
		a += tables[i][code]
	}
	return a + b + c + d
}
