package script

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/api"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/internal/tool"
	"mimir/engine/internal/tool/files"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// functions is the operations and the workspace tools that a script may call, by their names in it.
type functions struct {
	entries map[string]*op.Entry
	// workspace only describes those tools. A script's own Tools make its calls.
	workspace map[string]tool.Tool
	library   sandbox.Library
}

func functionsOf(registry *op.Registry) functions {
	f := functions{entries: map[string]*op.Entry{}, workspace: map[string]tool.Tool{}}
	for _, entry := range registry.For(op.Agent) {
		if !entry.Unlisted && !entry.TextOnly && entry.Toolset != api.ToolsetCode {
			name := camelCase(entry.Name)
			f.entries[name] = entry
			f.library.Names = append(f.library.Names, name)
		}
	}
	for _, described := range (&files.Workspace{IsForProgram: true}).Tools() {
		name := camelCase(described.Name)
		f.workspace[name] = described
		f.library.Names = append(f.library.Names, name)
	}
	f.library.Types = f.declare(f.library.Names)
	return f
}

// workspacePattern matches the name of any function of the workspace.
func (f functions) workspacePattern() string {
	return strings.Join(slices.Sorted(maps.Keys(f.workspace)), "|")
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
		if entry := f.entries[name]; entry != nil {
			returns := cmp.Or(entry.Returns, shapeOf(entry.Output, 2), "an object")
			text.WriteString(declareFunction(name, entry.Description+" Returns "+returns, entry.Input(), "any"))
		} else {
			described := f.workspace[name]
			text.WriteString(declareFunction(name, described.Description, described.Schema(), resultOf(described)))
		}
	}
	return text.String() + "};"
}

// resultOf returns the type of a workspace tool's reply.
func resultOf(described tool.Tool) string {
	if described.Name == files.ListTool {
		return "string[]"
	}
	return "string"
}

func declareFunction(name, description string, input *jsonschema.Schema, result string) string {
	optional := "?"
	if len(input.Required) > 0 {
		optional = ""
	}
	return fmt.Sprintf("/** %s */\n%s(args%s: %s): Promise<%s>;\n",
		inComment(description), memberName(name), optional, typeOf(input), result)
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

// memberName quotes a name that TypeScript would not read as one.
func memberName(name string) string {
	if identifier.MatchString(name) && name != "new" {
		return name
	}
	return string(jsonval.Encode(name))
}

func inComment(text string) string { return strings.ReplaceAll(text, "*/", "* /") }

// typeOf writes a schema in TypeScript.
func typeOf(s *jsonschema.Schema) string {
	switch {
	case s == nil:
		return "any"
	case s.Type == "string" || s.Type == "boolean" || s.Type == "number":
		return s.Type
	case s.Type == "integer":
		return "number"
	case s.Type == "array":
		return "Array<" + typeOf(s.Items) + ">"
	case s.Type != "object":
		return "any"
	case len(s.Properties) == 0:
		return "Record<string, any>"
	}
	var members []string
	names := s.PropertyOrder
	if names == nil {
		names = slices.Sorted(maps.Keys(s.Properties))
	}
	for _, name := range names {
		member := cmp.Or(s.Properties[name], &jsonschema.Schema{})
		optional := "?"
		if slices.Contains(s.Required, name) {
			optional = ""
		}
		text := memberName(name) + optional + ": " + typeOf(member)
		description := member.Description
		if member.Enum != nil {
			description = strings.TrimSpace(description + " One of " + jsonval.Text(member.Enum))
		}
		if description != "" {
			text += " /* " + inComment(description) + " */"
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
func (r *Runner) Describe(ctx context.Context, wanted []string) (string, error) {
	f := r.functions()
	if len(wanted) == 0 {
		return f.listByToolset() + r.listServers(), nil
	}
	var names, declarations []string
	for _, typed := range wanted {
		if server, function, isOfServer := r.serverOf(strings.TrimSpace(typed)); isOfServer {
			declaration, err := r.describeServer(ctx, server, function)
			if err != nil {
				return "", err
			}
			declarations = append(declarations, declaration)
			continue
		}
		name, err := f.resolve(typed)
		if err != nil {
			return "", err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names != nil {
		declarations = append(declarations, f.declare(names))
	}
	return strings.Join(declarations, "\n"), nil
}

func (f functions) listByToolset() string {
	var text strings.Builder
	toolset := ""
	for _, name := range f.library.Names {
		group := "workspace"
		if entry := f.entries[name]; entry != nil {
			group = entry.Toolset
		}
		if group != toolset {
			toolset = group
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
		if name == camelCase(typed) {
			return name, nil
		}
	}
	advice := cmp.Or(textual.Suggest(typed, f.library.Names), "; name none, and all are listed")
	return "", op.Errorf(api.CodeNoOperation, "there is no function %.40q%s", typed, advice)
}
