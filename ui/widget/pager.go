package widget

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
)

// Pager shows wrapped text that scrolls and can be searched. The zero value is ready.
type Pager struct {
	subject       string
	text          string
	width, height int
	lines         []string
	// wrapped is the text up to its last line break, and wrappedRows is how many rows that takes.
	// When the text grows, only the rest is wrapped again.
	wrapped     string
	wrappedRows int

	top int
	// scrolled says that the reader has left the end, so new text must not move the view.
	scrolled bool

	// hasRevealed says that the subject's Spot has been gone to.
	hasRevealed bool

	query   string
	pattern *regexp.Regexp // nil without a query
	hits    []int          // the rows that match
	hit     int            // the index in hits of the current match
}

// Section draws text into a section of that size. A new subject starts at the
// top, and growing text is followed at its end.
func (p *Pager) Section(s *Shell, subject, text string, growing bool, width, height int) Section {
	if subject != p.subject {
		*p = Pager{subject: subject}
	}
	p.height = max(height, 1)
	if text != p.text || width != p.width || p.lines == nil {
		p.wrap(text, width)
		p.findHits()
	}

	if growing && !p.scrolled {
		p.top = len(p.lines)
	}
	p.top = max(min(p.top, len(p.lines)-p.height), 0)

	shown := slices.Clone(p.lines[p.top:min(p.top+p.height, len(p.lines))])
	for i := range shown {
		shown[i] = p.highlight(s, shown[i])
	}
	return Section{Lines: shown, Height: height, Aside: s.Dim.Render(p.Position()), Mouse: p.scrollByWheel}
}

func (p *Pager) scrollByWheel(_, wheel int) tea.Cmd {
	const linesPerNotch = 3
	p.Scroll(linesPerNotch * wheel)
	return nil
}

func (p *Pager) wrap(text string, width int) {
	if width != p.width || !strings.HasPrefix(text, p.wrapped) {
		p.wrapped = ""
		p.wrappedRows = 0
	}
	p.text = text
	p.width = width
	p.lines = p.lines[:p.wrappedRows]

	for line := range strings.Lines(text[len(p.wrapped):]) {
		bare, complete := strings.CutSuffix(line, "\n")
		p.lines = append(p.lines, WrapHanging(bare, width)...)
		if complete {
			p.wrapped = text[:len(p.wrapped)+len(line)]
			p.wrappedRows = len(p.lines)
		}
	}
	if len(p.lines) == 0 {
		p.lines = []string{""}
	}
}

func (p *Pager) findHits() {
	p.hits = nil
	if p.pattern == nil {
		return
	}
	for row, line := range p.lines {
		if p.pattern.MatchString(ansi.Strip(line)) {
			p.hits = append(p.hits, row)
		}
	}
}

func (p *Pager) highlight(s *Shell, line string) string {
	if p.pattern == nil {
		return line
	}
	plain := ansi.Strip(line)
	var ranges []lipgloss.Range
	for _, match := range p.pattern.FindAllStringIndex(plain, -1) {
		firstCell := ansi.StringWidth(plain[:match[0]])
		endCell := ansi.StringWidth(plain[:match[1]])
		ranges = append(ranges, lipgloss.NewRange(firstCell, endCell, s.Match.Style))
	}
	return lipgloss.StyleRanges(line, ranges...)
}

// find searches the text, and goes to the first match from the top of the view.
func (p *Pager) find(query string) tea.Cmd {
	if query == p.query {
		return nil
	}
	p.query = query
	p.pattern = nil
	if query != "" {
		p.pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(query, "")))
	}
	p.findHits()
	p.hit, _ = slices.BinarySearch(p.hits, p.top)
	return p.nextHit(0)
}

// Spot is where a text is to be opened: at the first of some words from a row on.
type Spot struct {
	Row   int
	Words []string
}

// reveal goes to a spot, and marks its words as a search would.
func (p *Pager) reveal(spot Spot) {
	p.hasRevealed = true
	p.scrolled = true
	var quoted []string
	for _, word := range spot.Words {
		quoted = append(quoted, regexp.QuoteMeta(strings.ToValidUTF8(word, "")))
	}
	if len(quoted) > 0 {
		p.pattern = regexp.MustCompile("(?i)" + strings.Join(quoted, "|"))
	}
	p.findHits()
	p.hit, _ = slices.BinarySearch(p.hits, spot.Row)
	row := spot.Row
	if p.hit < len(p.hits) {
		row = p.hits[p.hit]
	}
	p.top = max(row-p.height/3, 0)
}

// nextHit moves by so many hits, wrapping around at the ends.
func (p *Pager) nextHit(by int) tea.Cmd {
	if len(p.hits) > 0 {
		p.hit = (p.hit + by + len(p.hits)) % len(p.hits)
		if row := p.hits[p.hit]; row < p.top || row >= p.top+p.height {
			p.top = max(row-p.height/3, 0)
		}
		p.scrolled = true
	}
	return nil
}

// Position says which lines are in view, when some are not, or during a search, which match is.
func (p *Pager) Position() string {
	switch {
	case len(p.hits) > 0:
		return fmt.Sprintf("match %d/%d", min(p.hit+1, len(p.hits)), len(p.hits))
	case p.pattern != nil:
		return "no match"
	case len(p.lines) > p.height:
		return fmt.Sprintf("%d–%d/%d", p.top+1, min(p.top+p.height, len(p.lines)), len(p.lines))
	}
	return ""
}

// Scroll moves the text by lines, downwards when they are positive.
func (p *Pager) Scroll(lines int) {
	last := max(len(p.lines)-p.height, 0)
	p.top = max(min(p.top+lines, last), 0)
	p.scrolled = p.top < last
}

func (p *Pager) scrollKeys() []Key {
	half := max(p.height/2, 1)
	down := Set("ctrl+d pgdown", "scroll", func() { p.Scroll(half) })
	down.HideHint = len(p.lines) <= p.height
	return []Key{
		down,
		Set("ctrl+u pgup", "scroll back", func() { p.Scroll(-half) }).NoHint(),
		Set("J", "scroll a line", func() { p.Scroll(1) }).NoHint(),
		Set("K", "scroll a line back", func() { p.Scroll(-1) }).NoHint(),
	}
}

// Keys returns the keys that scroll and search.
func (p *Pager) Keys(s *Shell) []Key {
	openSearch := func() {
		search := s.OpenFilter(p.query, p.find)
		search.SetPrompt("find: ", "")
		search.Move = p.nextHit
	}
	return markShared(append(p.scrollKeys(),
		Set("ctrl+f", "find in the text", openSearch).NoHint(),
		Bind("ctrl+n", "next match", func() tea.Cmd { return p.nextHit(1) }).
			Unless(len(p.hits) == 0, "nothing was found; ctrl+f searches the text"),
	))
}
