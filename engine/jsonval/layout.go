package jsonval

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Layout declares which parts of a stored JSON document are Mimir's own structure. Everything that it does
// not declare is data, at any depth: strings, numbers and the names of members. A nil Layout is all data.
type Layout struct {
	Named bool // the member's name is structure
	Fixed bool // the whole value is structure
	// members holds the members of an object by name, or the items of an array by index.
	members map[string]*Layout
	// each stands for the members or items that are not in members.
	each *Layout
}

// LayoutOf returns the layout of a struct's JSON. The names of its fields are structure, and so are its
// numbers. A string is data, unless its field has the tag `layout:"structure"`. The names in a map are data,
// unless its field has the tag `layout:"names"`. A field that can hold any JSON value is data.
func LayoutOf[T any]() *Layout { return layoutOfType(reflect.TypeFor[T]()) }

func layoutOfType(t reflect.Type) *Layout {
	if t == reflect.TypeFor[Value]() || t == reflect.TypeFor[json.RawMessage]() {
		return &Layout{}
	}
	switch t.Kind() {
	case reflect.String, reflect.Interface:
		return &Layout{}
	case reflect.Pointer:
		return layoutOfType(t.Elem())
	case reflect.Slice, reflect.Map:
		return &Layout{each: layoutOfType(t.Elem())}
	case reflect.Struct:
		return layoutOfStruct(t)
	default:
		return &Layout{Fixed: true}
	}
}

func layoutOfStruct(t reflect.Type) *Layout {
	layout := &Layout{members: map[string]*Layout{}}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		member := layoutOfType(field.Type)
		member.Named = true
		switch field.Tag.Get("layout") {
		case "structure":
			member.Fixed = true
		case "names":
			member.each.Named = true
		}
		layout.members[name] = member
	}
	return layout
}

// Member returns the layout of a member, and adds the member if it is new. It does nothing on a nil Layout.
func (l *Layout) Member(name string) *Layout {
	if l == nil {
		return nil
	}
	if l.members == nil {
		l.members = map[string]*Layout{}
	}
	if l.members[name] == nil {
		l.members[name] = &Layout{}
	}
	return l.members[name]
}

func (l *Layout) lookUp(name string) *Layout {
	if l == nil {
		return nil
	}
	if member := l.members[name]; member != nil {
		return member
	}
	return l.each
}

// Rewrite returns a document with each piece of its data replaced by what rewrite returns for it. A document
// in which nothing changes comes back byte for byte. A document that is not JSON is
// a single piece of data.
func (l *Layout) Rewrite(document string, rewrite func(text string) string) string {
	value, err := Decode([]byte(document))
	if err != nil {
		return rewrite(document)
	}
	changed := false
	value = l.RewriteValue(value, func(text string) string {
		rewritten := rewrite(text)
		changed = changed || rewritten != text
		return rewritten
	})
	if !changed {
		return document
	}
	return string(Encode(value))
}

// RewriteValue is Rewrite for a decoded value. A number that is rewritten becomes a string.
func (l *Layout) RewriteValue(value any, rewrite func(text string) string) any {
	if l != nil && l.Fixed {
		return value
	}
	switch value := value.(type) {
	case string:
		return rewrite(value)
	case json.Number:
		if rewritten := rewrite(string(value)); rewritten != string(value) {
			return rewritten
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = l.lookUp(strconv.Itoa(i)).RewriteValue(item, rewrite)
		}
		return items
	case map[string]any:
		return l.rewriteObject(value, rewrite)
	}
	return value
}

func (l *Layout) rewriteObject(object map[string]any, rewrite func(text string) string) map[string]any {
	members := make(map[string]any, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		layout := l.lookUp(name)
		newName := name
		if layout == nil || !layout.Named {
			newName = rewrite(name)
		}
		// Two names may differ only in what was erased.
		members[unusedName(members, newName)] = layout.RewriteValue(object[name], rewrite)
	}
	return members
}

// unusedName adds apostrophes to a name until no member has that name.
func unusedName(members map[string]any, name string) string {
	for {
		if _, taken := members[name]; !taken {
			return name
		}
		name += "'"
	}
}

// RewriteData is RewriteValue for a value that is all data.
func RewriteData(value any, rewrite func(text string) string) any {
	var allData *Layout
	return allData.RewriteValue(value, rewrite)
}

// AnyText reports whether test holds for any string, number or name of a member in a value.
func AnyText(value any, test func(text string) bool) bool {
	switch value := value.(type) {
	case string:
		return test(value)
	case json.Number:
		return test(string(value))
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return AnyText(item, test) })
	case map[string]any:
		for name, member := range value {
			if test(name) || AnyText(member, test) {
				return true
			}
		}
	}
	return false
}
