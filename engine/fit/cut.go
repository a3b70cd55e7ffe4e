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
	// maxBesideResult is the most that is shown of a member that does not fit, where another member is the result.
	maxBesideResult = 4 << 10
	// A value whose path is longer or deeper than this is not cut, but left to a page of its own.
	maxPathBytes = 1000
	maxPathDepth = 16
	// cutMark is how redaction recognizes the pieces of a secret that a cut went through.
	cutMark = "…"
)

// cutter shortens one reply. Each of its methods that takes room returns JSON which, together with the omissions
// that it adds, has at most that many bytes. It needs at least c.minRoom(path) for that.
type cutter struct {
	json string
	// result names the member that gets room before the others.
	result string
	// mark stands on each side of a cut through a string.
	mark string
	// omissionBytes is the most that it takes to name an omission, apart from its path.
	omissionBytes int

	// Each omission has an element in both of these slices.
	omittedPaths []string  // the JSON pointer of the value that was cut
	omittedSpans []op.Span // the part of that value that was left out
}

// minRoom returns the room that is needed for an empty value and its omission.
func (c *cutter) minRoom(path string) int {
	return len(`""`) + 2*len(c.mark) + c.omissionBytes + len(jsonval.Encode(path))
}

// omissionsSize returns the room that the omissions take, from the omission at index first on.
func (c *cutter) omissionsSize(first int) int {
	bytes := 0
	for _, path := range c.omittedPaths[first:] {
		bytes += c.omissionBytes + len(jsonval.Encode(path))
	}
	return bytes
}

// omit records that a span is shown only up to an offset.
func (c *cutter) omit(path string, span op.Span, shownUntil int) {
	if shownUntil < span.End {
		span.Start = shownUntil
		c.omittedPaths = append(c.omittedPaths, path)
		c.omittedSpans = append(c.omittedSpans, span)
	}
}

// cut returns as much of a span as fits in room, as valid JSON.
func (c *cutter) cut(span op.Span, path string, room int) string {
	switch span.Kind {
	case inString:
		end := span.Start + cutLength(c.json[span.Start:span.End], room-c.minRoom(path))
		c.omit(path, span, end)
		return `"` + c.marked(span, end) + `"`
	case asText:
		end := min(span.End, span.Start+(room-c.minRoom(path))/2) // at worst, each byte needs a backslash
		for !utf8.RuneStart(c.json[end]) {
			end--
		}
		c.omit(path, span, end)
		return string(jsonval.Encode(c.marked(span, end)))
	case inArray:
		return "[" + c.cutList(span, path, room) + "]"
	}
	if members, isRecord := c.cutRecord(span, path, room); isRecord {
		return "{" + members + "}"
	}
	return "{" + c.cutList(span, path, room) + "}"
}

// marked returns a span up to an offset, with a mark at each end that is a cut.
func (c *cutter) marked(span op.Span, end int) string {
	text := c.json[span.Start:end]
	isFirstPiece := c.json[span.Start-1] == '"' && c.json[span.Start-2] != '\\'
	if !isFirstPiece {
		text = c.mark + text
	}
	if end < span.End {
		text += c.mark
	}
	return text
}

// cutList shows the first entries that fit whole. It cuts into an entry only if not even the first fits.
func (c *cutter) cutList(span op.Span, path string, room int) string {
	room -= c.minRoom(path)
	shown := ""
	next := span.Start
	for e := range entries(c.json, span) {
		if e.end-span.Start <= room {
			shown = c.json[span.Start:e.end]
			next = e.end + len(",")
			continue
		}
		first := c.memberOf(e, path)
		if shown == "" && first.canBeCut && c.minRoomFor(first) <= room {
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
	name     string
	path     string
	contents op.Span
	canBeCut bool
	shown    string
}

// memberOf describes an entry. An item of an array gets the index 0, since only the first item shown is ever cut.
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

// minRoomFor is minRoom for a member, with the member's name.
func (c *cutter) minRoomFor(m *member) int { return m.value - m.start + c.minRoom(m.path) }

func (c *cutter) cutMember(m *member, room int) string {
	name := c.json[m.start:m.value]
	return name + c.cut(m.contents, m.path, room-len(name))
}

// cutRecord shows every member of an object, and cuts only the large members. If the object is not a record, or
// has too little room to be shown as a record, isRecord is false.
func (c *cutter) cutRecord(span op.Span, path string, room int) (shown string, isRecord bool) {
	var all, large []*member
	spare := room - len("{}")
	for e := range entries(c.json, span) {
		m := c.memberOf(e, path)
		all = append(all, m)
		if m.canBeCut && m.size() > max(smallBytes, c.minRoomFor(m)) {
			large = append(large, m)
			spare -= c.minRoomFor(m) + len(",")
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

// share gives out the room that is spare once each large member has its minimum: first to the result, then to the
// members that fit whole, and then evenly to the others.
func (c *cutter) share(large []*member, spare int, hasResult bool) {
	give := func(m *member, extra int) {
		room := c.minRoomFor(m) + extra
		firstOmission := len(c.omittedPaths)
		m.shown = c.json[m.start:m.end]
		if m.size() > room {
			m.shown = c.cutMember(m, room)
		}
		spare -= len(m.shown) + c.omissionsSize(firstOmission) - c.minRoomFor(m)
	}

	if i := slices.IndexFunc(large, c.isResult); i >= 0 {
		give(large[i], spare)
		large = slices.Delete(large, i, i+1)
	}

	var tooLarge []*member
	for _, m := range large {
		if m.size() <= c.minRoomFor(m)+spare {
			give(m, spare)
		} else {
			tooLarge = append(tooLarge, m)
		}
	}

	for i, m := range tooLarge {
		extra := spare / (len(tooLarge) - i)
		if hasResult {
			extra = min(extra, maxBesideResult)
		}
		give(m, extra)
	}
}
