package ignore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// posixClasses are the names that git takes between [: and :].
var posixClasses = strings.Fields("alnum alpha blank cntrl digit graph lower print punct space upper xdigit")

// globOptions says how a glob is read.
type globOptions struct {
	// braces lets {a,b} stand for either choice, which git does not.
	braces  bool
	anyCase bool
}

// compileGlob translates git's wildcards into a regular expression over the text that asRunes returns.
// A malformed glob gives nil, and as in git matches nothing.
func compileGlob(glob string, options globOptions) *regexp.Regexp {
	var expression strings.Builder
	openBraces := 0
	for at := 0; at < len(glob); {
		piece, length := "", 1
		switch c := glob[at]; {
		case c == '*':
			piece, length = stars(glob, at, openBraces > 0)
		case c == '?':
			piece = "[^/]"
		case c == '[':
			piece, length = bracket(glob[at:], options.anyCase)
		case c == '\\' && at+1 == len(glob):
			return nil
		case c == '\\':
			piece = literal(glob[at+1], options.anyCase)
			length = 2
		case c == '{' && options.braces:
			piece = "(?:"
			openBraces++
		case c == ',' && openBraces > 0:
			piece = "|"
		case c == '}' && openBraces > 0:
			piece = ")"
			openBraces--
		default:
			piece = literal(c, options.anyCase)
		}
		if piece == "" {
			return nil
		}
		expression.WriteString(piece)
		at += length
	}
	compiled, _ := regexp.Compile(`(?s)\A` + expression.String() + `\z`) // only an open brace can fail
	return compiled
}

// asRunes makes each byte of a path one character, since git's ? and [] match bytes.
func asRunes(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return path
	}
	runes := make([]rune, len(path))
	for i := range len(path) {
		runes[i] = rune(path[i])
	}
	return string(runes)
}

// stars translates the run of stars at glob[at]. Two or more cross folders if they are a whole part of the path.
func stars(glob string, at int, inBraces bool) (piece string, length int) {
	rest := strings.TrimLeft(glob[at:], "*")
	length = len(glob) - at - len(rest)
	startsPart := at == 0 || glob[at-1] == '/' || inBraces && strings.ContainsAny(glob[at-1:at], "{,")
	switch {
	case length == 1 || !startsPart:
		return "[^/]*", length
	case strings.HasPrefix(rest, "/"):
		return "(?:.*/)?", length + 1
	case rest == "" || strings.HasPrefix(rest, `\/`) || inBraces && strings.ContainsAny(rest[:1], ",}"):
		return ".*", length
	}
	return "[^/]*", length
}

// byteSet is the bytes that one place in a glob matches.
type byteSet [256]bool

func (set *byteSet) addRange(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		set[c] = true
	}
}

func (set *byteSet) addClass(name string) {
	class := regexp.MustCompile("[[:" + name + ":]]")
	for c := range utf8.RuneSelf {
		set[c] = set[c] || class.Match([]byte{byte(c)})
	}
}

// foldCase adds the other case of each ASCII letter, which is all that git folds.
func (set *byteSet) foldCase() {
	for lower := 'a'; lower <= 'z'; lower++ {
		upper := lower - 'a' + 'A'
		either := set[lower] || set[upper]
		set[lower] = either
		set[upper] = either
	}
}

// expression returns a character class. An empty set gives one that matches nothing.
func (set *byteSet) expression() string {
	var class strings.Builder
	for c, isMember := range set {
		if isMember {
			fmt.Fprintf(&class, `\x{%x}`, c)
		}
	}
	if class.Len() == 0 {
		return `[^\x{0}-\x{10ffff}]`
	}
	return "[" + class.String() + "]"
}

func literal(c byte, anyCase bool) string {
	var set byteSet
	set[c] = true
	if anyCase {
		set.foldCase()
	}
	return set.expression()
}

// bracket translates the [...] at the start of glob. A malformed one gives no piece.
func bracket(glob string, anyCase bool) (piece string, length int) {
	negated := strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^")
	rest := glob[1:]
	if negated {
		rest = glob[2:]
	}
	var set byteSet
	for first := true; first || !strings.HasPrefix(rest, "]"); first = false {
		var ok bool
		if rest, ok = set.addMember(rest); !ok {
			return "", 0
		}
	}
	if anyCase {
		set.foldCase()
	}
	for c := range set {
		set[c] = set[c] != negated && c != '/'
	}
	return set.expression(), len(glob) - len(rest) + 1
}

var classAtStart = regexp.MustCompile(`\A\[:([^\]]*):\]`)

// addMember adds the class, the range or the byte with which text starts.
func (set *byteSet) addMember(text string) (rest string, ok bool) {
	if class := classAtStart.FindStringSubmatch(text); class != nil {
		if !slices.Contains(posixClasses, class[1]) {
			return "", false
		}
		set.addClass(class[1])
		return text[len(class[0]):], true
	}
	low, rest, ok := nextByte(text)
	if !ok {
		return "", false
	}
	set[low] = true
	if !strings.HasPrefix(rest, "-") || strings.HasPrefix(rest, "-]") {
		return rest, true
	}
	high, rest, ok := nextByte(rest[1:])
	set.addRange(low, high)
	return rest, ok
}

// nextByte takes one byte, which may be escaped.
func nextByte(text string) (c byte, rest string, ok bool) {
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}
