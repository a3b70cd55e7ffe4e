package script

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mimir/engine/api"
	"mimir/engine/internal/script/sandbox"
	"mimir/engine/internal/tool"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// This file has the functions that are not Mimir's operations: the workspace tools, and those of outside servers.

// Tools makes one script's calls of such functions.
type Tools interface {
	// Call sends a call through the gate. from has the script's origin, and logs its intent.
	Call(ctx context.Context, from tool.Caller, name string, arguments json.RawMessage) (tool.Result, error)
	// LogIntent is called before each call that cannot be undone, also of one of Mimir's operations.
	LogIntent(context.Context, tool.Tool, tool.Action) error
	// Close is called once the script has ended.
	Close()
}

// globalsOfJavaScript are the names that a server's object must not hide.
var globalsOfJavaScript = strings.Fields("Mimir Array Atomics Boolean Date Error Function Infinity Intl Iterator " +
	"Map Math Number Object Promise Proxy Record Reflect Set String Symbol")

// objectOf returns the name of the global that has a server's functions, such as GoogleDrive for google-drive.
func objectOf(server string) string {
	name := camelCase("x_" + server)[1:]
	if slices.Contains(globalsOfJavaScript, name) {
		return name + "Server"
	}
	return name
}

// camelCase turns the name of a tool into that of its function.
func camelCase(name string) string {
	isSeparator := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	words := strings.FieldsFunc(name, isSeparator)
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}

func mentions(source, pattern string) bool {
	return regexp.MustCompile(`\b(?:` + pattern + `)\b`).MatchString(source)
}

// serversIn returns the servers whose objects a script uses.
func (r *Runner) serversIn(source string) []string {
	return slices.DeleteFunc(r.Servers.Names(), func(server string) bool {
		isUsed := regexp.MustCompile(`\b` + objectOf(server) + `\s*[.\[]|=\s*` + objectOf(server) + `\b`)
		return !isUsed.MatchString(source)
	})
}

// needsTools reports whether a script plainly calls such a function, which no pctx could do for it.
func (r *Runner) needsTools(source string) bool {
	return len(r.serversIn(source)) > 0 ||
		mentions(source, `Mimir\s*\.\s*(?:`+r.functions().workspacePattern()+`)`)
}

// MayUseFiles reports whether a script has the name of a workspace tool's function anywhere in it.
func (r *Runner) MayUseFiles(ctx context.Context, asked Request) bool {
	request, _ := r.requestOf(ctx, op.Origin{}, asked) // running it meets the same error
	return !asked.IsTransformer && mentions(request.Source, r.functions().workspacePattern())
}

// serverFunctions is the tools of one server, by the names of their functions.
type serverFunctions struct {
	object string
	names  []string
	tools  map[string]tool.Tool
}

// functionsOfServer starts the server if it does not run.
func (r *Runner) functionsOfServer(ctx context.Context, server string) (serverFunctions, error) {
	tools, err := r.Servers.Tools(ctx, server+".*")
	f := serverFunctions{object: objectOf(server), tools: map[string]tool.Tool{}}
	for _, listed := range tools {
		ownName := strings.TrimPrefix(listed.Name, server+".")
		name := camelCase(ownName)
		if _, isTaken := f.tools[name]; isTaken || name == "then" {
			name = listed.Name
		}
		f.tools[name] = listed
		f.names = append(f.names, name)
	}
	return f, err
}

func (f serverFunctions) declare(names []string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "declare const %s: {\n", f.object)
	for _, name := range names {
		listed := f.tools[name]
		result := "any"
		if listed.Returns != nil {
			result = typeOf(listed.Returns)
		}
		text.WriteString(declareFunction(name, listed.Description, listed.Schema(), result))
	}
	return text.String() + "};"
}

func (f serverFunctions) find(function string) (tool.Tool, error) {
	found, isKnown := f.tools[function]
	if !isKnown {
		advice := cmp.Or(textual.Suggest(function, f.names), "; "+api.FunctionsTool+" lists the functions")
		return found, op.Errorf(api.CodeNoOperation, "%s has no function %.80q%s", f.object, function, advice)
	}
	return found, nil
}

// libraryFor returns what a script may call. The functions of the servers that it uses get their types only if
// startsServers is set. A transformer's types go unchecked, since it may name those that M.I.M.I.R declares.
func (r *Runner) libraryFor(
	ctx context.Context, asked Request, source string, startsServers bool,
) (sandbox.Library, error) {
	library := r.functions().library
	if asked.IsTransformer {
		library.Types = ""
		return library, nil
	}
	for _, server := range r.serversIn(source) {
		library.Objects = append(library.Objects, objectOf(server))
		if !startsServers {
			library.Types += fmt.Sprintf("\ndeclare const %s: any;", objectOf(server))
			continue
		}
		f, err := r.functionsOfServer(ctx, server)
		if err != nil {
			return library, err
		}
		library.Types += "\n" + f.declare(f.names)
	}
	return library, nil
}

// serverOf returns the server that a name such as Fs, Fs.readFile or fs.read_file is about, and the rest of the name.
func (r *Runner) serverOf(name string) (server, rest string, isFound bool) {
	first, rest, _ := strings.Cut(name, ".")
	for _, server := range r.Servers.Names() {
		if first == server || first == objectOf(server) {
			return server, rest, true
		}
	}
	return "", "", false
}

// toolOf returns the name of the tool behind a function, or nothing if the function is one of Mimir's operations.
func (r *Runner) toolOf(ctx context.Context, function string) (string, error) {
	server, rest, isOfServer := r.serverOf(function)
	if !isOfServer || rest == "" {
		return r.functions().workspace[function].Name, nil
	}
	f, err := r.functionsOfServer(ctx, server)
	if err != nil {
		return "", err
	}
	found, err := f.find(rest)
	return found.Name, err
}

// describeServer declares one function of a server, by either of its names, or all of them.
func (r *Runner) describeServer(ctx context.Context, server, function string) (string, error) {
	f, err := r.functionsOfServer(ctx, server)
	if err != nil || function == "" || function == "*" {
		return f.declare(f.names), err
	}
	_, err = f.find(camelCase(function))
	if err != nil {
		return "", err
	}
	return f.declare([]string{camelCase(function)}), nil
}

// listServers names the objects of the outside servers, and starts none.
func (r *Runner) listServers() string {
	var objects []string
	for _, server := range r.Servers.Names() {
		objects = append(objects, objectOf(server))
	}
	if objects == nil {
		return ""
	}
	return "\n\nOutside servers, each a global like Mimir; name one to get its functions: " + strings.Join(objects, " ")
}

// DeclareAll declares every function, and starts each server for that.
func (r *Runner) DeclareAll(ctx context.Context) (api.Declarations, error) {
	declared := api.Declarations{Types: r.functions().library.Types}
	for _, server := range r.Servers.Names() {
		if types, err := r.describeServer(ctx, server, ""); err != nil {
			declared.Problems = append(declared.Problems, err.Error())
		} else {
			declared.Types += "\n" + types
		}
	}
	return declared, nil
}
