package search

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// period is the time that a question asks about. Its zero value is the present. The wording is English.
type period struct {
	isFirst, isPrevious bool
	// end, unless it is zero, is the end of the month or the year that the question names.
	end time.Time
}

var (
	asksForFirst = regexp.MustCompile(
		`(?i)\b(?:original(?:ly)?|initial(?:ly)?|at first|at the (?:start|beginning)|earliest|oldest)\b`)
	// "Before" alone is no sign: what must be done before a release is a question about the present.
	asksForPrevious = regexp.MustCompile(`(?i)\b(?:previous(?:ly)?|former(?:ly)?|earlier|in the past|back then|` +
		`did\b.* use to|(?:we|it|i|they) used to|used to be|(?:the|our) old|(?:was|were|did|had)\b.* before)\b`)
	namesTime = regexp.MustCompile(`(?i)\b(in|during|as of|before|until) (?:(january|february|march|april|may|` +
		`june|july|august|september|october|november|december),? ?)?(20\d\d)?\b`)
	asksOfLastYear = regexp.MustCompile(`(?i)\blast year\b`)
	countsBack     = regexp.MustCompile(`(?i)\b(an?|one|two|three|four|five|six|\d{1,3}) (day|week|month|year)s? ago\b`)
	// asksHowTo wants what holds today, even of "the previous release".
	asksHowTo = regexp.MustCompile(`(?i)^\s*how (?:to|do|does|can|should)\b`)
)

// periodOf returns the time that a question asks about.
func periodOf(question string, now time.Time) period {
	if asksHowTo.MatchString(question) {
		return period{}
	}
	p := period{isFirst: asksForFirst.MatchString(question), isPrevious: asksForPrevious.MatchString(question)}
	if asksOfLastYear.MatchString(question) {
		p.end = time.Date(now.Year(), time.January, 1, 0, 0, 0, 0, now.Location())
	}
	if ago := countsBack.FindStringSubmatch(strings.ToLower(question)); ago != nil {
		p.end = now.AddDate(0, 0, -countOf(ago[1])*daysIn[ago[2]])
	}
	for _, named := range namesTime.FindAllStringSubmatch(question, maxWords) {
		start, end := boundsOf(named[2], named[3], now)
		if strings.EqualFold(named[1], "before") {
			end = start
		}
		if !end.IsZero() {
			p.end = end
		}
	}
	return p
}

var daysIn = map[string]int{"day": 1, "week": 7, "month": 30, "year": 365}

// countOf reads a count that countsBack matched.
func countOf(word string) int {
	if count, err := strconv.Atoi(word); err == nil {
		return count
	}
	return max(slices.Index([]string{"", "one", "two", "three", "four", "five", "six"}, word), 1)
}

// boundsOf returns the start and the end of a month or a year, either of which may be empty. A month with no year is
// the last to have begun.
func boundsOf(month, year string, now time.Time) (start, end time.Time) {
	if month == "" && year == "" {
		return start, end
	}
	written := cmp.Or(month, "January") + " " + cmp.Or(year, now.Format("2006"))
	start, _ = time.ParseInLocation("January 2006", written, now.Location()) // the expression matched both
	if month == "" {
		return start, start.AddDate(1, 0, 0)
	}
	if year == "" && start.After(now) {
		start = start.AddDate(-1, 0, 0)
	}
	return start, start.AddDate(0, 1, 0)
}

func (p period) isPresent() bool { return p == period{} }

// versionThatHeld returns the place of the note that was current in the period, among notes with the latest first.
func (p period) versionThatHeld(versions []*fusedRecord) int {
	last := len(versions) - 1
	switch {
	case !p.end.IsZero():
		return slices.IndexFunc(versions, func(note *fusedRecord) bool { return note.UpdatedAt.Before(p.end) })
	case p.isFirst:
		return last
	case p.isPrevious:
		return min(1, last)
	}
	return 0
}
