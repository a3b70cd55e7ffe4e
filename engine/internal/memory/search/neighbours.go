package search

import (
	"cmp"
	"slices"
	"time"

	"mimir/store"
)

// This file scores a record by what stands around it.

// neighbourShares is the share that a record gets of the scores of the records one and two places from it in its
// session. Records made close together are about one thing, and an answer seldom repeats the words of its question.
var neighbourShares = []float64{0.35, 0.2}

// neighbourWindow is how far apart in time two records may be, and still be neighbours.
const neighbourWindow = time.Hour

const (
	// sessionShare is what a record gets of the score of its session, whose records may each have a part of the question.
	sessionShare          = 0.15
	sessionShareByMeaning = 0.3
	// replyShare is what a record gets of the weight of the words that the record before it asked about.
	replyShare = 0.4
)

type sessionPosition struct {
	session  string
	kind     store.RecordKind
	position int
}

func (c *candidate) positionPlus(offset int) sessionPosition {
	return sessionPosition{session: c.Session, kind: c.Kind, position: c.Position + offset}
}

func areCloseInTime(a, b *candidate) bool {
	return a.CreatedAt.Sub(b.CreatedAt).Abs() <= neighbourWindow
}

// addSessionScores adds to each candidate a share of the best score that each word has nearby in its session.
func addSessionScores(candidates []candidate, share float64) {
	bySession := map[string][]*candidate{}
	for i, c := range candidates {
		if c.Kind != store.KindFile {
			bySession[c.Session] = append(bySession[c.Session], &candidates[i])
		}
	}
	var best []float64
	for i := range candidates {
		c := &candidates[i]
		best = append(best[:0], c.wordScores...)
		for _, other := range bySession[c.Session] {
			if !areCloseInTime(c, other) {
				continue
			}
			for word, score := range other.wordScores {
				best[word] = max(best[word], score)
			}
		}
		for _, score := range best {
			c.score += share * score
		}
	}
}

// addReplyScores adds to each candidate that follows a note which asked about the question's words.
func addReplyScores(candidates []candidate, readings map[int64]*reading) {
	askers := map[sessionPosition]*candidate{}
	for i, c := range candidates {
		if read := readings[c.ID]; read != nil && read.askedWeight > 0 {
			askers[c.positionPlus(0)] = &candidates[i]
		}
	}
	for i := range candidates {
		c := &candidates[i]
		if asker := askers[c.positionPlus(-1)]; asker != nil && areCloseInTime(c, asker) {
			c.score += replyShare * readings[asker.ID].askedWeight
		}
	}
}

// addNeighbourScores sets each candidate's score from its own and its neighbours'. Only a record that matches is a
// candidate, so no record is found for what only its neighbours say.
func addNeighbourScores(candidates []candidate) {
	byPosition := make(map[sessionPosition]*candidate, len(candidates))
	for i, c := range candidates {
		if c.Kind != store.KindFile { // the order of files is only that of a scan
			byPosition[c.positionPlus(0)] = &candidates[i]
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.score = c.ownScore
		for step, weight := range neighbourShares {
			for _, offset := range []int{-step - 1, step + 1} {
				neighbour := byPosition[c.positionPlus(offset)]
				if neighbour != nil && areCloseInTime(c, neighbour) {
					c.score += weight * neighbour.ownScore
				}
			}
		}
	}
}

// addSiblingPartScores is addNeighbourScores for the parts of files. A file that matches in several places is more
// likely to be about the question.
func addSiblingPartScores(candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.ownScore, a.ownScore))
	})
	for i := range candidates {
		c := &candidates[i]
		c.score = c.ownScore
		for _, next := range candidates[i+1 : min(i+1+sharingParts, len(candidates))] {
			if next.ID == c.ID {
				c.score += partShare * next.ownScore
			}
		}
	}
}
