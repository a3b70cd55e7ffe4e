package markdown

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errNotADate      = errors.New("is not a date")
	errAmbiguousDate = errors.New("could have the day or the month first")
)

// The layouts are for a text that normalDate has rewritten.
var (
	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2.1.2006",
		"2/1/2006", "1/2/2006", "2-1-2006", "1-2-2006",
		"January 2 2006", "Jan 2 2006", "2 January 2006", "2 Jan 2006", "2-Jan-2006",
	}
	clockLayouts   = []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04:05PM", " 3:04PM"}
	zoneLayouts    = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07"}
	compactLayouts = []string{"20060102", "200601021504", "20060102150405", "20060102 1504", "20060102 150405"}
)

var (
	weekday   = regexp.MustCompile(`\b(?:MON|TUES?|WED(?:NES)?|THU(?:RS)?|FRI|SAT(?:UR)?|SUN)(?:DAY)?\b|\bAT\b`)
	ordinal   = regexp.MustCompile(`(\d)(?:ST|ND|RD|TH)\b`)
	clockMark = regexp.MustCompile(`(\d)T(\d)`)
	unixTime  = regexp.MustCompile(`^1\d{9}(?:\d{3})?$`)
	dateSigns = strings.NewReplacer(",", " ", "[[", "", "]]", "", "UTC", "Z", "GMT", "Z")
)

// parseDate reads a date, with or without a time of day. With no zone, it is in the local zone.
func parseDate(typed string) (time.Time, error) {
	if exact, err := time.Parse(time.RFC3339, typed); err == nil {
		return inStoreForm(exact), nil
	}
	text := normalDate(typed)
	if unixTime.MatchString(text) {
		millis, err := strconv.ParseInt((text + "000")[:13], 10, 64)
		return inStoreForm(time.UnixMilli(millis)), err
	}

	var found time.Time
	for _, layout := range dateLayouts {
		reading, err := time.ParseInLocation(layout, text, time.Local)
		if err != nil {
			continue
		}
		if !found.IsZero() && !reading.Equal(found) {
			return time.Time{}, errAmbiguousDate
		}
		found = reading
	}
	if found.IsZero() {
		return found, errNotADate
	}
	return inStoreForm(found), nil
}

func inStoreForm(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// normalDate turns "Monday, March 4th 2024, 9:05 pm" into "MARCH 4 2024 9:05 PM".
func normalDate(typed string) string {
	text := dateSigns.Replace(strings.ToUpper(typed))
	text = weekday.ReplaceAllString(text, "")
	text = ordinal.ReplaceAllString(text, "$1")
	text = clockMark.ReplaceAllString(text, "$1 $2")
	return strings.Join(strings.Fields(text), " ")
}

var dateLayouts = allDateLayouts()

func allDateLayouts() []string {
	var layouts []string
	for _, day := range dayLayouts {
		layouts = append(layouts, day)
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				layouts = append(layouts, day+clock+zone)
			}
		}
	}
	return append(layouts, compactLayouts...)
}
