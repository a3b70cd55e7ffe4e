package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/ui/format"
)

// latestSuggested is how many runs, scripts or sessions a shell is offered.
const latestSuggested = 20

// suggester lists what an argument could be, given the command's usage line.
// It returns only ids and plain names, and no free text, which a shell might expand.
type suggester func(ctx context.Context, caller op.Caller, usageLine string) ([]cobra.Completion, error)

// plainNames leaves out the items whose name is empty or needs quotes.
func plainNames[T any](items []T, nameOf func(T) string) (names []cobra.Completion) {
	for _, item := range items {
		if name := nameOf(item); !needsQuotes(name) {
			names = append(names, name)
		}
	}
	return names
}

func suggestGraphs(ctx context.Context, caller op.Caller, usageLine string) ([]cobra.Completion, error) {
	listed, err := api.ListGraphs.Call(ctx, caller, op.None{})
	takesTemplate := strings.Contains(usageLine, "template")
	takesGraph := strings.Contains(usageLine, "graph")
	return plainNames(listed.Graphs, func(g api.GraphChoice) string {
		isTemplate := g.Template || g.Promoted
		isStored := g.Versions > 0
		return format.If((takesTemplate && isTemplate) || (takesGraph && isStored), g.Name)
	}), err
}

func suggestPromoted(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListGraphs.Call(ctx, caller, op.None{})
	return plainNames(listed.Graphs, func(g api.GraphChoice) string { return format.If(g.Promoted, g.Name) }), err
}

func suggestRuns(ctx context.Context, caller op.Caller, _ string) (ids []cobra.Completion, _ error) {
	listed, err := api.ListRuns.Call(ctx, caller, api.RunQuery{Limit: latestSuggested})
	for _, r := range listed.Runs {
		ids = append(ids, cobra.CompletionWithDesc(r.ID, format.Join(r.Graph, describeStatus(r))))
	}
	return ids, err
}

func suggestApprovals(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListApprovals.Call(ctx, caller, api.Limit{})
	return plainNames(listed.Pending, func(a api.Approval) string { return format.ShortID(a.ID) }), err
}

func suggestSessions(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListSessions.Call(ctx, caller, api.SessionFilter{Limit: latestSuggested})
	return plainNames(listed.Sessions, func(s api.Session) string { return s.ID }), err
}

func suggestProjects(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListProjects.Call(ctx, caller, op.None{})
	return plainNames(listed.Projects, func(p api.Project) string { return p.Name }), err
}

func suggestScripts(ctx context.Context, caller op.Caller, _ string) (ids []cobra.Completion, _ error) {
	listed, err := api.ListScripts.Call(ctx, caller, api.Limit{Limit: latestSuggested})
	for _, s := range listed.Scripts {
		ids = append(ids, cobra.CompletionWithDesc(s.ID, string(s.Status)))
	}
	return ids, err
}

func suggestScriptTemplates(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListScriptTemplates.Call(ctx, caller, op.None{})
	return plainNames(listed.Templates, func(s api.ScriptTemplate) string { return s.Name }), err
}

func suggestOwnScriptTemplates(ctx context.Context, caller op.Caller, _ string) ([]cobra.Completion, error) {
	listed, err := api.ListScriptTemplates.Call(ctx, caller, op.None{})
	return plainNames(listed.Templates, func(s api.ScriptTemplate) string { return format.If(!s.BuiltIn, s.Name) }), err
}
