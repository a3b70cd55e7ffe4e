package hostfile

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"mimir/engine/internal/redact/secret"
)

const (
	// headBytes is how much of a token is kept, which is enough to tell a name, a type or a number.
	headBytes = 64
	maxDepth  = 10_000
)

// withoutReasoning takes the place of a signed block of reasoning, which a model's server refuses once it has changed.
const withoutReasoning = `{"type":"text","text":"` + secret.Mark + `"}`

// jsonPlanner reads JSON, or lines of it, and plans edits that leave it valid. It goes on after a broken line.
type jsonPlanner struct {
	plan
	source *bufio.Reader
	at     int64
	// spans has the matches that have not been passed yet.
	spans []span
	// open has the objects and arrays round the current place. Its first stands for the top level.
	open []container
}

type container struct {
	start int64
	// name is that of the current member. An array has the name of the member that it is.
	name                  string
	isObject, expectsName bool
	isReasoning, isSigned bool
	// isInCall says that it is the arguments of a tool's call, or a part of them.
	isInCall bool
}

// holdsArguments reports whether an object that starts at the current place belongs to the arguments of a call.
func (c container) holdsArguments() bool {
	return c.isInCall || c.isObject && slices.Contains([]string{"input", "arguments", "args"}, c.name)
}

// token is a string, a number or another bare word.
type token struct {
	span
	head    []byte
	matches []match
}

// match is the part of a token that a target covers, widened to whole escapes.
type match struct {
	span
	of span
}

func planJSON(source io.Reader, spans []span) (plan, error) {
	p := jsonPlanner{source: bufio.NewReaderSize(source, 64<<10), spans: spans, open: []container{{}}}
	for {
		next, err := p.source.Peek(1)
		if errors.Is(err, io.EOF) {
			return p.plan, nil
		}
		if err != nil {
			return plan{}, err
		}
		switch {
		case next[0] == '"':
			p.readString()
		case isPunctuation(next[0]):
			p.readPunctuation(next[0])
		default:
			p.readWord()
		}
	}
}

func isPunctuation(b byte) bool { return strings.IndexByte("{}[],: \t\r\n", b) >= 0 }

func (p *jsonPlanner) innermost() *container { return &p.open[len(p.open)-1] }

func (p *jsonPlanner) skip(length int) {
	skipped, _ := p.source.Discard(length) // the next read meets the same error
	p.at += int64(skipped)
}

func (p *jsonPlanner) readPunctuation(b byte) {
	p.skip(1)
	inside := p.innermost()
	switch {
	case b == '{' && len(p.open) < maxDepth:
		object := container{start: p.at - 1, isObject: true, expectsName: true, isInCall: inside.holdsArguments()}
		p.open = append(p.open, object)
	case b == '[' && len(p.open) < maxDepth:
		p.open = append(p.open, container{name: inside.name, isInCall: inside.isInCall})
	case (b == '}' || b == ']') && len(p.open) > 1:
		p.close()
	case b == ',':
		inside.expectsName = inside.isObject
	case b == ':':
		inside.expectsName = false
	}
}

// close ends the innermost container. A signed block of reasoning in which anything is overwritten is replaced whole.
func (p *jsonPlanner) close() {
	closed := *p.innermost()
	p.open = p.open[:len(p.open)-1]
	p.innermost().isSigned = p.innermost().isSigned || closed.isSigned
	isEdited := len(p.edits) > 0 && p.edits[len(p.edits)-1].start > closed.start
	whole := span{start: closed.start, end: p.at}
	if closed.isReasoning && closed.isSigned && isEdited && whole.length() >= int64(len(withoutReasoning)) {
		p.edits = slices.DeleteFunc(p.edits, func(e edit) bool { return e.start > closed.start })
		p.edits = append(p.edits, edit{span: whole, text: withoutReasoning, filler: " "})
	}
}

// take adds to a token the next bytes, which are overwritten together or not at all.
func (p *jsonPlanner) take(t *token, unit []byte) {
	taken := span{start: p.at, end: p.at + int64(len(unit))}
	if len(t.head) < headBytes {
		t.head = append(t.head, unit...)
	}
	p.skip(len(unit))
	t.end = p.at

	for len(p.spans) > 0 && p.spans[0].end <= taken.start {
		p.spans = p.spans[1:]
	}
	switch last := len(t.matches) - 1; {
	case len(p.spans) == 0 || p.spans[0].start >= taken.end:
	case last >= 0 && t.matches[last].of == p.spans[0]:
		t.matches[last].end = taken.end
	default:
		t.matches = append(t.matches, match{span: taken, of: p.spans[0]})
	}
}

// nextUnit returns the next byte of a string, or its next escape. It is empty at the string's end.
func (p *jsonPlanner) nextUnit() []byte {
	next, _ := p.source.Peek(len(`\u0000`)) // it is shorter at the end of the file
	length := 1
	switch {
	case len(next) == 0 || next[0] == '"' || next[0] == '\n':
		return nil
	case next[0] == '\\' && len(next) > 1 && next[1] == 'u':
		length = len(next)
	case next[0] == '\\':
		length = min(2, len(next))
	}
	if lineEnd := slices.Index(next[:length], '\n'); lineEnd >= 0 {
		length = lineEnd
	}
	return next[:length]
}

func (p *jsonPlanner) readString() {
	p.skip(1)
	t := token{span: span{start: p.at, end: p.at}}
	for unit := p.nextUnit(); len(unit) > 0; unit = p.nextUnit() {
		p.take(&t, unit)
	}

	inside := p.innermost()
	place := field{name: inside.name}
	switch text := string(t.head); {
	case inside.expectsName:
		place = field{name: text, isGenerated: true}
		inside.name = text
		inside.isSigned = inside.isSigned || text == "signature" || text == "thinkingSignature"
	case inside.name == "type":
		inside.isReasoning = text == "thinking" || text == "reasoning"
	}
	p.addMatches(t, place, marking)

	if end, _ := p.source.Peek(1); len(end) == 1 && end[0] == '\n' { // the line was cut off
		p.open = p.open[:1]
	}
	p.skip(1)
}

func (p *jsonPlanner) readWord() {
	t := token{span: span{start: p.at, end: p.at}}
	for {
		next, _ := p.source.Peek(1) // the caller's next read meets the same error
		if len(next) == 0 || next[0] == '"' || isPunctuation(next[0]) {
			break
		}
		p.take(&t, next)
	}
	switch {
	case len(t.matches) == 0, slices.Contains([]string{"true", "false", "null"}, string(t.head)):
	case json.Valid(t.head):
		allOnes := func(span) edit { return edit{span: t.span, filler: "1"} }
		t.matches = t.matches[:1]
		p.addMatches(t, field{name: p.innermost().name, isGenerated: true}, allOnes)
	default: // the line is not JSON
		p.addMatches(t, field{}, marking)
	}
}

func (p *jsonPlanner) addMatches(t token, place field, overwrite func(span) edit) {
	for _, m := range t.matches {
		place.isArgument = p.innermost().isInCall
		place.isWhole = m.span == t.span
		place.isShort = m.of.length() < longByChance
		p.add(overwrite(m.span), place)
	}
}
