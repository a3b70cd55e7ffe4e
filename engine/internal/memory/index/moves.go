package index

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"mimir/store"
)

// moves pairs the files that are gone with those that are new.
type moves struct {
	*scanner
	changes []change
	// missing has the files that are gone and not yet paired, by record.
	missing map[int64]store.File
}

// matchMoves returns a change for each file in toRead. A file that was moved keeps its record, and so its links.
// The surest evidence of a move is tried first.
func (s *scanner) matchMoves(ctx context.Context) ([]change, error) {
	m := moves{scanner: s, changes: make([]change, len(s.toRead)), missing: map[int64]store.File{}}
	for i, entry := range s.toRead {
		m.changes[i].entry = entry
	}
	for _, old := range s.gone {
		if old.Record != 0 {
			m.missing[old.Record] = old
		}
	}
	if len(m.missing) == 0 {
		return m.changes, nil
	}
	m.matchByInode()
	if err := m.matchByContent(ctx); err != nil {
		return nil, err
	}
	m.matchByDirectory()
	s.gone = slices.DeleteFunc(s.gone, func(old store.File) bool { return old.Record != 0 && !m.isMissing(old) })
	return m.changes, nil
}

func pathOf(entry store.File) string { return path.Join(entry.Directory, entry.Name) }

func (m moves) isMissing(old store.File) bool {
	_, missing := m.missing[old.Record]
	return missing
}

// unpaired returns the changes of the new files that have no record so far.
func (m moves) unpaired() []*change {
	var added []*change
	for i := range m.changes {
		if m.changes[i].entry.Record == 0 {
			added = append(added, &m.changes[i])
		}
	}
	return added
}

func (m moves) pair(added *change, old store.File) {
	added.entry.Record = old.Record
	added.previous = old
	delete(m.missing, old.Record)
}

// matchByInode finds the files that were renamed, and perhaps also written in place. A new file often gets the inode
// of a deleted file, so the stamp must be unchanged, or the inode must be older than the old file's last write.
func (m moves) matchByInode() {
	byInode := map[int64][]store.File{} // hard links share an inode
	for _, old := range m.gone {
		byInode[old.Inode] = append(byInode[old.Inode], old)
	}
	for _, added := range m.unpaired() {
		for _, old := range byInode[added.entry.Inode] {
			if m.isMissing(old) && (old.Stamp == added.entry.Stamp || m.existedAt(added.entry, old.Modified)) {
				m.pair(added, old)
				break
			}
		}
	}
}

func (m moves) existedAt(entry store.File, unixNano int64) bool {
	born, known := birthTime(filepath.Join(m.Path, pathOf(entry)))
	return known && born.UnixNano() <= unixNano
}

// matchByContent finds the files that were moved by saving them as new files. It reads every new file, so it runs
// only if a missing file has links that would be lost.
func (m moves) matchByContent(ctx context.Context) error {
	added := m.unpaired()
	records := slices.Collect(maps.Keys(m.missing))
	if len(added) == 0 || len(records) == 0 {
		return nil
	}
	if links, err := m.index.Store.CountLinks(ctx, records); err != nil || links == 0 {
		return err
	}

	var texts similarTexts
	for some := range slices.Chunk(records, batchEntries) {
		stored, err := m.index.Store.RecordsByID(ctx, some)
		if err != nil {
			return err
		}
		for _, record := range stored {
			texts.add(record.ID, record.Content)
		}
	}

	// A new file and a missing file are paired only if each is the other's single best match.
	bestOfAdded := map[*change]best[int64]{}
	bestOfMissing := map[int64]best[*change]{}
	for _, c := range added {
		if err := ctx.Err(); err != nil {
			return err
		}
		for record, score := range texts.similarTo(m.textOf(c.entry)) {
			if m.missing[record].Name == c.entry.Name {
				score += sameNameBonus
			}
			bestOfAdded[c] = bestOfAdded[c].with(record, score)
			bestOfMissing[record] = bestOfMissing[record].with(c, score)
		}
	}
	for c, old := range bestOfAdded {
		reverse := bestOfMissing[old.candidate]
		if !old.tied && !reverse.tied && reverse.candidate == c {
			m.pair(c, m.missing[old.candidate])
		}
	}
	return nil
}

// sameNameBonus lets a file's name decide between texts that are about as similar.
const sameNameBonus = 0.1

// best is the candidate with the highest score so far.
type best[T any] struct {
	candidate T
	score     float64
	tied      bool
}

func (b best[T]) with(candidate T, score float64) best[T] {
	if score > b.score {
		return best[T]{candidate: candidate, score: score}
	}
	b.tied = b.tied || score == b.score
	return b
}

// matchByDirectory pairs the remaining files of a directory that is gone, by their names. The files that are already
// paired show where the directory went.
func (m moves) matchByDirectory() {
	isGone := map[string]bool{}
	for _, old := range m.gone {
		isGone[pathOf(old)] = old.IsDir
	}
	destinations := map[string]map[string]bool{}
	for _, c := range m.changes {
		if c.previous.Record == 0 || !isGone[c.previous.Directory] {
			continue
		}
		if destinations[c.previous.Directory] == nil {
			destinations[c.previous.Directory] = map[string]bool{}
		}
		destinations[c.previous.Directory][c.entry.Directory] = true
	}

	byPath := map[string]*change{}
	for _, added := range m.unpaired() {
		byPath[pathOf(added.entry)] = added
	}
	for _, old := range m.gone {
		if !m.isMissing(old) || len(destinations[old.Directory]) != 1 {
			continue
		}
		for directory := range destinations[old.Directory] {
			if added := byPath[path.Join(directory, old.Name)]; added != nil && added.entry.Record == 0 {
				m.pair(added, old)
			}
		}
	}
}
