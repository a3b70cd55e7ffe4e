package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mimir/engine/jsonval"
)

// node is an object or an array in a JSON file that people keep by hand. Its
// edits leave every other byte as it is, comments included.
type node struct {
	*hujson.Value
	depth int
	file  *jsonFile
}

type jsonFile struct {
	indent string
	fault  error
}

var firstIndent = regexp.MustCompile(`(?m)^([ \t]+)"`)

// editJSON removes a file that is left with nothing in it.
func (p *plan) editJSON(path string, edit func(root node)) {
	p.edit(path, func(text string) (string, error) {
		source := text
		if strings.TrimSpace(text) == "" {
			source = "{}\n"
		}
		root, err := hujson.Parse([]byte(source))
		if err != nil {
			return "", fmt.Errorf("it is not JSON (%s)", strings.TrimPrefix(err.Error(), "hujson: "))
		} else if root.Value.Kind() != '{' {
			return "", errors.New("it is not a JSON object")
		}
		file := &jsonFile{indent: "  "}
		if indent := firstIndent.FindStringSubmatch(source); indent != nil {
			file.indent = indent[1]
		}
		edit(node{&root, 0, file})
		switch after := root.String(); {
		case after == source:
			return text, file.fault
		case strings.Join(strings.Fields(after), "") == "{}" && !isLink(path):
			return "", file.fault
		default:
			return after, file.fault
		}
	})
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// readJSON leaves into as it is where the file cannot be read.
func readJSON(path string, into any) {
	plain, _ := hujson.Standardize(readText(path))
	_ = json.Unmarshal(plain, into)
}

// entry is a member or an element. lead is its name if it has one, and otherwise its value.
type entry struct{ lead, value *hujson.Value }

func (n node) entries() (entries []entry, end *hujson.Extra) {
	switch v := n.Value.Value.(type) {
	case *hujson.Object:
		for i := range v.Members {
			entries = append(entries, entry{&v.Members[i].Name, &v.Members[i].Value})
		}
		return entries, &v.AfterExtra
	case *hujson.Array:
		for i := range v.Elements {
			entries = append(entries, entry{&v.Elements[i], &v.Elements[i]})
		}
		return entries, &v.AfterExtra
	}
	return nil, new(hujson.Extra)
}

func (e entry) named(name string) bool {
	literal, isText := e.lead.Value.(hujson.Literal)
	return e.lead != e.value && isText && literal.String() == name
}

func (n node) at(e entry) node { return node{e.value, n.depth + 1, n.file} }

// find returns a member, or else a node that has nothing.
func (n node) find(name string) node {
	entries, _ := n.entries()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.named(name) }); i >= 0 {
		return n.at(entries[i])
	}
	return node{&hujson.Value{Value: hujson.Literal("null")}, n.depth + 1, n.file}
}

func (n node) plain() any {
	copied := n.Clone()
	copied.Standardize()
	value, _ := jsonval.Decode(copied.Pack()) // it was parsed once
	return value
}

func (n node) equals(value any) bool {
	wanted, _ := jsonval.Decode(jsonval.Encode(value))
	return jsonval.Equal(n.plain(), wanted)
}

func (n node) object(name string) node { return n.container(name, "{}", "an object") }
func (n node) array(name string) node  { return n.container(name, "[]", "an array") }

func (n node) container(name, empty, kind string) node {
	if n.find(name).equals(nil) {
		n.set(name, json.RawMessage(empty))
	}
	found := n.find(name)
	if byte(found.Value.Value.Kind()) != empty[0] {
		n.file.fault = cmp.Or(n.file.fault, fmt.Errorf("its %q is not %s", name, kind))
	}
	return found
}

// oneLine reports whether the entries stand side by side, and so a new one should.
func (n node) oneLine() bool {
	entries, _ := n.entries()
	return len(entries) > 0 && !bytes.Contains(entries[0].lead.BeforeExtra, []byte("\n"))
}

func (n node) render(value any) hujson.ValueTrimmed {
	text := bytes.NewBuffer(jsonval.Encode(value))
	if _, isList := value.([]string); !isList && !n.oneLine() {
		compact := text.Bytes()
		text = new(bytes.Buffer)
		_ = json.Indent(text, compact, strings.Repeat(n.file.indent, n.depth+1), n.file.indent) // it was just encoded
	}
	parsed, _ := hujson.Parse(text.Bytes())
	return parsed.Value
}

// set gives an object a member, or adds an element to an array when there is no name.
func (n node) set(name string, value any) {
	entries, end := n.entries()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.named(name) }); i >= 0 {
		if !n.at(entries[i]).equals(value) {
			entries[i].value.Value = n.render(value)
		}
		return
	}
	added, before := hujson.Value{Value: n.render(value)}, hujson.Extra(" ")
	if !n.oneLine() { // a comment after the last entry stays on that one's line
		before = slices.Concat(bytes.TrimRight(*end, " \t\n"), []byte("\n"+strings.Repeat(n.file.indent, n.depth+1)))
		*end = hujson.Extra("\n" + strings.Repeat(n.file.indent, n.depth))
	}
	if len(entries) > 0 && entries[len(entries)-1].value.AfterExtra != nil {
		added.AfterExtra = hujson.Extra{} // which is how a trailing comma is kept
	}
	switch v := n.Value.Value.(type) {
	case *hujson.Object:
		added.BeforeExtra = hujson.Extra(" ")
		v.Members = append(v.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: hujson.String(name)}, Value: added})
	case *hujson.Array:
		added.BeforeExtra = before
		v.Elements = append(v.Elements, added)
	}
}

// drop removes the entries that match, and reports whether that left none. Comments before them stay.
func (n node) drop(matches func(e entry) bool) (emptied bool) {
	all, _ := n.entries()
	for i := range slices.Backward(all) {
		entries, end := n.entries()
		if !matches(entries[i]) {
			continue
		}
		if i+1 < len(entries) {
			end = &entries[i+1].lead.BeforeExtra
		} else if i > 0 && entries[i].value.AfterExtra == nil {
			entries[i-1].value.AfterExtra = nil
		}
		*end = slices.Concat(bytes.TrimRight(entries[i].lead.BeforeExtra, " \t\n"), *end)
		if emptied = len(entries) == 1; emptied && len(bytes.TrimSpace(*end)) == 0 {
			*end = nil
		}
		switch v := n.Value.Value.(type) {
		case *hujson.Object:
			v.Members = slices.Delete(v.Members, i, i+1)
		case *hujson.Array:
			v.Elements = slices.Delete(v.Elements, i, i+1)
		}
	}
	_, end := n.entries()
	return emptied && len(*end) == 0
}

// dropIn is drop for the node at a path. It also removes each member on the way that it leaves empty.
func (n node) dropIn(path []string, matches func(parent node, e entry) bool) bool {
	if len(path) == 0 {
		return n.drop(func(e entry) bool { return matches(n, e) })
	}
	return n.find(path[0]).dropIn(path[1:], matches) && n.drop(func(e entry) bool { return e.named(path[0]) })
}
