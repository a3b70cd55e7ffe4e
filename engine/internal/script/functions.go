package script

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// functions is the operations that a script may call, by their names in it.
type functions struct {
	entries map[string]*op.Entry
	library sandbox.Library
}

func functionsOf(registry *op.Registry) functions {
	f := functions{entries: map[string]*op.Entry{}}
	for _, entry := range registry.For(op.Agent) {
		if !entry.Unlisted && !entry.TextOnly && entry.Toolset != api.ToolsetCode {
			name := camelCase(entry.Name)
			f.entries[name] = entry
			f.library.Names = append(f.library.Names, name)
		}
	}
	f.library.Types = f.declare(f.library.Names)
	return f
}

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// check refuses an argument that a tool would pass over, which in a script is a slip.
func (f functions) check(function string, arguments json.RawMessage) (*op.Entry, error) {
	entry := f.entries[function]
	if entry == nil {
		return nil, op.Errorf(api.CodeNoOperation, "there is no such function")
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "it takes one object of named arguments")
	}
	return entry, op.RefuseUnknown(arguments, entry.Input())
}

func (f functions) declare(names []string) string {
	var text strings.Builder
	text.WriteString("declare const Mimir: {\n")
	for _, name := range names {
		entry := f.entries[name]
		optional := "?"
		if len(entry.Input().Required) > 0 {
			optional = ""
		}
		returns := cmp.Or(entry.Returns, shapeOf(entry.Output, 2), "an object")
		fmt.Fprintf(&text, "/** %s */\n", inComment(entry.Description+" Returns "+returns))
		fmt.Fprintf(&text, "%s(args%s: %s): Promise<any>;\n", name, optional, typeOf(entry.Input()))
	}
	return text.String() + "};"
}

func inComment(text string) string { return strings.ReplaceAll(text, "*/", "* /") }

// typeOf writes a schema in TypeScript.
func typeOf(s *jsonschema.Schema) string {
	switch {
	case s.Type == "string" || s.Type == "boolean" || s.Type == "number":
		return s.Type
	case s.Type == "integer":
		return "number"
	case s.Type == "array":
		return "Array<" + typeOf(s.Items) + ">"
	case s.Type != "object":
		return "any"
	case s.Properties == nil:
		return "Record<string, any>"
	}
	var members []string
	for _, name := range s.PropertyOrder {
		member := s.Properties[name]
		optional := "?"
		if slices.Contains(s.Required, name) {
			optional = ""
		}
		text := name + optional + ": " + typeOf(member)
		if member.Description != "" {
			text += " /* " + inComment(member.Description) + " */"
		}
		members = append(members, text)
	}
	return "{" + strings.Join(members, "; ") + "}"
}

// shapeOf names the members of a reply to some depth, or returns nothing if its type does not say.
func shapeOf(t reflect.Type, depth int) string {
	switch {
	case t.Implements(reflect.TypeFor[json.Marshaler]()) || depth == 0:
		return ""
	case t.Kind() == reflect.Pointer:
		return shapeOf(t.Elem(), depth)
	case t.Kind() == reflect.Slice && shapeOf(t.Elem(), depth) != "":
		return shapeOf(t.Elem(), depth) + "[]"
	case t.Kind() != reflect.Struct:
		return ""
	}
	var members []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if inner := shapeOf(field.Type, depth-1); name != "" && name != "-" {
			members = append(members, strings.TrimSuffix(name+": "+inner, ": "))
		}
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// Describe declares some functions in TypeScript, by either of their names. With none named, it lists them all.
func (r *Runner) Describe(wanted []string) (string, error) {
	f := r.functions()
	if len(wanted) == 0 {
		return f.listByToolset(), nil
	}
	var names []string
	for _, typed := range wanted {
		name, err := f.resolve(typed)
		if err != nil {
			return "", err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return f.declare(names), nil
}

func (f functions) listByToolset() string {
	var text strings.Builder
	toolset := ""
	for _, name := range f.library.Names {
		if f.entries[name].Toolset != toolset {
			toolset = f.entries[name].Toolset
			text.WriteString("\n" + toolset + ":")
		}
		text.WriteString(" " + name)
	}
	return strings.TrimSpace(text.String())
}

// resolve returns the name of a function, given that name or the name of its tool.
func (f functions) resolve(typed string) (string, error) {
	typed = strings.TrimPrefix(strings.TrimSpace(typed), "Mimir.")
	for _, name := range f.library.Names {
		if name == typed || f.entries[name].Name == typed {
			return name, nil
		}
	}
	advice := cmp.Or(textual.Suggest(typed, f.library.Names), "; name none, and all are listed")
	return "", op.Errorf(api.CodeNoOperation, "there is no function %.40q%s", typed, advice)
}
