// Package format has the wording that the console and the commands share. It draws nothing and uses no styles.
package format

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
)

// Difference returns the lines of a unified diff, without the names of files.
func Difference(before, after string) string {
	// A missing line end is worth a remark only where it is part of the change.
	if !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") {
		for _, text := range []*string{&before, &after} {
			if *text != "" {
				*text += "\n"
			}
		}
	}
	if before == after {
		return "  (nothing)"
	}
	const header = 3 // the two names, and the place of the first hunk
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("before", "after", before, after), "\n"), "\n")
	lines = lines[min(header, len(lines)):]
	for i, line := range lines {
		if !strings.HasPrefix(line, "@") {
			lines[i] = line[:1] + " " + line[1:]
		}
	}
	return strings.Join(lines, "\n")
}

// Took formats a duration to about three figures.
func Took(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1fs", float64(ms/100)/10)
	case ms < 3_600_000:
		return fmt.Sprintf("%dm%02ds", ms/60_000, ms/1000%60)
	}
	return fmt.Sprintf("%dh%02dm", ms/3_600_000, ms/60_000%60)
}

// Age formats a duration in its largest unit.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Moment formats a time to the minute, in the user's zone.
func Moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// Amount formats a count in few cells.
func Amount(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 1_000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Count formats a number of things.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Join joins the facts that are not empty, with a dot between each two.
func Join(facts ...string) string {
	var kept []string
	for _, fact := range facts {
		if fact != "" {
			kept = append(kept, fact)
		}
	}
	return strings.Join(kept, " · ")
}

// ShortID is enough of an approval's id to name it in a command.
func ShortID(id string) string { return id[:min(len(id), strings.IndexByte(id, '-')+13)] }

// Bar draws how much of a total is done, in so many cells.
func Bar(done, total, cells int) string {
	cells = max(cells, 0)
	full := min(cells*done/max(total, 1), cells)
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}

// Cost formats an amount of money to three significant figures, and at least to the cent. Zero gives "".
func Cost(amount float64) string {
	if amount <= 0 {
		return ""
	}
	magnitude := int(math.Floor(math.Log10(amount)))
	decimals := max(2, min(2-magnitude, 8))
	return fmt.Sprintf("$%.*f", decimals, amount)
}

// If returns the text, or nothing when it is not to be shown.
func If(shown bool, text string) string {
	if shown {
		return text
	}
	return ""
}

// Lines formats each item on a line of its own.
func Lines[T any](items []T, line func(T) string) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = line(item)
	}
	return strings.Join(lines, "\n")
}
