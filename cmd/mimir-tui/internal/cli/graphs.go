package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/ui/format"
	"mimir/ui/safe"
)

func graphsCommand() *cobra.Command {
	return group("graphs", "Write, store, check, delete and promote graphs",
		newGraphCommand(), listGraphsCommand(), showGraphCommand(), createGraphCommand(), checkGraphCommand(),
		deleteGraphCommand(), promoteCommand(), demoteCommand(), schemaCommand())
}

// sourceOf reads an argument as a spec's file if it could be one, and otherwise as a graph's name.
func sourceOf(name string) (source api.Source, err error) {
	hasSpecExtension := slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(name))
	looksLikeFile := name == "-" || strings.Contains(name, "/") || hasSpecExtension
	if info, _ := os.Stat(name); !looksLikeFile && (info == nil || info.IsDir()) {
		return api.Source{Graph: name}, nil
	}
	source.File = name
	source.Spec, err = readFileOrStdin(name)
	return source, usageError(err)
}

func listGraphsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the stored graphs and the templates, with how their runs went",
		Args:  cobra.NoArgs,
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, _ []string) error {
		listed, err := api.ListGraphs.Call(ctx, caller, op.None{})
		return show(out, listed, err, printGraphs)
	})
	return command
}

func printGraphs(listed api.Graphs) {
	rows := [][]string{{"NAME", "KIND", "NODES", "RUNS", "GOOD", "BAD", "PROMOTION"}}
	for _, g := range listed.Graphs {
		kind := format.Count(g.Versions, "version")
		if g.Template {
			kind = "template"
		}
		rows = append(rows, []string{
			g.Name, kind, fmt.Sprint(len(g.Nodes)),
			fmt.Sprint(g.Record.Runs), fmt.Sprint(g.Record.Good), fmt.Sprint(g.Record.Bad), describePromotion(g),
		})
	}
	printTable(rows)
}

func describePromotion(g api.GraphChoice) string {
	record := g.Record
	switch {
	case record.State == api.Promoted:
		return "promoted"
	case g.Template || (record.Runs == 0 && record.State == api.Candidate):
		return ""
	case record.State == api.Candidate && record.Eligible():
		return "eligible"
	default:
		return string(record.State)
	}
}

func showGraphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show <graph|template>",
		Short: "Print a graph's spec, as it was written",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	mermaid := command.Flags().Bool("mermaid", false, "print a Mermaid diagram instead")
	normal := command.Flags().Bool("normal", false, "print the spec's normal form, which is JSON")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		g, err := api.GetGraph.Call(ctx, caller, api.Ref{ID: args[0]})
		if *mermaid {
			return show(out, g, err, printMermaid)
		}
		if *normal {
			return show(out, g, err, printNormalForm)
		}
		return show(out, g, err, printSource)
	})
	return command
}

func printMermaid(g api.GraphDetail) { fmt.Print(g.Mermaid) }

func printNormalForm(g api.GraphDetail) { printText(api.Display([]byte(g.Spec))) }

func printSource(g api.GraphDetail) { printText(strings.TrimRight(g.Source, "\n")) }

func newGraphCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new <name>",
		Short: "Write a small spec with comments to NAME.yaml, to start from",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return usageError(writeStarter(args[0])) },
	}
}

func writeStarter(typed string) error {
	stem := strings.TrimSuffix(strings.TrimSuffix(typed, ".yaml"), ".yml")
	path := stem + cmp.Or(strings.TrimPrefix(typed, stem), ".yaml")
	spec := graph.Starter(filepath.Base(stem))
	if _, err := graph.Compile([]byte(spec)); err != nil || filepath.Ext(stem) == ".json" {
		return errors.New("give a name of 1 to 64 letters, digits, - and _; the spec is written as NAME.yaml")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // it is the user's own file
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(spec)
	return printIfOK(errors.Join(err, file.Close()), "Wrote %s. Its comments say how to check it and run it.", path)
}

func createGraphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create <file|template>",
		Short: "Store a spec, in JSON or YAML, as the current version of its graph",
		Args:  cobra.ExactArgs(1),
	}
	out := outputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		source, err := sourceOf(args[0])
		if err != nil {
			return err
		}
		g, err := api.SaveGraph.Call(ctx, caller, source)
		return show(out, g, err, printSavedGraph)
	})
	return command
}

func printSavedGraph(g api.GraphDetail) {
	for _, warning := range g.Warnings {
		warn("warning: " + warning)
	}
	fmt.Println(g.Name, g.Version)
}

func checkGraphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check <file|template|graph>",
		Short: "Check a graph for problems, without running it",
		Args:  cobra.ExactArgs(1),
		Long:  "Check a graph for problems, without running it. The exit code is 1 if there are any.",
	}
	out := outputOf(command)
	input := inputOf(command)
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		source, err := sourceOf(args[0])
		if err != nil {
			return err
		}
		if source.Input, err = input.read(); err != nil {
			return err
		}
		found, err := api.CheckGraph.Call(ctx, caller, source)
		err = show(out, found, err, printGraphFindings)
		if err == nil && len(found.Findings) > 0 {
			err = errors.New("found " + format.Count(len(found.Findings), "problem"))
		}
		return err
	})
	return command
}

func printGraphFindings(found api.Findings) {
	for _, finding := range found.Findings {
		fmt.Printf("%s (%s)\n", safe.Line(finding.Message), finding.Code)
	}
	if len(found.Findings) == 0 {
		fmt.Println("No problems found.")
	}
}

func deleteGraphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "delete <graph>",
		Short: "Delete a graph with all its versions; its runs stay",
		Args:  cobra.ExactArgs(1),
	}
	force := command.Flags().Bool("force", false, "delete it although another graph runs it")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		_, err := api.DeleteGraph.Call(ctx, caller, api.Removal{Name: args[0], Force: *force})
		return printIfOK(err, "Deleted %s.", args[0])
	})
	return command
}

func promoteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "promote <graph>",
		Short: "Make a graph a template, once three of its runs are rated good",
		Args:  cobra.ExactArgs(1),
	}
	var promotion api.Promotion
	command.Flags().StringVar(&promotion.Description, "description", "", "the description that agents are shown")
	command.Flags().BoolVar(&promotion.Force, "force", false, "promote it however its runs are rated")
	command.RunE = withStore(func(ctx context.Context, caller op.Caller, args []string) error {
		promotion.Name = args[0]
		_, err := api.PromoteGraph.Call(ctx, caller, promotion)
		return printIfOK(err, "%s is now a template.", args[0])
	})
	return command
}

func demoteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demote <template>",
		Short: "Withdraw a promoted template",
		Args:  cobra.ExactArgs(1),
		RunE: withStore(func(ctx context.Context, caller op.Caller, args []string) error {
			_, err := api.DemoteGraph.Call(ctx, caller, api.Ref{ID: args[0]})
			return printIfOK(err, "%s is no longer a template.", args[0])
		}),
	}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a spec, for editors",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Print(graph.Schema) },
	}
}
