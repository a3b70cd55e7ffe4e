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
			f.entries[name], f.library.Names = entry, append(f.library.Names, name)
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
		entry, optional := f.entries[name], "?"
		if len(entry.Input().Required) > 0 {
			optional = ""
		}
		about := fmt.Sprintf("%s Returns %s", entry.Description, cmp.Or(entry.Returns, shapeOf(entry.Output, 2), "an object"))
		fmt.Fprintf(&text, "/** %s */\n%s(args%s: %s): Promise<any>;\n", inComment(about), name, optional, typeOf(entry.Input()))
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
		member, optional := s.Properties[name], "?"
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

// Describe declares some functions, by either of their names, or with none named lists all.
func (r *Runner) Describe(wanted []string) (string, error) {
	f := r.functions()
	if len(wanted) == 0 {
		var text strings.Builder
		for i, name := range f.library.Names {
			if toolset := f.entries[name].Toolset; i == 0 || toolset != f.entries[f.library.Names[i-1]].Toolset {
				text.WriteString("\n" + toolset + ":")
			}
			text.WriteString(" " + name)
		}
		return strings.TrimSpace(text.String()), nil
	}
	var names []string
	for _, name := range wanted {
		name = strings.TrimPrefix(strings.TrimSpace(name), "Mimir.")
		i := slices.IndexFunc(f.library.Names, func(known string) bool { return known == name || f.entries[known].Name == name })
		if i < 0 {
			return "", op.Errorf(api.CodeNoOperation, "there is no function %.40q%s", name, cmp.Or(textual.Suggest(name, f.library.Names), "; name none, and all are listed"))
		}
		if !slices.Contains(names, f.library.Names[i]) {
			names = append(names, f.library.Names[i])
		}
	}
	return f.declare(names), nil
}
