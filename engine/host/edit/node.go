package edit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mimir/engine/jsonval"
)

// Node is a value in a JSON file. An edit leaves every other byte of the file as it is, comments included.
type Node struct {
	syntax *hujson.Value
	depth  int
	file   *jsonFile
}

// Entry is a member of an object, or an element of an array.
type Entry struct {
	Node
	name *hujson.Value // nil for an element
}

// HasName reports whether the entry is a member of that name.
func (e Entry) HasName(name string) bool {
	if e.name == nil {
		return false
	}
	literal, isLiteral := e.name.Value.(hujson.Literal)
	return isLiteral && literal.String() == name
}

// spaceBefore returns the white space and comments above an entry.
func (e Entry) spaceBefore() *hujson.Extra {
	if e.name != nil {
		return &e.name.BeforeExtra
	}
	return &e.syntax.BeforeExtra
}

// spaceAtEnd returns the white space and comments before the node's closing bracket.
func (n Node) spaceAtEnd() *hujson.Extra {
	switch container := n.syntax.Value.(type) {
	case *hujson.Object:
		return &container.AfterExtra
	case *hujson.Array:
		return &container.AfterExtra
	}
	return new(hujson.Extra)
}

func (n Node) child(syntax *hujson.Value) Node {
	return Node{syntax: syntax, depth: n.depth + 1, file: n.file}
}

// Entries returns the node's members or elements. Adding or dropping an entry makes the result stale.
func (n Node) Entries() []Entry {
	var entries []Entry
	switch container := n.syntax.Value.(type) {
	case *hujson.Object:
		for i := range container.Members {
			member := &container.Members[i]
			entries = append(entries, Entry{Node: n.child(&member.Value), name: &member.Name})
		}
	case *hujson.Array:
		for i := range container.Elements {
			entries = append(entries, Entry{Node: n.child(&container.Elements[i])})
		}
	}
	return entries
}

func (n Node) member(name string) (Node, bool) {
	for _, entry := range n.Entries() {
		if entry.HasName(name) {
			return entry.Node, true
		}
	}
	return Node{}, false
}

// Find returns a member. If there is none, it returns a null that is not part of the file.
func (n Node) Find(name string) Node {
	if member, found := n.member(name); found {
		return member
	}
	return n.child(&hujson.Value{Value: hujson.Literal("null")})
}

// Value returns the node as jsonval decodes it.
func (n Node) Value() any {
	standard := n.syntax.Clone()
	standard.Standardize()
	value, _ := jsonval.Decode(standard.Pack()) // it has been parsed before
	return value
}

// Equals reports whether the node is the JSON form of a value.
func (n Node) Equals(value any) bool {
	wanted, _ := jsonval.Decode(jsonval.Encode(value))
	return jsonval.Equal(n.Value(), wanted)
}

// Fail refuses the whole edit of the file. The first reason is the one that is reported.
func (n Node) Fail(err error) {
	if n.file.err == nil {
		n.file.err = err
	}
}

// Object returns a member that is an object, which it adds if need be. A member of another type fails the edit.
func (n Node) Object(name string) Node { return n.container(name, "{}", "an object") }

// Array returns a member that is an array, which it adds if need be. A member of another type fails the edit.
func (n Node) Array(name string) Node { return n.container(name, "[]", "an array") }

func (n Node) container(name, empty, description string) Node {
	if n.Find(name).Equals(nil) {
		n.Set(name, json.RawMessage(empty))
	}
	found := n.Find(name)
	if byte(found.syntax.Value.Kind()) != empty[0] {
		n.Fail(fmt.Errorf("its %q is not %s", name, description))
	}
	return found
}

// isOnOneLine reports whether the entries share a line with the opening bracket, so that a new entry should too.
func (n Node) isOnOneLine() bool {
	entries := n.Entries()
	return len(entries) > 0 && !bytes.Contains(*entries[0].spaceBefore(), []byte("\n"))
}

func (n Node) indentation(extraLevels int) string {
	return strings.Repeat(n.file.indent, n.depth+extraLevels)
}

// render formats a value for an entry of this node. A list of strings always takes one line.
func (n Node) render(value any) hujson.ValueTrimmed {
	text := jsonval.Encode(value)
	if _, isList := value.([]string); !isList && !n.isOnOneLine() {
		var indented bytes.Buffer
		_ = json.Indent(&indented, text, n.indentation(1), n.file.indent) // it was just encoded
		text = indented.Bytes()
	}
	parsed, _ := hujson.Parse(text)
	return parsed.Value
}

// Set gives an object's member a value. A member that has the value already keeps its formatting.
func (n Node) Set(name string, value any) {
	if member, found := n.member(name); found {
		if !member.Equals(value) {
			member.syntax.Value = n.render(value)
		}
		return
	}
	if object, isObject := n.syntax.Value.(*hujson.Object); isObject {
		added, spaceBefore := n.prepareEntry(value)
		added.BeforeExtra = hujson.Extra(" ")
		key := hujson.Value{BeforeExtra: spaceBefore, Value: hujson.String(name)}
		object.Members = append(object.Members, hujson.ObjectMember{Name: key, Value: added})
	}
}

// Append adds an element to an array.
func (n Node) Append(value any) {
	if array, isArray := n.syntax.Value.(*hujson.Array); isArray {
		added, spaceBefore := n.prepareEntry(value)
		added.BeforeExtra = spaceBefore
		array.Elements = append(array.Elements, added)
	}
}

// prepareEntry makes room for a new last entry. It returns the entry's value, and the space to put before the entry.
func (n Node) prepareEntry(value any) (added hujson.Value, spaceBefore hujson.Extra) {
	added = hujson.Value{Value: n.render(value)}
	spaceBefore = hujson.Extra(" ")
	if !n.isOnOneLine() {
		// A comment after the old last entry stays on that entry's line.
		end := n.spaceAtEnd()
		spaceBefore = slices.Concat(trimTrailingSpace(*end), []byte("\n"+n.indentation(1)))
		*end = hujson.Extra("\n" + n.indentation(0))
	}

	// hujson writes a trailing comma if the last entry's AfterExtra is not nil.
	entries := n.Entries()
	if len(entries) > 0 && entries[len(entries)-1].syntax.AfterExtra != nil {
		added.AfterExtra = hujson.Extra{}
	}
	return added, spaceBefore
}

func trimTrailingSpace(space hujson.Extra) []byte { return bytes.TrimRight(space, " \t\n") }

// Drop removes the entries that match, and keeps the comments above them.
// It reports whether that left the node with no entry and no comment.
func (n Node) Drop(matches func(Entry) bool) (emptied bool) {
	dropped := false
	for i := range slices.Backward(n.Entries()) {
		if matches(n.Entries()[i]) {
			n.dropAt(i)
			dropped = true
		}
	}
	return dropped && len(n.Entries()) == 0 && len(*n.spaceAtEnd()) == 0
}

func (n Node) dropAt(i int) {
	entries := n.Entries()
	spaceAfter := n.spaceAtEnd()
	if i+1 < len(entries) {
		spaceAfter = entries[i+1].spaceBefore()
	} else if i > 0 && entries[i].syntax.AfterExtra == nil {
		entries[i-1].syntax.AfterExtra = nil // there was no trailing comma, so the new last entry gets none
	}

	*spaceAfter = slices.Concat(trimTrailingSpace(*entries[i].spaceBefore()), *spaceAfter)
	if len(entries) == 1 && len(bytes.TrimSpace(*spaceAfter)) == 0 {
		*spaceAfter = nil
	}

	switch container := n.syntax.Value.(type) {
	case *hujson.Object:
		container.Members = slices.Delete(container.Members, i, i+1)
	case *hujson.Array:
		container.Elements = slices.Delete(container.Elements, i, i+1)
	}
}

// DropIn is Drop for the node at a path of member names. It also removes each member on the path that it leaves empty.
func (n Node) DropIn(path []string, matches func(Entry) bool) (emptied bool) {
	if len(path) == 0 {
		return n.Drop(matches)
	}
	if !n.Find(path[0]).DropIn(path[1:], matches) {
		return false
	}
	return n.Drop(func(entry Entry) bool { return entry.HasName(path[0]) })
}
