package markdown

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"mimir/engine/jsonval"
)

// faultAt returns an error in a line of a file. The message says what is wrong, and then how to fix it.
func faultAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// frontMatter is the YAML at the top of a file, as JSON values.
type frontMatter struct {
	values map[string]any
	lines  map[string]int // of each key, in the file
}

var (
	startsWithKey = regexp.MustCompile(`^\s*(?:\{|[^\s#*>-][^:]*:(?:\s|$)|[\w-]+:[^/])`)
	yamlErrorLine = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)
	jsonNumber    = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
)

func isFence(line string) bool { return strings.TrimRight(line, " \t") == "---" }

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// splitFile separates a file's front matter from its body. Dashes that no key follows are a rule in the body.
func splitFile(text string) (front frontMatter, body string, err error) {
	front = frontMatter{values: map[string]any{}, lines: map[string]int{}}
	lines := strings.Split(text, "\n")
	opening := slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) })
	if opening < 0 || !isFence(lines[opening]) {
		return front, text, nil
	}

	rest := lines[opening+1:]
	length := slices.IndexFunc(rest, func(line string) bool { return isFence(line) || line == "..." })
	if length < 0 {
		if len(rest) > 0 && startsWithKey.MatchString(rest[0]) {
			return front, "", faultAt(opening+1, "the front matter never ends; put a line of --- after it")
		}
		return front, text, nil
	}
	if !looksLikeFrontMatter(rest[:length]) {
		return front, text, nil
	}

	// Blank lines stand in for what comes before, so that YAML numbers the lines as the file does.
	source := strings.Repeat("\n", opening+1) + strings.Join(quoteLooseValues(rest[:length]), "\n") + "\n"
	err = front.read(source, opening+1)
	return front, strings.Join(rest[length+1:], "\n"), err
}

func looksLikeFrontMatter(lines []string) bool {
	hasHeading := false
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, "#"): // or a comment, if a key follows
			hasHeading = true
		case !isBlank(line):
			return startsWithKey.MatchString(line)
		}
	}
	return !hasHeading
}

var (
	keyAndValue = regexp.MustCompile(`^(\pL[^:#]*):[ \t]+(\S.*?)\s*$`)
	// plainStart is the start of a value that is neither quoted, nor a list, a block or a comment.
	plainStart = regexp.MustCompile(`^(?:[^"'\[{|>&*!#]|#\S|\*\*)`)
	// breaksPlainValue finds what YAML would refuse in a plain value, or drop as a comment.
	breaksPlainValue = regexp.MustCompile("^[`@%*]|:(?:\\s|$)|(?:^|\\s)#[^\\s#]")
	// obsidianValue is a wiki link or a template's placeholder, which YAML would read as nested lists or maps.
	obsidianValue = regexp.MustCompile(`^(?:\[\[[^\[\]]+\]\]|\{\{)`)
)

// quoteLooseValues quotes the values that people and agents type as text, and that YAML would refuse or misread,
// such as `description: Rule: no mocks`, `title: Fix #12` and `up: [[Home]]`.
func quoteLooseValues(lines []string) []string {
	quoted := slices.Clone(lines)
	for i, line := range lines {
		match := keyAndValue.FindStringSubmatch(line)
		continues := i+1 < len(lines) && strings.HasPrefix(lines[i+1], " ") && !isBlank(lines[i+1])
		if match == nil || continues {
			continue
		}
		value := match[2]
		if obsidianValue.MatchString(value) || (plainStart.MatchString(value) && breaksPlainValue.MatchString(value)) {
			quoted[i] = match[1] + ": '" + strings.ReplaceAll(value, "'", "''") + "'"
		}
	}
	return quoted
}

func (f *frontMatter) read(source string, openingLine int) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(source), &document); err != nil {
		prefix := yamlErrorLine.FindStringSubmatch(err.Error())
		line, _ := strconv.Atoi(prefix[1]) // some errors have no line
		return faultAt(max(line, openingLine+1), "the front matter is not valid YAML here or just below (%s); "+
			"write `key: value`, indent with spaces, and put text that holds signs in quotes", err.Error()[len(prefix[0]):])
	}
	if len(document.Content) == 0 {
		return nil
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return faultAt(root.Line, "the front matter has no keys; write `key: value`, with a space after the colon")
	}
	for i := 0; i < len(root.Content); i += 2 {
		f.lines[root.Content[i].Value] = root.Content[i].Line
	}
	reader := yamlReader{bytesLeft: maxExportedBytes}
	values, err := reader.mapping(root, 0)
	f.values = values
	return err
}

// yamlReader turns YAML's tree into JSON values. It keeps a date, or a number such as 007, as the text that was typed.
type yamlReader struct {
	// bytesLeft is how many more bytes the values may take. Aliases can multiply a small file without end.
	bytesLeft int
}

func (r *yamlReader) value(node *yaml.Node, depth int) (any, error) {
	const bytesOfNode = 4 // roughly what JSON adds around a value
	r.bytesLeft -= len(node.Value) + bytesOfNode
	if r.bytesLeft < 0 || depth > 2*jsonval.MaxDepth {
		return nil, faultAt(node.Line, "the front matter is too large or too deep; use fewer aliases and less nesting")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.mapping(node, depth)
	case yaml.SequenceNode:
		return r.sequence(node, depth)
	}
	return scalarOf(node), nil
}

func (r *yamlReader) sequence(node *yaml.Node, depth int) (_ []any, err error) {
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		if items[i], err = r.value(item, depth+1); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (r *yamlReader) mapping(node *yaml.Node, depth int) (_ map[string]any, err error) {
	members := map[string]any{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return nil, faultAt(key.Line, "YAML cannot read these braces or brackets; put the value in quotes")
		}
		if _, repeated := members[key.Value]; repeated {
			return nil, faultAt(key.Line, "the key %.100q is there twice; remove one", key.Value)
		}
		r.bytesLeft -= len(key.Value)
		if members[key.Value], err = r.value(pair[1], depth+1); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func scalarOf(node *yaml.Node) any {
	isPlain := node.Style == 0
	switch {
	case node.ShortTag() == "!!null":
		return nil
	case node.ShortTag() == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case isPlain && jsonNumber.MatchString(node.Value):
		return json.Number(node.Value)
	}
	return node.Value
}
