package search

import (
	"regexp"
	"slices"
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
	namesTime = regexp.MustCompile(`(?i)\b(?:in|during|as of) (?:(january|february|march|april|may|june|july|august|` +
		`september|october|november|december),? ?)?(20\d\d)?\b`)
	asksOfLastYear = regexp.MustCompile(`(?i)\blast year\b`)
)

// periodOf returns the time that a question asks about.
func periodOf(question string, now time.Time) period {
	p := period{isFirst: asksForFirst.MatchString(question), isPrevious: asksForPrevious.MatchString(question)}
	if asksOfLastYear.MatchString(question) {
		p.end = time.Date(now.Year(), time.January, 1, 0, 0, 0, 0, now.Location())
	}
	for _, named := range namesTime.FindAllStringSubmatch(question, maxWords) {
		if end := endOf(strings.ToLower(named[1]), named[2], now); !end.IsZero() {
			p.end = end
		}
	}
	return p
}

// endOf returns the end of a month or a year, either of which may be empty. A month with no year is the last to have
// begun.
func endOf(month, year string, now time.Time) time.Time {
	layout := "January 2006"
	switch {
	case month == "" && year == "":
		return time.Time{}
	case month == "":
		month = "December"
	case year == "":
		year = now.Format("2006")
		if start, _ := time.Parse(layout, month+" "+year); start.After(now) {
			year = now.AddDate(-1, 0, 0).Format("2006")
		}
	}
	start, _ := time.ParseInLocation(layout, month+" "+year, now.Location()) // the expression matched both
	return start.AddDate(0, 1, 0)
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
