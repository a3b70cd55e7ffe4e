package search

import (
	"math/bits"

	"mimir/engine/internal/memory/likeness"
	"mimir/store"
)

// This file tells which hits give one answer as it was at different times. Calling a true note outdated does more harm
// than missing a correction, so that takes more evidence than a review asks for.

// versionsOf returns the leader, and the notes that give its answer as it was at another time.
func (r *reader) versionsOf(leader *fusedRecord, best []*fusedRecord) (versions []*fusedRecord) {
	for _, hit := range best {
		if hit == leader || r.isVersionOf(leader, hit, best[0].Score) {
			versions = append(versions, hit)
		}
	}
	return versions
}

// rivals is the readings of the best answer to a question and of another hit. The two are also given by their age.
type rivals struct {
	leader, other *reading
	older, newer  *reading
	// olderTerms and newerTerms are the terms of the whole notes.
	olderTerms, newerTerms likeness.Note
}

func (r *reader) rivalsOf(leader, other *fusedRecord) rivals {
	older, newer := leader, other
	if byAge(leader, other) < 0 {
		older, newer = other, leader
	}
	return rivals{
		leader: r.readings[leader.ID], other: r.readings[other.ID],
		older: r.readings[older.ID], newer: r.readings[newer.ID],
		olderTerms: likeness.Note{Title: older.Title, Body: older.Body},
		newerTerms: likeness.Note{Title: newer.Title, Body: newer.Body},
	}
}

// isVersionOf reports whether another hit gives the leader's answer as it was at another time.
func (r *reader) isVersionOf(leader, other *fusedRecord, bestScore float64) bool {
	pair := r.rivalsOf(leader, other)
	if !areComparable(pair.leader.record, pair.other.record) || pair.leader.covered&pair.other.covered == 0 {
		return false
	}
	if pair.leader.record.SupersededBy == other.ID || pair.other.record.SupersededBy == leader.ID {
		return true
	}
	if pair.newer.answer.Updates(pair.older.answer) {
		return !pair.areOfDifferentThings()
	}
	answersAsWell := other.Score >= minScoreShare*bestScore && pair.answerEquallyWell()
	return (answersAsWell || pair.newerCorrectsOlder()) && !pair.isOneASpecialCase()
}

func (p rivals) isOneASpecialCase() bool {
	return likeness.IsOneASpecialCase(p.olderTerms, p.newerTerms) && !likeness.TellsOfChange(p.newer.text())
}

// areComparable reports whether one of two records could outdate the other. A summary tells of one session, and stays
// true. Two projects each have their own facts.
func areComparable(a, b store.Record) bool {
	isFact := func(r store.Record) bool { return r.Kind == store.KindNote && r.Type != store.SummaryType }
	return isFact(a) && isFact(b) && a.Project == b.Project
}

func (p rivals) areOfDifferentThings() bool {
	return likeness.AreOfDifferentThings(p.older.answerTerms(), p.newer.answerTerms())
}

// answerEquallyWell reports whether the other note answers the question as well as the leader, about the same thing.
func (p rivals) answerEquallyWell() bool {
	// One word is a subject and no question, and most notes that have it say different things about it.
	isQuestion := bits.OnesCount64(uint64(p.leader.covered)) > 1
	if !isQuestion || p.other.fit < max(answerFit, p.leader.fit-fitTolerance) || p.areOfDifferentThings() {
		return false
	}

	announcesChange := likeness.MayTellOfChange(p.newer.answer.Text()) && p.older.answer.HasSubjectOf(p.newer.answer)
	changesValue := likeness.ChangesValue(p.older.answer.Text(), p.newer.answer.Text())
	onlyMentions := p.other.titleFit < p.leader.titleFit-fitTolerance
	// "Pool the money for a connection" has the words of "connection pool", and is about something else.
	scattersWords := p.leader.hasNeighbours && !p.other.hasNeighbours
	isDoubtful := scattersWords || likeness.HaveOwnTitles(p.older.answerTerms(), p.newer.answerTerms())
	return announcesChange || (!onlyMentions && (!isDoubtful || changesValue))
}

const (
	// sameFactSimilarity is the similarity from which two notes state one fact. Below it, half of the notes that
	// differ in a value are two settings of one thing.
	sameFactSimilarity = 0.445
	// fixType is the type that agents are told to give to the account of a fix.
	fixType = "bugfix"
)

// newerCorrectsOlder reports whether the newer note corrects the older one's answer, which it may do in other words
// than the question's.
func (p rivals) newerCorrectsOlder() bool {
	// The account of a fix mentions the settings around it, and says what is so "now".
	if p.newer.record.Type == fixType && p.older.record.Type != fixType {
		return false
	}
	similarity := likeness.Similarity(p.olderTerms, p.newerTerms)
	// The newer note may correct another sentence than the one that answers.
	if similarity == 0 || !likeness.TouchesOn(p.newerTerms, p.older.answerTerms()) {
		return false
	}
	// That two long notes are alike says little of one sentence in them.
	answersLess := p.newer.fit < p.older.fit-fitTolerance
	if answersLess && p.olderTerms.HoldsSeveralFacts() && !likeness.TellsOfChange(p.newer.answer.Text()) {
		return false
	}
	announcesChange := likeness.MayTellOfChange(p.newer.text()) &&
		!likeness.MayBeOfDifferentThings(p.older.answerTerms(), p.newer.answerTerms())
	isOfSameFact := similarity >= sameFactSimilarity || announcesChange || p.other.fit >= answerFit
	return isOfSameFact && likeness.Disagree(p.older.text(), p.newer.text())
}
