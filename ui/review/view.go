package review

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"mimir/engine/api"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// View draws the tab, with a line of tabs at the head of the list.
func (t *Tab) View(width, height int, tabs func(width int) string) string {
	s := t.shell
	listing := widget.Listing{Title: "Review", Count: t.count(), Tabs: tabs, Draw: t.row, Empty: t.whyEmpty()}
	if t.review.Comparing && len(t.list.Items) > 0 {
		listing.Count = format.Join("still comparing", listing.Count)
	}
	rows := max(min(len(t.list.Items), height/3), 3)
	return t.list.ViewStacked(width, height, rows, listing, func(item api.ReviewItem, width int) widget.Detail {
		text := t.body.Get(s, func() string { return t.render(item, width) }, t.reads, idOf(item), t.swapped, width)
		return widget.Detail{Subject: idOf(item), Title: s.Strong.Render(headings[item.Reason]), Text: text}
	})
}

var headings = map[api.ReviewReason]string{
	api.LikelyConflict: "These may disagree",
	api.NearDuplicate:  "These may say the same",
	api.NamesGoneFile:  "This names a file that is gone",
	api.LongUnread:     "No agent has read this for months",
}

func (t *Tab) count() string {
	if len(t.list.Items) == 0 {
		return ""
	}
	return fmt.Sprint(len(t.list.Items), format.If(t.review.Cut, "+"))
}

func (t *Tab) whyEmpty() string {
	if !t.hasRead || t.review.Comparing {
		return "Comparing the notes…"
	}
	return "Nothing is up for review.\n\n" + t.shell.Dim.Render("Notes come here if they seem to disagree or to repeat "+
		"each other, if they name a file that is gone, or if no agent has read them for three months.")
}

func (t *Tab) row(i int, selected bool, width int) string {
	s := t.shell
	item := t.list.Items[i]
	style := s.Dim
	switch item.Reason {
	case api.LikelyConflict:
		style = s.Bad
	case api.NearDuplicate, api.NamesGoneFile:
		style = s.Warn
	case api.LongUnread:
	}
	reason := style.Render(fmt.Sprintf("%-9s", format.ReviewReason(item.Reason)))
	marker, subject := s.Pointer(selected, safe.Line(format.ReviewSubject(item)))
	project := s.Dim.Render(fmt.Sprintf("%.14s", safe.Line(item.Note.Project)))
	return widget.Spread(marker+" "+reason+" "+subject, project, width)
}

func (t *Tab) render(item api.ReviewItem, width int) string {
	s := t.shell
	goes, stays := t.sides(item)
	if stays == nil {
		lead := s.Warn.Render(safe.Line(format.ReviewEvidence(item)))
		return strings.Join(append(widget.Wrap(lead, width), t.column(goes, "", item.Files, width)...), "\n")
	}

	gutter := s.Border.Render(" │ ")
	leftWidth := (width - 3) / 2
	left := t.column(goes, "would go", ownWords(goes, *stays), leftWidth)
	right := t.column(*stays, "would stay", ownWords(*stays, goes), width-3-leftWidth)
	lines := make([]string, max(len(left), len(right)))
	left = append(left, make([]string, len(lines)-len(left))...)
	right = append(right, make([]string, len(lines)-len(right))...)
	for i := range lines {
		lines[i] = widget.Fit(left[i], leftWidth) + gutter + right[i]
	}
	return strings.Join(lines, "\n")
}

// column returns the lines of one note, with some of its words highlighted. Its role says what a key would do to it.
func (t *Tab) column(note api.Record, role string, highlighted []string, width int) []string {
	s := t.shell
	age := format.Age(time.Since(note.UpdatedAt)) + " ago"
	facts := format.Join(fmt.Sprintf("#%d", note.ID), age, format.If(note.Pinned, "pinned"), safe.Line(note.Author))
	lines := []string{widget.Spread(s.Dim.Render(facts), s.Accent.Render(role), width)}
	lines = append(lines, widget.Wrap(s.Strong.Render(safe.Line(api.Label(note))), width)...)
	return append(lines, widget.Wrap(s.Highlight(safe.Text(note.Content), themes.Style{}, highlighted), width)...)
}

// ownWords returns the words of a note's content that another note lacks. If most of them differ, it returns only those
// with a digit, since a text that is all highlights shows nothing.
func ownWords(note, other api.Record) []string {
	known := wordsOf(strings.ToLower(other.Title + " " + other.Content))
	all := wordsOf(note.Content)
	own := slices.DeleteFunc(slices.Clone(all), func(word string) bool {
		// A highlight marks a word wherever its letters stand, and those of a short word are everywhere.
		isShort := len(word) < 3 && !strings.ContainsFunc(word, unicode.IsDigit)
		return isShort || slices.Contains(known, strings.ToLower(word))
	})
	if 2*len(own) > len(all) {
		own = slices.DeleteFunc(own, func(word string) bool { return !strings.ContainsFunc(word, unicode.IsDigit) })
	}
	return own
}

func wordsOf(text string) (words []string) {
	for field := range strings.FieldsSeq(text) {
		if word := strings.TrimFunc(field, unicode.IsPunct); word != "" {
			words = append(words, word)
		}
	}
	return words
}
