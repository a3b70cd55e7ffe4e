package script

import (
	"cmp"
	"context"
	"embed"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

//go:embed snippets/*.txt
var builtIn embed.FS

var (
	snippetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	fenced      = regexp.MustCompile("(?s)^\\s*```\\w*[ \t]*(\n.*)\n\\s*```\\s*$")
)

// normalised takes off the fence that models put around code, and the line that makes a file a program. Lines keep their numbers.
func normalised(source string) string {
	source = fenced.ReplaceAllString(textual.PlainLines(source), "$1")
	if rest, isProgram := strings.CutPrefix(source, "#!"); isProgram {
		return "//" + rest
	}
	return source
}

// Snippets lists the templates. One of the operator's hides the built-in one of its name.
func (r *Runner) Snippets(ctx context.Context) (all []api.Snippet, _ error) {
	stored, err := r.Store.Snippets(ctx)
	for _, s := range stored {
		all = append(all, api.Snippet{Name: s.Name, Source: s.Source})
	}
	files, _ := builtIn.ReadDir("snippets") // a test runs each
	for _, file := range files {
		source, _ := builtIn.ReadFile("snippets/" + file.Name())
		all = append(all, api.Snippet{Name: strings.TrimSuffix(file.Name(), ".txt"), Source: string(source), BuiltIn: true})
	}
	slices.SortStableFunc(all, func(a, b api.Snippet) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b api.Snippet) bool { return a.Name == b.Name }), err
}

func (r *Runner) snippet(ctx context.Context, name string) (string, error) {
	all, err := r.Snippets(ctx)
	var names []string
	for _, s := range all {
		if names = append(names, s.Name); s.Name == name {
			return s.Source, err
		}
	}
	return "", cmp.Or(err, error(op.Errorf(api.CodeScriptNotFound, "there is no template %.64q%s", name, cmp.Or(textual.Suggest(name, names), "; there are "+strings.Join(names, ", ")))))
}

// SaveSnippet keeps a script that passes its checks, or with no source removes one.
func (r *Runner) SaveSnippet(ctx context.Context, s api.Snippet) (err error) {
	stored, err := r.Store.Snippets(ctx)
	switch s.Source = normalised(s.Source); {
	case err != nil:
	case !snippetName.MatchString(s.Name):
		err = op.Errorf(op.CodeInvalidParams, "a name must be 1 to 64 of the characters A-Z a-z 0-9 _ -")
	case s.Source != "" && r.Filter.CheckName("the name", s.Name) != nil:
		err = op.Errorf(op.CodeInvalidParams, "%v", r.Filter.CheckName("the name", s.Name))
	case r.Filter.Typed(s.Source) != s.Source:
		err = op.Errorf(op.CodeInvalidParams, "the script holds a private span or a redacted text, which is never stored; "+
			"pass that as its input instead")
	case s.Source != "":
		_, err = r.sandbox.Compile(ctx, s.Source, r.functions().library)
	case !slices.ContainsFunc(stored, func(other store.Snippet) bool { return other.Name == s.Name }):
		err = op.Errorf(api.CodeScriptNotFound, "you have kept no template %q, and one that is built in cannot be deleted", s.Name)
	}
	if err != nil {
		return err
	}
	defer r.Feed.Publish(op.TopicScripts)
	return r.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutSnippet(store.Snippet{Name: s.Name, Source: s.Source}) })
}
