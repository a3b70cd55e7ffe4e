// Package transcript draws the events of an agent's session as a conversation.
package transcript

import (
	"math"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/textual"
	"mimir/themes"
	"mimir/ui/format"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// How much of a long text is shown until the reader asks for all of it.
const (
	promptLines = 12
	callLines   = 3
	resultLines = 3
)

const dayLayout = "Mon 2 Jan 2006"

// indent is the width of the time and the sign before each event.
const indent = len("15:04 x ")

// Viewer draws conversations. It keeps what it has drawn of the last one, since a live one only grows.
type Viewer struct {
	// Whole shows every line of each prompt, call and result.
	Whole bool
	// Hit is the id of an event that a search found, which is shown whole. Render sets HitRow to its first row, or to -1.
	Hit    int64
	HitRow int

	drawn map[api.SessionEvent]*widget.Memo
}

// Render returns a conversation in lines of at most width cells.
func (v *Viewer) Render(s *widget.Shell, conversation api.Conversation, width int) string {
	var blocks []string
	if conversation.HasEarlier {
		blocks = append(blocks, s.Dim.Render("Earlier events are not shown."))
	}
	drawn := map[api.SessionEvent]*widget.Memo{}
	v.HitRow = -1
	day := time.Now().Format(dayLayout)
	for _, event := range resultsAfterCalls(conversation.Events) {
		if eventDay := event.At.Local().Format(dayLayout); eventDay != day {
			day = eventDay
			blocks = append(blocks, s.Rule(day, width))
		}
		if v.isHit(event) {
			v.HitRow = strings.Count(strings.Join(append(blocks, ""), "\n"), "\n")
		}
		memo := v.drawn[event]
		if memo == nil {
			memo = &widget.Memo{}
		}
		drawn[event] = memo
		block := memo.Get(s, func() string { return v.draw(s, event, width) }, width, v.isWhole(event))
		if event.Kind == api.EventPrompt && len(blocks) > 0 {
			block = "\n" + block
		}
		if block != "" {
			blocks = append(blocks, block)
		}
	}
	if conversation.HasLater {
		blocks = append(blocks, s.Dim.Render("Later events are not shown."))
	}
	v.drawn = drawn
	return strings.Join(blocks, "\n")
}

func (v *Viewer) isHit(event api.SessionEvent) bool   { return v.Hit != 0 && event.ID == v.Hit }
func (v *Viewer) isWhole(event api.SessionEvent) bool { return v.Whole || v.isHit(event) }

// linesOf returns how many lines of an event are shown, if as a rule so many are.
func (v *Viewer) linesOf(event api.SessionEvent, usually int) int {
	if v.isWhole(event) {
		return math.MaxInt32
	}
	return usually
}

// resultsAfterCalls moves each result to just after its call, which it is apart from when calls run side by side.
func resultsAfterCalls(events []api.SessionEvent) []api.SessionEvent {
	results := map[string]api.SessionEvent{}
	for _, event := range events {
		if event.Kind == api.EventResult && event.Call != "" {
			results[event.Call] = event
		}
	}
	var ordered []api.SessionEvent
	for _, event := range events {
		result, hasResult := results[event.Call]
		isItsCall := func(other api.SessionEvent) bool { return other.Kind == api.EventCall && other.Call == event.Call }
		switch {
		case hasResult && event.Kind == api.EventCall:
			ordered = append(ordered, event, result)
		case !hasResult || !slices.ContainsFunc(events, isItsCall):
			ordered = append(ordered, event)
		}
	}
	return ordered
}

func (v *Viewer) draw(s *widget.Shell, event api.SessionEvent, width int) string {
	room := max(width-indent, 10)
	label := safe.Line(format.EventLabel(event))
	text := safe.Text(event.Text)
	sign := s.Dim.Render("·")
	var body string

	switch event.Kind {
	case api.EventPrompt:
		sign = s.Accent.Render("›")
		body = clip(s, text, v.linesOf(event, promptLines), room, s.Accent)
	case api.EventReply, api.EventTurnEnd:
		if text == "" {
			return ""
		}
		sign = " "
		body = format.If(event.Subagent, s.Strong.Render("subagent:")+"\n") + s.Markdown(event.Text, room, nil)
	case api.EventCall:
		sign = s.Good.Render("▪")
		tool := s.Strong.Render(format.If(event.Subagent, "subagent: ") + label)
		body = clip(s, tool+" "+text, v.linesOf(event, callLines), room, themes.Style{})
	case api.EventResult:
		return v.drawResult(s, event, room)
	case api.EventSummary:
		body = s.Dim.Render(label) + "\n" + s.Markdown(event.Text, room, nil)
	case api.EventNote:
		title, start, _ := strings.Cut(text, "\n")
		body = s.Good.Render("saved "+textual.Shorten(title, room)) + "\n" + clip(s, start, v.linesOf(event, 1), room, s.Dim)
	case api.EventFailure:
		sign = s.Bad.Render("✗")
		body = clip(s, strings.TrimSuffix(label+": "+text, ": "), v.linesOf(event, promptLines), room, s.Bad)
	default:
		body = s.Dim.Render(label)
	}
	return hang(s.Dim.Render(event.At.Local().Format("15:04"))+" "+sign+" ", body)
}

func (v *Viewer) drawResult(s *widget.Shell, event api.SessionEvent, room int) string {
	text := strings.Trim(safe.Text(event.Text), "\n")
	style := s.Dim
	if event.Failed {
		style = s.Bad
		text = strings.TrimSuffix("failed: "+text, ": ")
	}
	if text == "" {
		return ""
	}
	return hang(strings.Repeat(" ", indent), clip(s, text, v.linesOf(event, resultLines), room, style))
}

// clip wraps a text and styles each line. It keeps so many lines and counts the rest.
func clip(s *widget.Shell, text string, most, width int, style themes.Style) string {
	lines := widget.Wrap(text, width)
	omitted := 0
	if len(lines) > most+1 {
		omitted = len(lines) - most
		lines = lines[:most]
	}
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	if omitted > 0 {
		lines = append(lines, s.Dim.Render("… "+format.Count(omitted, "more line")))
	}
	return strings.Join(lines, "\n")
}

// hang puts a head before the first line of a body, and indents the other lines to match.
func hang(head, body string) string {
	return head + strings.ReplaceAll(body, "\n", "\n"+strings.Repeat(" ", indent))
}
