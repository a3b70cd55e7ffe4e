package graph

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

const emptySpec = "the spec is empty; it needs a name, an entry and nodes"

// meantAsJSON matches a start that no spec in YAML has.
var meantAsJSON = regexp.MustCompile(`^\s*[{\[/]`)

// read decodes a spec and notes the line of each field.
func (c *compiler) read(file []byte) (root field, ok bool) {
	if len(file) > jsonval.MaxBytes && !c.isNormal { // the normal form is larger: it spells out the defaults
		return c.unreadable(0, "the spec is over the limit of 4 MiB; split it into subgraphs")
	}
	text, err := textual.Decode(file)
	if line, undecodable := errors.AsType[textual.Undecodable](err); undecodable {
		return c.unreadable(int(line), "the spec is not UTF-8 text; save it as UTF-8")
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return c.unreadable(1, "the spec is inside a Markdown fence; remove the fence")
	}
	if !meantAsJSON.Match(text) {
		return c.readYAML(string(text))
	}
	return c.readJSON(text)
}

// readJSON is read for a spec in JSON.
func (c *compiler) readJSON(text []byte) (root field, ok bool) {
	if !c.isNormal && jsonval.IsTooDeep(text) {
		return c.unreadable(0, "the spec is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntaxErr, bad := errors.AsType[*json.SyntaxError](err); bad {
		at := max(int(syntaxErr.Offset)-1, 0)
		return c.unreadable(lineAt(text, at), "the spec is not valid JSON: %s", explainSyntax(text, at, syntaxErr))
	}

	w := jsonWalker{compiler: c, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	w.decoder.UseNumber()
	return field{c: c, value: w.value("", 0)}, true
}

// unreadable reports why the spec cannot be decoded, and returns what read must then return.
func (c *compiler) unreadable(line int, format string, args ...any) (field, bool) {
	c.errors = append(c.errors, Problem{Line: line, Message: fmt.Sprintf(format, args...)})
	return field{}, false
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// explainSyntax names the mistakes that people make when they type JSON.
func explainSyntax(text []byte, at int, syntaxErr *json.SyntaxError) string {
	rest := string(text[at:min(at+4, len(text))])
	before := bytes.TrimSpace(text[:at])
	startsWith := func(chars string) bool { return strings.IndexAny(rest, chars) == 0 }
	switch {
	case strings.HasPrefix(syntaxErr.Error(), "unexpected end"):
		return "it ends early; close every quote, bracket and brace"
	case startsWith("]}") && bytes.HasSuffix(before, []byte(",")):
		return fmt.Sprintf("remove the comma before %q", rest[:1])
	case strings.HasSuffix(syntaxErr.Error(), "in string literal"):
		return `a string holds a raw line break or tab; write it as \n or \t`
	case startsWith("/#"):
		return "JSON has no comments; remove this one"
	case startsWith("'“”‘’"):
		return `use straight double quotes (") around names and strings`
	case startsWith("\u00a0\u200b\ufeff"):
		return "there is a no-break or invisible space here; replace it with a plain one"
	default:
		return syntaxErr.Error()
	}
}

// locatedDepth is the depth down to which each field has its own path and line. Anything deeper is literal data.
const locatedDepth = 10

// within returns the path of a part, or the path of the whole if the part is deeper than locatedDepth.
func within(whole, part string, depth int) string {
	if depth < locatedDepth {
		return part
	}
	return whole
}

// member notes the line of an object's next member, and returns its path.
func (c *compiler) member(members map[string]any, path, name string, line, depth int) string {
	at := within(path, memberPath(path, name), depth)
	if at != path {
		c.lines[at] = line
	}
	if _, twice := members[name]; twice {
		c.errors = append(c.errors, Problem{Line: line, Field: at, Message: "is given twice; keep one"})
	}
	return at
}

// jsonWalker builds the value of valid JSON from its tokens.
type jsonWalker struct {
	*compiler
	text    []byte
	decoder *json.Decoder
	counted int // the offset up to which lines have been counted
	line    int // of the last token
}

func (w *jsonWalker) token() json.Token {
	token, _ := w.decoder.Token() // the text is valid
	offset := int(w.decoder.InputOffset())
	w.line += bytes.Count(w.text[w.counted:offset], []byte("\n"))
	w.counted = offset
	return token
}

func (w *jsonWalker) value(path string, depth int) any {
	token := w.token()
	if _, known := w.lines[path]; !known {
		w.lines[path] = w.line
	}
	switch token {
	case json.Delim('{'):
		return w.object(path, depth)
	case json.Delim('['):
		items := []any{}
		for w.decoder.More() {
			items = append(items, w.value(within(path, itemPath(path, len(items)), depth), depth+1))
		}
		w.token()
		return items
	}
	if w.isNormal {
		return token
	}
	return normalizeNumber(token)
}

// normalizeNumber rewrites a number with a fraction or an exponent, so that 1.50 and 1.5 give the same version, as in
// agent-graph-mcp. A number that no float holds keeps its digits, and any other token is returned as it is.
func normalizeNumber(token json.Token) any {
	f, isNumber := jsonval.Number(token)
	if !isNumber || !strings.ContainsAny(fmt.Sprint(token), ".eE") {
		return token
	}
	if normal := jsonval.Float(f); jsonval.SameNumber(token, normal) {
		return normal
	}
	return token
}

func (w *jsonWalker) object(path string, depth int) map[string]any {
	members := map[string]any{}
	for w.decoder.More() {
		name, _ := w.token().(string)
		at := w.member(members, path, name, w.line, depth)
		members[name] = w.value(at, depth+1)
	}
	w.token()
	return members
}
