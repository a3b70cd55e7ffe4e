package graph

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"mimir/engine/jsonval"
)

var (
	yamlErrorPrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)
	jsonNumber      = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
)

// readYAML is read for a spec that is not JSON.
func (c *compiler) readYAML(text string) (root field, ok bool) {
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return c.unreadable(0, emptySpec)
	}
	if err != nil {
		place := yamlErrorPrefix.FindStringSubmatch(err.Error())
		line, _ := strconv.Atoi(place[1]) // some errors have no line
		return c.unreadable(line, "the spec is not valid YAML: %s; use plain spaces, not tabs or no-break ones, "+
			"and quote text that holds a colon or starts with a sign, such as {, * or @", err.Error()[len(place[0]):])
	}
	var second yaml.Node
	if decoder.Decode(&second) == nil && second.Content[0].ShortTag() != "!!null" {
		return c.unreadable(second.Line, "the file holds a second YAML document; keep one graph to a file")
	}

	c.isYAML = true
	w := yamlWalker{
		compiler:  c,
		bytesLeft: jsonval.MaxBytes,
		source:    sourceLines(text),
		aliased:   map[*yaml.Node]bool{},
		checked:   map[*yaml.Node]bool{},
	}
	w.noteAliased(&document)
	value := w.value(document.Content[0], "", 0)
	if w.bytesLeft < 0 {
		return c.unreadable(0, "with its aliases written out, the spec is over the limit of 4 MiB")
	}
	if jsonval.Measure(value, 2*jsonval.MaxBytes).Depth > jsonval.MaxDepth {
		return c.unreadable(0, "the spec is over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	return field{c: c, value: value}, true
}

// yamlWalker builds a value from YAML's own tree, which keeps each field's line
// and keeps a date the text that it was typed as.
type yamlWalker struct {
	*compiler
	// bytesLeft is how many more bytes the value may take. Aliases can multiply a small file without end.
	bytesLeft int

	source  [][]rune
	aliased map[*yaml.Node]bool // the nodes that an alias refers to
	checked map[*yaml.Node]bool // the nodes that checkNothingIsLost has seen
}

func (w *yamlWalker) value(node *yaml.Node, path string, depth int) any {
	w.bytesLeft -= len(node.Value) + 1 + depth/locatedDepth
	if w.bytesLeft < 0 {
		return nil
	}
	if _, known := w.lines[path]; !known {
		w.lines[path] = node.Line
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias, path, depth+1)
	case yaml.MappingNode:
		return w.mapping(node, path, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			w.checkNothingIsLost(yamlEntry{owner: node, value: item, path: path})
			items[i] = w.value(item, within(path, itemPath(path, i), depth), depth+1)
		}
		return items
	}
	return scalarOf(node)
}

// scalarOf keeps a scalar as it was typed. What JSON would not write as a number, such as 02134 or +49151, is text.
func scalarOf(node *yaml.Node) any {
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		var flag bool
		if node.Decode(&flag) == nil {
			return flag
		}
	case "!!int", "!!float":
		if jsonNumber.MatchString(node.Value) {
			return json.Number(node.Value)
		}
	}
	return node.Value
}

func (w *yamlWalker) mapping(node *yaml.Node, path string, depth int) map[string]any {
	members := map[string]any{}
	var inherited []any // the mappings that a merge key (<<) names
	for i := 0; i+1 < len(node.Content); i += 2 {
		name := node.Content[i]
		value := node.Content[i+1]
		if name.ShortTag() == "!!merge" {
			merged := w.value(value, path, depth+1)
			inherited, _ = merged.([]any)
			if inherited == nil {
				inherited = []any{merged}
			}
			continue
		}
		at := w.member(members, path, name.Value, name.Line, depth)
		entry := yamlEntry{owner: name, value: value, path: at}
		w.checkBraces(node, entry)
		w.checkNothingIsLost(entry)
		members[name.Value] = w.value(value, at, depth+1)
	}

	for _, parent := range inherited {
		defaults, _ := parent.(map[string]any)
		for name, value := range defaults {
			if _, own := members[name]; !own {
				members[name] = value
			}
		}
	}
	return members
}
