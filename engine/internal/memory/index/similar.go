package index

import (
	"hash/crc32"
	"slices"
	"strings"

	"mimir/engine/textual"
	"mimir/store"
)

const (
	// minSimilarity is the share of two texts that must be the same for them to be one file, as in git.
	minSimilarity = 0.5
	// sampleSize bounds the memory that each text takes.
	sampleSize = 256
	// maxRecordsPerHash is how many texts can have a pair of words before it counts as boilerplate.
	maxRecordsPerHash = 50
)

// similarTexts finds the records whose text is much like a given one.
type similarTexts struct {
	recordsByHash map[uint32][]int64
	sampleSizes   map[int64]int
}

func (s *similarTexts) add(record int64, text string) {
	if s.recordsByHash == nil {
		s.recordsByHash = map[uint32][]int64{}
		s.sampleSizes = map[int64]int{}
	}
	sample := sampleOf(text)
	s.sampleSizes[record] = len(sample)
	for _, hash := range sample {
		s.recordsByHash[hash] = append(s.recordsByHash[hash], record)
	}
}

// similarTo returns the records that are similar enough, each with its similarity, which is at most 1.
func (s *similarTexts) similarTo(text string) map[int64]float64 {
	sample := sampleOf(text)
	shared := map[int64]int{}
	for _, hash := range sample {
		if records := s.recordsByHash[hash]; len(records) <= maxRecordsPerHash {
			for _, record := range records {
				shared[record]++
			}
		}
	}
	similar := map[int64]float64{}
	for record, count := range shared {
		similarity := 2 * float64(count) / float64(len(sample)+s.sampleSizes[record])
		if similarity >= minSimilarity {
			similar[record] = similarity
		}
	}
	return similar
}

// sampleOf hashes each pair of adjacent words. It keeps the lowest hashes, so that similar texts keep the same pairs.
func sampleOf(text string) []uint32 {
	var hashes []uint32
	previous := ""
	for word := range strings.FieldsSeq(text) {
		hashes = append(hashes, crc32.ChecksumIEEE([]byte(previous+" "+word)))
		previous = word
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	return hashes[:min(len(hashes), sampleSize)]
}

// textOf returns a file's text, or "" if it cannot be read. Indexing the file reports the reason.
func (s *scanner) textOf(entry store.File) string {
	raw, err := readUpTo(s.root, pathOf(entry), entry.Size)
	if err != nil {
		return ""
	}
	text, err := textual.Decode(raw)
	if err != nil {
		return ""
	}
	return string(text)
}
