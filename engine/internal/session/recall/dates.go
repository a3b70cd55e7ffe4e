package recall

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// dateWeight is what a match of the date counts for, beside a word that is as rare.
	dateWeight = 5.0
	// An event within nearTime of the date gets a share of that. Things are told of afterwards more than beforehand.
	nearTime     = 3 * 24 * time.Hour
	laterShare   = 0.6
	earlierShare = 0.3
)

// dates are the days or months that a question names, as in "on 3 May", "in March 2026" or "2026-05-03".
type dates []period

// period is a day or a month. With no year, it is that of any year.
type period struct {
	year, day int
	month     time.Month
}

const monthNames = `January|February|March|April|May|June|July|August|September|October|November|December`

var (
	isoDate = regexp.MustCompile(`\b(\d{4})-(\d\d)(?:-(\d\d))?\b`)
	// wordedDate needs a capital for a month with no number, since "may" and "march" are also verbs.
	wordedDate = regexp.MustCompile(`(?i)\b(?:(\d\d?)(?:st|nd|rd|th)?(?: of)? )?(` + monthNames +
		`)\b(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(\d{4})\b)?`)
)

func datesIn(question string) (found dates) {
	const most = 4
	for _, m := range isoDate.FindAllStringSubmatch(question, most) {
		found = append(found, period{year: number(m[1]), month: time.Month(number(m[2])), day: number(m[3])})
	}
	for _, m := range wordedDate.FindAllStringSubmatch(question, most) {
		name := strings.ToLower(m[2])
		if m[0] == name && (name == "may" || name == "march") {
			continue
		}
		month, _ := time.Parse("January", name) // the expression matched its name
		found = append(found, period{year: number(m[4]), month: month.Month(), day: number(cmp.Or(m[1], m[3]))})
	}
	return found
}

// number is zero for a part that was left out.
func number(digits string) int {
	value, _ := strconv.Atoi(digits)
	return value
}

// fit is 1 for a time within a period, less for one near it, and otherwise 0.
func (p period) fit(at time.Time) float64 {
	start := time.Date(cmp.Or(p.year, at.Year()), p.month, cmp.Or(p.day, 1), 0, 0, 0, 0, time.Local)
	end := start.AddDate(0, 1, 0)
	if p.day != 0 {
		end = start.AddDate(0, 0, 1)
	}
	switch {
	case at.Before(start.Add(-nearTime)):
		return 0
	case at.Before(start):
		return earlierShare
	case at.Before(end):
		return 1
	case at.Before(end.Add(nearTime)):
		return laterShare
	}
	return 0
}

// bonus returns what an event gets for its time. That is more, the fewer sessions are of that time.
func (d dates) bonus(r *ranking) func(indexedEvent) float64 {
	if len(d) == 0 {
		return func(indexedEvent) float64 { return 0 }
	}
	fits := map[int32]float64{} // by the hour
	fit := func(event indexedEvent) float64 {
		best, isKnown := fits[event.minutes/60]
		if !isKnown {
			for _, p := range d {
				best = max(best, p.fit(time.Unix(60*int64(event.minutes), 0)))
			}
			fits[event.minutes/60] = best
		}
		return best
	}

	matching := 0
	for place, session := range r.sessions {
		if r.allows[place] && fit(r.events[session.last]) > 0 {
			matching++
		}
	}
	weight := dateWeight * inverseFrequency(matching, r.sessionCount)
	return func(event indexedEvent) float64 { return weight * fit(event) }
}
