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

//go:embed templates/*.txt
var builtIn embed.FS

var (
	templateName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	fenced       = regexp.MustCompile("(?s)^\\s*```\\w*[ \t]*(\n.*)\n\\s*```\\s*$")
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

// Templates lists the templates. A stored template hides a built-in template of the same name.
func (r *Runner) Templates(ctx context.Context) (all []api.ScriptTemplate, _ error) {
	stored, err := r.Store.ScriptTemplates(ctx)
	for _, s := range stored {
		all = append(all, api.ScriptTemplate{Name: s.Name, Source: s.Source})
	}
	files, _ := builtIn.ReadDir("templates") // a test runs each
	for _, file := range files {
		source, _ := builtIn.ReadFile("templates/" + file.Name())
		name := strings.TrimSuffix(file.Name(), ".txt")
		all = append(all, api.ScriptTemplate{Name: name, Source: string(source), BuiltIn: true})
	}
	slices.SortStableFunc(all, func(a, b api.ScriptTemplate) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b api.ScriptTemplate) bool { return a.Name == b.Name }), err
}

// templateSource returns the source of a template.
func (r *Runner) templateSource(ctx context.Context, name string) (string, error) {
	all, err := r.Templates(ctx)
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

// SaveTemplate keeps a script that passes its checks as a template. With no source, it removes the template.
func (r *Runner) SaveTemplate(ctx context.Context, template api.ScriptTemplate) error {
	if !templateName.MatchString(template.Name) {
		return op.Errorf(op.CodeInvalidParams, "a name must be 1 to 64 of the characters A-Z a-z 0-9 _ -")
	}
	stored := store.ScriptTemplate{Name: template.Name, Source: normalised(template.Source)}
	check := r.checkSaving
	if stored.Source == "" {
		check = r.checkRemoving
	}
	if err := check(ctx, stored); err != nil {
		return err
	}
	defer r.Feed.Publish(op.TopicScripts)
	return r.Store.Write(ctx, func(tx *store.Tx) error { return tx.PutScriptTemplate(stored) })
}

func (r *Runner) checkSaving(ctx context.Context, template store.ScriptTemplate) error {
	if err := r.Filter.CheckName("the name", template.Name); err != nil {
		return op.Errorf(op.CodeInvalidParams, "%v", err)
	}
	if r.Filter.FilterAuthored(template.Source) != template.Source {
		return op.Errorf(op.CodeInvalidParams, "the script holds a private span or a redacted text, "+
			"which is never stored; pass that as its input instead")
	}
	_, err := r.sandbox.Compile(ctx, template.Source, r.functions().library)
	return err
}

func (r *Runner) checkRemoving(ctx context.Context, template store.ScriptTemplate) error {
	stored, err := r.Store.ScriptTemplates(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(stored, func(other store.ScriptTemplate) bool { return other.Name == template.Name }) {
		return op.Errorf(api.CodeScriptNotFound,
			"you have kept no template %q, and one that is built in cannot be deleted", template.Name)
	}
	return nil
}
