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

// normalised takes off the fence that models put around code, and the line that makes a file a program.
// Lines keep their numbers.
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
		name := strings.TrimSuffix(file.Name(), ".txt")
		all = append(all, api.Snippet{Name: name, Source: string(source), BuiltIn: true})
	}
	slices.SortStableFunc(all, func(a, b api.Snippet) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b api.Snippet) bool { return a.Name == b.Name }), err
}

// snippet returns the source of a template.
func (r *Runner) snippet(ctx context.Context, name string) (string, error) {
	all, err := r.Snippets(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, known := range all {
		if known.Name == name {
			return known.Source, nil
		}
		names = append(names, known.Name)
	}
	advice := cmp.Or(textual.Suggest(name, names), "; there are "+strings.Join(names, ", "))
	return "", op.Errorf(api.CodeScriptNotFound, "there is no template %.64q%s", name, advice)
}

// SaveSnippet keeps a script that passes its checks as a template. With no source, it removes the template.
func (r *Runner) SaveSnippet(ctx context.Context, snippet api.Snippet) error {
	if !snippetName.MatchString(snippet.Name) {
		return op.Errorf(op.CodeInvalidParams, "a name must be 1 to 64 of the characters A-Z a-z 0-9 _ -")
	}
	stored := store.Snippet{Name: snippet.Name, Source: normalised(snippet.Source)}
	check := r.checkSaving
	if stored.Source == "" {
		check = r.checkRemoving
	}
	if err := check(ctx, stored); err != nil {
		return err
	}
	defer r.Feed.Publish(op.TopicScripts)
	return r.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutSnippet(stored) })
}

func (r *Runner) checkSaving(ctx context.Context, snippet store.Snippet) error {
	if err := r.Filter.CheckName("the name", snippet.Name); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	if r.Filter.FilterAuthored(snippet.Source) != snippet.Source {
		return op.Errorf(op.CodeInvalidParams, "the script holds a private span or a redacted text, "+
			"which is never stored; pass that as its input instead")
	}
	_, err := r.sandbox.Compile(ctx, snippet.Source, r.functions().library)
	return err
}

func (r *Runner) checkRemoving(ctx context.Context, snippet store.Snippet) error {
	stored, err := r.Store.Snippets(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(stored, func(other store.Snippet) bool { return other.Name == snippet.Name }) {
		return op.Errorf(api.CodeScriptNotFound,
			"you have kept no template %q, and one that is built in cannot be deleted", snippet.Name)
	}
	return nil
}
