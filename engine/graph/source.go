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
	if len(file) > jsonval.MaxBytes && !c.isNormal { // whose defaults are written out
		return c.refuse(0, "the spec is over the limit of 4 MiB; split it into subgraphs")
	}
	text, err := textual.Decode(file)
	if line, undecodable := errors.AsType[textual.Undecodable](err); undecodable {
		return c.refuse(int(line), "the spec is not UTF-8 text; save it as UTF-8")
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return c.refuse(1, "the spec is inside a Markdown fence; remove the fence")
	}
	if !meantAsJSON.Match(text) {
		return c.readYAML(string(text))
	}
	if !c.isNormal && jsonval.IsTooDeep(text) {
		return c.refuse(0, "the spec is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	if fault, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); bad {
		at := max(int(fault.Offset)-1, 0)
		return c.refuse(lineAt(text, at), "the spec is not valid JSON: %s", explainSyntax(text, at, fault))
	}
	w := walker{compiler: c, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	w.decoder.UseNumber()
	return field{c: c, value: w.value("", 0)}, true
}

func (c *compiler) refuse(line int, format string, args ...any) (field, bool) {
	c.errors = append(c.errors, Problem{Line: line, Message: fmt.Sprintf(format, args...)})
	return field{}, false
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// explainSyntax names the slips that people make when they type JSON.
func explainSyntax(text []byte, at int, fault *json.SyntaxError) string {
	rest, before := string(text[at:min(at+4, len(text))]), bytes.TrimSpace(text[:at])
	startsWith := func(chars string) bool { return strings.IndexAny(rest, chars) == 0 }
	switch {
	case strings.HasPrefix(fault.Error(), "unexpected end"):
		return "it ends early; close every quote, bracket and brace"
	case startsWith("]}") && bytes.HasSuffix(before, []byte(",")):
		return fmt.Sprintf("remove the comma before %q", rest[:1])
	case strings.HasSuffix(fault.Error(), "in string literal"):
		return `a string holds a raw line break or tab; write it as \n or \t`
	case startsWith("/#"):
		return "JSON has no comments; remove this one"
	case startsWith("'“”‘’"):
		return `use straight double quotes (") around names and strings`
	case startsWith("\u00a0\u200b\ufeff"):
		return "there is a no-break or invisible space here; replace it with a plain one"
	default:
		return fault.Error()
	}
}

// locatedDepth is how deep fields are looked into; below it lies literal data.
const locatedDepth = 10

// within returns the path of a part, or of the whole once parts are no longer located.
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

// walker builds the value of valid JSON from its tokens.
type walker struct {
	*compiler
	text    []byte
	decoder *json.Decoder
	counted int
	line    int
}

func (w *walker) token() json.Token {
	token, _ := w.decoder.Token() // the text is valid
	offset := int(w.decoder.InputOffset())
	w.line += bytes.Count(w.text[w.counted:offset], []byte("\n"))
	w.counted = offset
	return token
}

func (w *walker) value(path string, depth int) any {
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
	// 1.50 and 1.5 give one version, as in agent-graph-mcp. A number that no float holds keeps its digits.
	f, isNumber := jsonval.Number(token)
	if isNumber && !w.isNormal && strings.ContainsAny(fmt.Sprint(token), ".eE") && jsonval.SameNumber(token, jsonval.Float(f)) {
		return jsonval.Float(f)
	}
	return token
}

func (w *walker) object(path string, depth int) map[string]any {
	members := map[string]any{}
	for w.decoder.More() {
		name, _ := w.token().(string)
		at := w.member(members, path, name, w.line, depth)
		members[name] = w.value(at, depth+1)
	}
	w.token()
	return members
}
