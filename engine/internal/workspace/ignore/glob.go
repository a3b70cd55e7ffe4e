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
	// braces lets {a,b} match either choice. Git has no such syntax.
	braces     bool
	ignoreCase bool
}

// compileGlob translates git's wildcards into a regular expression over the text that asRunes returns.
// A malformed glob gives nil, and as in git matches nothing.
func compileGlob(glob string, options globOptions) *regexp.Regexp {
	var expression strings.Builder
	openBraces := 0
	for at := 0; at < len(glob); {
		var piece string
		length := 1
		switch c := glob[at]; {
		case c == '*':
			piece, length = translateStars(glob, at, openBraces > 0)
		case c == '?':
			piece = "[^/]"
		case c == '[':
			piece, length = translateBracket(glob[at:], options.ignoreCase)
		case c == '\\' && at+1 == len(glob):
			return nil
		case c == '\\':
			piece = translateLiteral(glob[at+1], options.ignoreCase)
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
			piece = translateLiteral(c, options.ignoreCase)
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

// translateStars translates the run of stars at glob[at].
// Two or more stars match across folders if they are a whole part of the path.
func translateStars(glob string, at int, inBraces bool) (piece string, length int) {
	rest := strings.TrimLeft(glob[at:], "*")
	length = len(glob) - at - len(rest)
	startsChoice := inBraces && at > 0 && strings.ContainsAny(glob[at-1:at], "{,")
	endsChoice := inBraces && rest != "" && strings.ContainsAny(rest[:1], ",}")
	startsPart := at == 0 || glob[at-1] == '/' || startsChoice
	switch {
	case length == 1 || !startsPart:
		return "[^/]*", length
	case strings.HasPrefix(rest, "/"):
		return "(?:.*/)?", length + 1
	case rest == "" || strings.HasPrefix(rest, `\/`) || endsChoice:
		return ".*", length
	}
	return "[^/]*", length
}

// byteSet is the bytes that one position in a glob matches.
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

func (set *byteSet) invert() {
	for c := range set {
		set[c] = !set[c]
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

func translateLiteral(c byte, ignoreCase bool) string {
	var set byteSet
	set[c] = true
	if ignoreCase {
		set.foldCase()
	}
	return set.expression()
}

// translateBracket translates the [...] at the start of glob. A malformed one gives no piece.
func translateBracket(glob string, ignoreCase bool) (piece string, length int) {
	negated := strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^")
	rest := glob[1:]
	if negated {
		rest = glob[2:]
	}
	var set byteSet
	// A ] that comes first is a member, and does not close the set.
	for first := true; first || !strings.HasPrefix(rest, "]"); first = false {
		var ok bool
		if rest, ok = set.addMember(rest); !ok {
			return "", 0
		}
	}
	if ignoreCase {
		set.foldCase()
	}
	if negated {
		set.invert()
	}
	set['/'] = false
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
