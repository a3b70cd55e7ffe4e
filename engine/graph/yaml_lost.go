package graph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file refuses text that YAML would drop as a comment, a tag or an anchor. It reads the lines of the spec,
// since the parser does not say reliably which value a comment stood beside.

var (
	yamlLineBreak = regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]")
	// yamlProperty is a tag or an anchor at the start of a value.
	yamlProperty = regexp.MustCompile(`^[!&]\S*\s*`)
	// hashWord matches a # with no space after it, as in #general. hashNumber matches a # before a digit, as in #12.
	hashWord   = regexp.MustCompile(`^#[^\s#]`)
	hashNumber = regexp.MustCompile(`^#\d`)
	// dataPath matches the path of anything under value, values or arguments, where a spec holds arbitrary data.
	dataPath = regexp.MustCompile(`\.(?:values?|arguments)\b`)
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// proseFields hold sentences, in which a # may well be meant as text.
var proseFields = []string{
	"prompt", "system", "template", "code", "title", "description", "lambdaScript", "agentRoleDescription", "qcRole",
	"verificationCriteria",
}

// yamlEntry is a member of a mapping or an item of a list.
type yamlEntry struct {
	// owner is the member's name, or the item's list. The value's further lines are indented more than it.
	owner, value *yaml.Node
	path         string
}

// isFreeText reports whether the field takes any text, and not an id, a keyword or a number.
func (e yamlEntry) isFreeText() bool { return e.isProse() || dataPath.MatchString(e.path) }

func (e yamlEntry) isProse() bool {
	field, _, _ := strings.Cut(e.path[strings.LastIndex(e.path, ".")+1:], "[")
	return slices.Contains(proseFields, field)
}

func (e yamlEntry) isPlain() bool { return e.value.Kind == yaml.ScalarNode && e.value.Style == 0 }

func (e yamlEntry) isMissing() bool { return e.isPlain() && e.value.Value == "" }

func (e yamlEntry) isSentence() bool {
	return e.value.ShortTag() == "!!str" && (e.isProse() || strings.Contains(e.value.Value, " "))
}

// mayContinueWith reports whether a comment beside a plain value may have been meant as part of it.
func (e yamlEntry) mayContinueWith(comment string) bool {
	if e.isSentence() {
		return true
	}
	if e.isFreeText() && hashWord.MatchString(comment) {
		return true
	}
	return e.value.ShortTag() == "!!str" && hashNumber.MatchString(comment)
}

func (w *yamlWalker) refuseLost(line int, path, format string, args ...any) {
	w.errors = append(w.errors, Problem{Line: line, Field: path, Message: fmt.Sprintf(format, args...)})
}

// checkNothingIsLost refuses text that YAML drops as a tag, an anchor or a comment. It looks at each entry once,
// however many aliases lead to the entry.
func (w *yamlWalker) checkNothingIsLost(e yamlEntry) {
	if w.checked[e.value] {
		return
	}
	w.checked[e.value] = true

	written := w.lineFrom(e.value)
	isMappingsFirstName := e.value.Kind == yaml.MappingNode && e.value.Style == 0
	if strings.HasPrefix(written, "!") && !isMappingsFirstName && !hasStandardTag(e.value) {
		w.refuseLost(e.value.Line, e.path, "YAML takes %.20q for a tag, and drops it; put the text in quotes",
			strings.Fields(written)[0])
		return
	}

	if !e.isPlain() {
		return
	}
	if e.value.Anchor != "" && !w.aliased[e.value] && (e.isFreeText() || e.isSentence()) {
		w.refuseLost(e.value.Line, e.path, "YAML takes %.20q for an anchor, and drops it; put the text in quotes, "+
			"or remove the anchor, which nothing uses", "&"+e.value.Anchor)
	}
	for _, comment := range w.commentsBeside(e) {
		if e.mayContinueWith(comment.text) {
			w.refuseLost(comment.line, e.path, "YAML takes %.20q for a comment, and drops it; put the text in quotes, "+
				"or the comment on a line of its own above the field", comment.text)
			return
		}
	}
}

func hasStandardTag(node *yaml.Node) bool {
	return node.Style&yaml.TaggedStyle != 0 && slices.Contains(standardTags, node.ShortTag())
}

// checkBraces refuses a name with no value between braces. YAML reads an unquoted {input} that way, and also the
// "there" of {prompt: Hello, there}.
func (w *yamlWalker) checkBraces(mapping *yaml.Node, e yamlEntry) {
	if mapping.Style&yaml.FlowStyle != 0 && e.isMissing() && !w.checked[e.value] {
		w.refuseLost(e.owner.Line, e.path, "YAML takes %.20q for a name with no value; put text in quotes "+
			"if it starts with a brace, or holds a comma between braces", e.owner.Value)
	}
}

// lineFrom returns the rest of the line on which a node starts.
func (w *yamlWalker) lineFrom(node *yaml.Node) string {
	if node.Line > len(w.source) {
		return ""
	}
	line := w.source[node.Line-1]
	start := min(node.Column-1, len(line))
	end := min(node.Column+len(node.Value)+lookAhead, len(line))
	return string(line[start:end])
}

// lookAhead is how many characters are read beyond a value's own, so that one long line is not copied for each.
const lookAhead = 400

type yamlComment struct {
	line int
	text string
}

// commentsBeside returns the comments that stand where a plain value could have more text: between its name and
// itself, after it on its last line, and indented on the next line.
func (w *yamlWalker) commentsBeside(e yamlEntry) []yamlComment {
	var comments []yamlComment
	note := func(line int, text string) {
		text = strings.TrimSpace(text)
		if strings.HasPrefix(text, "#") {
			comments = append(comments, yamlComment{line: line, text: text})
		}
	}
	if e.owner.Kind == yaml.ScalarNode && e.value.Line > e.owner.Line && !e.isMissing() {
		_, afterName, _ := strings.Cut(w.lineFrom(e.owner), ":")
		note(e.owner.Line, afterName)
		for line := e.owner.Line + 1; line < e.value.Line; line++ {
			note(line, string(w.source[line-1]))
		}
	}

	last, rest := w.endOf(e.value)
	note(last, rest)
	isFlowList := e.owner.Style&yaml.FlowStyle != 0
	if isFlowList || strings.TrimSpace(rest) != "" {
		return comments
	}

	for line := last + 1; line <= len(w.source); line++ {
		text := string(w.source[line-1])
		if strings.TrimSpace(text) == "" {
			continue
		}
		if indent := len(text) - len(strings.TrimLeft(text, " \t")); indent >= e.owner.Column {
			note(line, text)
		}
		break
	}
	return comments
}

// endOf returns the last line of a plain value, and what follows the value there.
func (w *yamlWalker) endOf(value *yaml.Node) (line int, rest string) {
	line = value.Line
	rest = yamlProperty.ReplaceAllString(w.lineFrom(value), "")
	for word := range strings.FieldsSeq(value.Value) {
		for !strings.Contains(rest, word) && line < len(w.source) {
			rest = string(w.source[line])
			line++
		}
		_, rest, _ = strings.Cut(rest, word)
	}
	return line, rest
}

// sourceLines splits a spec as the parser does, which counts columns in characters.
func sourceLines(text string) [][]rune {
	var lines [][]rune
	for _, line := range yamlLineBreak.Split(strings.TrimPrefix(text, "\ufeff"), -1) {
		lines = append(lines, []rune(line))
	}
	return lines
}

// noteAliased notes each node under this node that an alias stands for.
func (w *yamlWalker) noteAliased(node *yaml.Node) {
	if node.Alias != nil {
		w.aliased[node.Alias] = true
	}
	for _, child := range node.Content {
		w.noteAliased(child)
	}
}
