package fit

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const (
	// A record is an object that keeps all its members when it is cut. It has at most maxMembers, of which at most
	// maxLarge are over smallBytes. Any other object is cut like a list.
	maxMembers = 64
	maxLarge   = 8
	smallBytes = 600
	// besideResult is the most that is shown of a member that does not fit, where another member is the result.
	besideResult = 4 << 10
	// A value whose path is longer or deeper than this is not cut, but left to a page of its own.
	maxPathBytes = 1000
	maxPathDepth = 16
	// cutMark is how a redaction knows the pieces of a secret that a cut went through.
	cutMark = "…"
)

// cutter shortens one reply. Each of its methods that takes room returns JSON which, together with the omissions
// that it adds, has at most that many bytes. It needs at least c.least(path) for that.
type cutter struct {
	json string
	// result names the member that gets room before the others.
	result string
	// mark stands on each side of a cut through a string.
	mark string
	// omissionBytes is the most that it takes to name an omission, apart from its path.
	omissionBytes int

	paths []string  // of each value that lacks something, as JSON pointers
	rests []op.Span // what each of those lacks
}

// least is the room for an empty value and its omission.
func (c *cutter) least(path string) int {
	return len(`""`) + 2*len(c.mark) + c.omissionBytes + len(jsonval.Encode(path))
}

// spent is the room that the omissions have taken, from the one with this index on.
func (c *cutter) spent(first int) int {
	bytes := 0
	for _, path := range c.paths[first:] {
		bytes += c.omissionBytes + len(jsonval.Encode(path))
	}
	return bytes
}

// omit notes that a span is shown only up to an offset.
func (c *cutter) omit(path string, span op.Span, shownUntil int) {
	if shownUntil < span.End {
		span.Start = shownUntil
		c.paths = append(c.paths, path)
		c.rests = append(c.rests, span)
	}
}

func (c *cutter) cut(span op.Span, path string, room int) string {
	switch span.Kind {
	case inString:
		end := span.Start + wholeCharacters(c.json[span.Start:span.End], room-c.least(path))
		c.omit(path, span, end)
		return `"` + c.marked(span, end) + `"`
	case asText:
		end := min(span.End, span.Start+(room-c.least(path))/2) // at worst, each byte needs a backslash
		for !utf8.RuneStart(c.json[end]) {
			end--
		}
		c.omit(path, span, end)
		return string(jsonval.Encode(c.marked(span, end)))
	case inArray:
		return "[" + c.list(span, path, room) + "]"
	}
	if members, isRecord := c.record(span, path, room); isRecord {
		return "{" + members + "}"
	}
	return "{" + c.list(span, path, room) + "}"
}

// marked returns a span up to an offset, with a mark at each end that is a cut.
func (c *cutter) marked(span op.Span, end int) string {
	text := c.json[span.Start:end]
	if isFirstPiece := c.json[span.Start-1] == '"' && c.json[span.Start-2] != '\\'; !isFirstPiece {
		text = c.mark + text
	}
	if end < span.End {
		text += c.mark
	}
	return text
}

// list shows the first entries that fit whole. It cuts into an entry only if not even the first fits.
func (c *cutter) list(span op.Span, path string, room int) string {
	room -= c.least(path)
	shown := ""
	next := span.Start
	for e := range entries(c.json, span) {
		if e.end-span.Start <= room {
			shown = c.json[span.Start:e.end]
			next = e.end + len(",")
			continue
		}
		if first := c.memberOf(e, path); shown == "" && first.canBeCut && c.leastFor(first) <= room {
			shown = c.cutMember(first, room)
			next = e.end + len(",")
		}
		break
	}
	c.omit(path, span, next)
	return shown
}

// member is an entry that is being fitted.
type member struct {
	entry
	name, path string
	contents   op.Span
	canBeCut   bool
	shown      string
}

// memberOf takes an item of an array for the first that is shown.
func (c *cutter) memberOf(e entry, parent string) *member {
	m := &member{entry: e, name: "0"}
	if e.value > e.start {
		_ = json.Unmarshal([]byte(c.json[e.start:e.value-len(":")]), &m.name) // it is a valid string
	}
	m.path = parent + "/" + pointerEscapes.Replace(m.name)
	m.contents, m.canBeCut = inside(c.json, e)
	if len(m.path) > maxPathBytes || strings.Count(m.path, "/") > maxPathDepth {
		m.canBeCut = false
	}
	return m
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (c *cutter) leastFor(m *member) int { return m.value - m.start + c.least(m.path) }

func (c *cutter) cutMember(m *member, room int) string {
	name := c.json[m.start:m.value]
	return name + c.cut(m.contents, m.path, room-len(name))
}

// record shows every member of an object, and cuts only large ones.
func (c *cutter) record(span op.Span, path string, room int) (shown string, isRecord bool) {
	var all, large []*member
	spare := room - len("{}")
	for e := range entries(c.json, span) {
		m := c.memberOf(e, path)
		all = append(all, m)
		if m.canBeCut && m.size() > max(smallBytes, c.leastFor(m)) {
			large = append(large, m)
			spare -= c.leastFor(m) + len(",")
		} else {
			m.shown = c.json[e.start:e.end]
			spare -= m.size() + len(",")
		}
		if len(all) > maxMembers || len(large) > maxLarge || spare < 0 {
			return "", false
		}
	}
	c.share(large, spare, slices.ContainsFunc(all, c.isResult))
	texts := make([]string, len(all))
	for i, m := range all {
		texts[i] = m.shown
	}
	return strings.Join(texts, ","), true
}

func (c *cutter) isResult(m *member) bool { return c.result != "" && m.name == c.result }

// share gives out the room that is spare once each large member has its least: first to the result, then to the
// members that fit whole, and then evenly to the others.
func (c *cutter) share(large []*member, spare int, hasResult bool) {
	give := func(m *member, extra int) {
		room := c.leastFor(m) + extra
		earlier := len(c.paths)
		m.shown = c.json[m.start:m.end]
		if m.size() > room {
			m.shown = c.cutMember(m, room)
		}
		spare -= len(m.shown) + c.spent(earlier) - c.leastFor(m)
	}
	if i := slices.IndexFunc(large, c.isResult); i >= 0 {
		give(large[i], spare)
		large = slices.Delete(large, i, i+1)
	}
	var tooLarge []*member
	for _, m := range large {
		if m.size() <= c.leastFor(m)+spare {
			give(m, spare)
		} else {
			tooLarge = append(tooLarge, m)
		}
	}
	for i, m := range tooLarge {
		extra := spare / (len(tooLarge) - i)
		if hasResult {
			extra = min(extra, besideResult)
		}
		give(m, extra)
	}
}
